"""ALE's vector env, whose own frame numbers show what each row was."""

import shutil

import pytest
from conftest import FIXTURES

pytest.importorskip("ale_py")
pytestmark = pytest.mark.slow


@pytest.mark.parametrize("batch_size", [4, 2])
def test_send_and_recv_are_counted_for_the_envs_that_answered(project, batch_size):
    shutil.copy(FIXTURES / "families/counting.py", project.folder)
    source = f"""
        import numpy as np
        from ale_py.vector_env import AtariVectorEnv
        from counting import tally

        env = AtariVectorEnv(
            "pong", 4, batch_size={batch_size}, max_num_frames_per_episode=5, frameskip=1,
            noop_max=0, use_fire_reset=False, maxpool=False,
        )
        tally(b"r" * len(env.reset(seed=0)[1]["env_id"]))
        for _ in range(600):
            env.send(np.zeros({batch_size}, int))
            _, _, _, truncated, info = env.recv()
            for frame, is_over in zip(info["episode_frame_number"], truncated):
                tally(b"r" if frame == 0 else b"d" if is_over else b"s")
    """
    report = project.trace(project.write("train.py", source))
    assert report["totals"] == project.tally()
    assert report["iterations"][0]["episode_lengths"] == {"min": 5, "mean": 5.0, "max": 5}
    assert report["blind_spots"] == []
    assert [finding["rule"] for finding in report["findings"]] == ["autoreset-step-in-loop"]

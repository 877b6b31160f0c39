"""A PettingZoo AEC game behind Tianshou's adapter."""

import shutil

import pytest
from conftest import FIXTURES

pytest.importorskip("tianshou")
pytestmark = pytest.mark.slow


def test_the_episodes_are_those_that_tianshou_counts(project):
    shutil.copytree(FIXTURES / "families", project.folder, dirs_exist_ok=True)
    source = """
        import sample_pettingzoo_aec
        from tianshou.algorithm.multiagent.marl import MultiAgentOffPolicyAlgorithm
        from tianshou.algorithm.random import MARLRandomDiscreteMaskedOffPolicyAlgorithm as Random
        from tianshou.data import Collector
        from tianshou.env import DummyVectorEnv, PettingZooEnv

        env = PettingZooEnv(sample_pettingzoo_aec.make())
        algorithms = [Random(action_space=env.action_space) for _ in env.agents]
        algorithm = MultiAgentOffPolicyAlgorithm(algorithms=algorithms, env=env)
        collector = Collector(algorithm, DummyVectorEnv([lambda: env]))
        collector.collect(n_episode=8, reset_before_collect=True)
    """
    report = project.trace(project.write("train.py", source))
    (iteration,) = report["iterations"]
    assert iteration["ended_by"]["terminated"] == iteration["reported"]["episodes"] == 8
    assert iteration["steps"] == iteration["reported"]["steps"] == project.tally()["steps"]
    assert (report["blind_spots"], report["findings"]) == ([], [])

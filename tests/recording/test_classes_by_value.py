"""A library's env class that is pickled by value is instrumented in the process that loads it."""

import pytest

pytestmark = pytest.mark.slow


def test_the_inner_envs_of_rllibs_multi_agent_class_are_not_counted(project):
    pytest.importorskip("ray.rllib")
    source = """
        import subprocess, sys
        from ray import cloudpickle

        if len(sys.argv) == 1:
            from fixed import Fixed
            from ray.rllib.env.multi_agent_env import make_multi_agent

            content = cloudpickle.dumps(make_multi_agent(Fixed))
            subprocess.run([sys.executable, __file__, "worker"], input=content, check=True)
        else:
            env = cloudpickle.load(sys.stdin.buffer)({"num_agents": 2})
            for _ in range(3):
                env.reset()
                while not env.step({0: 0, 1: 0})[2]["__all__"]:
                    pass
    """
    report = project.trace(project.write("train.py", source))
    assert project.tally() == {"resets": 6, "steps": 30, "episodes": 6}
    assert report["totals"] == {"resets": 3, "steps": 15, "episodes": 3}

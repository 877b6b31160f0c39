"""The paths that macOS and Windows take, run here with Linux's own calls taken away."""

import pytest

pytestmark = pytest.mark.slow

WITHOUT_LINUX = """
    import os
    from envprobe.child import supervisor
    from envprobe.runfolder import stacks

    supervisor.CAN_FORK, stacks.SIGNAL = False, None
    for name in ("fork", "register_at_fork", "setsid", "killpg", "posix_fallocate", "wait"):
        delattr(os, name)
    open(os.environ["HOME"] + f"/{os.getpid()}.pid", "w").close()
"""


@pytest.fixture(autouse=True)
def without_linux(project):
    project.write("site/sitecustomize.py", WITHOUT_LINUX)
    project.environment["PYTHONPATH"] = str(project.folder / "site")
    yield
    assert len(list(project.home.iterdir())) >= 2  # envprobe and its supervisor
    assert list(project.folder.glob(".envprobe/*/run/outside-*/*.pid"))  # and a run


def test_a_trace_with_reruns(project):
    report = project.trace("fixed.py:Fixed", "--num-envs=2", "--set=rollout_length=12")
    assert report["iterations"][0]["steps"] == 20
    assert {driver["verdict"] for driver in report["explanation"]["drivers"]} == {"confirmed"}


def test_a_check(project):
    assert project.run("check", "CartPole-v1", "--strict").code == 0


@pytest.mark.parametrize(
    ("ending", "status"), [("os._exit(7)", "crashed"), ("time.sleep(600)", "timeout")]
)
def test_a_run_that_ends_badly(project, ending, status):
    source = f"""
        import os, time
        from fixed import Fixed
        env = Fixed()
        env.reset(), env.step(0)
        {ending}
    """
    report = project.trace(project.write("train.py", source), "--timeout=8", code=3)
    assert (report["status"], report["totals"]) == (status, project.tally())

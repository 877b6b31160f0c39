"""A script reads envprobe's stdin as it would read Python's, and its reruns read the same."""

import os
import subprocess
import sys

import pytest

from envprobe.launcher.launcher import Launcher
from envprobe.model.job import Job

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX descriptors")

PLAY = """
import os, sys

class Env:
    def reset(self):
        return 0
    def step(self, action):
        return 0, 1.0, True, {}

env = Env()
env.reset(), env.step(0)
"""


@pytest.fixture
def runs(tmp_path):
    """Run scripts in turn with this descriptor as stdin, and give what each has printed."""

    def runs(descriptor, *expressions):
        own = os.dup(0)
        os.dup2(descriptor, 0)
        try:
            with Launcher() as launcher:
                printed = []
                for expression in expressions:
                    (tmp_path / "train.py").write_text(f"{PLAY}print({expression}); sys.exit(1)")
                    run = launcher.run(Job(str(tmp_path / "train.py"))).trace.run
                    printed.append(run.output_tail)
                return printed
        finally:
            os.dup2(own, 0)
            os.close(own)

    return runs


def test_each_run_reads_the_whole_pipe(runs):
    reader, writer = os.pipe()
    os.write(writer, b"7\n" + b"x" * 20_000)
    os.close(writer)
    both = "input(), len(sys.stdin.read())"
    printed = runs(reader, "input()", both, both, "len(sys.stdin.buffer.read())")
    assert printed == ["7", "7 20000", "7 20000", "20002"]


def test_a_pipe_that_is_not_read_keeps_its_content_and_may_stay_open(runs):
    reader, writer = os.pipe()
    os.write(writer, b"next.py\n")
    assert runs(reader, "type(sys.stdin.buffer.raw).__name__") == ["FileIO"]
    assert os.read(reader, 100) == b"next.py\n"


def test_each_run_reads_a_file_from_where_the_shell_left_it(runs, tmp_path):
    (tmp_path / "input").write_text("read\nunread\n")
    with open(tmp_path / "input", "rb", buffering=0) as file:
        file.read(5)
        assert runs(file.fileno(), "input()", "os.read(0, 9)") == ["unread", "b'unread\\n'"]


@pytest.mark.slow
def test_a_closed_stdin_is_none(project):
    script = project.write("train.py", f"{PLAY}sys.exit(repr(sys.stdin))")
    result = project.run("trace", script, "--format=json", preexec_fn=lambda: os.close(0))
    assert result.json["output_tail"] == "None"


@pytest.mark.slow
def test_a_prompt_is_shown_once_and_the_terminal_is_put_back(project):
    import termios

    asks = "import sys, tty; steps = int(input('How many? ')); tty.setraw(sys.stdin)"
    plays = "import fixed; env = fixed.Fixed(); env.reset(); [env.step(0) for _ in range(steps)]"
    project.write("train.py", f"{asks}\n{plays}")
    user, terminal = os.openpty()
    modes = termios.tcgetattr(terminal)
    process = subprocess.Popen(
        [sys.executable, "-m", "envprobe", "check", "train.py", "--expect=steps == 3"],
        cwd=project.folder,
        preexec_fn=lambda: os.close(os.open(os.ttyname(terminal), os.O_RDWR)),
        start_new_session=True,
        stdin=terminal,
        stdout=subprocess.DEVNULL,
        stderr=terminal,
    )
    shown = b""
    while not shown.endswith(b"How many? "):
        shown += os.read(user, 1)
    os.write(user, b"3\n")
    os.set_blocking(user, False)
    while process.poll() is None:
        with open(user, "rb", closefd=False) as screen:
            shown += screen.read() or b""
    assert (process.returncode, shown.count(b"How many?")) == (0, 1)
    assert termios.tcgetattr(terminal) == modes

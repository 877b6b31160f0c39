"""What is written about a stack can be read back."""

from envprobe.model import stack_text
from envprobe.model.stack_text import Frame

FRAMES = [Frame("/my envs (old)/run.py", "3", "<module>"), Frame('/a "b".py', "41", "step")]


def test_a_stack_reads_as_a_traceback_does():
    assert stack_text.write(FRAMES[:1]).splitlines() == [
        "Stack at the timeout (most recent call last):",
        '  File "/my envs (old)/run.py", line 3, in <module>',
    ]


def test_only_the_first_stack_is_read_back():
    text = "\n".join([stack_text.write(FRAMES), stack_text.write([Frame("c.py", "1", "reset")])])
    assert stack_text.read_first(text) == FRAMES
    assert stack_text.read_first("") == []

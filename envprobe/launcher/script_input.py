"""Gives each run of one script the same stdin. child/stdin.py is the part in the run.

A run inherits envprobe's own stdin, which envprobe never reads.
"""

from __future__ import annotations

import contextlib
import os
import stat
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from envprobe.runfolder import layout

_STDIN = 0


class ScriptInput:
    """What the runs so far have taken from stdin."""

    def __init__(self) -> None:
        self._reads = b""  # from a pipe or a terminal, in the form of layout.INPUT_FILE
        self._start_in_file = _position_in_file()

    @contextlib.contextmanager
    def given_to(self, folder: str) -> Iterator[None]:
        """Let the run inside the block read what the earlier ones did, and then go on."""
        record = Path(folder, layout.INPUT_FILE)
        if self._start_in_file is not None:
            os.lseek(_STDIN, self._start_in_file, os.SEEK_SET)
        elif sys.__stdin__ is not None:
            with contextlib.suppress(OSError):  # a full disk
                record.write_bytes(self._reads)
        restore_terminal = _remember_terminal()
        try:
            yield
        finally:
            restore_terminal()
            with contextlib.suppress(OSError):
                self._reads = record.read_bytes()


def _position_in_file() -> int | None:
    """None unless stdin is a file."""
    with contextlib.suppress(OSError):
        if sys.__stdin__ is not None and stat.S_ISREG(os.fstat(_STDIN).st_mode):
            return os.lseek(_STDIN, 0, os.SEEK_CUR)
    return None


def _remember_terminal() -> Callable[[], None]:
    """Return a function that puts back the terminal's modes, which a stopped script cannot do."""
    if sys.platform == "win32" or not _is_in_foreground():
        return lambda: None
    import termios

    modes = termios.tcgetattr(_STDIN)

    def restore() -> None:
        with contextlib.suppress(termios.error):  # the terminal has been closed
            if _is_in_foreground() and termios.tcgetattr(_STDIN) != modes:
                termios.tcsetattr(_STDIN, termios.TCSANOW, modes)

    return restore


def _is_in_foreground() -> bool:
    """True if stdin is a terminal that this process has now, and not the shell."""
    try:
        return os.tcgetpgrp(_STDIN) == os.getpgrp()
    except OSError:
        return False

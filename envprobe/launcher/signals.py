"""Lets each signal that is meant for a watched program reach it exactly once.

The program is in envprobe's process group, so it gets Ctrl-C and a scheduler's signal to the whole
job by itself. Only a signal to envprobe alone has to be passed on. A handler cannot tell the two
apart, so a third process in the group is asked: see witness.py.
"""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import sys
import threading
import time
from typing import NoReturn

_NAMES = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2", "SIGALRM", "SIGXCPU")
_SIGNALS = [getattr(signal, name) for name in _NAMES if hasattr(signal, name)]
_WITNESS = os.path.join(os.path.dirname(os.path.abspath(__file__)), "witness.py")
_SECONDS_TO_REACH_ALL = 0.1  # a scheduler signals one process after another
_SHELLS_CODE_FOR_SIGNALS = 128


class Forwarder:
    """From its making until envprobe exits, none of these signals ends envprobe."""

    def __init__(self, folder: str) -> None:
        # Any thread may get a signal, and a handler runs only once the main thread wakes. This
        # pipe gets the signal's number at once.
        self._received, sender = os.pipe()
        if sys.platform != "win32":
            os.set_blocking(sender, False)
            signal.set_wakeup_fd(sender, warn_on_full_buffer=False)
        # The program inherits an ignored signal, as under nohup, and does not inherit a handler.
        _catch([each for each in _SIGNALS if signal.getsignal(each) != signal.SIG_IGN])
        self._witness = None if sys.platform == "win32" else _start_witness(folder)

    def pass_on_to(self, program: subprocess.Popen[bytes]) -> None:
        """Begin, now that the program has started."""
        _catch(_SIGNALS)
        if sys.platform != "win32":  # where Ctrl-C is the only one, and reaches every process
            threading.Thread(target=self._keep_passing_on, args=(program,), daemon=True).start()

    def _keep_passing_on(self, program: subprocess.Popen[bytes]) -> None:
        while True:
            (number,) = os.read(self._received, 1)
            time.sleep(_SECONDS_TO_REACH_ALL)
            with contextlib.suppress(ProcessLookupError):
                has_left_group = os.getpgid(program.pid) != os.getpgrp()
                if has_left_group or not self._has_reached_all(number):
                    program.send_signal(number)

    def _has_reached_all(self, number: int) -> bool:
        witness = self._witness
        with contextlib.suppress(OSError):
            if witness and witness.stdin and witness.stdout:
                witness.stdin.write(bytes([number]))
                if answer := witness.stdout.read(1):
                    return bool(answer[0])
        return number in (signal.SIGINT, signal.SIGQUIT)  # those mostly come from the terminal


def _catch(signals: list[int]) -> None:
    for each in signals:
        signal.signal(each, lambda *_: None)


def _start_witness(folder: str) -> subprocess.Popen[bytes] | None:
    before = signal.pthread_sigmask(signal.SIG_BLOCK, _SIGNALS)
    try:
        return subprocess.Popen(
            [sys.executable, "-I", "-S", _WITNESS, folder, *(str(int(each)) for each in _SIGNALS)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            bufsize=0,
        )
    except OSError:
        return None
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def exit_like_program(code: int) -> NoReturn:
    """Exit with this code. A negative one is a signal, which then ends envprobe too."""
    if code < 0 and sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # or it would replace the program's core
        with contextlib.suppress(OSError):  # SIGKILL can have no handler
            signal.signal(-code, signal.SIG_DFL)
        signal.raise_signal(-code)
        code = _SHELLS_CODE_FOR_SIGNALS - code
    sys.exit(code)

"""Lets a recorded process be asked where it is stuck."""

from __future__ import annotations

import contextlib
import faulthandler
import os
import signal
import time
from collections.abc import Callable

# Not SIGUSR1 or SIGUSR2, on which training scripts save checkpoints.
SIGNAL = signal.SIGRTMAX - 3 if hasattr(signal, "SIGRTMAX") else getattr(signal, "SIGINFO", None)
_ANSWER_SECONDS = 0.3


def answer_requests(open_file: Callable[[], int]) -> None:
    """Write this process's stacks to a file whenever it is asked, unless the signal is in use."""
    if SIGNAL is not None and signal.getsignal(SIGNAL) == signal.SIG_DFL:
        with contextlib.suppress(OSError):
            faulthandler.register(SIGNAL, open_file(), all_threads=True)


def request(folder: str) -> None:
    """Have each of the run's processes on this machine write its stacks, and wait for that."""
    import psutil

    if SIGNAL is None:
        return
    for name in os.listdir(folder):
        if name.endswith(".stack"):
            with contextlib.suppress(psutil.Error, OSError):
                process = psutil.Process(int(name.removesuffix(".stack").rpartition("-")[2]))
                # The id alone may be a stranger's by now, or come from another node.
                if any(os.path.basename(file.path) == name for file in process.open_files()):
                    os.truncate(os.path.join(folder, name), 0)  # it may have been asked before
                    process.send_signal(SIGNAL)
    time.sleep(_ANSWER_SECONDS)

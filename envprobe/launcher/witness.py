"""A process beside envprobe and its program, which tells whether a signal was sent to them all.

It is started with the signals blocked, and imports nothing of envprobe's. For each signal's number
on stdin, it answers whether it has just had that signal. When stdin ends, envprobe has ended or was
killed, and it deletes the run's folder.
"""

import os
import shutil
import signal
import sys
import time

_RECENT_SECONDS = 1.0


def main(folder: str, *numbers: str) -> None:
    """Answer until stdin ends."""
    arrivals: dict[int, float] = {}
    for number in map(int, numbers):
        signal.signal(number, lambda number, _: arrivals.update({number: time.monotonic()}))
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    while asked := os.read(0, 1):
        arrival = arrivals.get(asked[0])
        is_recent = arrival is not None and time.monotonic() - arrival < _RECENT_SECONDS
        os.write(1, bytes([is_recent]))
    shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    main(*sys.argv[1:])

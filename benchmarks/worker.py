"""One contender of run.py. It does a block of work when asked, and answers with its CPU time."""

import pkgutil
import sys
import time
from multiprocessing.connection import Client


def main(address: str, program: str, variant: str) -> None:
    """Answer each True from run.py with a block's CPU time per step, until it sends False."""
    with Client(address) as connection:  # first, so that run.py notices a program that fails
        block = pkgutil.resolve_name(f"programs.{program}")(variant)
        while connection.recv():
            start = time.process_time()
            steps = block()
            connection.send((time.process_time() - start) / steps)


if __name__ == "__main__":
    main(*sys.argv[1:])

"""The file that Python is given to run, as one of:

start.py supervisor PIPE [MODULE ...]    the supervisor, with the modules that it is to preload
start.py job FOLDER                      one run, on a system where the supervisor cannot fork
start.py target TARGET [ARGUMENT ...]    under `run`, a notebook or a function
"""

import os
import sys


def main() -> None:
    """Carry out one run's job, in a fork of the supervisor or in this very process."""
    role, *arguments = sys.argv[1:]
    _hide_this_file()
    if role == "target":
        from envprobe.child import watched_target

        watched_target.run(*arguments)
        return
    from envprobe.child import supervisor

    folder = supervisor.serve(*arguments) if role == "supervisor" else arguments[0]
    from envprobe.child import job

    job.run(folder)


def _hide_this_file() -> None:
    """Look like `python -c`, or libraries would pass this file and its folder to their workers."""
    folder = os.path.dirname(os.path.realpath(globals().pop("__file__")))
    sys.path[:] = [entry for entry in sys.path if os.path.realpath(entry) != folder]
    sys.argv = ["-c"]


if __name__ == "__main__":
    main()

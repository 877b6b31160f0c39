"""Under `run`, starts the targets that Python cannot start by itself: a notebook or a function."""

from __future__ import annotations

import sys
import time

from envprobe.model import messages
from envprobe.model.errors import EnvprobeError
from envprobe.model.target import parse_target
from envprobe.recording import session
from envprobe.targets import entry_points, files, finding, notebooks


def run(text: str, *arguments: str) -> None:
    """Run it to its end. envprobe gives the message for a target that is neither."""
    target = parse_target(text)
    if target.notebook is not None:
        notebooks.run(target.notebook)
        return
    if target.path is None:
        files.put_working_folder_first()
    sys.argv = [text, *arguments]
    try:
        result = entry_points.call(finding.find_named(target), text, arguments)
        if entry_points.shows_factory(result):
            raise entry_points.trains_nothing(text)
    except EnvprobeError as error:
        if current := session.current():
            current.send(messages.Stopped("refused", time.time(), str(error)))
        raise SystemExit(2) from None
    if isinstance(result, int):
        sys.exit(result)

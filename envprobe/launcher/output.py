"""What the user's code printed."""

from __future__ import annotations

import os
import sys

from envprobe.redaction.boundary import redact_text
from envprobe.runfolder import layout

_TAIL_BYTES, _TAIL_LINES = 4000, 20


class Echo:
    """Copies a run's output to stderr, for --show-output, and for a prompt."""

    def __init__(self, folder: str, enabled: bool) -> None:
        self._path = os.path.join(folder, layout.OUTPUT_FILE)
        self._enabled, self._position = enabled, 0

    def copy(self) -> None:
        """Copy what has been printed since the last time."""
        if self._enabled:
            self._show(self._unshown())

    def copy_complete_lines(self) -> None:
        """Copy up to the last line end, since a secret that is split in two escapes masking."""
        if self._enabled:
            self._show(self._unshown(complete_lines=True))

    def show_prompt(self) -> None:
        """Show the last lines that have not been shown, since the script waits for an answer."""
        self._show("".join(self._unshown().splitlines(keepends=True)[-_TAIL_LINES:]))

    def _unshown(self, complete_lines: bool = False) -> str:
        with open(self._path, "rb") as file:
            file.seek(self._position)
            printed = file.read()
        if complete_lines:
            printed = printed[: max(printed.rfind(b"\n"), printed.rfind(b"\r")) + 1]
        self._position += len(printed)
        return printed.decode(errors="replace")

    def _show(self, text: str) -> None:
        print(redact_text(text), end="", file=sys.stderr, flush=True)


def last_lines(folder: str, most_bytes: int) -> list[str]:
    """The whole lines at the end of the output."""
    with open(os.path.join(folder, layout.OUTPUT_FILE), "rb") as file:
        start = max(file.seek(0, os.SEEK_END) - most_bytes, 0)
        file.seek(start)
        lines = file.read().decode(errors="replace").splitlines()
    return lines[1:] if start else lines


def tail(folder: str) -> str | None:
    """The end of the output, as a report shows it."""
    return "\n".join(last_lines(folder, _TAIL_BYTES)[-_TAIL_LINES:]).strip() or None

"""Says how a process ended."""

from __future__ import annotations

import signal


def exit_text(who: str | None, code: int) -> str:
    """A sentence on a failed process. A negative code is the signal that killed it."""
    if code == 0:
        return f"{who} crashed."
    if code > 0:
        return f"{who} exited with code {code}."
    name = next((each.name for each in signal.Signals if each == -code), f"signal {-code}")
    hint = " That is often the system running out of memory." if name == "SIGKILL" else ""
    return f"{who} was killed by {name}.{hint}"

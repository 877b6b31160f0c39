"""Shows calls to an instance's inspector, so that no fault of the inspector reaches the user."""

from __future__ import annotations

from collections.abc import Callable

from envprobe.recording import session
from envprobe.recording.adapters import is_adapter_call
from envprobe.recording.calls import THREAD, Call


def is_inside_adapter(call: Call, parent: Call) -> bool:
    """True for a call that an adapter makes on its env, which is inspected in its place."""
    is_same_instance = parent.instance is call.instance
    return is_same_instance and is_adapter_call(parent) and not is_adapter_call(call)


def before(call: Call) -> None:
    """The call is about to run."""
    inspector = call.instance.inspector
    if inspector is not None and not is_adapter_call(call):
        _run_guarded(inspector.before, call)


def after(call: Call) -> None:
    """The call has returned or raised."""
    inspector = call.instance.inspector
    if inspector is None or is_adapter_call(call):
        return
    goes_on = _run_guarded(inspector.after, call)
    if not goes_on:
        call.instance.inspector = None


def cancel(call: Call) -> None:
    """The call has ended with nothing to judge."""
    if call.instance.inspector is not None:
        call.instance.inspector.cancel()


def _run_guarded(method: Callable[[Call], bool | None], call: Call) -> bool | None:
    THREAD.muted = True
    try:
        return method(call)
    except Exception as error:
        call.instance.inspector = None
        name = type(call.env).__name__
        session.require().add_note(f"The inspection of {name}'s results stopped at {error!r}.")
        return None
    finally:
        THREAD.muted = False

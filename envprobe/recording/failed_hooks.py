"""Under `run`, lets a call go on as if it had no hook, when the hook itself fails."""

from __future__ import annotations

import traceback
from collections.abc import Callable, Mapping

from envprobe.model import paths
from envprobe.recording import session


def are_survived() -> bool:
    """Under `trace` they are not: a hook that fails there may have left the job half applied."""
    current = session.current()
    return current is not None and current.only_watches


def call(
    hook: Callable[..., object],
    original: Callable[..., object],
    args: tuple[object, ...],
    kwargs: Mapping[str, object],
) -> object:
    """Call the hook. Whatever goes wrong in it, the original runs once, and its outcome stands."""
    attempt = _Attempt(original)
    try:
        return hook(attempt, *args, **kwargs)
    except Exception as error:
        if not attempt.is_failure_of_hook(error):
            raise
        name = getattr(original, "__qualname__", "a library's function")
        session.require().add_note(
            f"envprobe could not follow {name} ({error!r}). The program went on, but its "
            "iterations and settings may be shown wrongly."
        )
    return attempt.finish(args, kwargs)


class _Attempt:
    """Stands for the original function in one call of a hook, and remembers how it ended."""

    def __init__(self, original: Callable[..., object]) -> None:
        self.__wrapped__ = original
        self._was_called = False
        self._result: object = None
        self._error: Exception | None = None

    def __call__(self, /, *args: object, **kwargs: object) -> object:
        self._was_called, self._error = True, None
        try:
            self._result = self.__wrapped__(*args, **kwargs)
        except Exception as error:
            self._error = error
            raise
        return self._result

    def __getattr__(self, name: str) -> object:
        return getattr(vars(self).get("__wrapped__"), name)

    def is_failure_of_hook(self, error: Exception) -> bool:
        """False for the original's error, and for the user's, as from a signal handler."""
        if error is self._error:
            self._error = None  # or its traceback would keep the frames alive
            return False
        frames = traceback.walk_tb(error.__traceback__)
        return not any(paths.is_user_file(frame.f_code.co_filename) for frame, _ in frames)

    def finish(self, args: tuple[object, ...], kwargs: Mapping[str, object]) -> object:
        """End as the original has ended. Call it now, if the hook did not get that far."""
        if self._error is not None:
            raise self._error
        return self._result if self._was_called else self.__wrapped__(*args, **kwargs)

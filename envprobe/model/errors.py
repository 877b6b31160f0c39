"""The one exception that envprobe raises on purpose."""

from __future__ import annotations

from collections.abc import Iterable


class EnvprobeError(Exception):
    """Bad usage, config or file. The message names the cause and the remedy."""

    def __str__(self) -> str:
        return " ".join(super().__str__().splitlines())


def nearest(word: str, known: Iterable[str], cutoff: float = 0.75) -> str | None:
    """The known name that `word` most likely misspells."""
    import difflib

    by_lower_case = {name.lower(): name for name in known}
    close = difflib.get_close_matches(word.lower(), by_lower_case, n=1, cutoff=cutoff)
    return by_lower_case[close[0]] if close else None


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A sentence to append to a message, or nothing."""
    close = nearest(word, known)
    return f" Did you mean {close}?" if close else ""


def missing_module(name: str) -> EnvprobeError:
    """The error for a target's module that cannot be found."""
    return EnvprobeError(
        f"There is no module {name}. Install it, run from its folder, or give a .py file."
    )


def missing_extra(package: str, extra: str) -> EnvprobeError:
    """The error for a trainer that is not installed."""
    return EnvprobeError(
        f"{package} is not installed in this Python environment. Install envprobe's {extra} "
        f'extra: in a clone of envprobe, run pip install ".[{extra}]".'
    )


def no_learner(target: str | None) -> EnvprobeError:
    """For --audit on a target that is only an env."""
    return EnvprobeError(
        f"--audit tests a learner, and {target} has none. Give the training script, or add a "
        "trainer, as in --algo ppo."
    )

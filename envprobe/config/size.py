"""Limits on the size of a config, so that a huge or circular one is refused quickly."""

from __future__ import annotations

MAX_DEPTH = 32
MAX_VALUES = 50_000  # with YAML's aliases expanded
MAX_CHARACTERS = 2**22  # in all scalars, likewise
MAX_KEY_LENGTH = 1024  # a key is repeated in the path of each value below it
MAX_INTEGER_LENGTH = 1000  # converting between bases takes quadratic time
_INTEGER_LIMIT = 10**MAX_INTEGER_LENGTH


class SizeError(Exception):
    """A config is over a limit. The message says which."""


class TooDeep(SizeError):
    """Its lists and tables are nested too deeply."""

    def __init__(self) -> None:
        super().__init__(f"it nests deeper than {MAX_DEPTH} levels")


class TooManyValues(SizeError):
    """It holds too many values."""

    def __init__(self) -> None:
        super().__init__(f"it holds more than {MAX_VALUES} values")


class TooManyCharacters(SizeError):
    """Its aliases or tags expand to too much text."""

    def __init__(self) -> None:
        super().__init__(f"it expands to more than {MAX_CHARACTERS} characters")


def check_size(data: object) -> None:
    """Raise SizeError if parsed data is over a limit."""
    level = [data]
    total = 0
    for _ in range(MAX_DEPTH + 1):
        total += len(level)
        if total > MAX_VALUES:
            raise TooManyValues
        keys = (key for value in level if isinstance(value, dict) for key in value)
        if any(len(str(key)) > MAX_KEY_LENGTH for key in keys):
            raise SizeError(f"it has a key of more than {MAX_KEY_LENGTH} characters")
        if any(isinstance(value, int) and abs(value) >= _INTEGER_LIMIT for value in level):
            raise SizeError(f"it holds an integer of more than {MAX_INTEGER_LENGTH} digits")
        level = [child for value in level for child in children(value)]
        if not level:
            return
    raise TooDeep


def children(value: object) -> list[object]:
    """The items of a list or the values of a table. Anything else has none."""
    if isinstance(value, dict):
        return list(value.values())
    return value if isinstance(value, list) else []

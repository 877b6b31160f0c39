"""Turns the options that decide a verdict, such as --expect and --strict, into a Gate."""

from __future__ import annotations

from collections.abc import Mapping

from envprobe.model.errors import EnvprobeError
from envprobe.model.trace import Gate
from envprobe.rules import catalog, expect


def make_gate(given: Mapping[str, object], prefix: str = "--", check: bool = True) -> Gate:
    """Read `expect`, `select`, `ignore`, `strict` and `exit_zero` from `given`.

    In a message, `prefix` goes before the name of the key at fault, and says where it was given.
    """
    expectations = _texts(given.get("expect"), f"{prefix}expect")
    return Gate(
        expect=[str(expect.parse(text, f"{prefix}expect")) for text in expectations],
        check=check,
        strict=bool(given.get("strict")),
        exit_zero=bool(given.get("exit_zero")),
        select=_rule_names(given.get("select"), f"{prefix}select"),
        ignore=_rule_names(given.get("ignore"), f"{prefix}ignore"),
    )


def merge_gates(base: Gate, override: Gate) -> Gate:
    """Expectations and ignored rules add up. A rule that `override` selects is not ignored."""
    still_ignored = [name for name in base.ignore if name not in override.select]
    return Gate(
        expect=list(dict.fromkeys([*base.expect, *override.expect])),
        check=True,
        strict=base.strict or override.strict,
        exit_zero=override.exit_zero,
        select=override.select or base.select,
        ignore=[*still_ignored, *override.ignore],
    )


def _texts(value: object, where: str) -> list[str]:
    """Accept nothing, one string or a list of strings."""
    if not value:
        return []
    if isinstance(value, str):
        return [value]
    if isinstance(value, (list, tuple)) and all(isinstance(item, str) for item in value):
        return list(value)
    raise EnvprobeError(f"{where} is {value!r}, but must be a list of texts.")


def _rule_names(value: object, where: str) -> list[str]:
    """The rules that `value` names. Each of its strings may join several names with commas."""
    names = [name for text in _texts(value, where) for name in text.split(",")]
    return [catalog.named(name, where).name for name in names if name.strip()]

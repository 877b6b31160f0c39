"""Reads values as people type them, in files and on the command line. Nothing is evaluated."""

from __future__ import annotations

import json
import math
import re

import yaml

from envprobe.config.size import MAX_DEPTH, SizeError, check_size
from envprobe.config.yaml_reader import parse_yaml
from envprobe.model.config_form import SettingsTable
from envprobe.model.errors import EnvprobeError, did_you_mean
from envprobe.model.job import Override
from envprobe.model.trace import COUNT_NAMES

# Neither pattern takes a leading zero, since "007" is more likely a name than a number.
_INTEGER = re.compile(
    r"""
    [+-]?
    ( 0
    | [1-9]\d{0,2} (_\d{3})+   # 1_000_000
    | [1-9]\d{0,29}            # 1000000
    )
    """,
    re.VERBOSE | re.ASCII,
)
_DECIMAL = re.compile(
    r"""
    [+-]?
    ( (0|[1-9]\d{0,29}) (\.\d*)?   # 2, 2. or 2.5
    | \.\d+                        # .5
    )
    (?P<exponent> [eE][+-]?\d{1,3} )?
    """,
    re.VERBOSE | re.ASCII,
)
_CONSTANTS = {"true": True, "false": False, "none": None, "null": None}
_LARGEST_COUNT = 2**63
_COLON_WITHOUT_SPACE = re.compile(r":(?=[^\s/])")  # as in {length:5}, but not in http://
_LONGEST_QUOTE = 80  # characters of a bad argument that its message shows


class NumberText(str):
    """The text of a JSON number, as opposed to a quoted string."""

    __slots__ = ()


def from_text(text: str) -> object:
    """The number, truth value or null that `text` spells, or else `text` itself."""
    stripped = text.strip()
    if _INTEGER.fullmatch(stripped):
        return int(stripped)
    decimal = _DECIMAL.fullmatch(stripped)
    if decimal and math.isfinite(number := float(stripped)):
        # People write 1e4 for a count.
        is_count = decimal["exponent"] and number.is_integer() and number < _LARGEST_COUNT
        return int(number) if is_count else number
    return _CONSTANTS.get(stripped.lower(), text)


def unquote(value: object, text_type: type[str] = str) -> object:
    """Apply `from_text` to every `text_type` string in `value`, and return plain JSON data."""
    if isinstance(value, dict):
        return {str(key).strip(): unquote(item, text_type) for key, item in value.items()}
    if isinstance(value, list):
        return [unquote(item, text_type) for item in value]
    if isinstance(value, text_type):
        return from_text(str(value))
    if value is None or isinstance(value, (int, float)):
        return value
    return str(value)  # such as a TOML date


def parse_set(text: str) -> Override:
    """Parse the KEY=VALUE of --set."""
    key, _, written = text.partition("=")
    path = [part.strip() for part in key.split(".")]
    if not all(path) or not written.strip():
        raise EnvprobeError(f"--set {text!r} is not KEY=VALUE. Write it as --set num_envs=4.")
    if len(path) > MAX_DEPTH:
        raise EnvprobeError(f"--set has a key of more than {MAX_DEPTH} parts. Shorten it.")
    return Override(path, _parse_set_value(key, written.strip()), "--set")


def _parse_set_value(key: str, written: str) -> object:
    if written.startswith("(") and written.endswith(")"):  # a Python tuple
        written = f"[{written[1:-1]}]"
    if not written.startswith(("[", "{", '"', "'")):
        return from_text(written)
    try:
        value = parse_yaml(written).value
    except (yaml.YAMLError, SizeError):
        raise EnvprobeError(
            f"--set {key}: {written[:_LONGEST_QUOTE]!r} is not a whole list, table or quoted text. "
            """Write it as in JSON, such as [1, "episode"]."""
        ) from None
    return value if isinstance(value, str) else unquote(value)


def parse_env_config(text: str) -> SettingsTable:
    """Parse the JSON object of --env-config. Its strings stay strings."""
    try:
        value = json.loads(text, parse_float=from_text)
        check_size(value)
    except (ValueError, RecursionError, SizeError):
        value = _parse_json_without_quotes(text)
    if not isinstance(value, dict) or not text.strip().startswith("{"):
        raise EnvprobeError(
            f"--env-config {text[:_LONGEST_QUOTE]!r} is not a JSON object. "
            """Write it as '{"length": 5}'."""
        )
    return value


def _parse_json_without_quotes(text: str) -> object:
    """Parse JSON whose quotes a shell has removed, as in {length:5}. None if that fails."""
    try:
        return unquote(parse_yaml(_COLON_WITHOUT_SPACE.sub(": ", text)).value)
    except (yaml.YAMLError, SizeError):
        return None


def parse_want(text: str) -> dict[str, int]:
    """Parse the counts of --want, as in "resets=1,steps=200"."""
    wanted: dict[str, int] = {}
    for part in text.split(","):
        written_name, _, written_count = part.replace("==", "=").partition("=")
        name = written_name.strip().lower()
        count = from_text(written_count)
        if name not in COUNT_NAMES or type(count) is not int or count < 0:
            hint = "" if name in COUNT_NAMES else did_you_mean(name, COUNT_NAMES)
            raise EnvprobeError(
                f"--want {text!r} is not resets=N, steps=N or episodes=N, for a whole N.{hint}"
            )
        wanted[name] = count
    return wanted

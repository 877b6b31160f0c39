"""Parses a JSON, YAML or TOML file into plain data, or says where it is wrong."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Callable

import jsonyx
import jsonyx.allow
import yaml

from envprobe.config.file_text import check_code_page, read_text
from envprobe.config.size import MAX_DEPTH, SizeError, TooDeep, check_size
from envprobe.config.values import NumberText
from envprobe.config.yaml_reader import indent_with_spaces, parse_yaml
from envprobe.model.config_form import Document, KeyPath
from envprobe.model.errors import EnvprobeError

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

# Editors allow the first two, and Python's json module writes the others.
_JSON_EXTENSIONS = (
    jsonyx.allow.COMMENTS
    | jsonyx.allow.TRAILING_COMMA
    | jsonyx.allow.NAN_AND_INFINITY
    | jsonyx.allow.SURROGATES
)
_JSON_NON_FINITE = ("NaN", "Infinity", "-Infinity")
_PARSERS_DEPTH_LIMIT = re.compile("nesting depth|too deeply nested")  # of YAML, and of JSON
_TOML_ERROR_LINE = re.compile(r"\(at line (\d+)")
# Every alternative matches wherever it starts, even unterminated, so the scan takes linear time.
_TOML_STRING_OR_COMMENT = re.compile(
    r"""
      \"{3} (?: [^"\\] | \\[\s\S] | \"(?!\"\") )* \"{0,5}
    | '{3} (?: [^'] | '(?!'') )* '{0,5}
    | " (?: [^"\\\n] | \\. )* "?
    | ' [^'\n]* '?
    | \# .*
    """,
    re.VERBOSE,
)
_TOML_KEY_DELIMITER = re.compile(r"[\n=,]")


def read_document(path: str, parse_toml_float: Callable[[str], object] = str) -> Document:
    """Parse a file in the format that its ending names, or else as YAML.

    A number such as 1e4 is left as text, so that `values.from_text` can make it a count.
    """
    text, encoding = read_text(path)
    _, ending = os.path.splitext(path.lower())
    lines: dict[KeyPath, int] = {}
    data: object
    try:
        if ending == ".toml":
            _check_toml_key_depth(text)
            data = tomllib.loads(text, parse_float=parse_toml_float)
        elif ending == ".json":
            data = _parse_json(text)
        else:
            data, lines = parse_yaml(indent_with_spaces(text))
        check_size(data)
    except (SizeError, RecursionError) as error:
        reason = error if isinstance(error, SizeError) else TooDeep()
        raise EnvprobeError(f"{path} is refused: {reason}. Keep only the settings in it.") from None
    except (ValueError, jsonyx.JSONSyntaxError, yaml.YAMLError) as error:
        if _PARSERS_DEPTH_LIMIT.search(str(error)):
            raise EnvprobeError(f"{path} is refused: {TooDeep()}. Flatten it.") from None
        raise EnvprobeError(f"{path}, {_describe(error, text)}. {_remedy(error, text)}") from None
    if not isinstance(data, dict):
        raise EnvprobeError(
            f"{path}, line 1: it holds no table of settings. Write each as `key: value`."
        )
    check_code_page(path, encoding, data)
    return Document(path, data, text, lines)


def _check_toml_key_depth(text: str) -> None:
    """Raise TooDeep before parsing, since tomllib's cost is quadratic in the parts of a key."""
    keys_and_values = _TOML_KEY_DELIMITER.split(_TOML_STRING_OR_COMMENT.sub("", text))
    if any(item.count(".") >= MAX_DEPTH for item in keys_and_values):
        raise TooDeep


def _parse_json(text: str) -> object:
    if _is_blank_json(text):
        return {}
    return jsonyx.loads(text.rstrip(), allow=_JSON_EXTENSIONS, hooks={"float": _json_float})


def _is_blank_json(text: str) -> bool:
    """True if there are only comments and spaces, as there are if a value can still follow."""
    try:
        jsonyx.loads(f"{text.rstrip()}\n{{}}", allow=_JSON_EXTENSIONS)
    except jsonyx.JSONSyntaxError:
        return False
    return True


def _json_float(written: str) -> float | str:
    return float(written) if written in _JSON_NON_FINITE else NumberText(written)


def _describe(error: Exception, text: str) -> str:
    """Word a parser's error as "line 3: what is wrong"."""
    if isinstance(error, jsonyx.JSONSyntaxError):
        return _describe_json_error(error, text)
    if isinstance(error, yaml.MarkedYAMLError) and error.problem_mark:
        line = error.problem_mark.line + 1
        context_line = error.context_mark.line + 1 if error.context_mark else line
        if context_line == line:
            return f"line {line}: {error.problem}"
        return f"line {line}: {error.problem}, {error.context} from line {context_line}"

    problem, _, _ = str(error).splitlines()[0].partition(" (at ")
    if match := _TOML_ERROR_LINE.search(str(error)):
        return f"line {match[1]}: {problem}"
    # The YAML reader gives the position of a character that it refuses. Otherwise, take the end.
    position = getattr(error, "position", len(text.rstrip()))
    line = text.count("\n", 0, position) + 1
    return f"line {line}: {problem}"


def _remedy(error: Exception, text: str) -> str:
    if isinstance(error, yaml.YAMLError) and "\n\t" in text and "\n " in text:
        return "Correct the file there. It indents with both tabs and spaces; use only spaces."
    return "Correct the file there."


def _describe_json_error(error: jsonyx.JSONSyntaxError, text: str) -> str:
    if error.msg.startswith("Missing commas"):  # say it as Python's json does, at the next value
        line = _line_of_next_value(text, error.lineno or 1, error.colno)
        return f"line {line}: Expecting ',' delimiter"
    if error.end_lineno == error.lineno:
        return f"line {error.lineno}: {error.msg}"
    return f"line {error.end_lineno}: {error.msg} from line {error.lineno}"


def _line_of_next_value(text: str, line: int, column: int) -> int:
    """The line of the first thing that is written after this place. Both count from 1."""
    rest = text.split("\n", line - 1)[-1][column - 1 :]
    return line + rest.count("\n") - rest.lstrip().count("\n")

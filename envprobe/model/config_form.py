"""The interface through which a trainer's own kinds of config file are recognised.

A Framework's `config_form` names a module with one function:

    def recognise(document: Document, target: str | None) -> ConfigForm | None

It returns None for a file that is not the trainer's own, and raises EnvprobeError for one that is
and cannot be used. It only says where the settings are; envprobe.config.files then reads them.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TypeAlias

from envprobe.model.trace import SettingValue

KeyPath: TypeAlias = tuple[str, ...]  # the keys that lead to a value, outermost first
SettingsTable: TypeAlias = dict[str, SettingValue]

ALGORITHM_KEYS = ("run", "algo", "algorithm")

# A string that stands for a Python object, because the object could not be written as data.
PYTHON_OBJECT = re.compile(
    r"""
      <.*>                    # <class 'my_env.MyEnv'>
    | [A-Za-z_][\w.]*\(.*\)   # dict(net_arch=[64, 64])
    | [A-Z]\w+\.[A-Z_]+       # AutoresetMode.NEXT_STEP
    """,
    re.VERBOSE | re.DOTALL,
)


# The quoted keys, the other strings and the comments of JSON and TOML.
_TOKEN = re.compile(
    r"""
      (?P<quoted_key> (?:"(?:\\.|[^"\\\n])*" | '[^'\n]*') (?=\s*[:=\].]) )
    | "{3}.*?"{3} | '{3}.*?'{3} | "(?:\\.|[^"\\\n])*" | '[^'\n]*'
    | (?:\#|//)[^\n]* | /\*.*?\*/
    """,
    re.VERBOSE | re.DOTALL,
)


@dataclass(frozen=True)
class Document:
    """A parsed JSON, YAML or TOML file."""

    path: str
    data: SettingsTable
    text: str
    lines: Mapping[KeyPath, int] = field(default_factory=dict)  # of keys, where the parser says

    def line_of(self, *keys: str) -> int | None:
        """The line on which the last of these nested keys is written, if it can be found."""
        if keys in self.lines:
            return self.lines[keys]
        text = _TOKEN.sub(
            lambda token: token["quoted_key"] or "\n" * token[0].count("\n"), self.text
        )
        position = 0
        for key in keys:
            # As in `"key":`, `key =`, `[key]` and `key.inner =`.
            written_key = re.compile(rf"""(?<!\w){re.escape(key)}["']?\s*[:=\].]""")
            match = written_key.search(text, position)
            if match is None:
                return None
            position = match.start()
        return text.count("\n", 0, position) + 1


@dataclass(frozen=True)
class SettingsSection:
    """Settings that stand together in a document."""

    settings: SettingsTable
    path: KeyPath = ()  # of the table that holds them; empty at the top level


@dataclass(frozen=True)
class ConfigForm:
    """Where a document keeps its settings, and how to read them."""

    sections: list[SettingsSection]
    env: str | None = None  # if something other than a setting gives it, such as a table's name
    algo: str | None = None  # likewise
    notes: list[str] = field(default_factory=list)  # for the report
    source: str = "config file"  # the source of each Override
    renamed_keys: Mapping[str, str] = field(default_factory=dict)  # from the name in lower case
    code_patterns: tuple[re.Pattern[str], ...] = ()  # strings that match stand for code


def keys_by_lower_case(table: SettingsTable) -> dict[str, str]:
    """Map the lower-case spelling of each key to the key as it is written."""
    return {str(key).lower(): key for key in table}

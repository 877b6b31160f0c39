"""Takes this machine's folders, user name and host name out of text."""

from __future__ import annotations

import contextlib
import getpass
import os
import re
import socket
import tempfile
from collections.abc import Iterable
from typing import NamedTuple

_PATH_START = r"(?<![\w.~>-])"  # not in the middle of a path, nor after "~" or "<tmp>"
_NAME_END = r"(?![\w-]|\.\w)"  # so that /home/al is not found in /home/alice or /home/al.b
_SEPARATOR = r"(?:/|\\{1,2})"  # a repr doubles the backslashes of Windows

# The "/opt/venv/lib/python3.11/" of "/opt/venv/lib/python3.11/site-packages/numpy".
_BEFORE_SITE_PACKAGES = re.compile(
    r"""
    (?<![^\s"'=(,\[])       # at the start of the text, or after a space, a quote or a bracket
    [^\s"'=(,\[]{0,400} [/\\]
    (?= (?:site|dist)-packages [/\\] )
    """,
    re.VERBOSE,
)

# The home directory of any user, on any mount of any machine.
_ANY_HOME = re.compile(
    r"""
    (?P<parent>
        (?: (?<![\w.~>*/\\-]) | (?<=\\[nrt]) )            # an absolute path, also after \n
        (?: [/\\]{1,4} [\w.$:*-]{1,80} ){0,12}?           # the mount: /mnt/c, /nfs, \\server
        [/\\]{1,4} (?i: homes?\d* | users?\d* | u )
        (?: /users (?=/[\w<]) )? (?: /[a-z] (?=/[\w<]) )?  # /home/users/alice, /homes/a/alice
        [/\\]{1,4}
      | (?<![^\s"'=(,\[]) ~ (?=[a-z][\w.-]*/)             # ~alice/data
    )
    (?: <user> | \w[\w.@-]* (?: (?:[ ][A-Z]\w*){1,3} (?=[/\\]) )? )   # or Alice Smith\
    """,
    re.VERBOSE,
)

# What shows that the next word is a user or a host. For a pattern compiled with re.VERBOSE.
_NAME_LABEL = r"""
      /scratch/ | /tmp/                      # /scratch/alice
    | -of-                                   # pytest-of-alice
    | ~ | @ | ://                            # ~alice, me@gpu7, http://gpu7
    | (?:user|host|node|login|owner) (?:_?name)?
      ["']? [ ]? [=:] [ ]? ["']?             # user=alice, "hostname": "gpu7"
"""

# Accounts and hosts with these names point at nobody, and the words are common in reports.
_COMMON_NAMES = """
    root user admin ray runner ubuntu debian test tests dev app main master worker node host
    localhost home default env gym train agent model data python torch docker build server
    local guest max min mark will step reset episode policy trainer learner
"""
_SHORTEST_NAME = 3  # a shorter one is masked only where a label shows it to be a name
_LONGEST_SHORT_NAME = 4


class _Replacement(NamedTuple):
    pattern: re.Pattern[str]
    template: str


class _Account(NamedTuple):
    names: list[str]
    homes: list[str]


class IdentityMasker:
    """Masks what would tell a reader who ran envprobe, and on which machine.

    `needed_words` are words that the report needs, even if the user or the host has such a name.
    """

    def __init__(self, needed_words: Iterable[str] = ()) -> None:
        account = _current_account()
        host = socket.gethostname()
        short_host, _, _ = host.partition(".")
        self.masks = {name: "<host>" for name in (host, short_host) if name}
        self.masks |= {name: "<user>" for name in account.names if name}

        self._folders = _folder_replacements(account.homes, account.names)
        common = {*_COMMON_NAMES.split(), *needed_words}
        names = sorted(self.masks, key=len, reverse=True)
        self._names = [
            _labelled_name(name, self.masks[name]) for name in names if name != "localhost"
        ]
        self._names += [
            _name_anywhere(name, self.masks[name])
            for name in names
            if len(name) >= _SHORTEST_NAME and name.lower() not in common
        ]

    def mask_folders(self, text: str) -> str:
        """Shorten the paths in `text`. One inside the project becomes relative, and still works."""
        text = _replace_all(self._folders, text)
        if "-packages" in text:  # the search is slow, and most texts need none
            text = _BEFORE_SITE_PACKAGES.sub("", text)
        return _ANY_HOME.sub(r"\g<parent><user>", text)

    def mask_text(self, text: str) -> str:
        """Shorten the paths in `text`, and mask the names of the user and the host."""
        return _replace_all(self._names, self.mask_folders(text))


def _replace_all(replacements: list[_Replacement], text: str) -> str:
    for pattern, template in replacements:
        text = pattern.sub(template, text)
    return text


def _current_account() -> _Account:
    """The user's names and home folders, both from the environment and from the system."""
    account = _Account(names=[], homes=[os.path.expanduser("~")])
    with contextlib.suppress(OSError, KeyError, ImportError):  # a container may have no account
        account.names.append(getpass.getuser())
    with contextlib.suppress(KeyError, ImportError):  # Windows has no pwd
        import pwd

        entry = pwd.getpwuid(os.getuid())
        account.names.append(entry.pw_name)
        account.homes.append(entry.pw_dir)
    return account


def _labelled_name(name: str, mask: str) -> _Replacement:
    """Replaces `name` where the text around it shows that it is a user or a host."""
    pattern = rf"""
          (?P<label> {_NAME_LABEL} ) {re.escape(name)} {_NAME_END}
        | (?<![\w.-]) {re.escape(name)} (?=@)   # alice@gpu7
    """
    return _Replacement(re.compile(pattern, re.VERBOSE | re.IGNORECASE), rf"\g<label>{mask}")


def _name_anywhere(name: str, mask: str) -> _Replacement:
    """Replaces `name` wherever it stands as a word."""
    # A long name is masked in alice_v2 too. A short one is not, so that avg_steps keeps its name.
    word_character = r"[^\W_]" if len(name) > _LONGEST_SHORT_NAME else r"\w"
    pattern = rf"(?<!{word_character}){re.escape(name)}(?!{word_character})"
    return _Replacement(re.compile(pattern), mask)


def _folder_replacements(homes: list[str], user_names: list[str]) -> list[_Replacement]:
    """Replacements for envprobe's temporary folders, the working folder and the home folder."""
    try:
        project = _any_folder_of([os.getcwd()])
    except OSError:  # the folder was deleted
        project = _any_folder_of([])
    temporary = _any_folder_of([tempfile.gettempdir(), "/tmp"])
    templates = {
        rf"{temporary}(?:{_SEPARATOR}envprobe-\w{{8}})+{_NAME_END}": "<tmp>",
        rf"{project}{_SEPARATOR}(?=[\w.])": "",  # a path inside the project
        f"{project}{_NAME_END}": ".",
    }
    # If the working folder is the home folder, it is shown as ".".
    templates.setdefault(f"{_any_folder_of(homes)}{_NAME_END}", "~")
    # Where the home directory is /people/alice, /people/bob is one too.
    parents = [os.path.dirname(home) for home in homes if os.path.basename(home) in user_names]
    templates[rf"({_any_folder_of(parents)}{_SEPARATOR})\w[\w.@-]*"] = r"\1<user>"
    return [_Replacement(re.compile(pattern), short) for pattern, short in templates.items()]


def _any_folder_of(folders: list[str]) -> str:
    """A pattern for these folders: as given, with links resolved, and as a repr writes them."""
    spellings = set()
    for folder in folders:
        is_root = folder == os.path.dirname(folder)
        if os.path.isabs(folder) and not is_root:
            for spelling in (folder, os.path.realpath(folder), folder.replace("\\", "\\\\")):
                spellings.add(spelling.rstrip("/\\"))
    longest_first = sorted(spellings, key=len, reverse=True)
    choices = "|".join(map(re.escape, longest_first)) or "(?!)"  # which matches nothing
    return f"{_PATH_START}(?:{choices})"

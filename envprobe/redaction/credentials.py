"""Masks the secrets that a name or a prefix identifies, and settings that are not allowlisted."""

from __future__ import annotations

import functools
import json
import os
import re
import urllib.parse
from collections.abc import Callable, Mapping, Sequence

from envprobe.redaction import allowlist, secret_headers
from envprobe.redaction.identity import IdentityMasker
from envprobe.redaction.secret_names import MASK, is_placeholder, is_secret, may_name_secret

# The upper bounds on repeats in these patterns keep a search of a long text fast.

# Secrets that tokens.py would mask only in part, or would miss too often.
_WELL_KNOWN_SECRET = re.compile(
    r"""
    \b(?:
        # API tokens of OpenAI, Hugging Face, GitHub, GitLab, Slack and Google.
        (?: sk- | hf_ | gh[pousr]_ | github_pat_ | glpat- | xox[abprs]- | AIza )
        (?=[\w-]{0,99}[A-Z\d])   # with a capital or a digit, unlike hf_model_name_or_path_x
        [\w-]{20,}
      | (?:AKIA|ASIA)[A-Z\d]{16}                 # an AWS access key id
    )
    | (?<=\b[Bb]earer\ ) [\w.~+/=-]{8,}          # Authorization: Bearer abcd1234
    | -----BEGIN\ [A-Z ]*PRIVATE\ KEY-----       # a PEM key, whose end may have been cut off
      [\w\s+/=\\]*
      (?:-----END\ [A-Z ]*-----)?
    """,
    re.VERBOSE,
)

# What stands between "://" and "@" in a URL.
_URL_CREDENTIALS = re.compile(
    r"""
    (?<=://)
    (?: [^\s/"']{1,999}     # user:password, or a token alone
      | [^\s/:"']{1,99} :   # user:pass/word, with a slash in the password,
        (?!\d+/)            # but not host:80/path
        [^\s@"']{1,99}
    )
    (?=@)
    """,
    re.VERBOSE,
)

# A name, and all that follows it up to its value.
_NAME_BEFORE_VALUE = re.compile(
    r"""
    (?<![\w.-])
    (?: (?P<flag> --[\w.-]{1,80} ) [ ]+ (?![-=])   # --token abc
      | (?P<list_flag> --[\w.-]{1,80} )            # ["--token", "abc"]
        \\?["'] , \s{0,80} (?= b?\\?["'][^-] )
      | (?P<name> [\w.-]{1,80} )                   # token=abc, token: abc
        \\?["']?\]?                                # "token": abc, config["token"] = abc
        [ ]{0,9}
        (?: =(?!=) | :(?![:/]) )                   # but not ==, :: or ://
        [ ]{0,9}
    )
    """,
    re.VERBOSE,
)

# The value after such a name. The part to mask is in the group that matched last.
_VALUE_AFTER_NAME = re.compile(
    r"""
    (?: Bearer[ ] | Basic[ ] | [bfr](?=["']) )?   # a scheme, or the b of b"bytes"
    (?: (?P<quote> \\?["'] )                  # "a b", 'a b', or \"a b\" inside another string
        (?P<quoted> (?:\\.|[^\n]){0,4000}? )
        (?P=quote)
      | (?P<collection> \{[^{}]{0,4000}\} | \[[^][]{0,4000}\] )   # {a: 1}, [a, b]
      | ["']? (?P<bare> [^\s,;&"'()[\]{}]+ )  # abc, or "abc with no closing quote,
        (?![^\s,;&"')\]}])                    # but not code, as in get_token() or config[0]
    )
    """,
    re.VERBOSE,
)

_ARGUMENT_NAME = re.compile(r"[\w.+-]+")  # before the "=" of --token=abc or env_config.token=abc
_SETTING_FLAGS = ("--set", "--env-config")
_URL = re.compile(r"(?P<origin>[a-z][\w+.-]*://(?:\*\*\*@)?[\w.:<>[\]*-]*)(?P<resource>[/?#].*)?")

# A part of a secret such as "Token a8Zq81xw" or "id=a8Zq81xw; theme=dark" that may recur alone.
_GENERATED_PART = re.compile(r"""(?<=[ ="]) (?=[^\s,;="]{0,99}\d) [^\s,;="]{8,}""", re.VERBOSE)

# The lengths from which a known secret is also masked where it has no name.
_LENGTH_MASKED_AS_WORD = 4
_LENGTH_MASKED_ANYWHERE = 8
_LONGEST_UNCUT_SECRET = 64  # a longer one may have been cut short in the setting that held it


class SecretMasker:
    """Masks secrets and remembers them, so that `mask_known` finds them where they have no name."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        self._known: set[str] = set()
        for name, value in environment.items():
            is_candidate = len(value) >= _LENGTH_MASKED_ANYWHERE and is_secret(name, value)
            # PWD and SSH_AUTH_SOCK hold paths, but a base64 secret may start with a slash too.
            if is_candidate and not (os.path.isabs(value) and os.path.lexists(value)):
                self._remember(value)

    def mask_value(self, value: object, name: str = "") -> object:
        """Mask the secrets in plain data that goes under `name`. Its shape and keys are kept."""
        return self._mask_data(value, name, self.mask_text)

    def mask_setting(self, value: object, name: str = "") -> object:
        """Mask `value` as `mask_value` does, and also each string that is not allowlisted."""
        return self._mask_data(value, name, self._mask_unless_harmless)

    def mask_command(self, words: Sequence[str]) -> list[str]:
        """Mask envprobe's arguments. The script's arguments in `words` count as settings."""
        masked = []
        previous, is_script_argument = "", False
        for word in words:
            name, equals, value = word.partition("=")
            is_setting = is_script_argument or previous in _SETTING_FLAGS or name in _SETTING_FLAGS
            mask = self.mask_setting if is_setting else self.mask_value
            follows_flag = previous.startswith("-") and "=" not in previous
            if follows_flag and not word.startswith("--") and is_secret(previous, word):
                masked.append(self._mask(word))
            elif equals and _ARGUMENT_NAME.fullmatch(name):
                masked.append(f"{name}={_mask_argument(value, name, mask)}")
            else:
                masked.append(_mask_argument(word, "", mask))
            previous, is_script_argument = word, is_script_argument or word == "--"
        return masked

    def mask_text(self, text: str) -> str:
        """Mask the secrets in free text, such as a traceback."""
        text = self._mask_headers(text)
        text = _URL_CREDENTIALS.sub(self._mask_url_credentials, text)
        text = _WELL_KNOWN_SECRET.sub(lambda match: self._mask(match.group()), text)
        return self._mask_named_values(text)

    def mask_known(self, text: str) -> str:
        """Mask every repeat of a secret that the environment holds, or that was masked before."""
        present = [secret for secret in self._known if secret in text]
        if not present:
            return text
        longest_first = sorted(present, key=lambda secret: (-len(secret), secret))
        return re.sub("|".join(map(_pattern_for_repeats, longest_first)), MASK, text)

    @functools.cached_property
    def _identity(self) -> IdentityMasker:
        return IdentityMasker()

    def _mask_data(
        self, value: object, name: str, mask_string: Callable[[str], str], in_secret: bool = False
    ) -> object:
        """Mask what `name` marks as secret, and apply `mask_string` to the other strings."""
        secret = in_secret or is_secret(name, value)
        if isinstance(value, dict) and secret_headers.is_pair(
            value.get("name"), value.get("value")
        ):
            value = {**value, "value": self._mask(value["value"])}
        if isinstance(value, (list, tuple)) and len(value) == 2 and secret_headers.is_pair(*value):
            value = [value[0], self._mask(value[1])]
        if isinstance(value, dict):
            return {
                key: self._mask_data(item, str(key), mask_string, secret)
                for key, item in value.items()
            }
        if isinstance(value, (list, tuple)):
            flags = ["", *map(_get_flag_name, value)]  # an argument is named by the item before it
            return [
                self._mask_data(item, "" if _get_flag_name(item) else flag, mask_string, secret)
                for flag, item in zip(flags, value, strict=False)
            ]
        if secret and not is_placeholder(value):
            return self._mask(str(value))
        return mask_string(value) if isinstance(value, str) else value

    def _mask_unless_harmless(self, value: str) -> str:
        text = self.mask_text(value)
        if url := _URL.fullmatch(text):
            resource = url["resource"] or "/"
            if allowlist.is_harmless_resource(resource[1:]):
                return text
            return url["origin"] + resource[0] + self._mask(resource[1:])
        # The allowlist sees a path as it will be displayed, so a second pass decides alike.
        if allowlist.is_harmless(self._identity.mask_folders(text)):
            return text
        for item in allowlist.split_items(value):  # a message may quote only a part of the value
            if not allowlist.is_harmless(item):
                self._remember(item)
        return self._mask(value)

    def _mask_url_credentials(self, match: re.Match[str]) -> str:
        user, _, password = match.group().partition(":")
        if password or len(user) >= _LENGTH_MASKED_ANYWHERE:  # a long user alone may be a token
            secret = password or user
            self._remember(urllib.parse.unquote(secret))
            self._remember(secret)
        return MASK

    def _mask_headers(self, text: str) -> str:
        pieces = []
        copied_up_to = 0
        for start, end in sorted(secret_headers.find(text)):
            if start >= copied_up_to:
                pieces += [text[copied_up_to:start], MASK]
            if re.search(r"\d", text[start:end]):  # or it may be a word of a sentence
                self._remember(text[start:end])
            copied_up_to = max(copied_up_to, end)
        return "".join(pieces) + text[copied_up_to:]

    def _mask_named_values(self, text: str) -> str:
        """Mask each value that follows the name of a secret, as in `token=abc`."""
        pieces = []
        copied_up_to = 0
        for name in _NAME_BEFORE_VALUE.finditer(text):
            if name.start() < copied_up_to:  # it lies inside a value that is masked already
                continue
            label = name["flag"] or name["list_flag"] or name["name"]
            if not may_name_secret(label):  # asked first, since a value may be the rest of the text
                continue
            match = _VALUE_AFTER_NAME.match(text, name.end())
            if match is None or match.lastgroup is None:
                continue
            form = match.lastgroup
            value = match[form]
            if not is_secret(label, value):
                continue
            # A bare word with no digit may be a variable in a line of source, and no secret.
            if form == "quoted" or (form == "bare" and re.search(r"\d", value)):
                self._remember(value)
            pieces += [text[copied_up_to : match.start(form)], MASK]
            copied_up_to = match.end(form)
        return "".join(pieces) + text[copied_up_to:]

    def _mask(self, secret: str) -> str:
        self._remember(secret)
        return MASK

    def _remember(self, secret: str) -> None:
        """Note a secret, with the spellings that it has in a repr, in JSON and in a URL."""
        if len(secret) < _LENGTH_MASKED_AS_WORD or MASK in secret or secret in self._known:
            return
        in_repr = repr(secret)[1:-1]
        in_json = json.dumps(secret)[1:-1]
        in_url = urllib.parse.quote(secret, safe="", errors="replace")
        self._known |= {secret, in_repr, in_json, in_url}
        for part in _GENERATED_PART.findall(secret):
            self._remember(part)


def _get_flag_name(item: object) -> str:
    """Return `item` if it is a flag such as "--token", or else an empty string."""
    is_flag = isinstance(item, str) and item.startswith("--") and _ARGUMENT_NAME.fullmatch(item)
    return str(item) if is_flag else ""


def _mask_argument(text: str, name: str, mask: Callable[[object, str], object]) -> str:
    """Apply `mask` to one argument, which may be JSON. Without a secret, it stays as typed."""
    try:
        value = json.loads(text)
        masked = mask(value, name)
    except (ValueError, RecursionError):
        return str(mask(text, name))
    if masked == value:
        return text
    return MASK if masked == MASK else json.dumps(masked)


def _pattern_for_repeats(secret: str) -> str:
    literal = re.escape(secret)
    if len(secret) < _LENGTH_MASKED_ANYWHERE:
        return rf"(?<!\w){literal}(?!\w)"
    if len(secret) > _LONGEST_UNCUT_SECRET:
        return rf"{literal}[\w+/=-]*"  # with whatever was cut off its end
    return literal

"""Decides from a value's name whether it is a secret."""

from __future__ import annotations

import re

MASK = "***"

# One word of a name. "WANDB_API_KEY", "apiKey" and "--api-key" all end in "api" and "key".
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")

_SECRET_WORD = re.compile(
    r"""
    # These count at the end of a longer word too, as in "dbpassword" and "authtoken".
    .*( passwords? | passwd | passphrase | secrets? | token | credentials?
      | apikeys? | accesskey | privatekey
      )
    # These count only as whole words, so "author" and "sigma" do not.
    | pwd | pw | creds | o?auth | authorization | bearer | cookies? | dsn | webhook
    | signature | sig
    """,
    re.VERBOSE,
)

# Words that name a secret only together. It is matched against the words joined by spaces.
_SECRET_PHRASE = re.compile(
    r"""
      \b( api | access | secret | private | licen[cs]e | ssh | signing | encryption | account
        | app | client | session | master | service | subscription | wandb | comet | openai | aws
        )\ keys?\b                                           # api_key, but not obs_key
    | \b( db | user | admin | smtp | redis | proxy )\ pass\b   # db_pass, but not forward_pass
    | \b( api | access | auth )\ tokens\b                      # api_tokens, but not num_tokens
    | ^pass$
    """,
    re.VERBOSE,
)

# Names that say something about a secret, and hold none.
_ABOUT_A_SECRET = re.compile(
    r"""
      ^( no | num | n | max | min )[ ]                                 # no_auth, max_token
    | [ ]( type | mode | method | file | path | dir | len | length | size | py )$  # token_type
    """,
    re.VERBOSE,
)

# A value that looks generated, such as "a8Zq81xw0c7Lm2Pd".
_GENERATED_VALUE = re.compile(
    r"""
    (?=\S*\d) (?=\S*[A-Za-z])   # it has a digit and a letter
    [\w+/=.-]{16,}
    """,
    re.VERBOSE,
)

_NUMBER = re.compile(r"-?[\d.]+")
_SHORTEST_SECRET_NUMBER = 6  # characters; a shorter one is secret only as a password
_PLACEHOLDERS = ("", "none", "null", "true", "false", MASK)


def is_secret(name: str, value: object) -> bool:
    """True if `value` should be masked because it goes under `name`."""
    words = [word.lower() for word in _WORD.findall(name)]
    phrase = " ".join(words)
    if not words or is_placeholder(value) or _ABOUT_A_SECRET.search(phrase):
        return False
    text = str(value)
    if _NUMBER.fullmatch(text):
        return _is_secret_number(words, text)
    if any(_SECRET_WORD.fullmatch(word) for word in words) or _SECRET_PHRASE.search(phrase):
        return True
    return words[-1] == "key" and _GENERATED_VALUE.fullmatch(text) is not None


def may_name_secret(name: str) -> bool:
    """False if no value is masked for going under this name."""
    return is_secret(name, "a8Zq81xw0c7Lm2Pd")


def is_placeholder(value: object) -> bool:
    """True for a value that gives nothing away: empty, None, a truth value or the mask."""
    return str(value).lower() in _PLACEHOLDERS


def _is_secret_number(words: list[str], number: str) -> bool:
    """True for a PIN, as in password=1234, but not for pad_token=0 or token_budget=500000."""
    last_word = words[-1]
    last_two_words = " ".join(words[-2:])
    if not (_SECRET_WORD.fullmatch(last_word) or _SECRET_PHRASE.search(last_two_words)):
        return False
    return len(number) >= _SHORTEST_SECRET_NUMBER or "pass" in last_word

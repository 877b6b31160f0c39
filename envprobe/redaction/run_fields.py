"""Applies the masking rules to each field of a Run."""

from __future__ import annotations

import dataclasses
import os
import re
import typing
from collections.abc import Callable
from typing import TYPE_CHECKING, TypeAlias, TypeVar

from envprobe import frameworks
from envprobe.model.trace import Run, Setting, Severity
from envprobe.redaction.credentials import SecretMasker
from envprobe.redaction.identity import IdentityMasker
from envprobe.redaction.tokens import mask_tokens

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

# Fields that hold only numbers, or words of envprobe's own that the laws and rules compare.
# Every other field of a Run, at any depth, is masked.
_UNMASKED_FIELDS = frozenset(
    {
        "algorithm",
        "autoreset",
        "entries",
        "evaluation_episodes",
        "dtype",
        "family",
        "framework",
        "gate",
        "instances",
        "iteration_bound",
        "iterations",
        "kind",
        "rule",
        "source",
        "status",
        "traits",
        "verdict",
        "versions",
        "wanted",
    }
)
# Values that the laws and rules compare. They stay even if a password or a user is spelt the same.
_UNMASKED_WORDS = frozenset(
    {
        "reset",
        "step",
        "steps",
        *typing.get_args(Severity),
        *(word for framework in frameworks.FRAMEWORKS for word in framework.setting_words),
    }
)
_PATH_FIELDS = ("file", "path", "run_version")
# A key whose value is a person or a machine.
_IDENTIFYING_KEY = re.compile("user|host|node|login|owner|author|entity|machine", re.IGNORECASE)

# Takes plain data and the name of the field that holds it, and returns the masked data.
# The name is "key" for the key of a setting, and "setting" for a table of its key and value.
_Mask: TypeAlias = Callable[[object, str], object]
_Record = TypeVar("_Record", bound="DataclassInstance")


def mask_free_text(text: str, secrets: SecretMasker, identity: IdentityMasker) -> str:
    """Mask the known `secrets`, the `identity` and the token-like spans in `text`."""
    # Tokens come last, since the working directory is no longer found once a part is masked.
    return mask_tokens(identity.mask_text(secrets.mask_known(text)))


def _mask_fields(record: _Record, mask: _Mask) -> _Record:
    """A copy of a dataclass, with `mask` applied to the plain data in it at any depth."""
    masked = {
        field.name: _mask_field(getattr(record, field.name), field.name, mask)
        for field in dataclasses.fields(record)
        if field.name not in _UNMASKED_FIELDS
    }
    return dataclasses.replace(record, **masked)


def _mask_field(value: object, field: str, mask: _Mask) -> object:
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return _mask_fields(value, mask)
    if isinstance(value, list) and any(dataclasses.is_dataclass(item) for item in value):
        return [_mask_field(item, field, mask) for item in value]
    if isinstance(value, dict) and any(isinstance(item, Setting) for item in value.values()):
        return {mask(key, "key"): _mask_setting(key, item, mask) for key, item in value.items()}
    if isinstance(value, dict) and any(map(dataclasses.is_dataclass, value.values())):
        return {mask(key, "key"): _mask_field(item, field, mask) for key, item in value.items()}
    return mask(value, field)


def _mask_setting(key: str, setting: Setting, mask: _Mask) -> Setting:
    def mask_under_key(value: object) -> object:
        """Mask it as the one item of a table, since the key tells whether it is a secret."""
        table = typing.cast("dict[str, object]", mask({key: value}, "setting"))
        (masked,) = table.values()
        return masked

    metadata = _mask_fields(dataclasses.replace(setting, value=None, default=None), mask)
    return dataclasses.replace(
        metadata, value=mask_under_key(setting.value), default=mask_under_key(setting.default)
    )


class RunMasker:
    """The two passes over `run`. The first adds to `secrets`, and the second reads them."""

    def __init__(self, run: Run, secrets: SecretMasker) -> None:
        self._target = run.target
        self._secrets = secrets
        trainer_keys = [key for key, each in run.trainer.settings.items() if not each.by_user]
        key_words = re.findall("[a-z]+", " ".join(trainer_keys))
        self._identity = IdentityMasker(needed_words=[*key_words, *run.versions])

    def mask_secrets(self, run: Run) -> Run:
        """Mask and register the named secrets, and the setting values that are not allowlisted."""
        return _mask_fields(run, self._mask_secrets_in_field)

    def mask_remainder(self, run: Run) -> Run:
        """Mask repeats of the registered secrets, identities and token-like text."""
        return _mask_fields(run, self._mask_remainder_in_field)

    def _mask_secrets_in_field(self, value: object, field: str) -> object:
        if field == "key" or field in _PATH_FIELDS:
            return value
        if field == "command" and isinstance(value, (list, tuple)):
            return self._secrets.mask_command(value)
        if field == "setting":
            return self._secrets.mask_setting(value)
        return self._secrets.mask_value(value)

    def _mask_remainder_in_field(self, value: object, field: str, key: str = "") -> object:
        """`key` is the key of the innermost table that holds `value`."""
        if isinstance(value, dict):
            masked = {}
            for name, item in value.items():
                masked_name = self._mask_remainder_in_field(name, "key")
                masked[masked_name] = self._mask_remainder_in_field(item, field, str(name))
            return masked
        if isinstance(value, list):
            return [self._mask_remainder_in_field(item, field, key) for item in value]
        if isinstance(value, str) and value not in _UNMASKED_WORDS:
            return self._mask_string(value, field, key)
        return value

    def _mask_string(self, text: str, field: str, key: str) -> str:
        if field == "details" and key == "case":  # a rule looks its wording up by this
            return text
        if field in ("key", "facts"):  # the laws look settings up by these, so names must stay
            return mask_tokens(self._identity.mask_folders(text))
        if field in _PATH_FIELDS:
            return self._mask_path(text)
        if text == self._target:
            return mask_tokens(self._mask_path(text))
        if text in self._identity.masks and _IDENTIFYING_KEY.search(key):
            return self._identity.masks[text]
        return mask_free_text(text, self._secrets, self._identity)

    def _mask_path(self, path: str) -> str:
        """A path inside the project keeps every name, so that CI annotations find the file."""
        path = self._identity.mask_folders(path)
        is_outside_project = os.path.isabs(path) or path.startswith(("~", ".."))
        return mask_free_text(path, self._secrets, self._identity) if is_outside_project else path

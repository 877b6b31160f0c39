"""The boundary that every output crosses: `redact_run` for data, `redact_text` for messages.

A `Report` redacts its run, so every format, repro script, diff and saved trace is masked. A
`redaction_scope` spans one command or API call. It shares the registered secrets among the
outputs, and masks an EnvprobeError that leaves it.
"""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator, Sequence
from contextvars import ContextVar

from envprobe.model.errors import EnvprobeError
from envprobe.model.job import Override
from envprobe.model.trace import Run
from envprobe.redaction.credentials import SecretMasker
from envprobe.redaction.identity import IdentityMasker
from envprobe.redaction.run_fields import RunMasker, mask_free_text

_SCOPE_MASKER: ContextVar[SecretMasker | None] = ContextVar("scope_masker", default=None)


@contextlib.contextmanager
def redaction_scope() -> Iterator[None]:
    """Keep the registered secrets until the outermost scope exits. Also usable as a decorator."""
    token = _SCOPE_MASKER.set(_get_secret_masker())
    try:
        yield
    except EnvprobeError as error:
        error.args = (redact_text(str(error)),)
        raise error from None  # a traceback would print the unmasked cause
    finally:
        _SCOPE_MASKER.reset(token)


def register_inputs(command: Sequence[str], overrides: Sequence[Override] = ()) -> None:
    """Register the secrets in `command` and `overrides`, which a run may fail before recording."""
    secrets = _get_secret_masker()
    secrets.mask_command(command)
    for override in overrides:
        secrets.mask_setting(override.value, override.key)


def register_run(run: Run) -> None:
    """Register the secrets in `run`, whose text may reach the report of another run."""
    RunMasker(run, _get_secret_masker()).mask_secrets(run)


def redact_run(run: Run) -> Run:
    """Return a copy of `run` that is safe to share. Idempotent."""
    masker = RunMasker(run, _get_secret_masker())
    # Two passes, since a secret may appear without its name before it appears with it.
    return masker.mask_remainder(masker.mask_secrets(run))


def redact_text(text: str) -> str:
    """Return a copy of the message `text` that is safe to share."""
    secrets = _get_secret_masker()
    return mask_free_text(secrets.mask_text(text), secrets, IdentityMasker())


def _get_secret_masker() -> SecretMasker:
    return _SCOPE_MASKER.get() or SecretMasker(os.environ)

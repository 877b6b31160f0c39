"""Keeps callbacks out of what `jax.export` makes, which cannot hold any."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Callable
from types import ModuleType
from typing import Any

from envprobe.recording import imports

# JAX keeps a function's traces apart by this value, so one with callbacks is never exported.
_is_exporting: Any = None


def install(jax: ModuleType) -> None:
    """Have every export trace its function anew."""
    global _is_exporting
    if hasattr(jax, "make_user_context"):
        _is_exporting = jax.make_user_context(False)
        imports.replace(importlib.import_module("jax.export"), "export", _export)


def is_under_way() -> bool:
    """True while a function is traced for an export."""
    return _is_exporting is not None and bool(_is_exporting.value)


def _export(original: Callable[..., Any], *args: object, **kwargs: object) -> object:
    export_for_arguments = original(*args, **kwargs)

    @functools.wraps(export_for_arguments)
    def without_callbacks(*arguments: object, **keywords: object) -> object:
        with _is_exporting(True):
            return export_for_arguments(*arguments, **keywords)

    return without_callbacks

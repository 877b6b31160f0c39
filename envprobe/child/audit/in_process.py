"""Has vector envs keep each env as an object in this process, where the audit can reach it."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from types import ModuleType
from typing import Any

from envprobe.frameworks import FRAMEWORKS
from envprobe.recording import imports


def install() -> None:
    """Each is replaced by its library's plain form, which treats episode ends alike."""
    imports.after_import("gymnasium", _hook_gymnasium)
    for framework in FRAMEWORKS:
        for module, hook in framework.audit_hooks.items():
            imports.after_import(module, functools.partial(framework.call, hook))


def _hook_gymnasium(gymnasium: ModuleType) -> None:
    plain, in_workers = gymnasium.vector.SyncVectorEnv, gymnasium.vector.AsyncVectorEnv

    def new(_: type, *args: object, **kwargs: object) -> object:
        given = inspect.signature(in_workers.__init__).bind(None, *args, **kwargs).arguments
        known = inspect.signature(plain).parameters
        return plain(**{name: value for name, value in given.items() if name in known})

    in_workers.__new__ = new
    imports.replace(gymnasium, "make_vec", _make_vec)


def _make_vec(make: Callable[..., object], *args: Any, **kwargs: Any) -> object:
    """By default, it prefers an env that computes all its lanes at once."""
    import gymnasium

    call = inspect.signature(make).bind(*args, **kwargs)
    env_id = call.arguments["id"]
    has_single_env = isinstance(env_id, str) and env_id in gymnasium.registry
    if call.arguments.get("vectorization_mode") is None and has_single_env:
        call.arguments["vectorization_mode"] = "sync"
    return make(*call.args, **call.kwargs)

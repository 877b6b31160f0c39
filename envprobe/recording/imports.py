"""Runs a hook right after a module is imported, so that envprobe imports nothing for the user."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from types import FrameType, ModuleType
from typing import TYPE_CHECKING

from envprobe.recording import failed_hooks, session

if TYPE_CHECKING:
    from importlib.abc import Loader

Hook = Callable[[ModuleType], object]
_hooks: dict[str, list[Hook]] = {}


def after_import(module: str, hook: Hook) -> None:
    """Call `hook` with the module: now if it is loaded, or else as soon as it is.

    "*.name" stands for each module of that name that is inside a package.
    """
    if module in sys.modules:
        _run(hook, sys.modules[module])
        return
    if module.startswith("*."):
        for name in [name for name in sys.modules if name.endswith(module[1:])]:
            _run(hook, sys.modules[name])
    _hooks.setdefault(module, []).append(hook)
    if _FINDER not in sys.meta_path:
        sys.meta_path.insert(0, _FINDER)


def replace(owner: object, name: str, around: Callable[..., object]) -> None:
    """Make `owner.name(...)` call `around(original, ...)`, keeping its name and signature."""
    original = getattr(owner, name)

    @functools.wraps(original)
    def replacement(*args: object, **kwargs: object) -> object:
        if not failed_hooks.are_survived():
            return around(original, *args, **kwargs)
        return failed_hooks.call(around, original, args, kwargs)

    setattr(owner, name, replacement)


def caller_of(hook: FrameType) -> FrameType:
    """The frame that called a replaced function, given that of the hook around it."""
    replacement = hook.f_back
    if replacement is not None and replacement.f_code is failed_hooks.call.__code__:
        replacement = replacement.f_back
    return (replacement and replacement.f_back) or hook  # C may have called it


def replace_everywhere(module: ModuleType, name: str, around: Callable[..., object]) -> None:
    """Like `replace`, also in the packages above `module`, which may have imported the name."""
    original = getattr(module, name)
    replace(module, name, around)
    package = module.__name__
    while package := package.rpartition(".")[0]:
        if vars(sys.modules[package]).get(name) is original:
            setattr(sys.modules[package], name, getattr(module, name))


def _in_any_package(module: str) -> str:
    return "*." + module.rpartition(".")[2]


def _run(hook: Hook, module: ModuleType) -> None:
    try:
        hook(module)
    except (AttributeError, ImportError) as error:  # upstream has moved a name
        if current := session.current():
            current.add_note(
                f"This version of {module.__name__} is not as envprobe expects ({error}), "
                "so part of the run may not have been seen."
            )


class _Loader:
    """Stands in for a module's own loader until the module runs, and then runs its hooks."""

    def __init__(self, loader: Loader) -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> object:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__ is not None
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        name = module.__spec__.name
        for hook in (*_hooks.pop(name, ()), *_hooks.get(_in_any_package(name), ())):
            _run(hook, module)


class _Finder:
    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in _hooks and _in_any_package(name) not in _hooks:
            return None
        for finder in sys.meta_path:
            if finder is not self and hasattr(finder, "find_spec"):
                spec = finder.find_spec(name, path, target)
                if spec is not None and spec.loader is not None:
                    spec.loader = _Loader(spec.loader)  # type: ignore[assignment]
                    return spec
        return None


_FINDER = _Finder()

"""Shows a method's own code to the libraries that read bytecode: picklers and compilers.

To all others, a watched function is the same as before.
"""

from __future__ import annotations

import types
from collections.abc import Callable
from types import CodeType, FunctionType, ModuleType
from typing import Any

from envprobe import families
from envprobe.recording import (
    blind_spots,
    bytecode,
    imports,
    plain_classes,
    releasing,
    session,
    watch,
    watching,
)


def install() -> None:
    """Hook each of them once it is imported."""
    imports.after_import("*.cloudpickle", _hook_cloudpickle)  # Ray and joblib bring their own
    imports.after_import("*.cloudpickle_fast", _hook_cloudpickle)  # before version 3
    imports.after_import("dill", _hook_dill)
    imports.after_import("numba.core.dispatcher", _hook_numba)
    imports.after_import("torch._dynamo", _hook_torch_compile)


def _hook_cloudpickle(module: ModuleType) -> None:
    pickler = getattr(module, "CloudPickler", None)
    if pickler is not None and pickler.__module__ == module.__name__:
        _pickle_own_code(pickler.dispatch_table)
        imports.replace(module, "_class_setstate", _watch_loaded_class)


def _hook_dill(dill: ModuleType) -> None:
    _pickle_own_code(dill.Pickler.dispatch)
    imports.replace(dill.detect, "nestedglobals", _with_own_code)
    imports.replace(dill._dill, "_create_type", _watch_loaded_class)
    imports.replace(types, "new_class", _watch_loaded_class)  # for a class with a generic base
    dill._dill.new_class = types.new_class  # pickle wants the very function that has this name


def _pickle_own_code(by_type: dict[type, Callable[..., object]]) -> None:
    save = by_type[CodeType]
    by_type[CodeType] = lambda *args: _with_own_code(save, *args)


def _with_own_code(function: Callable[..., object], *args: object, **kwargs: object) -> object:
    own = [bytecode.original_of(each) if type(each) is CodeType else each for each in args]
    return function(*own, **kwargs)


def _watch_loaded_class(make: Callable[..., Any], *args: object, **kwargs: object) -> object:
    """A class that was pickled by value comes to life with no `class` statement."""
    cls = make(*args, **kwargs)
    if session.require().supervised and isinstance(cls, type):
        if families.has_env_base(cls):  # `__init_subclass__` saw it before it had its methods
            watching.watch_class(cls)
        else:
            plain_classes.watch_if_env_like(cls)
    return cls


def _hook_numba(dispatcher: ModuleType) -> None:
    imports.replace(dispatcher.Dispatcher, "__init__", _leave_to_numba)


def _leave_to_numba(initialise: Callable[..., None], *args: object, **kwargs: Any) -> None:
    """What Numba compiles is never run by Python."""
    for function in (*args, *kwargs.values()):
        if type(function) is FunctionType and watch.around(function.__code__):
            releasing.COMPILED.add(function)
            watch.take_off(function)
    initialise(*args, **kwargs)


def _hook_torch_compile(dynamo: ModuleType) -> None:
    """While torch.compile reads a method, it finds no watch, and the report says so."""

    @dynamo.assume_constant_result  # type: ignore[untyped-decorator]
    def report(key: str) -> None:
        found = bytecode.find_watch(key)
        if isinstance(found, watch.Watch):
            blind_spots.report_compiled(found)

    def find_no_watch(key: str) -> None:
        report(key)

    dynamo.substitute_in_graph(bytecode.find_watch, skip_signature_check=True)(find_no_watch)

"""Helps to write hooks: functions that `imports.replace` puts around a library's own.

A hook gets the original function, followed by the arguments of the call.
"""

from __future__ import annotations

import functools
import inspect
import operator
import sys
from collections.abc import Callable, Mapping
from types import FrameType, MethodType
from typing import TypeAlias

from envprobe.recording import failed_hooks, imports

Original: TypeAlias = Callable[..., object]
Hook: TypeAlias = Callable[..., object]


class HookedFunction:
    """A function with a hook around it, for code that may be pickled by value.

    It is pickled as the function alone, and a class that holds it hands out that function too.
    """

    __wrapped__: Original

    def __init__(self, function: Original, hook: Hook) -> None:
        functools.update_wrapper(self, function)
        self._hook = hook

    def __call__(self, /, *args: object, **kwargs: object) -> object:
        if not failed_hooks.are_survived():
            return self._hook(self.__wrapped__, *args, **kwargs)
        return failed_hooks.call(self._hook, self.__wrapped__, args, kwargs)

    def __get__(self, instance: object, owner: type | None = None) -> object:
        return self.__wrapped__ if instance is None else MethodType(self, instance)

    def __getattr__(self, name: str) -> object:
        return getattr(self.__wrapped__, name)

    def __eq__(self, other: object) -> bool:
        return self.__wrapped__ == (other.__wrapped__ if type(other) is type(self) else other)

    def __hash__(self) -> int:
        return hash(self.__wrapped__)

    def __reduce__(self) -> tuple[object, ...]:
        return operator.getitem, ([self.__wrapped__], 0)


def caller_of_hook() -> FrameType:
    """The frame that called the hooked function. Only the hook itself may call this."""
    return imports.caller_of(sys._getframe(1))


def bind(function: Original, /, *args: object, **kwargs: object) -> inspect.BoundArguments | None:
    """The call's arguments by name. None if they do not fit: then let Python raise its error."""
    try:
        return inspect.signature(function).bind(*args, **kwargs)
    except TypeError:
        return None


def on_method_calls(base: type, hooks: Mapping[str, Hook]) -> None:
    """Put hooks around the methods of these names, on the objects of `base` and its subclasses.

    They are added as a method is looked up on an object. So they reach whichever class defines
    it, calls through super() do not run them again, and the user's classes stay as they are.
    """

    def get_attribute(instance: object, name: str) -> object:
        value = super(base, instance).__getattribute__(name)  # type: ignore[arg-type]
        if name not in hooks or type(value) is not MethodType:
            return value
        if value.__self__ is not instance or isinstance(value.__func__, HookedFunction):
            return value
        return MethodType(HookedFunction(value.__func__, hooks[name]), instance)

    base.__getattribute__ = get_attribute  # type: ignore[method-assign, assignment]


def on_each_subclass(base: type, handle: Callable[[type], None]) -> None:
    """Call `handle` with each subclass of `base` that is defined from now on."""
    own = vars(base).get("__init_subclass__")  # a classmethod, if the base defines one

    def init_subclass(cls: type, /, **kwargs: object) -> None:
        if own is None:
            super(base, cls).__init_subclass__(**kwargs)  # type: ignore[arg-type]
        else:
            own.__func__(cls, **kwargs)
        handle(cls)

    base.__init_subclass__ = classmethod(init_subclass)  # type: ignore[assignment]

"""Puts code around a function's own code, so that its calls can be recorded.

Only `function.__code__` is exchanged. The function stays the same object, in the same classes, with
the same attributes and closure. So an alias, a decorator, a method that was bound earlier and a
class that a library rebuilds all lead to the recorder, and none has to be found first.
"""

from __future__ import annotations

import ast
import builtins
import dis
import functools
import inspect
import itertools
import textwrap
import time
import weakref
from types import CodeType
from typing import NamedTuple

# The code that goes around a method is written as text, in which these are filled in:
#   {env}       the method's first argument
#   {args}      a tuple of its other positional arguments
#   {kwargs}    a dict of its keyword-only and extra keyword arguments
#   {seed}      what it was given as `seed`, or None
#   {all}       all of its arguments, to pass on
#   {wait}      "await " if the method is a coroutine function, and else nothing
#   {define}    a statement that makes `_original`, a function with the method's own code
# It runs with the user's globals, which may hide any builtin, so it uses only what `_watch` has.
# The watch is looked up by a key, since a compiler such as torch's takes only literal constants.
# The key is missing in a process that the code was copied to, and while Python shuts down.
_OUTLINE = """
def enclosing({cells}):
    {def} method({parameters}):
        try:
            _watch = __envprobe__("{key}")
        except:
            _watch = None
        if _watch is None:
            {define}
            return {wait}_original({all})
{body}
"""
_KEY_PREFIX = "envprobe watch "
_YIELDS = inspect.CO_GENERATOR | inspect.CO_ASYNC_GENERATOR

_watches: dict[str, object] = {}
find_watch = _watches.get
_key_numbers = itertools.count(time.time_ns())  # so that another process has other keys


class _Shape(NamedTuple):
    """What the code around a method depends on."""

    positional: tuple[str, ...]
    positional_only: int
    keyword_only: tuple[str, ...]
    has_rest: bool  # *args
    has_more: bool  # **kwargs
    cells: int
    is_async: bool


def can_surround(code: CodeType) -> bool:
    """True if the code takes an env as its first argument, and is no generator."""
    takes_env = code.co_argcount or code.co_flags & inspect.CO_VARARGS
    return bool(takes_env) and not code.co_flags & _YIELDS


def is_async(code: CodeType) -> bool:
    """True for the code of an `async def`. The code around it is a coroutine's too."""
    return bool(code.co_flags & inspect.CO_COROUTINE)


def awaits(code: CodeType) -> bool:
    """True if other tasks can run during a call. An `async def` with no `await` lets none run."""
    operations = (instruction.opname for instruction in dis.get_instructions(code))
    return is_async(code) and any(name.startswith("YIELD") for name in operations)


def surround(code: CodeType, body: str, watch: object) -> CodeType:
    """Code that runs `body`, and has the signature, the name and the place of `code`."""
    shape = _shape_of(code)
    outer = _compile(shape, body)
    key = f"{_KEY_PREFIX}{next(_key_numbers)}"

    def filled_in(constant: object) -> object:
        if isinstance(constant, CodeType):
            return code
        return key if constant == _KEY_PREFIX else constant

    count = len(shape.positional) + len(shape.keyword_only) + shape.has_rest + shape.has_more
    surrounded = outer.replace(
        co_name=code.co_name,
        co_filename=code.co_filename,
        co_firstlineno=code.co_firstlineno,
        co_varnames=code.co_varnames[:count] + outer.co_varnames[count:],
        co_freevars=code.co_freevars,
        co_consts=(*map(filled_in, outer.co_consts), key),  # last, for `_key_of`
        co_names=outer.co_names + code.co_names,  # picklers look here for the modules it needs
    )
    vars(builtins)["__envprobe__"] = find_watch
    _watches[key] = watch
    weakref.finalize(surrounded, _watches.pop, key, None).atexit = False
    return surrounded


def forget_watches() -> None:
    """From now on, the code around each method only calls that method."""
    _watches.clear()


def watch_in(code: CodeType) -> object:
    """The `_watch` of code that `surround` made in this process. None for any other code."""
    return _watches.get(_key_of(code))


def original_of(code: CodeType) -> CodeType:
    """The code as the user wrote it."""
    return _inner_code(code) if _key_of(code) else code


def is_around_method(code: CodeType) -> bool:
    """True for code that `surround` made."""
    return bool(_key_of(code))


def _key_of(code: CodeType) -> str:
    last = code.co_consts[-1] if code.co_consts else None
    return last if isinstance(last, str) and last.startswith(_KEY_PREFIX) else ""


def _shape_of(code: CodeType) -> _Shape:
    named = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    return _Shape(
        positional=named[: code.co_argcount],
        positional_only=code.co_posonlyargcount,
        keyword_only=named[code.co_argcount :],
        has_rest=bool(code.co_flags & inspect.CO_VARARGS),
        has_more=bool(code.co_flags & inspect.CO_VARKEYWORDS),
        cells=len(code.co_freevars),
        is_async=is_async(code),
    )


@functools.cache
def _compile(shape: _Shape, body: str) -> CodeType:
    """Variables get neutral names here, which cannot clash with those in `body`."""
    fields = _fields(shape)
    body = textwrap.indent(body.format(**fields), " " * 8)
    source = _OUTLINE.format(key=_KEY_PREFIX, body=body, **fields)
    tree = ast.parse(source)
    # All on the method's first line, or tracebacks and coverage would name lines that did not run.
    for node in ast.walk(tree):
        if hasattr(node, "lineno"):
            vars(node).update(lineno=1, end_lineno=1, col_offset=0, end_col_offset=0)
    module = compile(tree, "<recorder>", "exec", dont_inherit=True)
    return _inner_code(_inner_code(module))


def _inner_code(code: CodeType) -> CodeType:
    return next(constant for constant in code.co_consts if isinstance(constant, CodeType))


def _fields(shape: _Shape) -> dict[str, str]:
    """The text for each field of a body, and for the parameters."""
    positional = [f"positional{number}" for number in range(len(shape.positional))]
    keywords = {name: f"keyword{number}" for number, name in enumerate(shape.keyword_only)}
    rest = ["*rest"] if shape.has_rest else []
    more = ["**more"] if shape.has_more else []

    parameters = list(positional)
    if shape.positional_only:
        parameters.insert(shape.positional_only, "/")
    parameters += rest or (["*"] if keywords else [])
    parameters += [*keywords.values(), *more]

    by_keyword = [f"{name}={variable}" for name, variable in keywords.items()]
    in_dict = [f"{name!r}: {variable}" for name, variable in keywords.items()]
    if positional:
        env, args = positional[0], "".join(f"{each}, " for each in positional[1:] + rest)
    else:  # a decorator's wrapper
        env, args = "(rest[0] if rest else None)", "*rest[1:],"
    variables = dict(zip(shape.positional, positional, strict=True)) | keywords
    cells = ", ".join(f"cell{number:04}" for number in range(shape.cells))
    return {
        "def": "async def" if shape.is_async else "def",
        "wait": "await " if shape.is_async else "",
        "cells": cells,
        "define": f"_original = lambda: [{cells}]",  # `surround` exchanges the lambda's code
        "parameters": ", ".join(parameters),
        "env": env,
        "args": f"({args})",
        "kwargs": "{" + ", ".join(in_dict + more) + "}",
        "seed": variables.get("seed") or _seed_among_extras(shape),
        "all": ", ".join(positional + rest + by_keyword + more),
    }


def _seed_among_extras(shape: _Shape) -> str:
    """For a method with no parameter of that name."""
    return "more.get('seed')" if shape.has_more else "None"

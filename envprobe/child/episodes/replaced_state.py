"""Reads from an env's source which of its attributes belong to one episode."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from types import FunctionType

from envprobe.families.support import objects
from envprobe.source_analysis import syntax

_BASE_CLASSES = (("gymnasium", "Env"), ("gymnasium", "Wrapper"), ("gym", "Env"), ("gym", "Wrapper"))
_NOT_READS = ("reset", "step", "render", "close", "seed")

_instance_attributes: dict[ast.AST, str] = {}  # of every method that `_definitions` has returned


def names_in(cls: type) -> set[str]:
    """The attributes that `reset` replaces and `step` uses, and the methods that read them."""
    methods = _definitions(cls)
    in_reset, in_step = (list(_nodes_reached(name, methods)) for name in ("reset", "step"))
    used, changed = set(_attributes(in_step)), set(_changed(in_step))
    replaced = {
        name
        for name, value in _replaced(in_reset)
        # One that `step` only reads, such as a goal, is replaced only if it is worked out anew.
        if name in changed
        or (name in used and any(isinstance(each, ast.Call) for each in ast.walk(value)))
    }
    readers = {
        name
        for name in methods
        if name not in _NOT_READS
        and not name.startswith("__")
        and replaced.intersection(_attributes(list(_nodes_reached(name, methods))))
    }
    return replaced | readers


def _definitions(cls: type) -> dict[str, list[ast.AST]]:
    """Each method and property by name, with those that it overrides."""
    found: dict[str, list[ast.AST]] = {}
    for base in cls.__mro__:
        if objects.class_name(base) in _BASE_CLASSES:
            continue
        for name, member in vars(base).items():
            function = member.fget if isinstance(member, property) else member
            if isinstance(function, FunctionType):
                definition = syntax.get_definition(function)
                _instance_attributes.update(syntax.map_instance_attributes(definition).items())
                found.setdefault(name, []).append(definition)
    return found


def _nodes_reached(name: str, methods: dict[str, list[ast.AST]]) -> Iterator[ast.AST]:
    """The nodes of a method, and of those that it uses on `self`."""
    names = [name]
    for each in names:  # which grows meanwhile
        nodes = [node for method in methods.get(each, ()) for node in ast.walk(method)]
        names += sorted(set(_attributes(nodes)).intersection(methods).difference(names))
        yield from nodes


def _attributes(nodes: list[ast.AST]) -> Iterator[str]:
    return filter(None, map(_instance_attributes.get, nodes))


def _changed(nodes: list[ast.AST]) -> Iterator[str]:
    """Those that are assigned, in whole or in part, or whose method is called for its effect."""
    for node in nodes:
        match node:
            case ast.Attribute(ctx=ast.Store()):
                yield from _attributes([node])
            case ast.Subscript(ctx=ast.Store(), value=changed) | ast.Expr(
                ast.Call(ast.Attribute(value=changed))
            ):
                yield from _attributes(list(ast.walk(changed)))


def _replaced(nodes: list[ast.AST]) -> Iterator[tuple[str, ast.AST]]:
    """Each attribute that is assigned or cleared, with what it gets. A counter is neither."""
    for node in nodes:
        match node:
            case ast.Assign(targets=targets, value=value):
                parts = [part for target in targets for part in ast.walk(target)]
                yield from ((name, value) for name in _changed(parts))
            case ast.AnnAssign(target=target, value=ast.expr() as value):
                yield from ((name, value) for name in _attributes([target]))
            case ast.Call(func=ast.Attribute(value=cleared, attr="clear" | "fill")):
                yield from ((name, node) for name in _attributes([cleared]))

"""Reads from a wrapper's code whether it logs episodes, and what it does to them."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from types import FunctionType

from envprobe.families.support import objects
from envprobe.model.episode_notes import Trait, Wrapper
from envprobe.model.paths import Site
from envprobe.recording import bytecode, time_limits
from envprobe.source_analysis import references, syntax

KEY = "episode"  # in an info
_STEP_METHODS = ("step_wait", "step")
_REWARD = 1  # its place in a step's result


@objects.per_class
def logs_episodes(cls: type) -> bool:
    """True if the class's step writes the key, or its constructor has it as a key's default."""
    steps = list(_methods(cls, _STEP_METHODS))
    constructors = _methods(cls, ("__init__",))
    defaults = (value for method in constructors for value in method.__defaults__ or ())
    has_default_key = any(map(_is_key, defaults)) and any(map(_writes_configurable_key, steps))
    return has_default_key or any(map(_writes_key, steps))


def _writes_configurable_key(method: FunctionType) -> bool:
    """Return whether `method` assigns to an item whose key is an attribute of its instance."""
    definition = syntax.get_definition(method)
    attributes = syntax.map_instance_attributes(definition)
    return any(
        isinstance(node, ast.Subscript)
        and isinstance(node.ctx, ast.Store)
        and node.slice in attributes
        for node in ast.walk(definition)
    )


def _writes_key(method: FunctionType) -> bool:
    """A wrapper that only reads the key logs nothing itself."""
    if not any(map(_is_key, bytecode.original_of(method.__code__).co_consts)):
        return False  # which spares most classes the parsing of their files
    for node in ast.walk(syntax.get_definition(method)):
        match node:
            case ast.Subscript(slice=ast.Constant(value), ctx=ast.Store()) if _is_key(value):
                return True
            case ast.Dict(keys) if any(_is_key(getattr(each, "value", None)) for each in keys):
                return True
    return False


def _is_key(value: object) -> bool:
    return type(value) is str and value == KEY


def step_method(cls: type) -> FunctionType | None:
    """The method in which the class does the work of a step."""
    return next(_methods(cls, _STEP_METHODS), None)


def site_of(cls: type) -> Site:
    """Where the user's class does its work, or else the user's only line that names the class."""
    for name in ("reward", *_STEP_METHODS):
        if hasattr(cls, name) and (site := objects.definition_site(cls, name)).is_users:
            return site
    sites = set(references.find_references(objects.class_name(cls)[:1], cls.__name__))
    return sites.pop() if len(sites) == 1 else Site()


def describe(layers: Iterable[object]) -> list[Wrapper]:
    """Those of the layers that can change an episode's length or its return."""
    found = []
    for layer in layers:
        cls = type(layer)
        if limit := time_limits.among([layer]):
            found.append(Wrapper(cls.__name__, ["cuts"], limit.file, limit.line))
        elif traits := list(_traits(cls)):
            found.append(Wrapper(cls.__name__, traits, *site_of(cls)))
    return found


def _traits(cls: type) -> Iterator[Trait]:
    step, reset = (
        syntax.get_definition(method) if method else None
        for method in (step_method(cls), next(_methods(cls, ("reset",)), None))
    )
    own = _own_results(step) if step else set()
    if step and _calls_inside(step, "step", (ast.For, ast.While, ast.ListComp)):
        yield "repeats"
    elif _REWARD in own or any(_methods(cls, ("reward", "rewards"))):
        yield "rewards"
    if own - {_REWARD}:
        # One whose reset does not always reset the env plays a game as several episodes.
        yield "ends" if reset and _calls_inside(reset, "reset", (ast.If, ast.IfExp)) else "cuts"
    if reset and _calls_inside(reset, "step", (ast.FunctionDef,)):
        yield "starts"


def _calls_inside(definition: ast.AST, method: str, statements: tuple[type[ast.AST], ...]) -> bool:
    return any(
        isinstance(node, ast.Attribute) and node.attr == method
        for statement in ast.walk(definition)
        if isinstance(statement, statements)
        for node in ast.walk(statement)
    )


def _own_results(step: ast.AST) -> set[int]:
    """The places of the reward and of the done flags that the step does not just pass on."""
    nodes = list(ast.walk(step))
    unpacked = {
        name
        for node in nodes
        if isinstance(node, ast.Assign) and syntax.calls_method(node.value, *_STEP_METHODS)
        for name in ast.walk(node.targets[0])
    }
    assigned = [
        node for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
    ]
    changed = {node.id for node in assigned if node not in unpacked}
    return {
        place
        for node in nodes
        if isinstance(node, ast.Return) and isinstance(node.value, ast.Tuple)
        for place, value in enumerate(node.value.elts[1:-1], _REWARD)
        if not isinstance(value, ast.Name) or value.id in changed
    }


def _methods(cls: type, names: Iterable[str]) -> Iterator[FunctionType]:
    for name in names:
        owner = objects.owner_of(cls, name)
        if owner is not None and isinstance(method := vars(owner)[name], FunctionType):
            yield method

"""Finds the line of code that a fault is about."""

from __future__ import annotations

import inspect
import sys
import traceback
from collections.abc import Callable
from types import FunctionType
from typing import TYPE_CHECKING

from envprobe.families.support import objects
from envprobe.model import paths
from envprobe.model.paths import Site
from envprobe.rules.support import call_tree

if TYPE_CHECKING:
    from envprobe.model.trace import Run
    from envprobe.recording.calls import Call

_WRAPPERS_METHODS = ("observation", "reward", "action", "step", "reset", "__init__")


def of_method(call: Call) -> Site:
    """Where the method that received the call is written."""
    function = None if call.function is None else inspect.unwrap(call.function)
    code = getattr(function, "__code__", None)
    if code is None or code.co_filename.startswith(paths.OWN_FOLDER):
        return objects.definition_site(type(call.env), call.name)
    return Site(code.co_filename, code.co_firstlineno)


def of_users_method(call: Call) -> Site:
    """The outermost method of the user's that took part in the call, or else the innermost."""
    methods = [of_method(each) for each in call_tree.walk(call) if each.kind == call.kind]
    if call.function is None:  # a sample from the fast path, whose inner calls were not seen
        layers = objects.layers_of(call.env)
        methods = [objects.definition_site(type(layer), call.name) for layer in layers]
    if objects.layout_of(type(root := objects.root_of(call.env))):  # its `step` is the library's
        methods.append(objects.definition_site(type(root), call.name))
    return next((site for site in methods if site.is_users), methods[-1])


def of_origin(call: Call, shows_fault: Callable[[Call], object]) -> Site:
    """The innermost layer whose result has the fault, which all layers around it have passed on."""
    if call.function is None:  # a sample from the fast path, whose inner calls were not seen
        return of_users_method(call)
    origin = call_tree.origin_of(call, shows_fault)
    if objects.layout_of(type(origin.env)):  # its `step` is the library's
        return of_users_method(call)
    site = of_method(origin)
    return site if site.is_users else of_layer(origin.env, origin.name)


def of_layer(layer: object, method: str) -> Site:
    """One layer's own code. A wrapper may inherit the method, and do its work in another."""
    cls = type(layer)
    site = objects.definition_site(cls, method)
    if site.is_users or objects.root_of(layer) is layer:
        return site
    methods = [objects.definition_site(cls, name) for name in (method, *_WRAPPERS_METHODS)]
    held = (objects.own_attribute(layer, "__dict__") or {}).values()
    given = [each.__code__ for each in held if isinstance(each, FunctionType)]
    functions = [Site(code.co_filename, code.co_firstlineno) for code in given]
    own_file = getattr(sys.modules.get(cls.__module__), "__file__", None)
    users = [each for each in (*methods, *functions) if each.is_users and each.line]
    return (users or [each for each in methods if each.file == own_file and each.line] or [site])[0]


def of_caller(call: Call, parent: Call) -> Site:
    """The line in `parent` that made a nested call."""
    return call.site or of_method(parent)


def of_return(call: Call) -> Site:
    """The line at which a layer that has called an inner one returned."""
    inner = call_tree.passed_on_to(call)
    if (
        inner is None
        or inner.frame is None
        or not paths.is_user_file(inner.frame.f_code.co_filename)
    ):
        return of_layer(call.env, call.name)
    return Site(inner.frame.f_code.co_filename, inner.frame.f_lineno)


def of_error(error: BaseException) -> Site:
    """The innermost line of the user's in the error's traceback, or else of a library's."""
    frames = traceback.walk_tb(error.__traceback__)
    lines = [(frame.f_code.co_filename, line) for frame, line in frames]
    return innermost([Site(file, line) for file, line in lines if not paths.is_own_file(file)])


def innermost(stack: list[Site]) -> Site:
    """The user's last line in a stack, or else its last line."""
    candidates = [site for site in stack if site.is_users] or stack
    return candidates[-1] if candidates else Site()


def of_instance(run: Run, index: int) -> Site:
    """Where the env of one of the run's instances is written."""
    env_type = run.env_types[run.instances[index].env_type]
    return Site(env_type.file, env_type.line)


def of_setting(run: Run, key: str) -> Site:
    """Where one of the trainer's keys was set."""
    setting = run.trainer.settings.get(key)
    return Site(setting.file, setting.line) if setting else Site()

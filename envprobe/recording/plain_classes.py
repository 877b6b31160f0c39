"""Finds classes that may be envs though they inherit from none, as their `class` statements run.

Python builds each class by itself, with no frame of ours on the stack, since decorators and
metaclasses count frames to find their caller. The class is looked up afterwards.
"""

from __future__ import annotations

import builtins
import functools
import sys
from collections.abc import Callable
from inspect import CO_NEWLOCALS
from types import CodeType

from envprobe import families
from envprobe.families.support import objects
from envprobe.model import paths
from envprobe.recording import releasing, watching

_NUMERICAL_PACKAGES = ("jax", "keras", "numpy", "pandas", "scipy", "sympy", "tensorflow", "torch")
_FAMILY_PACKAGES = {package for family in families.FAMILIES for package in family.own_packages}
# These have no env without a base class. A module of the user's may have the same name.
_SKIPPED_LIBRARIES = {"envprobe", "rich", *_NUMERICAL_PACKAGES, *sys.stdlib_module_names}
_build_class: Callable[..., object] = builtins.__build_class__


def install() -> None:
    """Look at each class that is defined from now on."""
    builtins.__build_class__ = _BuildClass()


def watch_if_env_like(cls: type) -> None:
    """Watch a class that has `reset` and `step`. One of the user's may get its `step` later."""
    if objects.class_name(cls)[0] in _FAMILY_PACKAGES or objects.owner_of(cls, "reset") is None:
        return
    if objects.owner_of(cls, "step") is not None or objects.definition_site(cls, "reset").is_users:
        watching.watch_class(cls)


class _BuildClass:
    # A property, which has returned by the time that Python calls what it gives.
    @property
    def __call__(self) -> Callable[..., object]:
        frame = sys._getframe(1)
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        if package in _FAMILY_PACKAGES or (
            package in _SKIPPED_LIBRARIES and not paths.is_user_file(frame.f_code.co_filename)
        ):
            return _build_class
        body = _class_body(frame.f_code, frame.f_lineno)
        if body is None:
            return _build_class
        names_env_method = "step" in body.co_names or "reset" in body.co_names
        bases: list[type] = [object] if names_env_method else releasing.released_classes()
        if not bases:
            return _build_class
        builder = _Builder(_build_class)
        builder.class_name, builder.bases = body.co_name, bases
        return builder


class _Builder(functools.partial[object]):
    """Builds one class. Python drops it as soon as it has returned, before any decorator runs.

    A `partial` is written in C, so it adds no frame, and cannot hand us its result either. So the
    new class is searched for by its name, which takes a few milliseconds among all classes.
    """

    class_name: str
    bases: list[type]  # it matters only if it is below one of these

    def __del__(self) -> None:
        for base in self.bases:
            for cls in objects.subclasses_of(base):
                if _name_of(cls) == self.class_name:
                    watch_if_env_like(cls)


_name_of: Callable[[type], str] = vars(type)["__name__"].__get__  # whatever the metaclass does


def _class_body(scope: CodeType, line: int) -> CodeType | None:
    """The body of the `class` statement that is running at this line."""
    bodies = [
        constant
        for constant in scope.co_consts
        if isinstance(constant, CodeType)
        and not constant.co_flags & CO_NEWLOCALS  # as a function's code has
        and constant.co_firstlineno <= line
    ]
    return max(bodies, key=lambda body: body.co_firstlineno, default=None)

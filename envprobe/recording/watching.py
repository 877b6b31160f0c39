"""Puts a watch on the `reset` and `step` of env classes and env objects."""

from __future__ import annotations

import functools
import inspect
import sys
import weakref
from types import FrameType, FunctionType, MethodType

from envprobe import families
from envprobe.families.family import Family
from envprobe.families.support import objects
from envprobe.families.support.objects import Env
from envprobe.model import flags
from envprobe.recording import (
    batched,
    blind_spots,
    bytecode,
    fast_path,
    functional,
    lifetimes,
    proxy_batches,
    recorder,
    releasing,
    session,
    stand_ins,
    tracked_batches,
    watch,
)
from envprobe.recording.calls import Arguments, Keywords, Method
from envprobe.recording.watch import CallInProgress, Watch

_NO_ENV_CALL = 0  # the kind of a watch on `__init__` or `__del__`
_KINDS = {"reset": flags.RESET, "step": flags.STEP}


def watch_subclasses(base: type) -> None:
    """Watch every subclass of `base`, present and future."""
    inherited = vars(base).get("__init_subclass__")

    def on_subclass(cls: type, /, **kwargs: object) -> None:
        if inherited is not None:
            inherited.__func__(cls, **kwargs)
        else:
            super(base, cls).__init_subclass__(**kwargs)  # type: ignore[arg-type]
        watch_class(cls)

    base.__init_subclass__ = classmethod(on_subclass)  # type: ignore[assignment,method-assign]
    for cls in objects.subclasses_of(base):
        watch_class(cls)


def watch_class(cls: type, is_outermost: bool = False) -> None:
    """Watch the class's methods, each in the base that defines it.

    `is_outermost` is for envprobe.wrap, under which no layer below this one records.
    """
    session.require().answer_stack_requests()
    family = families.of_class(cls)
    has_watch = False
    for name, kind in family.watched_methods(cls, is_outermost).items():
        owner = objects.owner_of(cls, name)
        if owner is not None and (is_outermost or not _only_passes_on(owner, cls, name)):
            _watch_member(owner, name, _watch_class_for(family.is_batched, kind), kind)
            has_watch = True
    for name, _ in family.unseen_methods:
        _watch_special(cls, name, _report_unseen_calls)
    if (
        not has_watch
        and not family.is_batched
        and objects.definition_site(cls, "__init__").is_users
    ):
        # Its constructor may assign both methods, and then no call would lead to `watch_object`.
        _watch_special(cls, "__init__", _watch_after_constructor)


def watch_object(env: object) -> None:
    """Catch methods that were assigned after the class was made, or on the object."""
    watch_class(type(env))
    for name, kind in _KINDS.items():
        assigned = objects.assigned_attribute(env, name)
        # A shallow copy has the stand-in of the env that it was copied from.
        is_watched = stand_ins.is_stand_in(assigned) and stand_ins.env_of(assigned) is env
        if callable(assigned) and not is_watched:
            _watch_assigned(env, name, kind, stand_ins.target_of(assigned))
    if not lifetimes.allows_reference(env):
        # Python does not say when such an object is gone, and gives its id to another.
        _watch_special(type(env), "__del__" if hasattr(env, "__del__") else "__init__", _forget)


def watch_as_batch(env: object, family: Family) -> None:
    """Watch an env that is batched though its class does not say so."""
    cls = type(env)
    for name, kind in family.watched_methods(cls, is_outermost=True).items():
        if (owner := objects.owner_of(cls, name)) is None:
            continue
        member = vars(owner)[name]
        # A class of the base's library may serve single envs too, which need their own fast path.
        is_shared = objects.class_name(owner)[0] in families.of_class(cls).distributions
        if kind == flags.STEP and type(member) is FunctionType and not is_shared:
            watch.take_off(member)
        _watch_member(owner, name, _watch_class_for(True, kind), kind)


def _only_passes_on(owner: type, cls: type, method: str) -> bool:
    if objects.class_name(owner)[0] == "envprobe":
        return True
    return any(family.leaves_unwatched(owner, cls, method) for family in families.FAMILIES)


def _watch_class_for(is_batched: bool, kind: int) -> type[Watch]:
    if not is_batched:
        return fast_path.FastWatch
    return batched.StepWatch if kind == flags.STEP else Watch


def _watch_member(owner: type, name: str, watch_class: type[Watch], kind: int) -> None:
    member = vars(owner).get(name)
    if type(member) is FunctionType:
        member = _async_function_in(member) or member
        if _needs_watch(member):
            when_gone = functools.partial(
                _watch_successor, weakref.ref(owner), name, watch_class, kind
            )
            _new_watch(watch_class, member, kind, owner).put_around(member, when_gone)
    elif _is_method(member) and not stand_ins.is_stand_in(member):
        stand_in = stand_ins.MemberStandIn(member, Watch(kind, owner, _begin))
        releasing.set_member(owner, name, stand_in)


def _async_function_in(function: FunctionType) -> FunctionType | None:
    """The outermost `async def` among its decorators. A plain one has returned before that runs."""
    found = inspect.unwrap(function, stop=_is_async_function)
    return found if _is_async_function(found) else None


def _is_async_function(function: object) -> bool:
    return type(function) is FunctionType and bytecode.is_async(function.__code__)


def _new_watch(watch_class: type[Watch], function: FunctionType, kind: int, owner: type) -> Watch:
    if watch_class is fast_path.FastWatch:
        awaits = bytecode.awaits(function.__code__)
        watch_class = fast_path.AsyncWatch if awaits else watch_class
    elif _is_async_function(function):
        watch_class = Watch
    return watch_class(kind, owner, _begin)


def _watch_successor(
    owner: weakref.ref[type], name: str, watch_class: type[Watch], kind: int, _: object
) -> None:
    """A method is gone and its class is not: a class decorator or a patch has replaced it.

    This runs inside that assignment, where only `vars` gives the class's members reliably.
    """
    if (cls := owner()) is not None and not sys.is_finalizing():
        _watch_member(cls, name, watch_class, kind)


def _needs_watch(function: FunctionType) -> bool:
    code = function.__code__
    is_free = watch.around(code) is None and function not in releasing.COMPILED
    return is_free and bytecode.can_surround(code)


def _is_method(member: object) -> bool:
    """True if the member may give an object its own method. A property or a number does not."""
    kind = type(member)
    is_for_each_object = not issubclass(kind, (staticmethod, classmethod))
    return is_for_each_object and hasattr(kind, "__get__") and not hasattr(kind, "__set__")


def _watch_assigned(env: object, name: str, kind: int, assigned: Method) -> None:
    if type(assigned) is MethodType and assigned.__self__ is env:
        function = assigned.__func__
        if type(function) is FunctionType:
            if _needs_watch(function):
                _new_watch(fast_path.FastWatch, function, kind, type(env)).put_around(function)
            return
    object.__setattr__(env, name, stand_ins.for_env(assigned, Watch(kind, type(env), _begin), env))


def _watch_special(cls: type, name: str, begin: watch.Begin) -> None:
    function = getattr(cls, name, None)
    if type(function) is FunctionType and _needs_watch(function):
        Watch(_NO_ENV_CALL, cls, begin).put_around(function)


def _begin(
    watch: Watch,
    original: Method,
    env: Env,
    args: Arguments,
    kwargs: Keywords,
    frame: FrameType | None,
) -> CallInProgress | None:
    if not functional.is_possible():
        return _begin_stateful(watch, original, env, args, kwargs, frame)
    stateful = functools.partial(_begin_stateful, watch, original, env, args, kwargs, frame)
    return functional.begin(watch.kind, env, args, kwargs, frame, stateful)


def _begin_stateful(
    watch: Watch,
    original: Method,
    env: Env,
    args: Arguments,
    kwargs: Keywords,
    frame: FrameType | None,
) -> CallInProgress | None:
    """The object decides, since a batched env may take its methods from any class."""
    recorded = families.of_class(type(env)).recorded_object(env, args, kwargs)
    if recorded is None:
        return None
    if recorded is not env or batched.is_batch(env):
        call = batched.begin(watch, recorded, args, kwargs, frame)
        return call and proxy_batches.monitor_call(call, recorded, watch.kind)
    return recorder.begin(watch, original, env, args, kwargs, frame)


def _forget(
    watch: Watch,
    original: Method,
    env: Env,
    args: Arguments,
    kwargs: Keywords,
    frame: FrameType | None,
) -> None:
    if not recorder.is_in_call_on(env, frame):  # a reset may well call __init__
        lifetimes.forget(env)


def _report_unseen_calls(
    watch: Watch,
    original: Method,
    env: Env,
    args: Arguments,
    kwargs: Keywords,
    frame: FrameType | None,
) -> None:
    if recorder.is_recorded(env):
        batch = tracked_batches.known(env) or tracked_batches.track(env, families.of(env))
        reason = dict(batch.family.unseen_methods)[original.__name__]
        blind_spots.report(env, batch.first_number, reason)


def _watch_after_constructor(
    watch: Watch,
    original: Method,
    env: Env,
    args: Arguments,
    kwargs: Keywords,
    frame: FrameType | None,
) -> CallInProgress:
    return _Construction(env)


class _Construction:
    def __init__(self, env: object) -> None:
        self._env = env

    def returned(self, result: object) -> None:
        watch_object(self._env)

    def raised(self) -> None:
        """There is no env."""

"""Begins a call on the slow path of a single env: as counted, as nested, or not at all."""

from __future__ import annotations

from types import FrameType, FunctionType

from envprobe import families
from envprobe.families.support import objects
from envprobe.families.support.objects import Env
from envprobe.model import flags, paths
from envprobe.recording import callers, copies, fast_path, instances, nested, releasing, session
from envprobe.recording.calls import CONSTRUCTOR, THREAD, Arguments, Call, Keywords, Method
from envprobe.recording.counted import CountedCall
from envprobe.recording.instances import TrackedEnv
from envprobe.recording.watch import PROCESS, CallInProgress, Watch

# Under envprobe.wrap, the only objects to record, by their ids.
WRAPPED_IDS: dict[int, None] = {}
_SUB_ENV_MODULES = {module for family in families.FAMILIES for module in family.sub_env_modules}


def is_recorded(env: object) -> bool:
    """True if a call on this object, made now and from outside any env, is to be counted."""
    current = session.current()
    if current is None or THREAD.muted:
        return False
    return current.supervised or id(env) in WRAPPED_IDS or _bypasses_wrapped_layer(env)


def _bypasses_wrapped_layer(env: object) -> bool:
    """A layer with a Layout calls no `step` of the one below, so it is recorded in its place."""
    layers = [env, objects.own_attribute(env, "env")]  # a stand-in has its env there
    outermost = next((layer for layer in layers if objects.layout_of(type(layer))), None)
    if outermost is None:
        return False
    layers = [layer for layer in objects.layers_of(outermost) if objects.layout_of(type(layer))]
    return id(layers[-1]) in WRAPPED_IDS


def begin(
    watch: Watch,
    original: Method,
    env: Env,
    args: Arguments,
    kwargs: Keywords,
    frame: FrameType | None,
) -> CallInProgress | None:
    """Start to record a call from `frame`, unless it is none of an env's."""
    parent = enclosing_call(frame)
    if parent is None and not is_recorded(env):
        return None
    instance = instances.known(env)
    if instance is None:
        if not _may_have_step(env, original):
            releasing.release_without_step(type(env))
            return None
        if parent is None and watch.kind == flags.RESET:
            _enter_if_short_lived(env, frame)
        instance = instances.instance_of(env)
    if not instance.is_env and not _may_become_env(instance, parent):
        return nested.try_plain_object(watch.kind, env, instance) if parent else None
    if parent is None and not instance.was_called:
        parent = enclosing_constructor(env, frame)
        instance.history.calls_in_constructor |= parent is not None
    call = (CountedCall if parent is None else nested.NestedCall)(watch.kind, env, instance, parent)
    call.watch, call.function, call.original = watch, watch.function() or original, original
    call.args, call.kwargs, call.frame = args, kwargs, frame
    call.begin()
    return call


def enclosing_call(frame: FrameType | None) -> Call | None:
    """The innermost env call that this thread is inside."""
    if THREAD.call is None and PROCESS.busy:
        return fast_path.enclosing_call(frame)
    return THREAD.call


def is_in_call_on(env: object, frame: FrameType | None) -> bool:
    """True if this thread is inside a call on the object."""
    call = enclosing_call(frame)
    current = THREAD.candidate if call is None else call.instance
    return current is not None and current is instances.known(env)


def _may_have_step(thing: object, method: Method) -> bool:
    """False for a meter or a buffer. Their `__getattr__` is not asked, since it may add a key."""
    if objects.has_step(thing) or callable(objects.own_attribute(thing, "step")):
        return True
    may_assign_step = isinstance(method, FunctionType) and "step" in method.__code__.co_names
    return may_assign_step and hasattr(type(thing), "reset")


def _enter_if_short_lived(env: object, frame: FrameType | None) -> None:
    prototype = copies.prototype_for_reset(env)
    if prototype is not None and not PROCESS.busy and enclosing_constructor(env, frame) is None:
        prototype.enter(env)


def _may_become_env(instance: TrackedEnv, parent: Call | None) -> bool:
    """True for the outermost call on a plain object that has yet to show what it is."""
    is_through_super = THREAD.candidate is instance
    return instance.is_env is None and parent is None and not is_through_super


def enclosing_constructor(env: object, frame: FrameType | None) -> Call | None:
    """Return a parent for a call from a constructor, a library's import or the env's own batch."""
    passed_user_code = False
    for caller in callers.frames_from(frame):
        function = caller.f_code.co_name
        passed_user_code |= paths.is_user_file(caller.f_code.co_filename)
        # Some libraries reset envs of their own as they are imported.
        is_import = function == "<module>" and not passed_user_code and _is_being_imported(caller)
        if is_import or caller.f_globals.get("__name__") in _SUB_ENV_MODULES:
            return Call(CONSTRUCTOR, env, instances.instance_of(env), None)
        if function == "__init__":
            owner = callers.self_of(caller)
            family = families.of_class(type(owner))
            if owner is env or not (family is families.PLAIN or family.is_batched):
                return Call(CONSTRUCTOR, owner, instances.instance_of(owner), None)
    return None


def _is_being_imported(frame: FrameType) -> bool:
    return frame.f_globals.get("__name__") not in ("__main__", "__mp_main__")

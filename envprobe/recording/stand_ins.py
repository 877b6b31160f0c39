"""Records a `step` or `reset` that is no Python function of the env's, and so has no code to wrap.

Such are `singledispatchmethod`, `partialmethod`, a decorator that is an object, and whatever is
assigned to `self.step`. A stand-in takes its place, passes on every attribute, and pickles as it.
"""

from __future__ import annotations

import copy
import operator
import weakref
from collections.abc import Callable
from typing import Any

from envprobe.families.support.objects import Env
from envprobe.families.support.results import Value
from envprobe.recording import lifetimes
from envprobe.recording.watch import Watch


class StandIn:
    """Answers for another object, to `isinstance` too."""

    __slots__ = ("__weakref__", "_envprobe_target")  # jax.jit refers to its function weakly

    def __init__(self, target: Any) -> None:
        object.__setattr__(self, "_envprobe_target", target)

    def __getattribute__(self, name: str) -> Any:
        if name.startswith("_envprobe_") or name in ("__reduce_ex__", "__deepcopy__"):
            return object.__getattribute__(self, name)
        return getattr(self._envprobe_target, name)

    def __setattr__(self, name: str, value: object) -> None:
        setattr(self._envprobe_target, name, value)

    def __delattr__(self, name: str) -> None:
        delattr(self._envprobe_target, name)

    def __repr__(self) -> str:
        return repr(self._envprobe_target)

    def __eq__(self, other: object) -> bool:
        return bool(self._envprobe_target == target_of(other))

    def __hash__(self) -> int:
        return hash(self._envprobe_target)

    def __deepcopy__(self, memo: dict[int, Any]) -> object:
        return copy.deepcopy(self._envprobe_target, memo)

    def __reduce_ex__(self, protocol: object) -> tuple[object, ...]:
        # Pickle needs a function to call. This one gives the target back, and needs no envprobe.
        return operator.getitem, ([self._envprobe_target], 0)


class CallableStandIn(StandIn):
    """For something that is called. `env` gives its env; without it, that is the first argument."""

    __slots__ = ("_envprobe_env", "_envprobe_watch")

    def __init__(self, target: Any, watch: Watch, env: Callable[[], Env] | None = None) -> None:
        super().__init__(target)
        object.__setattr__(self, "_envprobe_watch", watch)
        object.__setattr__(self, "_envprobe_env", env)

    def __deepcopy__(self, memo: dict[int, Any]) -> object:
        """The copy of an env's assigned method records for the copy of that env."""
        target = copy.deepcopy(self._envprobe_target, memo)
        env = memo.get(id(env_of(self)))
        return target if env is None else for_env(target, self._envprobe_watch, env)

    def __call__(self, /, *args: Value, **kwargs: Value) -> Value:
        target, watch, find_env = self._envprobe_target, self._envprobe_watch, self._envprobe_env
        env, *others = (find_env(), *args) if find_env else args or (None,)
        call = watch.begin(watch, target, env, tuple(others), kwargs, watch.caller())
        if call is None:
            return target(*args, **kwargs)
        try:
            result = target(*args, **kwargs)
        except BaseException:
            call.raised()
            raise
        call.returned(result)
        return result


class MemberStandIn(CallableStandIn):
    """For a member of a class."""

    __slots__ = ()

    def __get__(self, env: object, owner: type | None = None) -> object:
        member, watch = self._envprobe_target, self._envprobe_watch
        bind = getattr(type(member), "__get__", None)
        method = member if bind is None else bind(member, env, owner)
        if not callable(method):
            return method
        return CallableStandIn(method, watch, None if env is None else lambda: env)


def for_env(target: object, watch: Watch, env: object) -> CallableStandIn:
    """A stand-in for what has been assigned to an env."""
    # Weakly, or the env would be in a cycle, and live until the next garbage collection.
    find_env = weakref.ref(env) if lifetimes.allows_reference(env) else lambda: env
    return CallableStandIn(target, watch, find_env)


def env_of(stand_in: Any) -> object:
    """The env whose calls a CallableStandIn records, or None."""
    find_env = stand_in._envprobe_env
    return find_env() if find_env else None


def watch_of(stand_in: Any) -> object:
    """The watch of a CallableStandIn."""
    return stand_in._envprobe_watch


def is_stand_in(thing: object) -> bool:
    """True for a stand-in, which `isinstance` would take for its target too."""
    return issubclass(type(thing), StandIn)


def target_of(thing: Any) -> Any:
    """What a stand-in stands for. Anything else is returned as it is."""
    return thing._envprobe_target if is_stand_in(thing) else thing

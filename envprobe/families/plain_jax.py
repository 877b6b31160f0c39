"""Classes in the style of JAX that inherit from no env: the caller holds the state.

recording/functional/ finds such an object from its arguments, and has this family read it.
"""

from __future__ import annotations

import numbers
from collections.abc import Mapping
from typing import TYPE_CHECKING

from envprobe.families.family import Family
from envprobe.families.support import batches, fields, objects, tuples
from envprobe.families.support.results import Outcome, Unreadable, Value, describe
from envprobe.model.paths import Site

if TYPE_CHECKING:
    from envprobe.model.trace import Autoreset

_MOST_ITEMS_BEFORE_REWARD = 2  # the observation and the state, in either order
_LAST_STEP_TYPE = 2  # as in dm_env


class PlainJax(Family):
    """`step` returns a state, perhaps an observation, a reward, done flags, and perhaps an info.

    The reward and the flags may instead be fields: of the state, as in Brax, or of an object beside
    it, as in Jumanji. The values may be tracers, so only their shapes and types are looked at.
    """

    name = "jax"
    contract = "own"
    distributions: tuple[str, ...] = ("jax",)
    is_batched = True  # under vmap, one call steps many lanes
    is_functional = True

    def read(self, env: object, result: Value) -> Outcome:
        items = list(result) if isinstance(result, (tuple, list)) else []
        if outcome := _read_fields(result, state=result):
            return outcome
        if len(items) == 2:
            for holder, state in (items, reversed(items)):
                if outcome := _read_fields(holder, state):
                    return outcome
        info = items.pop() if items and _is_info(items[-1]) else None
        flags: list[Value] = []
        while items and len(flags) < 2 and _is_flag(_of_team(items[-1])):
            flags.insert(0, _of_team(items.pop()))
        reward = items.pop() if items else None
        if not (flags and _is_reward(reward) and 1 <= len(items) <= _MOST_ITEMS_BEFORE_REWARD):
            raise Unreadable(f"its step returned {describe(result)}")
        terminated, truncated = flags if len(flags) == 2 else split_done_flag(flags[0], info)
        return Outcome(items[0], reward, terminated, truncated, info, state=items[-1])

    def is_surely_env(self, env: object, outcome: Outcome) -> bool:
        return outcome.info is not None or objects.has_spaces(env)

    def layers_of(self, env: object) -> list[object]:
        """gymnax's wrappers, and those copied from them, keep their env in `_env`."""
        layers = objects.layers_of(env)
        inner = objects.own_attribute(layers[-1], "_env")
        is_env = objects.has_step(inner) or callable(objects.own_attribute(inner, "step"))
        return [*layers, *self.layers_of(inner)] if is_env and inner is not env else layers

    def definition_site(self, env: object) -> Site:
        cls = type(self.layers_of(env)[-1])
        return objects.definition_site(cls, "step_env" if hasattr(cls, "step_env") else "step")

    def lanes(self, env: object) -> int:
        return 1

    def autoreset(self, env: object) -> Autoreset | None:
        return batches.declared_autoreset(env)


def split_done_flag(done: Value, info: Value) -> tuple[Value, Value]:
    """Terminated and truncated, from one flag and whatever the info says of it."""
    said = info if isinstance(info, Mapping) else {}
    timed_out = said.get("truncated", said.get(tuples.TIMED_OUT))
    if not _is_flag(timed_out) or getattr(timed_out, "shape", ()) != getattr(done, "shape", ()):
        return done, False
    return done & (timed_out ^ True), done & timed_out


def _read_fields(holder: Value, state: Value) -> Outcome | None:
    """None unless the object has an observation, a reward, and flags or a step type."""
    observation = next((name for name in ("observation", "obs") if fields.has(holder, name)), None)
    reward, info = fields.get(holder, "reward"), fields.info_of(holder) or {}
    if observation is None or not _is_reward(reward):
        return None
    names = ("terminated", "truncated", "done", "step_type", "discount")
    terminated, truncated, done, step_type, discount = (fields.get(holder, each) for each in names)
    if _is_flag(terminated):
        truncated = truncated if _is_flag(truncated) else False
    elif hasattr(done, "dtype"):  # Brax's flags are floats
        timed_out = fields.get(info, "truncation", truncated)
        said = info if timed_out is None else {"truncated": timed_out != 0}
        terminated, truncated = split_done_flag(done != 0, said)
    elif hasattr(step_type, "dtype"):
        has_discount = getattr(discount, "shape", None) == step_type.shape
        said = {"truncated": discount != 0} if has_discount else {}
        terminated, truncated = split_done_flag(step_type == _LAST_STEP_TYPE, said)
    else:
        return None
    return Outcome(
        fields.get(holder, observation), reward, terminated, truncated, info, state=state
    )


def _is_info(item: object) -> bool:
    return item is None or (isinstance(item, Mapping) and tuples.ALL_AGENTS not in item)


def _of_team(flag: Value) -> Value:
    """JaxMARL's envs have a flag for each agent, and one for the episode."""
    return flag.get(tuples.ALL_AGENTS) if isinstance(flag, Mapping) else flag


def _is_flag(item: object) -> bool:
    return isinstance(item, bool) or str(getattr(item, "dtype", None)) == "bool"


def _is_reward(item: object) -> bool:
    if isinstance(item, Mapping):
        return bool(item) and all(map(_is_reward, item.values()))
    return not _is_flag(item) and (isinstance(item, numbers.Real) or hasattr(item, "dtype"))

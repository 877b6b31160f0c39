"""Finds the spaces of an env, and turns those of old Gym into Gymnasium's."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Literal, TypeAlias

from envprobe.families.support import objects
from envprobe.model.errors import EnvprobeError

Space: TypeAlias = Any  # of Gymnasium, of old Gym or of the user's own
SpaceName = Literal["observation_space", "action_space"]
SPACE_NAMES: tuple[SpaceName, ...] = ("observation_space", "action_space")


def of_agent(env: object, agent: object, name: SpaceName) -> Space | None:
    """One agent's space, whether the env has a method, a dict by agent or one space for all."""
    root = objects.root_of(env)
    for holder in (env, root):
        space = objects.attribute(holder, name)
        if callable(space):
            return space(agent)
        for table in (objects.attribute(holder, f"{name}s"), space):
            # A Dict space is a Mapping too, but its `in` tests for values.
            if isinstance(table, Mapping) and agent in list(table):
                return table[agent]
        if space is not None:
            return space
    getter = objects.attribute(root, f"get_{name}")
    return None if getter is None else getter(agent)


def to_gymnasium(space: Space) -> Space:
    """The same space from gymnasium.spaces. Old Gym has classes of the same names."""
    import numpy as np
    from gymnasium import spaces

    if isinstance(space, spaces.Space):
        return space
    match type(space).__name__:
        case "Box":
            # gymnax's bounds may be JAX arrays.
            low, high = (
                np.full(space.shape, each, space.dtype) for each in (space.low, space.high)
            )
            return spaces.Box(low, high, tuple(space.shape), np.dtype(space.dtype).type)
        case "Discrete":
            return spaces.Discrete(space.n, start=getattr(space, "start", 0))
        case "MultiDiscrete":
            return spaces.MultiDiscrete(space.nvec)
        case "MultiBinary":
            return spaces.MultiBinary(space.n)
        case "Tuple":
            return spaces.Tuple([to_gymnasium(part) for part in space.spaces])
        case "Dict":
            return spaces.Dict({key: to_gymnasium(part) for key, part in space.spaces.items()})
    raise EnvprobeError(
        f"The space {space!r} is not one that trainers know. Use one from gymnasium.spaces."
    )

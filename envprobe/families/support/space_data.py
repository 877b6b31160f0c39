"""Turns an env's spaces into plain data, from which a stand-in env can be written."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from envprobe.families.support import objects
from envprobe.families.support.results import Value
from envprobe.families.support.spaces import SPACE_NAMES, Space, SpaceName
from envprobe.model.env_facts import SpaceData, Spaces

if TYPE_CHECKING:
    from envprobe.families.family import Family

_MOST_BOUNDS = 256  # a larger Box whose bounds differ keeps only the outermost
_MOST_AGENTS_APART = 16  # any further agent is taken to be like these


def of(env: object, family: Family) -> Spaces | None:
    """None if one of the spaces is missing, or of no kind that Gymnasium has."""
    try:
        agents = list(_agents(env)) if family.has_agents else []
        if family.has_agents and not agents:
            return None
        observation, action = (_listed_by_agent(env, family, name, agents) for name in SPACE_NAMES)
    except Exception:  # the spaces of agents come from the user's code
        return None
    return Spaces(observation, action, len(agents))


def _agents(env: object) -> Value:
    root = objects.root_of(env)
    names = ("possible_agents", "agents", "_agent_ids", "observation_spaces")
    return next(filter(None, (objects.attribute(root, name) for name in names)), ())


def _listed_by_agent(
    env: object, family: Family, name: SpaceName, agents: list[object]
) -> list[SpaceData]:
    if not agents:
        return [_data(family.space_to_show(env, name))]
    root, first_agents = objects.root_of(env), agents[:_MOST_AGENTS_APART]
    owner = objects.owner_of(type(root), name)
    # PettingZoo's own method reads that table too, and prints a warning.
    if (
        owner is not None
        and objects.class_name(owner) in family.base_names
        and callable(vars(owner)[name])
    ):
        return _once_if_alike([_data(getattr(root, f"{name}s")[each]) for each in first_agents])
    return _once_if_alike([_data(family.space(env, name, each)) for each in first_agents])


def _once_if_alike(spaces: list[SpaceData]) -> list[SpaceData]:
    return spaces[:1] if all(each == spaces[0] for each in spaces) else spaces


def _data(space: Space) -> SpaceData:
    """Raises ValueError for a space of another kind."""
    kinds = ("Box", "Discrete", "MultiDiscrete", "MultiBinary", "Tuple", "Dict")
    kind, *_ = (name for _, name in objects.base_names(type(space)) if name in kinds)
    if kind == "Tuple":
        return SpaceData(kind, parts=[_data(part) for part in space.spaces])
    if kind == "Dict":
        parts = [_data(part) for part in space.spaces.values()]
        return SpaceData(kind, names=[str(name) for name in space.spaces], parts=parts)
    data = SpaceData(kind, [int(size) for size in space.shape], str(space.dtype))
    if kind == "Box":
        data.low, data.high = _bounds(space.low, is_low=True), _bounds(space.high, is_low=False)
    elif kind != "MultiBinary":
        sizes, start = space.n if kind == "Discrete" else space.nvec, getattr(space, "start", 0)
        data.low, data.high = _listed(sizes * 0 + start), _listed(sizes + start - 1)
    return data


def _bounds(array: Value, is_low: bool) -> list[float | None]:
    least, most = array.min(), array.max()
    if least == most or array.size > _MOST_BOUNDS:
        return _listed(least if is_low else most)
    return _listed(array)


def _listed(array: Value) -> list[float | None]:
    values = array.reshape(-1).tolist() if hasattr(array, "reshape") else [array]
    return [float(value) if math.isfinite(value) else None for value in values]

"""Reads what an env declares, and tries its `render`."""

from __future__ import annotations

import inspect

from envprobe import families
from envprobe.child.probes.copies import EnvCopy, EnvFailed, guarded
from envprobe.child.probes.probe_results import Rendering, ResetParameters, UnusableSpace
from envprobe.families.support import objects, players
from envprobe.families.support.objects import Env
from envprobe.families.support.spaces import SPACE_NAMES


def unusable_space(copy: EnvCopy) -> UnusableSpace | None:
    """The first space of a single-agent env that cannot be played with."""
    if copy.family.has_agents:
        return None
    for name in SPACE_NAMES:
        space = copy.family.space(copy.env, name)
        if (
            space is None
            and name == "observation_space"
            and not copy.family.needs_observation_space
        ):
            continue
        if not (hasattr(space, "sample") and hasattr(space, "contains")):
            _refuse_if_spaces_are_optional(copy)
            return UnusableSpace(copy, name, space)
    return None


def _refuse_if_spaces_are_optional(copy: EnvCopy) -> None:
    """Envs for language models take text, so it is no fault that they declare no spaces."""
    env = copy.env
    if families.has_env_base(type(env)) or objects.has_spaces(env):
        return
    if inspect.iscoroutinefunction(env.step) or _has_result_objects(env):
        raise players.cannot_play(env, "it has no action_space")


def _has_result_objects(env: Env) -> bool:
    try:
        family = families.claiming_reset(env, guarded("reset", env.reset))
    except EnvFailed:
        return False
    return family is not None and not family.needs_observation_space


def reset_parameters(copy: EnvCopy) -> ResetParameters:
    """What the innermost `reset` takes."""
    parameters = inspect.signature(objects.root_of(copy.env).reset).parameters
    takes_any_keyword = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
    return ResetParameters(copy, list(parameters), takes_any_keyword)


def render(copy: EnvCopy) -> Rendering | None:
    """Render once, if the env was made in a mode that opens no window."""
    mode = objects.attribute(copy.env, "render_mode")
    if mode not in ("rgb_array", "ansi"):
        return None
    return Rendering(copy, mode, guarded("render", copy.env.render))

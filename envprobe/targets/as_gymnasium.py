"""Lets trainers that know only Gymnasium's API drive a single-agent env of any family."""

from __future__ import annotations

import dis
import inspect
import itertools
from collections.abc import Mapping

import gymnasium

from envprobe import families
from envprobe.families.support import players
from envprobe.families.support.objects import Env
from envprobe.families.support.results import Unreadable, Value
from envprobe.families.support.spaces import SPACE_NAMES
from envprobe.model import flags
from envprobe.model.errors import EnvprobeError
from envprobe.recording import bytecode


def convert(env: Env) -> gymnasium.Env[Value, Value]:
    """Put the env behind Gymnasium's API. One that has that API is returned as it is."""
    player = families.of(env).player(env)
    for name in SPACE_NAMES:
        player.space(name)  # raises if there is none
    if isinstance(env, gymnasium.Env) and not _has_old_api(env):
        return env
    return OldApi(player)


def unreadable_env(env: object, reason: Unreadable) -> EnvprobeError:
    """The error for an env that envprobe has to play, and whose results it cannot read."""
    return EnvprobeError(
        f"envprobe cannot play {type(env).__name__}: {reason}. Return (observation, reward, "
        "terminated, truncated, info) from step, or name the env inside it."
    )


class OldApi(gymnasium.Env[Value, Value]):
    """A Gymnasium env that plays an env of another API. Reports show it by this name."""

    def __init__(self, player: players.Player) -> None:
        self.env, self._player = player.env, player
        self.observation_space = player.space("observation_space")
        self.action_space = player.space("action_space")

    def reset(self, *, seed: int | None = None, options: Value = None) -> tuple[Value, Value]:
        self._player.reset(seed)
        return self._player.observation, _as_dict(self._player.info)

    def step(self, action: Value) -> tuple[Value, Value, bool, bool, Value]:
        try:
            outcome = self._player.step(action)
        except Unreadable as reason:
            raise unreadable_env(self.env, reason) from None
        terminated = bool(outcome.ending & flags.TERMINATED)
        truncated = bool(outcome.ending & flags.TRUNCATED)
        return outcome.observation, outcome.reward, terminated, truncated, _as_dict(outcome.info)

    def close(self) -> None:
        players.close(self.env)


def _as_dict(info: object) -> dict[str, Value]:
    return dict(info) if isinstance(info, Mapping) else {}


def _has_old_api(env: gymnasium.Env[Value, Value]) -> bool:
    """Read from the signature and the bytecode, since a trace may make no call of its own."""
    step = inspect.unwrap(type(env).step)
    operations = (
        dis.get_instructions(bytecode.original_of(step.__code__))
        if inspect.isfunction(step)
        else ()
    )
    returns_four_values = any(
        (build.opname, build.arg, then.opname) == ("BUILD_TUPLE", 4, "RETURN_VALUE")
        for build, then in itertools.pairwise(operations)
    )
    is_async = inspect.iscoroutinefunction(step) or inspect.iscoroutinefunction(env.reset)
    return returns_four_values or is_async or not players.accepts_seed(env)

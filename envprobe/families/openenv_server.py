"""OpenEnv's Environment, whether a server calls it or the program itself does."""

from __future__ import annotations

import contextlib
import inspect
import typing

from envprobe.families.family import Family
from envprobe.families.support import action_models, fields, objects, players
from envprobe.families.support.action_models import ActionModel
from envprobe.families.support.results import Outcome, Value
from envprobe.families.support.shortcuts import Shortcut
from envprobe.families.support.spaces import Space, SpaceName
from envprobe.model import flags

_ACTION, _OBSERVATION = ("openenv", "Action"), ("openenv", "Observation")
_NOT_OBSERVED = {"reward", "done", "metadata"}  # the server leaves these out of what it sends


class _ActionPlayer(players.Player):
    """Makes an Action of each choice, and shows each Observation as a client would get it."""

    def reset(self, seed: int | None = None) -> None:
        super().reset(seed)
        self.observation = _as_sent(self.observation)

    def step(self, action: Value) -> Outcome:
        model = _action_model(self.env)
        if model is not None and _ACTION not in objects.base_names(type(action)):
            action = model.build(action)
        outcome = super().step(action)
        self.observation = outcome.observation = _as_sent(outcome.observation)
        return outcome

    def method(self, name: str) -> Value:
        """The server prefers an async method that the env has written itself."""
        owner = objects.owner_of(type(self.env), f"{name}_async")
        is_own = owner is not None and objects.class_name(owner) != ("openenv", "Environment")
        return getattr(self.env, f"{name}_async" if is_own else name)


class OpenEnvServer(Family):
    """`reset` and `step` return an Observation, which has `reward` and `done` among its fields."""

    name = "openenv"
    bases = ("openenv.core.env_server.interfaces:Environment",)
    distributions = ("openenv-core",)
    contract = "own"
    needs_observation_space = False
    player_class = _ActionPlayer
    unwatched_classes = frozenset({("openenv", "Environment")})
    passing_modules = ("openenv.",)

    def claims(self, env: object, result: object) -> bool:
        # A plain class may pass an env's observations on.
        is_ours = self.recognises(env) or _OBSERVATION in objects.base_names(type(result))
        return is_ours and self.can_read(env, result)

    def read(self, env: object, result: object) -> Outcome:
        return fields.read_step(result, result, ("done",))

    def shortcut(self, env: object, outcome: Outcome) -> Shortcut:
        return fields.read_by_done

    def watched_methods(self, cls: type, is_outermost: bool) -> dict[str, int]:
        methods = super().watched_methods(cls, is_outermost)
        return methods | {"reset_async": flags.RESET, "step_async": flags.STEP}

    def space(self, env: object, name: SpaceName, agent: object = None) -> Space | None:
        model = _action_model(env) if name == "action_space" else None
        return super().space(env, name) if model is None else model.space()

    def player(self, env: object, guard: players.Guard = players.unguarded) -> players.Player:
        if _action_model(env) is None:
            raise players.cannot_play(env, _why_not_described(type(env)))
        return super().player(env, guard)


def _as_sent(observation: Value) -> Value:
    if _OBSERVATION not in objects.base_names(type(observation)):
        return observation
    return observation.model_dump(exclude=_NOT_OBSERVED)


def _action_model(env: object) -> ActionModel | None:
    model = _model_of_class(type(env))
    return None if model is None or model.open_fields or not model.fields else model


def _why_not_described(cls: type) -> str:
    model = _model_of_class(cls)
    if model is None or not model.open_fields:
        return "its step names no Action class with fields, in an annotation or a type argument"
    return (
        f"{model.name}.{model.open_fields[0]} is no bool, Literal, Enum or number with two bounds, "
        "so it cannot be chosen at random"
    )


@objects.per_class
def _model_of_class(cls: type) -> ActionModel | None:
    named = [typing.get_args(base) for base in getattr(cls, "__orig_bases__", ())]
    candidates = [arguments[0] for arguments in named if arguments]
    with contextlib.suppress(Exception):  # an annotation may name what was never imported
        step = inspect.unwrap(cls.step)  # type: ignore[attr-defined]
        _, action, *_ = inspect.signature(step).parameters
        candidates.insert(0, typing.get_type_hints(step)[action])
    for candidate in candidates:
        if isinstance(candidate, type) and _ACTION in objects.base_names(candidate)[1:]:
            return action_models.describe(candidate, leave_out="metadata")
    return None

"""Plays an env one call at a time, for the native trainer and for the probes."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from envprobe.families.support import awaiting, masks, objects, spaces
from envprobe.families.support.objects import Env
from envprobe.families.support.results import Outcome, Unreadable, Value, describe
from envprobe.families.support.spaces import Space, SpaceName
from envprobe.model.errors import EnvprobeError

if TYPE_CHECKING:
    from envprobe.families.family import Family

# Picks an action, given the agent (None in a single-agent env), its action space and its mask.
Chooser = Callable[[object, Space, Value], Value]
# Makes a call on the env, given the method's name for messages and a function that calls it.
Guard = Callable[[str, Callable[[], Value]], Value]


def unguarded(name: str, call: Callable[[], Value]) -> Value:
    """The Guard that lets the env's exceptions through as they are."""
    return call()


def cannot_play(env: object, reason: str) -> EnvprobeError:
    """The error for an env whose actions envprobe has no way to choose."""
    name = type(objects.root_of(env)).__name__
    return EnvprobeError(f"envprobe cannot play {name}: {reason}. Trace a script that steps it.")


def close(env: Env) -> None:
    """Close the env, if it has that method."""
    if hasattr(env, "close"):
        awaiting.result_of(env.close())


def accepts_seed(env: object) -> bool:
    """True if the env's `reset` takes `seed`."""
    parameters = inspect.signature(objects.root_of(env).reset).parameters
    takes_any_keyword = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
    return "seed" in parameters or takes_any_keyword


class Player:
    """Plays a single-agent env. `reset` and `step` raise Unreadable for a malformed result."""

    def __init__(self, env: Env, family: Family, guard: Guard = unguarded) -> None:
        self.env, self.family, self.guard = env, family, guard
        self.observation: Value = None  # what the next action is chosen for
        self.reward: Value = None
        self.info: Value = None
        self._mask_layer = masks.layer_with_method(env)
        self._spaces: dict[tuple[object, SpaceName], Space] = {}
        self._is_claimed = False

    @property
    def is_stuck(self) -> bool:
        """True if no agent is left to act."""
        return False

    @property
    def needs_choice(self) -> bool:
        """False if the family's convention fixes the next action, so a policy is not asked."""
        return True

    def reset(self, seed: int | None = None) -> None:
        """Begin an episode."""
        result = self.guard("reset", lambda: awaiting.result_of(self._call_reset(seed)))
        if not self._is_claimed:
            from envprobe import families  # whose members import this module

            self.family = families.claiming_reset(self.env, result) or self.family
        start = self.family.read_reset(self.env, result)
        self.observation, self.reward, self.info = start.observation, None, start.info

    def choose(self, chooser: Chooser) -> Value:
        """The argument for the next step, made of one choice for each agent that acts."""
        if self._mask_layer is None:
            mask = masks.find_in(self.observation, self.info)
        else:
            mask = self.guard("action_masks", self._mask_layer.action_masks)
        return chooser(None, self.space("action_space"), mask)

    def step(self, action: Value) -> Outcome:
        """Make one step."""
        result = self.guard("step", lambda: awaiting.result_of(self.method("step")(action)))
        if not self._is_claimed:
            self.family, self._is_claimed = self._family_for_first_step(result), True
        outcome = self.family.read(self.env, result)
        self.observation, self.reward, self.info = outcome.observation, outcome.reward, outcome.info
        return outcome

    def method(self, name: str) -> Value:
        """The env's method for "reset" or "step"."""
        return getattr(self.env, name)

    def close_episode(self) -> None:
        """Make the calls, if any, that the family's convention asks for after the last step."""

    def space(self, name: SpaceName, agent: object = None) -> Space:
        """A space of the env or of one agent, from gymnasium.spaces."""
        if (agent, name) not in self._spaces:
            space = self.family.space(self.env, name, agent)
            if space is None:
                raise EnvprobeError(
                    f"{type(self.env).__name__} has no {name}, so no trainer can drive it. "
                    "Give it one, or trace a script that steps it."
                )
            self._spaces[agent, name] = spaces.to_gymnasium(space)
        return self._spaces[agent, name]

    def _family_for_first_step(self, result: object) -> Family:
        """Only the result can show the family of an env that has no base class."""
        from envprobe import families  # whose members import this module

        if self.family.claims(self.env, result):
            return self.family
        family = None if self.family.bases else families.claiming(self.env, result)
        if family is None:
            raise Unreadable(f"its step returned {describe(result)}")
        return family

    def _call_reset(self, seed: int | None) -> object:
        if seed is not None and accepts_seed(self.env):
            return self.method("reset")(seed=seed)
        if seed is not None and callable(getattr(self.env, "seed", None)):
            self.env.seed(seed)
        return self.method("reset")()


class TeamPlayer(Player):
    """Plays an env that takes a dict of actions, with one for each agent that it observed."""

    def __init__(self, env: Env, family: Family, guard: Guard = unguarded) -> None:
        super().__init__(env, family, guard)
        self.seen_agents: set[object] = set()  # in this episode
        self.ended_agents: set[object] = set()

    @property
    def is_stuck(self) -> bool:
        return bool(self.ended_agents) and self.seen_agents <= self.ended_agents

    def reset(self, seed: int | None = None) -> None:
        super().reset(seed)
        self.seen_agents, self.ended_agents = self._observed_agents("reset"), set()

    def choose(self, chooser: Chooser) -> Value:
        infos = self.info if isinstance(self.info, Mapping) else {}
        actions = {}
        for agent, observation in self.observation.items():
            if agent not in self.ended_agents:
                mask = masks.find_in(observation, infos.get(agent))
                actions[agent] = chooser(agent, self.space("action_space", agent), mask)
        return actions

    def step(self, action: Value) -> Outcome:
        outcome = super().step(action)
        self.seen_agents |= self._observed_agents("step")
        self.ended_agents -= self.family.agents_that_may_return(self.env)
        self.ended_agents |= outcome.ended_agents
        return outcome

    def _observed_agents(self, method: str) -> set[object]:
        if not isinstance(self.observation, Mapping):
            raise Unreadable(f"its {method} observed {describe(self.observation)}, not a dict")
        return set(self.observation)

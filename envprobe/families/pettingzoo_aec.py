"""PettingZoo's AECEnv, whose agents take turns."""

from __future__ import annotations

import itertools

from envprobe.families.family import Family
from envprobe.families.support import masks, objects, shortcuts, tuples
from envprobe.families.support.objects import Env
from envprobe.families.support.players import Chooser, Player
from envprobe.families.support.results import Outcome, Value
from envprobe.families.support.shortcuts import InlineStep, QuickStep, Shortcut
from envprobe.model.flags import TERMINATED

_TABLES = ("agents", "rewards", "terminations", "truncations")
_WRAPPER = ("pettingzoo", "BaseWrapper")


class TurnPlayer(Player):
    """Asks `last()` for the observation of the agent whose turn it is."""

    _agent_has_ended = False

    @property
    def is_stuck(self) -> bool:
        return not self.env.agents

    @property
    def needs_choice(self) -> bool:
        return not self._agent_has_ended

    def reset(self, seed: int | None = None) -> None:
        super().reset(seed)
        self._look()

    def choose(self, chooser: Chooser) -> Value:
        if self._agent_has_ended:
            return None
        agent = self.env.agent_selection
        mask = masks.find_in(self.observation, self.info)
        return chooser(agent, self.space("action_space", agent), mask)

    def step(self, action: Value) -> Outcome:
        outcome = self.family.read(self.env, self.guard("step", lambda: self.env.step(action)))
        if not outcome.ending:
            self._look()
        return outcome

    def close_episode(self) -> None:
        """Each agent leaves with a step(None)."""
        for _ in range(len(self.env.agents)):
            if self.env.agents:
                self.guard("step", lambda: self.env.step(None))

    def _look(self) -> None:
        last = self.guard("last", self.env.last)
        self.observation, self.reward, terminated, truncated, self.info = last
        self._agent_has_ended = bool(terminated or truncated)


class AecEnv(Family):
    """`step` returns nothing. The rewards and the flags are dicts among the env's attributes."""

    name = "aec"
    bases = ("pettingzoo.utils.env:AECEnv",)
    distributions = ("pettingzoo",)
    has_agents = True
    takes_turns = True
    player_class = TurnPlayer
    passing_modules = ("pettingzoo.",)
    checker_modules = ("pettingzoo.test.",)

    def read(self, env: object, result: object) -> Outcome:
        terminated = objects.attribute(env, "terminations")
        if terminated is None:
            return _decode_returned_step(env, result)
        truncated = objects.attribute(env, "truncations", {})
        ended = tuples.ended_agents(terminated, truncated)
        outcome = Outcome(None, objects.attribute(env, "rewards", 0), terminated, truncated, None)
        outcome.observed_agents, outcome.ended_agents = 1, ended
        if ended >= set(objects.attribute(env, "agents", ())):
            outcome.ending = tuples.team_ending(terminated.values(), truncated.values())
        return outcome

    def shortcut(self, env: object, outcome: Outcome) -> Shortcut:
        if outcome.tuple_length:
            return shortcuts.never
        # A look-up through a wrapper's `__getattr__` costs more than all the rest of recording.
        forwarding = itertools.takewhile(_only_forwards, objects.layers_of(env))
        wrappers: set[object] = {type(layer) for layer in forwarding}
        none_set = shortcuts.with_none_set(outcome.terminated)

        def read_turn(env: Env, result: Value) -> QuickStep | None:
            while wrappers and type(env) in wrappers:
                env = env.env
            terminated, truncated = env.terminations, env.truncations
            if terminated == none_set == truncated and env.agents:
                return env.rewards, 1, 0
            if any(truncated.values()):
                return None
            if shortcuts.are_all_set(terminated.values()) and len(terminated) >= len(env.agents):
                return env.rewards, 1 | len(terminated) << 16, TERMINATED
            return None if any(terminated.values()) or not env.agents else (env.rewards, 1, 0)

        vars(read_turn)["none_set"] = none_set  # for `inline_step`
        return read_turn

    def inline_step(self, cls: type) -> InlineStep | None:
        if _WRAPPER in objects.base_names(cls):
            return None
        return InlineStep(
            test="{env}.terminations == _shortcut.none_set == {env}.truncations and {env}.agents",
            rewards="{env}.rewards",
            detail="1",
        )


def _decode_returned_step(env: object, result: object) -> Outcome:
    """Decode a layer that has no tables and returns Gym's values, as Tianshou's adapter does."""
    outcome = tuples.read_step(env, result)
    if isinstance(outcome.reward, list):  # one for each agent
        outcome.reward = dict(enumerate(outcome.reward))
    outcome.observed_agents = 1
    if outcome.ending:
        outcome.ended_agents = set(objects.attribute(env, "agents", ()))
    return outcome


def _only_forwards(layer: object) -> bool:
    """True for a wrapper of PettingZoo's own that leaves the tables to the env inside it."""
    names = objects.base_names(type(layer))
    if names[0][0] != "pettingzoo" or _WRAPPER not in names:
        return False
    return all(objects.own_attribute(layer, name) is None for name in _TABLES)

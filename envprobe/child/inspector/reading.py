"""Takes the reward and the observations from a call, as far as the result's form allows."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from envprobe.child.inspector.facts import CallFacts, Observed
from envprobe.child.inspector.nan_markers import is_marked_missing
from envprobe.families.family import Family
from envprobe.families.support import objects
from envprobe.families.support.results import Value
from envprobe.families.support.spaces import Space
from envprobe.model import flags
from envprobe.recording.calls import Call
from envprobe.rules.support import call_tree, contents, result_forms, space_kinds

_NOT_READ = object()


class ResultReader:
    """Reads the results of one instance."""

    def __init__(self) -> None:
        self._agent_spaces: dict[object, Space | None] = {}
        self._space: Space | None = None
        self._space_attribute: object = _NOT_READ  # the env's, when `_space` was asked for
        self._box = _BoxTest()

    def read(self, call: Call, facts: CallFacts) -> None:
        """Fill in the facts on the result of a call that has returned."""
        family = facts.family
        facts.form_problem = result_forms.problem_in(call, family)
        if facts.form_problem is not None and facts.form_problem.hides_values:
            return
        if call.kind == flags.STEP and call.outcome is not None:
            facts.has_reward, facts.reward = True, call.outcome.reward
        observation = call_tree.observation_of(call)
        if not family.has_agents:
            facts.doubtful_observations = self._doubtful(call, family, observation)
        elif isinstance(observation, Mapping):
            facts.doubtful_observations = self.by_agent(call.env, family, observation)
        else:
            facts.lacks_observations_by_agent = True
            return
        facts.has_observation, facts.observation = True, observation

    def by_agent(
        self, env: object, family: Family, observations: Mapping[object, Value]
    ) -> list[Observed]:
        """Each agent's observation, with its space."""
        return [
            _observed(f"obs[{agent!r}]", observation, self._agent_space(env, family, agent))
            for agent, observation in observations.items()
            if observation is not None
        ]

    def _doubtful(self, call: Call, family: Family, observation: Value) -> list[Observed]:
        space = self._current_space(call, family)
        if self._box.contains(space, observation) or is_marked_missing(call, observation):
            return []
        return [_observed("obs", observation, space)]

    def _current_space(self, call: Call, family: Family) -> Space | None:
        """A family may build the space anew each time, so it is asked only if that may differ."""
        attribute = objects.attribute(call.env, "observation_space")
        if call.kind == flags.RESET or attribute is not self._space_attribute:
            self._space_attribute = attribute
            self._space = family.space(call.env, "observation_space")
        return self._space

    def _agent_space(self, env: object, family: Family, agent: object) -> Space | None:
        if agent not in self._agent_spaces:
            try:
                self._agent_spaces[agent] = family.space(env, "observation_space", agent)
            except Exception:  # not every family requires a space for each agent
                self._agent_spaces[agent] = None
        return self._agent_spaces[agent]


def _observed(path: str, observation: Value, space: Space | None) -> Observed:
    return Observed(path, observation, space, contents.first_non_finite(observation, path))


class _BoxTest:
    """Tests the common case at once: a finite array of floats inside a Box."""

    def __init__(self) -> None:
        self._space: Space = None
        self._bounds: tuple[np.ndarray, np.ndarray] | None = None

    def contains(self, space: Space, value: Value) -> bool:
        if space is not self._space:
            self._space, self._bounds = space, None
            if space_kinds.kind_of(space) == "Box" and space.dtype.kind == "f":
                # Finite bounds, so that an infinite value fails the test.
                self._bounds = np.nan_to_num(space.low), np.nan_to_num(space.high)
        if self._bounds is None or type(value) is not np.ndarray:
            return False
        low, high = self._bounds
        if value.shape != low.shape or value.dtype != space.dtype:
            return False
        return bool(np.count_nonzero((value >= low) & (value <= high)) == value.size)

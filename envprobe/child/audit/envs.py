"""Stands between each env and the learner: records the results, and changes those of the trial."""

from __future__ import annotations

import copy
import sys
from collections.abc import Callable
from dataclasses import dataclass
from types import FrameType, ModuleType
from typing import Any

import numpy as np

from envprobe import families
from envprobe.child.audit import observations, script_variables
from envprobe.families.support import objects
from envprobe.families.support.results import Value
from envprobe.frameworks import hooking
from envprobe.model.audit import EnvResult, Recording, Trial
from envprobe.recording import callers, imports

_REWARD_CHANGE = 0.1  # small, since a loss that is flat here may not be flat further off
_STEP_VALUES, _RESET_VALUES = 5, 2


@dataclass
class _Env:
    env: object  # held, so that no other gets its id
    number: int
    is_reachable: bool  # false for a layer that resets the env inside it
    episode: int = 0
    step: int = 0
    last_array: np.ndarray | None = None


class Envs:
    """Hooks the outermost layer of each Gymnasium or Gym env."""

    def __init__(
        self,
        trial: Trial,
        recording: Recording,
        actions: dict[int, object],
        ranges: dict[str, observations.Range],
    ) -> None:
        self._trial, self._recording = trial, recording
        self._actions, self._ranges = actions, ranges
        self._marker = observations.Marker(ranges)
        self._envs: dict[int, _Env] = {}
        self.is_in_call = False
        self.steps = self.ended_episodes = 0
        self.before_step: list[Callable[[], None]] = []
        self.after_step: list[Callable[[int], None]] = []  # each gets the index of the result

    def install(self) -> None:
        """Hook the libraries, once they are imported."""
        for library in ("gymnasium", "gym"):
            imports.after_import(library, self._hook_library)

    def _hook_library(self, library: ModuleType) -> None:
        hooking.on_method_calls(library.Env, {"reset": self._reset, "step": self._step})
        imports.replace(library.wrappers.TimeLimit, "__init__", self._make_time_limit)

    def _make_time_limit(
        self, make: Callable[..., None], wrapper: Any, *args: object, **kwargs: object
    ) -> None:
        """The wrapper's own number is lowered, so a script that reads it there stays right."""
        make(wrapper, *args, **kwargs)
        own = wrapper._max_episode_steps
        if own is not None:
            self._recording.time_limit = min(own, self._recording.time_limit or own)
            wrapper._max_episode_steps = min(own, self._trial.time_limit or own)

    def _outermost(self, env: object) -> _Env | None:
        if self.is_in_call:
            return None
        if id(env) not in self._envs:
            hides_resets = any(map(families.resets_by_itself, objects.layers_of(env)))
            is_single = not families.of(env).has_agents and not hasattr(env, "is_vector_env")
            self._envs[id(env)] = _Env(env, len(self._envs), is_single and not hides_resets)
        known = self._envs[id(env)]
        return known if known.is_reachable else None

    def _call(self, method: Callable[..., Value], *args: object, **kwargs: object) -> Value:
        self.is_in_call = True
        try:
            return method(*args, **kwargs)
        finally:
            self.is_in_call = False

    def _reset(self, reset: Callable[..., Value], env: object, *args: Any, **kwargs: Any) -> Value:
        known = self._outermost(env)
        if known is None:
            return reset(env, *args, **kwargs)
        result = self._call(reset, env, *args, **kwargs)
        if not isinstance(result, tuple) or len(result) != _RESET_VALUES:
            return result
        known.episode, known.step = known.episode + 1, 0
        return self._record(known, result[0]), result[1]

    def _step(self, step: Callable[..., Value], env: object, *args: Any, **kwargs: Any) -> Value:
        known = self._outermost(env)
        if known is None or not known.episode:
            return step(env, *args, **kwargs)
        if not self.steps:
            self._look_at_script(sys._getframe())
        for listener in self.before_step:
            listener()
        index = len(self._recording.results)
        # With the baseline's actions, the env goes the same way whatever the trial has changed.
        if args and self._trial.replay is None:
            self._actions[index] = _copy_of_action(args[0])
        elif args:
            args = (self._actions.get(index, args[0]), *args[1:])
        result = self._call(step, env, *args, **kwargs)
        if not isinstance(result, tuple) or len(result) != _STEP_VALUES:
            return result

        observation, reward, terminated, truncated, info = result
        known.step += 1
        self.steps += 1
        self.ended_episodes += bool(terminated or truncated)
        observation = self._record(known, observation, bool(terminated), bool(truncated))
        if index in self._trial.rewards or self._trial.looks_for_table:
            reward = _changed_reward(reward)
        if index in self._trial.flags:
            terminated, truncated = truncated, terminated
        for after in self.after_step:
            after(index)
        return observation, reward, terminated, truncated, info

    def _record(
        self, env: _Env, observation: Value, terminated: bool = False, truncated: bool = False
    ) -> Value:
        """Returns the observation that the learner is to get."""
        results, parts = self._recording.results, list(observations.parts_of(observation))
        array = parts[0][1] if parts else None
        reuses_array = array is not None and np.may_share_memory(array, env.last_array)
        env.last_array = array
        numbers, calls = observations.flat(parts), len(self._recording.calls)
        index = len(results)
        results.append(
            EnvResult(
                env.number,
                env.episode,
                env.step,
                numbers,
                calls,
                terminated,
                truncated,
                reuses_array,
            )
        )
        if self._trial.replay is None:
            observations.widen(self._ranges, parts)
        if not self._trial.observations:
            return observation
        return self._marker.copy_of(
            observation, index if index in self._trial.observations else None
        )

    def _look_at_script(self, frame: FrameType) -> None:
        self._recording.step_site = callers.user_site(frame)
        if limit := self._recording.time_limit:
            self._recording.script_holds_limit = script_variables.hold_number(frame, limit)


def _copy_of_action(action: Value) -> object:
    return action.detach().clone() if hasattr(action, "detach") else copy.deepcopy(action)


def _changed_reward(reward: Value) -> Value:
    """Towards zero, so that the change outlasts a clip to [-1, 1]."""
    return reward - _REWARD_CHANGE if np.all(reward > 0) else reward + _REWARD_CHANGE

"""The native trainer's two ways to step many envs: Gymnasium's vector envs, and a plain loop."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Protocol

import gymnasium
import numpy as np

from envprobe import families
from envprobe.families.support import masks
from envprobe.families.support.objects import Env
from envprobe.families.support.results import Unreadable, Value
from envprobe.frameworks.native.settings import NativeConfig
from envprobe.targets.as_gymnasium import unreadable_env
from envprobe.targets.random_play import Policy, RandomPlay

HAS_AUTORESET_MODES = hasattr(gymnasium.vector, "AutoresetMode")  # since Gymnasium 1.1

EnvMaker = Callable[[], Env]
Transition = dict[str, Value]  # one vector step, as a policy's `update` gets it


class Stepper(Protocol):
    """Steps all copies of the env together. Making one resets them."""

    def step(self, transitions: list[Transition] | None) -> int:
        """Make one vector step, add it to `transitions`, and return how many episodes it ended."""


def make_vector_env(makers: Sequence[EnvMaker], config: NativeConfig) -> Env:
    """A Gymnasium vector env of the kind that the config asks for."""
    mode = gymnasium.vector.AutoresetMode[config["autoreset_mode"].upper()]
    if config["vectorize"] == "async":
        return gymnasium.vector.AsyncVectorEnv(makers, autoreset_mode=mode)
    return gymnasium.vector.SyncVectorEnv(makers, autoreset_mode=mode)


class VectorStepper:
    """Steps a batched env. With `has_mask_method`, its envs have `action_masks`."""

    def __init__(
        self, envs: Env, config: NativeConfig, policy: Policy | None, has_mask_method: bool = False
    ) -> None:
        self._envs = envs
        self._family = families.of(envs)
        self._policy = policy
        self._has_mask_method = has_mask_method
        self._must_reset = config["autoreset_mode"] == "disabled"
        self._player = self._family.batch_player(envs, config["seed"])
        start = self._player.start()
        self._player.note_observation(start.observation)
        self._observations, self._infos = start.observation, start.info

    def step(self, transitions: list[Transition] | None) -> int:
        """See Stepper."""
        actions = self._policy(self._observations) if self._policy else self._random_actions()
        result = self._player.step(actions)
        try:
            outcome = self._family.read(self._envs, result)
        except Unreadable as reason:
            raise unreadable_env(self._envs, reason) from None
        if transitions is not None:
            transitions.append(
                {
                    "observations": self._observations,
                    "actions": actions,
                    "rewards": outcome.reward,
                    "next_observations": outcome.observation,
                    "terminated": outcome.terminated,
                    "truncated": outcome.truncated,
                }
            )
        self._observations = outcome.observation
        self._infos = outcome.info
        done = self._player.ended_lanes(outcome)
        ended = int(np.count_nonzero(done))
        if ended and self._must_reset:
            self._reset_slots(done)
        return ended

    def _reset_slots(self, done: np.ndarray) -> None:
        start = self._player.reset_lanes(done)
        self._observations, infos = start.observation, start.info or {}
        if "action_mask" in infos and "action_mask" in self._infos:
            self._infos["action_mask"][done] = infos["action_mask"][done]

    def _random_actions(self) -> Value:
        if self._has_mask_method:
            slot_masks = self._envs.call("action_masks")
        else:
            slot_masks = masks.find_in(self._observations, self._infos)
        space = self._player.single_space
        if slot_masks is None or not isinstance(space, gymnasium.spaces.Discrete):
            return self._player.random_actions()
        actions = np.array([masks.sample_legal(space, mask) for mask in slot_masks])
        return self._player.in_envs_form(actions)


class LoopStepper:
    """Steps envs in turn: those with several rewards or agents, and all before Gymnasium 1.1."""

    def __init__(self, envs: Sequence[Env], config: NativeConfig, policy: Policy | None) -> None:
        self._resets_at_once = config["autoreset_mode"] != "next_step"
        self._plays: list[RandomPlay] = []
        self._awaiting_reset: set[RandomPlay] = set()
        for index, env in enumerate(envs):
            seed = None if config["seed"] is None else config["seed"] + index
            play = RandomPlay(env, seed, policy)
            play.reset(seed)
            self._plays.append(play)

    def step(self, transitions: list[Transition] | None) -> int:
        """See Stepper."""
        ended = 0
        for play in self._plays:
            if play in self._awaiting_reset:
                self._awaiting_reset.remove(play)
                play.reset()
            elif play.step():
                ended += 1
                if self._resets_at_once:
                    play.reset()
                else:
                    self._awaiting_reset.add(play)
        if transitions is not None:
            transitions.append({"next_observations": [play.observation for play in self._plays]})
        return ended

"""Plays an env with random actions."""

from __future__ import annotations

import copy
import time
from collections.abc import Callable

from envprobe import families
from envprobe.families.support import masks
from envprobe.families.support.results import Unreadable, Value
from envprobe.families.support.spaces import Space
from envprobe.targets.as_gymnasium import unreadable_env

Policy = Callable[[Value], Value]  # from an observation to an action

_SAMPLE_EPISODES, _SAMPLE_STEPS, _SAMPLE_SECONDS = 30, 20_000, 2.0


class RandomPlay:
    """Plays one env of any family but a batched one, at random unless it is given a policy."""

    def __init__(self, env: object, seed: int | None, policy: Policy | None = None) -> None:
        self._player = families.of(env).player(env)
        self._seed, self._policy = seed, policy
        self._spaces: dict[object, Space] = {}  # by agent

    @property
    def observation(self) -> Value:
        """What the next action will be chosen for."""
        return self._player.observation

    def reset(self, seed: int | None = None) -> None:
        """Begin an episode."""
        try:
            self._player.reset(seed)
        except Unreadable as reason:
            raise unreadable_env(self._player.env, reason) from None

    def step(self) -> bool:
        """Make one step, and return True if it ended the episode."""
        player = self._player
        if self._policy is not None and player.needs_choice:
            action = self._policy(player.observation)
        else:
            action = player.choose(self._sample)
        try:
            return bool(player.step(action).ending)
        except Unreadable as reason:
            raise unreadable_env(player.env, reason) from None

    def _sample(self, agent: object, space: Space, mask: Value) -> Value:
        if agent not in self._spaces:
            # A copy, since seeding the env's own space would change the env's random stream.
            own = self._spaces[agent] = copy.deepcopy(space)
            own.seed(None if self._seed is None else self._seed + len(self._spaces))
        return masks.sample_legal(self._spaces[agent], mask)


def sample_episodes(env: object) -> None:
    """Play a few episodes, so that a prediction has lengths to work from."""
    play, deadline = RandomPlay(env, seed=0), time.monotonic() + _SAMPLE_SECONDS
    play.reset(0)
    episodes = 0
    for _ in range(_SAMPLE_STEPS):
        if play.step():
            episodes += 1
            if episodes == _SAMPLE_EPISODES:
                return
            play.reset()
        if time.monotonic() > deadline:
            return

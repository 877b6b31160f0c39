"""Long random play, mostly under the inspector."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Iterator

from envprobe import families
from envprobe.child.inspector.facts import InnerRestart
from envprobe.child.inspector.inspector import Inspector
from envprobe.child.probes.actions import RandomActions
from envprobe.child.probes.copies import EnvCopy
from envprobe.child.probes.probe_results import Rollouts
from envprobe.families.support import objects
from envprobe.recording import identify, instances, watching
from envprobe.recording.calls import THREAD
from envprobe.rules.support.episode_log import EpisodeLog

UNIFORM_STEPS = 4000
HELD_STEPS = 3000
_MOST_STEPS = 30_000  # with uniform actions, for an env with long episodes
_STEPS_PER_EXTENSION = 500
_UNIFORM_SHARE = 0.75  # of the time; the rest is for held actions
_ENOUGH_EPISODES = 12
_LONGEST_HELD_EPISODE = 1000


class RolloutPlayer:
    """Uses a copy as a trainer would: seeded once, and reset at each end. It fills `rollouts`."""

    def __init__(self, copy: EnvCopy, seconds: float) -> None:
        self.rollouts = Rollouts(copy)
        self.ran_out_of_time = False
        self._copy = copy
        self.held_steps = 0
        self._stop_at = time.monotonic() + _UNIFORM_SHARE * seconds
        self._last_stop_at = time.monotonic() + seconds
        self._actions = RandomActions(0)
        self._is_in_episode = False

    def play_uniform(self) -> None:
        """Play with uniform actions, and on until enough episodes have ended or none will."""
        with _inspected():
            self._play_uniform_steps(UNIFORM_STEPS)
        while self._needs_more_episodes() and self.rollouts.steps < _MOST_STEPS:
            self._play_uniform_steps(_STEPS_PER_EXTENSION)
            if self.ran_out_of_time:
                break
        self.rollouts.open_steps = self._copy.steps if self._is_in_episode else 0
        if inspector := _inspector_of(self._copy):
            self.rollouts.turned_timeouts = inspector.inner_envs.turned_timeouts

    def play_uninspected(self, steps: int) -> Rollouts:
        """For an inner layer, whose results the wrappers around it may yet put right."""
        self._play_uniform_steps(steps)
        return self.rollouts

    def play_held(self, other: EnvCopy) -> None:
        """Play another copy with held actions, which reach the bounds of its state."""
        self._stop_at = self._last_stop_at
        with _inspected():
            while self.held_steps < HELD_STEPS and self._has_time():
                steps_left = HELD_STEPS - self.held_steps
                self._play_held_episode(other, min(steps_left, _LONGEST_HELD_EPISODE))
                self.held_steps += other.steps

    def inner_restart(self) -> InnerRestart | None:
        """The first time that the inspector saw a step restart an inner env with no done flag."""
        inspector = _inspector_of(self._copy)
        return None if inspector is None else inspector.inner_envs.first_restart

    def _has_time(self) -> bool:
        is_late = time.monotonic() > self._stop_at
        self.ran_out_of_time |= is_late
        return not is_late

    def _needs_more_episodes(self) -> bool:
        """True if few have ended, or the current one is far longer than any before it."""
        lengths = self.rollouts.uniform.lengths
        return len(lengths) < _ENOUGH_EPISODES or self._copy.steps > 2 * max(lengths)

    def _play_uniform_steps(self, steps: int) -> None:
        copy, log = self._copy, self.rollouts.uniform
        by_agent = copy.family.has_agents and not copy.family.takes_turns
        for _ in range(steps):
            if not self._is_in_episode:
                _reset_seeded_once(copy, 0)
                log.begin(copy.observation, by_agent)
                _show_turn_to_inspector(copy)
            is_over = copy.step(self._actions)
            self.rollouts.steps += 1
            self._is_in_episode = not is_over
            if is_over:
                _end_episode(copy, log)
            else:
                log.add(copy.observation, by_agent)
                _show_turn_to_inspector(copy)
            if not self._has_time():
                return

    def _play_held_episode(self, copy: EnvCopy, most_steps: int) -> None:
        _reset_seeded_once(copy, 1)
        actions = RandomActions(copy.resets, "constant" if copy.resets % 2 else "sticky")
        while copy.steps < most_steps and self._has_time():
            if copy.step(actions):
                _end_episode(copy, self.rollouts.held)
                return


def record_plain_objects(env: object) -> None:
    """Have the recorder treat the env, and each simulator with reset and step in it, as an env.

    By itself it lets calls on a plain inner object pass, as that may not be an env at all.
    """
    if not families.is_adapter(env):
        _record(env)
    for layer in objects.layers_of(env):
        for inner in objects.attribute(layer, "__dict__", {}).values():
            is_plain = not families.has_env_base(type(inner))
            if is_plain and objects.has_step(inner) and hasattr(type(inner), "reset"):
                _record(inner)


def _record(thing: object) -> None:
    identify.treat_as_env(thing)
    watching.watch_class(type(thing))  # an earlier call may have made it look like no env


@contextlib.contextmanager
def _inspected() -> Iterator[None]:
    """The other probes break the contract on purpose, so only rollouts are inspected."""
    THREAD.muted = False
    try:
        yield
    finally:
        THREAD.muted = True


def _reset_seeded_once(copy: EnvCopy, seed: int) -> None:
    """Reset the copy, with the seed only if this is its first reset."""
    copy.reset(seed if copy.resets == 0 else None)


def _end_episode(copy: EnvCopy, log: EpisodeLog) -> None:
    log.end(copy.steps, copy.ending)
    copy.close_episode()


def _inspector_of(copy: EnvCopy) -> Inspector | None:
    instance = instances.known(copy.env)
    if instance is not None and isinstance(instance.inspector, Inspector):
        return instance.inspector
    return None


def _show_turn_to_inspector(copy: EnvCopy) -> None:
    """Where agents take turns, the calls return nothing, so the inspector sees no observation."""
    if copy.family.takes_turns and not THREAD.muted and (inspector := _inspector_of(copy)):
        instance = instances.instance_of(copy.env)
        inspector.look_at_turn(instance, copy.env, copy.observation, copy.reward)

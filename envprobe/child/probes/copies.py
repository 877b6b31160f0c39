"""Makes copies of the env and plays them, whatever their family, within the time budget."""

from __future__ import annotations

import contextlib
import copy
import dataclasses
import math
import time
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass

import numpy as np

from envprobe import families
from envprobe.child.probes import entropy
from envprobe.child.probes.actions import RandomActions
from envprobe.child.probes.all_lanes import AllLanes
from envprobe.families.family import Family
from envprobe.families.support import objects, players
from envprobe.families.support.objects import Env
from envprobe.families.support.results import Value
from envprobe.model.errors import EnvprobeError
from envprobe.model.paths import Site
from envprobe.model.trace import SettingValue
from envprobe.recording import session
from envprobe.rules.support import contents, contracts, describing, sites
from envprobe.runfolder import layout
from envprobe.targets.construct import EnvConfig
from envprobe.targets.source import EnvSource


class OutOfTime(Exception):
    """The probes' budget is spent."""


class CannotProbe(Exception):
    """An experiment can tell nothing about this env. The text is a clause on why."""


class EnvFailed(Exception):
    """The user's code raised."""

    def __init__(self, method: str, error: BaseException) -> None:
        self.method = method
        self.error_text = describing.error_text(error)
        self.site = sites.of_error(error)
        super().__init__(f"{method} raised {self.error_text}")


def guarded(method: str, call: Callable[[], Value]) -> Value:
    """Make a call on the env, and turn whatever it raises into EnvFailed."""
    if current := session.current():
        layout.beat(current.control)  # the probes' calls leave no events
    try:
        return call()
    except (Exception, SystemExit) as error:
        raise EnvFailed(method, error) from error


@dataclass
class Deadline:
    """When the probes must stop."""

    at: float = math.inf  # by time.monotonic

    def check(self) -> None:
        """Raise OutOfTime if it has passed."""
        if time.monotonic() > self.at:
            raise OutOfTime


class EnvCopy:
    """One copy of the env, played through its family's Player."""

    def __init__(self, env: Env, deadline: Deadline, outermost: Env | None = None) -> None:
        """With `outermost`, `env` is one of its layers, and is played by itself."""
        self.env = env
        self.outermost = env if outermost is None else outermost
        self._is_one_layer = outermost is not None
        self.resets = 0
        self.steps = 0  # in this episode
        self.ending = 0  # the done flags of the latest call
        self.is_stuck = False  # the latest call set no done flag, and left no agent to act
        self.has_one_flag = False  # as Outcome.has_one_flag, of the latest step
        self._deadline = deadline
        family = families.of(env)
        self._player = (
            AllLanes(env, family, guarded) if family.is_batched else family.player(env, guarded)
        )

    @property
    def family(self) -> Family:
        """For an env with no base class, its first results may change this."""
        return self._player.family

    @property
    def observation(self) -> Value:
        """The latest observation."""
        return self._player.observation

    @property
    def reward(self) -> Value:
        """The latest reward, or None after a reset."""
        return self._player.reward

    @property
    def rounded_reward(self) -> Hashable:
        """For comparisons: a sum that is made in another order has another last digit."""
        numbers = contents.numbers_in(self.reward)
        with np.errstate(over="ignore"):
            return (
                numbers.astype(np.float32).tobytes()
                if numbers.size
                else contents.freeze(self.reward)
            )

    @property
    def endings(self) -> Hashable:
        """The latest done flags, in a form that compares those of all lanes."""
        return self._player.endings if isinstance(self._player, AllLanes) else self.ending

    @property
    def should_obey_seed(self) -> bool:
        """False if the env has no way to take a seed, and its family asks for none."""
        if self.family.is_batched:
            return not self.family.ignores_seed and players.accepts_seed(self.env)
        if contracts.follows_gym(self.family) or players.accepts_seed(self.env):
            return True
        return callable(objects.attribute(self.env, "seed"))

    def site(self, method: str) -> Site:
        """The user's own method, wherever it is among the wrappers, or else the innermost."""
        if self._is_one_layer:
            return sites.of_layer(self.env, method)
        layers = [objects.root_of(self.env), *objects.layers_of(self.env)]
        methods = [objects.definition_site(type(layer), method) for layer in layers]
        return next((site for site in methods if site.is_users), methods[0])

    def reset(self, seed: int | None = None) -> None:
        """Begin an episode."""
        self._deadline.check()
        self.resets += 1
        self.steps = 0
        self.ending = 0
        self.is_stuck = False
        self._player.reset(seed)

    def step(self, actions: RandomActions) -> bool:
        """Make one step. Returns True if the episode cannot go on: it has ended, or is stuck."""
        self._deadline.check()
        action = self._player.choose(actions.choose)
        self.steps += 1
        outcome = self._player.step(action)
        self.has_one_flag = outcome.has_one_flag
        self.ending = outcome.ending
        self.is_stuck = not outcome.ending and self._player.is_stuck
        return bool(self.ending) or self.is_stuck

    def close_episode(self) -> None:
        """Make the calls, if any, that the family asks for after an episode's last step."""
        self._player.close_episode()


@dataclass
class CopyMaker:
    """Makes copies of the env as a trainer would make its slot `env_idx`."""

    source: EnvSource
    config: dict[str, SettingValue]
    env_idx: int
    num_envs: int
    deadline: Deadline
    depth: int | None = None  # of the layer that is played by itself; 0 is the outermost

    def of_layer(self, depth: int) -> CopyMaker:
        """A maker of copies that are played at this layer, without the wrappers around it."""
        return dataclasses.replace(self, depth=depth)

    def make(self, entropy_seed: int = 0, as_next_worker: bool = False) -> EnvCopy:
        """A new copy. `entropy_seed` decides what its constructor gets if it draws with no seed."""
        self.deadline.check()
        worker = 1 if as_next_worker else 0
        config = self._own_config()
        config.worker_index = config.num_workers = worker
        num_envs = max(self.num_envs, worker + 1)
        entropy.fix(entropy_seed)
        try:
            env = self.source.make(config, (self.env_idx + worker) % num_envs, num_envs)
        except EnvprobeError:
            raise
        except Exception as error:
            raise EnvFailed("the constructor", error) from error
        if self.depth is None:
            return EnvCopy(env, self.deadline)
        return EnvCopy(objects.layers_of(env)[self.depth], self.deadline, outermost=env)

    @contextlib.contextmanager
    def fresh(self, entropy_seed: int = 0, as_next_worker: bool = False) -> Iterator[EnvCopy]:
        """A new copy, which is closed at the end of the block."""
        made = self.make(entropy_seed, as_next_worker)
        try:
            yield made
        finally:
            with contextlib.suppress(Exception):
                players.close(made.outermost)

    def _own_config(self) -> EnvConfig:
        try:
            return EnvConfig(copy.deepcopy(self.config))
        except Exception:  # it holds an object that cannot be copied
            return EnvConfig(self.config)

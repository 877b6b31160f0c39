"""A recipe for copies of the user's env, which can be sent to another process."""

from __future__ import annotations

import contextlib
import copy
import importlib
import os
from collections.abc import Mapping
from dataclasses import dataclass, field

from envprobe import families
from envprobe.families.support import objects, players
from envprobe.families.support.objects import Env
from envprobe.families.support.spaces import SPACE_NAMES, Space
from envprobe.model.errors import EnvprobeError
from envprobe.model.trace import SettingValue
from envprobe.recording import env_closing, session
from envprobe.targets import files, functional, lanes, registry
from envprobe.targets.construct import EnvConfig, Maker, construct


def is_env(thing: object) -> bool:
    """True for an object, not a class, that has `reset` and `step` methods."""
    return not isinstance(thing, type) and is_env_class(type(thing))


def is_env_class(thing: object) -> bool:
    """True for a class that has `step`, and `reset` unless its family does without."""
    if not isinstance(thing, type) or not callable(getattr(thing, "step", None)):
        return False
    return callable(getattr(thing, "reset", None)) or not families.of_class(thing).needs_reset


@dataclass(frozen=True)
class _FirstCopy:
    """What later copies are compared with."""

    env_idx: int
    spaces: dict[str, Space]


@dataclass(frozen=True)
class _Spare:
    """A copy that was made to be looked at, and has not been handed out."""

    env: Env
    config: EnvConfig
    pid: int

    def fits(self, config: EnvConfig) -> bool:
        same_copy = self.config.env_idx == config.env_idx and self.config == config
        return same_copy and self.pid == os.getpid()


@dataclass
class EnvSource:
    """Either a name to look up, in a file, a module or a registry, or the `maker` itself."""

    name: str
    path: str | None = None
    module: str | None = None
    maker: Maker | Env | None = None  # a class, a factory, or an env object to copy
    config: dict[str, SettingValue] = field(default_factory=dict)  # the script's own env config
    is_object_taken: bool = False  # if the maker is an env object, only copies are handed out
    _first: _FirstCopy | None = None
    _tried_in: int | None = None  # the process that has tried whether the env has lanes
    _spare: _Spare | None = None

    def __getstate__(self) -> dict[str, object]:
        return {**vars(self), "_spare": None}

    def make(self, config: Mapping[str, SettingValue], env_idx: int = 0, num_envs: int = 1) -> Env:
        """Make copy number `env_idx` of `num_envs`."""
        wanted = EnvConfig(config, env_idx, num_envs)
        if self._spare is not None and self._spare.fits(wanted):
            env, self._spare = self._spare.env, None
            return env
        try:
            env = self._build(wanted)
            if self._tried_in != os.getpid() and lanes.is_in_doubt(env, num_envs):
                self._tried_in = os.getpid()
                env = self._after_trying_lanes(env, wanted)
            self._require_equal_spaces(env, env_idx)
        except EnvprobeError as error:
            current = session.current()
            if current is not None and current.supervised:  # a worker's error would be buried
                current.refuse(error)
            raise
        return env

    def peek(self, config: Mapping[str, SettingValue], env_idx: int = 0, num_envs: int = 1) -> Env:
        """Make a copy to look at. `make` hands it out later, so that no env is built in vain."""
        env = self.make(config, env_idx, num_envs)
        self._spare = _Spare(env, EnvConfig(config, env_idx, num_envs), os.getpid())
        return env

    def keep_as_first_copy(self, env: Env) -> None:
        """Have `make` hand out an env that the factory has made already, with no arguments."""
        env_closing.register_constructed_env(env)
        self._spare = _Spare(env, EnvConfig(), os.getpid())

    def close_spare(self) -> None:
        """Close the copy that `peek` made, if it was not handed out."""
        if self._spare is not None:
            with contextlib.suppress(Exception):
                players.close(self._spare.env)
            self._spare = None

    def detach_from_files(self) -> None:
        """Hold the maker itself, for a process that cannot read the user's files."""
        maker = self.find_maker()
        self.maker = registry.standalone_maker(self.name) if maker is None else maker

    def find_maker(self) -> Maker | Env | None:
        """None if the name can only be an id of Gymnasium's or of old Gym's."""
        if self.maker is not None:
            return self.maker
        found: object = None
        if self.path is not None:
            found = files.import_file(self.path)
        elif self.module is not None:
            found = importlib.import_module(self.module)
            if maker := registry.of_family(self.module, self.name):
                return maker
        for part in self.name.split("."):
            found = getattr(found, part, None)
        return registry.REGISTERED_CREATORS.get(self.name) if found is None else found

    def _build(self, config: EnvConfig) -> Env:
        env = self._construct(config)
        env_closing.register_constructed_env(env)
        return env

    def _construct(self, config: EnvConfig) -> Env:
        maker = self.find_maker()
        if maker is None:
            return registry.make(self.name, config)
        if is_env(maker):
            return functional.with_state(self._object_or_copy(maker, config))
        env = construct(maker, config)
        if callable(env) and not is_env(env):  # the factory returns a function that makes the env
            env = construct(env, EnvConfig())
        env = functional.with_state(env)
        if not is_env(env):
            raise EnvprobeError(
                f"{self.name} gave a {type(env).__name__}, which has no reset and step methods. "
                "Name an env class, an env object, or a function that returns an env."
            )
        return env

    def _after_trying_lanes(self, env: Env, config: EnvConfig) -> Env:
        """An env like this one, which has not been called, unless it is the user's only one."""
        lanes.try_out(env)
        if is_env(self.find_maker()):
            return env
        with contextlib.suppress(Exception):
            players.close(env)
        return self._build(config)

    def _object_or_copy(self, env: Env, config: EnvConfig) -> Env:
        if config:
            raise EnvprobeError(
                f"{self.name} is an object that is already made, so no env config can reach "
                "it. Name its class or a factory, as file.py:Name."
            )
        if self.is_object_taken:
            return _independent_copy(env)
        self.is_object_taken = True
        return env

    def _require_equal_spaces(self, env: Env, env_idx: int) -> None:
        attributes = {name: objects.attribute(env, name) for name in SPACE_NAMES}
        # In an env with agents, these may be methods.
        spaces: dict[str, Space] = {n: each for n, each in attributes.items() if not callable(each)}
        if self._first is None:
            self._first = _FirstCopy(env_idx, spaces)
            return
        for name, space in spaces.items():
            expected = self._first.spaces.get(name)
            if repr(space) != repr(expected) and _has_equality(space) and space != expected:
                raise EnvprobeError(
                    f"Copy {env_idx} of {self.name} has the {name} {space}, but copy "
                    f"{self._first.env_idx} has {expected}. One policy acts in all copies, so give "
                    "them equal spaces."
                )


def _has_equality(space: Space) -> bool:
    """Without an `__eq__` of its own, a space is unequal to every copy of itself."""
    return any("__eq__" in vars(base) for base in type(space).__mro__ if base is not object)


def _independent_copy(env: Env) -> Env:
    try:
        duplicate = copy.deepcopy(env)
    except Exception as error:
        raise EnvprobeError(
            f"The {type(env).__name__} object cannot be copied ({error}). "
            "Name its class or a factory instead, as file.py:Name."
        ) from None
    # Else every copy would draw the same random numbers.
    objects.attribute(objects.root_of(duplicate), "__dict__", {}).pop("_np_random", None)
    return duplicate

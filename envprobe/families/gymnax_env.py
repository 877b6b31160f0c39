"""gymnax's Environment, whose methods take a key, a state and parameters."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING

from envprobe.families.plain_jax import PlainJax, split_done_flag
from envprobe.families.support import objects
from envprobe.families.support.results import Outcome, Unreadable, Value, describe
from envprobe.families.support.spaces import Space, SpaceName
from envprobe.model.errors import EnvprobeError

if TYPE_CHECKING:
    from envprobe.model.trace import Autoreset


class GymnaxEnv(PlainJax):
    """`step` returns (observation, state, reward, terminated, truncated, info).

    Before gymnax 1.0 it has one done flag. A lane that is done restarts in the same step.
    """

    name = "gymnax"
    bases = ("gymnax.environments.environment:Environment",)
    distributions = ("gymnax", "jax")

    def read(self, env: object, result: Value) -> Outcome:
        if not isinstance(result, tuple) or len(result) not in (5, 6):
            raise Unreadable(f"its step returned {describe(result)}")
        observation, state, reward, *flags, info = result
        if not all(isinstance(each, int) or hasattr(each, "dtype") for each in flags):
            raise Unreadable(f"its step returned {describe(result)}")
        terminated, truncated = flags if len(flags) == 2 else split_done_flag(flags[0], info)
        return Outcome(observation, reward, terminated, truncated, info, state=state)

    def is_surely_env(self, env: object, outcome: Outcome) -> bool:
        return True

    def space(self, env: object, name: SpaceName, agent: object = None) -> Space | None:
        """That of the default parameters, since the caller's are known only inside a call."""
        import jax

        try:
            with jax.ensure_compile_time_eval():
                return getattr(env, name)(objects.attribute(env, "default_params"))
        except Exception:  # it declares none, or needs other parameters
            return None

    def space_to_show(self, env: object, name: SpaceName) -> object | None:
        space: object = self.space(env, name)
        return None if type(space).__repr__ is object.__repr__ else space

    def registered_maker(self, module: str, env_id: str) -> Callable[..., object] | None:
        is_registered = module == "gymnax" and env_id in sys.modules[module].registered_envs
        return functools.partial(_make, env_id) if is_registered else None

    def autoreset(self, env: object) -> Autoreset:
        return "same_step"


def _make(env_id: str, config: dict[str, Value]) -> tuple[Value, Value]:
    """A key of the env config is a field of the parameters, or else the constructor's."""
    make = sys.modules["gymnax"].make
    env, params = make(env_id)
    fields = {key: value for key, value in config.items() if hasattr(params, key)}
    if others := {key: value for key, value in config.items() if key not in fields}:
        try:
            env, params = make(env_id, **others)
        except TypeError as error:
            raise EnvprobeError(
                f"{env_id} does not take the env config {others}: {error}. Correct --env-config."
            ) from None
    return env, params.replace(**fields)

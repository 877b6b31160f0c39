"""Runs Gymnasium's checker, or PettingZoo's API test, on a target. Exits with 1 if that fails."""

import importlib
import sys

import gymnasium
from gymnasium.utils.env_checker import check_env


def main(target: str) -> None:
    """The target is `module:Id` or `module:factory`, as for `envprobe check`."""
    module_name, _, name = target.partition(":")
    maker = getattr(importlib.import_module(module_name), name, None)
    env = gymnasium.make(name).unwrapped if maker is None else maker()
    if isinstance(env, gymnasium.Env):
        check_env(env, skip_render_check=True)
        return
    if isinstance(env, gymnasium.vector.VectorEnv):  # for which there is no checker
        return
    from pettingzoo import AECEnv, test

    (test.api_test if isinstance(env, AECEnv) else test.parallel_api_test)(env, num_cycles=100)


if __name__ == "__main__":
    main(sys.argv[1])

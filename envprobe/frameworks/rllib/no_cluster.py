"""Lets an algorithm with no remote actors run without starting Ray, which takes seconds."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ray.rllib.algorithms.algorithm_config import AlgorithmConfig

# These would start a cluster only to pass a value through ray.put and ray.get.
MODULES_THAT_START_RAY = ("ray.rllib.env.env_runner_group", "ray.rllib.algorithms.algorithm")


class _RayWithoutCluster:
    """Stands in for the `ray` module. Until Ray runs, `put` and `get` pass values as they are."""

    def __getattr__(self, name: str) -> object:
        import ray

        return getattr(ray, name)

    def put(self, value: object) -> object:
        import ray

        return ray.put(value) if ray.is_initialized() else value

    def get(self, value: object, **options: object) -> object:
        import ray

        first = value[0] if isinstance(value, list) and value else value
        return ray.get(value, **options) if isinstance(first, ray.ObjectRef) else value


def avoid_if_local(config: AlgorithmConfig) -> None:
    """Keep RLlib from starting Ray, if this config runs wholly in one process."""
    has_actors = config.num_env_runners or config.num_learners or config.evaluation_num_env_runners
    if has_actors or not config.enable_env_runner_and_connector_v2:
        return
    for name in MODULES_THAT_START_RAY:
        if name in sys.modules:
            vars(sys.modules[name])["ray"] = _RayWithoutCluster()

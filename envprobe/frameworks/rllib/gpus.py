"""Refuses a config that needs a GPU which is not there. Ray would wait for it without end."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from envprobe.frameworks.rllib import private_ray
from envprobe.recording import session

if TYPE_CHECKING:
    from ray.rllib.algorithms.algorithm_config import AlgorithmConfig

_PER_RUNNER = "num_gpus_per_env_runner"


def refuse_if_missing(config: AlgorithmConfig) -> None:
    """End the run if something that this config builds asks for a GPU, and there is none."""
    if session.require().only_watches:
        return
    for key, gpus in _requests(config):
        if gpus and not _may_have_gpu():
            session.require().refuse(
                f"The config has {key}={gpus}, and this machine has no GPU. "
                f"Add --set {key}=0, or --predict to get the counts without training."
            )


def _requests(config: AlgorithmConfig) -> Iterator[tuple[str, float]]:
    """The keys that RLlib goes by. A local runner takes no GPU, and each stack has its own key."""
    if config.enable_rl_module_and_learner:
        yield "num_gpus_per_learner", config.num_gpus_per_learner
    elif not config._fake_gpus:
        yield "num_gpus", config.num_gpus
    has_runners = getattr(config, "is_online", True) or not config.enable_rl_module_and_learner
    if has_runners and config.num_env_runners:
        yield _PER_RUNNER, config.num_gpus_per_env_runner
    if config.evaluation_num_env_runners:
        own_settings = config.evaluation_config or {}
        if _PER_RUNNER in own_settings:
            yield f"evaluation_config.{_PER_RUNNER}", own_settings[_PER_RUNNER]
        else:
            yield _PER_RUNNER, config.num_gpus_per_env_runner


def _may_have_gpu() -> bool:
    import ray
    import torch

    if session.require().job.ray_address or torch.cuda.is_available():
        return True
    if not ray.is_initialized():
        return False
    # A cluster may grow, and a script may give its Ray logical GPUs.
    return not private_ray.is_private() or bool(ray.cluster_resources().get("GPU"))

"""TorchRL's collectors. Only scripts are traced."""

from envprobe.model.framework import Advice, Framework

# A file that imports only torchrl.envs may hold an env, or a loop of its own.
_TRAINING_MODULES = ("torchrl.collectors", "torchrl.trainers")

FRAMEWORK = Framework(
    name="torchrl",
    title="TorchRL",
    folder=__name__,
    packages=("torchrl", "torch"),
    distributions=("torchrl", "tensordict", "torch"),
    tested_versions=("0.15",),
    script_imports=_TRAINING_MODULES,
    training_imports=_TRAINING_MODULES,
    size_keys=("num_workers", "trajs_per_batch"),
    setting_words=("direct", "sync", "async"),
    advice={
        "episode-abandoned": Advice(
            key="reset_at_each_iter",
            fix="Leave reset_at_each_iter off, or pass set_truncated=True to flag the cuts.",
        ),
    },
    # torch imports _dynamo when the first optimizer is made. Not torchrl itself: it sets
    # multiprocessing's start method, which a script may want to set first.
    preloads=("tensordict", "torch._dynamo"),
    passing_modules=(f"{__name__}.",),
    law="law:law_for",
    hooks={
        "torchrl.collectors": "hooks:hook_collectors",
        "torchrl.envs": "hooks:hook_envs",
    },
    current_runner="roles:current_runner",
)

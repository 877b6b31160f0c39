"""skrl, with its torch, JAX and Warp backends. Only scripts are traced."""

from envprobe.model.framework import Framework, LogWindow

FRAMEWORK = Framework(
    name="skrl",
    title="skrl",
    folder=__name__,
    packages=("skrl", "torch"),
    distributions=("skrl", "torch"),
    tested_versions=("2.1",),
    script_imports=("skrl",),
    training_imports=("skrl",),
    size_keys=("rollouts", "learning_starts", "update_interval", "num_envs", "timesteps"),
    setting_words=("next_step", "same_step"),
    # torch imports _dynamo when the first optimizer is made.
    preloads=("skrl.trainers.torch", "torch._dynamo"),
    log_window=LogWindow(100),
    law="law:law_for",
    observation_reuse="reuse:effect",
    hooks={"skrl": "hooks:hook_backends"},
)

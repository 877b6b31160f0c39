"""rsl-rl. Only scripts are traced."""

from envprobe.model.framework import Framework, LogWindow

FRAMEWORK = Framework(
    name="rsl_rl",
    title="rsl-rl",
    folder=__name__,
    packages=("rsl_rl", "torch"),
    distributions=("rsl-rl-lib", "torch"),
    tested_versions=("6.1",),
    script_imports=("rsl_rl",),
    training_imports=("rsl_rl.runners",),
    size_keys=("num_steps_per_env", "num_envs", "algorithm.num_mini_batches"),
    observes_on_resuming=True,
    # torch imports _dynamo when the first optimizer is made.
    preloads=("rsl_rl.runners", "torch._dynamo"),
    log_window=LogWindow(100),
    law="law:law_for",
    observation_reuse="reuse:effect",
    hooks={"rsl_rl.runners.on_policy_runner": "hooks:hook_runner"},
)

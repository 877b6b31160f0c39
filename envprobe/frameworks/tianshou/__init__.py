"""Tianshou 2. Only scripts are traced."""

from envprobe.model.framework import Framework

FRAMEWORK = Framework(
    name="tianshou",
    title="Tianshou",
    folder=__name__,
    packages=("tianshou",),
    distributions=("tianshou", "torch"),
    tested_versions=("2.1",),
    script_imports=("tianshou",),
    training_imports=("tianshou.trainer", "tianshou.highlevel.experiment"),
    training_calls=("run_training", "collect"),
    size_keys=(
        *("collection_step_num_env_steps", "collection_step_num_episodes", "n_step", "n_episode"),
        *("num_training_envs", "num_test_envs", "test_step_num_episodes"),
    ),
    setting_words=("on_policy", "off_policy", "offline", "collector"),
    # torch imports _dynamo when the first optimizer is made.
    preloads=("tianshou", "torch._dynamo"),
    # So the script's `collector.reset()` is its own. Inside `collect`, our hook is the caller.
    passing_modules=("tianshou.data.collector", f"{__name__}.collectors"),
    law="law:law_for",
    observation_reuse="reuse:effect",
    hooks={
        "tianshou.algorithm.algorithm_base": "hooks:hook_algorithms",
        "tianshou.data.collector": "hooks:hook_collectors",
        "tianshou.env.venvs": "envs:hook_vector_envs",
        "tianshou.highlevel.experiment": "experiments:hook_experiments",
        "tianshou.highlevel.params.algorithm_params": "experiments:hook_algorithm_params",
        "tianshou.trainer": "hooks:hook_trainers",
    },
)

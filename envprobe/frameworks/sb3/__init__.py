"""Stable-Baselines3."""

from envprobe.model.framework import Advice, Framework, LogWindow

FRAMEWORK = Framework(
    name="sb3",
    title="SB3",
    folder=__name__,
    packages=("stable_baselines3",),
    full_name="Stable-Baselines3",
    distributions=("stable-baselines3", "torch", "sb3-contrib", "sbx-rl", "rl-zoo3"),
    tested_versions=("2.9",),
    script_imports=("stable_baselines3", "sb3_contrib", "sbx", "rl_zoo3"),
    training_imports=("rl_zoo3.train", "rl_zoo3.exp_manager"),
    training_calls=("learn",),
    algorithms=("A2C", "DDPG", "DQN", "PPO", "SAC", "TD3"),
    size_keys=("n_envs", "n_steps", "n_delta", "n_eval_episodes", "eval_freq"),
    setting_words=("step", "episode"),
    # torch imports _dynamo when the first optimizer is made.
    preloads=("stable_baselines3", "torch._dynamo"),
    checker_modules=("stable_baselines3.common.env_checker",),
    log_window=LogWindow(100, "stats_window_size"),
    restart=Advice(
        key="reset_num_timesteps",
        fix="Call learn(..., reset_num_timesteps=False), or call it once for all the steps.",
    ),
    advice={
        "episodes-not-logged": Advice(
            key="n_envs",
            fix="Wrap the vector env in VecMonitor, or make it with make_vec_env. SB3 adds a "
            "Monitor only to a single env.",
        ),
    },
    repro="repro:script",
    law="law:law_for",
    config_form="config_files",
    observation_reuse="reuse:effect",
    prepare_check="check:prepare",
    audit="audit",
    hooks={
        "stable_baselines3.common.base_class": "hooks:hook_algorithm",
        "stable_baselines3.common.evaluation": "hooks:hook_evaluation",
        "stable_baselines3.common.env_util": "envs:hook_make_vec_env",
        "stable_baselines3.common.callbacks": "callbacks:hook_callbacks",
        "stable_baselines3.common.vec_env.base_vec_env": "episode_log:hook_vector_envs",
        "stable_baselines3.common.vec_env.dummy_vec_env": "callbacks:hook_get_attr",
        "stable_baselines3.common.vec_env.subproc_vec_env": "callbacks:hook_get_attr",
        "sb3_contrib.common.maskable.evaluation": "hooks:hook_evaluation",
        "rl_zoo3.exp_manager": "zoo:hook_manager",
    },
    audit_hooks={"stable_baselines3.common.vec_env": "envs:keep_envs_in_process"},
    train="train:train",
)

"""What RLlib's keys can change besides the steps of training. Together they say which are inert."""

from __future__ import annotations

from envprobe.frameworks.rllib import keys

# The keys that start with one of these can change the counts in ways that the law does not model.
UNMODELLED = (
    # Which env runs, and who calls it.
    "env",
    "gym_env_vectorize_mode",
    "remote_",
    "create_",
    "disable_env_checking",
    "input",
    "fake_sampler",
    "sample_",
    "enable_",
    "evaluation_",
    # The user's own code.
    "callbacks",
    "custom_",
    "polic",  # policies, policy_mapping_fn and others
    "observation_fn",
    "_",
    # What follows a failure.
    "restart_failed_",
    "ignore_env_runner_failures",
    "max_num_env_runner_restarts",
    # How the policy's output becomes an action.
    "normalize_actions",
    "clip_actions",
    "action_",
    "explor",  # explore and exploration_config
    "epsilon",
    "add_default_connectors_to_module_to_env",
    "rl_module_spec",
)

# The keys that start with one of these change neither what a policy plays nor what it learns.
BOOKKEEPING = (
    "log_",
    "logger_config",
    "metrics_",
    "keep_per_episode_custom_metrics",
    "stats_cls_lookup",
    "checkpoint_",
    "export_native_model_files",
    "output",
    "num_cpus_",
    "placement_strategy",
    "compress_observations",
)

# Evaluation's runners copy these from training's config, and sample by them.
INHERITED_BY_EVALUATION = (keys.ENVS, "count_steps_by")

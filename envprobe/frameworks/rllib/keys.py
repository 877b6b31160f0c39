"""What envprobe knows about RLlib's config keys, apart from their defaults."""

from __future__ import annotations

# Short names for the keys that come up most.
BATCH = "train_batch_size_per_learner"
OLD_BATCH = "train_batch_size"
FRAGMENT = "rollout_fragment_length"
RUNNERS = "num_env_runners"
ENVS = "num_envs_per_env_runner"
MIN_SAMPLE = "min_sample_timesteps_per_iteration"
MIN_TRAIN = "min_train_timesteps_per_iteration"
MIN_TIME = "min_time_s_per_iteration"
LEARNING_STARTS = "num_steps_sampled_before_learning_starts"
NEW_STACK = "enable_env_runner_and_connector_v2"

DEPRECATED_VALUE = -1  # RLlib's default for a key that it keeps only in order to refuse it

# The keys that the law reads, by the config method that sets them.
SETTERS = {
    "env_runners": (RUNNERS, ENVS, FRAGMENT, "batch_mode", "sample_timeout_s"),
    "reporting": (MIN_SAMPLE, MIN_TRAIN, MIN_TIME),
    "learners": ("num_learners",),
    "multi_agent": ("count_steps_by",),
    "api_stack": (NEW_STACK,),
    "debugging": ("seed",),
    "evaluation": (
        "evaluation_interval",
        "evaluation_duration",
        "evaluation_duration_unit",
        "evaluation_num_env_runners",
        "evaluation_force_reset_envs_before_iteration",
        "evaluation_config",
    ),
    "training": (
        BATCH,
        OLD_BATCH,
        LEARNING_STARTS,
        "minibatch_size",
        "num_epochs",
        "n_step",
        "training_intensity",
        "batch_size_B",
        "batch_length_T",
    ),
}
LAW_KEYS = frozenset(key for keys in SETTERS.values() for key in keys)

# Config attributes whose names differ from what users write.
PUBLIC_NAMES = {
    "_train_batch_size_per_learner": BATCH,
    "_model_config": "model_config",
    "_rl_module_spec": "rl_module_spec",
    "callbacks_class": "callbacks",
    "framework_str": "framework",
    "input_": "input",
}
# The keys that RLlib reads from a table named "multiagent".
IN_MULTIAGENT_TABLE = (
    "policies",
    "policy_map_capacity",
    "policy_mapping_fn",
    "policies_to_train",
    "policy_states_are_swappable",
    "observation_fn",
    "count_steps_by",
)
# The keys that take one of a few words.
CHOICES = {
    "batch_mode": ("truncate_episodes", "complete_episodes"),
    "count_steps_by": ("env_steps", "agent_steps"),
    "evaluation_duration_unit": ("episodes", "timesteps"),
    "gym_env_vectorize_mode": ("sync", "async", "vector_entry_point"),
}
# The least value of each key that must be a whole number.
COUNTS = {
    **dict.fromkeys((RUNNERS, MIN_SAMPLE, MIN_TRAIN, LEARNING_STARTS, "num_learners", "seed"), 0),
    **dict.fromkeys((ENVS, BATCH, OLD_BATCH, FRAGMENT, "minibatch_size", "num_epochs"), 1),
}
# Keys of earlier versions, with what they are called now.
RENAMED = {
    "num_envs": ENVS,
    "num_rollout_workers": RUNNERS,
    "num_envs_per_worker": ENVS,
    "sample_batch_size": FRAGMENT,
    "timesteps_per_iteration": MIN_SAMPLE,
    "min_sample_timesteps_per_reporting": MIN_SAMPLE,
    "min_train_timesteps_per_reporting": MIN_TRAIN,
    "min_iter_time_s": MIN_TIME,
    "min_time_s_per_reporting": MIN_TIME,
    "learning_starts": LEARNING_STARTS,
    "sgd_minibatch_size": "minibatch_size",
    "mini_batch_size_per_learner": "minibatch_size",
    "num_sgd_iter": "num_epochs",
    "evaluation_num_episodes": "evaluation_duration",
    "evaluation_num_workers": "evaluation_num_env_runners",
    "num_learner_workers": "num_learners",
    "num_gpus_per_learner_worker": "num_gpus_per_learner",
    "num_cpus_per_learner_worker": "num_cpus_per_learner",
    "num_cpus_for_local_worker": "num_cpus_for_main_process",
    "ignore_worker_failures": "ignore_env_runner_failures",
    "recreate_failed_workers": "restart_failed_env_runners",
    "recreate_failed_env_runners": "restart_failed_env_runners",
    "num_cpus_per_worker": "num_cpus_per_env_runner",
    "num_gpus_per_worker": "num_gpus_per_env_runner",
    "buffer_size": "replay_buffer_config.capacity",
    "metrics_smoothing_episodes": "metrics_num_episodes_for_smoothing",
    "collect_metrics_timeout": "metrics_episode_collection_timeout_s",
}
# Keys of earlier versions that have no successor, with the advice that a report gives.
REMOVED = {
    "horizon": "it was removed; wrap the env in gymnasium.wrappers.TimeLimit",
    "soft_horizon": "it was removed; RLlib resets the env whenever an episode ends",
    "no_done_at_end": "it was removed; return truncated, not terminated, to keep bootstrapping",
}

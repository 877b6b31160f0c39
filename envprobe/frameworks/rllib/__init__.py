"""RLlib."""

from envprobe.model.framework import Advice, Framework, LogWindow

_FOR_CUT_EPISODES = Advice(
    key="batch_mode", fix='Use batch_mode="truncate_episodes", or one env for each runner.'
)

FRAMEWORK = Framework(
    name="rllib",
    title="RLlib",
    folder=__name__,
    packages=("ray", "torch"),
    full_name="RLlib (ray[rllib] with torch)",
    distributions=("ray", "torch", "cloudpickle"),
    tested_versions=("2.44", "2.61"),
    script_imports=("ray",),
    training_imports=(
        "ray.rllib.algorithms",
        "ray.rllib.examples.utils",
        "ray.rllib.utils.test_utils",
    ),
    training_calls=("build_algo", "Tuner", "run_experiments", "tune.run"),
    algorithms=("APPO", "DQN", "DreamerV3", "IMPALA", "PPO", "SAC", "TQC"),
    offline_algorithms=("BC", "CQL", "IQL", "MARWIL"),
    size_keys=(
        "num_env_runners",
        "num_envs_per_env_runner",
        "num_learners",
        "train_batch_size",
        "train_batch_size_per_learner",
        "minibatch_size",
        "num_epochs",
        "batch_size_B",
        "batch_length_T",
        "evaluation_num_env_runners",
    ),
    setting_words=(
        "auto",
        "episodes",
        "timesteps",
        "env_steps",
        "agent_steps",
        "complete_episodes",
        "truncate_episodes",
        "sync",
        "async",
        "vector_entry_point",
    ),
    episode_length_keys=("max_episode_steps",),  # a config takes any key, and a rerun tests it
    reports_counts=True,
    log_window=LogWindow(100, "metrics_num_episodes_for_smoothing"),
    advice={
        "episode-abandoned": _FOR_CUT_EPISODES,
        "long-episodes-starved": _FOR_CUT_EPISODES,
        "same-seed-every-reset": Advice(
            key="seed",
            fix='Leave seed unset, or use batch_mode="truncate_episodes".',
            mode="complete_episodes",
        ),
        "steps-not-reported": Advice(
            key="sample_timeout_s",
            fix="Raise sample_timeout_s or shorten rollout_fragment_length, and look for failed "
            "runners.",
        ),
    },
    # torch imports _dynamo when the first optimizer is made.
    preloads=("ray.rllib.algorithms.registry", "torch._dynamo"),
    env_preloads=("ray.rllib.env.multi_agent_env",),
    # Ray reads both as it is imported. The second keeps it on loopback.
    environment={"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"},
    hidden_variables=("RAY_ADDRESS",),
    worker_programs=("default_worker.py",),
    passing_modules=("ray.rllib.env.vector.",),
    checker_modules=("ray.rllib.utils.pre_checks.",),
    round_functions=("_try_env_reset",),
    remote_error_modules=("ray.",),
    repro="repro:script",
    law="law:law_for",
    config_form="config_files",
    observation_reuse="reuse:effect",
    prepare_check="check:prepare",
    audit="audit",
    explain_crash="failed_actors:find_cause",
    hooks={
        "ray._private.node": "private_ray:hook_node",
        "ray._private.worker": "private_ray:hook_init",
        "ray.train.constants": "private_ray:hook_results_folder",
        "ray.tune.registry": "tune:hook_registry",
        "ray.tune.tune": "tune:hook_run",
        "ray.rllib.algorithms.algorithm_config": "assignments:hook_config",
        "ray.rllib.algorithms.algorithm": "hooks:hook_algorithm",
        "ray.rllib.core.learner.learner_group": "no_learn:hook_learner_group",
        "ray.rllib.env.single_agent_env_runner": "runners:hook_runner",
    },
    current_runner="runners:current_runner",
    train="train:train",
    python_config="python_config",
)

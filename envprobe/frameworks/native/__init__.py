"""The trainer that ships with envprobe."""

from envprobe.model.framework import Framework

FRAMEWORK = Framework(
    name="native",
    title="native trainer",
    title_in_sentence="the native trainer",
    folder=__name__,
    size_keys=("num_envs", "rollout_length", "episodes_per_iteration"),
    setting_words=("next_step", "same_step", "disabled", "sync", "async"),
    episode_length_keys=("max_episode_steps",),
    seeds_only_env=True,
    suggests_want=False,
    preloads=("gymnasium",),
    repro="repro:script",
    law="law:law_for",
    observation_reuse="reuse:effect",
    prepare_check="check:prepare",
    hooks={},
    train="train:train",
)

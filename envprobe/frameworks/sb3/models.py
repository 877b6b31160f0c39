"""What is known of each model: its settings, and which of the job's overrides it has taken."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from envprobe.frameworks import saved_settings
from envprobe.frameworks.by_identity import ByIdentity
from envprobe.frameworks.saved_settings import plain
from envprobe.frameworks.sb3 import FRAMEWORK, classes, envs, settings, zoo
from envprobe.frameworks.sb3.facts import Sb3Facts
from envprobe.model.errors import did_you_mean
from envprobe.model.job import Override
from envprobe.model.paths import Site
from envprobe.model.trace import Setting, SettingValue, Trainer
from envprobe.recording import session

if TYPE_CHECKING:
    from stable_baselines3.common.base_class import BaseAlgorithm

# The model replaces the default of these with a value that it has worked out.
_FILLED_IN_BY_SB3 = ("target_entropy", "qf_learning_rate", "n_top")


@dataclass
class ModelRecord:
    """One model's settings, as they were once it had been made or loaded."""

    settings: dict[str, Setting]
    attributes: dict[str, SettingValue]  # to tell which of them the script changes afterwards
    overrides: dict[str, Override] = field(default_factory=dict)  # those that it has taken
    total_timesteps: Setting | None = None  # of its latest `learn`
    # Also of that `learn`: see Sb3Facts.
    eval_freq: Setting | None = None
    steps_to_evaluation: int | None = None
    episodes_to_evaluate: int | None = None
    has_own_callback: bool = False
    evaluates_afterwards: bool = False
    restart: Setting | None = None  # reset_num_timesteps, if one `learn` follows another
    is_constructed: bool = False  # the library's constructor has been entered
    is_loaded: bool = False
    has_trained: bool = False
    takes_overrides: bool = False  # not if the source shows that it never learns


_records: ByIdentity[ModelRecord] = ByIdentity()


def record_of(model: object) -> ModelRecord:
    """The model's record. A new one has the defaults: all that is known of an unpickled model."""
    record = _records.get(model)
    if record is None:
        defaults = classes.all_defaults(type(model))
        record = ModelRecord(
            {key: Setting(plain(value), plain(value)) for key, value in defaults.items()},
            {key: settings.comparable(key, value) for key, value in defaults.items()},
        )
        _records[model] = record
    return record


def changed_settings(model: object, site: Site | None = None) -> dict[str, Setting]:
    """The settings whose attributes have changed since the model's record was made."""
    record = record_of(model)
    changed = {}
    for key, value in settings.attributes(model, record.attributes).items():
        if value != record.attributes[key] and key not in _FILLED_IN_BY_SB3:
            changed[key] = saved_settings.from_script(value, record.settings[key].default, site)
    return changed


def describe(model: BaseAlgorithm, has_law: bool) -> Trainer:
    """The model as it is now, with the settings of its envs and of its `learn`."""
    record, made = record_of(model), envs.how_made(model.env)
    found = {**made.settings, **record.settings}
    for key, override in record.overrides.items():
        found[key] = saved_settings.from_override(override, found[key].value, found[key].default)
    found |= changed_settings(model)
    # A constructor need not name every key that its base class has.
    for key, value in settings.attributes(model, settings.ROLLOUT_KEYS).items():
        found.setdefault(key, Setting(value, value))
    found["n_envs"] = _n_envs_setting(model, made)
    of_learn = {
        "total_timesteps": record.total_timesteps,
        "eval_freq": record.eval_freq,
        "reset_num_timesteps": record.restart,
    }
    found |= {key: setting for key, setting in of_learn.items() if setting is not None}
    if made.origins is not None:
        found = zoo.with_origins(found, made.origins)
    algorithm = type(model)
    base = classes.library_base(algorithm)
    facts = Sb3Facts(
        changeable=sorted(settings.ENV_KEYS) if made.takes_overrides else [],
        base=base.__name__,
        own_keys=sorted(record.settings.keys() - classes.defaults_of(base).keys()),
        own_sampling=classes.has_own_sampling(algorithm),
        has_law=has_law,
        steps_to_evaluation=record.steps_to_evaluation,
        episodes_to_evaluate=record.episodes_to_evaluate,
        evaluates_afterwards=record.evaluates_afterwards,
        has_own_callback=record.has_own_callback,
        is_from_zoo=made.origins is not None,
    )
    return Trainer(FRAMEWORK.name, algorithm.__name__, found, dataclasses.asdict(facts), "rollout")


def missed_overrides(model: BaseAlgorithm, apart_from: list[str]) -> Iterator[str]:
    """A message for each of the job's overrides that does not hold for this model."""
    record = record_of(model)
    for override in settings.given_overrides(record.settings):
        key = override.path[0]
        if key in apart_from:
            continue
        if key not in record.settings and key not in settings.KEYS_OUTSIDE_MODEL:
            hint = did_you_mean(key, [*record.settings, *settings.KEYS_OUTSIDE_MODEL])
            lacks = f"SB3's {type(model).__name__} has no argument {key}"
            yield f"{override.where}: {lacks}.{hint or ' Remove it.'}"
        elif obstacle := _obstacle(model, override):
            yield f"{override.key} cannot be overridden: {obstacle}. Change it in the script."


def overrides_since_changed(model: BaseAlgorithm) -> list[str]:
    """The keys that the model took from the job, and that the script has changed since."""
    return [key for key in changed_settings(model) if key in record_of(model).overrides]


def _n_envs_setting(model: BaseAlgorithm, made: envs.MadeEnvs) -> Setting:
    setting = made.settings.get("n_envs", Setting(value=1, default=1))
    if setting.value == model.n_envs:
        return setting
    return saved_settings.from_script(model.n_envs, default=1)


def _obstacle(model: BaseAlgorithm, override: Override) -> str | None:
    key, record = override.path[0], record_of(model)
    if key in settings.ENV_KEYS:
        return _obstacle_in_envs(model, key)
    if key == "total_timesteps":
        is_taken = record.total_timesteps and record.total_timesteps.source == override.source
        return None if is_taken else "the script does not give it to SB3's learn()"
    if settings.attributes(model, [key]).get(key, ...) == settings.comparable(key, override.value):
        return None
    if key in record.overrides:
        is_changed = key in changed_settings(model)
        return "the script sets it on the model after making it" if is_changed else None
    if record.is_constructed and not record.takes_overrides:
        return "the source does not show that this model learns, so it was made as it is written"
    if record.is_loaded:
        return "the model is loaded from a file, which fixes it"
    return "the model is a copy, made without its constructor"


def _obstacle_in_envs(model: BaseAlgorithm, key: str) -> str | None:
    made = envs.how_made(model.env)
    if not made.takes_overrides:
        if made.settings:
            return "the training envs do not come from the script's first make_vec_env"
        return "the script makes its envs without make_vec_env"
    if key != "n_envs" or session.require().job.env_idx is not None:
        return None
    # A wrapper may make several envs of each, as of a game's agents.
    if model.n_envs % made.settings["n_envs"].value != 0:
        return f"the vector env is made with {model.n_envs}, whatever is asked for"
    return None

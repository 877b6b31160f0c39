"""Recognises Tune's experiment files, and the params.json that Tune saves for each trial."""

from __future__ import annotations

from envprobe.model.config_form import (
    PYTHON_OBJECT,
    ConfigForm,
    Document,
    KeyPath,
    SettingsSection,
    keys_by_lower_case,
)
from envprobe.model.errors import EnvprobeError
from envprobe.model.job import DUMP

# Only AlgorithmConfig.to_dict() writes these keys.
_DUMP_MARKERS = ("_train_batch_size_per_learner", "in_evaluation")
# In a dump these are objects turned into lists, or are made anew for each run.
_NOT_SETTINGS = ("policies", "__stdout_file__", "__stderr_file__", "__trial_info__")


def recognise(document: Document, target: str | None) -> ConfigForm | None:
    """The form of a Tune file or a params dump, or None for any other file."""
    names = [name for name, value in document.data.items() if _is_experiment(value)]
    if len(names) > 1:
        note = f"{document.path} has several experiments; {names[0]} was used."
        return ConfigForm(_experiment_sections(document, names[0]), notes=[note])
    if names:
        return ConfigForm(_experiment_sections(document, names[0]))
    if _is_experiment(document.data):
        return ConfigForm(_experiment_sections(document, None))
    if any(key in document.data for key in _DUMP_MARKERS):
        settings = {key: value for key, value in document.data.items() if key not in _NOT_SETTINGS}
        return ConfigForm([SettingsSection(settings)], source=DUMP, code_patterns=(PYTHON_OBJECT,))
    return None


def _is_experiment(value: object) -> bool:
    if not isinstance(value, dict):
        return False
    keys = keys_by_lower_case(value)
    return "run" in keys and any(key in keys for key in ("config", "stop", "env"))


def _experiment_sections(document: Document, name: str | None) -> list[SettingsSection]:
    """An experiment's `run` and `env`, then its `config`. Without a name, it is the whole file."""
    path: KeyPath = () if name is None else (name,)
    experiment = document.data if name is None else document.data[name]
    keys = keys_by_lower_case(experiment)
    run_and_env = {keys[key]: experiment[keys[key]] for key in ("run", "env") if key in keys}

    config_key = keys.get("config", "config")
    settings = experiment.get(config_key) or {}
    if not isinstance(settings, dict):
        line = document.line_of(*path, config_key)
        raise EnvprobeError(f"{document.path}, line {line}: config must be a table of settings.")
    return [SettingsSection(run_and_env, path), SettingsSection(settings, (*path, config_key))]

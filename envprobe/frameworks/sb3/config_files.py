"""Recognises RL Zoo's hyperparameter files, and the config.yml that it saves for each run."""

from __future__ import annotations

import re
from pathlib import Path

from envprobe.frameworks.sb3 import FRAMEWORK
from envprobe.model.config_form import (
    PYTHON_OBJECT,
    ConfigForm,
    Document,
    SettingsSection,
    keys_by_lower_case,
)
from envprobe.model.errors import EnvprobeError
from envprobe.model.words import listed

_DEFAULT_ENTRY = "default"  # for any env that has no entry of its own
_ENTRIES_SHOWN = 5  # in the message that asks for a target
_LINEAR_SCHEDULE = re.compile(r"lin_.*")  # as in lin_0.001
_RENAMED_KEYS = {"n_timesteps": "total_timesteps", "env_kwargs": "env_config"}
# These set what the Zoo's own scripts do around the model.
_ZOO_ONLY_KEYS = (
    "normalize",
    "frame_stack",
    "env_wrapper",
    "vec_env_wrapper",
    "callback",
    "noise_type",
    "noise_std",
    "monitor_kwargs",
    "replay_buffer_class",
    "replay_buffer_kwargs",
)


def recognise(document: Document, target: str | None) -> ConfigForm | None:
    """The form of an RL Zoo file, or None for any other file. `target` picks the env's entry."""
    if _has_entries_by_env(document):
        name = _entry_name(document, target)
        env = None if name == _DEFAULT_ENTRY else name
        return _form(document.path, SettingsSection(document.data[name], (name,)), env)
    if "n_timesteps" in document.data:
        return _form(document.path, SettingsSection(document.data), env=None)
    return None


def _has_entries_by_env(document: Document) -> bool:
    entries = document.data.values()
    if not all(isinstance(entry, dict) for entry in entries):
        return False
    for entry in entries:
        keys = keys_by_lower_case(entry)
        if "n_timesteps" in keys or "n_envs" in keys or str(entry.get("policy")).endswith("Policy"):
            return True
    return False


def _entry_name(document: Document, target: str | None) -> str:
    """The name of the target's entry, else of the default entry, else of the only one."""
    names = keys_by_lower_case(document.data)
    if target:
        _, _, env_id = target.rpartition(":")
        for name in (env_id.lower(), _DEFAULT_ENTRY):
            if name in names:
                return names[name]
    if len(names) == 1:
        return next(iter(names.values()))
    problem = f"has no entry for {target}" if target else "has entries for several envs"
    examples = ", ".join(list(document.data)[:_ENTRIES_SHOWN])
    raise EnvprobeError(f"{document.path} {problem}. Give one of them as the target: {examples}.")


def _form(path: str, entry: SettingsSection, env: str | None) -> ConfigForm:
    skipped = [key for key in entry.settings if key in _ZOO_ONLY_KEYS]
    settings = {key: value for key, value in entry.settings.items() if key not in skipped}
    notes = []
    if skipped:
        notes.append(f"Not applied from {path}, being the Zoo's own: {listed(skipped)}.")
    file_name = Path(path).stem.upper()  # the Zoo has a file for each algorithm, such as ppo.yml
    return ConfigForm(
        [SettingsSection(settings, entry.path)],
        env=env,
        algo=file_name if file_name in FRAMEWORK.algorithms else None,
        notes=notes,
        renamed_keys=_RENAMED_KEYS,
        code_patterns=(PYTHON_OBJECT, _LINEAR_SCHEDULE),
    )

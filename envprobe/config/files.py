"""Reads the settings in a config file, and the env and the algorithm if it names them."""

from __future__ import annotations

from dataclasses import dataclass, field

from envprobe import frameworks
from envprobe.config import values
from envprobe.config.documents import read_document
from envprobe.config.size import children
from envprobe.config.yaml_reader import NeedsCode
from envprobe.model.config_form import ALGORITHM_KEYS, ConfigForm, Document, SettingsSection
from envprobe.model.job import DUMP, Override
from envprobe.model.words import listed

_NOT_RESTORED = object()  # in place of a value that only code could give


@dataclass
class ConfigFile:
    """What a config file asks for."""

    overrides: list[Override] = field(default_factory=list)
    env: str | None = None
    algo: str | None = None
    framework: str | None = None  # the trainer whose own kind of file it is
    notes: list[str] = field(default_factory=list)  # what was not used as it is written


def read_config_file(path: str, target: str | None) -> ConfigFile:
    """Read a JSON, YAML or TOML file. `target` picks the entry of a file with one for each env."""
    document = read_document(path)
    if not document.data:
        return ConfigFile(notes=[f"{path} holds no settings, so the defaults were used."])
    for framework in frameworks.FRAMEWORKS:
        if framework.config_form is None:
            continue
        form = framework.load(framework.config_form).recognise(document, target)
        if form is not None:
            return _SettingsReader(document, form, framework.name).read()
    flat = ConfigForm([SettingsSection(document.data)])
    return _SettingsReader(document, flat, framework=None).read()


class _SettingsReader:
    """Turns the settings that a form points at into a ConfigFile."""

    def __init__(self, document: Document, form: ConfigForm, framework: str | None) -> None:
        self._document = document
        self._form = form
        self._config = ConfigFile(
            env=form.env, algo=form.algo, framework=framework, notes=list(form.notes)
        )

    def read(self) -> ConfigFile:
        """Read every section. Call it once."""
        for section in self._form.sections:
            self._read_section(section)
        return self._config

    def _read_section(self, section: SettingsSection) -> None:
        path = self._document.path
        not_restored: list[str] = []
        # A program wrote a dump, so its "007", "1.10" and "none" are strings on purpose.
        text_type = values.NumberText if self._form.source == DUMP else str
        for written_key, written_value in section.settings.items():
            key = self._form.renamed_keys.get(str(written_key).lower(), str(written_key).strip())
            value = self._restore(written_value, key, not_restored)
            if value is _NOT_RESTORED:
                continue
            if key.lower() == "env":
                self._config.env = None if value is None else str(value)
            elif key.lower() in ALGORITHM_KEYS:
                self._config.algo = str(value)
            else:
                line = self._document.line_of(*section.path, written_key)
                value = values.unquote(value, text_type)
                self._config.overrides.append(
                    Override(key.split("."), value, self._form.source, path, line)
                )
        if not_restored:
            self._config.notes.append(
                f"Not restored from {path}, since only code could give them: "
                f"{listed(not_restored)}. Their defaults were used."
            )

    def _restore(self, value: object, key: str, not_restored: list[str]) -> object:
        """`value` without the parts that need code, whose keys are added to `not_restored`."""
        if not isinstance(value, dict):
            if self._needs_code(value):
                not_restored.append(key)
                return _NOT_RESTORED
            return value

        choices = value.get("grid_search")
        if isinstance(choices, list) and choices:
            self._config.notes.append(f"{key} is a grid search; its first value was used.")
            return self._restore(choices[0], key, not_restored)

        kept = {}
        lost: list[str] = []
        for name, item in value.items():
            restored = self._restore(item, f"{key}.{name}", lost)
            if restored is not _NOT_RESTORED:
                kept[name] = restored
        if lost and not kept:  # name the table, rather than each of its keys
            not_restored.append(key)
            return _NOT_RESTORED
        not_restored.extend(lost)
        return kept

    def _needs_code(self, value: object) -> bool:
        if isinstance(value, NeedsCode):
            return True
        if isinstance(value, str):
            return any(pattern.fullmatch(value.strip()) for pattern in self._form.code_patterns)
        return any(self._needs_code(child) for child in children(value))

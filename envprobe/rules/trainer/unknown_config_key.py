"""The rule unknown-config-key."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from envprobe import frameworks
from envprobe.model.paths import Site
from envprobe.rules.rule import Fault, Rule, case

if TYPE_CHECKING:
    from envprobe.analysis.analyser import Analysis


class UnknownConfigKey(Rule):
    """Reports each setting that the trainer's hooks marked as unknown."""

    name = "unknown-config-key"
    severity = "warning"
    title = "The config has a key that RLlib does not know"
    detection = "RLlib accepts any attribute on a config, and any key in `update_from_dict`."
    effect = "The setting does nothing."
    fix = "Remove the key, or correct its name."
    one_finding_per_message = True  # each unknown key is a slip of its own, on a line of its own

    def on_trace(self, analysis: Analysis) -> Iterator[Fault]:
        unknown = {
            (trainer.framework, key): setting
            for trainer in analysis.run.trainers
            for key, setting in trainer.settings.items()
            if setting.unknown
        }
        for (framework, key), setting in unknown.items():
            title = frameworks.title_in_sentence(framework)
            fault = self.is_ignored(title, key, setting.advice or "")
            yield fault.at(Site(setting.file, setting.line))

    @case
    def is_ignored(self, trainer: str, setting: str, advice: str) -> str:
        message = f"{trainer} has no {setting}, and ignores it"
        return f"{message} ({advice})." if advice else f"{message}."

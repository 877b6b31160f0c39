"""Works out which rules the probes have left unchecked, and why."""

from __future__ import annotations

from envprobe.launcher.run_end import Finished
from envprobe.model import messages, probes
from envprobe.model.trace import NotChecked
from envprobe.rules import catalog
from envprobe.storage.collecting.processes import sent_by_any


def after(probed: Finished, reason_for_rest: str) -> list[NotChecked]:
    """`reason_for_rest` is for the probes of which nothing was heard."""
    ended = sent_by_any(probed.processes, messages.ProbeEnded)
    obstacles: dict[str, str | None] = dict.fromkeys(probes.PROBES, reason_for_rest)
    return _rules_behind(obstacles | {each.probe: each.obstacle for each in ended})


def all_rules(reason: str) -> list[NotChecked]:
    """For an env that was not probed at all."""
    return _rules_behind(dict.fromkeys(probes.PROBES, reason))


def ended_outside_contract(probed: Finished) -> bool:
    """True if the probes' process ended in an experiment that does what no trainer would."""
    begun = [each.probe for each in sent_by_any(probed.processes, messages.ProbeBegan)]
    ended = [each.probe for each in sent_by_any(probed.processes, messages.ProbeEnded)]
    return bool(begun) and begun[-1] in probes.BREAK_THE_CONTRACT and begun[-1] not in ended


def _rules_behind(obstacles: dict[str, str | None]) -> list[NotChecked]:
    found = []
    for rule in catalog.RULES.values():
        if reason := next(filter(None, (obstacles[probe] for probe in rule.probes)), None):
            found.append(NotChecked(rule.name, reason))
    return found

"""Explains a run whose iterations several trainers ran in turn, or one with changing settings."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass

from envprobe.analysis.explain import explain
from envprobe.analysis.lawcheck import LawCheck
from envprobe.analysis.turns import inert_for_all
from envprobe.model.summary import Explanation, FrameworkSummary
from envprobe.model.words import listed, plural
from envprobe.render.wording import trainers
from envprobe.render.wording.explanation import explanation

_MOST_NAMED = 4  # of trainers, and of stretches of iterations


@dataclass
class _Group:
    """Turns that are alike in some respect, as when a script trains in a loop."""

    iterations: list[int]
    check: LawCheck  # of the first of them


def causes(law_check: LawCheck) -> str | None:
    """What decided the steps, turn by turn. None if that was the same throughout."""
    groups = _groups(law_check, _cause)
    if len(groups) < 2 and not _unexplained(law_check):
        return None
    clauses = [f"in {_iterations(each.iterations)}, {_cause(each.check)}" for each in groups]
    if len(clauses) > _MOST_NAMED:
        clauses[_MOST_NAMED:] = [f"{plural(len(clauses) - _MOST_NAMED, 'more turn')} followed"]
    return "; ".join(clauses)


def explanation_of_all(law_check: LawCheck) -> Explanation:
    """The explanation of the first trainer, with the drivers and keys of any later ones."""
    whole = explanation(law_check, explain(law_check))
    if not law_check.turns:
        return whole
    unknown = [
        key
        for trainer in law_check.run.trainers
        for key, setting in trainer.settings.items()
        if setting.unknown
    ]
    whole.unknown_keys = list(dict.fromkeys(unknown))
    if unexplained := _unexplained(law_check):
        whole.remarks.append(
            f"The law was checked for the first {len(law_check.turns)} times that training "
            f"started, and not for {_iterations(unexplained)}."
        )
    if whole.law != "disagrees":
        whole.inert_keys = inert_for_all(law_check)
        _list_drivers_by_turn(whole, law_check)
    return whole


def _groups(law_check: LawCheck, describe: Callable[[LawCheck], str]) -> list[_Group]:
    """Group the turns that have the same description."""
    groups: dict[str, _Group] = {}
    for turn in law_check.turns:
        group = groups.setdefault(describe(turn.check), _Group([], turn.check))
        group.iterations += turn.iterations
    return [group for group in groups.values() if group.iterations]


def _cause_and_drivers(check: LawCheck) -> str:
    settings = check.run.trainer.settings
    return f"{_cause(check)} {[(term.key, settings[term.key]) for term in check.drivers]}"


def _arithmetic(check: LawCheck) -> str:
    return check.prediction.arithmetic if check.prediction else ""


def _unexplained(law_check: LawCheck) -> list[int]:
    records = enumerate(law_check.run.iterations, 1)
    return [number for number, record in records if record.trainer is None]


def _cause(check: LawCheck) -> str:
    if check.prediction and check.state != "disagrees":
        return check.because
    return f"{_name(check)} trains"


def _name(check: LawCheck) -> str:
    trainer = check.run.trainer
    return trainers.with_algorithm(FrameworkSummary(trainer.framework, trainer.algorithm))


def _list_drivers_by_turn(whole: Explanation, law_check: LawCheck) -> None:
    groups = _groups(law_check, _cause_and_drivers)
    if whole.arithmetic and (len(groups) > 1 or len(_groups(law_check, _arithmetic)) > 1):
        whole.arithmetic += " in iteration 1"
    if len(groups) < 2:
        return
    whole.drivers = [
        dataclasses.replace(driver, reason=f"in {_iterations(group.iterations)}: {driver.reason}")
        for group in groups[:_MOST_NAMED]
        for driver in explanation(group.check, explain(group.check)).drivers
    ]
    by_name = _groups(law_check, _name)[:_MOST_NAMED]
    if len(by_name) > 1:
        ran = (f"{_name(each.check)} ran {_iterations(each.iterations)}" for each in by_name)
        whole.remarks.insert(0, f"The trainers took turns: {listed(ran)}.")


def _iterations(numbers: list[int]) -> str:
    """As in "iteration 2", or "iterations 1 to 3 and 7"."""
    stretches: list[list[int]] = []
    for number in sorted(numbers):
        if stretches and stretches[-1][-1] == number - 1:
            stretches[-1].append(number)
        else:
            stretches.append([number])
    words = [str(each[0]) if len(each) == 1 else f"{each[0]} to {each[-1]}" for each in stretches]
    if len(words) > _MOST_NAMED:
        words[_MOST_NAMED:] = ["others"]
    noun = "iteration" if len(numbers) == 1 else "iterations"
    return f"{noun} {listed(words)}"

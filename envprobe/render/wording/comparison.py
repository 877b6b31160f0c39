"""Puts the comparison of two runs into words."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from envprobe.analysis.attribution import SettingEffect
from envprobe.analysis.diff import ENDED_BY, ComparedRun, Comparison, changes
from envprobe.model.diff import Change, CountChange, Diff, RunPart, SettingChange
from envprobe.model.trace import Returns
from envprobe.model.words import amount_of, listed, number, plural
from envprobe.redaction.secret_names import MASK
from envprobe.render.wording import phrases, trainers, turns

_MOST_NAMED = 4
_NOT_IN_OLDER_TRACES = ("vector wrappers", "time limit", "agent returns")
_NO_CAUSES = ("target", "episode returns", "agent returns")  # among the changes of a run
_WHERE: dict[RunPart, str] = {
    "iteration": "In iteration {number}",
    "evaluation": "In the evaluation of iteration {number}",
    "run": "In the whole run",
    "setup": "In setup",
}


def diff_report(comparison: Comparison) -> Diff:
    """The report of `envprobe diff`."""
    old, new = comparison.old, comparison.new
    diff = Diff(
        differs=comparison.differs,
        counts=comparison.counts,
        settings=[_setting(each, comparison) for each in comparison.settings],
        run=_run_changes(old, new),
        versions=changes(old.summary.versions, new.summary.versions),
        new_findings=comparison.new_findings,
        gone_findings=comparison.gone_findings,
        remarks=list(_remarks(comparison)),
    )
    diff.answer = " ".join(_answer(comparison, diff))
    return diff


def _run_changes(old: ComparedRun, new: ComparedRun) -> list[Change]:
    found = changes(_run_description(old), _run_description(new))
    if all(each.law_check.run.vector_wrappers is not None for each in (old, new)):
        return found
    return [each for each in found if each.key not in _NOT_IN_OLDER_TRACES]


def _run_description(compared: ComparedRun) -> dict[str, object]:
    run, env_types = compared.law_check.run, compared.law_check.run.env_types
    return {
        "status": run.status,
        "target": run.target,
        "trainer": trainers.with_algorithm(compared.summary.framework),
        "no_learn": run.no_learn,
        "wrappers": _distinct(" > ".join(each.layers) for each in env_types),
        "vector wrappers": " > ".join(run.vector_wrappers or ()) or None,
        "time limit": _distinct(
            str(each.time_limit.steps) for each in env_types if each.time_limit
        ),
        "observation space": _distinct(each.observation_space for each in env_types),
        "action space": _distinct(each.action_space for each in env_types),
        "episode lengths": phrases.lengths(compared.law_check.timeline.training_lengths) or None,
        "episode returns": phrases.returns(compared.law_check.timeline.training_returns) or None,
        "agent returns": phrases.returns(_first_agent_returns(compared)) or None,
    }


def _first_agent_returns(compared: ComparedRun) -> Returns:
    known = (each.agent_returns for each in compared.summary.iterations if each.agent_returns)
    return next(known, Returns())


def _distinct(texts: Iterable[str | None]) -> str | None:
    distinct = sorted({text or "none" for text in texts})
    return "; ".join(distinct[:_MOST_NAMED]) or None


def _setting(change: Change, comparison: Comparison) -> SettingChange:
    clauses = []
    if comparison.default_differs(change.key):
        clauses.append("the default differs")
    if effect := comparison.effects.get(change.key):
        clauses.append(_effect(effect))
    return SettingChange(change.key, change.old, change.new, "; ".join(clauses) or None)


def _effect(effect: SettingEffect) -> str:
    change = effect.change
    how = "with only this changed" if effect.is_changed_alone else "with all but this changed"
    about = "" if effect.is_exact else "about "
    part = "evaluation iteration" if change.part == "evaluation" else "iteration"
    amount = phrases.amount(effect.amount, change.count)
    return f"{how}, the law gives {about}{amount} in {part} {change.iteration}"


def _answer(comparison: Comparison, diff: Diff) -> Iterator[str]:
    if comparison.status_differs:
        old, new = comparison.old.summary.status, comparison.new.summary.status
        yield f"The status went from {old} to {new}."
    findings = []
    if diff.new_findings:
        findings.append(f"{_findings_are(len(diff.new_findings))} new")
    if diff.gone_findings:
        findings.append(f"{_findings_are(len(diff.gone_findings))} gone")
    if main_changes := comparison.main_changes():
        yield _count_changes(main_changes)
        yield _cause_by_law(comparison, main_changes) or _other_cause(
            comparison, main_changes, diff
        )
    elif not comparison.ends_differently:
        yield "No count changed." if findings else "No count or finding changed."
    if comparison.ends_differently:
        yield _other_endings(comparison)
    yield from _what_the_learner_gets(comparison, has_other_counts=bool(main_changes))
    if findings:
        yield f"{listed(findings)}."


def _other_endings(comparison: Comparison) -> str:
    old, new = (
        phrases.endings(each.law_check.timeline.training_endings, always_count=True) or "none"
        for each in (comparison.old, comparison.new)
    )
    return f"The episodes' ends went from {old} to {new}."


def _what_the_learner_gets(comparison: Comparison, has_other_counts: bool) -> Iterator[str]:
    """Where the counts do not tell the runs apart, the returns and the wrappers may."""
    old, new = (each.law_check for each in (comparison.old, comparison.new))
    before, after = (each.timeline.training_returns.mean for each in (old, new))
    if not has_other_counts and before is not None and after is not None and before != after:
        yield f"The mean return went from {amount_of(before)} to {amount_of(after)}."
    layers = [
        {name for kind in each.run.env_types for name in kind.layers[:-1]} for each in (old, new)
    ]
    if old.run.vector_wrappers is not None and new.run.vector_wrappers is not None:
        layers[0].update(old.run.vector_wrappers)
        layers[1].update(new.run.vector_wrappers)
    for which, own in (("old", layers[0] - layers[1]), ("new", layers[1] - layers[0])):
        if own and old.run.env_types and new.run.env_types:
            noun = "wrapper" if len(own) == 1 else "wrappers"
            yield f"Only the {which} run has the {noun} {_first_few(sorted(own))}."


def _findings_are(count: int) -> str:
    verb = "is" if count == 1 else "are"
    return f"{plural(count, 'finding')} {verb}"


def _count_changes(counts: list[CountChange]) -> str:
    first, *others = counts
    where = _WHERE[first.part].format(number=first.iteration)
    if first.part == "evaluation" and first.iteration is None:
        where = "In evaluation outside the iterations"
    clauses = [
        f"{first.count} went from {first.old} to {first.new}",
        *(f"{each.count} from {each.old} to {each.new}" for each in others),
    ]
    return f"{where}, {listed(clauses)}."


def _cause_by_law(comparison: Comparison, counts: list[CountChange]) -> str | None:
    keys = {key for change in counts for key in change.keys}
    blamed = [each for each in comparison.settings if each.key in keys]
    by_lengths = any(change.by_lengths for change in counts)
    if blamed:
        account = "accounts" if len(blamed) == 1 else "account"
        also = f", together with {_lengths(comparison)}" if by_lengths else ""
        return f"{_from_to(blamed)} {account} for it{also}."
    if not by_lengths:
        return None
    old, new = (
        {each.time_limit.steps for each in run.law_check.run.env_types if each.time_limit}
        for run in (comparison.old, comparison.new)
    )
    if len(old) == len(new) == 1 and old != new:
        limits = f"The time limit went from {min(old)} to {min(new)}"
        return f"{limits}, and {_lengths(comparison)} account for it."
    if comparison.settings:
        return f"By the law, {_lengths(comparison)} account for it, and no setting does."
    return (
        f"No {_name_compared_settings(comparison)} changed: {_lengths(comparison)} account for it."
    )


def _other_cause(comparison: Comparison, counts: list[CountChange], diff: Diff) -> str:
    old, new = comparison.old, comparison.new
    if any(change.count == "iterations" for change in counts):
        return "The iterations that both runs made have the same counts."
    if comparison.trainer_differs:
        before, after = (trainers.with_algorithm(each.summary.framework) for each in (old, new))
        return f"The trainer changed, from {before} to {after}."
    if runs := _runs_decided_by_clock(comparison):
        return f"The clock decides the counts of {runs}, so they vary from run to run."
    if comparison.status_differs or comparison.settings:
        return "The law names no setting for it."
    others = [*diff.versions, *(each for each in diff.run if each.key not in _NO_CAUSES)]
    noun = _name_compared_settings(comparison)
    if others:
        return f"No {noun} changed. The runs differ only in {_from_to(others)}."
    return f"The {noun}s and versions are the same, so look at the code, or at chance."


def _name_compared_settings(comparison: Comparison) -> str:
    return "unmasked setting" if _find_masked_keys(comparison) else "setting"


def _find_masked_keys(comparison: Comparison) -> list[str]:
    """Return the keys whose masked values are equal, although the real values may differ."""
    changed_keys = {change.key for change in comparison.settings}
    return [
        key
        for key, setting in comparison.new.law_check.run.trainer.settings.items()
        if key not in changed_keys and MASK in str(setting.value)
    ]


def _runs_decided_by_clock(comparison: Comparison) -> str | None:
    if comparison.old.law_check.clock_decided:
        return "both runs" if comparison.new.law_check.clock_decided else "the old run"
    return "the new run" if comparison.new.law_check.clock_decided else None


def _lengths(comparison: Comparison) -> str:
    both = [each.law_check.timeline.training_lengths for each in (comparison.old, comparison.new)]
    old, new = ("endless" if each.mean is None else number(each.mean) for each in both)
    if old == new:
        return "the episode lengths"
    mean = "mean " if any(each.min != each.max for each in both) else ""
    return f"the episode lengths ({mean}{old} to {new})"


def _remarks(comparison: Comparison) -> Iterator[str]:
    counts = [each for each in comparison.counts if each.count not in ENDED_BY]
    if not any(change.iteration for change in counts):
        return
    if masked_keys := _find_masked_keys(comparison):
        yield f"Masked, and so not compared: {_first_few(masked_keys)}."
    is_explained = any(change.keys or change.by_lengths for change in counts)
    for which, law_check in (("old", comparison.old.law_check), ("new", comparison.new.law_check)):
        if law_check.state == "disagrees":
            yield f"The law does not give the {which} run's counts, so no setting is blamed."
        elif not is_explained and (causes := turns.causes(law_check)):
            yield f"In the {which} run: {causes}."
        elif not is_explained and law_check.prediction and law_check.drivers:
            yield f"In the {which} run, {law_check.because} ({law_check.drivers[0].key})."
    if any(change.by_lengths for change in counts):
        yield from _why_lengths_differ(comparison)


def _why_lengths_differ(comparison: Comparison) -> Iterator[str]:
    suspects, confirmed_keys = comparison.keys_that_may_set_lengths(), comparison.confirmed_keys()
    if confirmed := [key for key in suspects if key in confirmed_keys]:
        yield f"A rerun showed that the episode length follows {_first_few(confirmed)}."
    elif suspects:
        yield f"The law cannot tell whether {_first_few(suspects)} changed the episode lengths."
    elif not all(
        each.law_check.episode_model.is_fixed for each in (comparison.old, comparison.new)
    ):
        yield "Episode lengths can differ by chance. For a baseline, trace both runs with --seed."


def _from_to(changed: Sequence[Change]) -> str:
    return _first_few([f"{each.key} ({each.old} to {each.new})" for each in changed])


def _first_few(names: list[str]) -> str:
    if len(names) > _MOST_NAMED:
        names = [*names[:_MOST_NAMED], f"{len(names) - _MOST_NAMED} more"]
    return listed(names)

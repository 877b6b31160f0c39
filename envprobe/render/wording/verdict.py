"""Says whether a check passed."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from envprobe.model.summary import SEVERITIES, Summary
from envprobe.model.trace import WHOLE_RUN_STATUSES
from envprobe.model.words import listed, plural
from envprobe.render.wording import phrases

_MOST_NAMED_RULES = 2


def ended_early(summary: Summary) -> bool:
    """True if the run crashed, hit a limit or was interrupted."""
    return summary.status not in WHOLE_RUN_STATUSES


def fails_unexplained(summary: Summary) -> bool:
    """True if the check failed, and neither a finding nor the run's end would show that."""
    is_explained = ended_early(summary) or any(finding.fails for finding in summary.findings)
    return summary.passed is False and not is_explained


def of_target(summary: Summary) -> str | None:
    """As in "Failed, with 1 error." None if nothing was checked."""
    if summary.passed is None:
        return None
    counts = Counter(finding.severity for finding in summary.findings)
    found = [plural(counts[severity], severity) for severity in SEVERITIES if counts[severity]]
    if ended_early(summary):
        found.insert(0, "an unfinished run")
    word = "Passed" if summary.passed else "Failed"
    if summary.external_connections and fails_unexplained(summary):
        word = "Incomplete"
    verdict = f"{word}, with {listed(found)}." if found else f"{word}."
    unchecked = [each.rule for each in summary.not_checked or []]
    unchecked += [each.rule for each in summary.audit or [] if each.verdict == "not_checked"]
    if unchecked:
        others = len(unchecked) - _MOST_NAMED_RULES
        named = [*unchecked[:_MOST_NAMED_RULES], f"{others} more"] if others > 1 else unchecked
        verdict += f" Not checked: {listed(named)}."
    return verdict


def with_rules(summary: Summary) -> str | None:
    """As in "Failed: seed-ignored.", for the start of a Report's repr."""
    failed = dict.fromkeys(finding.rule for finding in summary.findings if finding.fails)
    return f"Failed: {', '.join(failed)}." if failed else of_target(summary)


def of_all_targets(summaries: Sequence[Summary]) -> str | None:
    """Name the targets that failed. None if nothing was checked."""
    if all(summary.passed is None for summary in summaries):
        return None
    names = phrases.target_names(summaries)
    failed = [name for name, each in zip(names, summaries, strict=True) if each.passed is False]
    if not failed:
        return f"All {len(summaries)} targets passed."
    return f"{len(failed)} of {plural(len(summaries), 'target')} failed: {', '.join(failed)}"

"""The notes at the end of a report: how far its counts can be trusted, and what to try next."""

from __future__ import annotations

import re
from collections.abc import Iterator

from envprobe import frameworks
from envprobe.analysis import periods
from envprobe.analysis.lawcheck import LawCheck
from envprobe.model.summary import Summary
from envprobe.model.trace import ROWS_OF_ONE_ITERATION, Run
from envprobe.model.words import listed, plural, sentence
from envprobe.render.wording import audit, files, phrases, side_effects

# A trace holds its notes as plain text, so only their words tell what kind they are.
_SOMETHING_FAILED = re.compile(
    r"could not|cannot|not (been )?(seen|probed|put back)|did not finish|Probes skipped|"
    r"lack of time|stopped at|Moved aside",
    re.IGNORECASE,
)


def from_analysis(law_check: LawCheck) -> Iterator[str]:
    """The notes that follow from the events and the law, beside those that the run left."""
    run, timeline = law_check.run, law_check.timeline
    if episodes := timeline.by_period.counts(periods.ALL_EVALUATION).episodes:
        lengths = phrases.lengths(timeline.by_period.lengths(periods.ALL_EVALUATION))
        returns = phrases.returns(timeline.by_period.returns(periods.ALL_EVALUATION)) or "no number"
        yield f"Evaluation's {plural(episodes, 'episode')}: length {lengths}; return {returns}."
    if resets := timeline.inferred_resets:
        were = "was" if resets == 1 else "were"
        yield f"{plural(resets, 'reset')} inside a batched env {were} inferred from its done flags."
    if episodes := timeline.episodes_without_start:
        yield (
            f"{plural(episodes, 'episode')} began with no counted reset, as in a copy or an env "
            "that resets itself. Only recorded steps count in the lengths."
        )
    if any(record.merged > 1 for record in run.iterations):
        yield (
            f"After iteration {ROWS_OF_ONE_ITERATION}, several share a row. Only those before it "
            "are in the answer."
        )
    if run.status == "predicted":
        played = plural(timeline.length_counts.total(), "episode")
        if timeline.totals.steps:
            yield f"Nothing was trained (--predict). Lengths are from {played} with random actions."
        else:
            yield "Nothing was trained (--predict). No env ran."
    elif run.no_learn:
        clock = " The clock gives more steps without them." if law_check.state == "clock" else ""
        yield f"Gradient updates were skipped (--no-learn).{clock}"
    if law_check.law is not None and (note := _untested_version(run)):
        yield note


def shown(summary: Summary) -> list[str]:
    """The notes for people."""
    return [*_first(summary), *summary.notes, *audit.passed(summary)]


def doubts(summary: Summary) -> list[str]:
    """Those that no report may leave out: on what was not seen, and on the user's files."""
    return [*_first(summary), *filter(_SOMETHING_FAILED.search, summary.notes)]


def _first(summary: Summary) -> list[str]:
    """On the audit, on blind spots, on restored files, and on probes."""
    blind_spots = [
        f"envprobe could not fully read {each.object}: {sentence(each.reason)} Its steps or "
        "episode ends are not in the counts, or are not counted for certain."
        for each in summary.blind_spots or []
    ]
    restored = files.restored(summary.restored_files or [])
    audited = [*phrases.present(audit.totals(summary)), *audit.not_checked(summary)]
    return [*audited, *blind_spots, *phrases.present(restored), *_not_checked(summary)]


def _not_checked(summary: Summary) -> list[str]:
    rules_by_reason: dict[str, list[str]] = {}
    for each in summary.not_checked or []:
        if each.reason != side_effects.EXTERNAL_RUN:  # the note on its connections says so
            rules_by_reason.setdefault(each.reason, []).append(each.rule)
    return [
        f"{sentence(reason)} So these were not checked in full: {', '.join(rules)}."
        for reason, rules in rules_by_reason.items()
    ]


def next_step(summary: Summary) -> str | None:
    """Point to --want, where it could help."""
    if summary.suggestion or summary.status != "complete" or not summary.explanation.drivers:
        return None
    if summary.external_connections:  # --want needs a rerun
        return None
    if (summary.command or "").startswith("envprobe run "):  # which has no --want
        return None
    framework = frameworks.named(summary.framework.name)
    if summary.explanation.law in ("none", "disagrees") or (
        framework and not framework.suggests_want
    ):
        return None
    if summary.iterations and summary.iterations[0].resets == 1:
        return None
    return "For another count, add --want resets=1 (or steps=N, episodes=N)."


def _untested_version(run: Run) -> str | None:
    framework = frameworks.named(run.trainer.framework)
    if framework is None or not (framework.distributions and framework.tested_versions):
        return None
    package, tested = framework.distributions[0], framework.tested_versions
    version = run.versions.get(package)
    if not version or any(version.startswith(f"{each}.") for each in tested):
        return None
    return f"The law was tested with {package} {listed(tested)}, and this is {version}."

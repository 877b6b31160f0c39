"""What a report adds to a rule's own words: where and how often the finding was seen."""

from __future__ import annotations

from dataclasses import dataclass

from envprobe.model.summary import Finding, InstanceSummary, Summary
from envprobe.model.words import place
from envprobe.render.wording import phrases


@dataclass(frozen=True)
class WordedFinding:
    """A finding with the sentences that go with it. Those that it lacks are empty."""

    finding: Finding
    where: str  # the file and the line
    seen: str
    effect: str
    fix: str

    @property
    def sentences(self) -> list[str]:
        """The message, and all that follows it."""
        return phrases.present(self.finding.message, self.seen, self.effect, self.fix)


def worded(summary: Summary) -> list[WordedFinding]:
    """The report's findings, in their order."""
    return [
        WordedFinding(
            finding=finding,
            where=place(finding.file, finding.line),
            seen=_seen(finding, summary.instances),
            effect=finding.effect or "",
            fix=f"Fix: {finding.fix}" if finding.fix else "",
        )
        for finding in summary.findings
    ]


def _seen(finding: Finding, instances: list[InstanceSummary]) -> str:
    first = ", ".join(_first_place(finding, instances))
    if finding.count > 1 and first:
        return f"Seen {finding.count} times, first in {first}."
    if finding.count > 1:
        return f"Seen {finding.count} times."
    return f"Seen in {first}." if first else ""


def _first_place(finding: Finding, instances: list[InstanceSummary]) -> list[str]:
    """Only what the message does not say already."""
    parts = []
    if len(instances) > 1 and finding.instance is not None and finding.instance < len(instances):
        parts.append(phrases.instance_name(instances[finding.instance]))
    if finding.episode is not None and f"episode {finding.episode}" not in finding.message:
        parts.append(f"episode {finding.episode}")
        if finding.step is not None:
            parts.append(f"step {finding.step}" if finding.step else "reset")
    return parts

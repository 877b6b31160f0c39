"""Applies the rules to a trace: gathers, folds and ranks the findings, and gives the verdict."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Iterator

from envprobe.analysis import trainer_counts
from envprobe.analysis.analyser import Analysis
from envprobe.model.summary import SEVERITIES, Finding, Summary
from envprobe.model.trace import WHOLE_RUN_STATUSES, Evidence, Gate, Run
from envprobe.rules import evidence
from envprobe.rules.catalog import RULES
from envprobe.rules.rule import Fault

_LONGEST_MESSAGE = 600
_RANKS = {name: rank for rank, name in enumerate(RULES)}


def add_findings(summary: Summary, analysis: Analysis) -> None:
    """Fill in the summary's findings and, if the run has a gate, whether it passed."""
    run, history = analysis.run, analysis.history
    found = list(_from_evidence(run))
    found += _from_trace(analysis, with_evidence={finding.rule for finding in found})
    if not history.whole:
        later = ", and at samples of the later calls" if run.is_watched else ""
        summary.notes.append(f"The rules looked at the first {history.events} events{later}.")
    summary.findings = _fold(found)
    if run.gate is not None:
        _apply_gate(summary, run, run.gate)
    for finding in summary.findings:
        rule = RULES[finding.rule]
        finding.effect = finding.effect or rule.effect
        finding.fix = finding.fix or rule.fix
    summary.findings.sort(key=lambda finding: (_severity_rank(finding), _RANKS[finding.rule]))


def ran_to_a_verdict(summary: Summary, run: Run) -> bool:
    """True if the run was whole, or `check` has a finding that accounts for its breaking off."""
    if run.skipped_as_external:
        return False
    if summary.status in WHOLE_RUN_STATUSES:
        return True
    if run.gate is None or not run.gate.check or summary.status == "interrupted":
        return False
    if summary.status == "crashed":
        errors = [finding for finding in summary.findings if finding.severity == "error"]
        return any(RULES[finding.rule].explains_crash for finding in errors)
    serious = [finding for finding in summary.findings if finding.severity != "note"]
    return any(RULES[finding.rule].explains_stall for finding in serious)


def with_worded_evidence(run: Run) -> Run:
    """The run as it is saved: each piece of evidence has its message and its severity.

    Those two are all that the first release reads, and a later one may not know the case.
    """
    return dataclasses.replace(run, evidence=[_worded(piece) for piece in run.evidence])


def _worded(piece: Evidence) -> Evidence:
    rule = RULES.get(piece.rule)
    message = None if rule is None else evidence.message_of(piece, rule)
    if rule is None or message is None:
        return piece
    words = {"message": message, "severity": evidence.severity_of(piece, rule)}
    return dataclasses.replace(piece, details=piece.details | words)


def _from_evidence(run: Run) -> Iterator[Finding]:
    """The findings of the detectors that ran in the user's processes."""
    for piece in run.evidence:
        rule = RULES.get(piece.rule)  # another version of envprobe may have other rules
        if rule is None or not rule.accepts(piece, run):
            continue
        message = evidence.message_of(piece, rule)
        if message is None:
            continue
        severity = evidence.severity_of(piece, rule)
        finding = Finding(rule.name, severity, message[:_LONGEST_MESSAGE], piece.file, piece.line)
        if piece.instance is not None and 0 <= piece.instance < len(run.instances):
            finding.instance = piece.instance
            finding.episode, finding.step = evidence.position_of(piece)
        rule.adjust(finding, run)
        yield finding


def _from_trace(analysis: Analysis, with_evidence: set[str]) -> Iterator[Finding]:
    is_incomplete = trainer_counts.is_record_incomplete(analysis.check)
    for rule in RULES.values():
        lacks_events = is_incomplete and rule.needs_complete_record
        if with_evidence.isdisjoint(rule.superseded_by) and not lacks_events:
            yield from map(_to_finding, rule.on_trace(analysis))


def _to_finding(fault: Fault) -> Finding:
    return Finding(
        rule=fault.rule.name,
        severity=fault.severity,
        message=fault.message,
        file=fault.site.file,
        line=fault.site.line,
        fix=fault.fix,
        count=fault.count,
        instance=fault.instance,
        episode=fault.episode,
    )


def _fold(found: Iterable[Finding]) -> list[Finding]:
    """Keep one finding for each rule, the first of the highest severity, and count the rest."""
    kept: dict[tuple[str, str | None], Finding] = {}
    for finding in sorted(found, key=_severity_rank):
        message = finding.message if RULES[finding.rule].one_finding_per_message else None
        first = kept.setdefault((finding.rule, message), finding)
        if first is not finding:
            first.count += 1
    return list(kept.values())


def _severity_rank(finding: Finding) -> int:
    return SEVERITIES.index(finding.severity)


def _apply_gate(summary: Summary, run: Run, gate: Gate) -> None:
    """Keep the findings that were asked for, mark those that fail, and set `passed`."""
    selected = set(gate.select or RULES) - set(gate.ignore)
    failing = ("error", "warning") if gate.strict else ("error",)
    summary.findings = [finding for finding in summary.findings if finding.rule in selected]
    if run.not_checked is not None:
        found = {finding.rule for finding in summary.findings if finding.severity != "note"}
        summary.not_checked = [each for each in run.not_checked if each.rule in selected - found]
    for finding in summary.findings:
        finding.fails = gate.check and not gate.exit_zero and finding.severity in failing
    # A warning may account for a run that hit its limit. The run has failed all the same.
    run_passes = ran_to_a_verdict(summary, run) and (
        gate.exit_zero or summary.status in WHOLE_RUN_STATUSES
    )
    for rule in RULES.values():
        for fault in rule.on_summary(summary, gate):
            summary.findings.append(dataclasses.replace(_to_finding(fault), fails=True))
    summary.passed = run_passes and not any(finding.fails for finding in summary.findings)

"""Says what the audit has tested. Its failures are findings."""

from __future__ import annotations

from collections import Counter

from envprobe.model.summary import Summary
from envprobe.model.words import listed, plural, sentence

START = "Audit: "
_WORDS = {"failed": "failed", "passed": "passed", "not_checked": "not checked"}


def totals(summary: Summary) -> str | None:
    """As in "Audit: 1 rule failed and 6 passed." None without --audit."""
    counts: Counter[str] = Counter(each.verdict for each in summary.audit or [])
    found = [(counts[verdict], word) for verdict, word in _WORDS.items() if counts[verdict]]
    if not found:
        return None
    (first, word), *others = found
    parts = [f"{plural(first, 'rule')} {word}", *(f"{count} {word}" for count, word in others)]
    return f"{START}{listed(parts)}."


def not_checked(summary: Summary) -> list[str]:
    """A sentence for each reason."""
    rules_by_reason: dict[str, list[str]] = {}
    for each in summary.audit or []:
        if each.verdict == "not_checked":
            rules_by_reason.setdefault(each.reason, []).append(each.rule)
    return [
        f"{sentence(reason)} Not audited: {_named(rules, summary)}."
        for reason, rules in rules_by_reason.items()
    ]


def passed(summary: Summary) -> list[str]:
    """A sentence for each rule that has passed."""
    verdicts = (each for each in summary.audit or [] if each.verdict == "passed")
    return [f"Passed {each.rule}: {each.reason}" for each in verdicts]


def _named(rules: list[str], summary: Summary) -> str:
    return "any rule" if len(rules) == len(summary.audit or []) else ", ".join(rules)

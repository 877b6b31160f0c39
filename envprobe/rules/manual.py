"""The rules' text, for `envprobe rules` and for docs/rules.md."""

from __future__ import annotations

import textwrap

from envprobe.rules.catalog import GROUPS, RULES
from envprobe.rules.rule import Rule

_WIDTH = 80
_MARKDOWN_WIDTH = 100
_INTRODUCTION = """\
# Rules

An **error** is certain, a **warning** is likely, and a **note** is for information. The tables
give each rule's highest severity. `envprobe trace` applies the rules that it can see without
calling the env, and `envprobe check` adds those that need [probes](ci.md). The rules on the learner
need [`--audit`](audit.md).

`envprobe rules NAME` shows the same text, and `envprobe rules --markdown` writes this page."""


def _commands(rule: Rule) -> str:
    if rule.needs_audit:
        return "--audit"
    return "check" if rule.needs_probes else "trace, check"


def _sections(rule: Rule) -> dict[str, str]:
    return {"Detection": rule.detection, "Effect": rule.effect, "Fix": rule.fix}


def listing() -> str:
    """Every rule's name, severity and title, by group."""
    width = max(map(len, RULES))
    lines = []
    for title, rules in GROUPS.items():
        lines.append(title)
        for rule in rules:
            start = f"  {rule.name:<{width}}  {rule.severity:<7}  "
            lines += textwrap.wrap(
                rule.title, _WIDTH, initial_indent=start, subsequent_indent=" " * len(start)
            )
        lines.append("")
    return "\n".join([*lines, "For one rule in full:  envprobe rules NAME"])


def explanation(rule: Rule) -> str:
    """One rule in full, as plain text."""
    paragraphs = [
        f"{rule.name} ({rule.severity}; {_commands(rule)})",
        f"{rule.title}.",
        *(f"{heading}: {text}" for heading, text in _sections(rule).items()),
    ]
    return "\n\n".join(textwrap.fill(each, _WIDTH, break_on_hyphens=False) for each in paragraphs)


def markdown(only: Rule | None = None) -> str:
    """The page docs/rules.md, or the entry of one rule in it."""
    if only is not None:
        return _entry(only)
    blocks = [_INTRODUCTION]
    for title, rules in GROUPS.items():
        rows = [
            f"| [{rule.name}](#{rule.name}) | {rule.severity} | {_commands(rule)} |"
            for rule in rules
        ]
        table = "\n".join(["| Rule | Severity | Seen by |", "|---|---|---|", *rows])
        blocks += [f"## {title}", table, *map(_entry, rules)]
    return "\n\n".join(blocks)


def _entry(rule: Rule) -> str:
    items = [
        textwrap.fill(
            f"- **{heading}.** {text}",
            _MARKDOWN_WIDTH,
            subsequent_indent="  ",
            break_on_hyphens=False,
        )
        for heading, text in _sections(rule).items()
    ]
    # Markdown would read the underscores of __all__ and __init__ as emphasis.
    return f"### {rule.name}\n\n" + "\n".join([f"{rule.title}.\n", *items]).replace("__", r"\_\_")

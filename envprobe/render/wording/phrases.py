"""Names and short phrases that several parts of a report share."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterable

from envprobe.model.summary import Cause, Endings, InstanceSummary, Lengths, Summary
from envprobe.model.trace import Returns, Setting
from envprobe.model.words import amount_of, number, plural

CAUSES: dict[Cause, str] = {
    "first_use": "first use",
    "episode_ended": "episode ended",
    "pre_check": "the framework's pre-check",
    "new_round": "new sampling round",
    "evaluation": "evaluation",
    "user": "your own call",
    "trainer": "the trainer's own call",
}


def capitalised(text: str) -> str:
    """The text with a capital first letter. Unlike str.capitalize, this keeps the other ones."""
    return text[:1].upper() + text[1:]


def present(*parts: str | None) -> list[str]:
    """The parts that are neither None nor empty."""
    return [part for part in parts if part]


def amount(count: int, count_name: str) -> str:
    """A count with its name, which is given in the plural: "1 step" for 1 and "steps"."""
    return plural(count, count_name.removesuffix("s"))


def lengths(episode_lengths: Lengths) -> str:
    """One length, or a range with its mean. Empty if no episode ended."""
    if episode_lengths.min is None or episode_lengths.mean is None:
        return ""
    if episode_lengths.min == episode_lengths.max:
        return str(episode_lengths.min)
    return f"{episode_lengths.min}-{episode_lengths.max}, mean {number(episode_lengths.mean)}"


def returns(spread: Returns) -> str:
    """One return, or a range with its mean. Empty if there is none."""
    if spread.min is None or spread.mean is None or spread.max is None:
        return ""
    low, mean, high = map(amount_of, (spread.min, spread.mean, spread.max))
    return low if low == high else f"{low} to {high}, mean {mean}"


def endings(ended_by: Endings, always_count: bool = False) -> str:
    """How episodes ended. A flag that ended them all needs no count."""
    counts = {
        "terminated": ended_by.terminated,
        "truncated": ended_by.truncated,
        "both flags": ended_by.both,
    }
    seen = [name for name, count in counts.items() if count]
    if len(seen) == 1 and not always_count:
        return seen[0]
    return ", ".join(f"{counts[name]} {name}" for name in seen)


def setting_value(value: object) -> str:
    """Text as it is, and any other value as JSON."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def as_typed(setting: Setting) -> str | None:
    """The program's own option that gave the setting, as in "--n-steps 20"."""
    return setting.typed_as and f"{setting.typed_as}{setting_value(setting.value)}"


def instance_name(instance: InstanceSummary) -> str:
    """As in "env 3" or "evaluation runner 1, env 0"."""
    name = f"env {instance.slot}"
    if instance.runner:
        name = f"runner {instance.runner}, {name}"
    return f"evaluation {name}" if instance.evaluation else name


def instance_label(instance: InstanceSummary) -> str:
    """The instance's name, marked if it is an outlier."""
    name = instance_name(instance)
    return f"{name} (outlier)" if instance.outlier else name


def target(summary: Summary) -> str:
    """The name of what was run."""
    return summary.target or "the env"


def target_names(summaries: Iterable[Summary]) -> list[str]:
    """A different name for each report's target."""
    return made_distinct(target(summary) for summary in summaries)


def made_distinct(names: Iterable[str]) -> list[str]:
    """The names, with a number after each repeat: "a", "b", "a (2)"."""
    seen: Counter[str] = Counter()
    distinct = []
    for name in names:
        seen[name] += 1
        distinct.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return distinct

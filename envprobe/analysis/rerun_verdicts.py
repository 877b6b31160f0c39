"""Notes what a rerun measured, and judges the experiment that it belongs to."""

from __future__ import annotations

from envprobe.analysis.lawcheck import LawCheck
from envprobe.model.trace import CountName, Counts, Experiment, Rerun, Verdict

# Where several counts could show a key's effect, the first of these is used.
_CLEAREST_FIRST: tuple[CountName, ...] = ("steps", "resets", "episodes")


def record(rerun: Rerun, law_check: LawCheck) -> None:
    """Fill in what the rerun did. `law_check` is the rerun's own."""
    numbers = range(1, len(law_check.finished) + 1)
    rerun.measured = [law_check.timeline.counts(number, rerun.evaluation) for number in numbers]
    rerun.longest_episode = law_check.timeline.training_lengths.max
    rerun.obeys_law = law_check.state in ("agrees", "clock")
    rerun.failure = law_check.run.failure


def judge(experiment: Experiment, law_check: LawCheck) -> Verdict:
    """Whether the reruns showed the effect that was predicted. `law_check` is the traced run's."""
    treatment = experiment.treatment
    reruns = [treatment, experiment.control] if experiment.control else [treatment]
    if any(rerun.failure or not rerun.measured for rerun in reruns):
        return "inconclusive"
    if treatment.expected_longest is not None:
        return _judge_length(treatment, law_check)
    if not all(rerun.obeys_law for rerun in reruns):
        return "refuted"
    name = separating_count(treatment, exactly(baseline(experiment, law_check)))
    if name is None:
        return "inconclusive"
    low, high = getattr(treatment.low, name), getattr(treatment.high, name)
    return "confirmed" if low <= getattr(treatment.measured[0], name) <= high else "inconclusive"


def baseline(experiment: Experiment, law_check: LawCheck) -> Counts:
    """The first iteration without the change: the control's, or else the traced run's."""
    if experiment.control and experiment.control.measured:
        return experiment.control.measured[0]
    return law_check.timeline.counts(1, experiment.treatment.evaluation)


def exactly(counts: Counts) -> Rerun:
    """Measured counts in the form of a forecast, to compare with one."""
    return Rerun({}, low=counts, high=counts)


def separating_count(one: Rerun, other: Rerun) -> CountName | None:
    """A count that tells two reruns apart, since its predicted ranges do not overlap."""
    if not (one.low and one.high and other.low and other.high):
        return None
    for name in _CLEAREST_FIRST:
        one_is_lower = getattr(one.high, name) < getattr(other.low, name)
        other_is_lower = getattr(other.high, name) < getattr(one.low, name)
        if one_is_lower or other_is_lower:
            return name
    return None


def changed_count(before: Counts, after: Counts) -> CountName:
    """The count that best shows a difference. If none differs, the steps."""
    changed = (name for name in _CLEAREST_FIRST if getattr(before, name) != getattr(after, name))
    return next(changed, "steps")


def _judge_length(treatment: Rerun, law_check: LawCheck) -> Verdict:
    if treatment.longest_episode == treatment.expected_longest:
        return "confirmed"
    if treatment.longest_episode == law_check.timeline.training_lengths.max:
        return "refuted"
    return "inconclusive"

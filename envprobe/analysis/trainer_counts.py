"""Compares a trainer's own step and episode counts with the recorded ones."""

from __future__ import annotations

from dataclasses import dataclass

from envprobe import frameworks
from envprobe.analysis.lawcheck import LawCheck
from envprobe.model.trace import BlindSpot, CountName
from envprobe.model.words import plural


@dataclass(frozen=True)
class CountComparison:
    """One count of a trainer and the recorded one, summed over the same finished iterations."""

    framework_name: str
    count_name: CountName
    trainer_count: int
    recorded_count: int
    cause: str | None  # a clause that accounts for a difference

    @property
    def is_equal(self) -> bool:
        """Whether the two counts agree."""
        return self.trainer_count == self.recorded_count


def compare_count(law_check: LawCheck, count_name: CountName) -> CountComparison | None:
    """Compare the "steps" or the "episodes". Return None if the trainer has no such count."""
    pairs = _get_count_pairs(law_check, count_name)
    if not pairs:
        return None
    trainer_count, recorded_count = map(sum, zip(*pairs, strict=True))
    cause = None
    if trainer_count != recorded_count:
        cause = _find_cause(law_check, count_name, trainer_count < recorded_count)
    framework_name = law_check.run.trainer.framework
    return CountComparison(framework_name, count_name, trainer_count, recorded_count, cause)


def find_unexplained_mismatches(law_check: LawCheck) -> list[CountComparison]:
    """Return, for each trainer of the run, the counts that differ with no cause shown."""
    mismatches = []
    for trainer_check in [turn.check for turn in law_check.turns] or [law_check]:
        steps = compare_count(trainer_check, "steps")
        if steps is not None and steps.cause is not None:  # those steps may have ended episodes
            continue
        mismatches += [
            comparison
            for comparison in (steps, compare_count(trainer_check, "episodes"))
            if comparison is not None and not comparison.is_equal and comparison.cause is None
        ]
    return mismatches


def is_record_incomplete(law_check: LawCheck) -> bool:
    """Return whether a trainer counted other steps, or more episodes, than were recorded for it."""
    mismatches = find_unexplained_mismatches(law_check)
    return any(
        mismatch.count_name == "steps" or mismatch.trainer_count > mismatch.recorded_count
        for mismatch in mismatches
    )


def create_blind_spots(law_check: LawCheck) -> list[BlindSpot]:
    """Return a blind spot for each framework that has an unexplained mismatch."""
    blind_spots: dict[str, BlindSpot] = {}
    for mismatch in find_unexplained_mismatches(law_check):
        title = frameworks.title_in_sentence(mismatch.framework_name)
        count = plural(mismatch.trainer_count, mismatch.count_name.removesuffix("s"))
        reason = (
            f"it counts {count} where envprobe recorded {mismatch.recorded_count}, and no cause "
            "was found"
        )
        blind_spots.setdefault(title, BlindSpot(title, reason))
    return list(blind_spots.values())


def _get_count_pairs(law_check: LawCheck, count_name: CountName) -> list[tuple[int, int]]:
    """Return the trainer's count and the recorded one of each finished iteration that has both."""
    records = (record for record in law_check.run.iterations if record.seconds is not None)
    pairs = [
        (int(record.reported[count_name]), getattr(recorded, count_name))
        for record, recorded in zip(records, law_check.finished, strict=False)
        if count_name in record.reported
    ]
    if pairs or count_name != "steps" or law_check.state != "disagrees":
        return pairs
    # A trainer that reports no count goes by its settings, which the sampling model evaluates.
    predictions = law_check.prediction.iterations if law_check.prediction else []
    return [
        (predicted.steps, recorded.steps)
        for predicted, recorded in zip(predictions, law_check.finished, strict=False)
    ]


def _find_cause(law_check: LawCheck, count_name: CountName, is_lower: bool) -> str | None:
    """`is_lower` is whether the trainer's count is below the recorded one."""
    law, run = law_check.law, law_check.run
    if run.dropped_events and not is_lower:
        return "envprobe could not write some events"
    if law is None:
        return None
    if cause := law.why_reported_steps_differ(law.values):
        return cause
    if not is_lower:
        return None
    if count_name == "episodes":
        return law.explain_omitted_episodes()
    return law.why_steps_were_lost(run)

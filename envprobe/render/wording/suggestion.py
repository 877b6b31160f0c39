"""The answer to --want, as it is shown and saved."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from envprobe.analysis.want import Solution, first_miss
from envprobe.model.trace import Counts, Rerun, Suggestion
from envprobe.model.words import listed, plural
from envprobe.render.wording.phrases import amount

PREDICTED_ONLY = "Predicted only: without --predict, a rerun verifies it."


def suggestion(solution: Solution) -> Suggestion:
    """The suggestion as the law predicts it, before any rerun."""
    return Suggestion(
        wanted=solution.wanted,
        settings=solution.best.changes if solution.best else {},
        found=solution.result in ("already_met", "found"),
        verified=solution.result == "already_met",
        measured=solution.measured,
        line=solution.paste_line,
        message=_message(solution),
        side_effects=list(_side_effects(solution)),
    )


def on_rerun(wanted: dict[str, int], rerun: Rerun) -> str:
    """Say whether the rerun of a change that was found made the wanted counts."""
    if rerun.failure:
        return f"This should give {_amounts(wanted)}, but its rerun failed. {rerun.failure}"
    if missed := first_miss(rerun, wanted):
        return f"This should give {_amounts(wanted)}, but its rerun made {_some(missed, wanted)}."
    return f"A rerun with this change made {_amounts(wanted)} per iteration."


def _amounts(counts: dict[str, int]) -> str:
    return listed([amount(count, name) for name, count in counts.items()])


def _some(counts: Counts, names: Iterable[str]) -> str:
    return _amounts({name: getattr(counts, name) for name in names})


def _message(solution: Solution) -> str:
    match solution.result:
        case "found":  # the rerun has the last word
            return ""
        case "already_met":
            return f"The run already makes {_amounts(solution.wanted)} per iteration."
        case "no_law":
            return "No law accounts for this run, so there is none to solve."
        case "clock_decides":
            return "No change that envprobe knows takes the counts away from the clock."
        case "needs_code_edit":
            return f"To get that, edit {listed(solution.keys_in_code, 'or')} in your code."
    return _only_the_nearest(solution)


def _only_the_nearest(solution: Solution) -> str:
    assert solution.best is not None
    prediction = solution.best.prediction
    if solution.result == "zero_steps_wanted":
        reason = "every iteration samples at least once"
    elif solution.result == "lengths_unknown":
        reason = "no episode was seen to end, so their length is not known"
    else:
        reason = f"at best, {prediction.because}"
    wanted, nearest = _amounts(solution.wanted), _some(prediction.iterations[0], solution.wanted)
    return f"Nothing gives {wanted} per iteration: {reason}. The nearest is {nearest}."


def _side_effects(solution: Solution) -> Iterator[str]:
    if update := solution.first_update:
        yield f"The first update moves from iteration {update.old} to {update.new}."
    if steps := solution.steps:
        yield f"An iteration makes {plural(steps.new, 'step')} instead of {steps.old}."
    if solution.best and solution.result == "found":
        first, second, *_ = solution.best.prediction.iterations
        if not solution.best.is_certain:
            yield "Episode lengths vary, so other iterations may give other counts."
        elif not solution.best.is_steady and second.steps != first.steps:
            later = plural(second.steps, "step")
            yield f"Later iterations give other counts: the second has {later}."
        elif not solution.best.is_steady:
            yield "Later iterations give other counts, as episodes run across their bounds."

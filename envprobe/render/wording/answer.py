"""The report's first sentence."""

from __future__ import annotations

from envprobe.analysis.lawcheck import LawCheck
from envprobe.analysis.timeline import Timeline
from envprobe.model.words import number, plural, sentence
from envprobe.render.wording import turns
from envprobe.render.wording.explanation import obstacle_clause
from envprobe.render.wording.phrases import capitalised


def answer(law_check: LawCheck) -> str:
    """Say how many resets an iteration makes and why, or else what came in between."""
    run = law_check.run
    if run.status == "predicted":
        return _predicted(law_check)
    if not law_check.finished or run.failure:
        return _unfinished(law_check.timeline)
    resets = _span([counts.resets for counts in law_check.finished], "reset")
    when = "after the first step" if run.trainer.iteration_bound == "run" else "per iteration"
    episodes = _episodes(law_check.timeline)
    if causes := turns.causes(law_check):
        return f"{resets} {when}: {causes}; {episodes}."
    if law_check.prediction and (law_check.drivers or law_check.state == "agrees"):
        joint = "; " if ", " in law_check.because else ", and "
        return f"{resets} {when}: {law_check.because}{joint}{episodes}."
    steps = _span([counts.steps for counts in law_check.finished], "step")
    return f"{resets} {when}, in {steps}; {episodes}."


def _unfinished(timeline: Timeline) -> str:
    run, totals = timeline.run, timeline.totals
    made = f"{plural(totals.resets, 'reset')} and {plural(totals.steps, 'step')}"
    if run.failure is None and totals.steps and not timeline.training_instances:
        return f"No iteration ran. The script only evaluated, with {made}."
    if run.failure is None:
        return f"No iteration ran. The script made {made}."
    if not run.instances:
        return run.failure
    return f"{sentence(run.failure)} Until then it made {made}."


def _predicted(law_check: LawCheck) -> str:
    prediction, model = law_check.prediction, law_check.episode_model
    if prediction is None:
        if law_check.obstacle is None:
            return "Nothing can be predicted: there is no law for this trainer."
        return f"Nothing can be predicted: {obstacle_clause(law_check.obstacle)}."
    first = prediction.iterations[0]
    counts = plural(first.steps, "step")
    if model.knows_lengths:
        about = "" if model.is_fixed else "about "
        counts += f" and {about}{plural(first.resets, 'reset')}"
    if prediction.clock:
        counts = f"at least {counts}"
    return f"Predicted, not measured: {counts} per iteration. {capitalised(prediction.because)}."


def _span(counts: list[int], noun: str) -> str:
    low, high = min(counts), max(counts)
    return plural(low, noun) if low == high else f"{low} to {plural(high, noun)}"


def _episodes(timeline: Timeline) -> str:
    lengths = timeline.training_lengths
    if lengths.min is None or lengths.mean is None:
        return "no episode ended"
    if timeline.length_counts.total() == 1:
        return f"the one episode that ended lasted {plural(lengths.min, 'step')}"
    if lengths.min == lengths.max:
        return f"each of your episodes lasts {plural(lengths.min, 'step')}"
    return f"your episodes last {number(lengths.mean)} steps on average"

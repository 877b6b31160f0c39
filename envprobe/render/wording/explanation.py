"""The report's explanation: the drivers, their proofs, and remarks on the law."""

from __future__ import annotations

from collections.abc import Iterator

from envprobe.analysis.explain import DriverFacts, ExplanationFacts
from envprobe.analysis.lawcheck import LawCheck, Obstacle
from envprobe.analysis.trainer_counts import CountComparison
from envprobe.model.law import Prediction
from envprobe.model.summary import Driver, Explanation
from envprobe.model.trace import CountName, Experiment, Rerun
from envprobe.model.words import assignments, listed, plural
from envprobe.render.wording import phrases, trainers


def explanation(law_check: LawCheck, facts: ExplanationFacts) -> Explanation:
    """Put the check of the law into words."""
    settings = law_check.run.trainer.settings
    law_is_inferred = law_check.law is not None and law_check.law.inferred
    return Explanation(
        law=law_check.state,
        drivers=[_driver(each, law_is_inferred) for each in facts.drivers],
        inert_keys=facts.other_keys.inert,
        unknown_keys=[key for key, setting in settings.items() if setting.unknown],
        arithmetic=_arithmetic(law_check),
        remarks=list(_remarks(law_check, facts)),
    )


def obstacle_clause(obstacle: Obstacle) -> str:
    """Say why a law gave no prediction."""
    if obstacle.kind == "too_many_episodes":
        return "the run has too many episodes to work through"
    if obstacle.kind == "odd_setting":
        return f"a setting has a value that it does not cover ({obstacle.detail})"
    return obstacle.detail


def _arithmetic(law_check: LawCheck) -> str | None:
    if law_check.prediction is None or not law_check.drivers or law_check.clock_decided:
        return None
    arithmetic = law_check.prediction.arithmetic
    return f"{arithmetic}, as measured" if law_check.finished else arithmetic


def _driver(facts: DriverFacts, law_is_inferred: bool) -> Driver:
    term, setting, experiment = facts.term, facts.setting, facts.experiment
    verdict = experiment.verdict if experiment else "not_run"
    reason = term.reason if term else "sets the episode length"
    if law_is_inferred and verdict != "confirmed":
        reason = f"inferred: {reason}"
    return Driver(
        key=facts.key,
        value=term.value if term and term.value is not None else setting.value,
        origin="user" if setting.by_user else "default",
        verdict=verdict,
        reason=reason,
        source=setting.source,
        file=setting.file,
        line=setting.line,
        proof=_proof(experiment, facts.changed_count) if experiment else None,
        typed_as=phrases.as_typed(setting),
    )


def _proof(experiment: Experiment, name: CountName) -> str:
    key, treatment, control = experiment.key, experiment.treatment, experiment.control
    for rerun in (treatment, control):
        if rerun and rerun.failure:
            return f"the rerun failed: {rerun.failure}"
    if not treatment.measured or key not in treatment.changes:
        return "the rerun was not made"
    change = f"at {treatment.changes[key]}"
    if treatment.expected_longest is not None:
        return f"{change}, episodes lasted up to {plural(treatment.longest_episode or 0, 'step')}"
    measured = getattr(treatment.measured[0], name)
    proof = f"{change}, predicted {_predicted_range(treatment, name)} {name}, measured {measured}"
    if control and control.measured:
        control_change = f"at {control.changes[key]}" if key in control.changes else "unchanged"
        proof += f"; {control_change}, {getattr(control.measured[0], name)}"
    other_changes = {other: value for other, value in treatment.changes.items() if other != key}
    if other_changes:
        proof += f" (with {assignments(other_changes)})"
    return proof


def _predicted_range(rerun: Rerun, name: CountName) -> str:
    low, high = getattr(rerun.low, name, None), getattr(rerun.high, name, None)
    return str(low) if low == high else f"{low} to {high}"


def _remarks(law_check: LawCheck, facts: ExplanationFacts) -> Iterator[str]:
    if law_check.prediction is not None:
        yield from _on_measurement(law_check, facts, law_check.prediction)
        yield from _on_settings(law_check, facts, law_check.prediction)
    elif law_check.obstacle:
        yield f"The law gives no count here: {obstacle_clause(law_check.obstacle)}."
    elif law_check.finished:
        yield "envprobe has no law for this trainer, so it names no key for the steps."
    if facts.trainer_counts:
        yield _format_trainer_counts(facts.trainer_counts)
    if key := facts.untested_length_key:
        value = law_check.run.trainer.settings[key].value
        yield f"{key} = {value} may set the episode length; --confirm tests that."


def _on_measurement(
    law_check: LawCheck, facts: ExplanationFacts, prediction: Prediction
) -> Iterator[str]:
    """Say where the prediction and the measurement part ways."""
    if steps := facts.step_mismatch:
        yield (
            f"The law gives {plural(steps.predicted, 'step')} for iteration {steps.iteration}, but "
            f"{steps.measured} were measured. The measurement stands, and no key is blamed."
        )
    elif resets := facts.reset_mismatch:
        yield (
            f"The law gives these steps, but {plural(resets.predicted, 'reset')} in iteration "
            f"{resets.iteration}, not {resets.measured}: something else calls the envs."
        )
    elif law_check.clock_decided:
        fewest = plural(prediction.iterations[0].steps, "step")
        yield f"The counts depend on this machine's speed. Without the clock: {fewest}."
    elif law_check.state == "clock":
        yield f"These steps outlasted {prediction.clock}; a faster machine would make more."
    elif law_check.state == "unchecked" and law_check.run.status != "predicted":
        yield f"No iteration finished. By the law, {prediction.because}."


def _on_settings(
    law_check: LawCheck, facts: ExplanationFacts, prediction: Prediction
) -> Iterator[str]:
    if facts.step_range:
        steps = _predicted_range(facts.step_range, "steps")
        yield f"Episode lengths vary, so an iteration may make {steps} steps."
    if len(prediction.iterations) < len(law_check.finished) and not law_check.turns:
        yield f"The law was checked on the first {plural(len(prediction.iterations), 'iteration')}."
    yield from prediction.remarks
    if keys := law_check.drivers_in_code:
        yield f"No rerun can test {listed(keys)}: it takes an edit of your code."
    if keys := law_check.keys_whose_default_matters:
        yield f"The counts would differ with the default of {listed(keys)}."
    if keys := facts.other_keys.may_change_evaluation:
        yield f"{listed(keys)} did not decide training's steps, but can change evaluation's counts."
    if keys := facts.other_keys.may_change_episodes:
        yield (
            f"{listed(keys)} did not decide the steps, but can change the actions, and so when "
            "episodes end."
        )


def _format_trainer_counts(comparisons: list[CountComparison]) -> str:
    """Describe the first of `comparisons` whose counts differ, or else their agreement."""
    trainer = trainers.starting_sentence(comparisons[0].framework_name)
    mismatch = next((comparison for comparison in comparisons if not comparison.is_equal), None)
    if mismatch is None:
        count_names = listed([comparison.count_name for comparison in comparisons])
        return f"{trainer}'s own metrics give the same {count_names}."
    cause = mismatch.cause or "no cause was found"
    if mismatch.count_name == "steps":
        return (
            f"{trainer} reports {plural(mismatch.trainer_count, 'step')}, and the envs made "
            f"{mismatch.recorded_count}: {cause}."
        )
    return (
        f"{trainer} reports the same steps, but {plural(mismatch.trainer_count, 'episode')} for "
        f"the {mismatch.recorded_count} that ended: {cause}."
    )

"""Words the drivers that no law gives, and says which --iterations would show more."""

from __future__ import annotations

import math
from collections.abc import Iterator

from envprobe.analysis import other_drivers, periods
from envprobe.analysis.analyser import Analysis
from envprobe.analysis.other_drivers import LimitReached
from envprobe.model.summary import Driver, Explanation
from envprobe.model.trace import Setting
from envprobe.model.words import place, plural
from envprobe.render.wording import phrases

_LIMIT_KEY = "max_episode_steps"
_RESTARTS_TO_TELL = 3
# What to try, where nothing says how long an episode may last: the longer of these two.
_TIMES_LONGER = 10
_LONG_EPISODE = 1000  # steps


def add_to(explanation: Explanation, analysis: Analysis) -> None:
    """List them after the law's, unless it has named the same key."""
    named = {driver.key.rpartition(".")[2] for driver in explanation.drivers}
    new = [driver for driver in _drivers(analysis) if driver.key not in named]
    explanation.drivers += new
    keys = {driver.key for driver in new}
    guesses = tuple(f"{key} = " for key in keys)
    explanation.remarks = [each for each in explanation.remarks if not each.startswith(guesses)]
    explanation.inert_keys = [key for key in explanation.inert_keys if key not in keys]


def more_iterations(analysis: Analysis) -> Iterator[str]:
    """For each thing that the run was too short to show, the --iterations that would show it."""
    run, finished = analysis.run, analysis.check.finished
    was_stopped = run.status == "complete" and len(finished) == run.iterations_asked
    if not was_stopped or run.is_watched or run.trainer.iteration_bound == "run":
        return
    restarts = other_drivers.restarts(analysis)
    steps = sum(each.steps for each in finished)
    # More iterations end no episode if each start of training cuts it off.
    if steps and not any(each.episodes for each in finished) and not (restarts and restarts.resets):
        if needed := other_drivers.iterations_for_an_episode(analysis):
            yield f"No episode ended. --iterations {needed} reaches the time limit."
        else:
            steps_of_each = steps / len(analysis.timeline.training_instances)
            times = max(_TIMES_LONGER, math.ceil(_LONG_EPISODE / steps_of_each))
            yield f"No episode ended. Try --iterations {times * len(finished)}."
    schedule = analysis.evaluation_schedule
    has_evaluated = analysis.timeline.by_period.counts(periods.ALL_EVALUATION).steps > 0
    first = schedule.first_iteration if schedule and not has_evaluated else None
    if schedule and first and len(finished) < first <= (schedule.last_iteration or first):
        yield f"Evaluation runs {schedule.when}. --iterations {first} reaches it."
    if restarts and not run.later_trainers:
        where = place(restarts.setting.file, restarts.setting.line)
        yield (
            f"The loop at {where} starts training again and again, and each start resets the envs "
            f"({restarts.key}). --iterations {_iterations_for_restarts(analysis)} shows that."
        )


def _iterations_for_restarts(analysis: Analysis) -> int:
    law = analysis.check.law
    each_start = law.iterations_until_done() if law else None
    return (_RESTARTS_TO_TELL - 1) * (each_start or len(analysis.check.finished)) + 1


def _drivers(analysis: Analysis) -> Iterator[Driver]:
    settings = analysis.run.trainer.settings
    if reached := other_drivers.limit_reached(analysis):
        yield _limit_driver(reached, analysis)
    schedule = analysis.evaluation_schedule
    if (
        schedule
        and schedule.key
        and schedule.key in settings
        and analysis.timeline.has_evaluation_in_iterations
    ):
        yield _driver(schedule.key, settings[schedule.key], f"evaluation runs {schedule.when}")
    restarts = other_drivers.restarts(analysis)
    if restarts and restarts.resets:
        reason = f"each start of training resets the envs: {plural(restarts.resets, 'more reset')}"
        yield _driver(restarts.key, restarts.setting, reason)


def _limit_driver(reached: LimitReached, analysis: Analysis) -> Driver:
    limit, episodes = reached.limit, analysis.timeline.length_counts.total()
    setting = analysis.run.trainer.settings.get(_LIMIT_KEY)
    if setting is None or setting.value != limit.steps:
        source = "script"
        if limit.registered_for:
            source = f"{limit.registered_for}'s default"
        setting = Setting(limit.steps, None, source, limit.file, limit.line)
    which = f"{reached.episodes} of {episodes} episodes"
    if reached.episodes == episodes:
        which = "every episode"
    return _driver(_LIMIT_KEY, setting, f"TimeLimit ended {which}")


def _driver(key: str, setting: Setting, reason: str) -> Driver:
    return Driver(
        key=key,
        value=setting.value,
        origin="user" if setting.by_user else "default",
        reason=reason,
        source=setting.source,
        file=setting.file,
        line=setting.line,
        typed_as=phrases.as_typed(setting),
    )

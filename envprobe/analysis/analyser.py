"""The way into analysis: events go in by the chunk, and an Analysis comes out."""

from __future__ import annotations

import copy
from dataclasses import dataclass

from envprobe.analysis import trainer_counts, turns
from envprobe.analysis.course import CourseBuilder
from envprobe.analysis.history import History, HistoryBuilder
from envprobe.analysis.lawcheck import LawCheck
from envprobe.analysis.timeline import Timeline
from envprobe.model.course import Course
from envprobe.model.law import EvaluationSchedule
from envprobe.model.trace import EventChunk, Run, Trace


@dataclass(frozen=True)
class Analysis:
    """What the rules judge, and what a report puts into words."""

    run: Run
    timeline: Timeline
    check: LawCheck
    history: History
    course: Course | None

    @property
    def evaluation_schedule(self) -> EvaluationSchedule | None:
        """When the first trainer evaluates, with the length of its training if that is known."""
        schedule = self.check.law.evaluation_schedule() if self.check.law else None
        if schedule and schedule.last_iteration is None:
            schedule.last_iteration = self.run.planned_iterations
        return schedule

    def compare_steps(self) -> trainer_counts.CountComparison | None:
        """Compare the trainer's own step count, if it has one, with the recorded count."""
        return trainer_counts.compare_count(self.check, "steps")


class Analyser:
    """Analyses a run's events in one pass, while the run may still be going on.

    `run` may grow between calls, in place or by assigning a newer one. Before a chunk is fed, it
    must list the instances, iterations, trainers and origins that the chunk refers to. An index
    into one of those lists must keep its meaning.
    """

    def __init__(self, run: Run) -> None:
        self.run = run
        self._whole = turns.Tally()
        self._by_trainer = turns.TurnTallies()
        self._history = HistoryBuilder()
        self._course = CourseBuilder()

    def feed(self, chunk: EventChunk) -> None:
        """Take in the next events. The chunk is not kept."""
        self._by_trainer.add(self.run, chunk, self._whole)
        found = self._whole.add(self.run, chunk)
        self._history.add(chunk, found)
        self._course.add(self.run, chunk, found)

    def snapshot(self) -> Analysis:
        """The analysis of the events so far. Later events and changes to `run` do not reach it."""
        return copy.deepcopy(self).finish()

    def finish(self) -> Analysis:
        """Like `snapshot`, but it copies nothing, so the analyser must not be used again."""
        each_turn = self._by_trainer.finish(self.run, self._whole)
        timeline = self._whole.finish(self.run)
        history = self._history.finish(self._whole.open_episodes)
        check = turns.check_whole_run(timeline, each_turn)
        return Analysis(self.run, timeline, check, history, self._course.finish(timeline))


def analyse(trace: Trace) -> Analysis:
    """Analyse a whole trace."""
    analyser = Analyser(trace.run)
    for chunk in trace.events:
        analyser.feed(chunk)
    return analyser.finish()

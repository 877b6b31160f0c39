"""Fills in what a Run notes about episodes: logs, evaluation's episodes and late reads."""

from __future__ import annotations

import copy
from collections.abc import Iterator

from envprobe.model import messages
from envprobe.model.episode_notes import EpisodeLog
from envprobe.model.trace import Run
from envprobe.storage.collecting.processes import Process, sent_by_any

_MOST_KEPT = 1000  # of each


def add_all(run: Run, processes: list[Process]) -> None:
    """The run must have its instances."""
    run.logs = [log for process in processes for log in _logs(process)][:_MOST_KEPT]
    seen = sent_by_any(processes, messages.EvaluationEpisodeSeen)
    run.evaluation_episodes = [each.episode for each in seen[:_MOST_KEPT]]

    # The env may be in another process than the code that reads it.
    replaced = {
        name for each in sent_by_any(processes, messages.StateReplaced) for name in each.names
    }
    for each in sent_by_any(processes, messages.StateRead)[:_MOST_KEPT]:
        if each.read.attribute in replaced and each.read not in run.late_reads:
            run.late_reads.append(each.read)

    plans = {each.iterations for each in sent_by_any(processes, messages.TrainingPlanned)}
    run.planned_iterations = max(plans, default=None)


def _logs(process: Process) -> Iterator[EpisodeLog]:
    logs = {seen.token: copy.deepcopy(seen.log) for seen in process.sent(messages.LogSeen)}
    for logged in process.sent(messages.ValueLogged):
        if log := logs.get(logged.token):  # a full disk may have lost it
            log.entries.append(logged.entry)
    for missed in process.sent(messages.EpisodeMissed):
        if log := logs.get(missed.token):
            log.missed.append(missed.episode)
    for log in logs.values():
        if log.instance is None:
            yield log
        elif log.instance in process.instances and log.instance not in process.inner:
            log.instance = process.instances[log.instance]
            yield log

"""Fills in what a Run says about its trainers: their settings, and the iterations that each ran."""

from __future__ import annotations

import copy
import dataclasses
from dataclasses import dataclass

import numpy as np

from envprobe.model import messages
from envprobe.model.trace import LOOP, MOST_TRAINERS, IterationRecord, Run, Trainer
from envprobe.runfolder import layout
from envprobe.storage.collecting import typed_settings
from envprobe.storage.collecting.processes import Process, sent_by_any


@dataclass(frozen=True)
class Numbering:
    """How the iterations that the processes counted become the run's.

    What looked like a hand-written loop before a trainer came is setup. Only under `run` may some
    of it have been saved by then. That loop keeps its iterations, and the trainer's follow them.
    """

    has_trainer: bool
    loop_iterations: int = 0  # that are kept

    def of_phases(self, phase: np.ndarray) -> np.ndarray:
        """The iteration of each event."""
        iteration = np.asarray(phase >> layout.PHASE_SHIFT)
        if not self.has_trainer:
            return iteration
        of_loop = np.minimum(iteration, self.loop_iterations) if self.loop_iterations else 0
        return np.where(phase & layout.IN_TRAINER, iteration + self.loop_iterations, of_loop)

    def of_ended(self, ended: messages.IterationEnded) -> int | None:
        """The iteration that the message is about. None if it is not kept."""
        if ended.in_trainer:
            return ended.number + self.loop_iterations if self.has_trainer else None
        is_kept = not self.has_trainer or ended.number <= self.loop_iterations
        return ended.number if is_kept else None

    def begun_by_trainer(self, control: memoryview) -> int:
        """The trainer's latest iteration, even if it has no event. 0 for a loop."""
        if not self.has_trainer:
            return 0
        return self.loop_iterations + (control[layout.PHASE] >> layout.PHASE_SHIFT)


def add_trainers(run: Run, processes: list[Process], numbering: Numbering) -> None:
    """List the trainers in the order in which they began to train.

    If none said that it began, the last one that was announced is taken.
    """
    announced = sent_by_any(processes, messages.TrainerSeen)
    loops = [seen for seen in announced if seen.trainer.framework == LOOP]
    known = [seen for seen in announced if seen.trainer.framework != LOOP]
    trained = loops[-1:]
    if numbering.has_trainer:
        by_token = {seen.token: seen for seen in known}
        trained = [by_token[token] for token in _tokens_in_order(processes, numbering)] or known[
            -1:
        ]
    trainers = [_completed(seen, processes) for seen in trained]
    if numbering.loop_iterations:
        loop = _completed(loops[-1], processes) if loops else Trainer()
        if trainers:  # the first trainer's word is used for all iterations
            loop.iteration_bound = trainers[0].iteration_bound
        trainers.insert(0, loop)
    if trainers:
        run.trainer, *run.later_trainers = trainers


def add_iterations(
    run: Run, processes: list[Process], numbering: Numbering, last_seen: int
) -> None:
    """List the iterations up to the last that ended, or the last that has an event."""
    ended = {
        number: IterationRecord(round(each.seconds, 3), each.reported, merged=each.merged)
        for each in sent_by_any(processes, messages.IterationEnded)
        if (number := numbering.of_ended(each))
    }
    count = max([last_seen, *ended])
    run.iterations = [ended.get(number) or IterationRecord() for number in range(1, count + 1)]
    for record in run.iterations[: numbering.loop_iterations]:  # the trainer has ended the last
        record.seconds = record.seconds or 0.0
    if not run.later_trainers:
        return
    first_index = 1 if numbering.loop_iterations else 0
    tokens = _tokens_in_order(processes, numbering)
    index_of_token = {token: index for index, token in enumerate(tokens, first_index)}
    token_from = _turns(processes)
    index: int | None = first_index
    for number, record in enumerate(run.iterations[numbering.loop_iterations :], 1):
        if number in token_from:
            index = index_of_token.get(token_from[number])
        record.trainer = index


def _turns(processes: list[Process]) -> dict[int, str]:
    """The token of each turn, by its first iteration and in their order."""
    turns = {each.iteration: each.token for each in sent_by_any(processes, messages.TurnBegan)}
    return dict(sorted(turns.items()))


def _tokens_in_order(processes: list[Process], numbering: Numbering) -> list[str]:
    """Those of the trainers that a Run lists. A full disk may have lost an announcement."""
    announced = {seen.token for seen in sent_by_any(processes, messages.TrainerSeen)}
    tokens = dict.fromkeys(token for token in _turns(processes).values() if token in announced)
    return list(tokens)[: MOST_TRAINERS - 1 if numbering.loop_iterations else MOST_TRAINERS]


def _completed(seen: messages.TrainerSeen, processes: list[Process]) -> Trainer:
    """The trainer, with the lines that made its settings, and without those not worth keeping."""
    settings = {key: copy.copy(each) for key, each in seen.trainer.settings.items()}
    trainer = dataclasses.replace(seen.trainer, settings=settings)
    if not sent_by_any(processes, messages.EnvTaken):  # else the script's settings are not in use
        _add_lines(trainer, sent_by_any(processes, messages.SettingAssigned))
    for supplied in sent_by_any(processes, messages.SettingsSupplied):
        for key in supplied.keys:
            if key in trainer.settings and trainer.settings[key].source == "script":
                del trainer.settings[key]
    if seen.kept_defaults is not None:
        trainer.settings = {
            key: setting
            for key, setting in trainer.settings.items()
            if setting.by_user or key in seen.kept_defaults
        }
    read = sent_by_any(processes, messages.OptionsRead)
    if not sent_by_any(processes, messages.EnvTaken):
        typed_settings.add_to(trainer, [option for each in read for option in each.options])
    return trainer


def _add_lines(trainer: Trainer, assignments: list[messages.SettingAssigned]) -> None:
    without_line = {key: each for key, each in trainer.settings.items() if each.file is None}
    for each in assignments:
        setting = without_line.get(each.key)
        if setting is None or each.framework != trainer.framework:
            continue
        # The value tells an assignment to this trainer's config from one to another config.
        if setting.value == each.value and setting.source in ("default", "script"):
            setting.source, setting.file, setting.line = "script", each.file, each.line

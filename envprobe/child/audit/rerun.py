"""Sets up one rerun, decides when it has gone far enough, and saves what it has recorded."""

from __future__ import annotations

import atexit
import gc
import os
import pickle
import sys
from dataclasses import dataclass, field
from pathlib import Path

from envprobe.child.audit import in_process
from envprobe.child.audit.envs import Envs
from envprobe.child.audit.networks import Networks
from envprobe.child.audit.observations import Range
from envprobe.child.audit.statistics import Key, Statistics
from envprobe.child.audit.tables import FrozenTable, TableSearch
from envprobe.child.probes import entropy
from envprobe.model.audit import MOST_STEPS, RECORDING_FILE, TRIAL_FILE, Recording, Trial
from envprobe.recording import imports
from envprobe.recording.listeners import LISTENERS
from envprobe.recording.session import Session

# Every limit is a count, so that all reruns stop at the same place.
_ENOUGH = ((2, 16), (0.9, 24))  # rows learnt from for each step, and episodes that have ended
_MOST_ROWS = 2500
_MOST_UPDATES = 400
_STEPS_TO_FIND_TABLE = 300
_STEPS_OF_TABLE = 1500


@dataclass
class _Replay:
    """What the other reruns take over from the baseline."""

    actions: dict[int, object] = field(default_factory=dict)
    statistics: dict[Key, object] = field(default_factory=dict)
    ranges: dict[str, Range] = field(default_factory=dict)


class Rerun:
    """The hooks of this process, and what they have seen."""

    def __init__(self, current: Session, folder: str) -> None:
        self._session, self._folder, self._pid = current, Path(folder), os.getpid()
        self._trial: Trial = pickle.loads((self._folder / TRIAL_FILE).read_bytes())
        trial, self._recording = self._trial, Recording()
        self._replay: _Replay = pickle.loads(trial.replay) if trial.replay else _Replay()
        self._envs = Envs(trial, self._recording, self._replay.actions, self._replay.ranges)
        self._networks = Networks(trial, self._recording, self._envs, self._after_update)
        self._statistics = Statistics(
            self._replay.statistics, trial.replay is None, self._envs, self._networks
        )
        self._stepped: list[object] = []  # envs of any family, as the recorder saw them

    def begin(self) -> None:
        """Put the hooks in place, before the user's code starts."""
        LISTENERS.make_inspector = None  # the traced run has been inspected
        LISTENERS.first_step.append(lambda env, frame: self._stepped.append(env))
        # No run for a dashboard, and no compiled network, which would hide its layers.
        os.environ.update(WANDB_MODE="disabled", TORCHDYNAMO_DISABLE="1")
        gc.freeze()  # or each rerun would copy and scan the libraries' objects
        entropy.fix(0)
        imports.after_import("torch", lambda torch: torch.manual_seed(0))
        in_process.install()
        self._envs.install()
        self._envs.before_step.append(self._before_step)
        if self._trial.looks_for_table:
            TableSearch(self._recording, self._envs).install()
        elif self._trial.table:
            FrozenTable(self._trial, self._recording, self._envs).install()
        else:
            imports.after_import("torch", self._networks.install)
            self._statistics.install()
        atexit.register(self._stop_at_exit)

    def _before_step(self) -> None:
        most = _STEPS_OF_TABLE if self._trial.table else MOST_STEPS
        if self._envs.steps >= (_STEPS_TO_FIND_TABLE if self._trial.looks_for_table else most):
            self._stop()

    def _after_update(self) -> None:
        rows, steps = self._networks.trained_rows, self._envs.steps
        if self._stepped and not steps:  # it learns from envs that the audit cannot reach
            self._session.stop("complete")
        ended = self._envs.ended_episodes
        has_enough = any(rows >= draws * steps and ended >= episodes for draws, episodes in _ENOUGH)
        if steps and (has_enough or rows >= _MOST_ROWS or self._recording.updates >= _MOST_UPDATES):
            self._stop()

    def _stop_at_exit(self) -> None:
        """For a program that ends before the limits. Its other Pythons have recorded nothing."""
        has_crashed = hasattr(sys, "last_value")
        if os.getpid() == self._pid and self._recording.results and not has_crashed:
            self._stop()

    def _stop(self) -> None:
        if self._trial.replay is None:
            self._recording.replay = pickle.dumps(self._replay)
        (self._folder / RECORDING_FILE).write_bytes(pickle.dumps(self._recording))
        self._session.stop("complete")

"""Turns what the processes wrote into the events of a trace."""

from __future__ import annotations

import copy
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from envprobe.model import flags, messages
from envprobe.model.trace import Run
from envprobe.model.words import plural
from envprobe.runfolder import layout
from envprobe.storage.collecting import envs, raw_blocks
from envprobe.storage.collecting.agent_returns import AgentReturns
from envprobe.storage.collecting.lane_events import LaneStates
from envprobe.storage.collecting.leaving_agents import LeavingAgents
from envprobe.storage.collecting.processes import Process, sent_by_any
from envprobe.storage.collecting.raw_events import Columns
from envprobe.storage.collecting.trainers import Numbering


class Piece(NamedTuple):
    """Some of one process's events."""

    process: Process
    content: Columns | np.ndarray  # as `raw_events` or `raw_blocks` reads them

    @property
    def size(self) -> int:
        """About how many events it holds."""
        if isinstance(self.content, dict):
            return len(self.content["flags"])
        return len(self.content) * int(self.content["lanes"][0])

    def numbers(self) -> list[int]:
        """Those of the envs or lanes that it is about, in its process."""
        if isinstance(self.content, dict):
            numbers = self.content["number"]
            least = int(numbers.min())
            return [least + each for each in np.flatnonzero(np.bincount(numbers - least)).tolist()]
        first = int(self.content["first"][0])
        return list(range(first, first + raw_blocks.lanes_reached(self.content)))


class Translator:
    """Takes each process's pieces in order, after a call of `follow`."""

    def __init__(self) -> None:
        self.last_iteration = 0  # that has an event
        self._idle_steps = 0
        self._lanes: defaultdict[str, LaneStates] = defaultdict(LaneStates)
        self._leaving_agents = LeavingAgents()
        self._agent_returns = AgentReturns()

    def copy(self) -> Translator:
        """One that goes on from here, and leaves this one as it is."""
        other = copy.copy(self)
        other._lanes, other._leaving_agents = copy.deepcopy((self._lanes, self._leaving_agents))
        other._agent_returns = self._agent_returns.copy()
        return other

    def follow(self, run: Run, processes: list[Process], numbering: Numbering) -> None:
        """Go by what the run and its processes say by now."""
        self._run, self._numbering = run, numbering
        self._tables: dict[str, _Tables] = {}
        self._leaving_agents.follow(run)
        sent = sent_by_any(processes, messages.TrainingGoesOn)
        going_on = {runner for each in sent for runner in each.runners}
        self._evaluates = np.array([each.evaluation for each in run.instances], bool)
        self._may_evaluate = np.array([each.runner not in going_on for each in run.instances], bool)
        modes = [run.env_types[each.env_type].autoreset for each in run.instances]
        self._has_lanes = np.array(list(map(bool, modes)), bool)

    def translate(self, piece: Piece) -> Columns:
        """The piece's events, with the run's own numbers."""
        process, content = piece
        if not isinstance(content, dict):
            run, index = self._run, process.instances.get(int(content["first"][0]))
            mode = None if index is None else run.env_types[run.instances[index].env_type].autoreset
            content = self._lanes[process.stem].events_of(content, mode)
        columns = self._renumbered(process, content)
        self.last_iteration = max(self.last_iteration, int(columns["iteration"].max(initial=0)))
        self._leaving_agents.mark(columns)
        is_after_episode = columns["flags"] & flags.AFTER_EPISODE != 0
        self._idle_steps += int(self._has_lanes[columns["instance"][is_after_episode]].sum())
        return columns

    def add_to(self, run: Run) -> None:
        """Add what only the events have shown. The run must have its iterations."""
        self._agent_returns.add_to(run)
        if steps := self._leaving_agents.steps:
            run.notes.append(
                f"Of the steps, {steps} only removed an agent after its episode's end. "
                "Those are in no episode's length."
            )
        if self._idle_steps:
            run.notes.append(
                f"Lanes that stayed done got {plural(self._idle_steps, 'step')} before any reset. "
                "Those are counted, belong to no episode, and should not be learnt from."
            )

    def _renumbered(self, process: Process, raw: Columns) -> Columns:
        if process.stem not in self._tables:
            self._tables[process.stem] = _Tables(
                _lookup_table(process.instances, missing=-1),
                _lookup_table(process.origins, missing=0),
            )
        tables = self._tables[process.stem]
        instance = tables.instances.take(raw["number"], mode="clip")
        if (instance < 0).any():  # not an env after all, or not one that was asked about
            raw = {name: column[instance >= 0] for name, column in raw.items()}
            instance = instance[instance >= 0]
        bits, phase = raw["flags"].astype(np.uint16), raw["phase"]
        detail = raw["detail"].astype(np.uint32)
        with_origin = np.flatnonzero(bits & (flags.RESET | flags.NESTED))
        detail[with_origin] = tables.origins.take(detail[with_origin], mode="clip")
        nested = np.zeros(len(bits), bool)
        if process.inner or process.adapted:
            nested = _turned_out_nested(process, raw["number"], bits)
            bits[nested] |= flags.NESTED
            detail[nested] = envs.NESTED_IN_STEP
        bits &= ~np.uint16(layout.INSIDE_CANDIDATE)
        iteration = self._numbering.of_phases(phase)
        in_evaluation = (phase & layout.IN_EVALUATION != 0) & self._may_evaluate.take(instance)
        bits[in_evaluation | self._evaluates.take(instance)] |= flags.EVALUATION
        bits[(phase & layout.AFTER_ITERATION != 0) & (iteration > 0)] |= flags.BETWEEN
        columns = {
            "instance": instance,
            "iteration": iteration,
            "flags": bits,
            "detail": detail,
            "reward": raw["reward"],
            "seed": raw["seed"],
        }
        return self._agent_returns.take_from(columns, is_counted=~nested)


class _Tables(NamedTuple):
    """From one process's numbers to the run's."""

    instances: np.ndarray
    origins: np.ndarray


def _lookup_table(mapping: dict[int, int], missing: int) -> np.ndarray:
    """An array to index with `take(keys, mode="clip")`. Its last entry serves all larger keys."""
    table = np.full(max(mapping, default=0) + 2, missing, np.int32)
    table[list(mapping)] = list(mapping.values())
    return table


def _turned_out_nested(process: Process, numbers: np.ndarray, bits: np.ndarray) -> np.ndarray:
    """Which events were recorded as counted before the object around them was known."""
    is_inner = np.isin(numbers, list(process.inner))
    is_adapted = np.isin(numbers, list(process.adapted))
    return np.asarray(is_inner | (is_adapted & (bits & layout.INSIDE_CANDIDATE != 0)))

"""Finds a tabular learner's values, and sees what it writes there after each step."""

from __future__ import annotations

import contextlib
import sys
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from envprobe.child.audit import script_variables
from envprobe.child.audit.envs import Envs
from envprobe.model.audit import Recording, TableChange, TableWrite, Trial

_LARGEST_TABLE = 200_000
_FEWEST_CELLS = 3
_RAISE = 1.0


class _ArrayTable:
    """A NumPy array. A cell's name is its flat index."""

    def __init__(self, array: np.ndarray) -> None:
        self._array = array
        self._kept = array.copy()

    def nonzero(self) -> set[str]:
        return set(map(str, np.flatnonzero(self._array)))

    def keep(self) -> None:
        self._kept = self._array.copy()

    def changes(self) -> dict[str, float]:
        changed = np.flatnonzero(self._array != self._kept)
        return {str(index): float(self._array.flat[index]) for index in changed}

    def fill(self, change: TableChange | None) -> None:
        values = np.random.Generator(np.random.PCG64(0)).random(self._array.size)
        if change:
            is_named = np.isin(np.arange(values.size), list(map(int, change.cells)))
            values += _RAISE * (is_named != change.are_exceptions)
        self._array[...] = values.reshape(self._array.shape)


class _NestedTable:
    """A dict or a list, of numbers or of rows. A cell's name is the keys that lead to it."""

    def __init__(self, table: object) -> None:
        self._table = table
        self.keep()

    def _values(self) -> dict[str, float]:
        return {name: float(holder[key]) for name, holder, key in _cells(self._table)}

    def nonzero(self) -> set[str]:
        return {name for name, value in self._values().items() if value}

    def keep(self) -> None:
        self._kept = self._values()

    def changes(self) -> dict[str, float]:
        values = self._values().items()
        return {name: value for name, value in values if value != self._kept.get(name, 0)}

    def fill(self, change: TableChange | None) -> None:
        for name, holder, key in _cells(self._table):
            is_raised = change is not None and (name in change.cells) != change.are_exceptions
            holder[key] = zlib.crc32(name.encode()) / 2**32 + _RAISE * is_raised


def _cells(holder: Any, path: str = "") -> Iterator[tuple[str, Any, object]]:
    """Each number's name, and the container and the key that hold it."""
    for key, value in list(holder.items() if isinstance(holder, dict) else enumerate(holder)):
        if isinstance(value, (float, int, np.floating)):
            yield f"{path}[{key!r}]", holder, key
        elif isinstance(value, (dict, list)) or (isinstance(value, np.ndarray) and value.ndim):
            yield from _cells(value, f"{path}[{key!r}]")


def _as_table(value: object) -> _ArrayTable | _NestedTable | None:
    if isinstance(value, np.ndarray):
        is_table = value.dtype.kind == "f" and _FEWEST_CELLS <= value.size <= _LARGEST_TABLE
        return _ArrayTable(value) if is_table else None
    # An empty list is a log or a memory. An empty dict may fill up with states.
    if isinstance(value, dict) or (isinstance(value, list) and value):
        with contextlib.suppress(RecursionError):
            return _NestedTable(value) if len(value) <= _LARGEST_TABLE else None
    return None


class TableSearch:
    """Ranks the script's variables by the number of cells that were changed one at a time."""

    def __init__(self, recording: Recording, envs: Envs) -> None:
        self._recording, self._envs = recording, envs
        self._tables: dict[str, _ArrayTable | _NestedTable] = {}
        self._written: dict[str, set[str]] = {}

    def install(self) -> None:
        """Look at them before each step."""
        self._envs.before_step.append(self._look)

    def _look(self) -> None:
        if not self._envs.steps:
            variables = script_variables.of(sys._getframe())
            self._tables = {name: table for name, each in variables if (table := _as_table(each))}
        for name, table in self._tables.items():
            changes = table.changes()
            table.keep()
            self._recording.changes_in_place |= bool(changes)
            if len(changes) == 1:
                self._written.setdefault(name, set()).update(changes)
        counts = {name: len(cells) for name, cells in self._written.items()}
        names = [name for name, count in counts.items() if count >= _FEWEST_CELLS]
        self._recording.tables = sorted(names, key=lambda name: -counts[name])


class FrozenTable:
    """Gives the table the same values after each step, so each write depends on that step alone.

    The values differ from cell to cell, since a table of zeros may stay zero for a long time.
    """

    def __init__(self, trial: Trial, recording: Recording, envs: Envs) -> None:
        self._trial, self._recording, self._envs = trial, recording, envs
        self._table: _ArrayTable | _NestedTable | None = None
        self._latest = 0  # the index of the last step's result

    def install(self) -> None:
        """Fill it as a step returns, and read it as the next begins."""
        self._envs.after_step.append(self._fill)
        self._envs.before_step.append(self._read)

    def _fill(self, index: int) -> None:
        if self._table is None:
            variables = dict(script_variables.of(sys._getframe()))
            self._table = _as_table(variables.get(self._trial.table or ""))
            if self._table is None:
                return
            self._recording.nonzero_cells = self._table.nonzero()
            self._recording.table_grows = isinstance(variables[self._trial.table or ""], dict)
        self._latest = index
        self._table.fill(self._trial.table_changes.get(index))
        self._table.keep()

    def _read(self) -> None:
        changes = self._table.changes() if self._table else {}
        if len(changes) == 1:
            self._recording.writes[self._latest] = TableWrite(*changes.popitem())

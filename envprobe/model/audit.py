"""What the audit asks of one rerun, and what that rerun records. Both cross as pickles."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, get_args

from envprobe.model.paths import Site

if TYPE_CHECKING:
    import numpy as np

Ending = Literal["termination", "truncation"]
ENDINGS: tuple[Ending, ...] = get_args(Ending)
MOST_STEPS = 60_000  # of a rerun
TRIAL_FILE, RECORDING_FILE = "trial", "recording"  # in the folder that the Job names


class CannotCheck(Exception):
    """The experiment gives no answer. The message is a sentence that says why."""


@dataclass(frozen=True)
class TableChange:
    """Which entries of a value table are raised after a step, until the next one."""

    cells: frozenset[str]
    are_exceptions: bool = False  # all but these


@dataclass(frozen=True)
class Trial:
    """One rerun of the start of training. The numbers are indexes into `Recording.results`."""

    time_limit: int | None = None  # in place of each TimeLimit that is longer
    table: str | None = None  # the variable that holds a tabular learner's values
    looks_for_table: bool = False
    replay: bytes | None = None  # the baseline's `Recording.replay`; None in the baseline itself

    rewards: frozenset[int] = frozenset()  # these results get another reward,
    flags: frozenset[int] = frozenset()  # their done flags swapped,
    observations: frozenset[int] = frozenset()  # or a slightly different observation
    # By index into `Recording.calls`: the rows whose activations are shifted.
    shifted_rows: dict[int, list[int]] = field(default_factory=dict)
    shifts_estimates: bool = False  # all rows are shifted, in each call that has no gradient
    table_changes: dict[int, TableChange] = field(default_factory=dict)


@dataclass
class EnvResult:
    """What one reset or step gave."""

    env: int
    episode: int  # from 1
    step: int  # 0 is the reset
    observation: np.ndarray  # its numbers, flat; of a large one only some
    calls_before: int  # how many of `Recording.calls` were made before it
    terminated: bool = False
    truncated: bool = False
    reuses_array: bool = False  # the env has returned the same array as the last time


@dataclass
class LayerCall:
    """One call of a network's first layer."""

    layer: int
    inputs: np.ndarray  # a row for each sample; of a wide one only some columns
    update: int  # how many optimizer steps came before it
    site: Site
    gradients: np.ndarray | None = None  # of each row's output, as a few numbers


@dataclass
class TableWrite:
    """What a tabular learner wrote between one step and the next."""

    cell: str
    value: float


@dataclass
class Recording:
    """What happened in one rerun."""

    results: list[EnvResult] = field(default_factory=list)
    step_site: Site = field(default_factory=Site)
    time_limit: int | None = None  # the env's own, if a TimeLimit sets it
    script_holds_limit: bool = False  # the script has that number too
    replay: bytes = b""  # the actions and the statistics, which only the user's process reads

    calls: list[LayerCall] = field(default_factory=list)
    updates: int = 0
    # By layer: its own shapes, with those of each network that it was called in.
    networks: dict[int, set[str]] = field(default_factory=dict)
    has_memory: bool = False  # a recurrent or an attention layer was called

    tables: list[str] = field(default_factory=list)  # the variables that may be one, best first
    changes_in_place: bool = False  # the script keeps changing some array of numbers
    writes: dict[int, TableWrite] = field(default_factory=dict)  # after these results
    nonzero_cells: set[str] = field(default_factory=set)  # as the script has filled the table
    table_grows: bool = False  # it has no entry for a state until that is visited

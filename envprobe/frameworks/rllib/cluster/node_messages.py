"""What the processes of a run and the collectors on its nodes tell each other."""

from __future__ import annotations

from dataclasses import dataclass

from envprobe.runfolder import layout


@dataclass(frozen=True)
class RunState:
    """The words of the control file that all nodes must agree on. See runfolder/layout.py."""

    phase: int
    has_trainer: bool
    generation: int
    leader: str | None = None  # whose phase it is: see recording/phases.py

    @classmethod
    def read_from(cls, control: memoryview) -> RunState:
        """The state that a control file holds now."""
        has_trainer = bool(control[layout.HAS_TRAINER])
        return cls(control[layout.PHASE], has_trainer, control[layout.GENERATION])

    def write_to(self, control: memoryview) -> None:
        """Put the whole state into a control file."""
        self._write_phase_to(control)
        control[layout.GENERATION] = self.generation

    def advance(self, control: memoryview) -> None:
        """Bring a control file up to this phase.

        A trainer's phase always holds. With no trainer, any process may move it, but only forward.
        """
        own = RunState.read_from(control)
        if self.has_trainer or (not own.has_trainer and self.phase > own.phase):
            self._write_phase_to(control)

    def is_older_than(self, other: RunState) -> bool:
        """True if both are of one hand-written loop, and the other has got further."""
        is_loop = not (self.has_trainer or other.has_trainer)
        return is_loop and self.generation == other.generation and self.phase < other.phase

    def _write_phase_to(self, control: memoryview) -> None:
        control[layout.PHASE] = self.phase
        control[layout.HAS_TRAINER] = int(self.has_trainer)


@dataclass(frozen=True)
class NodeProgress:
    """How far a node has got."""

    state: RunState
    stepped_phase: int  # the phase of the latest step on that node


@dataclass(frozen=True)
class Delivery:
    """What a node has recorded since its last delivery."""

    new_bytes: dict[str, bytes]  # to append to the file of that name, or to its ring
    state: RunState
    stop: int  # the node's layout.STOP word: not 0 once a process there has ended the run
    dropped_events: int  # since the run began

"""A call on a functional env, at one place in a program. A traced one may run many times."""

from __future__ import annotations

import contextlib
import math
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from envprobe.families.support.results import Value
from envprobe.model import flags
from envprobe.recording import blind_spots, session
from envprobe.recording.calls import THREAD
from envprobe.recording.functional import exporting
from envprobe.recording.functional.lanes import Batch
from envprobe.recording.functional.layers import Layer
from envprobe.recording.functional.values import Shape
from envprobe.recording.instances import History, TrackedEnv
from envprobe.runfolder import layout

_MOST_HELD_CALLS = 256


@dataclass
class _Totals:
    steps: int = 0
    was_step_traced: bool = False
    can_stage: bool | None = None  # None until the first try


_totals = _Totals()
_lock = threading.RLock()
_notes: set[str] = set()


class Held:
    """The calls that run during the first step of an object which may be a wrapper."""

    def __init__(self) -> None:
        self.is_open = True
        self.calls: list[tuple[Site, Shape, Sequence[np.ndarray], int]] = []

    def release(self) -> None:
        """Write those that still count, and hold no more."""
        with _lock:
            self.is_open = False
            while self.calls:
                site, *call = self.calls.pop(0)
                site.write(*call)  # type: ignore[arg-type]


class Site:
    """Its `run` is the callback: see staging.Receiver."""

    def __init__(self, kind: int, layer: Layer, held: Held | None) -> None:
        self.kind, self.layer, self.held = kind, layer, held
        self.is_live = True  # False once an outer layer records the same call
        self.is_masked = self.has_equal_lanes = False
        self.is_autoreset = False  # see autoresets.py
        self.own_lanes: Shape = ()  # of a step; for a reset, the shape of its observation
        self.seen_lanes: set[Shape] = set()  # what vmaps have made of that
        self.origin = 0  # of a reset
        self._candidate = THREAD.candidate  # a plain object that may keep the state for its caller

    def record(self, values: Sequence[Value], traced: bool, inputs: Sequence[Value]) -> None:
        """Run the call now, or have the program that is being traced run it."""
        self.on_lanes(())
        if not traced:
            self.run((), values)
            return
        _totals.was_step_traced |= self.kind == flags.STEP
        if exporting.is_under_way():
            self.on_unseen("was exported")
        elif _can_stage():
            from envprobe.recording.functional import staging

            staging.stage(self, values, inputs)
        else:
            self.on_unseen("ran under a version of JAX that envprobe does not know")

    def on_lanes(self, shape: Shape) -> None:
        """See staging.Receiver."""
        self.seen_lanes.add(shape + self.own_lanes)

    def on_masked(self) -> None:
        """See staging.Receiver."""
        self.is_masked = True

    def on_equal_lanes(self) -> None:
        """See staging.Receiver."""
        self.has_equal_lanes = True

    def on_unseen(self, clause: str) -> None:
        """See staging.Receiver."""
        self.report(f"its {self._method} {clause}, where its calls cannot be seen")

    def report(self, reason: str) -> None:
        """Make the env a blind spot."""
        if (cls := self.layer.cls()) is not None and self.layer.is_env:
            blind_spots.report_class(cls, self.layer.lanes.own_number, reason)

    def run(self, shape: Shape, values: Sequence[np.ndarray]) -> None:
        """See staging.Receiver. An exception here would end the user's computation."""
        try:
            if self._counts():
                with _lock:
                    self._run(shape, values)
        except Exception as error:
            self.report(f"its {self._method} could not be recorded: {error!r}")

    def write(self, shape: Shape, values: Sequence[np.ndarray], phase: int) -> None:
        """Write the events of one run."""
        if not self.is_live:
            return
        if self.kind == flags.RESET:
            self.write_reset(math.prod(shape), phase)
            return
        size, current, lanes = values[0].size, session.require(), self.layer.lanes
        if _totals.steps >= current.job.max_steps:
            current.stop("step_limit")
        _totals.steps += size
        self._after_write(lanes.write_step([each.ravel() for each in values], phase))
        if lanes.has_lost_track and not self.is_masked:
            _note_once(
                f"{self.layer.name} was stepped from a state that its latest step had not given, "
                "as in a search. The totals are exact, but the episodes' lengths and returns may "
                "mix several states."
            )
        lanes.has_lost_track = False

    def write_reset(self, mapped_lanes: int, phase: int) -> None:
        """Write a reset, or keep it until the object's first step shows that it is an env."""
        layer = self.layer
        if layer.is_env is None:
            layer.early_resets[self, mapped_lanes, phase] += 1
        elif layer.is_env:
            size = mapped_lanes * math.prod(self.own_lanes[: layer.lane_axes])
            self._after_write(layer.lanes.write_reset(size, phase, self.origin))

    @property
    def _method(self) -> str:
        return "reset" if self.kind == flags.RESET else "step"

    def _counts(self) -> bool:
        """False inside an env that holds the state itself, and whose own call is counted."""
        is_inside = THREAD.call is not None or (self._candidate and self._candidate.is_env)
        is_own_call = self.is_live and not self.is_autoreset
        return is_own_call and not (is_inside or THREAD.muted or self.layer.is_forgotten)

    def _run(self, shape: Shape, values: Sequence[np.ndarray]) -> None:
        current = session.require()
        if self.kind == flags.STEP:
            if not current.has_trainer and not current.phase:
                current.set_phase(1 << layout.PHASE_SHIFT)  # the first step ends a loop's setup
            current.phases.note_step()
        phase, held = current.phase, self.held
        if held is None or not held.is_open:
            self.write(shape, values, phase)
            return
        held.calls.append((self, shape, [each.copy() for each in values], phase))
        if len(held.calls) > _MOST_HELD_CALLS:  # no wrapper makes so many: it is a trainer
            held.release()

    def _after_write(self, batch: Batch) -> None:
        candidate = THREAD.candidate or self._candidate
        if candidate is not None and candidate.is_env is None:
            inner = TrackedEnv(batch.first_number, self.layer.family, History())
            inner.steps = int(batch.fingerprints is not None)
            candidate.called_inside |= dict.fromkeys(batch.numbers, inner)
        if self.is_masked:
            _note_once(
                f"The counts of {self.layer.name} may be too high: its {self._method} is in a "
                "while_loop or a cond under vmap, which JAX runs for masked lanes too. Those calls "
                "are counted, though their results are thrown away."
            )
        if self.has_equal_lanes:
            _note_once(
                f"The counts of {self.layer.name} may be too high: jacfwd runs its step with a "
                "lane for each input, and each lane is counted."
            )


class _Function:
    """A receiver that only calls a function."""

    is_live = False

    def __init__(self, function: Callable[[], None]) -> None:
        self._function = function

    def on_lanes(self, shape: Shape) -> None:
        """It is called once for all lanes."""

    def on_masked(self) -> None:
        """It is called for masked lanes too."""

    def on_equal_lanes(self) -> None:
        """It is called once for all lanes."""

    def on_unseen(self, clause: str) -> None:
        """The env's steps in the same program say so."""

    def run(self, shape: Shape, values: Sequence[np.ndarray]) -> None:
        with contextlib.suppress(Exception), _lock:  # an error would end the user's computation
            self._function()


def stage_function(function: Callable[[], None]) -> None:
    """See `functional.call_among_steps`."""
    from envprobe.recording.functional import staging

    if _totals.was_step_traced and not exporting.is_under_way():
        staging.stage(_Function(function), [])


def enable_functions_in(jaxpr: object) -> bool:
    """See `functional.enable_calls_in`."""
    from envprobe.recording.functional import staging

    receivers = list(staging.receivers_in(iter([jaxpr])))
    has_steps = any(isinstance(each, Site) and each.kind == flags.STEP for each in receivers)
    functions = [each for each in receivers if isinstance(each, _Function)]
    for function in functions:
        function.is_live = has_steps
    return has_steps and bool(functions)


def was_step_traced() -> bool:
    """See `functional.was_traced`."""
    return _totals.was_step_traced


def _can_stage() -> bool:
    if _totals.can_stage is None:
        try:
            from envprobe.recording.functional import masking

            masking.install()
            _totals.can_stage = True
        except (AttributeError, ImportError, LookupError):  # JAX has moved a name
            _totals.can_stage = False
    return _totals.can_stage


def _note_once(text: str) -> None:
    if text not in _notes:
        _notes.add(text)
        session.require().add_note(text)

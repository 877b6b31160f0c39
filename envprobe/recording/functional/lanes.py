"""Gives each state of a functional env its instances, and writes their events.

One env object serves every state, such as those of training and of evaluation. They are told apart
by their number of lanes, and then by a fingerprint of the whole numbers in them.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

import numpy as np

from envprobe.model import flags, messages
from envprobe.recording import activity, blocks, instances, session
from envprobe.recording.log import LOG
from envprobe.runfolder import layout


class Batch:
    """The instances of one state, with a lane for each."""

    def __init__(self, size: int) -> None:
        self.first_number = instances.reserve_numbers(size)
        self.numbers = range(self.first_number, self.first_number + size)
        self.announced: messages.InstanceSeen | None = None
        self.reset_origin: int | None = None
        self.unplayed_resets = 0  # each gave a state that no step has been seen to take
        # After the latest step. None if a reset has come since.
        self.fingerprints: bytes | None = None
        self.done = np.ones(size, bool)
        self.steps_in_a_row = 0  # in its latest turn
        self.has_clock = False  # the latest step changed the fingerprint

    def goes_on_with(self, fingerprints: np.ndarray) -> bool:
        """True if the caller has at most replaced the lanes that were done."""
        if self.fingerprints is None or self.done.all():
            return False
        is_same = np.frombuffer(self.fingerprints, fingerprints.dtype) == fingerprints
        return bool((is_same | self.done).all())


class Lanes:
    """All instances of one env, whichever of its wrappers a call came through."""

    def __init__(self) -> None:
        self.template: messages.InstanceSeen | None = None  # how to announce its instances
        self.own_number = instances.reserve_numbers(1)  # for blind spots, which may have no lanes
        self.has_lost_track = False  # a step took a state that no recorded call had given
        self._last_stepped: Batch | None = None
        self._by_size: dict[int, list[Batch]] = {}  # the latest to be used comes last

    def holds(self, number: int) -> bool:
        """True if some of its instances were announced under this number."""
        batches = (batch for each in self._by_size.values() for batch in each)
        return number == self.own_number or any(each.first_number == number for each in batches)

    def write_reset(self, size: int, phase: int, origin: int) -> Batch:
        """Write a reset of so many lanes."""
        batches = self._by_size.setdefault(size, [])
        # The caller may still hold a state in mid-episode that another line of its code made.
        free = [each for each in batches if each.reset_origin == origin] or [
            each for each in batches if each.done.all() and not each.unplayed_resets
        ]
        batch = self._use(free[-1] if free else Batch(size))
        batch.reset_origin, batch.fingerprints = origin, None
        batch.unplayed_resets += 1
        header = layout.block_header(flags.RESET, batch.first_number, size, phase, origin)
        LOG.blocks.append(header + blocks.reset_body(size, None), size)
        return batch

    def write_step(self, values: Sequence[np.ndarray], phase: int) -> Batch:
        """Write a step, given the flat arrays of `values.of_step`."""
        reward, terminated, truncated, before, after = values
        size, key = len(reward), before.tobytes()
        batch = self._use(self._batch_that_holds(before, key))
        batch.steps_in_a_row = batch.steps_in_a_row + 1 if batch is self._last_stepped else 1
        self._last_stepped = batch
        batch.fingerprints, batch.done = after.tobytes(), np.logical_or(terminated, truncated)
        batch.has_clock = batch.fingerprints != key
        header = layout.block_header(flags.STEP, batch.first_number, size, phase)
        body = blocks.step_body(size, reward, terminated, truncated)
        LOG.blocks.append(header + body, size)
        return batch

    def _batch_that_holds(self, fingerprints: np.ndarray, key: bytes) -> Batch:
        batches = self._by_size.setdefault(len(fingerprints), [])
        if batches and batches[-1].fingerprints == key and len(batches) == 1:
            return batches[0]
        same = [each for each in batches if each.fingerprints == key]
        fresh = [each for each in batches if each.fingerprints is None]
        if running := [each for each in same if each.has_clock and not each.done.all()]:
            # Of equal states, the latest goes on, unless a loop steps them in turn.
            take_turns = all(each.steps_in_a_row == 1 for each in running)
            return running[0 if take_turns else -1]
        if fresh and not any(e.has_clock and e.goes_on_with(fingerprints) for e in batches):
            fresh[-1].unplayed_resets -= 1
            return fresh[-1]
        if going_on := same or [each for each in batches if each.goes_on_with(fingerprints)]:
            return going_on[-1]
        return self._batch_for_unknown_state(batches, len(fingerprints))

    def _batch_for_unknown_state(self, batches: list[Batch], size: int) -> Batch:
        if not batches:
            return Batch(size)
        if batches[-1].done.all():
            return batches[-1]
        for batch in batches:
            if batch.unplayed_resets:  # one line has made several states
                batch.unplayed_resets -= 1
                return Batch(size)
        self.has_lost_track = True
        return batches[-1]

    def _use(self, batch: Batch) -> Batch:
        batches = self._by_size[len(batch.numbers)]
        if not batches or batches[-1] is not batch:
            batches[:] = [*(each for each in batches if each is not batch), batch]
        activity.count_call()
        if batch.announced is not self.template and self.template is not None:
            batch.announced = self.template
            numbers = {"number": batch.first_number, "lanes": len(batch.numbers)}
            session.require().send(dataclasses.replace(self.template, **numbers))  # type: ignore[arg-type]
            activity.count_new_instance()
        return batch

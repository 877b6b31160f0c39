"""Turns the blocks of batched envs into an event for each lane, with the resets they imply."""

from __future__ import annotations

import numpy as np

from envprobe.model import flags
from envprobe.model.trace import Autoreset
from envprobe.runfolder import layout
from envprobe.storage.collecting import raw_blocks
from envprobe.storage.collecting.raw_events import Columns

_NO_ORIGIN = 2**32 - 1  # no origin has this token, so the reset is put down to the trainer
_INFERRED_RESET = np.uint8(flags.RESET | flags.INFERRED)
# The states of a lane. An awaited one has been reset, and its next row only shows that.
_RUNNING, _ENDED, _AWAITED = 0, 1, 2


class LaneStates:
    """Takes one process's blocks, in order."""

    def __init__(self) -> None:
        self._by_env: dict[int, np.ndarray] = {}

    def events_of(self, blocks: np.ndarray, autoreset: Autoreset | None) -> Columns:
        """The events in one of the arrays that `raw_blocks.read` gives."""
        first, kind = int(blocks["first"][0]), blocks["kind"][0]
        needed = raw_blocks.lanes_reached(blocks)
        states = self._by_env.get(first, np.zeros(0, np.uint8))
        if len(states) < needed:
            states = self._by_env[first] = np.pad(states, (0, needed - len(states)))
        if kind == flags.RESET:
            return _resets(blocks[0], states)
        if kind == flags.STEP:
            return _steps_of_all(blocks, states, autoreset)
        return _steps_of_some(blocks, states, autoreset)


def _resets(block: np.void, states: np.ndarray) -> Columns:
    """The events of one reset. Like the next two functions, it updates `states`."""
    lanes = np.flatnonzero(block["state"])
    is_awaited = block["state"][lanes] == layout.LANE_RESET_AND_AWAITED
    states[lanes] = np.where(is_awaited, _AWAITED, _RUNNING)
    seeds = block["seed"][lanes]
    return {
        "number": block["first"] + lanes,
        "phase": np.full(len(lanes), block["phase"]),
        "flags": np.where(seeds >= 0, flags.RESET | flags.SEEDED, flags.RESET),
        "detail": np.full(len(lanes), block["detail"]),
        "reward": np.zeros(len(lanes), np.float32),
        "seed": np.maximum(seeds, 0),
    }


def _steps_of_all(blocks: np.ndarray, states: np.ndarray, autoreset: Autoreset | None) -> Columns:
    bits = _step_bits(blocks)
    if autoreset in ("next_step", "disabled"):
        done = blocks["terminated"] | blocks["truncated"]
        _mark_calls_after_end(bits, np.vstack([states == _ENDED, done[:-1]]), autoreset)
        states[:] = done[-1]
    return _events(blocks, np.arange(bits.shape[1]), bits, autoreset)


def _steps_of_some(blocks: np.ndarray, states: np.ndarray, autoreset: Autoreset | None) -> Columns:
    bits = _step_bits(blocks)
    before = _advance(states, blocks["lane"], blocks["terminated"] | blocks["truncated"])
    bits[blocks["restarts"]] = _INFERRED_RESET
    _mark_calls_after_end(bits, before == _ENDED, autoreset)
    bits[before == _AWAITED] = 0
    return _events(blocks, blocks["lane"], bits, autoreset)


def _mark_calls_after_end(
    bits: np.ndarray, had_ended: np.ndarray, autoreset: Autoreset | None
) -> None:
    """Such a call only resets its lane. With no autoreset, a lane may wait for the others."""
    if autoreset == "next_step":
        bits[had_ended] = _INFERRED_RESET
    elif autoreset == "disabled":
        stays_done = had_ended & (bits & flags.STEP != 0) & (bits & flags.DONE != 0)
        bits[stays_done] = flags.STEP | flags.AFTER_EPISODE


def _advance(states: np.ndarray, lanes: np.ndarray, done: np.ndarray) -> np.ndarray:
    """Put each lane in the state after its last row, and return its state before each row."""
    order = np.argsort(lanes, axis=None, kind="stable")
    sorted_lanes = lanes.ravel()[order]
    after = np.where(done.ravel()[order], _ENDED, _RUNNING)
    is_last = np.append(sorted_lanes[1:] != sorted_lanes[:-1], True)
    is_first = np.roll(is_last, 1)
    before = np.empty(lanes.size, np.uint8)
    before[order] = np.where(is_first, states[sorted_lanes], np.roll(after, 1))
    states[sorted_lanes[is_last]] = after[is_last]
    return before.reshape(lanes.shape)


def _step_bits(blocks: np.ndarray) -> np.ndarray:
    """The flags of each step, with a row for each call and a column for each of its lanes."""
    bits = np.full(blocks["terminated"].shape, flags.STEP, np.uint8)
    bits |= blocks["terminated"] * np.uint8(flags.TERMINATED)
    bits |= blocks["truncated"] * np.uint8(flags.TRUNCATED)
    return bits


def _events(
    blocks: np.ndarray, lanes: np.ndarray, bits: np.ndarray, autoreset: Autoreset | None
) -> Columns:
    is_step = bits & flags.STEP != 0
    numbers = np.broadcast_to(blocks["first"][0] + lanes.astype(np.uint32), bits.shape)
    rewards = np.where(is_step, blocks["reward"], np.float32(0))
    if autoreset == "same_step":  # the lanes' resets follow their steps, in further columns
        has_ended = is_step & (bits & flags.DONE != 0)
        bits = np.hstack([bits, has_ended * _INFERRED_RESET])
        numbers, rewards = (
            np.hstack([numbers, numbers]),
            np.hstack([rewards, np.zeros_like(rewards)]),
        )
    is_event = bits != 0
    bits = bits[is_event]
    return {
        "number": numbers[is_event],
        "phase": np.repeat(blocks["phase"], np.count_nonzero(is_event, axis=1)),
        "flags": bits,
        "detail": (bits & flags.RESET) * np.uint32(_NO_ORIGIN),
        "reward": rewards[is_event],
        "seed": np.zeros(len(bits), np.int64),
    }

"""Works out the autoreset mode of each batched env that declares none, from how it was called."""

from __future__ import annotations

import dataclasses
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from envprobe.model import flags
from envprobe.model.trace import Run
from envprobe.storage.collecting.processes import Process


@dataclass
class _Signs:
    """What the calls on one env have shown."""

    ended: np.ndarray  # the lanes whose latest call was a last step
    has_ended: bool = False
    was_reset_after_end: bool = False
    went_on_after_end: bool = False  # a lane's done flag was gone at its next step, with no reset


class Autoresets:
    """Takes each process's blocks, in order."""

    def __init__(self) -> None:
        self._signs: dict[tuple[str, int], _Signs] = {}  # by process and first instance

    def look_at(self, stem: str, blocks: np.ndarray) -> None:
        """Take in one of the arrays that `raw_blocks.read` gives."""
        key, kind = (stem, int(blocks["first"][0])), blocks["kind"][0]
        if kind not in (flags.RESET, flags.STEP):
            return
        signs = self._signs.setdefault(key, _Signs(np.zeros(blocks["lanes"][0], bool)))
        ended = signs.ended
        if signs.went_on_after_end or len(ended) != blocks["lanes"][0]:
            return
        if kind == flags.RESET:
            is_reset = blocks["state"][0] != 0
            signs.was_reset_after_end |= bool(ended[is_reset].any())
            ended[is_reset] = False
        else:
            done = blocks["terminated"] | blocks["truncated"]
            signs.has_ended |= bool(done.any())
            signs.went_on_after_end |= bool((np.vstack([ended, done[:-1]]) & ~done).any())
            ended[:] = done[-1]

    def settle(self, run: Run, processes: list[Process]) -> None:
        """Give a mode to those of the run's env types that lack one, and have ended episodes."""
        by_stem = {process.stem: process for process in processes}
        by_type: defaultdict[int, list[_Signs]] = defaultdict(list)
        for (stem, first), each in self._signs.items():
            process = by_stem[stem]
            if first in process.instances and first not in process.inner:
                by_type[run.instances[process.instances[first]].env_type].append(each)
        assumed = set()
        for index, signs in by_type.items():
            env_type = run.env_types[index]
            if env_type.autoreset or not any(each.has_ended for each in signs):
                continue
            # A caller may also reset all lanes now and then, just after one restarted by itself.
            was_reset = any(each.was_reset_after_end for each in signs)
            if was_reset and not any(each.went_on_after_end for each in signs):
                run.env_types[index] = dataclasses.replace(env_type, autoreset="disabled")
            else:
                run.env_types[index] = dataclasses.replace(env_type, autoreset="same_step")
                assumed.add(env_type.layers[-1])
        run.notes += [
            f"{name} declares no autoreset mode, so same-step is assumed: each done flag counts as "
            'a reset of its lane. To declare the mode, set metadata["autoreset_mode"].'
            for name in sorted(assumed)
        ]

"""Plays the same seeds and actions under different conditions: whatever differs has leaked in."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from envprobe.child.probes import attributes, entropy, playthrough
from envprobe.child.probes.actions import RandomActions
from envprobe.child.probes.copies import CopyMaker, EnvCopy, EnvFailed
from envprobe.child.probes.playthrough import Playthrough
from envprobe.child.probes.probe_results import (
    ProbeResult,
    ReplayDiffers,
    SameObjectTwice,
)

_SEEDS_FOR_FIRST_RESET_ONLY = (0, None, None)
_STEPS_PER_LATER_EPISODE = 10
_NEIGHBOURS_ACTION_SEED = 99
_NEIGHBOURS_FIRST_SEED = 500
_NEIGHBOURS_STEPS_ALONE = 3  # to see which shared attribute they change


class Replays:
    """Two experiments, each with playthroughs of `steps` steps."""

    def __init__(self, maker: CopyMaker, steps: int) -> None:
        self._maker = maker
        self._steps = steps
        # What `seeded` has found.
        self.copies_agree = True  # new copies play alike, with the same entropy
        self.is_seeded = False  # reset's seed sets all of the env's randomness
        self.repeats_itself = True  # unless something that envprobe does not control moves it

    def seeded(self) -> Iterator[ProbeResult]:
        """Replay on new copies: unchanged, then with other entropy in play and in construction."""
        with self._maker.fresh() as copy:
            baseline = self._play(copy)
            shared_before = attributes.shared_state(copy.env)
        with self._maker.fresh() as copy:
            control = self._play(copy)
            if control != baseline:
                self.copies_agree = False
                yield from self._replay_once_more(copy, control, shared_before)
                return
        found = self._with_other_entropy(baseline) or self._constructed_otherwise(baseline)
        self.is_seeded = found is None and copy.should_obey_seed
        if result := found or self._with_later_resets_unseeded():
            yield result

    def interleaved(self) -> Iterator[ProbeResult]:
        """Replay alone, and while another copy is played between the steps."""
        steps = self._steps // 4
        with self._maker.fresh() as copy:
            alone = playthrough.play(copy, steps)
        with self._maker.fresh() as copy, self._maker.fresh() as other:
            if copy.outermost is other.outermost:
                yield SameObjectTwice(copy)
                return
            neighbour = _Neighbour(other)
            together = playthrough.play(copy, steps, before_each_step=neighbour.step)
            if together == alone:
                return
            shared_before = attributes.shared_state(copy.env)
            with contextlib.suppress(EnvFailed):
                for _ in range(_NEIGHBOURS_STEPS_ALONE):
                    neighbour.step()
            changed = _first_shared_change(copy, shared_before)
        yield ReplayDiffers(copy, "neighbour", alone.difference(together), changed)

    def _play(self, copy: EnvCopy, entropy_seed: int = 0) -> Playthrough:
        return playthrough.play(copy, self._steps, entropy_seed=entropy_seed)

    def _replay_once_more(
        self, copy: EnvCopy, first: Playthrough, shared_before: dict[str, object]
    ) -> Iterator[ReplayDiffers]:
        """Two new copies differ. That is by design if each repeats itself, as with a copy's id."""
        second = self._play(copy)
        self.repeats_itself = second == first
        if second != first:
            changed = _first_shared_change(copy, shared_before)
            yield ReplayDiffers(copy, "nothing", first.difference(second), changed)

    def _with_other_entropy(self, baseline: Playthrough) -> ReplayDiffers | None:
        with self._maker.fresh() as copy:
            other = self._play(copy, entropy_seed=1)
        if other == baseline:
            return None
        return ReplayDiffers(copy, "entropy", baseline.difference(other))

    def _constructed_otherwise(self, baseline: Playthrough) -> ReplayDiffers | None:
        with self._maker.fresh(entropy_seed=1) as copy:
            other = self._play(copy)
            again = self._play(copy)
        # A constructor may draw constants, such as a map. Those stay the same on one copy.
        if other in (baseline, again):
            return None
        generator = other.first_unseeded_generator(again)
        if generator is None:
            return None
        return ReplayDiffers(copy, "own_generator", baseline.difference(other), generator)

    def _with_later_resets_unseeded(self) -> ReplayDiffers | None:
        """A trainer seeds only the first reset, and expects that to decide the later ones."""
        with self._maker.fresh() as copy:
            first = _play_seeded_once(copy, entropy_seed=0)
        with self._maker.fresh() as copy:
            second = _play_seeded_once(copy, entropy_seed=1)
        if first == second:
            return None
        return ReplayDiffers(copy, "later_resets", first.difference(second))


class _Neighbour:
    """Plays another copy, without moving the global generators: other rules cover those."""

    def __init__(self, copy: EnvCopy) -> None:
        self._copy = copy
        self._actions = RandomActions(_NEIGHBOURS_ACTION_SEED)
        self._needs_reset = True

    def step(self) -> None:
        with entropy.preserved():
            if self._needs_reset:
                self._copy.reset(_NEIGHBOURS_FIRST_SEED + self._copy.resets)
            self._needs_reset = self._copy.step(self._actions)


def _play_seeded_once(copy: EnvCopy, entropy_seed: int) -> Playthrough:
    return playthrough.play(
        copy,
        _STEPS_PER_LATER_EPISODE * len(_SEEDS_FOR_FIRST_RESET_ONLY),
        entropy_seed=entropy_seed,
        seeds=_SEEDS_FOR_FIRST_RESET_ONLY,
        same_actions_for=_STEPS_PER_LATER_EPISODE,
    )


def _first_shared_change(copy: EnvCopy, shared_before: dict[str, object]) -> str | None:
    changed = attributes.differing(shared_before, attributes.shared_state(copy.env))
    return changed[0] if changed else None

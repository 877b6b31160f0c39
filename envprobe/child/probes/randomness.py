"""Experiments on where an env's randomness comes from when it is given no seed."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator
from typing import NamedTuple

from envprobe.child.inspector.global_generators import SeedWatch
from envprobe.child.probes import attributes, entropy, playthrough
from envprobe.child.probes.actions import RandomActions
from envprobe.child.probes.attributes import StateSnapshot
from envprobe.child.probes.copies import CopyMaker, EnvCopy
from envprobe.child.probes.playthrough import Playthrough
from envprobe.child.probes.probe_results import (
    ConstructorSeeds,
    GlobalStateFixed,
    ProbeResult,
    UnseededPlay,
    UnseededStarts,
)
from envprobe.rules.support import contents

_EPISODES = 8
_EPISODES_WITH_SNAPSHOTS = 3

_GlobalStates = dict[str, Hashable]  # by the generator's name


class _Starts(NamedTuple):
    observations: list[Hashable]
    drawn_from: list[str]


def play_unseeded(maker: CopyMaker, steps: int) -> UnseededPlay:
    """Play two workers' copies with no seed, and for comparison one with seeds."""
    episode_length = max(steps // (2 * _EPISODES), 1)
    no_seeds = [None] * _EPISODES

    def play(copy: EnvCopy, entropy_seed: int, seeds: Iterable[int | None]) -> Playthrough:
        return playthrough.play(
            copy,
            episode_length * _EPISODES,
            entropy_seed=entropy_seed,
            seeds=seeds,
            same_actions_for=episode_length,
            snapshots=_EPISODES_WITH_SNAPSHOTS,
        )

    with maker.fresh(1) as copy:
        seeded_before = entropy.generators_seeded_by_user()
        first = play(copy, 1, no_seeds)
        makes_seeded_generators = entropy.generators_seeded_by_user() > seeded_before
        states_after_first = entropy.global_states()
    with maker.fresh(2, as_next_worker=True) as copy:
        second = play(copy, 2, no_seeds)
        same_states = _in_same_state(states_after_first, entropy.global_states())
    with maker.fresh(1) as copy:
        seeded_once = play(copy, 1, [1, *no_seeds[1:]])
        rewound_generators = _rewound_generators(copy)
        seeded_each_time = play(copy, 1, range(1, _EPISODES + 1))
    return UnseededPlay(
        copy=copy,
        episodes=_EPISODES,
        first=first,
        second=second,
        seeded_once=seeded_once,
        seeded_each_time=seeded_each_time,
        makes_seeded_generators=makes_seeded_generators,
        ends_with_same_global_state=bool(same_states),
        rewound_generators=rewound_generators,
        reset_new_copies=lambda: _reset_unseeded(maker),
    )


def _reset_unseeded(maker: CopyMaker) -> UnseededStarts:
    """Reset two workers' copies, with the global generators as each constructor left them."""
    with maker.fresh(1) as copy:
        first = _unseeded_starts(copy)
    with maker.fresh(2, as_next_worker=True) as copy:
        second = _unseeded_starts(copy)
    return UnseededStarts(copy, first.observations, second.observations, second.drawn_from)


def find_global_seeding(maker: CopyMaker) -> Iterator[ProbeResult]:
    """Look where the inspector cannot: at the constructor, and at seed functions bound early."""
    runs = []
    for entropy_seed in (0, 1):
        watch = SeedWatch()
        watch.start()
        try:
            with maker.fresh(entropy_seed) as copy:
                seed_call = watch.stop()
                runs.append(_global_states_by_method(copy, entropy_seed))
        finally:
            watch.stop()
        if seed_call is not None:
            yield ConstructorSeeds(seed_call)
            return
    first, second = runs
    for method in first:
        if generators := _in_same_state(first[method], second[method]):
            yield GlobalStateFixed(copy, method, generators[0])
            return


def _global_states_by_method(copy: EnvCopy, entropy_seed: int) -> dict[str, _GlobalStates]:
    """The states that a new copy's constructor, first reset and first step each leave."""
    after = {"__init__": entropy.global_states()}
    entropy.fix(entropy_seed)
    copy.reset(0)
    after["reset"] = entropy.global_states()
    entropy.fix(entropy_seed)
    copy.step(RandomActions(0))
    after["step"] = entropy.global_states()
    return after


def _in_same_state(one: _GlobalStates, other: _GlobalStates) -> list[str]:
    return [name for name in one if name in other and one[name] == other[name]]


def _unseeded_starts(copy: EnvCopy) -> _Starts:
    states_before = entropy.global_states()
    observations = []
    for _ in range(_EPISODES):
        copy.reset(None)
        observations.append(contents.freeze(copy.observation))
    return _Starts(observations, attributes.differing(states_before, entropy.global_states()))


def _rewound_generators(copy: EnvCopy) -> list[str]:
    """Generators that a reset with no seed puts back, however far they had moved on."""
    copy.reset(None)
    start = StateSnapshot(copy.env).generators
    for label, attribute in attributes.find_all(copy.env).items():
        if label in start:
            attribute.value.random()
    copy.reset(None)
    again = StateSnapshot(copy.env).generators
    return [label for label, state in start.items() if state and again.get(label) == state]

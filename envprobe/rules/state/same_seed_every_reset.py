"""The rule same-seed-every-reset."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from envprobe.families.support import objects
from envprobe.model import flags
from envprobe.model.job import CHECK_SEED
from envprobe.model.paths import Site
from envprobe.rules.rule import Fault, Rule, case
from envprobe.rules.support import call_tree, contents, sites, trainer_use

if TYPE_CHECKING:
    from envprobe.analysis.analyser import Analysis
    from envprobe.child.inspector.facts import CallFacts
    from envprobe.child.probes.playthrough import Playthrough
    from envprobe.child.probes.probe_results import ProbeResult, UnseededPlay
    from envprobe.families.support.results import Value
    from envprobe.model.trace import Origin, Run
    from envprobe.recording.calls import Call

_FEWEST_REPEATS = 3
_GYMNASIUM_GENERATOR = "_np_random"


class SameSeedEveryReset(Rule):
    """Looks at `np_random` after each reset, at unseeded play, and at the recorded seeds."""

    name = "same-seed-every-reset"
    severity = "warning"
    title = "Every episode starts from the same seed"
    detection = (
        "The env seeds itself again in a reset that was given no seed, or the trainer or loop "
        "passes one seed to most training episodes. An env with no randomness of its own passes "
        "the first test, and evaluation passes the second."
    )
    effect = "The agent trains on one episode over and over, and overfits to it."
    fix = "Seed once: call super().reset(seed=seed) with the seed as given, None included."
    probes = ("unseeded copies",)

    def __init__(self) -> None:
        self._generator: Value = None  # the env's, after the latest reset
        self._state_after_reset: Hashable = None
        self._repeats = 0

    def on_call(self, call: Call, facts: CallFacts) -> Iterator[Fault]:
        if call.kind != flags.RESET or call.error is not None:
            return
        previous, self._generator = self._generator, _generator_in(call)
        if not isinstance(self._generator, np.random.Generator):
            return
        state = contents.freeze(self._generator.bit_generator.state)
        # Gymnasium makes a new generator whenever its reset is given a seed.
        is_seeded_alike = self._generator is not previous and state == self._state_after_reset
        self._state_after_reset = state
        if is_seeded_alike and call.seed is None and _was_drawn_from(previous):
            self._repeats += 1
        else:
            self._repeats = 0
        if self._repeats == _FEWEST_REPEATS:
            yield self.np_random_put_back().at(sites.of_users_method(call))

    def on_probes(self, result: ProbeResult) -> Iterator[Fault]:
        if result.kind == "unseeded_play" and (played := repeating_playthrough(result)):
            _first, second, *_ = played.episodes
            fault = self.same_episode(
                len(played.episodes) - 1, second[0].observation_text, _rewound(result)[:1]
            )
            yield fault.at(result.copy.site("reset"))

    def on_trace(self, analysis: Analysis) -> Iterator[Fault]:
        run = analysis.run
        setting = run.trainer.settings.get("seed")
        if setting is not None and setting.source == CHECK_SEED:
            return
        for index, history in analysis.history.instances.items():
            for (seed, origin), count in history.seeds.most_common(1):
                if count >= max(_FEWEST_REPEATS, history.started / 2):
                    caller, site, fix = _caller(run, run.origins[origin])
                    fault = self.passed_by_caller(caller, seed, count, index, history.started)
                    yield fault.at(site).during(index).with_fix(fix)

    @case
    def np_random_put_back(self) -> str:
        return "reset() was given no seed, and put np_random back to the same state again."

    @case
    def same_episode(self, resets: int, first_observation: str, rewound: list[str]) -> str:
        message = (
            f"{resets} resets with no seed gave the very same episode, starting from "
            f"{first_observation}."
        )
        return f"{message} Each reset puts {rewound[0]} back to one state." if rewound else message

    @case
    def passed_by_caller(
        self, caller: str, seed: int, count: int, instance: int, episodes: int
    ) -> str:
        return (
            f"{caller} passed seed={seed} to {count} of instance {instance}'s {episodes} training "
            "episodes."
        )


class _Caller(NamedTuple):
    name: str
    site: Site
    fix: str


def repeating_playthrough(result: UnseededPlay) -> Playthrough | None:
    """One in which all episodes after the first are the same, though the env has randomness."""
    varies_with_seed = result.seeded_each_time.distinct_episodes() >= result.episodes - 1
    has_randomness = (
        varies_with_seed
        or bool(_rewound(result))
        or result.makes_seeded_generators
        or result.ends_with_same_global_state
    )
    for played in (result.first, result.seeded_once):
        if has_randomness and played.distinct_episodes(skip=1) == 1:
            return played
    return None


def _rewound(result: UnseededPlay) -> list[str]:
    # `on_call` judges np_random, since it can tell whether anything draws from it.
    return [label for label in result.rewound_generators if _GYMNASIUM_GENERATOR not in label]


def _generator_in(call: Call) -> Value:
    """The `np_random` of the outermost layer that has one."""
    found = (
        objects.stored_attribute(each.env, _GYMNASIUM_GENERATOR) for each in call_tree.walk(call)
    )
    return next(filter(None, found), None)


def _was_drawn_from(generator: Value) -> bool:
    bits = generator.bit_generator
    seed = getattr(bits, "seed_seq", None) or getattr(bits, "_seed_seq", None)
    if seed is None:
        return False
    unused = type(bits)(seed)
    return contents.freeze(unused.state) != contents.freeze(bits.state)


def _caller(run: Run, origin: Origin) -> _Caller:
    """Who made the seeded resets."""
    if origin.kind == "round":
        return _sampling_rounds(run)
    name = "Your loop" if origin.kind == "user" else "The trainer"
    return _Caller(name, Site(origin.file, origin.line), "Pass the seed to the first reset only.")


def _sampling_rounds(run: Run) -> _Caller:
    framework = trainer_use.framework_with_rounds(run)
    advice = framework.advice.get(SameSeedEveryReset.name)
    if advice is None:
        return _Caller(framework.title, Site(), "Leave the trainer's seed unset.")
    name = f"{framework.title}, under {advice.mode}," if advice.mode else framework.title
    return _Caller(name, sites.of_setting(run, advice.key), advice.fix)

"""The rule seed-ignored."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from envprobe.rules.rule import Fault, Rule, case
from envprobe.rules.support import used_copies
from envprobe.rules.support.difference import Difference

if TYPE_CHECKING:
    from envprobe.child.probes.probe_results import ProbeResult, ReplayDiffers
    from envprobe.model.trace import Severity


class SeedIgnored(Rule):
    """Judges the replays that differ because of randomness that the seed did not set."""

    name = "seed-ignored"
    severity = "warning"
    title = "reset(seed=...) does not decide the episode"
    detection = (
        "The same seed and actions give different results when the global generators, the system's "
        "entropy or the env's own generators were in another state."
    )
    effect = "Runs cannot be reproduced, and forked workers may share one random stream."
    fix = "Call super().reset(seed=seed), draw only from self.np_random, and seed inner envs too."
    probes = ("seeded replay",)
    needs_probes = True

    def on_probes(self, result: ProbeResult) -> Iterator[Fault]:
        if result.kind == "replay_differs" and result.copy.should_obey_seed:
            yield from self._faults_in_replay(result)
        elif result.kind == "used_copy_differs" and result.copy.should_obey_seed:
            generator = used_copies.unseeded_generator(result)
            if generator is not None:
                fault = self.unseeded_generator(result.difference, generator)
                yield fault.at(result.copy.site("reset"))

    def _faults_in_replay(self, result: ReplayDiffers) -> Iterator[Fault]:
        difference, site = result.difference, result.copy.site("reset")
        if result.varied == "nothing" and result.attribute is None:
            yield self.system_randomness(difference).at(site)
        elif result.varied == "entropy":
            yield self.global_randomness(difference).at(site)
        elif result.varied == "own_generator" and result.attribute is not None:
            yield self.unseeded_generator(difference, result.attribute).at(site)
        elif result.varied == "later_resets":
            # Gymnasium's contract asks for this, and PettingZoo's does not.
            severity: Severity = "note" if result.copy.family.has_agents else "warning"
            yield self.generator_thrown_away(difference).at(site, severity)

    @case
    def system_randomness(self, difference: Difference) -> str:
        return _draws_from("the clock, or the system's entropy", difference)

    @case
    def global_randomness(self, difference: Difference) -> str:
        return _draws_from("np.random, random or a new unseeded generator", difference)

    @case
    def unseeded_generator(self, difference: Difference, generator: str) -> str:
        return _draws_from(f"{generator}, which reset does not seed", difference)

    @case
    def generator_thrown_away(self, difference: Difference) -> str:
        return (
            "A reset with no seed throws away the seeded generator: after the same first seed, "
            f"{difference}."
        )


def _draws_from(source: str, difference: Difference) -> str:
    return f"With the same seed and actions, {difference}. The env draws from {source}."

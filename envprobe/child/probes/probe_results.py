"""What the experiments give. A rule tells the results apart by their `kind`, with no import."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import ClassVar, Literal, TypeAlias

from envprobe.child.inspector.facts import InnerRestart, SeedCall, TurnedTimeouts
from envprobe.child.probes.attributes import Attribute
from envprobe.child.probes.copies import EnvCopy
from envprobe.child.probes.leftover_causes import Cause
from envprobe.child.probes.playthrough import Playthrough
from envprobe.families.support import objects
from envprobe.model.paths import Site
from envprobe.rules.support import sites
from envprobe.rules.support.difference import Difference
from envprobe.rules.support.episode_log import EpisodeLog


@dataclass(frozen=True)
class UnusableSpace:
    """A space that cannot be sampled, so the env cannot be played."""

    kind: ClassVar[Literal["unusable_space"]] = "unusable_space"
    copy: EnvCopy
    name: str
    value: object  # None if it is missing


@dataclass(frozen=True)
class ResetParameters:
    """What the innermost `reset` takes."""

    kind: ClassVar[Literal["reset_parameters"]] = "reset_parameters"
    copy: EnvCopy
    names: list[str]
    takes_any_keyword: bool


@dataclass(frozen=True)
class Crash:
    """A valid call raised."""

    kind: ClassVar[Literal["crash"]] = "crash"
    method: str
    error: str
    site: Site
    episode: int | None = None  # None outside any episode
    step: int | None = None


@dataclass(frozen=True)
class Rendering:
    """What `render` returned."""

    kind: ClassVar[Literal["rendering"]] = "rendering"
    copy: EnvCopy
    mode: Literal["rgb_array", "ansi"]
    frame: object


@dataclass
class Rollouts:
    """The episodes of long random play."""

    kind: ClassVar[Literal["rollouts"]] = "rollouts"
    copy: EnvCopy  # the one that was played with uniform actions
    uniform: EpisodeLog = field(default_factory=EpisodeLog)
    held: EpisodeLog = field(default_factory=EpisodeLog)  # has no observations
    steps: int = 0  # with uniform actions
    open_steps: int = 0  # of those, the ones in a last episode that did not end
    turned_timeouts: TurnedTimeouts | None = None  # with uniform actions

    def any_ended_by(self, ending: int) -> bool:
        """True if an episode of either kind ended with exactly these done flags."""
        return any(each == ending for _, each in self.uniform.endings + self.held.endings)


@dataclass(frozen=True)
class CountersRewound:
    """The last steps of some episodes put step counters back to their start."""

    kind: ClassVar[Literal["counters_rewound"]] = "counters_rewound"
    copy: EnvCopy
    rewinds: dict[str, int]  # in how many episodes, by the counter's label

    # A further experiment, which runs only if a rule calls it. It gives the names of the user's
    # functions that resets and last steps call, and no other step does.
    find_restart_helpers: Callable[[], list[str]]


@dataclass(frozen=True)
class CounterSurvivesReset:
    """Once a step counter was moved to its limit, every episode ended at its first step."""

    kind: ClassVar[Literal["counter_survives_reset"]] = "counter_survives_reset"
    copy: EnvCopy
    counter: str


@dataclass(frozen=True)
class StepLimit:
    """The point at which a step counter, moved forward, ends the episode."""

    counter: Attribute
    steps: int  # the episode's length when it is reached
    ending: int
    is_hidden: bool  # the observation does not change with the counter


@dataclass(frozen=True)
class StepLimits:
    """The limits of the env's step counters."""

    kind: ClassVar[Literal["step_limits"]] = "step_limits"
    copy: EnvCopy
    first: StepLimit  # the shortest
    later: list[StepLimit]
    rollouts: Rollouts


@dataclass(frozen=True)
class OpenEpisode:
    """All that is known about the rollouts' last episode, which may never end."""

    kind: ClassVar[Literal["open_episode"]] = "open_episode"
    rollouts: Rollouts
    has_limit: bool  # moving a step counter forward ended an episode
    inner_restart: InnerRestart | None


@dataclass(frozen=True)
class ReplayDiffers:
    """Two playthroughs with the same seeds and actions differ.

    `varied` is what was not the same for the two:
    nothing         they were played on two new copies, one after the other
    entropy         the global generators, and those that are made with no seed
    own_generator   one of the env's generators, which is `attribute`
    later_resets    as entropy, with a seed for the first reset only
    neighbour       another copy was played between the steps of the second
    """

    kind: ClassVar[Literal["replay_differs"]] = "replay_differs"
    copy: EnvCopy
    varied: Literal["nothing", "entropy", "own_generator", "later_resets", "neighbour"]
    difference: Difference
    # For "nothing" and "neighbour": what all copies share and playing one changed, if it was found.
    attribute: str | None = None


@dataclass(frozen=True)
class UsedCopyDiffers:
    """With the same seeds and actions, a copy that was played before differs from a new one."""

    kind: ClassVar[Literal["used_copy_differs"]] = "used_copy_differs"
    copy: EnvCopy
    fresh: Playthrough
    used: Playthrough
    observation_before: Hashable  # the used copy's last, before its playthrough
    seed_is_not_enough: bool  # the env has randomness that reset's seed does not set
    cause: Cause

    @property
    def difference(self) -> Difference:
        """Where the two part."""
        return self.fresh.difference(self.used)

    @property
    def depth(self) -> int:
        """Of the innermost layer that holds an attribute at fault, or else of the innermost."""
        layers = [type(layer) for layer in objects.layers_of(self.copy.env)]
        owners = {type(owner) for each in self.cause.at_fault.values() for owner in each.owners}
        return max(
            (depth for depth, cls in enumerate(layers) if cls in owners), default=len(layers) - 1
        )

    @property
    def site(self) -> Site:
        """The `reset` that has left it."""
        if not self.cause.at_fault:
            return self.copy.site("reset")
        return sites.of_layer(objects.layers_of(self.copy.env)[self.depth], "reset")

    @property
    def unseeded_generator(self) -> str | None:
        """The label of a generator whose state differs after the same first reset."""
        return self.fresh.first_unseeded_generator(self.used)

    @property
    def repeats_last_observation(self) -> bool:
        """True if the used copy's reset returned the last observation from before it."""
        return self.used.episodes[0][0].observation == self.observation_before


@dataclass(frozen=True)
class GetterDisagrees:
    """The env's own method for its observation agrees with every step, and not with a reset."""

    kind: ClassVar[Literal["getter_disagrees"]] = "getter_disagrees"
    copy: EnvCopy
    getter: str
    returned: str  # the start of what reset returned


@dataclass(frozen=True)
class SameObjectTwice:
    """Asked for two copies, the env's factory gave one object."""

    kind: ClassVar[Literal["same_object_twice"]] = "same_object_twice"
    copy: EnvCopy


@dataclass(frozen=True)
class UnseededPlay:
    """Playthroughs in which every episode gets the same actions, and few get a seed."""

    kind: ClassVar[Literal["unseeded_play"]] = "unseeded_play"
    copy: EnvCopy
    episodes: int  # in each playthrough
    first: Playthrough  # with no seed
    second: Playthrough  # the same, on the copy of another worker and with other entropy
    seeded_once: Playthrough
    seeded_each_time: Playthrough  # with another seed for each episode
    makes_seeded_generators: bool  # while it plays, the user's code makes one from a seed
    ends_with_same_global_state: bool  # `first` and `second` left a global generator the same
    rewound_generators: list[str]  # those of the env that a reset with no seed puts back

    # A further experiment, which runs only if a rule calls it.
    reset_new_copies: Callable[[], UnseededStarts]


@dataclass(frozen=True)
class UnseededStarts:
    """The first observations of two workers' copies, each reset right after it was made."""

    copy: EnvCopy
    first: list[Hashable]
    second: list[Hashable]
    drawn_from: list[str]  # the global generators that the resets moved on


@dataclass(frozen=True)
class ConstructorSeeds:
    """The constructor seeded a global generator."""

    kind: ClassVar[Literal["constructor_seeds"]] = "constructor_seeds"
    call: SeedCall


@dataclass(frozen=True)
class GlobalStateFixed:
    """From two different states, a method left a global generator in the same one."""

    kind: ClassVar[Literal["global_state_fixed"]] = "global_state_fixed"
    copy: EnvCopy
    method: str
    generator: str


ProbeResult: TypeAlias = (
    UnusableSpace
    | ResetParameters
    | Crash
    | Rendering
    | Rollouts
    | CountersRewound
    | CounterSurvivesReset
    | StepLimits
    | OpenEpisode
    | ReplayDiffers
    | UsedCopyDiffers
    | GetterDisagrees
    | SameObjectTwice
    | UnseededPlay
    | ConstructorSeeds
    | GlobalStateFixed
)

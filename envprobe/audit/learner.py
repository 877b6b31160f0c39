"""The questions that the audit's rules can ask about a learner, and the form of the answers."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from envprobe.audit.steps import Steps
from envprobe.model.audit import CannotCheck, Ending, Recording, Trial
from envprobe.model.paths import Site

Rerun = Callable[[Trial], Recording]  # raises CannotCheck if the rerun fails


@dataclass(frozen=True)
class Effect:
    """The steps at which something was looked for, and those at which it showed."""

    tested: frozenset[int] = frozenset()
    shown: frozenset[int] = frozenset()

    @property
    def is_usual(self) -> bool:
        """True if it showed at most of them."""
        return 2 * len(self.shown) > len(self.tested)

    @property
    def is_absent(self) -> bool:
        """True if it was looked for, and never showed."""
        return bool(self.tested) and not self.shown

    def among(self, steps: Iterable[int]) -> Effect:
        """The same for some of the steps."""
        tested = self.tested.intersection(steps)
        return Effect(tested, self.shown & tested)


@dataclass(frozen=True)
class RewardReach:
    """Whose updates follow a reward. The last two are for the reward that ends an episode."""

    own_step: Effect
    step_before: Effect
    step_after: Effect
    last_step: Effect
    beyond_last_step: Effect  # the final observation's row, or the next episode's first

    @property
    def is_late(self) -> bool:
        """True if each reward is credited to the step after its own."""
        passes_end = self.last_step.is_absent and bool(self.beyond_last_step.shown)
        return self.step_after.is_usual and (self.own_step.is_absent or passes_end)

    @property
    def is_early(self) -> bool:
        """True if each reward is credited to the step before its own."""
        return self.own_step.is_absent and self.step_before.is_usual


@dataclass(frozen=True)
class Acting:
    """Whether the network was given the current observation, or only an older one."""

    stale_at_first_steps: Effect
    stale_at_other_steps: Effect
    shows_policy: bool = True  # else only which state is updated


@dataclass(frozen=True)
class Batch:
    """The update that was made from the fewest different observations."""

    rows: int
    steps: frozenset[int]
    available: int  # how many observations there had been
    holds_latest: bool  # most rows hold one that ended an episode, began one, or was the newest

    @property
    def variety(self) -> float:
        """The share of different observations: 1 in an epoch, and above a half from a replay."""
        return len(self.steps) / min(self.rows, self.available)


class Learner:
    """Each answer comes from reruns, made when it is first asked for. Any may raise CannotCheck.

    "A step follows X" means that its update changes when X alone is changed.
    """

    estimate = "value"  # what is changed to see whether an observation is bootstrapped from

    def __init__(self, baseline: Recording, rerun: Rerun) -> None:
        self.baseline = baseline
        self.steps = Steps(baseline.results)
        self.rerun = rerun  # with the baseline's actions
        self.lowered_limit: int | None = None  # the time limit that the audit has set
        self.no_truncation_reason = "No episode was truncated."

    def follows_final_observation(self, ending: Ending) -> Effect:
        """Of the last steps of such episodes."""
        raise NotImplementedError

    def follows_next_episode(self) -> Effect:
        """Of last steps, and of final observations that are learnt from."""
        raise NotImplementedError

    def follows_next_step(self, steps: Iterable[int]) -> Effect:
        """Whether these steps follow the next one's reward or value."""
        raise NotImplementedError

    def follows_flags(self, ending: Ending) -> Effect:
        """Of last steps, when terminated and truncated are swapped."""
        raise NotImplementedError

    def bootstraps(self) -> Effect:
        """Whether a step in mid-episode follows the values of later observations."""
        raise NotImplementedError

    def reward_reach(self) -> RewardReach | None:
        """None if no update follows the env's reward."""
        raise NotImplementedError

    def learnt_from(self, steps: Iterable[int]) -> Effect:
        """Which of these observations have an update of their own."""
        raise NotImplementedError

    def acting(self) -> Acting:
        """What the learner takes for the current observation."""
        raise NotImplementedError

    def flags_add_estimate(self, ending: Ending) -> bool:
        """True if what swapping the flags does to a last step depends on the learnt values."""
        raise NotImplementedError

    def narrowest_batch(self) -> Batch | None:
        """None if the learner makes no batches."""
        return None

    def sees_time(self) -> bool:
        """True if the observation tells how long the episode has lasted."""
        results = self.steps.results
        return self.steps.show_time({at: each.observation for at, each in enumerate(results)})

    def site_of_estimate(self, observation: int) -> Site:
        """The user's line that has last worked out this observation's value."""
        return self.baseline.step_site

    def site_of_acting(self, step: int) -> Site:
        """The user's line that has called the network before this step."""
        return self.baseline.step_site

    def responsive(self, effect: Effect) -> Effect:
        """The part of an effect on last steps at which a dependence could not have been hidden."""
        if reach := self.reward_reach():
            responds = effect.among(reach.last_step.shown)
            if responds.tested:
                return responds
        if self._always_bootstraps:
            return effect
        raise CannotCheck(
            "The update of an episode's last step does not follow even its reward, so nothing "
            "can be told from what else it ignores."
        )

    @functools.cached_property
    def _always_bootstraps(self) -> bool:
        control = self.bootstraps()
        return bool(control.tested) and control.shown == control.tested

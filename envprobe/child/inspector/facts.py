"""What the inspector works out about a call, once for all rules."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from envprobe.families.family import Family
from envprobe.families.support.results import Value
from envprobe.families.support.spaces import Space
from envprobe.model.paths import Site
from envprobe.recording.calls import Call
from envprobe.rules.support.result_forms import FormProblem


class Observed(NamedTuple):
    """The observation of the env or of one agent."""

    path: str  # "obs", or "obs['agent']"
    value: Value
    space: Space | None
    non_finite: str | None  # its first NaN or infinity, as in "obs[2] = nan"


class InfoArray(NamedTuple):
    """An array in an `info`."""

    path: str  # such as "info['tension']"
    array: Value


class NestedCall(NamedTuple):
    """A call that an env made on itself or on an env inside it."""

    call: Call
    parent: Call


class StepAfterEnd(NamedTuple):
    """An inner env was stepped after it had set a done flag, with no reset between."""

    outer: str  # the layer that stepped it
    inner: str  # the layer that set the flag
    ending: int
    site: Site
    flag_was_dropped: bool  # the outermost layer did not pass it on in the step that set it


class InnerRestart(NamedTuple):
    """A step reset an inner env, and gave no done flag."""

    outer: str
    inner: str
    site: Site


class TurnedTimeouts(NamedTuple):
    """The steps in which a layer gave `terminated` alone, for an inner `truncated` alone."""

    outer: str
    inner: str
    site: Site
    times: int


class SeedCall(NamedTuple):
    """A call that seeded a global generator, whose state was not put back afterwards."""

    text: str  # such as "np.random.seed(0)"
    site: Site


class TeamStep(NamedTuple):
    """A step of a multi-agent episode that was not yet over."""

    ended_agents: int  # in the episode so far
    still_observed: object | None  # an agent that ended on an earlier step
    nobody_left: bool  # every agent that was seen has ended, and the episode has not


@dataclass(slots=True)
class CallFacts:
    """The facts about one call. For a call that raised, those on its result keep their defaults."""

    family: Family
    is_probe: bool  # the env is one of the probes' copies
    step: int  # in the episode; 0 is the reset
    is_first_call: bool = False  # of those that the rules are shown for this instance
    seed_call: SeedCall | None = None

    # The result.
    form_problem: FormProblem | None = None
    has_reward: bool = False
    reward: Value = None
    has_observation: bool = False
    observation: Value = None
    lacks_observations_by_agent: bool = False  # the env has agents, and gave no dict
    # The observations that a quick test could not show to be finite and in their space.
    doubtful_observations: Sequence[Observed] = ()

    # Earlier observations. Once one has been overwritten, they are no longer compared.
    overwritten_observation: Value = None  # one that this call changed after it was returned
    overwritten_info: InfoArray | None = None  # the same for the latest info
    repeats_last_observation: bool | None = None  # None unless this is a reset that follows steps

    # Nested calls.
    resets_in_step: Sequence[NestedCall] = ()
    steps_in_reset: Sequence[NestedCall] = ()
    step_after_end: StepAfterEnd | None = None
    inner_restart: InnerRestart | None = None  # the instance's first, in this call or before it
    turned_timeouts: TurnedTimeouts | None = None  # up to this call

    team_step: TeamStep | None = None

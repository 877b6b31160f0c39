"""Every rule, by group and by name."""

from __future__ import annotations

from envprobe.model.errors import EnvprobeError, did_you_mean
from envprobe.rules.agents.agents_counted_as_envs import AgentsCountedAsEnvs
from envprobe.rules.agents.all_key_missing import AllKeyMissing
from envprobe.rules.agents.all_key_never_true import AllKeyNeverTrue
from envprobe.rules.agents.finished_agent_listed import FinishedAgentListed
from envprobe.rules.agents.finished_agent_observed import FinishedAgentObserved
from envprobe.rules.audit.final_observation_lost import FinalObservationLost
from envprobe.rules.audit.policy_input_stale import PolicyInputStale
from envprobe.rules.audit.stored_observation_overwritten import StoredObservationOverwritten
from envprobe.rules.audit.termination_bootstrapped import TerminationBootstrapped
from envprobe.rules.audit.transition_misaligned import TransitionMisaligned
from envprobe.rules.audit.transition_spans_reset import TransitionSpansReset
from envprobe.rules.audit.truncation_not_bootstrapped import TruncationNotBootstrapped
from envprobe.rules.contract.done_flag_not_bool import DoneFlagNotBool
from envprobe.rules.contract.env_crashes import EnvCrashes
from envprobe.rules.contract.env_hangs import EnvHangs
from envprobe.rules.contract.invalid_space import InvalidSpace
from envprobe.rules.contract.malformed_result import MalformedResult
from envprobe.rules.contract.non_finite_value import NonFiniteValue
from envprobe.rules.contract.observation_buffer_reused import ObservationBufferReused
from envprobe.rules.contract.observation_outside_space import ObservationOutsideSpace
from envprobe.rules.contract.old_gym_api import OldGymApi
from envprobe.rules.endings.both_done_flags import BothDoneFlags
from envprobe.rules.endings.episode_length_collapses import EpisodeLengthCollapses
from envprobe.rules.endings.episode_never_ends import EpisodeNeverEnds
from envprobe.rules.endings.inner_done_dropped import InnerDoneDropped
from envprobe.rules.endings.nested_time_limit import NestedTimeLimit
from envprobe.rules.endings.reset_inside_step import ResetInsideStep
from envprobe.rules.endings.step_after_done import StepAfterDone
from envprobe.rules.endings.step_inside_reset import StepInsideReset
from envprobe.rules.endings.timeout_as_terminated import TimeoutAsTerminated
from envprobe.rules.evaluation.evaluation_episodes_identical import EvaluationEpisodesIdentical
from envprobe.rules.evaluation.evaluation_never_runs import EvaluationNeverRuns
from envprobe.rules.logs.episodes_not_logged import EpisodesNotLogged
from envprobe.rules.logs.logged_episodes_differ import LoggedEpisodesDiffer
from envprobe.rules.logs.logged_mean_is_a_window import LoggedMeanIsAWindow
from envprobe.rules.logs.return_summed_over_agents import ReturnSummedOverAgents
from envprobe.rules.rule import Rule
from envprobe.rules.state.global_rng_reseeded import GlobalRngReseeded
from envprobe.rules.state.identical_copies import IdenticalCopies
from envprobe.rules.state.same_seed_every_reset import SameSeedEveryReset
from envprobe.rules.state.seed_ignored import SeedIgnored
from envprobe.rules.state.stale_reset_observation import StaleResetObservation
from envprobe.rules.state.state_shared_between_copies import StateSharedBetweenCopies
from envprobe.rules.state.state_survives_reset import StateSurvivesReset
from envprobe.rules.trainer.autoreset_step_in_loop import AutoresetStepInLoop
from envprobe.rules.trainer.env_instance_shared import EnvInstanceShared
from envprobe.rules.trainer.env_read_after_autoreset import EnvReadAfterAutoreset
from envprobe.rules.trainer.episode_abandoned import EpisodeAbandoned
from envprobe.rules.trainer.expectation_failed import ExpectationFailed
from envprobe.rules.trainer.long_episodes_starved import LongEpisodesStarved
from envprobe.rules.trainer.reset_never_played import ResetNeverPlayed
from envprobe.rules.trainer.steps_not_reported import StepsNotReported
from envprobe.rules.trainer.unknown_config_key import UnknownConfigKey

# In the order in which they are judged.
AUDIT_RULES = (
    PolicyInputStale(),
    StoredObservationOverwritten(),
    TransitionMisaligned(),
    TruncationNotBootstrapped(),
    TerminationBootstrapped(),
    FinalObservationLost(),
    TransitionSpansReset(),
)
# By the group's title. Among findings of one severity, this order is the rank.
GROUPS: dict[str, tuple[Rule, ...]] = {
    "Results": (
        EnvCrashes(),
        EnvHangs(),
        InvalidSpace(),
        OldGymApi(),
        MalformedResult(),
        NonFiniteValue(),
        ObservationOutsideSpace(),
        ObservationBufferReused(),
        DoneFlagNotBool(),
    ),
    "Multi-agent envs": (
        AllKeyMissing(),
        AllKeyNeverTrue(),
        FinishedAgentObserved(),
        FinishedAgentListed(),
        AgentsCountedAsEnvs(),
    ),
    "Episode ends": (
        EpisodeLengthCollapses(),
        InnerDoneDropped(),
        EpisodeNeverEnds(),
        BothDoneFlags(),
        TimeoutAsTerminated(),
        NestedTimeLimit(),
        StepAfterDone(),
        ResetInsideStep(),
        StepInsideReset(),
    ),
    "State and seeds": (
        StateSharedBetweenCopies(),
        StaleResetObservation(),
        StateSurvivesReset(),
        SameSeedEveryReset(),
        IdenticalCopies(),
        SeedIgnored(),
        GlobalRngReseeded(),
    ),
    "Trainers": (
        ExpectationFailed(),
        EnvInstanceShared(),
        UnknownConfigKey(),
        LongEpisodesStarved(),
        EpisodeAbandoned(),
        StepsNotReported(),
        ResetNeverPlayed(),
        EnvReadAfterAutoreset(),
        AutoresetStepInLoop(),
    ),
    "The learner": AUDIT_RULES,
    "Logs": (
        EpisodesNotLogged(),
        LoggedEpisodesDiffer(),
        LoggedMeanIsAWindow(),
        ReturnSummedOverAgents(),
    ),
    "Evaluation": (
        EvaluationNeverRuns(),
        EvaluationEpisodesIdentical(),
    ),
}
RULES = {rule.name: rule for group in GROUPS.values() for rule in group}

_LONGEST_NAME_SHOWN = 80


def named(name: str, where: str = "") -> Rule:
    """The rule that the user means, or an error that starts with `where`, the name's source."""
    rule = RULES.get(name.strip().lower().replace("_", "-"))
    if rule is None:
        start = f"{where}: there" if where else "There"
        raise EnvprobeError(
            f"{start} is no rule {name[:_LONGEST_NAME_SHOWN]!r}.{did_you_mean(name, RULES)} "
            "`envprobe rules` lists them."
        )
    return rule

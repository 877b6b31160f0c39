"""The rule stored-observation-overwritten."""

from __future__ import annotations

from typing import TYPE_CHECKING

from envprobe.model.audit import CannotCheck
from envprobe.model.words import plural
from envprobe.rules.rule import Fault, case
from envprobe.rules.support.audit_rule import AuditRule, Proof, proof_of

if TYPE_CHECKING:
    from envprobe.audit.learner import Learner


_LEAST_VARIETY = 0.25
_FEWEST_EPISODES = 4


class StoredObservationOverwritten(AuditRule):
    """Judges which observations the updates are made from."""

    name = "stored-observation-overwritten"
    severity = "error"
    title = "What the learner kept was changed afterwards"
    detection = (
        "A batch holds only a few different observations, each the latest of its time. Or each "
        "step is learnt at the observation that it led to, so that final observations are learnt "
        "from and first ones never are."
    )
    effect = "Rewards and actions are tied to the wrong states."
    fix = (
        "Copy each observation before the next step, in the env or where it is stored, and store "
        "it before obs = next_obs."
    )
    explains_others = True

    def on_audit(self, learner: Learner) -> Fault | str:
        site, steps = learner.baseline.step_site, learner.steps
        reuses_array = any(result.reuses_array for result in steps.results)
        batch = learner.narrowest_batch()
        if batch and batch.variety < _LEAST_VARIETY:
            if not (batch.holds_latest or reuses_array):
                raise CannotCheck("A batch repeats a few observations, perhaps on purpose.")
            first = steps.results[min(batch.steps)]
            counts = batch.rows, len(batch.steps), first.episode, first.step
            return self.few_observations(*counts, reuses_array).at(site)

        reach = learner.reward_reach()
        finals, firsts = learner.learnt_from(steps.finals), learner.learnt_from(steps.firsts)
        skips_firsts = len(finals.shown) >= _FEWEST_EPISODES and firsts.is_absent
        if reach is None:
            if skips_firsts and learner.bootstraps().is_absent:
                raise CannotCheck("Final observations are learnt from, and first ones never are.")
        elif reach.is_late and (skips_firsts or reuses_array or self._lacks_successor(learner)):
            proof = proof_of(learner, reach.step_after.shown, reach.step_after)
            return self.replaced_by_next(proof, reuses_array).at(site)
        if not firsts.shown:
            raise CannotCheck("No first observation of an episode was learnt from.")
        kept = learner.learnt_from(range(len(steps.results)))
        return f"{len(kept.shown)} different observations were learnt from, first ones too."

    def _lacks_successor(self, learner: Learner) -> bool:
        """True if a one-step target ignores the next observation, as when both are one array."""
        reach = learner.reward_reach()
        is_one_step = reach is not None and reach.own_step.is_absent
        return is_one_step and learner.bootstraps().is_absent

    @case
    def few_observations(
        self, rows: int, different: int, episode: int, step: int, reuses_array: bool
    ) -> str:
        return (
            f"The {rows} rows of one update hold only {plural(different, 'observation')}, such as "
            f"that after step {step} of episode {episode}.{_on_array(reuses_array)}"
        )

    @case
    def replaced_by_next(self, proof: Proof, reuses_array: bool) -> str:
        return (
            "Each step is learnt at the observation that it led to: changing a reward moved the "
            f"update of the next step's observation ({proof}).{_on_array(reuses_array)}"
        )


def _on_array(is_reused: bool) -> str:
    return " The env returns the same array at each step." if is_reused else ""

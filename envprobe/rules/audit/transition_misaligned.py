"""The rule transition-misaligned."""

from __future__ import annotations

from typing import TYPE_CHECKING

from envprobe.model.audit import ENDINGS, CannotCheck, Ending
from envprobe.rules.rule import Fault, case
from envprobe.rules.support import flag_lines
from envprobe.rules.support.audit_rule import FEWEST_STEPS, AuditRule, Proof, is_shown, proof_of

if TYPE_CHECKING:
    from envprobe.audit.learner import Learner


class TransitionMisaligned(AuditRule):
    """Judges which step a reward is credited to, and after which step a return is cut."""

    name = "transition-misaligned"
    severity = "error"
    title = "Rewards or done flags are one step off"
    detection = (
        "A changed reward moves the update of the step before or after its own. Or value flows "
        "past an episode's last step, and is cut at the step before or after it."
    )
    effect = "Each action is judged by its neighbour's result."
    fix = "Store a step's reward and done flags with the observation that was acted on."
    explains_others = True

    def on_audit(self, learner: Learner) -> Fault | str:
        site, reach = learner.baseline.step_site, learner.reward_reach()
        if reach and reach.is_late:
            proof = proof_of(learner, reach.step_after.shown, reach.step_after)
            return self.reward_off(proof, "after").at(site)
        if reach and reach.is_early:
            proof = proof_of(learner, reach.step_before.shown, reach.step_before)
            return self.reward_off(proof, "before").at(site)
        for ending in ENDINGS:
            if fault := self._misplaced_cut(learner, ending):
                return fault.at(flag_lines.first_use(site, ending))
        if reach is None:
            raise CannotCheck("No update follows the env's reward: the script makes its own.")
        if not is_shown(reach.own_step, "steps in mid-episode"):
            raise CannotCheck("No step's update follows its own reward, or a neighbour's.")
        if not learner.follows_next_episode().tested:
            raise CannotCheck("No episode ended in the start of training.")
        return f"{len(reach.own_step.shown)} rewards reached their own steps, and no cut is off."

    def _misplaced_cut(self, learner: Learner, ending: Ending) -> Fault | None:
        steps = learner.steps
        lasts = steps.last(ending)
        finals = learner.learnt_from(steps.after(lasts)).shown
        if learner.follows_next_episode().among(lasts).is_usual:
            successors = steps.after(steps.after(lasts))
        elif ending == "termination" and finals:
            successors = finals  # under next-step autoreset, they have steps of their own
            reach = learner.reward_reach()
            # A gradient that passes through the target reaches the final observation too.
            if reach is None or reach.beyond_last_step.among(finals).shown:
                return None
            if not learner.follows_final_observation(ending).is_usual:
                return None
        else:
            return None
        before = [steps.previous[last] for last in lasts]
        for neighbours, side in ((successors, "after"), (before, "before")):
            goes_on = learner.follows_next_step(neighbours)
            is_cut = goes_on.is_absent and len(goes_on.tested) >= FEWEST_STEPS
            if is_cut and learner.follows_next_step(steps.middles).is_usual:
                return self.cut_off(proof_of(learner, goes_on.tested, goes_on), side)
        return None

    @case
    def reward_off(self, proof: Proof, side: str) -> str:
        return f"Changing a reward moved the update of the step {side} it, not its own ({proof})."

    @case
    def cut_off(self, proof: Proof, side: str) -> str:
        return (
            f"The done flag cuts the return one step too {'late' if side == 'after' else 'early'}. "
            f"An episode's last step followed a change beyond its end, and the step {side} it "
            f"ignored a change of its own next step ({proof})."
        )

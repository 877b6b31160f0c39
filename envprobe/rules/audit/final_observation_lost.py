"""The rule final-observation-lost."""

from __future__ import annotations

from typing import TYPE_CHECKING

from envprobe.model.audit import CannotCheck
from envprobe.rules.rule import Fault, case
from envprobe.rules.support import audit_rule, flag_lines
from envprobe.rules.support.audit_rule import AuditRule, Proof, is_shown, proof_of

if TYPE_CHECKING:
    from envprobe.audit.learner import Learner


class FinalObservationLost(AuditRule):
    """Judges a truncated step whose target reaches into the next episode."""

    name = "final-observation-lost"
    severity = "error"
    title = "A timeout bootstraps from the next episode's first observation"
    detection = "The update of a truncated step follows the start of the next episode."
    effect = "The last states before a timeout get the value of a fresh start."
    fix = (
        'Take the next value from info["final_obs"] ("final_observation" before Gymnasium 1.0, '
        '"terminal_observation" in SB3), and have reset() return a new array.'
    )

    def on_audit(self, learner: Learner) -> Fault | str:
        audit_rule.require_truncations(learner)
        steps, following = learner.steps, learner.follows_next_episode()
        leaks = following.among(steps.last("truncation"))
        if not is_shown(leaks, "truncated steps"):
            return (
                f"{len(learner.responsive(leaks).tested)} truncated steps ignored the next episode."
            )
        if following.among(steps.finals).is_usual:
            raise CannotCheck(
                "The next episode reaches truncated steps through the autoreset step."
            )
        audit_rule.require_faithful_limit(learner)
        proof = proof_of(learner, leaks.shown, leaks)
        if learner.follows_final_observation("truncation").is_usual:
            site = flag_lines.first_use(learner.baseline.step_site, "truncation")
            return self.return_not_cut(proof).at(site)
        first = steps.following[steps.following[min(leaks.shown)]]
        return self.first_observation(proof).at(learner.site_of_estimate(first))

    @case
    def first_observation(self, proof: Proof) -> str:
        return (
            "A truncated step's update moved when the start of the next episode was changed, and "
            f"not when its own final observation was ({proof})."
        )

    @case
    def return_not_cut(self, proof: Proof) -> str:
        return (
            "The return is not cut at a timeout: changing the start of the next episode moved the "
            f"truncated step's update ({proof})."
        )

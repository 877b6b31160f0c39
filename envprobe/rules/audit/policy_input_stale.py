"""The rule policy-input-stale."""

from __future__ import annotations

from typing import TYPE_CHECKING

from envprobe.model.audit import CannotCheck
from envprobe.rules.rule import Fault, case
from envprobe.rules.support.audit_rule import FEWEST_STEPS, AuditRule, Proof, proof_of

if TYPE_CHECKING:
    from envprobe.audit.learner import Learner


class PolicyInputStale(AuditRule):
    """Judges what the learner takes for the current observation."""

    name = "policy-input-stale"
    severity = "error"
    title = "The policy acts on an observation other than the current one"
    detection = (
        "Before a step, the network gets an older observation and never the current one. First "
        "steps and other steps are judged apart. For a table, the entry that is updated counts."
    )
    effect = "Actions are chosen for, and credited to, a state that the env is not in."
    fix = "Keep what each call returns: obs, info = env.reset(), and obs = next_obs after a step."
    explains_others = True

    def on_audit(self, learner: Learner) -> Fault | str:
        acting = learner.acting()
        first, other = acting.stale_at_first_steps, acting.stale_at_other_steps
        for effect, case_of in ((other, self.never_current), (first, self.reset_ignored)):
            if len(effect.shown) >= FEWEST_STEPS and effect.shown == effect.tested:
                site = learner.site_of_acting(min(effect.shown))
                return case_of(proof_of(learner, effect.shown, effect)).at(site)
        if not acting.shows_policy:
            raise CannotCheck("Which entries of a table the policy reads cannot be seen.")
        current = [len(effect.tested - effect.shown) for effect in (first, other)]
        if not all(current):
            raise CannotCheck(
                "The policy was not consulted both at the start and in the middle of an episode, "
                "as happens while actions are random."
            )
        return f"The policy got the current observation at {sum(current)} steps."

    @case
    def reset_ignored(self, proof: Proof) -> str:
        return (
            "After a reset, the policy gets the last episode's final observation, and not the one "
            f"that reset() returned ({proof})."
        )

    @case
    def never_current(self, proof: Proof) -> str:
        return f"The policy gets an older observation, and never the current one ({proof})."

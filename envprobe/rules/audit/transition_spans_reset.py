"""The rule transition-spans-reset."""

from __future__ import annotations

from typing import TYPE_CHECKING

from envprobe.model.audit import CannotCheck
from envprobe.rules.rule import Fault, case
from envprobe.rules.support.audit_rule import FEWEST_STEPS, AuditRule, Proof, is_shown, proof_of

if TYPE_CHECKING:
    from envprobe.audit.learner import Learner


class TransitionSpansReset(AuditRule):
    """Judges a final observation that has an update of its own."""

    name = "transition-spans-reset"
    severity = "error"
    title = "An autoreset step is learnt from, as if it were a transition"
    detection = (
        "A final observation is trained on, and its update follows the start of the next episode. "
        "A row that the loss masks out does not count."
    )
    effect = "The agent learns that an ignored action leads from an end to a fresh start."
    fix = (
        "Leave out the step after each done flag, or give the vector env "
        "autoreset_mode=AutoresetMode.SAME_STEP."
    )

    def on_audit(self, learner: Learner) -> Fault | str:
        steps = learner.steps
        lasts = learner.learnt_from(steps.all_last).shown
        finals = learner.learnt_from(steps.finals)
        if not finals.shown:
            if len(lasts) < 2 * FEWEST_STEPS:
                raise CannotCheck(
                    "Too few episodes' ends were learnt from in the start of training."
                )
            return f"{len(lasts)} last steps were learnt from, and no final observation."
        if not learner.learnt_from(steps.firsts).shown:
            raise CannotCheck("Final observations are learnt from in place of first ones.")
        spans = learner.follows_next_episode().among(steps.finals)
        if is_shown(spans, "final observations"):
            proof = proof_of(learner, spans.shown, spans)
            return self.autoreset_step(proof).at(learner.baseline.step_site)
        return (
            f"{len(spans.tested)} final observations have a gradient, but not from what came next."
        )

    @case
    def autoreset_step(self, proof: Proof) -> str:
        return (
            "The step that only resets the env is learnt from: the final observation has an "
            f"update, which moved when the start of the next episode was changed ({proof})."
        )

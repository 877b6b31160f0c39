"""The rule termination-bootstrapped."""

from __future__ import annotations

from typing import TYPE_CHECKING

from envprobe.model.audit import CannotCheck
from envprobe.rules.rule import Fault, case
from envprobe.rules.support import flag_lines
from envprobe.rules.support.audit_rule import AuditRule, Proof, is_shown, proof_of

if TYPE_CHECKING:
    from envprobe.audit.learner import Learner


class TerminationBootstrapped(AuditRule):
    """Judges a terminal step whose target holds more than its reward."""

    name = "termination-bootstrapped"
    severity = "error"
    title = "Value flows back through a real end"
    detection = (
        "The update of a terminal step follows the next episode, or the value of the final "
        "observation. A network that only makes a reward may see that observation, and a table's "
        "entries that stay zero may be bootstrapped from."
    )
    effect = "The agent does not learn that an end forfeits all later rewards."
    fix = "Multiply the next value by (1 - terminated), and cut returns at each done flag."

    def on_audit(self, learner: Learner) -> Fault | str:
        lasts, step_site = learner.steps.last("termination"), learner.baseline.step_site
        if not lasts:
            raise CannotCheck("No episode terminated in the start of training.")
        site = flag_lines.first_use(step_site, "termination")
        leaks = learner.follows_next_episode().among(lasts)
        if leaks.shown and is_shown(leaks, "terminal steps"):
            return self.next_episode(proof_of(learner, leaks.shown, leaks)).at(site)
        final = learner.follows_final_observation("termination")
        if not is_shown(final, "terminal steps"):
            tested = learner.responsive(final).tested
            return f"{len(tested)} terminal steps ignored the final observation and what came next."
        # If truncated steps see it too, the flag may still take a bootstrap away.
        may_be_right = not learner.follows_final_observation("truncation").is_absent
        may_be_right = may_be_right and bool(learner.follows_flags("termination").shown)
        if may_be_right and learner.flags_add_estimate("termination"):
            raise CannotCheck(
                "Terminal steps follow both the flag and the final observation, as with a "
                "curiosity reward or a second loss."
            )
        return self.final_observation(proof_of(learner, final.shown, final), learner.estimate).at(
            site
        )

    @case
    def next_episode(self, proof: Proof) -> str:
        return (
            "Changing the start of the next episode moved the update of a terminal step, which "
            f"should follow only its own reward ({proof})."
        )

    @case
    def final_observation(self, proof: Proof, estimate: str) -> str:
        return (
            f"A real end is learnt as a timeout. Changing {estimate} of the final observation "
            f"moved the terminal step's update ({proof})."
        )

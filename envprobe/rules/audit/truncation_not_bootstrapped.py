"""The rule truncation-not-bootstrapped."""

from __future__ import annotations

from typing import TYPE_CHECKING

from envprobe.model.audit import CannotCheck
from envprobe.rules.rule import Fault, case
from envprobe.rules.support import audit_rule, flag_lines
from envprobe.rules.support.audit_rule import AuditRule, Proof, is_shown, proof_of

if TYPE_CHECKING:
    from envprobe.audit.learner import Learner


class TruncationNotBootstrapped(AuditRule):
    """Judges a truncated step whose target holds no estimate of the future."""

    name = "truncation-not-bootstrapped"
    severity = "warning"
    title = "A timeout is learnt as a state with no future"
    detection = (
        "The update of a truncated step ignores the value of the final observation and of the next "
        "episode, and the flag adds no estimate to it, though other steps bootstrap. It passes if "
        "the observation holds the time, since the limit is then a part of the task."
    )
    effect = (
        "States at which the time happens to run out seem worse than they are. The harm varies: "
        "Rudin et al. (2021, appendix A.2) gained 10% to 20% of reward by bootstrapping, and "
        "Pardo et al. (2018) also report gains, but CleanRL closed its fix (pull request 311) for "
        "lack of any."
    )
    fix = "Mask the next value by `terminated` alone, and take it from the final observation."

    def on_audit(self, learner: Learner) -> Fault | str:
        audit_rule.require_truncations(learner)
        lasts = learner.steps.last("truncation")
        final = learner.follows_final_observation("truncation")
        if is_shown(final, "truncated steps"):
            return f"{len(final.shown)} truncated steps followed the final observation's value."
        if not learner.bootstraps().shown:
            raise CannotCheck("No step bootstraps: the learner uses whole returns.")
        if learner.follows_next_episode().among(lasts).shown:
            return "Truncated steps bootstrap, though from the wrong observation."
        ignoring = learner.responsive(final)
        if learner.follows_flags("truncation").shown and learner.flags_add_estimate("truncation"):
            return "A truncation adds the value of an earlier observation to its step's target."
        if learner.sees_time():
            return "Timeouts are learnt as ends, which is right: the observation holds the time."
        audit_rule.require_faithful_limit(learner)
        proof = proof_of(learner, ignoring.tested, ignoring)
        site = flag_lines.first_use(learner.baseline.step_site, "truncation")
        return self.no_future(proof, learner.estimate).at(site)

    @case
    def no_future(self, proof: Proof, estimate: str) -> str:
        return (
            f"A timeout is learnt as a real end. Changing {estimate} of the final observation left "
            f"the truncated step's update as it was ({proof}). In mid-episode, such a change "
            "moves it."
        )

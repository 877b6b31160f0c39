"""What the audit's rules have in common."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from envprobe import frameworks
from envprobe.model.audit import CannotCheck
from envprobe.rules.rule import Fault, Rule

if TYPE_CHECKING:
    from envprobe.audit.learner import Effect, Learner
    from envprobe.model.summary import Finding
    from envprobe.model.trace import Run

FEWEST_STEPS = 2  # on which a verdict rests


@dataclass(frozen=True)
class Proof:
    """The first step of a rerun at which the fault showed, and how usual it was."""

    episode: int
    step: int
    shown: int
    tested: int
    env: int | None = None  # if there are several

    def __str__(self) -> str:
        env = "" if self.env is None else f"env {self.env}, "
        place = f"{env}episode {self.episode}, step {self.step}"
        return f"{self.shown} of {self.tested} times, first in {place}"


class AuditRule(Rule):
    """A rule that questions the learner."""

    explains_crash = False
    needs_audit = True
    explains_others = False  # once it has failed, the rules after it are not checked

    def on_audit(self, learner: Learner) -> Fault | str:
        """The fault, or else a sentence on why the rule has passed. May raise CannotCheck."""
        raise NotImplementedError

    def adjust(self, finding: Finding, run: Run) -> None:
        """Name the trainer's setting, if one is at fault."""
        framework = frameworks.named(run.trainer.framework)
        if framework is None or framework.audit is None:
            return
        if advice := framework.load(framework.audit).setting_at_fault(run.trainer, self.name):
            setting = run.trainer.settings[advice.key]
            finding.message = f"The cause is {advice.mode or advice.key}. {finding.message}"
            finding.file, finding.line, finding.fix = setting.file, setting.line, advice.fix


def proof_of(learner: Learner, steps: frozenset[int], effect: Effect) -> Proof:
    """`steps` are those of the effect that show the fault."""
    first = learner.steps.results[min(steps)]
    envs = sorted({learner.steps.results[step].env for step in effect.tested})
    env = envs.index(first.env) if len(envs) > 1 else None
    return Proof(first.episode, first.step + 1, len(steps), len(effect.tested), env)


def is_shown(effect: Effect, subject: str) -> bool:
    """True if it is usual, and False if it is absent. `subject` is a plural, for the reason."""
    if len(effect.tested) < FEWEST_STEPS:
        raise CannotCheck(f"Too few {subject} were learnt from in the start of training.")
    if not (effect.is_usual or effect.is_absent):
        raise CannotCheck(
            f"The {subject} are not treated alike: {len(effect.shown)} of {len(effect.tested)} "
            "differ from the others."
        )
    return effect.is_usual


def require_truncations(learner: Learner) -> None:
    """Raise CannotCheck if the reruns have none."""
    if not learner.steps.last("truncation"):
        raise CannotCheck(learner.no_truncation_reason)


def require_faithful_limit(learner: Learner) -> None:
    """A script that counts the steps itself would take the audit's timeout for a real end."""
    if learner.lowered_limit and learner.baseline.script_holds_limit:
        limit = learner.baseline.time_limit
        raise CannotCheck(
            f"No episode reached the limit of {limit} steps, and the script may test for that "
            "number and not for the flag. Lower the limit in the script to have this checked."
        )

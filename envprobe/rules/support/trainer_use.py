"""What several rules ask about a run's trainer."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from envprobe import frameworks
from envprobe.model.paths import Site
from envprobe.rules.support import sites

if TYPE_CHECKING:
    from envprobe.analysis.analyser import Analysis
    from envprobe.model.framework import Framework
    from envprobe.model.trace import Run
    from envprobe.rules.rule import Fault


class Restart(NamedTuple):
    """A key by which each start of training resets the envs."""

    key: str
    site: Site
    fix: str


def restart_of(run: Run) -> Restart | None:
    """None unless one of the run's trainers has such a key."""
    framework = frameworks.named(run.trainer.framework)
    advice = framework.restart if framework else None
    for trainer in run.trainers:
        if advice and (setting := trainer.settings.get(advice.key)):
            return Restart(advice.key, Site(setting.file, setting.line), advice.fix)
    return None


def framework_with_rounds(run: Run) -> Framework:
    """The framework whose sampling rounds made resets in this run."""
    framework = frameworks.named(run.trainer.framework)
    if framework and framework.round_functions:
        return framework
    # A script can drive a framework's runners without its trainer.
    return next(each for each in frameworks.FRAMEWORKS if each.round_functions)


def with_advice(fault: Fault, run: Run, framework: Framework | None, general_fix: str) -> Fault:
    """The fault with the framework's own fix, at the line of its key, or with the general fix."""
    advice = framework.advice.get(fault.rule.name) if framework else None
    if advice is None:
        return fault.with_fix(general_fix)
    return fault.at(sites.of_setting(run, advice.key)).with_fix(advice.fix)


def with_advice_on_cuts(fault: Fault, run: Run) -> Fault:
    """The fault, with advice on episodes that sampling rounds cut off."""
    return with_advice(fault, run, framework_with_rounds(run), "Use one env for each runner.")


def finished_steps(analysis: Analysis) -> int:
    """The training steps of all iterations that finished."""
    return sum(counts.steps for counts in analysis.check.finished)


def rounds_lose_steps(analysis: Analysis) -> bool:
    """True if a new sampling round has cut off an episode, and an iteration has finished."""
    return analysis.timeline.abandoned_by_rounds > 0 and finished_steps(analysis) > 0

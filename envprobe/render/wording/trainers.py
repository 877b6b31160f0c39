"""How a report names the trainer. A trace from a later release may name an unknown one."""

from __future__ import annotations

from envprobe import frameworks
from envprobe.model.summary import FrameworkSummary, Summary
from envprobe.render.wording.phrases import capitalised

# Iteration bounds that do not read well as "one ...".
_BOUNDS = {
    "train": "one train()",
    "update": "up to the agent's update",
    "mark": "up to mark_iteration()",
    "optimizer": "up to an optimizer step",
    "run": "the whole run",
}


def starting_sentence(framework_name: str) -> str:
    """The title, with a capital for any article. A proper name keeps its spelling."""
    framework = frameworks.named(framework_name)
    if framework and framework.title_in_sentence:
        return capitalised(framework.title_in_sentence)
    return frameworks.title_in_sentence(framework_name)


def with_algorithm(trainer: FrameworkSummary) -> str:
    """The framework and its algorithm, for use in a sentence."""
    return _followed_by_algorithm(frameworks.title_in_sentence(trainer.name), trainer)


def description(summary: Summary) -> str:
    """Say what trained, and what an iteration is."""
    framework = frameworks.named(summary.framework.name)
    title = framework.title if framework else summary.framework.name
    trainer = _followed_by_algorithm(title, summary.framework)
    iteration = _BOUNDS.get(summary.iteration_bound, f"one {summary.iteration_bound}")
    return f"Trainer: {trainer}. An iteration is {iteration}."


def _followed_by_algorithm(title: str, trainer: FrameworkSummary) -> str:
    return f"{title} {trainer.algorithm or ''}".strip()

"""The rule autoreset-step-in-loop."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from envprobe.frameworks.loop.facts import has_lazy_reset
from envprobe.model.words import plural
from envprobe.rules.rule import Fault, Rule, case

if TYPE_CHECKING:
    from envprobe.analysis.analyser import Analysis


class AutoresetStepInLoop(Rule):
    """Reminds the author of such a loop, once an episode has ended in it."""

    name = "autoreset-step-in-loop"
    severity = "note"
    title = "A hand-written loop runs on next-step autoreset"
    detection = (
        "Since Gymnasium 1.0, the vector step after an episode's end only resets that env. A loop "
        "written for 0.29 stores it as a transition. envprobe cannot see whether yours does."
    )
    effect = "A stored autoreset step joins the end of one episode to the start of the next."
    fix = "Mask out the step after each done flag, or use AutoresetMode.SAME_STEP."

    def on_trace(self, analysis: Analysis) -> Iterator[Fault]:
        episodes = int(analysis.timeline.by_instance.episodes.sum())
        causes = analysis.timeline.reset_causes
        # A loop that resets each env as its episode ends makes no such step.
        own_resets = sum(count for each, count in causes.items() if each.cause == "user")
        resets_itself = own_resets > len(analysis.run.instances) and not any(
            each.cause == "episode_ended" for each in causes
        )
        if has_lazy_reset(analysis.run.trainer) and episodes and not resets_itself:
            yield self.next_step_resets(episodes)

    @case
    def next_step_resets(self, episodes: int) -> str:
        return (
            f"After each of {plural(episodes, 'episode')}, the vector env's next step only resets "
            "that env. Make sure that your loop does not learn from those steps."
        )

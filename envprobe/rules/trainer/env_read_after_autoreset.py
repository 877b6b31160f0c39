"""The rule env-read-after-autoreset."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from envprobe.model.paths import Site
from envprobe.rules.rule import Fault, Rule, case

if TYPE_CHECKING:
    from envprobe.analysis.analyser import Analysis


class EnvReadAfterAutoreset(Rule):
    """Reports the reads that were found in the source, and in calls of `get_attr`."""

    name = "env-read-after-autoreset"
    severity = "warning"
    title = "At an episode's end, code reads state that the autoreset has replaced"
    detection = (
        "Under a test of a done flag, an SB3 callback, or the loop around a same-step vector env, "
        "reads an attribute that the env's `reset` assigns and its `step` works with. This is read "
        "from the source and from calls of `get_attr`, by following the env and the flags that its "
        "step returns. A copy that `reset` keeps passes."
    )
    effect = (
        "It gets the next episode's first state, and not the last one of the episode that ended."
    )
    fix = "Put the value into the info of the episode's last step, and read it from there."

    def on_trace(self, analysis: Analysis) -> Iterator[Fault]:
        for read in analysis.run.late_reads:
            yield self.replaced(read.attribute).at(Site(read.file, read.line))

    @case
    def replaced(self, attribute: str) -> str:
        return (
            f"This line uses the env's {attribute} when an episode has ended. By then the vector "
            "env has reset the env, so it gets the next episode's state."
        )

"""The rule env-crashes."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from envprobe.model.paths import Site
from envprobe.rules.rule import Fault, Rule, case
from envprobe.rules.support import describing, sites

if TYPE_CHECKING:
    from envprobe.child.inspector.facts import CallFacts
    from envprobe.child.probes.probe_results import ProbeResult
    from envprobe.model.job import Job
    from envprobe.model.trace import Evidence, Run
    from envprobe.recording.calls import Call


class EnvCrashes(Rule):
    """Reports an exception from a traced or probed call, and the death of the probes' process."""

    name = "env-crashes"
    severity = "error"
    title = "A valid call raises an exception"
    detection = (
        "reset, step or close raised, given actions from the action space. The probes obey an "
        "`action_mask` in the observation or the info, and an `action_masks()` method."
    )
    effect = "Training stops, or the runner restarts and loses its episodes."
    fix = "Handle every action in the action space, or narrow the space."
    probes = ("long rollouts", "held actions")

    def on_call(self, call: Call, facts: CallFacts) -> Iterator[Fault]:
        # The probes report a crash themselves, since they also see one in `render` or `close`.
        if isinstance(call.error, Exception) and not facts.is_probe:
            fault = self.call_raised(call.name, describing.error_text(call.error))
            yield fault.at(sites.of_error(call.error))

    def on_probes(self, result: ProbeResult) -> Iterator[Fault]:
        if result.kind == "crash":
            fault = self.call_raised(result.method, result.error).at(result.site)
            yield fault.during(None, result.episode, result.step)

    def on_probes_ended(self, probed: Run, job: Job) -> Iterator[Fault]:
        if probed.status == "crashed" and probed.instances and probed.traceback is None:
            env_type = probed.env_types[0]
            yield self.process_died(str(probed.failure)).at(Site(env_type.file, env_type.line))

    def accepts(self, evidence: Evidence, run: Run) -> bool:
        # In a run that went on, the caller may have expected the exception, and caught it.
        return evidence.instance is None or run.status == "crashed"

    @case
    def call_raised(self, method: str, error: str) -> str:
        return f"{method} raised {error}."

    @case
    def process_died(self, failure: str) -> str:
        return f"The process died while the env was played at random: {failure}"

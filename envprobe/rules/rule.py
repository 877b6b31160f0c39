"""The interface of a rule, and the faults that its detectors find."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Concatenate, ParamSpec, TypeVar

from envprobe.model.paths import Site

if TYPE_CHECKING:
    from envprobe.analysis.analyser import Analysis
    from envprobe.child.inspector.facts import CallFacts
    from envprobe.child.probes.probe_results import ProbeResult
    from envprobe.model.job import Job
    from envprobe.model.probes import Probe
    from envprobe.model.summary import Finding, Summary
    from envprobe.model.trace import Evidence, Gate, Run, Severity
    from envprobe.recording.calls import Call

RuleT = TypeVar("RuleT", bound="Rule")
Data = ParamSpec("Data")
Wording = Callable[..., str]

_NOWHERE = Site()
_WORDINGS: dict[str, Wording] = {}  # of every case, by "RuleClass.method"


class Rule:
    """One thing that can be wrong. A subclass gives its text, its detectors and its cases.

    A detector is any of the `on_` methods. It yields a Fault for each thing that it finds, which
    it makes by calling one of the rule's cases: see `case`.

    The inspector makes a new object of the class for each env instance, so `before_call` and
    `on_call` can keep their state in `self`.

    Rules are imported both in envprobe's process and in the user's. So they import child/,
    recording/ and analysis/ only for type checking.
    """

    name: str
    severity: Severity  # the highest that it gives; weaker evidence gives a lower one
    title: str
    detection: str  # what is looked at, and what is let pass
    effect: str
    fix: str

    needs_probes = False  # only `check` can see it
    needs_audit = False
    probes: tuple[Probe, ...] = ()  # without any one of these, `check` lists it as not checked
    prevents_tracing = False  # once the probes have found it, `check` does not trace the env
    explains_crash = True  # as an error, it accounts for a run that crashed
    explains_stall = False  # above a note, it accounts for a run that hit its time or step limit
    one_finding_per_message = False  # else all of its faults are folded into one finding
    # A fault from `on_call` gets the call's episode and step, and is reported once an instance.
    cites_call = True
    judges_batches = False  # `on_call` is also shown the observations of batched envs
    judges_lone_results = False  # and results that `run` samples, with no facts on other calls
    # `on_trace` is skipped if one of these rules has evidence from the env's own process.
    superseded_by: tuple[str, ...] = ()
    # `on_trace` is skipped if the trainer counts other steps, or more episodes, than the record.
    needs_complete_record = False

    # Detectors that run in the user's processes.

    def before_call(self, call: Call) -> None:
        """Note whatever `on_call` must know from before an inspected call."""

    def on_call(self, call: Call, facts: CallFacts) -> Iterable[Fault]:
        """Judge an inspected call that has returned or raised. It must not call the env."""
        return ()

    def on_probes(self, result: ProbeResult) -> Iterable[Fault]:
        """Judge the result of one of the probes' experiments."""
        return ()

    # Detectors that run in envprobe's own process.

    def on_probes_ended(self, probed: Run, job: Job) -> Iterable[Fault]:
        """Judge how the probes' process ended, for what it could not report by itself."""
        return ()

    def on_trace(self, analysis: Analysis) -> Iterable[Fault]:
        """Judge the recorded events and settings."""
        return ()

    def on_summary(self, summary: Summary, gate: Gate) -> Iterable[Fault]:
        """Judge the counts by what the user asked for. These faults always fail the run."""
        return ()

    # What the rest of the run means for evidence from the user's processes.

    def accepts(self, evidence: Evidence, run: Run) -> bool:
        """False if the run shows that this evidence is no finding."""
        return True

    def adjust(self, finding: Finding, run: Run) -> None:
        """Fit the severity and the effect of a finding to the run, such as to its trainer."""

    @classmethod
    def overrides(cls, method: str) -> bool:
        """True if the rule has its own version of this method."""
        return getattr(cls, method) is not getattr(Rule, method)

    @classmethod
    def wording_of(cls, case_name: str) -> Wording | None:
        """The method that words one of the rule's cases. None if it has no such case."""
        return _WORDINGS.get(f"{cls.__qualname__}.{case_name}")


@dataclass(frozen=True)
class Fault:
    """What a detector found: a case of its rule, the data that the case words, and the place."""

    rule: Rule
    case: str
    data: dict[str, object]
    severity: Severity
    site: Site = _NOWHERE
    instance: int | None = None
    episode: int | None = None  # from 1
    step: int | None = None  # in that episode; 0 is the reset
    sampled_in: int | None = None  # the iteration in which a sample of a long run has shown it
    # These two are for the detectors that run in envprobe's own process.
    fix: str | None = None  # in place of the rule's
    count: int = 1  # how many repeats it stands for

    def at(self, site: Site, severity: Severity | None = None) -> Fault:
        """The same fault at a line of code, and with a lower severity if one is given."""
        return dataclasses.replace(self, site=site, severity=severity or self.severity)

    def lowered_to(self, severity: Severity) -> Fault:
        """The same fault, with less than its rule's highest severity."""
        return dataclasses.replace(self, severity=severity)

    def during(
        self, instance: int | None, episode: int | None = None, step: int | None = None
    ) -> Fault:
        """The same fault, seen on this instance. The probes' copies have no number."""
        return dataclasses.replace(self, instance=instance, episode=episode, step=step)

    def with_fix(self, fix: str) -> Fault:
        """The same fault, with advice of its own."""
        return dataclasses.replace(self, fix=fix)

    @property
    def message(self) -> str:
        """The fault in words."""
        wording = self.rule.wording_of(self.case)
        assert wording is not None
        sentence = wording(self.rule, **self.data)
        place = self._place()
        return f"{sentence.removesuffix('.')} ({place})." if place else sentence

    def _place(self) -> str:
        parts = []
        if self.sampled_in is not None and self.sampled_in > 1:  # a run may have only the first
            parts.append(f"iteration {self.sampled_in}")
        if self.step is not None or (self.sampled_in is not None and self.episode):
            whose = "a probe's " if self.instance is None else ""
            parts.append(f"{whose}episode {self.episode}")
        if self.step is not None:
            parts.append(f"step {self.step}" if self.step else "reset")
        place = ", ".join(parts)
        return f"first sampled in {place}" if place and self.sampled_in is not None else place


def case(
    wording: Callable[Concatenate[RuleT, Data], str],
) -> Callable[Concatenate[RuleT, Data], Fault]:
    """Mark a method as one way in which its rule can be broken. It returns that case's message.

    Calling the marked method does not run it, but returns a Fault that holds the arguments. They
    travel to envprobe's process as JSON, where their secrets are masked, and are worded there. So
    each must be annotated as a str, int, float or bool, or as a list or dataclass of those.
    Traces keep the names of the method and of its parameters.
    """
    _WORDINGS[wording.__qualname__] = wording
    parameters = wording.__code__.co_varnames[1:]

    @functools.wraps(wording)
    def make_fault(rule: RuleT, /, *args: Data.args, **kwargs: Data.kwargs) -> Fault:
        data = dict(zip(parameters, args, strict=False), **kwargs)
        return Fault(rule, wording.__name__, data, rule.severity)

    return make_fault

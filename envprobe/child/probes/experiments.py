"""Makes one experiment at a time: shows its results to every rule, and says how it ended."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable, Iterator, Sequence

from envprobe.child.inspector.inspector import report_finding
from envprobe.child.probes.copies import CannotProbe, CopyMaker, EnvCopy, EnvFailed, OutOfTime
from envprobe.child.probes.probe_results import Crash, ProbeResult
from envprobe.families.support import objects
from envprobe.families.support.results import Unreadable
from envprobe.model import messages
from envprobe.model.errors import EnvprobeError
from envprobe.model.probes import Probe
from envprobe.recording import session
from envprobe.rules import catalog
from envprobe.rules.rule import Fault
from envprobe.rules.support import describing, step_limits

NO_TIME = "The probes ran out of time. Give them more with --timeout."

Experiment = Callable[[CopyMaker], Iterable[ProbeResult]]


@contextlib.contextmanager
def making(probe: Probe) -> Iterator[None]:
    """If the block breaks off, say why, so that the other experiments still run."""
    session.require().send(messages.ProbeBegan(probe))
    obstacle = None
    try:
        yield
    except OutOfTime:
        obstacle = NO_TIME
    except CannotProbe as reason:
        obstacle = str(reason)
    except (EnvFailed, EnvprobeError) as failure:
        obstacle = f"The probes could not go on: {failure}"
    except Unreadable:
        obstacle = "The env's results are malformed."
    except Exception as error:
        obstacle = f"envprobe's own probe '{probe}' stopped at {describing.error_text(error)}."
    leave_out([probe], obstacle)


def leave_out(probes: Iterable[Probe], obstacle: str | None) -> None:
    """Say that these are over. With no obstacle, nothing is left for them to find."""
    for probe in probes:
        session.require().send(messages.ProbeEnded(probe, obstacle))


def faults_in(result: ProbeResult) -> list[Fault]:
    """What the rules make of a result."""
    return [fault for rule in catalog.RULES.values() for fault in rule.on_probes(result)]


def judge(result: ProbeResult) -> list[Fault]:
    """Report at once what the rules find, so that a later hang loses nothing."""
    faults = faults_in(result)
    for fault in faults:
        report_finding(fault)
    return faults


@contextlib.contextmanager
def judging_crash(copy: EnvCopy) -> Iterator[None]:
    """The calls in the block are all valid, so an exception from the env is a result."""
    try:
        yield
    except EnvFailed as failure:
        judge_crash(failure, copy)


def judge_crash(failure: EnvFailed, copy: EnvCopy) -> None:
    """Report that the copy's latest call has raised."""
    judge(Crash(failure.method, failure.error_text, failure.site, copy.resets, copy.steps))


def judge_by_layer(
    results: Iterable[ProbeResult], again: Experiment, maker: CopyMaker, copy: EnvCopy
) -> None:
    """Report each fault at the innermost layer that shows it when it is played by itself."""
    layers = objects.layers_of(copy.env)
    guesses = [copy.site(method) for method in ("__init__", "reset", "step")]
    for result in results:
        for fault in faults_in(result):
            if len(layers) > 1 and fault.severity != "note" and fault.site in guesses:
                fault = _at_innermost_layer(fault, again, maker, layers)
            report_finding(fault)


def _at_innermost_layer(
    fault: Fault, again: Experiment, maker: CopyMaker, layers: Sequence[object]
) -> Fault:
    for depth, layer in reversed(list(enumerate(layers))):
        try:
            found = (each for result in again(maker.of_layer(depth)) for each in faults_in(result))
            same = next((each for each in found if each.rule is fault.rule), None)
        except OutOfTime:
            break
        except Exception:  # an inner layer may need its wrappers in order to be played
            continue
        if same is not None and same.severity != "note":
            # A TimeLimit only brings out that the env inside it has a limit of its own.
            return fault if step_limits.is_time_limit(layer) else fault.at(same.site)
    return fault

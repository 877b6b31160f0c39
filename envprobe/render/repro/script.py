"""Puts the repro script together, and says whether it gives the traced run's counts."""

from __future__ import annotations

import re
from collections.abc import Sequence

from envprobe import frameworks
from envprobe.analysis.analyser import Analysis, analyse
from envprobe.model import repro
from envprobe.model.env_facts import Spaces
from envprobe.model.errors import EnvprobeError
from envprobe.model.repro import StandIn, TrainerScript
from envprobe.model.summary import Measured, Summary
from envprobe.model.trace import COUNT_NAMES, Trace
from envprobe.model.words import listed
from envprobe.render import escape
from envprobe.render.repro import stand_in
from envprobe.render.wording import phrases

_MOST_LINES = 49
_VERSION = re.compile(r"[\w.+-]{1,30}", re.ASCII)
_UNTRIED = "This script has not been tried."


def render(summary: Summary, trace: Trace, result: str = _UNTRIED) -> str:
    """The script, or an error that says why there is none. `result` goes into its comment."""
    run = trace.run
    framework = frameworks.named(run.trainer.framework)
    if framework is None or framework.repro is None:
        known = [
            frameworks.title_in_sentence(each.name) for each in frameworks.FRAMEWORKS if each.repro
        ]
        trainer = frameworks.title_in_sentence(run.trainer.framework)
        raise repro.refusal(f"that works for {listed(known)}, and this run is of {trainer}")
    if not any(each.finished for each in summary.iterations):
        raise repro.refusal("no iteration was run to its end")
    analysis = analyse(trace)
    spaces = _spaces_of(analysis)
    described = StandIn(
        agents=spaces.agents,
        observation_kinds=frozenset(each.kind for each in spaces.observation),
        agents_differ=len(spaces.observation) > 1 or len(spaces.action) > 1,
    )
    trainer_script: TrainerScript = framework.call(framework.repro, run, described)
    imports, env_lines = stand_in.source(spaces, analysis, trainer_script)
    packages = [
        f"{name} {version}"
        for name in (*framework.distributions[:1], "gymnasium")
        if _VERSION.fullmatch(version := run.versions.get(name, ""))
    ]
    lines = [
        "# A stand-in env with the spaces, episode lengths and done flags of the traced one.",
        f"# Training on that one made {_counts(summary)} ({', '.join(packages)}).",
        f"# {result}",
        *imports,
        "import gymnasium as gym",
        "import numpy as np",
        "from gymnasium import spaces",
        *trainer_script.imports,
        "",
        *env_lines,
        "",
        *trainer_script.lines,
    ]
    text = re.sub(r"\n{3,}", "\n\n", "\n".join(lines))
    if text.count("\n") >= _MOST_LINES:
        text = text.replace("\n\n", "\n")
    return escape.for_logs(text + "\n")


def render_all(reports: Sequence[tuple[Summary, Trace]]) -> str:
    """There is no script for several targets."""
    raise repro.refusal("a script is of one target")


def compare(traced: Summary, tried: Summary) -> str:
    """Say in a sentence how the script's own run went. It holds none of that run's text."""
    if tried.status != "complete":
        return f"This script was tried, and did not finish ({tried.status})."
    same_bounds = traced.iteration_bound == tried.iteration_bound
    pairs = zip(traced.iterations, tried.iterations, strict=False) if same_bounds else ()
    each_is_same = all(
        getattr(old, name) == getattr(new, name) for old, new in pairs for name in COUNT_NAMES
    )
    if each_is_same and _counts(traced) == _counts(tried):
        return "This script was tried, and gave the same counts."
    return f"This script was tried, and gave other counts: {_counts(tried)}."


def _counts(summary: Summary) -> str:
    parts: list[Measured] = [each for each in summary.iterations if each.finished]
    return listed(
        phrases.amount(sum(getattr(each, name) for each in parts), name) for name in COUNT_NAMES
    )


def _spaces_of(analysis: Analysis) -> Spaces:
    run, training = analysis.run, analysis.timeline.training_instances
    if not run.has_spaces_as_data:
        raise EnvprobeError(
            "No repro can be written: this trace is from an earlier release, which kept its "
            "spaces only as text. Trace the run again."
        )
    spaces = run.env_types[run.instances[training[0]].env_type].spaces if training else None
    if spaces is None:
        raise repro.refusal(
            "it takes an env whose spaces are Gymnasium's Box, Discrete and the like"
        )
    return spaces

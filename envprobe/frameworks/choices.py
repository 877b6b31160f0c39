"""Checks the names given to --framework and --algo against the trainers' descriptors."""

from __future__ import annotations

from envprobe import frameworks
from envprobe.model.errors import EnvprobeError, did_you_mean
from envprobe.model.words import listed


def framework_named(name: str) -> str:
    """The name of the framework that the user typed, in any letter case."""
    known = [each.name for each in frameworks.TRAINING_ENVS]
    if name.lower() not in known:
        raise EnvprobeError(f"There is no framework {name}. Use {listed(known, 'or')}.")
    return name.lower()


def algorithm_named(name: str, framework_name: str | None) -> str:
    """The trainer's own spelling of an algorithm. Without a framework, any one's is accepted."""
    known = {algorithm.lower(): algorithm for algorithm in _algorithms(framework_name)}
    typed = name.strip().lower()
    if typed in known:
        return known[typed]
    if _is_offline(name):
        problem = f"{name} learns from recorded data, and samples no env."
    elif framework_name:
        problem = f"There is no algorithm {name} in {framework_name}."
    else:
        problem = f"There is no algorithm {name}."
    raise EnvprobeError(f"{problem}{did_you_mean(name, known)} Use {listed(known, 'or')}.")


def _algorithms(framework_name: str | None) -> list[str]:
    framework = frameworks.named(framework_name)
    if framework is None:
        return sorted({name for each in frameworks.TRAINING_ENVS for name in each.algorithms})
    if not framework.algorithms:
        raise EnvprobeError(f"The {framework.title} has no algorithms. Drop --algo or --framework.")
    return list(framework.algorithms)


def _is_offline(name: str) -> bool:
    offline = [algo for each in frameworks.FRAMEWORKS for algo in each.offline_algorithms]
    return name.lower() in map(str.lower, offline)

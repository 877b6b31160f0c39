"""Traces a few lines on fixtures/envs/walk.py. Each test has a fault and its correct relative."""

import textwrap

START = """\
import gymnasium as gym
import numpy as np
from gymnasium.wrappers import RecordEpisodeStatistics
from walk import EPISODES, Walk, play
SAME_STEP, NEXT_STEP = gym.vector.AutoresetMode.SAME_STEP, gym.vector.AutoresetMode.NEXT_STEP
"""
RULES = [
    "episodes-not-logged",
    "logged-episodes-differ",
    "logged-mean-is-a-window",
    "return-summed-over-agents",
    "agents-counted-as-envs",
    "reset-never-played",
    "env-read-after-autoreset",
    "evaluation-never-runs",
    "evaluation-episodes-identical",
]


def trace(project, *parts, options=()):
    project.write("train.py", START + "".join(map(textwrap.dedent, parts)))
    return project.trace("train.py", *options)


def found(report):
    """The findings of these rules, as "severity rule"."""
    own = [each for each in report["findings"] if each["rule"] in RULES]
    return {f"{each['severity']} {each['rule']}": each for each in own}


def source_line(project, place):
    return (project.folder / place["file"]).read_text().splitlines()[place["line"] - 1].strip()


def drivers(report):
    return {each["key"]: each for each in report["explanation"]["drivers"]}

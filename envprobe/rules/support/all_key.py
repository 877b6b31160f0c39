"""Reads the key "__all__", which ends the episode of some multi-agent envs."""

from __future__ import annotations

from envprobe.families.support import tuples
from envprobe.families.support.results import Outcome


def is_missing(outcome: Outcome) -> bool:
    """True if the terminateds lack the key, or the truncateds lack it and end an agent."""
    if tuples.ALL_AGENTS not in outcome.terminated:
        return True
    truncates_an_agent = bool(tuples.ended_agents(outcome.truncated))
    return truncates_an_agent and tuples.ALL_AGENTS not in outcome.truncated

"""Adds up each agent's rewards, since a step's event holds only their sum over the agents."""

from __future__ import annotations

from envprobe.families.support.results import MAPPINGS, Outcome, total_of
from envprobe.recording.instances import TrackedEnv
from envprobe.recording.log import LOG
from envprobe.runfolder import layout


def add(instance: TrackedEnv, outcome: Outcome) -> None:
    """Take in a step of an env with agents, after its event has been written."""
    if isinstance(outcome.reward, MAPPINGS):
        returns = instance.agent_returns
        for agent, reward in outcome.reward.items():
            returns[agent] = returns.get(agent, 0.0) + total_of(reward)
    if outcome.ending:
        write(instance)


def write(instance: TrackedEnv) -> None:
    """Write a record for each agent of the episode that has just ended."""
    if not instance.agents_are_leaving:
        instance.agents_are_leaving = instance.family.takes_turns
        LOG.write_values(instance.number, layout.AGENT_RETURN, instance.agent_returns.values())
    instance.agent_returns.clear()


def begin_episode(instance: TrackedEnv) -> None:
    """Drop the rewards of an episode that a reset has cut off."""
    instance.agent_returns.clear()
    instance.agents_are_leaving = False

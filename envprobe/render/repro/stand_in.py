"""Writes an env that has the traced one's spaces, episode lengths and done flags."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable

from envprobe.analysis.analyser import Analysis
from envprobe.analysis.history import Played
from envprobe.model import flags
from envprobe.model.env_facts import SpaceData, Spaces
from envprobe.model.repro import TrainerScript
from envprobe.render.repro.spaces import space_source, value_source

_MOST_EPISODES = 3000  # in the script; a copy that has played its own starts on them again
_NEVER = 10**9  # steps

_Episode = tuple[int, int, int]  # its steps, and whether it is terminated and truncated

_CLASS = """\
class StandIn{base}:
    def __init__(self, config=None):
{constructor}

    def reset(self, *, seed=None, options=None):
        self.t = 0
        return {first}, {{}}

    def step(self, action):
{choice}
        self.t += 1
        terminated, truncated = (self.t == self.length and bool(flag) for flag in self.flags)
{result}"""
_NEXT_EPISODE = """\
        if self.t == 0:
            self.episodes = self.episodes or itertools.cycle(EPISODES[self.runner].pop(0))
            self.length, *self.flags = next(self.episodes)"""
_RESULT = "        return {first}, 1.0, terminated, truncated, {{}}"
_TEAM_RESULT = """\
        ends = [dict.fromkeys([*AGENTS, "__all__"], flag) for flag in (terminated, truncated)]
        return {first}, dict.fromkeys(AGENTS, 1.0), *ends, {{}}"""


def source(
    spaces: Spaces, analysis: Analysis, trainer: TrainerScript
) -> tuple[list[str], list[str]]:
    """The imports that it needs beside Gymnasium and NumPy, and its lines."""
    played = {
        index: each.played for index, each in analysis.history.instances.items() if each.played
    }
    constants, constructor, first = _spaces(spaces)
    if trainer.base_class not in ("", "gym.Env"):
        constructor.insert(0, "super().__init__()")
    if only := _only_episode([each for episodes in played.values() for each in episodes]):
        imports, choice = [], ""
        steps, *done_flags = only
        constructor.append(f"self.length = {steps}")
        constructor.append(f"self.flags = {tuple(map(bool, done_flags))}  # terminated, truncated")
    else:
        imports, choice = ["import itertools"], _NEXT_EPISODE
        constructor.append(
            f"self.runner, self.episodes, self.length = {trainer.runner}, None, None"
        )
        constants += [
            "# By runner and env: the (steps, terminated, truncated) of each episode.",
            f"# An episode that was not seen to end has {_NEVER} steps.",
            f"EPISODES = {_by_runner(played, trainer)}",
        ]
    text = _CLASS.format(
        base=f"({trainer.base_class})" if trainer.base_class else "",
        constructor="\n".join(f"        {line}" for line in constructor),
        first=first,
        choice=choice,
        result=(_TEAM_RESULT if spaces.agents else _RESULT).format(first=first),
    )
    lines = text.replace("action):\n\n", "action):\n").split("\n")
    return imports, [*constants, "", *lines]


def _spaces(spaces: Spaces) -> tuple[list[str], list[str], str]:
    """Constants, lines for the constructor, and an expression for the observation."""
    if not spaces.agents:
        lines = [
            f"self.observation_space = {space_source(spaces.observation[0])}",
            f"self.action_space = {space_source(spaces.action[0])}",
        ]
        return [], lines, value_source(spaces.observation[0])
    lines = [
        "self.agents, self.possible_agents = list(AGENTS), list(AGENTS)",
        f"self.observation_spaces = {_by_agent(spaces.observation, space_source)}",
        f"self.action_spaces = {_by_agent(spaces.action, space_source)}",
    ]
    constants = [
        f'AGENTS = [f"agent_{{index}}" for index in range({spaces.agents})]  # all act in each step'
    ]
    return constants, lines, _by_agent(spaces.observation, value_source)


def _by_agent(spaces: list[SpaceData], write: Callable[[SpaceData], str]) -> str:
    if len(spaces) == 1:
        return f"{{agent: {write(spaces[0])} for agent in AGENTS}}"
    return f"dict(zip(AGENTS, [{', '.join(map(write, spaces))}] * len(AGENTS)))"


def _as_episode(played: Played) -> _Episode:
    """One that was cut off does not end by itself."""
    steps = played.steps if played.ending else _NEVER
    return (
        steps,
        int(bool(played.ending & flags.TERMINATED)),
        int(bool(played.ending & flags.TRUNCATED)),
    )


def _only_episode(played: list[Played]) -> _Episode | None:
    """The episode that all of them are, or were the beginning of."""
    ended = {_as_episode(each) for each in played if each.ending} or {(_NEVER, 0, 0)}
    only = min(ended)
    return (
        only
        if len(ended) == 1 and all(each.ending or each.steps < only[0] for each in played)
        else None
    )


def _by_runner(
    played: dict[int, list[Played]], trainer: TrainerScript
) -> dict[int, list[list[_Episode]]]:
    most = max(_MOST_EPISODES // len(played), 1)
    table: dict[int, list[list[_Episode]]] = defaultdict(list)
    for index, episodes in played.items():
        table[trainer.runners.get(index, 0)].append([_as_episode(each) for each in episodes[:most]])
    return dict(table)

"""Plays a few episodes with fixed seeds and actions, and keeps them for comparison."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field

from envprobe.child.probes import entropy
from envprobe.child.probes.actions import RandomActions
from envprobe.child.probes.attributes import StateSnapshot
from envprobe.child.probes.copies import EnvCopy
from envprobe.rules.support import contents, describing
from envprobe.rules.support.difference import Difference

_EPISODES = 16
_FIRST_ENTROPY_SEED = 1000  # apart from those that the constructors get


@dataclass
class CallResult:
    """What a reset or a step gave."""

    observation: Hashable
    reward: Hashable
    ending: Hashable  # as EnvCopy.endings
    observation_text: str = field(compare=False)
    reward_text: str = field(compare=False)
    ends_episode: bool = False  # no step can follow this call

    @classmethod
    def latest_of(cls, copy: EnvCopy) -> CallResult:
        """The result of the call that was just made on the copy."""
        return cls(
            observation=contents.freeze(copy.observation),
            reward=copy.rounded_reward,
            ending=copy.endings,
            observation_text=describing.show(copy.observation),
            reward_text=describing.show(copy.reward),
            ends_episode=bool(copy.ending) or copy.is_stuck,
        )


@dataclass
class Playthrough:
    """The results of a few episodes. Two are equal if all of their results are."""

    episodes: list[list[CallResult]] = field(default_factory=list)  # each starts with its reset
    # The env's state after the reset, and after the last step, of the first episodes.
    starts: list[StateSnapshot] = field(default_factory=list, compare=False)
    ends: list[StateSnapshot] = field(default_factory=list, compare=False)

    def difference(self, other: Playthrough) -> Difference:
        """Where this and an unequal playthrough part."""
        for episode, pair in enumerate(zip(self.episodes, other.episodes, strict=False), 1):
            for step, (mine, theirs) in enumerate(zip(*pair, strict=False)):
                if mine.observation != theirs.observation:
                    texts = mine.observation_text, theirs.observation_text
                    return Difference("observation", episode, step, *texts)
                if mine.reward != theirs.reward:
                    return Difference("reward", episode, step, mine.reward_text, theirs.reward_text)
                if mine.ending != theirs.ending or mine.ends_episode != theirs.ends_episode:
                    return Difference("flags", episode, step)
        return Difference("episode_count")

    def first_unseeded_generator(self, other: Playthrough) -> str | None:
        """The label of a generator that the two first resets, with one seed, left in two states."""
        mine, theirs = self.starts[0].generators, other.starts[0].generators
        differing = (label for label in mine if label in theirs and mine[label] != theirs[label])
        return next(differing, None)

    def has_same_steps(self, other: Playthrough) -> bool:
        """True if the two agree in everything but what their resets returned."""
        return [each[1:] for each in self.episodes] == [each[1:] for each in other.episodes]

    def distinct_episodes(self, skip: int = 0) -> int:
        """How many different episodes there are, leaving out the first `skip`."""
        episodes = self.episodes[skip:]
        return len([each for index, each in enumerate(episodes) if each not in episodes[:index]])


def play(
    copy: EnvCopy,
    steps: int,
    *,
    entropy_seed: int = 0,
    seeds: Iterable[int | None] = range(_EPISODES),
    same_actions_for: int | None = None,
    before_each_step: Callable[[], None] | None = None,
    snapshots: int = 1,
) -> Playthrough:
    """Play an episode for each seed, until `steps` steps are made.

    With `same_actions_for`, every episode gets the same actions, and at most so many steps.
    `snapshots` is the number of episodes at whose start and end the env's state is kept.
    """
    played = Playthrough()
    steps_left = steps
    # One long episode must leave some of the steps for the next.
    longest = same_actions_for or max(2 * steps // 3, 1)
    entropy.fix(_FIRST_ENTROPY_SEED + entropy_seed)
    for episode, seed in enumerate(seeds):
        if steps_left <= 0:
            break
        copy.reset(seed)
        results = [CallResult.latest_of(copy)]
        if episode < snapshots:
            played.starts.append(StateSnapshot(copy.env))
        actions = RandomActions.for_episode(0 if same_actions_for else episode)
        while copy.steps < min(steps_left, longest) and not results[-1].ends_episode:
            if before_each_step is not None:
                before_each_step()
            copy.step(actions)
            results.append(CallResult.latest_of(copy))
        if episode < snapshots:
            played.ends.append(StateSnapshot(copy.env))
        steps_left -= copy.steps
        played.episodes.append(results)
    return played

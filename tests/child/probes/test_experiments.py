"""What the experiments measure, before any rule judges it."""

import json

import gymnasium as gym
import pytest

from envprobe.child.probes.actions import RandomActions
from envprobe.child.probes.copies import Deadline, EnvCopy, EnvFailed, OutOfTime
from envprobe.child.probes.playthrough import CallResult, Playthrough
from envprobe.model import flags

# The experiments take over the process's entropy, so they run in a process of their own.
EXPERIMENTS = """
    import json
    import math

    import gymnasium as gym

    from envprobe.child.probes import randomness, step_counters
    from envprobe.child.probes.copies import CopyMaker, Deadline
    from envprobe.child.probes.leftovers import Search
    from envprobe.child.probes.probe_results import Rollouts
    from envprobe.child.probes.replays import Replays
    from envprobe.targets.source import EnvSource

    class Tired(gym.Env):
        observation_space = action_space = gym.spaces.Discrete(2)
        fatigue = 0

        def reset(self, *, seed=None, options=None):
            self.steps = 0
            return 0, {}

        def step(self, action):
            self.steps += 1
            self.fatigue = min(self.fatigue + 1, 9)
            return 0, float(self.fatigue), self.steps >= 12345, False, {}

    maker = CopyMaker(EnvSource("Tired", maker=Tired), {}, 0, 1, Deadline())
    (limits,) = step_counters.move_forward(maker, 48, Rollouts(maker.make()))
    replays = Replays(maker, 48)
    seeded = list(replays.seeded())
    used = Search(maker, 48, math.inf, replays.is_seeded).with_valid_moves(None)
    print(json.dumps({
        "limit": [limits.first.counter.label, limits.first.steps, limits.first.ending],
        "quiet": [seeded, list(replays.interleaved()), list(randomness.find_global_seeding(maker))],
        "used": [str(used.difference), list(used.cause.at_fault), used.cause.follows_from_resets],
    }))
"""


def playthrough(*episode):
    return Playthrough([[CallResult(*each, str(each[0]), str(each[1])) for each in episode]])


def test_a_far_limit_and_a_leftover_are_measured(project):
    assert json.loads(project.python(EXPERIMENTS)) == {
        "limit": ["Tired.steps", 12345, flags.TERMINATED],
        "quiet": [[], [], []],
        "used": ["at step 1 of episode 1, the reward is 9, not 1", ["Tired.fatigue"], False],
    }


@pytest.mark.parametrize(
    ("other", "words"),
    [
        ([(5, None, 0), (1, 0, 0)], "at the reset of episode 1, the observation is 5, not 0"),
        ([(0, None, 0), (1, 2, 0)], "at step 1 of episode 1, the reward is 2, not 0"),
        ([(0, None, 0), (1, 0, flags.TRUNCATED)], "at step 1 of episode 1, the done flags differ"),
    ],
)
def test_where_two_playthroughs_part(other, words):
    assert str(playthrough((0, None, 0), (1, 0, 0)).difference(playthrough(*other))) == words


def test_a_copy_counts_its_calls_and_stops_at_the_deadline():
    deadline = Deadline()
    copy = EnvCopy(gym.make("MountainCar-v0", max_episode_steps=3), deadline)
    copy.reset(0)
    assert [copy.step(RandomActions(0)) for _ in range(3)] == [False, False, True]
    assert (copy.ending, copy.is_stuck) == (flags.TRUNCATED, False)
    assert (copy.resets, copy.steps) == (1, 3)
    deadline.at = 0
    with pytest.raises(OutOfTime):
        copy.reset()


def test_an_exception_names_the_method_and_the_users_line():
    class Broken(gym.Wrapper):
        def reset(self, **options):
            raise KeyError("map")

    with pytest.raises(EnvFailed, match="reset raised KeyError: 'map'") as failure:
        EnvCopy(Broken(gym.make("CartPole-v1")), Deadline()).reset()
    assert failure.value.site.file == __file__

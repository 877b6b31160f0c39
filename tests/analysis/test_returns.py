"""Episode returns, against sums that are made one step at a time."""

import json
import statistics

import pytest
from hypothesis import given
from hypothesis import strategies as st
from render.made_up import (
    RESET,
    STEP,
    TERMINATED,
    TRUNCATED,
    Chunk,
    columns,
    episodes,
    run_of,
    trace_of,
)

from envprobe.model import flags
from envprobe.model.trace import Returns, Trace
from envprobe.report import Report, diff_of

CALLS = st.sampled_from([RESET, STEP, STEP, STEP, TERMINATED, TRUNCATED, STEP | flags.NESTED])
EVENTS = st.tuples(st.integers(0, 2), CALLS, st.integers(-8, 8).map(lambda eighths: eighths / 8))


def spread(values):
    return {"min": min(values), "mean": statistics.fmean(values), "max": max(values)}


@given(st.lists(st.lists(EVENTS, min_size=1, max_size=15), min_size=1, max_size=4))
def test_returns_are_the_sums_since_each_instances_last_boundary(parts):
    running, ended, chunks = [0.0] * 3, [], []
    for part in parts:
        for instance, bits, reward in part:
            if bits == RESET:
                running[instance] = 0.0
            elif not bits & flags.NESTED:
                running[instance] += reward
            if bits & flags.DONE:
                ended.append(running[instance])
                running[instance] = 0.0
        instances, bits, rewards = zip(*part, strict=True)
        rewards = [
            0 if each == RESET else reward for each, reward in zip(bits, rewards, strict=True)
        ]
        chunks.append(Chunk(columns(bits, instances, reward=rewards)))
    returns = Report(Trace(run_of(3), chunks)).iterations[0].episode_returns
    assert vars(returns) == (pytest.approx(spread(ended), abs=1e-6) if ended else vars(Returns()))


def test_a_reward_that_is_no_number_spoils_only_its_own_iteration():
    first, second = (
        columns(episodes(2), iteration=n, reward=r) for n, r in ((1, "nan"), (2, [0, 1, 2]))
    )
    report = Report(trace_of(run_of(iterations=2), first, second))
    assert [each.episode_returns for each in report.iterations] == [Returns(), Returns(3, 3, 3)]


def test_diff_fails_on_other_done_flags_and_only_lists_other_returns():
    def report(ending=TERMINATED, reward=1):
        return Report(
            trace_of(run_of(), columns(episodes(2, ending=ending), reward=[0, reward, reward]))
        )

    swapped, scaled = diff_of(report(), report(TRUNCATED)), diff_of(report(), report(reward=5))
    assert swapped.differs and "from 1 terminated to 1 truncated" in swapped.answer
    assert not scaled.differs and "mean return went from 2 to 10" in scaled.answer
    assert [(each.key, each.old, each.new) for each in scaled.run] == [
        ("episode returns", "2", "10")
    ]


LOOPS = {
    "parallel": """
        env = Relay()
        for _ in range(300):
            env.reset()
            while env.agents:
                env.step(dict.fromkeys(env.agents, 0))
    """,
    "turns": """
        env = parallel_to_aec(Relay())
        for _ in range(300):
            env.reset()
            for agent in env.agent_iter():
                env.step(None if any(env.last()[2:4]) else 0)
    """,
}


@pytest.mark.slow
@pytest.mark.parametrize("loop", LOOPS)
def test_each_agents_return_is_the_envs_own(project, loop):
    source = """
        import json
        from pettingzoo.utils import parallel_to_aec
        from teams import RETURNS, Relay
    """
    project.write("play.py", source + LOOPS[loop] + '    json.dump(RETURNS, open("own.json", "w"))')
    (iteration,) = project.trace("play.py", "--expect", "agent_returns.min < 0")["iterations"]
    own = json.loads((project.folder / "own.json").read_text())
    assert iteration["episode_returns"] == pytest.approx(spread([sum(each) for each in own]))
    assert iteration["agent_returns"] == pytest.approx(
        spread([one for each in own for one in each])
    )


@pytest.mark.slow
def test_an_agent_that_is_never_rewarded_has_a_return_of_zero(project):
    source = """
        from pettingzoo import AECEnv

        class Duel(AECEnv):
            possible_agents = agents = ["winner", "loser"]
            def reset(self, seed=None, options=None):
                self.turn, self.rewards = 0, dict.fromkeys(self.agents, 0)
                self.terminations = self.truncations = dict.fromkeys(self.agents, False)
            def step(self, action):
                self.turn += 1
                self.rewards = {"winner": self.turn % 2, "loser": 0}
                self.terminations = dict.fromkeys(self.agents, self.turn == 6)

        env = Duel()
        for _ in range(500):
            env.reset()
            for _ in range(6):
                env.step(0)
    """
    (iteration,) = project.trace(project.write("play.py", source))["iterations"]
    assert iteration["episode_returns"] == spread([3])
    assert iteration["agent_returns"] == spread([0, 3])


@pytest.mark.slow
def test_diff_names_a_wrapper_that_only_steps_pass_through(project):
    project.write(
        "halved.py",
        """
        import gymnasium as gym
        from fixed import Fixed

        class Halved(gym.RewardWrapper):
            def reward(self, reward):
                return reward / 2

        def make():
            return Halved(Fixed())
        """,
    )
    for name, target in (("old", "fixed.py:Fixed"), ("new", "halved.py:make")):
        project.trace(target, "--no-confirm", "--save", name)
    result = project.run("diff", "old", "new", "--exit-code", "--format", "json")
    assert result.code == 0
    assert "Only the new run has the wrapper Halved." in result.json["answer"]

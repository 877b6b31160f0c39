"""TextArena's own games and wrappers."""

import copy
import json
import random

import pytest

from envprobe import families
from envprobe.families.support import objects

ta = pytest.importorskip("textarena")
pytestmark = pytest.mark.slow

GAMES = """
    import copy, random
    import envprobe, textarena as ta
    from fixed import tally

    moves = random.Random(0)

    def play(env, players, seed=None):
        env.reset(num_players=players, seed=seed)
        tally(b"r")
        return finish(env)

    def finish(env):
        done = False
        while not done:
            env.get_observation()
            done, _ = env.step(action=f"[{moves.randrange(9)}]")
            tally(b"d" if done else b"s")
        return env.close()[0]
"""


def alarms(report):
    return [each["rule"] for each in report["findings"] if each["severity"] != "note"]


@pytest.mark.parametrize(("game", "players"), [("GuessTheNumber-v0", 1), ("TicTacToe-v0-train", 2)])
def test_the_last_step_has_the_rewards_that_close_returns(game, players):
    moves = random.Random(0)
    for seed in range(20):
        env, rewards = ta.make(game), []
        env.reset(num_players=players, seed=seed)
        family, done = families.of(env), False
        while not done:
            done, _ = result = env.step(f"[{moves.randrange(9)}]")
            rewards.append(family.read(env, result).reward)
        assert rewards == [None] * (len(rewards) - 1) + [env.close()[0]]
        assert rewards[-1] is not None


def test_the_game_is_the_root_of_its_wrappers():
    game = ta.make("TicTacToe-v0-raw")
    env = ta.wrappers.ActionFormattingWrapper(ta.wrappers.LLMObservationWrapper(game))
    assert objects.root_of(env) is game
    assert objects.root_of(copy.deepcopy(env)) is not game


def test_seeded_games_and_their_copies_are_counted_and_raise_no_alarm(project):
    source = """
    env = ta.make("TicTacToe-v0")
    for seed in range(150):
        play(env, 2, seed)
    for seed in range(40):
        play(ta.make("GuessTheNumber-v0-train"), 1, seed)
    env.reset(2), tally(b"r")
    for _ in range(30):
        finish(copy.deepcopy(env))
    """
    report = project.trace(project.write("train.py", GAMES + source))
    assert report["totals"] == project.tally()
    assert len(report["instances"]) == 1 + 40 + 30
    assert alarms(report) == report["blind_spots"] == []


def test_a_wrapped_game_can_be_copied(project):
    source = """
    env = envprobe.wrap(ta.make("TicTacToe-v0"))
    play(env, 2)
    assert type(copy.deepcopy(env)) is type(env)
    print(env.report().render("json"))
    """
    assert json.loads(project.python(GAMES + source))["totals"] == project.tally()


def test_check_traces_a_script_whose_game_it_cannot_play(project):
    script = project.write("train.py", GAMES + "    play(ta.make('TicTacToe-v0'), 2)")
    report = project.run("check", script, "--format=json", "--timeout=900").json
    assert report["passed"] and report["totals"]["episodes"] == 1
    assert any("only in its prompts" in each["reason"] for each in report["not_checked"])

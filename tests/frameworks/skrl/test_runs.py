"""The command on real skrl scripts, whose envs count their own calls."""

import dataclasses
import json
import os
import random
import shutil
import textwrap
from pathlib import Path

import pytest

from envprobe import EnvprobeError
from envprobe.frameworks.skrl.facts import UPDATE_KEYS

pytestmark = [pytest.mark.slow, pytest.mark.extended]

FIRST, LAST = map(int, os.environ.get("LAW_SEEDS", "0-17").split("-"))
IMPORTS = """\
import gymnasium as gym
from fixed import Fixed
from skrl.agents.torch.dqn import DQN
from skrl.agents.torch.ppo import PPO, PPO_CFG
from skrl.envs.wrappers.torch import wrap_env
from skrl.trainers.torch import ParallelTrainer, SequentialTrainer, StepTrainer
from tiny_agents import QUIET, parts, play
"""
SINGLE_PPO = """
    env = wrap_env(Fixed())
    cfg = PPO_CFG(rollouts=10, experiment=QUIET)
    agent = PPO(**parts("PPO", env, 10), cfg=cfg)
    SequentialTrainer(env=env, agents=agent, cfg={"timesteps": 30, "headless": True}).train()
"""
VECTOR_PPO = """
    gym.register("Fixed-v0", lambda: Fixed({"length": 3}))
    env = wrap_env(gym.make_vec("Fixed-v0", num_envs=2))
    cfg = PPO_CFG(
        learning_epochs=8,
        experiment=QUIET,
    )
    cfg.rollouts = 12
    agent = PPO(**parts("PPO", env, cfg.rollouts), cfg=cfg)
    SequentialTrainer(env=env, agents=agent, cfg={"timesteps": 40, "headless": True}).train()
"""
RANDOM_CASE = """
    import importlib, json, sys, varied
    case = json.loads(sys.argv[1])
    name = case["algorithm"]
    kind = varied.VariedContinuous if name == "SAC" else varied.Varied
    env = kind({"length": case["longest"]})
    if case["autoreset"]:
        makers = [lambda: kind({"length": case["longest"]})] * case["envs"]
        env = gym.vector.SyncVectorEnv(makers, autoreset_mode=case["autoreset"])
    env = wrap_env(env, "gymnasium")
    algorithm = getattr(importlib.import_module(f"skrl.agents.torch.{name.lower()}"), name)
    cfg = {**case["cfg"], "experiment": QUIET}
    agent = algorithm(**parts(name, env, cfg.get("rollouts", 50)), cfg=cfg)
    trainer_cfg = {"timesteps": 1000, "headless": True}
    if case["loop"] == "sequential":
        SequentialTrainer(env=env, agents=agent, cfg=trainer_cfg).train()
    elif case["loop"] == "step":
        trainer = StepTrainer(env=env, agents=agent, cfg=trainer_cfg)
        while True:
            trainer.train()
    else:
        agent.init()
        agent.enable_training_mode(True)
        play(agent, env, range(case["first_timestep"], 1000))
"""


@pytest.fixture
def script(project):
    """Writes a script that starts with IMPORTS, and returns its path."""
    shutil.copy(Path(__file__).with_name("tiny_agents.py"), project.folder)

    def write(source):
        return str(project.folder / project.write("train.py", IMPORTS + textwrap.dedent(source)))

    return write


def line_of(path, text):
    return next(n for n, line in enumerate(Path(path).read_text().splitlines(), 1) if text in line)


def counts(report):
    return [(row.resets, row.steps, row.episodes) for row in report.iterations]


def drivers(report):
    return [driver.key for driver in report.explanation.drivers]


def random_case(seed):
    rng = random.Random(seed)
    algorithm = ["PPO", "DQN", "SAC", "A2C", "DDQN", "CEM"][seed % 6]
    sizes = {
        "rollouts": rng.randint(4, 14),
        "learning_starts": rng.choice([0, rng.randint(1, 20)]),
        "update_interval": rng.randint(1, 5),
    }
    return {
        "algorithm": algorithm,
        "cfg": {key: sizes[key] for key in UPDATE_KEYS[algorithm]},
        "loop": ["sequential", "manual", "step"][seed // 6 % 3],
        "first_timestep": rng.choice([0, 0, 7]),
        "autoreset": rng.choice([None, None, "NextStep", "NextStep", "SameStep"]),
        "envs": rng.randint(1, 3),
        "longest": rng.randint(1, 7),
    }


@pytest.mark.parametrize("seed", range(FIRST, LAST + 1))
def test_law_agrees_with_a_real_run(bench, script, seed):
    case = random_case(seed)
    # CEM's update fails unless an episode with a usable return has ended.
    no_learn = case["algorithm"] == "CEM" or seed % 5 == 0
    arguments = [json.dumps(case)]
    report = bench.trace(
        script(RANDOM_CASE), {}, script_args=arguments, iterations=4, no_learn=no_learn
    )
    assert report.status == "complete", (case, report.traceback)
    assert dataclasses.astuple(report.totals) == bench.tally()
    assert report.setup.resets == (case["envs"] if case["autoreset"] else 1)
    assert [row.predicted_steps for row in report.iterations] == [
        row.steps for row in report.iterations
    ], case
    assert len(report.iterations) == 4
    assert not [remark for remark in report.explanation.remarks if "something else" in remark]
    assert drivers(report)[0] in case["cfg"]
    assert {cause.cause for cause in report.reset_causes} <= {"first_use", "episode_ended", "user"}


def test_a_script_is_explained_proved_and_solved(project, script):
    path = script(VECTOR_PPO)
    report = project.trace(path, "--iterations=2", "--confirm", "--want=steps=12")
    assert report["framework"] == {"name": "skrl", "algorithm": "PPO"}
    assert [row["steps"] for row in report["iterations"]] == [18, 18]
    explanation = report["explanation"]
    assert [(d["key"], d["line"], d["verdict"]) for d in explanation["drivers"]] == [
        ("rollouts", line_of(path, "cfg.rollouts ="), "confirmed"),
        ("num_envs", line_of(path, "make_vec"), "confirmed"),
    ]
    assert explanation["inert_keys"] == ["learning_epochs"]
    assert "timesteps=40 leaves 4 timesteps after the last update." in explanation["remarks"]
    assert report["suggestion"]["line"] == "PPO_CFG(rollouts=8); RandomMemory(memory_size=8, ...)"
    assert report["suggestion"]["verified"]


def test_overrides_take_effect_with_learning_and_diff_blames_them(bench, project, script):
    path = script(VECTOR_PPO)
    bench.trace(path, {}).save(project.folder / "old.envprobe")
    report = bench.trace(path, {"rollouts": 4}, num_envs=3, iterations=3)
    assert [row.steps for row in report.iterations] == [9, 9, 9]
    report.save(project.folder / "new.envprobe")
    difference = project.run("diff", "old.envprobe", "new.envprobe").out
    assert "with only this changed, the law gives 6 steps" in " ".join(difference.split())


def test_the_reset_after_an_update_falls_into_the_next_iteration(bench, script):
    report = bench.trace(script(SINGLE_PPO), {"timesteps": 20}, iterations=5)
    assert counts(report) == [(1, 10, 2), (2, 10, 2)]
    assert dataclasses.astuple(report.totals) == bench.tally() == (5, 20, 4)
    assert report.explanation.law == "agrees"


def test_dqn_waits_for_both_of_its_keys(bench, script):
    source = """
        env = wrap_env(Fixed())
        cfg = {"learning_starts": 10, "update_interval": 4, "batch_size": 2, "experiment": QUIET}
        agent = DQN(**parts("DQN", env, 50), cfg=cfg)
        SequentialTrainer(env=env, agents=agent, cfg={"headless": True}).train()
    """
    path = script(source)
    report = bench.trace(path, {}, iterations=3)
    assert [row.steps for row in report.iterations] == [13, 4, 4]
    line = line_of(path, "learning_starts")
    assert [(driver.key, driver.line) for driver in report.explanation.drivers] == [
        ("learning_starts", line),
        ("update_interval", line),
    ]
    assert report.explanation.inert_keys == ["batch_size"]


def test_want_comes_nearest_for_a_dqn_whose_first_iteration_is_longer(bench, project, script):
    source = """
        env = wrap_env(Fixed())
        cfg = {"learning_starts": 30, "update_interval": 4, "batch_size": 2, "experiment": QUIET}
        agent = DQN(**parts("DQN", env, 50), cfg=cfg)
        SequentialTrainer(env=env, agents=agent, cfg={"headless": True}).train()
    """
    path = script(source)
    options = ["--iterations=3", "--predict", "--want=steps=8", "--format=json"]
    changes = project.run("trace", path, *options).json["suggestion"]["settings"]
    assert [row.steps for row in bench.trace(path, changes, iterations=3).iterations] == [9, 8, 8]


def test_evaluation_is_counted_apart(bench, script):
    source = """
        env, other_env = wrap_env(Fixed()), wrap_env(Fixed())
        agent = PPO(**parts("PPO", env, 6), cfg={"rollouts": 6, "experiment": QUIET})
        cfg = {"timesteps": 7, "headless": True}
        tester = SequentialTrainer(env=other_env, agents=agent, cfg=cfg)
        agent.enable_training_mode(True)
        play(agent, env, range(0, 4))
        tester.eval()
        agent.enable_training_mode(True)
        play(agent, env, range(4, 9))
        agent.enable_training_mode(False)
        play(agent, other_env, range(3))
        agent.enable_training_mode(True)
        play(agent, env, range(9, 20))
    """
    report = bench.trace(script(source), {}, iterations=2)
    assert [(row.steps, row.evaluation.steps) for row in report.iterations] == [(6, 7), (6, 3)]
    assert dataclasses.astuple(report.totals) == bench.tally()


@pytest.mark.parametrize("no_learn", [True, False])
def test_no_learn_skips_the_updates(bench, script, no_learn):
    ending = f"    assert (not agent.optimizer.state) is {no_learn}\n"
    report = bench.trace(script(SINGLE_PPO + ending), {}, iterations=9, no_learn=no_learn)
    assert (report.status, len(report.iterations)) == ("complete", 3), report.traceback


def test_predict_makes_no_step_unless_lengths_decide(bench, script):
    report = bench.trace(script(SINGLE_PPO), {"rollouts": 25}, predict=True)
    assert (report.status, report.iterations[0].predicted_steps) == ("predicted", 25)
    assert bench.tally() == (1, 0, 0)
    report = bench.trace(script(VECTOR_PPO), {}, num_envs=4, predict=True)
    assert report.status == "predicted", report.traceback
    assert report.iterations[0].predicted_steps == 36


def test_a_multi_agent_algorithm_updates_all_its_agents_in_one_iteration(bench, script):
    source = """
        from families import Parallel
        from skrl.multi_agents.torch.ippo import IPPO, IPPO_CFG
        from tiny_agents import RandomMemory, models

        game = Parallel()
        names = game.possible_agents
        game.observation_spaces = {name: game.observation_space(name) for name in names}
        game.action_spaces = {name: game.action_space(name) for name in names}
        game.state = lambda: None
        env = wrap_env(game)
        spaces = {key: getattr(game, key)("a") for key in ("observation_space", "action_space")}
        # skrl refuses its own default for these, which is an empty dict.
        keywords = [key for key in vars(IPPO_CFG()) if key.endswith("_kwargs")]
        cfg = {key: {name: {} for name in names} for key in keywords}
        agent = IPPO(
            possible_agents=names,
            models={name: models("PPO", spaces) for name in names},
            memories={name: RandomMemory(memory_size=8, device="cpu") for name in names},
            observation_spaces=env.observation_spaces,
            state_spaces=env.state_spaces,
            action_spaces=env.action_spaces,
            device="cpu",
            cfg={**cfg, "rollouts": 8, "experiment": QUIET},
        )
        SequentialTrainer(env=env, agents=agent, cfg={"headless": True}).train()
    """
    report = bench.trace(script(source), {"rollouts": 6}, iterations=2)
    assert report.status == "complete", report.traceback
    assert [row.steps for row in report.iterations] == [6, 6]
    assert dataclasses.astuple(report.totals) == bench.tally()
    assert drivers(report) == ["rollouts"]


OWN_SCHEDULE = """
    class Impatient(PPO):
        def post_interaction(self, *, timestep, timesteps):
            if timestep % 4 == 3:
                self.update(timestep=timestep, timesteps=timesteps)

    env = wrap_env(Fixed())
    agent = Impatient(**parts("PPO", env, 4), cfg={"rollouts": 4, "experiment": QUIET})
    SequentialTrainer(env=env, agents=agent, cfg={"headless": True}).train()
"""
TWO_AGENTS = """
    if __name__ == "__main__":
        env = wrap_env(gym.vector.SyncVectorEnv([Fixed] * 2, autoreset_mode="SameStep"))
        cfg = {"rollouts": 4, "experiment": QUIET}
        agents = [PPO(**parts("PPO", env, 4, num_envs=1), cfg=cfg) for _ in range(2)]
        %s(env=env, agents=agents, cfg={"timesteps": 8, "headless": True}).train()
"""


@pytest.mark.parametrize(
    ("source", "steps"),
    [
        (OWN_SCHEDULE, [4, 4]),
        (TWO_AGENTS % "SequentialTrainer", [8, 8]),
        (TWO_AGENTS % "ParallelTrainer", [16]),
    ],
    ids=["own schedule", "two agents", "two processes"],
)
def test_what_the_law_does_not_cover_is_counted_and_blamed_on_no_key(bench, script, source, steps):
    report = bench.trace(script(source), {}, iterations=2)
    assert report.status == "complete", report.traceback
    assert [row.steps for row in report.iterations] == steps
    assert dataclasses.astuple(report.totals) == bench.tally()
    assert (report.explanation.law, drivers(report)) == ("none", [])


@pytest.mark.parametrize(
    ("settings", "says"),
    [
        ({"rollout": 4}, "skrl's PPO has no key rollout. Did you mean rollouts"),
        ({"rollouts": 0}, "a whole number, 1 or more"),
        ({"experiment.wand": False}, "Did you mean wandb"),
        ({"num_envs": 2}, "without gymnasium.make_vec"),
        ({"env_config.length": 2}, "makes its envs itself"),
    ],
)
def test_an_override_that_cannot_work_is_refused(bench, script, settings, says):
    with pytest.raises(EnvprobeError, match=says):
        bench.trace(script(SINGLE_PPO), settings)


@pytest.mark.parametrize("mode", ["sync", "async"])
def test_check_probes_the_scripts_env(project, script, mode):
    source = """
        import random

        class Unseeded(Fixed):
            def reset(self, *, seed=None, options=None):
                observation, info = super().reset(seed=seed)
                return observation + random.SystemRandom().random(), info

        gym.register("Unseeded-v0", Unseeded)
        env = wrap_env(gym.make_vec("Unseeded-v0", num_envs=2, vectorization_mode=MODE))
        agent = PPO(**parts("PPO", env, 16), cfg={"experiment": QUIET})
        SequentialTrainer(env=env, agents=agent, cfg={"headless": True}).train()
    """
    path = script(source.replace("MODE", repr(mode)))
    report = project.run("check", path, "--format=json").json
    assert (report["framework"]["name"], report["explanation"]["law"]) == ("skrl", "agrees")
    assert "seed-ignored" in [finding["rule"] for finding in report["findings"]]
    assert not [note for note in report["notes"] if "not probed" in note]


def test_another_trainer_takes_the_scripts_env(bench, script):
    report = bench.trace(script(SINGLE_PPO), {"rollout_length": 12}, framework="native")
    assert (report.framework.name, counts(report)) == ("native", [(2, 10, 2)])


def test_the_table_of_update_keys_is_that_of_skrls_source(project):
    source = r"""
        import importlib, inspect, json, pkgutil, re
        import skrl.agents.torch, skrl.multi_agents.torch

        found = {}
        for package in (skrl.agents.torch, skrl.multi_agents.torch):
            for each in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
                for name, thing in vars(importlib.import_module(each.name)).items():
                    if each.ispkg and hasattr(thing, "post_interaction"):
                        code = inspect.getsource(thing.post_interaction)
                        found[name] = sorted(re.findall(r"self\.cfg\.(\w+)", code))
        print(json.dumps(found))
    """
    found = json.loads(project.python(source))
    assert found.keys() >= UPDATE_KEYS.keys()
    assert found == {name: sorted(UPDATE_KEYS[name.removesuffix("_RNN")]) for name in found}


def test_each_agent_is_explained_in_its_turn_and_an_opponent_plays_no_part(bench, script):
    source = """
        env, other_env = wrap_env(Fixed()), wrap_env(Fixed({"length": 3}))
        opponent = DQN(**parts("DQN", env, 50), cfg={"experiment": QUIET})
        first = PPO(**parts("PPO", env, 6), cfg={"rollouts": 6, "experiment": QUIET})
        second = PPO(**parts("PPO", other_env, 4), cfg={"rollouts": 4, "experiment": QUIET})

        class Mine(SequentialTrainer):
            def train(self):
                super().train()

        stages = [(first, env, 12), (second, other_env, 4), (first, env, 6)]
        for agent, its_env, timesteps in stages:
            Mine(env=its_env, agents=agent, cfg={"timesteps": timesteps, "headless": True}).train()
    """
    report = bench.trace(script(source), {"learning_epochs": 1}, iterations=9)
    assert dataclasses.astuple(report.totals) == bench.tally()
    assert [(row.steps, row.predicted_steps) for row in report.iterations] == [
        (steps, steps) for steps in (6, 6, 4, 6)
    ]
    assert [(each.key, each.value) for each in report.explanation.drivers] == [
        ("rollouts", 6),
        ("rollouts", 4),
    ]
    assert not [remark for remark in report.explanation.remarks if "something else" in remark]


def test_an_agent_that_stops_short_of_an_update_leaves_its_iteration_unfinished(bench, script):
    source = """
        for size, timesteps in [(6, 8), (4, 4)]:
            env = wrap_env(Fixed())
            agent = PPO(**parts("PPO", env, size), cfg={"rollouts": size, "experiment": QUIET})
            cfg = {"timesteps": timesteps, "headless": True}
            SequentialTrainer(env=env, agents=agent, cfg=cfg).train()
    """
    report = bench.trace(script(source), {}, iterations=9)
    rows = [(row.steps, row.finished) for row in report.iterations]
    assert (rows, report.explanation.law) == ([(6, True), (2, False), (4, True)], "agrees")


def test_the_scripts_own_play_after_a_trainer_is_evaluation(bench, script):
    play = """
    agent.enable_training_mode(True)
    observation, _ = env.reset()
    for _ in range(4):
        observation = env.step(agent.act(observation, None, timestep=0, timesteps=0)[0])[0]
    """
    report = bench.trace(script(SINGLE_PPO + play), {}, iterations=9)
    assert [row.steps for row in report.iterations] == [10, 10, 10]
    assert report.totals.steps == 34


def test_the_tracked_episodes_are_reported(project, script):
    source = SINGLE_PPO.replace("QUIET", '{**QUIET, "write_interval": 100}')
    (iteration,) = project.trace(script(source))["iterations"]
    assert iteration["reported"] == {"episode_return_mean": 5, "episode_length_mean": 5}

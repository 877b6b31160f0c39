"""The same questions about SB3 and RLlib. A start takes seconds, so each run asks several."""

import json

import pytest
from rules.questions.asking import drivers, found, source_line, trace

pytestmark = pytest.mark.slow

SB3 = """
    from stable_baselines3 import A2C
    from stable_baselines3.common.callbacks import BaseCallback, EvalCallback
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.evaluation import evaluate_policy
    from stable_baselines3.common.vec_env import DummyVecEnv, VecMonitor, VecNormalize

    def fetch(envs, name):
        return envs.get_attr(name)

    class Keep(BaseCallback):
        def _on_step(self):
            if not self.locals["dones"].any():
                return True
            fetch(self.training_env, KEPT)
            return True
"""


def test_sb3_with_a_fault_in_each_part(project):
    program = """
        KEPT = "path"
        envs = DummyVecEnv([Walk, Walk])
        never = EvalCallback(make_vec_env(Walk), eval_freq=100)
        model = A2C("MlpPolicy", envs, n_steps=20)
        evaluate_policy(model, Walk(5, is_random=False), n_eval_episodes=3)
        model.learn(160, callback=[never, Keep()])
    """
    report = trace(project, SB3, program)
    lines = {kind: source_line(project, finding) for kind, finding in found(report).items()}
    assert lines == {
        "warning episodes-not-logged": "envs = DummyVecEnv([Walk, Walk])",
        "warning env-read-after-autoreset": "return envs.get_attr(name)",
        "warning evaluation-never-runs": "never = EvalCallback(make_vec_env(Walk), eval_freq=100)",
        "warning evaluation-episodes-identical": "def step(self, action):",
    }
    never = found(report)["warning evaluation-never-runs"]["message"]
    assert "every 200 steps" in never and "after 160 steps" in never
    assert report["evaluation"] == {"resets": 4, "steps": 15, "episodes": 3}
    assert report["setup"] == {"resets": 2, "steps": 0, "episodes": 0}
    assert report["iterations"][0]["reported"] == {"steps": 40}


def test_sb3_with_the_correct_relative_of_each(project):
    program = """
        import json
        KEPT = "last_path"
        often = EvalCallback(make_vec_env(lambda: Walk(5)), eval_freq=30, n_eval_episodes=3)
        envs = VecMonitor(DummyVecEnv([Walk, Walk]))
        model = A2C("MlpPolicy", envs, n_steps=20, stats_window_size=3)
        model.learn(80, callback=[often, Keep()])
        logged = [float(each["r"]) for each in model.ep_info_buffer]
        open("logged.json", "w").write(json.dumps(sum(logged) / 3))
    """
    report = trace(project, SB3, program, options=["--iterations", "3"])
    ((kind, window),) = found(report).items()
    assert kind == "note logged-mean-is-a-window"
    assert "last 3 episodes (stats_window_size = 3)" in window["message"]
    logged = json.loads((project.folder / "logged.json").read_text())
    assert report["iterations"][1]["reported"]["episode_return_mean"] == pytest.approx(logged)
    assert [each["evaluation"]["episodes"] for each in report["iterations"]] == [0, 3]
    assert "every 60 steps" in drivers(report)["eval_freq"]["reason"]
    assert report["evaluation"] is None


@pytest.mark.parametrize("restarts", [True, False])
def test_learn_in_a_loop(project, restarts):
    learning = "model.learn(10)" if restarts else "model.learn(10, reset_num_timesteps=False)"
    program = f"""
        model = A2C("MlpPolicy", Walk(5), n_steps=10)
        for _ in range(3):
            {learning}
    """
    report = trace(project, SB3, program, options=["--iterations", "3"])
    assert ("reset_num_timesteps" in drivers(report)) is restarts
    warnings = [each for kind, each in found(report).items() if kind.startswith("warning")]
    assert [source_line(project, each) for each in warnings] == [learning] * restarts


def test_learn_in_a_loop_that_lets_no_episode_end_or_be_evaluated(project):
    program = """
        model = A2C("MlpPolicy", VecNormalize(make_vec_env(lambda: Walk(50))), n_steps=10)
        for _ in range(3):
            model.learn(10, callback=EvalCallback(make_vec_env(Walk), eval_freq=15))
    """
    report = trace(project, SB3, program, options=["--iterations", "3", "--save", "saved"])
    warnings = {each["rule"] for each in report["findings"] if each["severity"] == "warning"}
    assert warnings == {"episode-abandoned", "evaluation-never-runs"}
    assert report["notes"] == [
        "Returns are the envs' own. The learner gets its rewards through VecNormalize."
    ]
    assert (
        "around the vector env: VecNormalize"
        in project.run("report", "saved", "--format", "markdown").out
    )


def test_supersuit_gives_the_real_envs_counts(project):
    program = """
        import supersuit
        from teams import Relay, CALLS
        games = supersuit.pettingzoo_env_to_vec_env_v1(Relay(finishes_together=True))
        envs = supersuit.concat_vec_envs_v1(games, 2, base_class="stable_baselines3")
        A2C("MlpPolicy", VecMonitor(envs), n_steps=12).learn(72)
        open("calls.txt", "w").write(f"{CALLS['reset']} {CALLS['step']}")
    """
    report = trace(project, SB3, program, options=["--iterations", "2"])
    resets, steps = map(int, (project.folder / "calls.txt").read_text().split())
    (iteration,) = report["iterations"]
    assert iteration["underlying"] == {"resets": resets - 2, "steps": steps, "episodes": resets - 2}
    assert iteration["steps"] == 3 * steps
    assert list(found(report)) == ["note agents-counted-as-envs"]


def test_rllib_logs_a_window_of_the_teams_returns(project):
    program = """
        from ray.rllib.algorithms.ppo import PPOConfig
        from ray.rllib.env.wrappers.pettingzoo_env import ParallelPettingZooEnv
        from ray.tune.registry import register_env
        from teams import Relay
        register_env("relay", lambda _: ParallelPettingZooEnv(Relay(finishes_together=True)))
        config = PPOConfig().environment("relay").env_runners(num_env_runners=0)
        config.multi_agent(policies={"all"}, policy_mapping_fn=lambda *_, **__: "all")
        config.training(train_batch_size_per_learner=60, minibatch_size=60)
        config.reporting(metrics_num_episodes_for_smoothing=4).evaluation(evaluation_interval=5)
        algorithm = config.build_algo()
        for _ in range(3):
            algorithm.train()
    """
    report = trace(project, program, options=["--no-learn"])
    findings, (iteration,) = found(report), report["iterations"]
    assert findings.keys() == {
        "warning evaluation-never-runs",
        "note logged-mean-is-a-window",
        "note return-summed-over-agents",
    }
    assert "last 4 episodes" in findings["note logged-mean-is-a-window"]["message"]
    team, single = iteration["episode_returns"]["mean"], iteration["agent_returns"]["mean"]
    assert team == pytest.approx(3 * single)

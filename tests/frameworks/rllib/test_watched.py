"""Under `envprobe run`, Ray and Tune are the program's own, so each script confines Ray itself."""

import pytest

pytestmark = pytest.mark.slow

TWO_TRIALS_AT_ONCE = """
import os, time, ray, fixed, player
from ray import tune
from ray.rllib.algorithms.ppo import PPO, PPOConfig

class Meeting(PPO):
    def training_step(self):  # so that each iteration overlaps one of the other trial's
        open(f"{HERE}/{self.iteration}-{self.config.train_batch_size_per_learner}", "w").close()
        while not all(os.path.exists(f"{HERE}/{self.iteration}-{size}") for size in (20, 30)):
            time.sleep(0.05)
        return super().training_step()

HERE = os.getcwd()
ray.cloudpickle.register_pickle_by_value(fixed)
ray.init(num_cpus=4, include_dashboard=False)
config = PPOConfig().environment(fixed.Fixed).env_runners(num_env_runners=1)
config.training(train_batch_size_per_learner=tune.grid_search([20, 30]))
config.training(minibatch_size=10, num_epochs=1)
config.evaluation(evaluation_interval=2, evaluation_duration=1)
stop = tune.RunConfig(stop={"training_iteration": 2})
tune.Tuner(Meeting, param_space=config, run_config=stop).fit()
player.play(1)
print("CPUs", ray.cluster_resources()["CPU"])
"""


def test_trials_that_run_at_once_keep_their_own_iterations(project, private_ray):
    source = private_ray + TWO_TRIALS_AT_ONCE
    result = project.run("run", project.write("train.py", source), "--save=saved", "-ox")
    assert (result.code, "CPUs 4.0" in result.out) == (0, True), result.err
    assert list((project.home / "ray_results").iterdir())
    report = project.run("report", "saved", "--format=json").json
    rows = [
        (row["steps"], row["predicted_steps"], row["evaluation"]["steps"])
        for row in report["iterations"]
    ]
    assert sorted(rows) == [(20, 20, 0), (20, 20, 5), (30, 30, 0), (30, 30, 5)]
    assert report["between_iterations"]["steps"] == 5
    assert report["totals"] == project.tally()

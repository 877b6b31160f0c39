"""SB3 under `envprobe run`."""

import pytest

pytestmark = pytest.mark.slow

TRAIN = """
    import os, sys, time
    from fixed import Fixed
    from stable_baselines3 import A2C
    from stable_baselines3.common.vec_env import SubprocVecEnv

    def meet(*_):  # so that the two programs' rollouts overlap
        open(f"{sys.argv[1]}-{model.num_timesteps // 20}", "w").close()
        while not os.path.exists(f"{sys.argv[2]}-{min(model.num_timesteps // 20, 2)}"):
            time.sleep(0.01)
        return True

    envs = SubprocVecEnv([Fixed] * 2, start_method="fork")
    model = A2C("MlpPolicy", envs, n_steps=int(sys.argv[1])).learn(0)
    model.learn(60, meet)
"""


def test_two_programs_at_once_keep_their_own_iterations(project):
    project.write("train.py", TRAIN)
    script = project.write_program(
        "go.sh", "#!/bin/sh\npython train.py 5 6 &\npython train.py 6 5\nwait"
    )
    report = project.watch(script)
    rows = sorted((row["steps"], row["predicted_steps"]) for row in report["iterations"])
    assert rows == [(10, 10)] * 6 + [(12, 12)] * 5
    assert report["totals"] == project.tally()


def test_training_goes_on_where_a_hook_fails(project):
    project.write(
        "train.py",
        """
        from fixed import Fixed
        from stable_baselines3 import A2C

        class Lean(A2C):
            def train(self):
                print("update")
                del self.num_timesteps  # which envprobe reads as an iteration ends

            def _setup_learn(self, total_timesteps, *args):
                if total_timesteps < 0:
                    raise ValueError("the program's own")
                return super()._setup_learn(total_timesteps, *args)

            def learn(self, total_timesteps):
                _, callback = self._setup_learn(total_timesteps)
                for _ in range(3):
                    self.num_timesteps = 0
                    self.collect_rollouts(self.env, callback, self.rollout_buffer, 5)
                    self.train()
                return "done"

        model = Lean("MlpPolicy", Fixed())
        print(model.learn(15))
        try:
            model.learn(-1)
        except ValueError as error:
            print(error)
        """,
    )
    result = project.run("run", "train.py", "--verbose")
    assert (result.code, result.out) == (0, "update\n" * 3 + "done\nthe program's own\n")
    assert "envprobe could not follow" in result.err

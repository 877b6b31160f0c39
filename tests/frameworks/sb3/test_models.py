"""Scripts with several models, with loaded ones, and with subclasses."""

import pytest

from envprobe import EnvprobeError

pytestmark = pytest.mark.slow

SAVED = """
    import io
    file = io.BytesIO()
    first = PPO("MlpPolicy", Fixed(), n_epochs=1)
    first.n_steps, first.batch_size = 40, 20
    first.save(file)
"""


def steps(report):
    return [row.steps for row in report.iterations]


def drivers(report):
    return [(each.key, each.value, each.line) for each in report.explanation.drivers]


def assert_explained(report):
    assert report.explanation.law == "agrees"
    assert [row.predicted_steps for row in report.iterations] == steps(report)
    assert "something else" not in " ".join(report.explanation.remarks)


@pytest.mark.parametrize(
    "load",
    [
        "model = PPO.load(file, Fixed())",
        "model = PPO.load(file); model.set_env(Fixed())",
        "model = PPO.load(file, Fixed(), custom_objects={'n_steps': 30}, n_epochs=2)",
    ],
)
def test_overrides_reach_a_loaded_model(trace, load):
    source = f"{SAVED}    {load}\n    model.learn(80)\n    assert model.seed == 3"
    report = trace(source, {"n_steps": 10, "total_timesteps": 20, "seed": 3}, iterations=5)
    assert steps(report) == [10, 10]
    assert report.explanation.drivers[0].source == "--set"


def test_a_loaded_model_has_the_settings_of_its_file(trace):
    report = trace(f"{SAVED}    PPO.load(file, Fixed()).learn(80)")
    assert drivers(report) == [("n_steps", 40, 12)]
    assert report.explanation.inert_keys == ["batch_size", "n_epochs"]


@pytest.mark.parametrize(
    ("source", "settings", "says"),
    [
        (
            f"{SAVED}    PPO.load(file, Fixed()).learn(80)",
            {"policy_kwargs.net_arch": [4]},
            "the model is loaded from a file",
        ),
        (
            "model = DQN('MlpPolicy', Fixed(), buffer_size=9); model.learning_starts = 1\n"
            "model.learn(8)",
            {"learning_starts": 5},
            "sets it on the model after making it",
        ),
        (
            "other, envs = make_vec_env(Fixed), make_vec_env(Fixed, 2)\n"
            "A2C('MlpPolicy', envs).learn(8)",
            {"n_envs": 4},
            "do not come from the script's first make_vec_env",
        ),
    ],
    ids=["fixed by the file", "assigned later", "other envs"],
)
def test_an_override_that_would_not_hold_is_refused(bench, trace, source, settings, says):
    with pytest.raises(EnvprobeError, match=says):
        trace(source, settings)
    assert bench.tally() == (0, 0, 0)


def test_models_that_are_only_consulted_play_no_part(trace):
    source = """
        import io
        before = DQN("MlpPolicy", Fixed(), buffer_size=10)
        eval_envs = make_vec_env(Fixed, 3)
        student = PPO("MlpPolicy", make_vec_env(Fixed), n_steps=4, batch_size=4)
        after = A2C("MlpPolicy", Fixed(), n_steps=7)

        class SelfPlay(BaseCallback):
            def _on_step(self):
                file = io.BytesIO()
                self.model.save(file)
                PPO.load(file).predict(self.locals["new_obs"])
                return True

        student.learn(400, SelfPlay())
    """
    report = trace(source, {"n_epochs": 1, "n_envs": 2}, iterations=2)
    assert (report.framework.algorithm, steps(report)) == ("PPO", [8, 8])
    assert drivers(report) == [("n_steps", 4, 10), ("n_envs", 2, None)]
    assert_explained(report)


def test_overrides_pass_over_a_teacher_and_reach_a_model_that_a_library_trains(trace):
    source = """
        import operator
        teacher = A2C("MlpPolicy", Fixed(), policy_kwargs={"net_arch": [3]})
        assert teacher.policy.net_arch == [3]
        student = A2C("MlpPolicy", Fixed())
        operator.methodcaller("learn", 400)(student)
    """
    assert steps(trace(source, {"n_steps": 7, "policy_kwargs.net_arch": [4]})) == [7]


def test_the_env_that_is_taken_is_that_of_the_model_that_trains(trace):
    source = """
        teacher = DQN("MlpPolicy", Fixed({"length": 2}), buffer_size=10)
        student = A2C("MlpPolicy", Fixed(), n_steps=10)
        student.learn(400)
    """
    assert drivers(trace(source, algo="a2c")) == [("n_steps", 10, 8)]
    assert trace(source, framework="native").iterations[0].episode_lengths.max == 5


def test_a_loop_that_only_consults_a_model_is_the_trainer(trace):
    source = """
        import torch
        env = Fixed()
        teacher = A2C("MlpPolicy", env)
        optimizer = torch.optim.SGD(torch.nn.Linear(1, 1).parameters(), lr=0.1)
        optimizer.learn = optimizer.step
        observation, _ = env.reset()
        while True:
            for _ in range(4):
                observation, *_ = env.step(teacher.predict(observation)[0])
            optimizer.learn()
    """
    report = trace(source)
    assert (report.framework.name, steps(report)) == ("loop", [4])


def test_each_model_is_explained_in_its_turn(trace):
    source = """
        a = A2C("MlpPolicy", Fixed(), n_steps=7)
        b = DQN("MlpPolicy", Fixed({"length": 3}), train_freq=(2, "episode"), buffer_size=9)
        while True:
            a.learn(7, reset_num_timesteps=False)
            b.learn(1)
    """
    report = trace(source, {"gae_lambda": 0.9}, iterations=4)
    assert steps(report) == [7, 6, 7, 6]
    assert drivers(report) == [
        ("n_steps", 7, 7),
        ("train_freq", [2, "episode"], 8),
        ("reset_num_timesteps", True, 11),
    ]
    assert "in iterations 2 and 4, DQN collects 2 episodes" in report.answer
    assert any("Not applied to a later DQN" in note for note in report.notes)
    assert_explained(report)


def test_learn_in_a_loop_with_new_envs_and_other_calls_between(trace):
    source = """
        model = A2C("MlpPolicy", Fixed(), n_steps=12)
        model.learn(12)
        model.learn(12)
        evaluate_policy(model, model.get_env(), n_eval_episodes=1)
        model.learn(12, reset_num_timesteps=False)
        model.set_env(Fixed({"length": 2}))
        model.learn(24, reset_num_timesteps=False)
    """
    report = trace(source, iterations=5)
    assert [row.resets for row in report.iterations] == [2, 2, 2, 6, 6]
    assert drivers(report) == [("n_steps", 12, 7), ("reset_num_timesteps", True, 9)]
    assert_explained(report)


def test_an_override_that_the_script_changes_after_it_has_trained(trace):
    source = """
        model = A2C("MlpPolicy", Fixed())
        for _ in range(2):
            model.learn(5)
            model.ent_coef /= 2
    """
    report = trace(source, {"ent_coef": 0.2}, iterations=2)
    assert report.notes == ["ent_coef had your value at first; then the script changed it."]


def test_a_callback_that_changes_the_rollout_size(trace):
    source = """
        class Slower(BaseCallback):
            def _on_step(self):
                self.model.train_freq = self.model.train_freq._replace(frequency=9)
                return True

        DQN("MlpPolicy", Fixed(), buffer_size=9).learn(99, Slower())
    """
    report = trace(source, iterations=3)
    assert steps(report) == [4, 9, 9]
    assert drivers(report) == [("train_freq", 4, None), ("train_freq", 9, None)]
    assert_explained(report)


def test_a_model_that_trains_inside_a_rollout_is_a_part_of_it(trace):
    source = """
        class Adversary(BaseCallback):
            def _on_step(self):
                if self.n_calls == 2:
                    A2C("MlpPolicy", Fixed(), n_steps=3).learn(3)
                return True

        A2C("MlpPolicy", Fixed(), n_steps=10).learn(99, Adversary())
    """
    report = trace(source)
    assert (steps(report), report.explanation.law, drivers(report)) == ([13], "disagrees", [])
    assert any("trained inside a rollout" in note for note in report.notes)


SUBCLASS = """
    class Mine(A2C):
        def __init__(self, *args, bonus=0.0, **kwargs):
            super().__init__(*args, gamma=0.5, **kwargs)
            self.bonus = bonus

        def learn(self, *args, **kwargs):
            return super().learn(*args, **kwargs)

        def train(self):
            assert (self.bonus, self.gamma) == EXPECTED
            super().train()

    Mine("MlpPolicy", Fixed(), n_steps=15, bonus=0.1).learn(400)
"""


def test_a_subclass_is_cited_where_its_arguments_are_given(trace):
    report = trace(SUBCLASS.replace("EXPECTED", "(0.1, 0.5)"), algo="a2c")
    assert (report.framework.algorithm, drivers(report)) == ("Mine", [("n_steps", 15, 19)])
    assert report.notes == []


def test_overrides_reach_a_subclass_and_its_base(trace):
    settings = {"bonus": 0.2, "gamma": 0.9, "n_steps": 6, "total_timesteps": 12}
    report = trace(SUBCLASS.replace("EXPECTED", "(0.2, 0.9)"), settings, iterations=5)
    assert steps(report) == [6, 6]


def test_no_learn_skips_the_train_of_a_subclass(trace):
    assert steps(trace(SUBCLASS.replace("EXPECTED", "None"), no_learn=True)) == [15]


def test_a_learn_that_steps_the_envs_itself_is_bounded_by_its_updates(trace):
    source = """
        class Mine(A2C):
            def learn(self, total_timesteps):
                self._setup_learn(total_timesteps)
                while self.num_timesteps < total_timesteps:
                    for _ in range(3):
                        self.env.step([0])
                        self.num_timesteps += 1
                    self.train()

            def train(self):
                pass

        Mine("MlpPolicy", Fixed(), n_steps=3).learn(6)
    """
    report = trace(source, iterations=5)
    assert (report.setup.resets, steps(report), report.explanation.law) == (1, [3, 3], "none")


def test_keys_that_choose_the_actions_are_not_inert(trace):
    source = """
        from varied import Varied
        model = DQN("MlpPolicy", ENV, train_freq=30, learning_starts=0, gamma=0.5, verbose=0)
        model.learn(30)
    """
    assert trace(source.replace("ENV", "Fixed()")).explanation.inert_keys == ["gamma", "verbose"]
    varied = trace(source.replace("ENV", "Varied({'length': 6})"))
    assert varied.explanation.inert_keys == ["verbose"]


def test_the_program_sees_the_same_classes_pickles_and_random_numbers(project):
    source = """
        import gc, inspect, io, random, weakref, zipfile
        import cloudpickle, numpy as np, torch
        from fixed import Fixed
        from stable_baselines3 import A2C
        from stable_baselines3.common.callbacks import BaseCallback

        class Mine(A2C):
            __hash__ = None

            def __init__(self, *args, bonus=0, **kwargs):
                super().__init__(*args, **kwargs)

            def collect_rollouts(self, *args, **kwargs):
                "Its own."
                return super().collect_rollouts(*args, **kwargs)

        class Copier(BaseCallback):
            def _on_step(self):
                assert cloudpickle.loads(cloudpickle.dumps(Mine)) is Mine
                return True

        model = Mine("MlpPolicy", Fixed(), seed=1)
        model.learn(10, Copier())
        file = io.BytesIO()
        model.save(file)
        method = model.collect_rollouts
        seen = [
            inspect.signature(A2C), inspect.signature(Mine), inspect.signature(model.learn),
            inspect.ismethod(method), method == model.collect_rollouts, method.__doc__,
            inspect.getsource(model.learn), sorted(vars(model)), type(Mine.__init__),
            b"envprobe" in cloudpickle.dumps(Mine),
            b"envprobe" in cloudpickle.dumps(method.__func__),
            b"envprobe" in zipfile.ZipFile(file).read("data"),
            random.random(), np.random.random(), torch.rand(1),
        ]
        reference = weakref.ref(model)
        del model, method
        gc.collect()
        with open("seen.txt", "a") as file:
            print(ascii([*seen, reference()]), file=file)
    """
    project.python(source)
    report = project.trace("plain.py", "--iterations=9")
    assert [row["steps"] for row in report["iterations"]] == [5, 5]
    plain, traced = (project.folder / "seen.txt").read_text().splitlines()
    assert traced == plain

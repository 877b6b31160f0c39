"""A Python config that holds a dict works as a JSON file would, for every trainer."""

import pytest

pytestmark = pytest.mark.slow


def test_the_native_trainer_takes_it_and_an_option_beats_it(project):
    project.write("size.py", "LENGTH = 3")
    source = """
        from fixed import Fixed
        from size import LENGTH

        SETTINGS = {
            "env": Fixed,
            "Rollout_Length": 2 * 4,
            "env_config.length": LENGTH,
            "num_envs": 5,
        }
    """
    report = project.trace("--config", project.write("configs/short.py", source), "--num-envs=2")
    assert (report["framework"]["name"], report["iterations"][0]["steps"]) == ("native", 12)
    drivers = {each["key"]: each for each in report["explanation"]["drivers"]}
    driver = drivers["rollout_length"]
    assert (driver["file"], driver["line"], driver["verdict"]) == (
        "configs/short.py",
        7,
        "confirmed",
    )


def test_a_scripts_trainer_gets_its_objects(project):
    config = "import torch\nconfig = dict(n_steps=7, policy_kwargs={'activation_fn': torch.nn.ELU})"
    source = """
        from fixed import Fixed
        from stable_baselines3 import A2C

        model = A2C("MlpPolicy", Fixed())
        assert "ELU" in str(model.policy)
        model.learn(100)
    """
    report = project.trace(
        project.write("train.py", source), "--config", project.write("a2c.py", config)
    )
    assert report["iterations"][0]["steps"] == 7


def test_it_may_name_the_algorithm(project):
    config = "config = {'env': 'CartPole-v1', 'algo': 'ppo', 'train_batch_size_per_learner': 200}"
    report = project.trace("--config", project.write("ppo.py", config), "--predict")
    assert report["framework"]["name"] == "rllib"
    assert report["iterations"][0]["predicted_steps"] == 200


def test_a_loop_says_what_it_did_not_take(project):
    source = "from fixed import Fixed\nenv = Fixed()\nenv.reset(), env.step(0)"
    config = project.write("config.py", "config = {'gamma': 0.5}")
    report = project.trace(project.write("loop.py", source), "--config", config)
    assert "Not applied, as the script has no such argument: gamma." in report["notes"]


@pytest.mark.parametrize(
    ("source", "says"),
    [
        ("a = {}\nb = {}", "has several dicts (a, b)"),
        ("a = 1", "has no config object or dict"),
        ("config = {'rollout_lenght': 1}", "Did you mean rollout_length?"),
    ],
)
def test_a_mistake_gets_one_message(project, source, says):
    assert says in project.refusal(
        "trace", "CartPole-v1", "--config", project.write("c.py", source)
    )

"""A setting is named as its user would type it, and only where the option really gave it."""

import pytest

from envprobe.model.messages import GivenOption
from envprobe.model.trace import Setting, Trainer
from envprobe.storage.collecting import typed_settings

pytestmark = pytest.mark.slow

LOOP = """
import envprobe
from fixed import Fixed

def train(config):
    env = Fixed()
    env.reset()
    while True:
        for _ in range(%s):
            if env.step(0)[2]:
                env.reset()
        envprobe.mark_iteration()
"""
HYDRA = """
import hydra
hydra.main(config_path=".", config_name="config", version_base=None)(train)()
"""
CLICK = """
import click
@click.command()
@click.option("-r", "--rollout-steps", "steps", default=30)
def main(**config):
    train(config)
main()
"""
YAML = "seed: 30\nevaluation:\n  length: 30\nppo:\n  steps: 30\n"


def driver_of(report):
    driver = report["explanation"]["drivers"][0]
    return driver["key"], driver["typed_as"], driver["file"], driver["line"]


def test_a_hydra_key(project):
    project.write("config.yaml", YAML)
    script = project.write("train.py", LOOP % "config.ppo.steps" + HYDRA)
    report = project.trace(script, "--want=steps=20")
    assert driver_of(report) == ("steps", "ppo.steps=30", "config.yaml", 5)
    assert (report["suggestion"]["line"], report["suggestion"]["verified"]) == (
        "ppo.steps=20",
        True,
    )
    assert driver_of(project.trace(script, "--", "ppo.steps=7"))[1] == "ppo.steps=7"


def test_a_click_option(project):
    script = project.write("train.py", LOOP % "config['steps']" + CLICK)
    report = project.trace(script, "--want=steps=20", "--", "-r", "9")
    assert driver_of(report)[1] == "--rollout-steps 9"
    assert (report["suggestion"]["line"], report["suggestion"]["verified"]) == (
        "--rollout-steps 20",
        True,
    )


SB3 = """
    import argparse, pathlib, yaml
    from fixed import Fixed
    from stable_baselines3 import A2C

    parser = argparse.ArgumentParser()
    parser.add_argument("--rollout", type=int, default=30)
    parser.add_argument("--n-steps", type=int, default=30)
    args = parser.parse_args()
    config = yaml.safe_load(pathlib.Path("config.yaml").read_text())
    size = int(args.rollout)
    A2C("MlpPolicy", Fixed(), n_steps=size).learn(30)
    A2C("MlpPolicy", Fixed(), n_steps=config["ppo"]["steps"]).learn(30)
    A2C("MlpPolicy", Fixed(), **{"n_steps": 30}).learn(30)
    A2C("MlpPolicy", Fixed(), n_steps=args.n_steps * 1).learn(30)
"""


def test_the_option_is_the_one_that_the_line_reads(project):
    project.write("config.yaml", YAML)
    report = project.trace(project.write("train.py", SB3), "--iterations=4")
    assert [
        (each["typed_as"], each["file"], each["line"]) for each in report["explanation"]["drivers"]
    ] == [
        ("--rollout 30", "train.py", 12),
        ("steps: 30", "config.yaml", 5),
        (None, "train.py", 14),
        (None, "train.py", 15),
    ]


@pytest.mark.parametrize(
    ("used_values", "expected_line"),
    [({"n_steps": 128}, None), ({"n_steps": 128, "gamma": 0.5}, 2)],
)
def test_an_equal_value_alone_selects_no_section_of_a_file(tmp_path, used_values, expected_line):
    path = tmp_path / "ppo.yml"
    path.write_text("a:\n  n_steps: 128\n  gamma: 0.5\nb:\n  n_steps: 32\n")
    entries = [(["a", "n_steps"], 128), (["a", "gamma"], 0.5), (["b", "n_steps"], 32)]
    options = [GivenOption("yaml", key, value, f"{key[-1]}: ", str(path)) for key, value in entries]
    settings = {key: Setting(value, source="script") for key, value in used_values.items()}
    typed_settings.add_to(Trainer("sb3", settings=settings), options)
    assert settings["n_steps"].line == expected_line

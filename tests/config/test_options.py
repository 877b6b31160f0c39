import pytest

from envprobe import EnvprobeError
from envprobe.config.gate import make_gate
from envprobe.config.options import Options, make_job
from envprobe.config.project import Entry, entries_for
from envprobe.config.scan import scan_file
from envprobe.model.job import SourceFacts


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_options_beat_the_file_and_set_beats_them(tmp_path):
    (tmp_path / "c.yaml").write_text("env: CartPole-v1\nalgo: ppo\nseed: 1\n")
    job = make_job(Options(config="c.yaml", seed=2, settings=["seed=3"], iterations=2))
    assert (job.target, job.algo) == ("CartPole-v1", "PPO")
    assert [(each.value, each.where) for each in job.overrides] == [
        (1, "c.yaml:3"),
        (2, "--seed"),
        (3, "--set"),
    ]
    assert (job.max_steps, job.timeout) == (2_000_000, None)


def test_the_job_holds_the_command_that_asks_for_it():
    options = Options(
        "CartPole-v1",
        script_args=["--lr", "1"],
        settings={"a.b": [1, "x"]},
        env_config={"n": 1},
        seed=0,
        confirm=False,
        no_learn=True,
        show_output=True,
    )
    job = make_job(options, "check", make_gate({"expect": "resets==1", "strict": True}))
    assert "|".join(job.command) == (
        'check|CartPole-v1|--env-config|{"n": 1}|--seed|0|--no-confirm|--no-learn'
        '|--set|a.b=[1, "x"]|--expect|resets == 1|--strict|--|--lr|1'
    )


def test_names_are_spelt_as_the_trainer_spells_them():
    job = make_job(Options("CartPole-v1", framework="RLlib", algo=" dreamerv3"))
    assert (job.framework, job.algo) == ("rllib", "DreamerV3")


@pytest.mark.parametrize(
    ("source", "facts"),
    [
        ("import raycast\nretrain()", SourceFacts()),
        ("import ray.tune\nray.tune.run()", SourceFacts(names_trainer=True, framework="rllib")),
        ("from stable_baselines3 import PPO", SourceFacts(False, False, "sb3", True, True)),
        ("if __name__ == '__main__':\n    Agent().learn()", SourceFacts(True, True)),
        ("def broken(:", SourceFacts()),
    ],
)
def test_the_source_shows_whether_a_file_trains(tmp_path, source, facts):
    (tmp_path / "a.py").write_text(source)
    assert scan_file("a.py") == facts


def test_a_projects_tables_and_the_command_add_up(tmp_path, monkeypatch):
    (tmp_path / "pyproject.toml").write_text(
        "[tool.envprobe]\ntimeout = 1.5\nseed = 4\nset = {a = 1, b = 1}\n"
        'targets = [{target = "env.py:Env", env-config = {n = 1e3}}, "CartPole-v1"]\n'
    )
    (tmp_path / "inner").mkdir()
    monkeypatch.chdir(tmp_path / "inner")
    asked = Entry(Options(seed=0, settings=["b=2"], env_config='{"m": "1"}'))
    first, second = (entry.options for entry in entries_for([], asked))
    assert (first.target.replace("\\", "/"), second.target) == ("../env.py:Env", "CartPole-v1")
    assert (first.timeout, first.seed, first.settings) == (1.5, 0, {"a": 1, "b": 2})
    assert first.env_config == {"n": 1000.0, "m": "1"}


@pytest.mark.parametrize(
    ("line", "says"),
    [
        ("seed = true", "seed is True, but must be a whole number"),
        ("script_args = [1]", "must be a list of texts"),
        ("ignore = 3", "must be a list of texts"),
        ("stritc = true", "Did you mean strict"),
        ("targets = [{seed = 1}]", "target 1 of .* names no target"),
    ],
)
def test_a_bad_project_table_is_refused(tmp_path, line, says):
    (tmp_path / "pyproject.toml").write_text(f"[tool.envprobe]\n{line}\n")
    with pytest.raises(EnvprobeError, match=says):
        entries_for([], Entry())

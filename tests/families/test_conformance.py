"""What every family must do, tried on its sample env in fixtures/families."""

import functools
import importlib
import json
import pkgutil
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest
from conftest import FIXTURES
from hypothesis import given, settings
from hypothesis import strategies as st

from envprobe import families
from envprobe.families.support.results import Unreadable
from envprobe.families.support.spaces import SPACE_NAMES
from envprobe.model import flags

SAMPLES = FIXTURES / "families"
DEFAULTS = {
    "AGENTS": 1,
    "LANES": 1,
    "REWARD": 1,
    "IS_SLOW": False,
    "IS_KNOWN_BY_CLASS": True,
    "IS_PLAYABLE": True,
    "HAS_SPACES": True,
    "HAS_ONE_FLAG": False,
    "ONLY_TRUNCATES": False,
    "REWARDS_AT_END": False,
}


def file_name(family):
    return type(family).__module__.rpartition(".")[2]


def case_name(family):
    """Where a file holds a single and a batched family, the batched one has a sample of its own."""
    shares_file = sum(file_name(each) == file_name(family) for each in families.FAMILIES) > 1
    return file_name(family) + ("_batched" if shares_file and family.is_batched else "")


def load(name):
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(SAMPLES)
        return importlib.import_module(name)


@functools.cache
def case_of(family):
    try:
        module = load(f"sample_{case_name(family)}")
    except ModuleNotFoundError as error:
        if error.name.startswith("sample_"):
            raise
        skip = pytest.mark.skip(f"needs {error.name}: see scripts/compatibility")
        return pytest.param(family, None, id=case_name(family), marks=[skip])
    sample = SimpleNamespace(**DEFAULTS | vars(module))
    sample.held = getattr(module, "held", lambda env: env)
    marks = [pytest.mark.slow] if sample.IS_SLOW else []
    return pytest.param(family, sample, id=case_name(family), marks=marks)


def for_families(condition=lambda family: True):
    cases = [case_of(family) for family in families.FAMILIES if condition(family)]
    return pytest.mark.parametrize(("family", "sample"), cases)


def is_playable(family):
    sample = case_of(family).values[1]
    return is_single(family) and (sample is None or sample.IS_PLAYABLE)


def is_single(family):
    return not family.is_batched


def is_driven_singly(family):
    return is_playable(family) or family.is_functional


def is_known_by_arguments(family):
    return family.is_functional and not family.bases


CALLS = load("counting").CALLS
episodes = given(length=st.integers(1, 12), truncates=st.booleans())
quick = settings(max_examples=15)


def test_every_file_holds_a_family_that_is_in_the_list():
    files = {path.stem for path in Path(families.__file__).parent.glob("*.py")}
    assert set(map(file_name, families.FAMILIES)) == files - {"__init__", "family"}


def test_the_list_imports_only_the_standard_library():
    source = (
        "import sys; before = set(sys.modules); import envprobe.families;"
        "print(*{name.partition('.')[0] for name in set(sys.modules) - before})"
    )
    imported = subprocess.check_output([sys.executable, "-c", source], text=True).split()
    assert set(imported) - sys.stdlib_module_names == {"envprobe"}


@for_families()
def test_its_base_classes_are_where_it_says(family, sample):
    for base in family.bases:
        cls = pkgutil.resolve_name(base)
        assert f"{cls.__module__}:{cls.__name__}" == base
        assert families.of_class(cls) is family


@for_families(lambda family: not is_known_by_arguments(family))
def test_it_knows_its_env_before_any_call(family, sample):
    env = sample.make()
    assert families.of(env) is (family if sample.IS_KNOWN_BY_CLASS else families.PLAIN)
    assert family.lanes(env) == sample.LANES
    assert family.has_agents == (sample.AGENTS > 1)
    assert (family.autoreset(env) is not None) == family.is_batched
    watched = family.watched_methods(type(env), is_outermost=True)
    assert set(watched.values()) == {flags.RESET, flags.STEP}
    assert all(callable(getattr(env, name)) for name in watched)
    has_spaces = sample.HAS_SPACES and sample.IS_PLAYABLE and family.needs_observation_space
    if has_spaces and not family.has_agents:
        assert all(family.space_to_show(env, name) for name in SPACE_NAMES)


@for_families()
@quick
@episodes
def test_it_reads_each_step_of_an_episode(family, sample, length, truncates):
    truncates = sample.ONLY_TRUNCATES or (truncates and not sample.HAS_ONE_FLAG)
    env = sample.make(length, truncates)
    held = sample.held(env)
    held.reset()
    for number in range(1, length + 1):
        result = held.step(sample.action(env))
        calls = len(CALLS)
        assert families.claiming(env, result) is family or is_known_by_arguments(family)
        outcome = family.read(env, result)
        assert len(CALLS) == calls
        reward = sample.REWARD if number == length or not sample.REWARDS_AT_END else 0
        assert outcome.total_reward == reward * sample.AGENTS * sample.LANES
        assert outcome.doubt is None and not np.any(outcome.restarts)
        terminated = number == length and not truncates
        truncated = number == length and truncates
        if family.is_batched:
            assert np.array_equal(np.ravel(outcome.terminated), [terminated] * sample.LANES)
            assert set(np.ravel(outcome.truncated)) == {truncated}  # it may be one for all
        else:
            assert bool(outcome.ending & flags.TERMINATED) == terminated
            assert bool(outcome.ending & flags.TRUNCATED) == truncated


@for_families(lambda family: not family.takes_turns)
@pytest.mark.parametrize("result", [None, "solved", 0.5, (), (1, 2), [0] * 7, {"done": True}])
def test_it_makes_no_guess_at_another_form(family, sample, result):
    env = sample.make()
    assert families.claiming(env, result) is None
    with pytest.raises(Unreadable, match="its step returned"):
        family.read(env, result)


@for_families(is_playable)
@quick
@episodes
def test_its_player_plays_whole_episodes(family, sample, length, truncates):
    def choose(agent, space, mask):
        assert isinstance(space, gymnasium.spaces.Discrete)
        return 1

    truncates &= not sample.HAS_ONE_FLAG
    player = family.player(sample.make(length, truncates))
    for seed in (0, None):
        CALLS.clear()
        player.reset(seed)
        assert player.observation is not None
        endings = [player.step(player.choose(choose)).ending for _ in range(length)]
        assert endings == [0] * (length - 1) + [flags.TRUNCATED if truncates else flags.TERMINATED]
        assert b"r" + b"s" * (length - 1) + b"d" == CALLS
        player.close_episode()


@pytest.fixture
def project(project):
    shutil.copytree(SAMPLES, project.folder, dirs_exist_ok=True)
    return project


def script(family, wrap=""):
    """Long enough to outlast the inspection, and to reach the fast path where there is one."""
    return f"""
        import envprobe
        from envprobe import families
        from sample_{case_name(family)} import *

        NEVER = (None, "disabled")
        env = {wrap}(make(5, truncates=True))
        caller = {"held" if family.is_functional else ""}(env)
        caller.reset()
        for step in range(1, 1201):
            caller.step(action(env))
            if step % 5 == 0 and caller is env and families.of(env).autoreset(env) in NEVER:
                env.reset()
        {'print(env.report().render("json"))' if wrap else ""}
    """


def assert_exact(report, project, sample):
    assert report["totals"] == project.tally()
    assert len(report["instances"]) == sample.LANES
    assert report["iterations"][0]["episode_lengths"] == {"min": 5, "mean": 5.0, "max": 5}
    flag = "terminated" if sample.HAS_ONE_FLAG else "truncated"
    assert report["iterations"][0]["ended_by"][flag] == report["totals"]["episodes"]
    assert report["blind_spots"] == []
    assert {finding["severity"] for finding in report["findings"]} <= {"note"}


@pytest.mark.slow
@for_families()
def test_a_traced_script_is_counted_exactly(project, family, sample):
    assert_exact(project.trace(project.write("train.py", script(family))), project, sample)


@pytest.mark.slow
@for_families()
def test_a_wrapped_env_is_counted_exactly(project, family, sample):
    assert_exact(json.loads(project.python(script(family, "envprobe.wrap"))), project, sample)


@pytest.mark.slow
@for_families(is_driven_singly)
def test_the_native_trainer_drives_it_by_its_law(project, family, sample):
    target = f"sample_{case_name(family)}.py:make"
    report = project.trace(target, "--num-envs=2", "--set=rollout_length=30", "--no-confirm")
    assert report["totals"] == project.tally() == {"resets": 12, "steps": 50, "episodes": 10}
    assert report["explanation"]["law"] == "agrees"


@pytest.mark.slow
@for_families(lambda family: is_single(family) and not is_playable(family))
@pytest.mark.parametrize("command", ["trace", "check"])
def test_an_env_that_does_not_describe_its_actions_is_refused(project, family, sample, command):
    message = project.refusal(command, f"sample_{case_name(family)}.py:make")
    assert "cannot play" in message and "Trace a script that steps it" in message


@pytest.mark.slow
@for_families(lambda family: family.is_batched and not family.is_functional)
def test_the_native_trainer_and_check_step_all_of_its_lanes(project, family, sample):
    target = f"sample_{case_name(family)}.py:make"
    report = project.trace(target, "--set=rollout_length=30", "--no-confirm")
    assert report["totals"] == project.tally()
    assert report["totals"]["episodes"] >= 5 * sample.LANES
    assert report["explanation"]["law"] == "agrees"
    assert project.run("check", target, "--format=json").json["findings"] == []


@pytest.mark.slow
@for_families(is_driven_singly)
@pytest.mark.extended
def test_check_probes_it_and_raises_no_alarm(project, family, sample):
    target = f"sample_{case_name(family)}.py:make"
    # A long timeout, or the probes would be cut short on a busy machine.
    report = project.run("check", target, "--format=json", "--timeout=900").json
    alarms = {each["rule"] for each in report["findings"] if each["severity"] != "note"}
    assert alarms == ({"old-gym-api"} if family.contract == "gym" else set())
    assert report["passed"]
    assert not [note for note in report["notes"] if "probe" in note.lower()]

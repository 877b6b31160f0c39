"""Functional envs, eager and inside jit, vmap and scan."""

import json
import shutil
import sys

import pytest
from conftest import FIXTURES

pytest.importorskip("gymnax")
pytestmark = pytest.mark.slow

IMPORTS = "import jax, jax.numpy as jnp\nfrom envs import *\n"


@pytest.fixture
def project(project):
    shutil.copytree(FIXTURES / "jax", project.folder, dirs_exist_ok=True)
    return project


def trace(project, source, *options, code=0):
    path = project.folder / project.write("train.py", source)
    path.write_text(IMPORTS + path.read_text())
    return project.trace("train.py", *options, code=code)


def test_each_way_to_call_an_env_is_counted_exactly_and_gives_the_same_bits(project, tmp_path):
    plain, traced = tmp_path / "plain.json", tmp_path / "traced.json"
    untraced = project.start("exact.py", plain, command=[sys.executable])
    report = project.trace("exact.py", "--timeout=900", "--", traced)
    untraced.communicate()
    scenarios = json.loads(traced.read_text())
    assert scenarios == json.loads(plain.read_text())

    counted = [
        [each["resets"], each["steps"], each["episodes"], each["episode_lengths"]["max"] or 0]
        for each in report["instances"]
    ]
    for name, scenario in scenarios.items():
        expected = scenario["instances"]
        assert counted[: len(expected)] == expected, name
        del counted[: len(expected)]
    assert counted == report["blind_spots"] == []
    assert {finding["severity"] for finding in report["findings"]} <= {"note"}


@pytest.mark.parametrize(
    "masked",
    [
        "jax.lax.while_loop(lambda carry: ~carry[1], advance, (state, False))",
        "jax.lax.cond(state.length > 3, advance, lambda carry: carry, (state, False))",
    ],
)
def test_masked_lanes_are_said_to_be_counted(project, masked):
    source = f"""
        env = Walk()

        def run(key):
            def advance(carry):
                result = env.step(key, carry[0], 0.5)
                return result[1], done_of(result)

            state = env.reset(key)[1]
            return {masked}

        jax.jit(jax.vmap(run))(keys(8))
    """
    assert [note for note in trace(project, source)["notes"] if "may be too high" in note]


def test_the_lanes_of_a_jacobian_are_said_to_be_counted(project):
    source = "jax.jacfwd(lambda a: play(Plain(), keys(), action=a.sum())[0])(jnp.ones(3))"
    assert [note for note in trace(project, source)["notes"] if "may be too high" in note]


def test_gymnaxs_own_env_is_a_target(project):
    report = project.trace("gymnax:CartPole-v1", "--set=rollout_length=30", "--no-confirm")
    assert (report["status"], report["explanation"]["law"]) == ("complete", "agrees")


def test_steps_on_several_devices_are_a_blind_spot(project):
    project.environment["XLA_FLAGS"] = "--xla_force_host_platform_device_count=2"
    report = trace(project, "jax.pmap(lambda key: play(Walk(), key))(keys(2))", code=3)
    assert report["totals"]["steps"] == 0
    assert "several devices" in report["blind_spots"][0]["reason"]


def test_a_program_can_still_be_exported(project):
    source = """
        env = Walk()
        run = jax.jit(lambda key: play(env, key))
        run(keys())
        jax.export.export(run)(keys())
    """
    report = trace(project, source)
    assert report["totals"]["steps"] == 12
    assert "exported" in report["blind_spots"][0]["reason"]

"""The counts are exact when threads call envs concurrently, with a GIL or without one.

FREE_THREADED_PYTHON is the path of a free-threaded interpreter that has envprobe and PettingZoo.
"""

import json
import os
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

SCRIPT = Path(__file__).parents[2] / "fixtures" / "scripts" / "threaded_envs.py"
FREE_THREADED_PYTHON = os.environ.get("FREE_THREADED_PYTHON")
requires_free_threading = pytest.mark.skipif(
    not FREE_THREADED_PYTHON, reason="needs FREE_THREADED_PYTHON"
)


def assert_exact_totals(project, interpreter, mode, scenario):
    script = project.write("train.py", SCRIPT.read_text())
    if mode == "wrap":
        arguments = [script, scenario, "wrap"]
    else:
        arguments = ["-m", "envprobe", mode, script, "-o", "report.json", "--", scenario]
    result = project.run(*arguments, command=[interpreter])
    assert result.code == 0, result.err
    expected = json.loads((project.folder / "expected.json").read_text())
    report = json.loads((project.folder / "report.json").read_text())
    assert expected["steps"] > 0
    assert report["totals"] == expected
    assert report["findings"] == [] or scenario == "shared"  # its episodes interleave


@requires_free_threading
@pytest.mark.parametrize(
    ("mode", "scenario"),
    [
        ("trace", "single"),
        ("run", "single"),
        ("wrap", "single"),
        pytest.param("trace", "duck_typed", marks=pytest.mark.extended),
        pytest.param("run", "wrappers", marks=pytest.mark.extended),
        ("trace", "nested"),
        ("run", "multi_agent"),
        pytest.param("run", "batched", marks=pytest.mark.extended),
        pytest.param("wrap", "vector_env", marks=pytest.mark.extended),
        ("run", "short_lived"),
        pytest.param("trace", "short_lived_duck_typed", marks=pytest.mark.extended),
        ("trace", "tree_search"),
        ("run", "shared"),
    ],
)
def test_totals_are_exact_without_a_gil(project, mode, scenario):
    project.environment["PYTHON_GIL"] = "0"  # other builds refuse to start with this
    assert_exact_totals(project, FREE_THREADED_PYTHON, mode, scenario)


@pytest.mark.parametrize(
    ("mode", "scenario"),
    [("trace", "batched"), ("trace", "pooled"), ("wrap", "vector_env"), ("trace", "shared")],
)
def test_totals_are_exact_with_the_default_interpreter(project, mode, scenario):
    assert_exact_totals(project, sys.executable, mode, scenario)


def test_threads_that_call_wrap_concurrently_share_one_session(project):
    source = """
        import tempfile, time
        from concurrent.futures import ThreadPoolExecutor
        from envprobe import wrap
        from fixed import Fixed
        from player import play

        def create_directory_slowly(create=tempfile.mkdtemp, delays=[0.5, 0.1], **options):
            time.sleep(delays.pop())
            return create(**options)

        tempfile.mkdtemp = create_directory_slowly
        with ThreadPoolExecutor(2) as pool:
            envs = list(pool.map(lambda _: play(3, wrap(Fixed())), range(2)))
        print([env.report().totals.steps for env in envs])
    """
    assert project.python(source) == "[15, 15]\n"

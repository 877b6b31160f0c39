"""Each program runs plain and traced. It must print the same, and count what envprobe counts."""

import shutil
import subprocess
import sys

import pytest
from conftest import FIXTURES

pytestmark = pytest.mark.slow

FOLDER = FIXTURES / "programs"
PROGRAMS = sorted({path.stem for path in FOLDER.glob("*.py")} - {"common", "lane"})
NEEDS = {"compiled_by_numba": "numba", "compiled_by_torch": "torch", "ray_actors": "ray"}


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_traced_program_behaves_as_it_does_alone(project, private_ray, name):
    if name in NEEDS:
        pytest.importorskip(NEEDS[name])
    shutil.copytree(FOLDER, project.folder, dirs_exist_ok=True)
    project.environment |= {"PYTHONHASHSEED": "0", "PYTHONUNBUFFERED": "1"}
    command = [sys.executable]
    if NEEDS.get(name) == "ray":
        run = f"import runpy; runpy.run_path('{name}.py', run_name='__main__')"
        command += ["-c", private_ray + run]
    alone = project.start(f"{name}.py", command=command, stderr=subprocess.STDOUT)
    printed, _ = alone.communicate()
    assert alone.returncode == 0, printed
    counted_alone = project.tally()

    traced = project.show_output(f"{name}.py", "--format=json")
    if NEEDS.get(name) != "ray":  # which prints the time and its addresses
        assert traced.err == printed
    report = traced.json
    assert (traced.code, report["totals"]) == (0, counted_alone)
    assert project.tally() == {key: 2 * count for key, count in counted_alone.items()}
    assert report["blind_spots"] == []
    assert [each["rule"] for each in report["findings"] if each["severity"] != "note"] == []

"""Tests run the real command on real frameworks, in a folder of their own."""

import json
import os
import shutil
import subprocess
import sys
import textwrap
import time
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

FIXTURES = Path(__file__).parent.parent / "fixtures"
COMMAND = [sys.executable, "-m", "envprobe"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.out, self.err
        return json.loads(self.out)


class Project:
    """A user's folder, which starts with the envs of fixtures/envs, and an empty home."""

    def __init__(self, root):
        self.folder, self.home, self._tally = root / "project", root / "home", root / "tally"
        shutil.copytree(FIXTURES / "envs", self.folder, ignore=shutil.ignore_patterns("__py*"))
        self.home.mkdir()
        self._tally.mkdir()
        self.environment = {"HOME": str(self.home), "CALL_TALLY": str(self._tally)}
        # So that a shell script's `python` is the one that runs the tests.
        self.environment["PATH"] = os.path.dirname(sys.executable) + os.pathsep + os.environ["PATH"]

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else textwrap.dedent(text).encode())
        return name

    def start(self, *arguments, command=COMMAND, stderr=subprocess.PIPE, **options):
        return subprocess.Popen(
            [*command, *map(str, arguments)],
            cwd=self.folder,
            env={**os.environ, **self.environment},
            stdout=subprocess.PIPE,
            stderr=stderr,
            text=True,
            **options,
        )

    def run(self, *arguments, **options):
        process = self.start(*arguments, **options)
        out, err = process.communicate()
        return Result(process.returncode, out, err)

    def show_output(self, *arguments):
        """Run `trace --show-output` without masking, to compare the output with a plain run's."""
        source = (
            "from envprobe.cli import app; from envprobe.launcher import output; "
            "output.redact_text = str; app.main()"
        )
        return self.run(
            "trace", "--show-output", *arguments, command=[sys.executable, "-c", source]
        )

    def python(self, source):
        """Run a script with plain Python, and return what it prints."""
        result = self.run(self.write("plain.py", source), command=[sys.executable])
        assert result.code == 0, result.err
        return result.out

    def trace(self, *arguments, code=0):
        """The JSON report of `envprobe trace`."""
        result = self.run("trace", "--format", "json", *arguments)
        assert result.code == code, result.err + result.out
        return result.json

    def watch(self, *arguments, code=0):
        """The JSON report of `envprobe run`."""
        result = self.run("run", "-o", "report.json", *arguments)
        assert result.code == code, result.err + result.out
        return json.loads((self.folder / "report.json").read_text())

    def write_program(self, name, text):
        (self.folder / self.write(name, text.lstrip())).chmod(0o755)
        return f"./{name}"

    def refusal(self, *arguments):
        """The one message of a command that must exit with 2."""
        result = self.run(*arguments)
        assert result.code == 2, result.err + result.out
        assert result.out == ""
        assert len(result.err.splitlines()) == 1, result.err
        return result.err

    def callers(self):
        """The ids of the processes whose envs have counted a call."""
        return {int(path.name) for path in self._list_tally_files()}

    def _list_tally_files(self):
        """Those of a run that was rolled back have been moved aside."""
        moved = self.folder.glob(".envprobe/*/run/outside-*/*")
        return [*self._tally.iterdir(), *(path for path in moved if path.name.isdigit())]

    def read_output(self, name):
        """Return the text of a file that the latest run wrote, wherever that is kept."""
        paths = [self.folder / name, *self.folder.glob(f".envprobe/*/run/{name}")]
        return max(filter(Path.exists, paths), key=lambda path: path.stat().st_mtime_ns).read_text()

    def tally(self):
        """What the envs of fixed.py have counted themselves."""
        calls = b"".join(path.read_bytes() for path in self._list_tally_files())
        resets, steps, last_steps = (calls.count(byte) for byte in (b"r", b"s", b"d"))
        return {"resets": resets, "steps": steps + last_steps, "episodes": last_steps}


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture
def wait_until():
    def wait(condition):
        deadline = time.monotonic() + 120
        while not (result := condition()):
            assert time.monotonic() < deadline
            time.sleep(0.05)
        return result

    return wait


@pytest.fixture(scope="session")
def private_ray():
    """The start of a script that uses Ray without envprobe, and must stay on loopback too."""
    return (
        "import os\n"
        "os.environ.update(RAY_USAGE_STATS_ENABLED='0', RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER='0')\n"
        "import ray._private.node\n"
        "ray._private.node.Node.start_api_server = lambda *args, **options: None\n"
    )

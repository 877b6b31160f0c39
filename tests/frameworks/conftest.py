"""Real runs inside the test's own process, for tests that make many of them."""

import os
import shutil
from pathlib import Path

import pytest

from envprobe import frameworks
from envprobe.config.options import Options, make_job
from envprobe.launcher.launcher import Launcher
from envprobe.report import Report

ENVS = Path(__file__).parents[2] / "fixtures" / "envs"


class Bench:
    """Real runs that share one import of the frameworks, as reruns do."""

    def __init__(self, launcher, tally):
        self._launcher, self._tally = launcher, tally

    def trace(self, target, settings, **options):
        """The report of one run. A relative file name is one of fixtures/envs."""
        shutil.rmtree(self._tally)
        self._tally.mkdir()
        target = str(ENVS / target) if ".py" in target else target
        job = make_job(Options(target, settings=settings, **options))
        return Report(self._launcher.run(job).trace)

    def tally(self):
        """The resets, steps and episodes of the last run, as its envs counted them."""
        calls = b"".join(path.read_bytes() for path in self._tally.iterdir())
        return calls.count(b"r"), calls.count(b"s") + calls.count(b"d"), calls.count(b"d")


@pytest.fixture(scope="session")
def bench(tmp_path_factory):
    tally = tmp_path_factory.mktemp("tally")
    preload = [module for each in frameworks.FRAMEWORKS for module in each.preloads]
    os.environ["CALL_TALLY"] = str(tally)
    try:
        launcher = Launcher(preload)
    finally:
        del os.environ["CALL_TALLY"]
    with launcher:
        yield Bench(launcher, tally)

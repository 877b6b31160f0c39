import shutil
import signal
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

from envprobe.cli.app import main

FIXTURES = Path(__file__).parents[2] / "fixtures"


class Outcome(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture
def envprobe(tmp_path, monkeypatch, capsys):
    """Runs the command in this process, in a folder with fixed.py and the trace dqn.envprobe."""
    shutil.copy(FIXTURES / "envs" / "fixed.py", tmp_path)
    shutil.copy(FIXTURES / "traces" / "format-1.envprobe", tmp_path / "dqn.envprobe")
    monkeypatch.chdir(tmp_path)
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["envprobe", *arguments])
        with pytest.raises(SystemExit) as ending:
            main()
        return Outcome(ending.value.code, *capsys.readouterr())

    yield run
    for number, handler in handlers.items():
        signal.signal(number, handler)

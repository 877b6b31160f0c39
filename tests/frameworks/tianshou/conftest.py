"""Scripts that train with Tianshou, on envs that count their own calls."""

import shutil
import textwrap
from pathlib import Path

import pytest

IMPORTS = """\
from fixed import Fixed
from tianshou.algorithm import DQN
from tianshou.data import Collector
from tianshou.env import DummyVectorEnv, SubprocVectorEnv
from tianshou.trainer import OffPolicyTrainerParams, OnPolicyTrainerParams
from tiny import QUIET, dqn, q_parts, reinforce, with_buffer
"""


@pytest.fixture
def script(project):
    """Writes a script that starts with IMPORTS, and returns its path."""
    shutil.copy(Path(__file__).with_name("tiny.py"), project.folder)

    def write(source):
        return str(project.folder / project.write("train.py", IMPORTS + textwrap.dedent(source)))

    return write

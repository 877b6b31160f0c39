"""Scripts that use Stable-Baselines3."""

import textwrap

import pytest

IMPORTS = """\
from fixed import Fixed, FixedContinuous
from stable_baselines3 import A2C, DQN, PPO, SAC
from stable_baselines3.common.callbacks import BaseCallback, EvalCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
"""


@pytest.fixture
def trace(bench, project):
    """Traces a script that starts with IMPORTS, so that its own first line is line 7.

    The script must complete, with the counts that its envs made of their own calls.
    """

    def run(source, settings=None, **options):
        path = project.folder / project.write("train.py", IMPORTS + textwrap.dedent(source))
        report = bench.trace(str(path), settings or {}, **options)
        assert report.status == "complete", report.traceback
        assert (report.totals.resets, report.totals.steps) == bench.tally()[:2]
        return report

    return run

"""One seeded program is traced with and without the fast path, and must count the same events.

FAST_PATH_SEEDS=0-50 tries more programs.
"""

import json
import os
import shutil

import numpy as np
import pytest
from conftest import FIXTURES

from envprobe.model import flags
from envprobe.storage import tracefile

pytestmark = pytest.mark.slow

SEEDS = os.environ.get("FAST_PATH_SEEDS", "0-1").split("-")
COLUMNS = ("instance", "iteration", "flags", "detail", "reward", "seed")


def record(project, path):
    """The run, its events by column, and the share of slow calls for each form of env."""
    options = ["--iterations=100000", "--max-steps=100000000", "--timeout=3000", "--no-confirm"]
    options += ["--show-output", f"--save={path}.envprobe"]
    result = project.run("trace", "play.py", *options, "--", path, *SEEDS)
    trace = tracefile.load(str(project.folder / f"{path}.envprobe"))
    assert trace.run.failure is None, result.err
    events = {name: np.concatenate([chunk[name] for chunk in trace.events]) for name in COLUMNS}
    # The fast path passes on the calls of an inner env, and records none of them.
    is_kept = events["flags"] & flags.NESTED == 0
    events = {name: column[is_kept] for name, column in events.items()}
    origins = [repr(origin) for origin in trace.run.origins]
    is_reset = events["flags"] & flags.RESET != 0
    events["origin"] = np.take(origins, events["detail"][is_reset])
    events["detail"][is_reset] = 0
    (shares,) = (json.loads(line) for line in result.err.splitlines() if line.startswith("{"))
    return trace.run, events, shares


def test_the_fast_path_records_what_the_slow_path_does(project):
    shutil.copytree(FIXTURES / "fast_path", project.folder, dirs_exist_ok=True)
    fast, fast_events, fast_shares = record(project, "fast")
    slow, slow_events, slow_shares = record(project, "slow")

    for name in fast_events:
        np.testing.assert_array_equal(fast_events[name], slow_events[name], err_msg=name)
    assert fast.instances == slow.instances
    returns = [[each.agent_returns for each in run.iterations] for run in (fast, slow)]
    assert returns[0] == returns[1] and any(returns[0])
    assert fast.blind_spots == slow.blind_spots
    still_slow = {form for form in fast_shares if fast_shares[form] > slow_shares[form] / 4}
    assert still_slow == {"repeated", "recursive"}

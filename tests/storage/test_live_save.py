"""A trace that `run` is writing can be read after every single write, and after a failed one."""

import errno
import itertools
import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import envprobe
from envprobe.model import flags
from envprobe.model.trace import EnvType, Instance, IterationRecord, Run
from envprobe.storage import columns, tracefile
from envprobe.storage.growing_file import GrowingFile
from envprobe.storage.live_save import LiveSave

FROZEN = Path(__file__).parents[2] / "fixtures" / "traces" / "format-2.envprobe"
RUN = Run(
    env_types=[EnvType("gymnasium", ["Env"])],
    instances=[Instance(0, 0)],
    iterations=[IterationRecord(1.0)],
)
REWARDS = np.random.default_rng(0).random(20_000, np.float32)


def chunks(start, stop):
    values = dict.fromkeys(columns.DTYPES, 0) | {"iteration": 1, "flags": flags.STEP}
    part = {name: np.full(stop - start, value) for name, value in values.items()}
    return columns.as_chunks([part | {"reward": REWARDS[start:stop]}])


def steps_in(path):
    rewards = [reward for chunk in tracefile.load(str(path)).events for reward in chunk["reward"]]
    assert rewards == list(REWARDS[: len(rewards)])
    return len(rewards)


@settings(max_examples=25)
@given(
    st.lists(st.tuples(st.integers(0, 900), st.integers(0, 900)), min_size=1, max_size=6),
    st.integers(0, 30),
)
def test_the_file_is_whole_between_any_two_writes(tmp_path_factory, saves, failing_write):
    path = tmp_path_factory.mktemp("saved") / "t.envprobe"
    write, numbers, possible = GrowingFile._write, itertools.count(), [0]

    def write_in_halves(file, start, content):
        if len(content) > 20:  # the pointer lies within one sector, and is written whole
            write(file, start, content[: len(content) // 2])
            assert not path.exists() or steps_in(path) in possible
        if next(numbers) == failing_write and not is_last:
            raise OSError(errno.ENOSPC, "No space left on device")
        write(file, start, content)
        assert not path.exists() or steps_in(path) in possible

    save, final = LiveSave(str(path)), 0
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(GrowingFile, "_write", write_in_halves)
        for number, (added, newest) in enumerate(saves, 1):
            is_last = number == len(saves)
            for chunk in chunks(final, final := final + added):
                save.add(chunk)
            possible.append(final + newest)
            save.write(RUN, chunks(final, final + newest), is_last)
            if save.problem is None:
                possible = possible[-1:]
    assert (save.problem, steps_in(path)) == (None, possible[-1])
    with zipfile.ZipFile(path) as archive:
        assert archive.testzip() is None
        assert json.loads(archive.read("envprobe.json"))["format_version"] == 1


def test_old_states_take_no_room(tmp_path):
    save = LiveSave(str(path := tmp_path / "t.envprobe"))
    for start in range(0, 19_000, 200):
        save.add(*chunks(start, start + 200))
        save.write(RUN, chunks(start + 200, start + 1000), is_last=False)
    assert path.stat().st_size < 6 * steps_in(path)


def test_the_frozen_trace_of_a_killed_run_opens_whole():
    report = envprobe.load(FROZEN)
    assert report.status == "interrupted"
    assert vars(report.totals) == {"resets": 150_000, "steps": 750_000, "episodes": 150_000}
    assert [row.steps for row in report.iterations] == [25_000] * 30


def test_damage_to_an_unfinished_file_gets_one_message(tmp_path):
    content = FROZEN.read_bytes()
    for damaged in (content[:-50], content[:200] + b"x" + content[201:]):
        (path := tmp_path / "t.envprobe").write_bytes(damaged)
        with pytest.raises(envprobe.EnvprobeError, match="is damaged"):
            envprobe.load(path)

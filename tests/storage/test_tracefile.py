import copy
import io
import json
import os
import re
import sys
import zipfile
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from render.made_up import (
    FIXTURES,
    HOSTILE,
    RESET,
    STEP,
    columns,
    diff_texts,
    large,
    run_of,
    trace_of,
)

import envprobe
from envprobe import frameworks
from envprobe.model.errors import EnvprobeError
from envprobe.model.trace import (
    EnvType,
    Evidence,
    Instance,
    IterationRecord,
    Origin,
    Setting,
    Trace,
    Trainer,
)
from envprobe.render import formats
from envprobe.storage import limits, tracefile
from envprobe.storage.columns import DTYPES, MOST_EVENTS, Chunk, pack
from envprobe.storage.live_save import LiveSave

FROZEN = FIXTURES / "traces" / "format-1.envprobe"
with zipfile.ZipFile(FROZEN) as frozen:
    DOCUMENT, CHUNK = json.loads(frozen.read("envprobe.json")), frozen.read("events/1")


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("traces") / "t.envprobe"


def zipped(document=DOCUMENT, chunks=(CHUNK,), method=zipfile.ZIP_STORED):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for number, chunk in enumerate(chunks, 1):
            archive.writestr(f"events/{number}", chunk, method)
        text = document if isinstance(document, str) else json.dumps(document)
        archive.writestr("envprobe.json", text, zipfile.ZIP_DEFLATED)
    return content.getvalue()


def with_run(**fields):
    return {**DOCUMENT, "run": {**DOCUMENT["run"], **fields}}


def opens_or_is_refused(path, content):
    """Any other exception fails the test."""
    path.write_bytes(content)
    try:
        report, usual = envprobe.load(path), envprobe.load(FROZEN)
        shown = {name: report.render(name) for name in formats.ENDINGS if name != "repro"}
    except EnvprobeError as refusal:
        assert path.name in str(refusal) and "\n" not in str(refusal)
        return None
    json.loads(shown["json"], parse_constant=pytest.fail)
    ElementTree.fromstring(shown["junit"])
    for text in (*shown.values(), *diff_texts(usual, report)):
        assert not re.search(r"[\x00\x1b\ud800-\udfff]|##\[", text)
    return report


def test_a_format_1_trace_opens_whole():
    report = envprobe.load(FROZEN)
    assert (report.status, report.framework.algorithm) == ("complete", "DQN")
    assert vars(report.totals) == {"resets": 1000, "steps": 1000, "episodes": 1000}
    assert report.iterations[0].ended_by.both == report.iterations[0].predicted_steps == 1000
    assert report.explanation.drivers[0].key == "min_sample_timesteps_per_iteration"
    assert report.explanation.unknown_keys == ["soft_horizon", "no_done_at_end"]
    assert sum(chunk["reward"].sum() for chunk in report._trace.events) == 1000
    assert not re.search(r'["\s]/\w', json.dumps(DOCUMENT))  # no absolute path


def test_every_column_survives_saving(path):
    draw, count = np.random.default_rng(0), MOST_EVENTS + 5
    written = columns(
        np.full(count, STEP),
        draw.integers(0, 300, count),
        draw.integers(0, 2, count),
        detail=draw.integers(0, 2**32, count),
        reward=draw.normal(size=count),
        seed=draw.integers(-(2**63), 2**63, count),
    )
    tracefile.save(trace_of(run_of(300), written), str(path))
    trace = tracefile.load(str(path))
    assert trace.run == run_of(300)
    for name in DTYPES:
        assert np.array_equal(np.concatenate([each[name] for each in trace.events]), written[name])


def test_an_event_takes_at_most_5_bytes_even_with_noisy_rewards(path):
    trace, draw = large(2000, 10**6), np.random.default_rng(0)
    parts = [
        {**{name: chunk[name] for name in DTYPES}, "reward": draw.normal(size=len(chunk))}
        for chunk in trace.events
    ]
    tracefile.save(trace_of(trace.run, *parts), str(path))
    assert path.stat().st_size <= 5 * 10**6


FULL_CHUNK = pack(columns(np.full(MOST_EVENTS, STEP)))


RUN_FIELD_FACTORIES = {
    "instances": lambda count: [Instance(0, 0, slot=slot) for slot in range(count)],
    "iterations": lambda count: [IterationRecord(0.0)] * count,
    "env_types": lambda count: [EnvType("gymnasium", ["Env"])] * count,
    "origins": lambda count: [Origin("user")] * count,
    "evidence": lambda count: [Evidence("any")] * count,
    "notes": lambda count: [f"This is note {index}." for index in range(count)],
    "trainer": lambda count: Trainer(settings={f"k{index}": Setting(0) for index in range(count)}),
}


@settings(max_examples=40)
@given(
    item_counts=st.dictionaries(st.sampled_from(list(RUN_FIELD_FACTORIES)), st.integers(1, 400)),
    writer=st.sampled_from(["save", "live", "live and finished"]),
)
def test_a_run_of_any_size_opens_as_it_was_saved(path, item_counts, writer):
    run = run_of(1)
    for field, count in item_counts.items():
        setattr(run, field, RUN_FIELD_FACTORIES[field](count))
    trace = trace_of(run, columns([STEP]))
    base_limits = {"ROWS": 200, "ENTRIES": 100, "VALUES": 1500, "DOCUMENT_BYTES": 20_000}
    with pytest.MonkeyPatch.context() as patch:
        for name, limit in base_limits.items():
            patch.setattr(limits, f"_MAX_{name}", limit)
        if writer == "save":
            tracefile.save(trace, str(path))
        else:
            live_save = LiveSave(str(path))
            live_save.write(run, trace.events, is_last=False)
            live_save.write(run, trace.events, is_last=writer == "live and finished")
            assert live_save.problem is None
        loaded = tracefile.load(str(path))
    assert loaded.run == run
    assert sum(map(len, loaded.events)) == 1


@pytest.mark.slow
def test_ten_billion_events_are_saved_and_opened(path):
    chunk_count = 20_000  # the zip's directory exceeds its base limit
    tracefile.save(Trace(run_of(1), [Chunk(FULL_CHUNK)] * chunk_count), str(path))
    events = tracefile.load(str(path)).events
    assert events.chunk_count * len(next(iter(events))) == chunk_count * MOST_EVENTS > 10**10


def test_a_prediction_that_would_not_open_is_not_saved(tmp_path):
    run = run_of(1)
    run.status, run.iterations_asked = "predicted", 10**6
    with pytest.raises(EnvprobeError, match=r"predicts more than .* Lower --iterations"):
        tracefile.save(Trace(run, []), str(tmp_path / "t.envprobe"))
    assert list(tmp_path.iterdir()) == []


def test_a_file_that_exhausts_the_memory_gets_one_message(monkeypatch):
    def raise_memory_error(*arguments):
        raise MemoryError

    monkeypatch.setattr(limits, "parse_document", raise_memory_error)
    with pytest.raises(EnvprobeError, match="too large for the available memory"):
        envprobe.load(FROZEN)


BAD_FILES = {
    "empty": (lambda: b"", "not an envprobe trace"),
    "pickle": (lambda: b"cos\nsystem\n(S'false'\ntR.", "not an envprobe trace"),
    "report": (lambda: b'{\n  "schema_version": 1}', "is a JSON report"),
    "truncated": (lambda: zipped()[:-30], "cut short"),
    "newer": (lambda: zipped({"format_version": 3}), "Upgrade envprobe"),
    "wrong type": (lambda: zipped(with_run(instances=[7])), "wrong type"),
    "chunk missing": (lambda: zipped({**DOCUMENT, "chunks": 2}), "chunks of events"),
    "chunk unlisted": (lambda: zipped({**DOCUMENT, "chunks": 0}), "chunks of events"),
    "no such instance": (lambda: zipped(chunks=[pack(columns([RESET], 5))]), "does not hold"),
    "no call": (lambda: zipped(chunks=[pack(columns([0]))]), "neither a reset nor a step"),
    "deep": (lambda: zipped("[" * 100_000), "damaged"),
    "long document": (lambda: zipped(" " * 2**26), "too large"),
    "many values": (lambda: zipped("[" + "{}," * 10**6 + "0]"), "too large"),
    "many iterations": (lambda: zipped(with_run(iterations=[{}] * 200_000)), "more than"),
    "many members": (lambda: zipped(chunks=[b""] * 25_000), "damaged"),
    "huge chunk count": (lambda: zipped({**DOCUMENT, "chunks": 2**60}), "chunks of events"),
    "huge prediction": (
        lambda: zipped(with_run(status="predicted", iterations_asked=2**60)),
        "predicts more than",
    ),
    "packed twice": (lambda: zipped(chunks=[b"\0" * 2**24], method=zipfile.ZIP_DEFLATED), "larger"),
    "bzip2": (lambda: zipped(method=zipfile.ZIP_BZIP2), "unknown compression"),
}
HUGE_FILES = ("long document", "many iterations", "many members")


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=pytest.mark.slow) if name in HUGE_FILES else name
        for name in BAD_FILES
    ],
)
def test_a_bad_file_gets_its_reason(path, name):
    content, reason = BAD_FILES[name]
    path.write_bytes(content())
    with pytest.raises(EnvprobeError, match=reason):
        envprobe.load(path)


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_refused_and_not_waited_on(project):
    os.mkfifo(project.folder / "pipe")
    assert "not a regular file" in project.refusal("report", "pipe")


def test_text_where_a_law_multiplies_is_not_repeated(path):
    document = copy.deepcopy(DOCUMENT)
    for key, value in {"train_batch_size_per_learner": "x", "num_learners": 2**60}.items():
        document["run"]["trainer"]["settings"][key]["value"] = value
    report = opens_or_is_refused(path, zipped(document))
    assert report.totals.steps == 1000 and not report.explanation.drivers


def test_the_details_of_evidence_are_cut_to_size(path):
    details = {"traceback": "a" * 10**5, "values": [["b" * 5000], *range(5000)], "step": 3}
    path.write_bytes(zipped(with_run(evidence=[{"rule": "any", "details": details}])))
    loaded = tracefile.load(str(path)).run.evidence[0].details
    assert len(loaded["traceback"]) == len(loaded["values"][0][0]) == 4000
    assert loaded["values"][1:] == list(range(999))
    assert loaded["step"] == 3


@pytest.mark.parametrize(("envs", "has_law"), [(1, True), (-(2**62), False)])
def test_a_loop_keeps_its_law_unless_its_width_is_absurd(path, envs, has_law):
    shape = dict.fromkeys(["envs_key", "counter", "after", "every"])
    shape |= {"unit": "step", "factors": ["n"]}
    facts = {"shape": shape, "envs": envs, "lazy_reset": False}
    trainer = {"framework": "loop", "settings": {"n": {"value": 1000}}, "facts": facts}
    report = opens_or_is_refused(path, zipped(with_run(trainer=trainer)))
    law = frameworks.law_for(report._trace.run.trainer)
    assert (law is not None) == (report.explanation.law == "agrees") == has_law


@pytest.mark.slow
@given(st.lists(st.tuples(st.integers(0, 9999), st.integers(0, 255)), min_size=1, max_size=3))
def test_changed_bytes_never_give_other_counts(path, changes):
    content = bytearray(FROZEN.read_bytes())
    for at, byte in changes:
        content[at % len(content)] = byte
    report = opens_or_is_refused(path, content)
    assert report is None or report.totals.steps == 1000


def places(value, path=()):
    items = value.items() if isinstance(value, dict) else enumerate(value)
    for key, item in items:
        yield (*path, key)
        if isinstance(item, (dict, list)):
            yield from places(item, (*path, key))


PLACES = [place for place in places(DOCUMENT) if "settings" not in place or place[-1] == "value"]
ODD = {
    str: ["", HOSTILE, "x" * 10**5, "predicted", "native", "sb3", "loop", "PPO", "aec"],
    int: [0, -1, 2, 2**62, -(2**62)],
    float: [0.0, -1.0, 1e308, float("nan"), float("inf")],
    bool: [True, False],
    list: [[]],
    dict: [{}],
}
ANYTHING = [None, 10**400, [[1]], {"a": None}, *(each for kind in ODD.values() for each in kind)]


@pytest.fixture(scope="module")
def impatient_laws():
    """A huge setting keeps a law busy until its limit, which is seconds away by default."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("envprobe.frameworks.slots._MOST_WORK", 50_000)
        yield


@pytest.mark.slow
@settings(max_examples=150)
@given(data=st.data())
def test_odd_values_of_the_right_type_give_a_report_or_a_refusal(path, impatient_laws, data):
    document = copy.deepcopy(DOCUMENT)
    chosen = data.draw(st.lists(st.sampled_from(PLACES), min_size=1, max_size=3, unique=True))
    for *parents, key in sorted(chosen, key=len, reverse=True):
        holder = document
        for parent in parents:
            holder = holder[parent]
        free = key == "value" or {"facts", "details"} & set(parents)
        odd = ANYTHING if free else ODD.get(type(holder[key]), ANYTHING)
        holder[key] = data.draw(st.sampled_from(odd))
    report = opens_or_is_refused(path, zipped(document))
    assert report is None or report.totals.steps in (1000, None)


def test_a_failed_write_leaves_the_old_file_and_no_other(tmp_path):
    def events():
        yield from large(2, 100).events
        raise OSError(28, "No space left on device")

    (tmp_path / "t.envprobe").write_text("precious")
    with pytest.raises(EnvprobeError, match="No space left"):
        tracefile.save(Trace(run_of(2), events()), str(tmp_path / "t.envprobe"))
    assert [each.read_text() for each in tmp_path.iterdir()] == ["precious"]


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")
def test_a_long_trace_is_reported_in_flat_memory(project):
    chunks = 40
    document = {**with_run(trainer={}), "chunks": chunks}
    project.write("long.envprobe", zipped(document, [FULL_CHUNK] * chunks))
    steps, kilobytes = project.python(
        """
        import re, envprobe
        print(envprobe.load("long.envprobe").totals.steps)
        print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
        """
    ).split()
    assert int(steps) == chunks * MOST_EVENTS and int(kilobytes) < 200_000

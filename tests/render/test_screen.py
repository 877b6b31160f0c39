"""The default report fits one screen, whatever the run, and says what it left out."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from render.made_up import HOSTILE, columns, episodes, finding, run_of, trace_of
from rich.cells import cell_len

from envprobe.model.trace import BlindSpot, Gate
from envprobe.render import screen
from envprobe.report import Report, contents_of

TEXTS = st.sampled_from(["Short.", "A long message. " * 40, HOSTILE, "漢字" * 200])


def shown(findings=(), iterations=1, encoding="utf-8", **fields):
    parts = [columns(episodes(3, 5), iteration=number + 1) for number in range(iterations)]
    summary, trace = contents_of(Report(trace_of(run_of(iterations=iterations, **fields), *parts)))
    summary.findings = list(findings)
    return screen.styled(summary, trace.run, encoding).plain.splitlines()


@settings(max_examples=40)
@given(
    messages=st.lists(TEXTS, max_size=30),
    notes=st.lists(TEXTS, max_size=8),
    traceback=st.none() | TEXTS,
    iterations=st.integers(1, 12),
    is_check=st.booleans(),
    encoding=st.sampled_from(["utf-8", "ascii"]),
)
def test_it_fits_and_counts_the_findings_that_it_left_out(
    messages, notes, traceback, iterations, is_check, encoding
):
    findings = [finding("warning", f"rule-{index}-", text) for index, text in enumerate(messages)]
    gate = Gate(check=True) if is_check else None
    lines = shown(findings, iterations, encoding, notes=notes, traceback=traceback, gate=gate)
    assert len(lines) <= 24 and max(map(cell_len, lines)) <= 80
    left_out = re.search(r"(\d+) more finding", lines[-1])
    named = sum(line.startswith("warning rule-") for line in lines)
    assert named + int(left_out[1] if left_out else 0) == len(findings)
    assert "--verbose" in lines[-1]


def test_a_blind_spot_is_shown_however_many_findings_there_are():
    lines = shown([finding()] * 50, blind_spots=[BlindSpot("Puzzle", "its step returned a str")])
    assert any("could not fully read Puzzle" in line for line in lines)


def test_check_starts_with_its_verdict_and_shows_counts_only_for_an_expectation():
    lines = shown([finding(fails=True)], gate=Gate(check=True))
    assert lines[0].startswith("env.py: ") and lines[2].startswith("error nan-reward")
    assert not any("resets" in line for line in lines)
    assert any("iteration 1" in line for line in shown(gate=Gate(["resets == 2"], check=True)))


@pytest.mark.slow
def test_verbose_and_the_python_api_give_the_whole_report(project):
    short = project.run("trace", "CartPole-v1", "--no-confirm", "--save", "saved").out
    whole = project.run("report", "saved", "--verbose").out
    assert "Episode lengths" in whole and "Episode lengths" not in short
    assert (
        project.python("import envprobe; print(envprobe.load('saved').render(), end='')") == whole
    )
    project.run("report", "saved", "-o", "short.txt")
    assert (project.folder / "short.txt").read_text() == short

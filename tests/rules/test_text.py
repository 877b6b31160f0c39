"""--expect's grammar, the judges of episode lengths, and the rules' own text."""

import random
from collections import Counter

import pytest
from conftest import FIXTURES
from hypothesis import given
from hypothesis import strategies as st

from envprobe import EnvprobeError
from envprobe.model import flags
from envprobe.model.summary import IterationSummary, Summary
from envprobe.model.trace import Gate
from envprobe.rules import expect, manual
from envprobe.rules.catalog import RULES
from envprobe.rules.endings.episode_length_collapses import Collapse, find_collapse

PIECES = [*expect.FIELDS, "==", "=", "<", ">=", "!", "1", "-", ".", "e", "_", " ", "\n", "(", "nan"]


def unmet(expectation, iterations):
    summary = Summary(iterations=iterations)
    return list(RULES["expectation-failed"].on_summary(summary, Gate([expectation])))


@given(st.one_of(st.text(), st.lists(st.sampled_from(PIECES), max_size=6).map("".join)))
def test_any_text_is_parsed_or_gets_one_line(text):
    try:
        parsed = expect.parse(text)
    except EnvprobeError as error:
        assert str(error).startswith("--expect ")
        assert len(str(error).splitlines()) == 1
    else:
        assert expect.parse(str(parsed)).field == parsed.field


@given(st.sampled_from(["==", "!=", "<", "<=", ">", ">="]), st.integers(0, 9), st.integers(0, 9))
def test_a_comparison_means_what_it_does_in_python(comparison, value, number):
    failures = unmet(f"steps{comparison}{number}", [IterationSummary(steps=value)])
    assert (not failures) == eval(f"{value} {comparison} {number}")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('print("hello") == 1', "not a field, a comparison and a number"),
        ("reset == 1", "Did you mean resets"),
        ("__class__ == 1", "no number __class__"),
        ("resets => 1", "not a comparison"),
        ("resets == 1e999", "too large"),
    ],
)
def test_a_bad_expectation_names_the_remedy(text, words):
    with pytest.raises(EnvprobeError, match=words):
        expect.parse(text)


def test_an_expectation_with_nothing_to_measure_fails():
    for iterations in ([], [IterationSummary()]):
        (fault,) = unmet("episode_lengths.max < 9", iterations)
        assert fault.message.startswith("Expected episode_lengths.max < 9, but")


@pytest.mark.parametrize("ends", [0.02, 0.3, 0.9, 0.99])
def test_independent_lengths_do_not_collapse(ends):
    draw = random.Random(0)

    def length():
        return 1 if draw.random() < ends else 1 + draw.randrange(1, 9) + int(draw.expovariate(0.1))

    runs = ([length() for _ in range(2000)] for _ in range(100))
    assert not any(map(find_collapse, runs))
    assert find_collapse([40, 12] + [1] * 30) == Collapse(2, 26, 30, 1)


def test_both_flags_pass_where_a_timeout_can_come_alone():
    seen = Counter({(5, flags.TERMINATED): 30, (8, flags.DONE): 20})
    assert "All 20 truncated episodes" in RULES["both-done-flags"].fault_in(seen).message
    assert RULES["both-done-flags"].fault_in(seen + Counter({(8, flags.TRUNCATED): 1})) is None


def test_the_docs_are_current():
    page = (FIXTURES.parent / "docs" / "rules.md").read_text()
    assert page == manual.markdown() + "\n", "run: envprobe rules --markdown > docs/rules.md"


@pytest.mark.slow
def test_the_rules_command(project):
    listing = project.run("rules").out
    assert all(name in listing for name in RULES)
    assert max(map(len, listing.splitlines())) <= 80
    assert "Fix: Set terminated only" in project.run("rules", "Both_Done_Flags").out
    assert "Did you mean seed-ignored?" in project.refusal("rules", "seed-ignore")

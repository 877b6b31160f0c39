import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from render.made_up import (
    HOSTILE,
    RESET,
    STEP,
    TERMINATED,
    TRUNCATED,
    columns,
    episodes,
    finding,
    report_of,
    run_of,
    trace_of,
)

from envprobe.model import flags
from envprobe.model.trace import EnvType, Setting, Trainer
from envprobe.render import formats
from envprobe.report import Report

GITHUB_LIMIT = 65_536
PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
OUR_HTML = re.compile(r"(<details><summary>[\w ]+</summary>|</details>)\n")


def saying(words, findings=1, settings=1):
    """A report with `words` wherever a user's text can stand."""
    trainer = Trainer("loop", words)
    trainer.settings = {f"{n}{words}": Setting(words, None, words) for n in range(settings)}
    return report_of(
        *[finding(rule=words, message=words, file=words, fix=words)] * findings,
        target=words,
        status="crashed",
        trainer=trainer,
        env_types=[EnvType(words, [words], words, words, words)],
        versions={words: words},
        command=[words],
        notes=[words] * findings,
        **dict.fromkeys(["failure", "traceback", "output_tail"], words),
    )


def structure(markdown):
    """What a reader gets, apart from words and code. Fails on anything that a site acts upon."""
    kinds = []
    for token in PARSER.parse(markdown):
        assert token.type != "html_block" or OUR_HTML.fullmatch(token.content)
        kinds.append(token.type)
        for child in token.children or ():
            assert child.type in ("text", "code_inline", "softbreak", "strong_open", "strong_close")
            if child.type == "text":
                assert not re.search(r"@|#\d|://|www\.|:\w+:", child.content)
            if child.type.startswith("strong"):
                kinds.append(child.type)
    return kinds


def test_the_answer_comes_first_and_the_details_are_folded():
    report = report_of(versions={"ray": "2.61.0"}, command=["trace", "my env.py"])
    text = report.render("markdown")
    assert text.splitlines()[0] == f"**{report.answer}**"
    assert "| iteration 1 | 3 | 11 | 3 | 3-5, mean 3.7 | 0 | terminated |" in text
    folded = text[text.index("<details>") :]
    for part in ("TimeLimit > Env", "Discrete(2)", "ray: 2.61.0", "envprobe trace 'my env.py'"):
        assert part in folded


def test_first_events_are_in_order_with_repeats_folded():
    inner_step = STEP | flags.NESTED
    trace = trace_of(
        run_of(),
        columns([inner_step, RESET | flags.SEEDED], iteration=0, seed=7),
        columns([TERMINATED, *episodes(*[1] * 1000), *episodes(4, ending=TRUNCATED)]),
        columns([RESET, STEP | flags.RAISED]),
    )
    assert (
        "  setup:       reset (seed=7; inner step)\n"
        "  iteration 1: step terminated\n"
        "               reset, step terminated, x1000\n"
        "               reset, 3 steps, step truncated\n"
        "               reset, step (raised)\n"
    ) in Report(trace).render("markdown")


def test_hostile_text_is_shown_and_does_nothing():
    text = saying(HOSTILE).render("markdown")
    assert structure(text) == structure(saying("word").render("markdown"))
    assert "&lt;script&gt;alert(1)&lt;/script&gt;" in PARSER.render(text)
    assert not re.search(r"[\x00\x1b\r]|##\[|^\s*::", text, re.MULTILINE)


MARKS = [*"`*_[]()<>|\\#@!~-+=:&.$ \n", "```", "1", "a", "a_b", "<b>", "http://a", "    "]


@settings(max_examples=50)
@given(st.lists(st.sampled_from(MARKS), min_size=1, max_size=8).map("".join).filter(str.strip))
def test_no_text_changes_the_structure(words):
    assert structure(saying(words).render("markdown")) == structure(saying("a").render("markdown"))


@pytest.mark.slow
@pytest.mark.parametrize("words", ["`" * 70_000, "漢<@ " * 9000], ids=len)
@pytest.mark.parametrize("targets", [1, 16])
def test_any_report_fits_a_github_comment(words, targets):
    report = saying(words, findings=300, settings=30)
    pairs = [(report._summary, report._trace)] * targets
    text = formats.render_all("markdown", pairs) if targets > 1 else report.render("markdown")
    assert len(text.encode()) <= GITHUB_LIMIT
    assert "fence" in structure(text)
    assert "<summary>Command to reproduce" in text

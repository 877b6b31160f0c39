import html
import re

import pytest
from render.made_up import HOSTILE, report_of

from envprobe.model.trace import BlindSpot

FORMATS = ["text", "markdown", "html", "github", "junit"]


@pytest.mark.parametrize("format", FORMATS)
def test_a_blind_spot_is_shown_before_the_notes(format):
    report = report_of(blind_spots=[BlindSpot("Game", "its step returned a str")], notes=["Aside."])
    shown = " ".join(html.unescape(report.render(format)).split())
    sentence = (
        "envprobe could not fully read Game: its step returned a str. Its steps or episode ends "
        "are not in the counts, or are not counted for certain."
    )
    assert shown.index(sentence) < shown.index("Aside.")
    assert report.notes == ["Aside."]


@pytest.mark.parametrize("format", FORMATS)
def test_a_blind_spots_text_stays_text(format):
    shown = report_of(blind_spots=[BlindSpot(HOSTILE, HOSTILE)]).render(format)
    assert "octocat" in shown
    assert not re.search(r"[\x00\x1b\r]|##\[|^\s*::", shown, re.MULTILINE)
    if format in ("markdown", "html", "junit"):
        assert "<img" not in shown

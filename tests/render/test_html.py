import html
import json
import os
import re
import shutil
import subprocess

import numpy as np
import pytest
from render.made_up import (
    HOSTILE,
    RESET,
    STEP,
    TERMINATED,
    TRUNCATED,
    columns,
    episodes,
    finding,
    large,
    report_of,
    run_of,
    trace_of,
)

from envprobe.model import flags
from envprobe.render import formats
from envprobe.report import Report

CALLS = [RESET, STEP, STEP, TERMINATED, TRUNCATED, STEP | flags.DONE]
TWO_MEGABYTES = 2_000_000


@pytest.mark.slow
def test_the_page_stays_small_when_ten_million_events_have_no_pattern():
    draw = np.random.default_rng(0)
    parts = (columns(draw.choice(CALLS, 500_000), np.arange(500_000) % 2000) for _ in range(20))
    report = Report(trace_of(run_of(2000), *parts))
    report._summary.findings = [finding(message="<" * 5000, instance=n) for n in range(300)]
    report._summary.traceback = "<" * 10**6
    page = report.render("html")
    assert len(page) < TWO_MEGABYTES
    assert "share a bar" in page


def test_a_notebook_gets_the_text_and_a_framed_timeline():
    report = report_of(finding(message=HOSTILE))
    shown = report._repr_html_()
    assert re.findall(r"<(\w+)", shown) == ["pre", "iframe"]
    assert html.unescape(shown).startswith(f"<pre>{report.render()}</pre>")


# Runs in the page. The harness has to lift the page's policy, which would not let it run.
HARNESS = """<script>(async () => {
  const figures = [...document.querySelectorAll(".timeline")], figure = figures.at(-1);
  const timeline = await figure.ready, canvas = timeline.canvas;
  const send = (kind, type, across, down, more) => {
    const box = canvas.getBoundingClientRect();
    canvas.dispatchEvent(new kind(type, {
      clientX: box.left + timeline.left + across * timeline.width,
      clientY: box.top + TOP + down * timeline.height, ...more}));
    timeline.draw();
  };
  const hover = (across, down) => (send(PointerEvent, "pointermove", across, down),
                                   timeline.tip.hidden ? null : timeline.tip.textContent);
  const click = (selector) => (figure.querySelector(selector).click(), timeline.draw());
  const shown = () => figure.querySelector("output").textContent;
  const answer = await (async () => { %s })();
  document.body.replaceChildren(element("pre", {id: "answer"}, JSON.stringify(answer)));
})()</script>"""


@pytest.fixture
def browser(tmp_path):
    chromium = shutil.which("chromium") or pytest.skip("chromium is not on PATH")
    options = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    options += " disable-component-update disable-sync virtual-time-budget=20000 dump-dom"
    options += " window-size=1200,900"
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        options += " no-sandbox"

    def visit(page, script=None, *more):
        if script:
            page = re.sub(r"<meta http-equiv.*", "", page) + HARNESS % script
        path = tmp_path / "page.html"
        path.write_text(page)
        command = [chromium, *(f"--{each}" for each in options.split()), *more]
        command += [f"--user-data-dir={tmp_path / 'profile'}", path.as_uri()]
        dom = subprocess.run(command, capture_output=True, text=True, timeout=120).stdout
        answer = re.search('<pre id="answer">(.*?)</pre>', dom)
        return json.loads(html.unescape(answer[1])) if script else dom

    return visit


@pytest.mark.slow
def test_the_page_draws_under_its_own_policy_and_users_text_is_no_element(browser):
    report = report_of(finding(message=HOSTILE, rule=HOSTILE, instance=0), target=HOSTILE)
    page = formats.render_all("html", [(report._summary, report._trace)] * 2)
    assert page.isascii() and not re.search(r"<[^>]* (src|href)=.(http|//)", page)
    dom = browser(page)
    assert dom.count("<output>calls 1 to 14, 1 of 1 lane</output>") == 2
    assert dom.count("<script") == 1 and "<img" not in dom


@pytest.mark.slow
def test_hover_zoom_and_pan(browser):
    trace = trace_of(
        run_of(2, 2),
        columns(episodes(9, 39), 0, 1),
        columns(episodes(49, ending=TRUNCATED), 0, 2),
        columns([RESET, *[STEP] * 19, RESET, *[STEP] * 4], 1, 2),
    )
    script = """
      const seen = [hover(.05, .25), hover(.3, .25), hover(.9, .25),
                    hover(.3, .75), hover(.6, .75), hover(.73, .75)];
      send(WheelEvent, "wheel", 0, 0, {deltaY: -50});
      seen.push(shown());
      click("[data-zoom='0.5']");
      seen.push(shown());
      send(PointerEvent, "pointerdown", .5, .5);
      send(PointerEvent, "pointermove", 2, .5);
      seen.push(shown());
      send(KeyboardEvent, "keydown", 0, 0, {key: "0"});
      return [...seen, shown()];"""
    assert browser(Report(trace).render("html"), script) == [
        "env 0, iteration 1\nepisode 1: 9 steps, terminated\nreset: first use",
        "env 0, iteration 1\nepisode 2: 39 steps, terminated\nreset: episode ended",
        "env 0, iteration 2\nepisode 3: 49 steps, truncated\nreset: episode ended",
        None,
        "env 1, iteration 2\nepisode 1: 19 steps, cut off by a reset\nreset: first use",
        "env 1, iteration 2\nepisode 2: 4 steps, still running\nreset: the trainer's own call",
        "calls 1 to 100, 2 of 2 lanes",
        "calls 26 to 75, 2 of 2 lanes",
        "calls 1 to 50, 2 of 2 lanes",
        "calls 1 to 100, 2 of 2 lanes",
    ]


@pytest.mark.slow
def test_a_large_trace_draws_by_the_pixel_in_dark_and_leads_to_its_finding(browser):
    report = Report(large(2000, 10**7))
    report._summary.findings = [finding(instance=1301, episode=20, step=1)]
    page = report.render("html")
    script = """
      let rectangles = 0;
      const fill = timeline.pen.fillRect;
      timeline.pen.fillRect = (...all) => (rectangles++, fill.apply(timeline.pen, all));
      timeline.draw();
      const overview = [shown(), rectangles, getComputedStyle(document.body).backgroundColor];
      click(".pins button");
      return [...overview, hover(.5, (1301.5 - timeline.view.row) / timeline.view.rows)];"""
    shown, rectangles, paper, tip = browser(page, script, "--blink-settings=preferredColorScheme=0")
    assert len(page) < TWO_MEGABYTES
    assert shown.startswith("calls 1 to 5000, 2000 of 2000 lanes")
    assert 250 < rectangles < report.totals.episodes / 10
    assert paper == "rgb(17, 21, 27)"
    assert re.match(r"error nan-reward: The reward is nan.\n\nenv 1301.*\nepisode 20: ", tip)

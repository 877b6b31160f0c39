"""The report as one page that needs no network."""

from __future__ import annotations

import base64
import hashlib
import importlib.resources
from collections.abc import Sequence

from envprobe.model.summary import Summary
from envprobe.model.trace import Trace
from envprobe.render import escape, html_plots, html_sections, html_timeline, sections, text
from envprobe.render.outline import HISTOGRAM_TITLE, HistogramBar, outline_of
from envprobe.render.wording import phrases, verdict

_SCRIPTS = ("lanes.js", "plot.js", "timeline.js")  # each uses those before it
_TIMELINE_BYTES = 1_300_000  # with the sections' own limits, this keeps a page under 2 MB
_NOTEBOOK_TIMELINE_BYTES = _TIMELINE_BYTES // 4

# The height of a notebook's frame, in pixels. The last two are as in assets/plot.js.
_HEIGHT_AROUND_PLOT = 270
_TALLEST_LANE = 26
_TALLEST_PLOT = 520


def render(summary: Summary, trace: Trace) -> str:
    """The page of one target."""
    return _page(phrases.target(summary), _article(summary, trace, _TIMELINE_BYTES))


def render_all(reports: Sequence[tuple[Summary, Trace]]) -> str:
    """One page with a list of the targets, and then the report of each."""
    summaries = [summary for summary, _ in reports]
    title = verdict.of_all_targets(summaries) or f"{len(reports)} targets"
    parts = [_navigation(title, summaries)]
    for index, (summary, trace) in enumerate(reports):
        parts.append(f'<hr id="target-{index}">')
        parts.append(_article(summary, trace, _TIMELINE_BYTES // len(reports)))
    return _page(title, "\n".join(parts))


def for_notebook(summary: Summary, trace: Trace) -> str:
    """The text report, which shows anywhere, and the timeline below it.

    The timeline is in a frame, which keeps its style and script away from the notebook.
    """
    words = "\n".join(phrases.present(verdict.with_rules(summary), text.render(summary, trace)))
    report = f"<pre>{escape.for_html(words)}</pre>"
    figure = html_timeline.figure(summary, trace, _NOTEBOOK_TIMELINE_BYTES)
    if not figure:
        return report
    height = _HEIGHT_AROUND_PLOT + min(_TALLEST_LANE * len(summary.instances), _TALLEST_PLOT)
    return (
        f'{report}<iframe title="Timeline" sandbox="allow-scripts" width="100%" height="{height}" '
        f'style="border:0" srcdoc="{escape.for_html(_page("timeline", figure))}"></iframe>'
    )


def _asset(name: str) -> str:
    assets = importlib.resources.files(__package__) / "assets"
    return (assets / name).read_text("ascii")


def _page(title: str, body: str) -> str:
    script = "".join(_asset(name) for name in _SCRIPTS)
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    # Were an escape ever missed, the browser would still run only this script and fetch nothing.
    policy = f"default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{digest}'"
    return f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>envprobe: {html_sections.text(title)}</title>
<style>{_asset("page.css")}</style>
</head>
<body>
{body}
<script>{script}</script>
</body>
</html>
"""


def _navigation(title: str, summaries: list[Summary]) -> str:
    links = ""
    for index, name in enumerate(phrases.target_names(summaries)):
        link = f'<a href="#target-{index}">{html_sections.text(name)}</a>'
        result = html_sections.text(verdict.of_target(summaries[index]) or "")
        links += f"<li>{link} {result}</li>"
    return f"<nav><h1>{html_sections.text(title)}</h1><ul>{links}</ul></nav>"


def _article(summary: Summary, trace: Trace, timeline_bytes: int) -> str:
    outline = outline_of(summary)
    parts = phrases.present(
        "<article>",
        f"<h1>{html_sections.text(outline.answer)}</h1>",
        f'<p class="subject">{html_sections.line(sections.subject_line(outline))}</p>',
        html_plots.figures(summary.course),
        html_timeline.figure(summary, trace, timeline_bytes),
        '<div class="columns"><div>',
        *map(html_sections.section, sections.main_sections(outline)),
        "</div><div>",
        _histogram(outline.histogram),
        *map(html_sections.section, sections.folded_sections(summary, trace)),
        "</div></div>",
        "</article>",
    )
    return "\n".join(parts)


def _histogram(bars: list[HistogramBar]) -> str:
    if not bars:
        return ""
    most_episodes = max(bar.episodes for bar in bars)
    rows = "".join(
        f"<tr><th>{bar.label}</th><td>{bar.episodes}</td>"
        f'<td><div style="width:{100 * bar.episodes / most_episodes:.1f}%"></div></td></tr>'
        for bar in bars
    )
    header = "<tr><th>steps</th><th>episodes</th><th></th></tr>"
    return f'<h2>{HISTOGRAM_TITLE}</h2><table class="histogram">{header}{rows}</table>'

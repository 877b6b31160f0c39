"""The timeline's element, with its bars packed for assets/lanes.js."""

from __future__ import annotations

import base64
import json
import math
import zlib

import numpy as np

from envprobe.analysis import lanes as layout
from envprobe.analysis.causes import CAUSES
from envprobe.model.lanes import Band, Lanes, Pin
from envprobe.model.summary import Summary
from envprobe.model.trace import Trace
from envprobe.render import escape
from envprobe.render.wording import counts, phrases

_LONGEST_PIN_TEXT = 400
_BITS_PER_BYTE = 8
_FIGURE = """<figure class="timeline" data-lanes="{packed}">
<div class="controls">
<button data-zoom="0.5" aria-label="Zoom in">+</button>
<button data-zoom="2" aria-label="Zoom out">&minus;</button>
<button data-fit>Show all</button>
<span>Drag to pan. Double-click or Ctrl+scroll to zoom.</span>
<output></output>
</div>
<canvas tabindex="0" role="img" aria-label="Episodes of each instance, in order. Plus and minus \
zoom, the arrow keys pan, and 0 shows all."></canvas>
<div class="tip" role="status" hidden></div>
<div class="legend"></div>
<div class="legend pins"></div>
<figcaption>{caption}</figcaption>
<noscript>The timeline needs JavaScript.</noscript>
</figure>"""


def figure(summary: Summary, trace: Trace, most_bytes: int) -> str:
    """The element, with its bars merged until they fit. Empty if no env was recorded."""
    if not summary.instances:
        return ""
    lanes = layout.build(summary, trace)
    packed = _pack(lanes, summary)
    while len(packed) > most_bytes and lanes.calls_per_bar < lanes.calls.sum():
        lanes = layout.coarser(lanes)
        packed = _pack(lanes, summary)
    return _FIGURE.format(packed=packed, caption=_caption(lanes, summary, trace))


def _caption(lanes: Lanes, summary: Summary, trace: Trace) -> str:
    caption = "A lane is one instance. Each reset or step moves it one place to the right."
    if lanes.calls_per_bar > 1:
        caption += f" Episodes that end within the same {lanes.calls_per_bar} calls share a bar."
    if len(lanes.instances) < len(summary.instances):
        caption += f" {len(lanes.instances)} of the {len(summary.instances)} instances are shown."
    if not trace.is_whole:
        caption += (
            f" These are the first {lanes.calls.sum()} calls. `envprobe report` shows them all, "
            "from a trace that --save has kept."
        )
    return caption


def _pack(lanes: Lanes, summary: Summary) -> str:
    """A line of JSON and then the columns of numbers, all deflated and in base64.

    A column is written as the lowest byte of each number, then the second byte of each, and so on.
    That compresses far better than whole numbers do.
    """
    layouts, planes = [], []
    for name, column in _columns(lanes).items():
        width = math.ceil(int(column.max(initial=0)).bit_length() / _BITS_PER_BYTE)
        layouts.append([name, len(column), width])
        for byte in range(width):
            planes.append((column >> (byte * _BITS_PER_BYTE)).astype(np.uint8).tobytes())
    head = json.dumps({"columns": layouts, **_labels(lanes, summary)})
    return base64.b64encode(zlib.compress(b"".join([head.encode(), b"\n", *planes]))).decode()


def _columns(lanes: Lanes) -> dict[str, np.ndarray]:
    bars = lanes.bars
    return {
        "calls": lanes.calls.ravel(),
        "barCounts": np.bincount(bars["lane"], minlength=len(lanes.instances)),
        # For a bar of one episode it is the same as the steps, and zeros take no room.
        "longest": np.where(bars["episodes"] > 1, bars["longest"], 0),
        **{name: bars[name] for name in ("steps", "resets", "episodes", "endings", "causes")},
    }


def _labels(lanes: Lanes, summary: Summary) -> dict[str, object]:
    instances = [summary.instances[index] for index in lanes.instances]
    outliers = {lane for lane, instance in enumerate(instances) if instance.outlier}
    return {
        "names": [phrases.instance_label(instance) for instance in instances],
        "notable": sorted(outliers | {pin.lane for pin in lanes.pins}),
        "bands": [_band_name(band, summary) for band in lanes.bands],
        "causeNames": [phrases.CAUSES[cause] for cause in CAUSES],
        "pins": [_pin(pin, summary) for pin in lanes.pins],
    }


def _band_name(band: Band, summary: Summary) -> str:
    if band.first == 0:
        return "setup"
    if summary.iteration_bound == "run" and len(summary.iterations) == 1:
        return "the run"
    return counts.name_of_rows(summary, band.first, band.last)


def _pin(pin: Pin, summary: Summary) -> dict[str, object]:
    finding = summary.findings[pin.finding]
    return {
        "lane": pin.lane,
        "call": pin.call,
        "severity": _short(finding.severity),
        "rule": _short(finding.rule),
        "message": _short(finding.message),
    }


def _short(text: str) -> str:
    return escape.clipped(escape.one_line(text), _LONGEST_PIN_TEXT)

"""Plots resets, episode lengths and returns over the run, as SVG that needs no script."""

from __future__ import annotations

import numpy as np

from envprobe.model.course import Course
from envprobe.model.words import amount_of

_MOST_POINTS = 360
_WIDTH, _HEIGHT = 400, 170
_LEFT, _RIGHT, _TOP, _BOTTOM = 48, 392, 10, 146  # of the area with the line
_STEPS_PER_RATE = 1000


def figures(course: Course | None) -> str:
    """The three plots. Neighbouring parts are merged where there are more than fit."""
    if course is None:
        return ""
    starts = np.unique(np.linspace(0, len(course.start), _MOST_POINTS, endpoint=False).astype(int))

    def ratio(dividend: np.ndarray, divisor: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):  # where no episode ended, there is no point
            return np.asarray(np.add.reduceat(dividend, starts) / np.add.reduceat(divisor, starts))

    resets, rate = ratio(course.resets, course.size), "per iteration"
    if course.unit == "step":
        resets, rate = resets * _STEPS_PER_RATE, f"per {_STEPS_PER_RATE} steps"
    plots = {
        f"Resets {rate}": resets,
        "Mean episode length": ratio(course.summed_length, course.episodes),
        "Mean return": ratio(course.summed_return, course.episodes),
    }
    drawn = (_figure(title, course.start[starts], plots[title], course) for title in plots)
    return f'<div class="plots">{"".join(drawn)}</div>'


def _figure(title: str, places: np.ndarray, values: np.ndarray, course: Course) -> str:
    is_known = np.isfinite(values)
    if not is_known.any():
        return ""
    places, values = places[is_known], values[is_known]
    last = int(course.start[-1] + course.size[-1] - 1)
    low, high = min(values.min(), 0), max(values.max(), 0)
    xs = np.interp(places, (1, last), (_LEFT, _RIGHT))
    ys = np.interp(values, (low, high if high > low else 1), (_BOTTOM, _TOP))
    points = " ".join(f"{x:.1f},{y:.1f}" for x, y in zip(xs, ys, strict=True))
    changes = [course.start[change.part] for change in course.changes]
    marks = "".join(
        f'<path class="change" d="M{x:.1f} {_TOP}V{_BOTTOM}"/>'
        for x in np.interp(changes, (1, last), (_LEFT, _RIGHT))
    )
    described = f"{title}: {amount_of(values[0])} at first, and {amount_of(values[-1])} at last"
    return f"""<figure><figcaption>{title}</figcaption>
<svg viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" aria-label="{described}">
<path class="axes" d="M{_LEFT} {_TOP}V{_BOTTOM}H{_RIGHT}"/>{marks}
<polyline points="{points} {xs[-1]:.1f},{ys[-1]:.1f}"/>
<text x="{_LEFT - 5}" y="{_TOP + 5}" text-anchor="end">{amount_of(high)}</text>
<text x="{_LEFT - 5}" y="{_BOTTOM}" text-anchor="end">{amount_of(low)}</text>
<text x="{_LEFT}" y="{_HEIGHT - 8}">{course.unit} 1</text>
<text x="{_RIGHT}" y="{_HEIGHT - 8}" text-anchor="end">{last}</text>
</svg></figure>"""

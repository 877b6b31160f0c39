"""The report's tables of counts, and the sentences below them."""

from __future__ import annotations

import statistics
from collections.abc import Iterator
from typing import NamedTuple

from envprobe.model.summary import InstanceSummary, IterationSummary, Measured, Summary
from envprobe.model.trace import COUNT_NAMES, LOGGED_LENGTH, LOGGED_RETURN, ROWS_OF_ONE_ITERATION
from envprobe.model.words import amount_of, number, place, plural
from envprobe.render.document import Row, Table
from envprobe.render.wording import phrases

SETUP_LABEL = "setup"
_HEADER = ["", *COUNT_NAMES, "length"]
_NUMBER_COLUMNS = range(1, 1 + len(COUNT_NAMES))
_ITERATIONS_AT_EACH_END = 4
_MOST_INSTANCES = 6
_MOST_CAUSES = 6


class _Style(NamedTuple):
    """How an iteration's episodes are written."""

    has_length_range: bool
    has_ending_words: bool


_WIDEST_FIRST = (_Style(True, True), _Style(False, True), _Style(False, False))


def iteration_tables(summary: Summary, at_each_end: int = _ITERATIONS_AT_EACH_END) -> list[Table]:
    """The counts of the setup and of each iteration, in ever narrower forms.

    A long run shows only so many of its first and of its last iterations.
    """
    lengths = [each.episode_lengths for each in summary.iterations]
    returns = [each.episode_returns for each in summary.iterations]
    lengths_vary = any(each.min != each.max for each in lengths)
    returns_vary = any(each.min != each.max for each in returns)
    tables = []
    for style in _WIDEST_FIRST:
        header = [
            *_HEADER[:-1],
            "mean length" if lengths_vary and not style.has_length_range else "length",
            "mean return" if returns_vary else "return",
            "ended by" if style.has_ending_words else "term/trunc/both",
        ]
        tables.append(_table(header, _run_rows(summary, style, at_each_end)))
    # A long run's numbers may leave no room for how its episodes ended.
    tables.append(_table(tables[-1].header[:-1], [row[:-1] for row in tables[-1].rows]))
    return tables


def name_of_rows(summary: Summary, first_row: int, last_row: int) -> str:
    """As in "iteration 3" or "iterations 20001-20002". The rows are numbered from 1."""
    first, last = first_row, last_row
    if last_row > ROWS_OF_ONE_ITERATION:
        extra = [each.merged - 1 for each in summary.iterations[ROWS_OF_ONE_ITERATION:last_row]]
        first += sum(extra[: max(first_row - ROWS_OF_ONE_ITERATION - 1, 0)])
        last += sum(extra)
    return f"iteration {first}" if first == last else f"iterations {first}-{last}"


def instance_table(summary: Summary) -> Table | None:
    """All of a few training instances, or the median of many and their outliers."""
    instances = [each for each in summary.instances if not each.evaluation]
    if len(instances) < 2:
        return None
    if len({(each.resets, each.steps, each.episodes) for each in instances}) == 1:
        return _table(_HEADER, [_row(f"each of {len(instances)} envs", instances[0])])
    if len(instances) <= _MOST_INSTANCES:
        return _table(_HEADER, [_instance_row(each) for each in instances])
    return _table(_HEADER, _median_and_outliers(instances))


def on_returns(summary: Summary) -> str | None:
    """What the table leaves out of the returns, for the last iteration in which episodes ended."""
    numbered = [pair for pair in enumerate(summary.iterations, 1) if pair[1].episodes]
    if not numbered:
        return None
    iteration_number, iteration = numbered[-1]
    returns, parts = iteration.episode_returns, []
    if returns.min is not None and returns.max is not None and returns.min != returns.max:
        parts.append(f"Returns: {amount_of(returns.min)} to {amount_of(returns.max)}.")
    if iteration.agent_returns and iteration.agent_returns != returns:
        parts.append(f"One agent's return: {phrases.returns(iteration.agent_returns)}.")
    logged = [
        f"{name} {amount_of(iteration.reported[key])}"
        for key, name in ((LOGGED_RETURN, "return"), (LOGGED_LENGTH, "length"))
        if key in iteration.reported
    ]
    if logged:
        parts.append(f"Logged means: {', '.join(logged)}.")
    name = phrases.capitalised(name_of_rows(summary, iteration_number, iteration_number))
    where = f"{name}. " if len(summary.iterations) > 1 else ""
    return where + " ".join(parts) if parts else None


def last_episodes(summary: Summary) -> str | None:
    """The lengths and returns of the last iteration that has any, for a format without a table."""
    for iteration in reversed(summary.iterations):
        if returns := phrases.returns(iteration.episode_returns):
            return f"Episode length {phrases.lengths(iteration.episode_lengths)}; return {returns}."
    return None


def remarks(summary: Summary) -> Iterator[str]:
    """Say why the resets were made, and how many steps were thrown away."""
    causes = []
    for each in summary.reset_causes[:_MOST_CAUSES]:
        cause, where = phrases.CAUSES[each.cause], place(each.file, each.line)
        causes.append(f"{each.resets} {cause} at {where}" if where else f"{each.resets} {cause}")
    if others := sum(each.resets for each in summary.reset_causes[_MOST_CAUSES:]):
        causes.append(f"{others} others")
    if causes:
        yield f"Resets by cause: {', '.join(causes)}"
    if summary.discarded_steps:
        yield (
            f"{plural(summary.discarded_steps, 'step')} were made and thrown away, in episodes "
            "that a sampling round did not wait for."
        )


def _table(header: Row, rows: list[Row]) -> Table:
    """Short rows are filled up with empty cells."""
    filled = [row + [""] * (len(header) - len(row)) for row in rows]
    return Table(header, filled, _NUMBER_COLUMNS)


def _row(label: str, counts: Measured | InstanceSummary) -> Row:
    return [label, str(counts.resets), str(counts.steps), str(counts.episodes)]


def _run_rows(summary: Summary, style: _Style, at_each_end: int) -> list[Row]:
    def rows_of(numbers: range) -> Iterator[Row]:
        for each in numbers:
            yield from _iteration_rows(summary, each, style)

    rows = [_row(SETUP_LABEL, summary.setup)]
    numbers = range(1, len(summary.iterations) + 1)
    left_out = len(numbers) - 2 * at_each_end
    if left_out > 1:
        rows += rows_of(numbers[:at_each_end])
        between_ends = summary.iterations[at_each_end:-at_each_end]
        rows.append([f"({sum(each.merged for each in between_ends)} more)"])
        rows += rows_of(numbers[-at_each_end:])
    else:
        rows += rows_of(numbers)
    between = _between_without_evaluation(summary)
    if between.steps or between.resets:
        rows.append(_row("between iterations", between))
    if summary.evaluation:
        rows.append(_row("other evaluation" if numbers else "evaluation", summary.evaluation))
    if len(rows) > 2:  # the setup and one more row need no total
        rows.append(_row("total", summary.totals))
    return rows


def _between_without_evaluation(summary: Summary) -> Measured:
    """What the other rows leave of the total."""
    if summary.evaluation is None:
        return summary.between_iterations
    parts = [summary.setup, summary.evaluation, *summary.iterations]
    parts += [each.evaluation for each in summary.iterations]
    return Measured(
        *(
            getattr(summary.totals, name) - sum(getattr(part, name) for part in parts)
            for name in COUNT_NAMES
        )
    )


def _iteration_rows(summary: Summary, iteration_number: int, style: _Style) -> Iterator[Row]:
    iteration = summary.iterations[iteration_number - 1]
    label = (
        "the run"
        if summary.iteration_bound == "run"
        else name_of_rows(summary, iteration_number, iteration_number)
    )
    if not iteration.finished:
        label += ", so far"
    yield [*_row(label, iteration), *_episode_cells(iteration, style)]
    if iteration.underlying:
        yield _row("  in real envs", iteration.underlying)
    if iteration.evaluation.steps or iteration.evaluation.resets:
        yield _row("  evaluation", iteration.evaluation)


def _episode_cells(iteration: IterationSummary, style: _Style) -> Row:
    lengths, returns, ends = (
        iteration.episode_lengths,
        iteration.episode_returns,
        iteration.ended_by,
    )
    if lengths.mean is None or ends is None:
        return []
    ends_as_numbers = f"{ends.terminated}/{ends.truncated}/{ends.both}"
    return [
        phrases.lengths(lengths) if style.has_length_range else number(lengths.mean),
        "no number" if returns.mean is None else amount_of(returns.mean),
        phrases.endings(ends) if style.has_ending_words else ends_as_numbers,
    ]


def _instance_row(instance: InstanceSummary) -> Row:
    counts = _row(phrases.instance_label(instance), instance)
    return [*counts, phrases.lengths(instance.episode_lengths)]


def _median_and_outliers(instances: list[InstanceSummary]) -> list[Row]:
    medians = {
        name: statistics.median(getattr(each, name) for each in instances) for name in COUNT_NAMES
    }
    median_row = [f"median of {len(instances)} envs", *map(number, medians.values())]
    outliers = [each for each in instances if each.outlier]
    if not outliers:
        return [[*median_row, "no outliers"]]
    outliers.sort(key=lambda each: abs(each.episodes - medians["episodes"]), reverse=True)
    rows = [median_row, *map(_instance_row, outliers[:_MOST_INSTANCES])]
    if len(outliers) > _MOST_INSTANCES:
        rows.append([f"({len(outliers) - _MOST_INSTANCES} more outliers)"])
    return rows

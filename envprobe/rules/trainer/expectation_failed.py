"""The rule expectation-failed."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from typing import TYPE_CHECKING

from envprobe.model.errors import EnvprobeError
from envprobe.rules import expect
from envprobe.rules.rule import Fault, Rule, case

if TYPE_CHECKING:
    from envprobe.model.summary import IterationSummary, Summary
    from envprobe.model.trace import Gate


class ExpectationFailed(Rule):
    """Tests the gate's expectations on the summary's iterations."""

    name = "expectation-failed"
    severity = "error"
    title = "An --expect does not hold"
    detection = (
        "Each expectation is tested on each finished iteration. `--select`, `--ignore` and "
        "`--exit-zero` do not apply to it."
    )
    effect = "The run does not sample what you expect of it."
    fix = (
        "Change the setting that decides the count (`envprobe trace --want` finds it), or the "
        "number."
    )
    explains_crash = False

    def on_summary(self, summary: Summary, gate: Gate) -> Iterator[Fault]:
        merged = (at for at, each in enumerate(summary.iterations) if each.merged > 1)
        single = next(merged, None)  # from there on, no iteration has counts of its own
        iterations = {
            number: iteration
            for number, iteration in enumerate(summary.iterations[:single], 1)
            if iteration.finished or summary.status == "predicted"
        }
        for text in gate.expect:
            if fault := self._test(text, iterations) or self._test_merged_rows(text, summary):
                yield fault

    def _test(self, text: str, iterations: dict[int, IterationSummary]) -> Fault | None:
        try:
            expectation = expect.parse(text)
        except EnvprobeError as error:  # from a trace that another version saved
            return self.not_understood(str(error))
        if not iterations:
            return self.no_iteration(str(expectation))
        values = {number: expectation.value_in(each) for number, each in iterations.items()}
        failed = [number for number, value in values.items() if not expectation.holds(value)]
        if not failed:
            return None
        value = values[failed[0]]
        found = f"no {expectation.field}" if value is None else f"{value:.10g}"
        fault = self.other_value(str(expectation), failed[0], found, len(failed), len(values))
        return dataclasses.replace(fault, count=len(failed))

    def _test_merged_rows(self, text: str, summary: Summary) -> Fault | None:
        expectation, last_iteration = expect.parse(text), 0
        # The last row may also hold the calls of an unfinished iteration.
        for row in summary.iterations[:-1]:
            last_iteration += row.merged
            value = expectation.get_mean_value(row) if row.merged > 1 else None
            if value is not None and not expectation.holds(value):
                first_iteration = last_iteration - row.merged + 1
                return self.other_merged_value(
                    str(expectation), first_iteration, last_iteration, f"{value:.10g}"
                )
        return None

    @case
    def other_merged_value(
        self, expectation: str, first_iteration: int, last_iteration: int, value: str
    ) -> str:
        return (
            f"Expected {expectation}, but the merged iterations {first_iteration} to "
            f"{last_iteration} give {value}."
        )

    @case
    def not_understood(self, error: str) -> str:
        return error

    @case
    def no_iteration(self, expectation: str) -> str:
        return f"Expected {expectation}, but no iteration finished."

    @case
    def other_value(
        self, expectation: str, iteration: int, found: str, failures: int, iterations: int
    ) -> str:
        message = f"Expected {expectation}, but iteration {iteration} has {found}."
        if iterations > 1:
            message += f" It fails in {failures} of {iterations} iterations."
        return message

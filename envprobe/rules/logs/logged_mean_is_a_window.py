"""The rule logged-mean-is-a-window."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from envprobe.model.words import amount_of, plural
from envprobe.rules.rule import Fault, Rule, case
from envprobe.rules.support import logged_means, logged_scalars, logged_values, sites

if TYPE_CHECKING:
    from envprobe.analysis.analyser import Analysis


class LoggedMeanIsAWindow(Rule):
    """Finds the last so many episodes whose mean is the logged one."""

    name = "logged-mean-is-a-window"
    severity = "note"
    title = "The logged mean covers other episodes than this iteration's"
    detection = (
        "A trainer's logged mean is not that of the iteration's episodes, and is that of its last "
        "100, or of as many as its key says. A TensorBoard scalar is tried with every window."
    )
    effect = "The curve lags behind the policy, or leaves out most of an iteration's episodes."
    fix = "Nothing, if you want a smooth curve. Else set the window to an iteration's episodes."

    def on_trace(self, analysis: Analysis) -> Iterator[Fault]:
        run = analysis.run
        for means in logged_means.each_iteration(analysis):
            window = logged_means.window_of(run)
            if window and means.covered and means.own and not means.is_of_own_episodes:
                if means.covers_own_episodes:
                    yield self.by_runner(means.logged_return, means.recorded_return)
                    return
                size, key = window
                is_return = not logged_values.is_close(means.logged_return, means.recorded_return)
                fault = self.trainers_mean(
                    quantity="return" if is_return else "length",
                    logged=means.logged_return if is_return else means.logged_length or 0,
                    covered=len(means.covered),
                    setting=f"{key} = {size}" if key else "",
                    iteration=means.iteration,
                    episodes=len(means.own),
                    recorded=means.recorded_return if is_return else means.recorded_length,
                )
                yield fault.at(sites.of_setting(run, key or ""))
                return
        for scalar in logged_scalars.each(analysis):
            if size_found := scalar.window():
                last = len(scalar.values) - 1
                fault = self.scalar(
                    scalar.log.name, size_found, scalar.values[last], scalar.returns[last]
                )
                yield fault.at(scalar.site)
                return

    @case
    def trainers_mean(
        self,
        quantity: str,
        logged: float,
        covered: int,
        setting: str,
        iteration: int,
        episodes: int,
        recorded: float,
    ) -> str:
        key = f" ({setting})" if setting else ""
        return (
            f"The logged mean {quantity}, {amount_of(logged)}, is that of the last "
            f"{plural(covered, 'episode')}{key}. The {episodes} of iteration {iteration} had "
            f"{amount_of(recorded)}."
        )

    @case
    def by_runner(self, logged: float, recorded: float) -> str:
        return (
            f"The logged mean return, {amount_of(logged)}, is the mean of each runner's own mean. "
            f"That of all episodes is {amount_of(recorded)}."
        )

    @case
    def scalar(self, tag: str, episodes: int, logged: float, recorded: float) -> str:
        return (
            f'The scalar "{tag}" is the mean of the last {episodes} episodes: {amount_of(logged)} '
            f"at its last point, whose own episode had {amount_of(recorded)}."
        )

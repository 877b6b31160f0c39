"""The rule logged-episodes-differ."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import TYPE_CHECKING

from envprobe.model import flags
from envprobe.model.episode_notes import Trait, Wrapper
from envprobe.model.paths import Site
from envprobe.model.words import amount_of, listed, plural
from envprobe.rules.rule import Fault, Rule, case
from envprobe.rules.support import logged_means, logged_scalars, logged_values
from envprobe.rules.support.logged_scalars import Scalar
from envprobe.rules.support.logged_values import Comparison, Pair

if TYPE_CHECKING:
    from envprobe.analysis.analyser import Analysis


_WHAT_IT_DOES: dict[Trait, str] = {
    "repeats": "repeats each action",
    "ends": "ends episodes of its own, as at a lost life",
    "starts": "steps inside reset",
    "rewards": "changes the rewards",
}
_MOST_CAUSES = 3  # in one message
_FIX_BY_DESIGN = "Nothing, if you mean to log the env's own score. Else log outside that wrapper."
_FIX_FOR_ZEROS = 'Take the mean over the envs that ended, as by the mask infos["_episode"].'
_FIX_FOR_CUTS = "Let a warm-up play whole episodes, or disregard each env's first logged episode."
_FIX_FOR_MEANS = "Look for code that changes rewards or infos."
_FIX_FOR_MODE = (
    "Log with a wrapper on each env, or use the autoreset mode that this one was written for."
)


class LoggedEpisodesDiffer(Rule):
    """Compares each logged episode with the recorded one, and names what accounts for it."""

    name = "logged-episodes-differ"
    severity = "warning"
    title = "A logged length or return is not the recorded one"
    detection = (
        'The first entries of `info["episode"]`, from a wrapper of one env or of a vector env, are '
        "compared with the recorded episodes, and so are TensorBoard scalars and a trainer's "
        "means. A tally that is not cleared, or is a step off, is a warning. It is a note where a "
        "wrapper between the two repeats actions, ends episodes or changes rewards, and where no "
        "cause is found or a trainer's own tally keeps a warm-up."
    )
    effect = "The curves show other episodes than those that the learner gets."
    fix = "Clear the tally at every reset, and add each step to it once."
    needs_complete_record = True

    def on_trace(self, analysis: Analysis) -> Iterator[Fault]:
        differing = [each for each in logged_values.comparisons(analysis) if each.differing]
        for comparison in differing:
            yield self._of_infos(comparison).during(comparison.instance)
        suspects = logged_scalars.suspects(analysis)
        faults = (fault.at(each.site) for each in suspects for fault in self._of_scalar(each))
        yield from itertools.islice(faults, 1)
        is_explained = differing or logged_values.leaves_episodes_out(analysis)
        for means in () if is_explained else logged_means.each_iteration(analysis):
            if means.covered is None and means.own:
                logged = _describe(means.logged_return, means.logged_length)
                recorded = _describe(means.recorded_return, means.recorded_length)
                numbers = (
                    f"In iteration {means.iteration}, the trainer logged a mean of {logged}, and "
                    f"the recorded episodes had {recorded}"
                )
                if means.holds_cut_episodes:
                    fault = self.not_cleared(numbers, _after_which_end({0}))
                    yield fault.lowered_to("note").with_fix(_FIX_FOR_CUTS)
                else:
                    yield self.no_cause(numbers).lowered_to("note").with_fix(_FIX_FOR_MEANS)
                return

    def _of_scalar(self, scalar: Scalar) -> Iterator[Fault]:
        name = f'The scalar "{scalar.log.name}"'
        lengths = [float(each.steps) for each in scalar.episodes]
        if scalar.equals(scalar.running_sums()):
            yield self.not_cleared(_first_difference(name, scalar.values, scalar.returns), "")
        for steps in (-1, 1):
            if scalar.equals(scalar.lengths_off_by(steps, from_episode=2)):
                numbers = _first_difference(name, scalar.values, lengths)
                yield self.other_mode(numbers, steps < 0).with_fix(_FIX_FOR_MODE)
            if scalar.equals(scalar.lengths_off_by(steps, from_episode=1)):
                yield self.step_off(_first_difference(name, scalar.values, lengths), steps < 0)
        groups = scalar.groups
        sums = [sum(each.reward for each in group) for group in groups]
        means = [total / len(group) for total, group in zip(sums, groups, strict=True)]
        if scalar.equals([total / scalar.slots for total in sums]) and not scalar.equals(means):
            numbers = _first_difference(name, scalar.values, means)
            yield self.with_zeros(numbers).with_fix(_FIX_FOR_ZEROS)

    def _of_infos(self, comparison: Comparison) -> Fault:
        log, pattern, pair = comparison.log, comparison.pattern, comparison.differing[0]
        numbers, site = _both_numbers(log.name, pair), Site(log.file, log.line)
        causes = _wrappers_behind(comparison, pair)
        # A life wrapper's episodes add up to the logged one, as do those of a tally not cleared.
        if causes and (pattern != "not_cleared" or "ends" in causes):
            clauses = [f"{own[0].name} {_WHAT_IT_DOES[trait]}" for trait, own in causes.items()]
            sites = [Site(own[0].file, own[0].line) for own in causes.values() if own[0].file]
            side = "inside" if log.kind == "info" else "outside"
            fault = self.by_wrappers(numbers, log.name, side, clauses).with_fix(_FIX_BY_DESIGN)
            return fault.at(sites[0] if sites else site, "note")
        # A tally that spans an end which it did not log has not taken that for an end.
        if pattern == "not_cleared" and not (pair.follows_unlogged_end and log.between):
            ends = {each.before[-1].ending for each in comparison.differing}
            return self.not_cleared(numbers, _after_which_end(ends)).at(site)
        is_off, is_short = pattern in ("step_short", "step_long"), pattern == "step_short"
        if is_off and log.kind == "vector":
            return self.other_mode(numbers, is_short).at(site).with_fix(_FIX_FOR_MODE)
        if is_off and log.is_wrapper:
            return self.step_off(numbers, is_short).at(site)
        return self.own_numbers(numbers).at(site, "note").with_fix(_FIX_BY_DESIGN)

    @case
    def by_wrappers(self, numbers: str, logger: str, side: str, clauses: list[str]) -> str:
        which = "that wrapper" if len(clauses) == 1 else "those wrappers"
        return f"{numbers}: {listed(clauses)}. {logger} is {side} {which}."

    @case
    def not_cleared(self, numbers: str, after: str) -> str:
        return f"{numbers}: its tally is not cleared{after}."

    @case
    def other_mode(self, numbers: str, is_short: bool) -> str:
        if is_short:
            return f"{numbers}: it assumes next-step autoreset, and skips each first step."
        return f"{numbers}: it assumes same-step autoreset, and counts each reset as a step."

    @case
    def step_off(self, numbers: str, is_short: bool) -> str:
        return f"{numbers}: it counts one step too {'few' if is_short else 'many'}."

    @case
    def own_numbers(self, numbers: str) -> str:
        return f"{numbers}: it does not log the sum of the steps that it returns."

    @case
    def with_zeros(self, numbers: str) -> str:
        return f"{numbers}: its mean has a 0 for each env whose episode goes on."

    @case
    def no_cause(self, numbers: str) -> str:
        return f"{numbers}. No cause was found."


def _describe(reward: float, steps: float | None) -> str:
    length = "" if steps is None else f" in {plural(steps, 'step')}"
    return f"return {amount_of(reward)}{length}"


def _first_difference(name: str, values: list[float], recorded: list[float]) -> str:
    pairs = list(zip(values, recorded, strict=False))
    index = next((at for at, pair in enumerate(pairs) if not logged_values.is_close(*pair)), 0)
    logged, own = map(amount_of, pairs[index])
    return f"{name} has {logged} at point {index + 1}, where the record has {own}"


def _both_numbers(logger: str, pair: Pair) -> str:
    logged, recorded = pair.logged, pair.recorded
    if pair.has_same_return:
        values = f"{plural(logged.length or 0, 'step')}", f"{recorded.steps}"
    elif not pair.extra_steps:
        values = f"return {amount_of(logged.value)}", amount_of(recorded.reward)
    else:
        values = (
            _describe(logged.value, logged.length),
            f"{amount_of(recorded.reward)} in {recorded.steps}",
        )
    return f"{logger} logged {values[0]} for episode {pair.number}, which had {values[1]}"


def _wrappers_behind(comparison: Comparison, pair: Pair) -> dict[Trait, list[Wrapper]]:
    """Those between the logger and the record that can account for this difference."""
    at_work: dict[Trait, bool] = {
        "ends": pair.follows_unlogged_end,
        "repeats": pair.extra_steps != 0,
        "rewards": not pair.has_same_return,
        "starts": pair.extra_steps > 0,
    }
    found: dict[Trait, list[Wrapper]] = {}
    for trait, is_at_work in at_work.items():
        own = [each for each in comparison.log.between if trait in each.traits]
        if is_at_work and own and len(found) < _MOST_CAUSES:
            found[trait] = own
    return found


def _after_which_end(endings: set[int]) -> str:
    if endings == {flags.TRUNCATED}:
        return " after a truncated episode"
    if endings == {flags.TERMINATED}:
        return " after a terminated episode"
    return " at a reset in mid-episode" if endings == {0} else ""

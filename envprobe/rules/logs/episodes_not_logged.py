"""The rule episodes-not-logged."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import TYPE_CHECKING

from envprobe import frameworks
from envprobe.model import flags
from envprobe.model.episode_notes import EpisodeLog
from envprobe.model.paths import Site
from envprobe.model.trace import LOGGED_RETURN
from envprobe.model.words import plural
from envprobe.rules.rule import Fault, Rule, case
from envprobe.rules.support import logged_scalars, logged_values
from envprobe.rules.support.logged_scalars import Scalar

if TYPE_CHECKING:
    from envprobe.analysis.analyser import Analysis

_FIX_FOR_FINAL_INFO = 'Log infos["episode"]["r"] for each env where infos["_episode"] is set.'


class EpisodesNotLogged(Rule):
    """Looks for episodes that no info told of, and for scalars that leave some out."""

    name = "episodes-not-logged"
    severity = "warning"
    title = "Episodes ended, and the logger got none or only some of them"
    detection = (
        'SB3\'s logger gets no `info["episode"]` from an env, as on a hand-built vector env with '
        "no Monitor. Or a wrapper gives that info at some ends only, as inside a `TimeLimit`; a "
        "life wrapper passes. Or the values of a TensorBoard scalar are the returns of only some "
        "episodes: one of each vector step, those with one done flag, or those of the first env. "
        'Or a loop logs from a `"final_info"` that its vector env does not give.'
    )
    effect = "The reward curve is missing, or shows only a part of the episodes."
    fix = "Log every episode: for each env that ended in a step, and on either done flag."
    needs_complete_record = True

    def on_trace(self, analysis: Analysis) -> Iterator[Fault]:
        episodes = analysis.timeline.totals.episodes
        for log in analysis.run.logs:
            if log.kind == "final_info" and episodes:
                fault = self.no_final_info(episodes).with_fix(_FIX_FOR_FINAL_INFO)
                yield fault.at(Site(log.file, log.line))
        for log in () if logged_values.has_vector_log(analysis.run) else analysis.run.logs:
            if log.kind == "trainer":
                yield from self._without_infos(log, analysis)
            elif log.kind == "info":
                yield from self._at_some_ends(log, analysis)
        faults = (
            fault.at(each.site)
            for each in logged_scalars.suspects(analysis)
            for fault in self._of_scalar(each)
        )
        yield from itertools.islice(faults, 1)

    def _of_scalar(self, scalar: Scalar) -> Iterator[Fault]:
        tag, points, episodes = scalar.log.name, len(scalar.values), scalar.episodes
        if groups := scalar.groups_with_one_point():
            yield self.one_point_of_several(tag, points, sum(map(len, groups)))
        if len(set(scalar.values)) == 1:  # equal values would fit any choice of episodes
            return
        terminated = [each for each in episodes if each.ending & flags.TERMINATED]
        truncated = [each for each in episodes if each.ending & flags.TRUNCATED]
        parts = {"those that are terminated": terminated, "those that are truncated": truncated}
        if scalar.slots and episodes:
            first = min(each.instance for each in episodes)
            parts["those of the first env"] = [each for each in episodes if each.instance == first]
        for which, part in parts.items():
            if scalar.equals([each.reward for each in part]):
                yield self.only_some(tag, len(part), len(episodes), which)

    def _without_infos(self, logger: EpisodeLog, analysis: Analysis) -> Iterator[Fault]:
        run, logged_kinds = analysis.run, logged_values.kinds_that_log(analysis.run)
        has_means = any(LOGGED_RETURN in record.reported for record in run.iterations)
        ended = missed = 0
        for index, history in analysis.history.instances.items():
            kind = run.instances[index].env_type
            episodes = sum(
                bool(each.ending)
                and each.is_training
                and run.iterations[each.iteration - 1].seconds is not None
                for each in history.played
            )
            ended += episodes
            # The infos of a batched env's lanes are not read, so only the logger can show them.
            is_read = run.env_types[kind].autoreset is None
            if kind not in logged_kinds and (is_read or not has_means):
                missed += episodes
        if missed and (missed < ended or not has_means):
            framework = frameworks.named(run.trainer.framework)
            advice = framework.advice.get(self.name) if framework else None
            fault = self.no_monitor(logger.name, ended, ended - missed)
            fault = fault.with_fix(advice.fix if advice else self.fix)
            yield fault.at(Site(logger.file, logger.line))

    def _at_some_ends(self, log: EpisodeLog, analysis: Analysis) -> Iterator[Fault]:
        history = analysis.history.instances.get(log.instance or 0)
        if history is None or not logged_values.can_be_compared(history):
            return
        ended = dict(enumerate((each for each in history.played if each.ending), 1))
        missed = [ended[number] for number in log.missed if number in ended]
        # A life wrapper, or an env of several rounds, makes several episodes of each logged one.
        spans_episodes = any("ends" in each.traits for each in log.between) or any(
            (entry.length or 0) > ended[entry.episode].steps
            for entry in log.entries
            if entry.episode in ended and entry.episode - 1 in log.missed
        )
        if not missed or spans_episodes:
            return
        counts = len(log.entries), len(log.entries) + len(missed)
        cutters = [each for each in log.between if "cuts" in each.traits]
        if cutters and log.is_wrapper:
            cutter = cutters[0]
            fault = self.cut_from_outside(log.name, *counts, cutter.name).during(log.instance)
            fault = fault.with_fix(f"Put {log.name} outside {cutter.name}.")
            yield fault.at(Site(cutter.file, cutter.line))
        elif log.entries:
            only_truncated = all(each.ending == flags.TRUNCATED for each in missed)
            fault = self.some_ends(log.name, *counts, only_truncated)
            yield fault.at(Site(log.file, log.line)).during(log.instance)

    @case
    def no_monitor(self, logger: str, ended: int, logged: int) -> str:
        which = "some of the envs have" if logged else "this vector env has"
        return (
            f"{plural(ended, 'episode')} ended, and {logger} got {logged or 'none'}: {which} no "
            "Monitor."
        )

    @case
    def no_final_info(self, episodes: int) -> str:
        return (
            f'{plural(episodes, "episode")} ended, and this line waits for a "final_info", which '
            "a vector env with next-step autoreset never gives."
        )

    @case
    def some_ends(self, logger: str, logged: int, ended: int, only_truncated: bool) -> str:
        reason = " It leaves out those that are truncated." if only_truncated else ""
        return f'{logger} gave info["episode"] for {logged} of {ended} episodes.{reason}'

    @case
    def cut_from_outside(self, logger: str, logged: int, ended: int, wrapper: str) -> str:
        return (
            f"{logger} logged {logged} of {plural(ended, 'episode')}: it is inside {wrapper}, and "
            "does not see the ends that this makes."
        )

    @case
    def only_some(self, tag: str, points: int, episodes: int, which: str) -> str:
        return f'The scalar "{tag}" has {points} of {episodes} episodes: only {which}.'

    @case
    def one_point_of_several(self, tag: str, points: int, episodes: int) -> str:
        return (
            f'The scalar "{tag}" has {points} points for {episodes} episodes: of those that end in '
            "the same step, only one is logged."
        )

"""Answers the audit's questions about a torch learner, by the gradients of its rows."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from envprobe.audit import gradients, inputs, naming
from envprobe.audit.learner import Acting, Batch, Effect, Learner, RewardReach
from envprobe.model.audit import CannotCheck, Ending, Trial
from envprobe.model.paths import Site

_NONE: frozenset[int] = frozenset()
_NEAR = 3  # steps after a changed one that may follow it, rightly or not


@dataclass(frozen=True)
class _Change:
    """What one rerun changes."""

    rewards: frozenset[int] = _NONE
    values: frozenset[int] = _NONE  # the observations that the networks value otherwise
    layers: frozenset[int] | None = None  # in which they do; None for all
    flags: frozenset[int] = _NONE
    all_estimates: bool = False


@dataclass(frozen=True)
class _View:
    """The rows that show what the targets depend on."""

    rows: np.ndarray  # a mask over the trained rows
    follows_rewards: bool


class NetworkLearner(Learner):
    """A row's gradient changes when its target does, whatever store the data has passed."""

    estimate = "the network's value"

    @functools.cached_property
    def _names(self) -> naming.Names:
        if not gradients.are_same(self.baseline, self.rerun(Trial())):
            raise CannotCheck(
                "Two reruns with the same seeds and actions differ. Something draws on the clock, "
                "the system's randomness or threads."
            )
        names = naming.by_values(self.baseline) or naming.by_marks(
            self.baseline, lambda marked: self.rerun(Trial(observations=marked))
        )
        if all(rows.max() == naming.UNKNOWN for rows in names):
            raise CannotCheck("No input of a network could be traced to an observation.")
        return names

    @functools.cached_property
    def _rows(self) -> gradients.TrainedRows:
        return gradients.TrainedRows(self.baseline, self._names)

    @functools.cached_property
    def _known_differences(self) -> dict[_Change, np.ndarray]:
        return {}

    def _differences(self, change: _Change) -> np.ndarray:
        if change not in self._known_differences:
            trial = Trial(
                rewards=change.rewards,
                flags=change.flags,
                shifted_rows=self._rows_to_shift(change),
                shifts_estimates=change.all_estimates,
            )
            self._known_differences[change] = self._rows.differences(self.rerun(trial))
        return self._known_differences[change]

    def _rows_to_shift(self, change: _Change) -> dict[int, list[int]]:
        is_changed = np.zeros(len(self.steps.results) + 1, bool)  # the last is for UNKNOWN
        is_changed[list(change.values)] = True
        return {
            index: rows
            for index, (call, names) in enumerate(
                zip(self.baseline.calls, self._names, strict=True)
            )
            if change.layers is None or call.layer in change.layers
            if (rows := np.flatnonzero(is_changed[names]).tolist())
        }

    def _effect(self, change: _Change, steps: Iterable[int]) -> Effect:
        steps = list(steps)
        if not self.learnt_from(steps).shown:  # no rerun could show anything
            return Effect()
        return self._rows.effect(self._differences(change), self._view.rows, steps)

    # Which rows can be trusted.

    @functools.cached_property
    def _view(self) -> _View:
        """The layers that follow a step's reward, or else its next value, and no other step's.

        Priorities of a replay tie all later updates together, but not the first.
        """
        rows, middles = self._rows, self.steps.middles
        usable = rows.is_named & ~rows.is_masked
        if not np.isin(rows.name[usable], list(self._around_middles)).any():
            raise CannotCheck(
                "No step from the middle of an episode was learnt from. The audit needs episodes "
                "of four steps or more."
            )
        for scope in (usable, usable & (rows.update == rows.update[usable].min())):
            for by_rewards in (True, False):
                candidates = self._independent(scope, by_rewards)
                change = self._middle_rewards if by_rewards else self._later_values(None)
                steps = self._around_middles if by_rewards else middles
                layers = [
                    layer
                    for layer in np.unique(rows.layer[candidates])
                    if rows.effect(
                        self._differences(change), candidates & (rows.layer == layer), steps
                    ).shown
                ]
                if layers:
                    return _View(candidates & np.isin(rows.layer, layers), by_rewards)
        raise CannotCheck(
            "No step's update follows its own reward or next observation alone. The loss may "
            "ignore them, or mix all steps in a way that the audit cannot undo."
        )

    @functools.cached_property
    def _around_middles(self) -> frozenset[int]:
        middles = self.steps.middles
        return self.steps.after(middles).union(
            middles, map(self.steps.previous.__getitem__, middles)
        )

    @property
    def _middle_rewards(self) -> _Change:
        return _Change(rewards=self.steps.after(self.steps.middles))

    def _later_values(self, layers: frozenset[int] | None) -> _Change:
        return _Change(values=_NONE.union(*self.steps.middles.values()), layers=layers)

    def _independent(self, scope: np.ndarray, with_reward: bool) -> np.ndarray:
        """The rows of the layers in which changing one early step leaves later ones alone."""
        rows, results = self._rows, self.steps.results
        first_update = scope & (rows.update == rows.update[scope].min())
        early = int(rows.name[first_update].min())
        rewards = self.steps.after([early]) if with_reward else _NONE
        differences = self._differences(_Change(rewards, frozenset([early])))
        has_moved = (differences != 0).any(1)  # NaN too: another sample was drawn
        later = [
            index
            for index, result in enumerate(results)
            if index > early
            and (result.env, result.episode) != (results[early].env, results[early].episode)
        ]
        own_episode = next(each for each in self.steps.episodes if early in each)
        later += own_episode[own_episode.index(early) + _NEAR :]
        witnesses = scope & np.isin(rows.name, later)
        independent = scope.copy()
        for layer in np.unique(rows.layer[scope]):
            in_layer = rows.layer == layer
            for group in (witnesses & in_layer, witnesses & in_layer & first_update):
                if group.any() and has_moved[group].mean() > 1 / 2:
                    independent &= ~in_layer
        return independent

    @functools.cached_property
    def _value_layers(self) -> frozenset[int] | None:
        """The layers that are read, and their copies in target networks.

        A network that only makes a reward, as for curiosity, rightly sees a final observation.
        None if the targets come from some other network.
        """
        networks = self.baseline.networks
        read = set().union(*(networks[n] for n in np.unique(self._rows.layer[self._view.rows])))
        layers = frozenset(layer for layer, seen_in in networks.items() if seen_in & read)
        pairs = zip(self.baseline.calls, self._names, strict=True)
        if {call.layer for call, names in pairs if names.max() != naming.UNKNOWN} <= layers:
            return None
        return (
            layers if self._effect(self._later_values(layers), self.steps.middles).shown else None
        )

    def _next_steps(self, steps: Iterable[int]) -> _Change:
        """Another reward and another value for each of these steps."""
        values = frozenset(steps)
        rewards = self.steps.after(values) if self._view.follows_rewards else _NONE
        return _Change(rewards, values, self._value_layers)

    # The questions.

    def learnt_from(self, steps: Iterable[int]) -> Effect:
        tested = frozenset(steps)
        return Effect(tested, tested.intersection(self._rows.name[self._view.rows].tolist()))

    def bootstraps(self) -> Effect:
        return self._effect(self._later_values(self._value_layers), self.steps.middles)

    def follows_final_observation(self, ending: Ending) -> Effect:
        change = _Change(values=frozenset(self.steps.finals), layers=self._value_layers)
        return self._effect(change, self.steps.last(ending))

    def follows_next_episode(self) -> Effect:
        steps = self.steps
        with_next = [last for last in steps.all_last if steps.next_first(last) is not None]
        trained = self.learnt_from([*with_next, *steps.after(with_next)]).shown
        # A loss over a whole episode ties its last step to its first, which must stay as it is.
        lasts = steps.apart(
            last for last in with_next if last in trained or steps.following[last] in trained
        )
        finals = steps.after(lasts)
        return self._effect(self._next_steps(steps.after(finals)), [*lasts, *finals])

    def follows_next_step(self, steps: Iterable[int]) -> Effect:
        steps = list(steps)
        return self._effect(self._next_steps(self.steps.after(steps)), steps)

    def follows_flags(self, ending: Ending) -> Effect:
        lasts = self.steps.last(ending)
        return self._effect(_Change(flags=self.steps.after(lasts)), lasts)

    def flags_add_estimate(self, ending: Ending) -> bool:
        lasts = self.steps.last(ending)
        flags = self.steps.after(lasts)
        both = self._differences(_Change(flags=flags, all_estimates=True))
        apart = self._differences(_Change(flags=flags)) + self._differences(
            _Change(all_estimates=True)
        )
        return self._rows.effect(both - apart, self._view.rows, lasts).is_usual

    def reward_reach(self) -> RewardReach | None:
        if not self._view.follows_rewards:
            return None
        steps, middles = self.steps, self.steps.middles
        finals = steps.after(steps.all_last)
        last_rewards = _Change(rewards=finals)
        return RewardReach(
            own_step=self._effect(self._middle_rewards, middles),
            step_before=self._effect(
                self._middle_rewards, map(steps.previous.__getitem__, middles)
            ),
            step_after=self._effect(self._middle_rewards, steps.after(middles)),
            last_step=self._effect(last_rewards, steps.all_last),
            beyond_last_step=self._effect(last_rewards, finals | steps.after(finals)),
        )

    def acting(self) -> Acting:
        return inputs.acting(self.baseline, self._names, self.steps)

    def narrowest_batch(self) -> Batch | None:
        return inputs.narrowest_batch(self.baseline, self._names, self.steps)

    def sees_time(self) -> bool:
        """The script may add the time to what the env gives."""
        by_layer = inputs.rows_by_layer(self.baseline, self._names)
        return super().sees_time() or any(map(self.steps.show_time, by_layer))

    def site_of_estimate(self, observation: int) -> Site:
        pairs = zip(self.baseline.calls, self._names, strict=True)
        calls = [call for call, names in pairs if observation in names]
        estimates = [call for call in calls if call.gradients is None] or calls
        return estimates[-1].site if estimates else self.baseline.step_site

    def site_of_acting(self, step: int) -> Site:
        return self.baseline.calls[
            self.steps.results[self.steps.following[step]].calls_before - 1
        ].site

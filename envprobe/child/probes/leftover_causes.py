"""Further experiments on a used copy that differs from a new one. Each runs when a rule asks."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import numbers
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from types import FrameType

import numpy as np

from envprobe.child.probes import attributes, entropy, profiling
from envprobe.child.probes.attributes import Attribute
from envprobe.child.probes.copies import CopyMaker, EnvCopy, EnvFailed
from envprobe.child.probes.playthrough import Playthrough
from envprobe.child.probes.trials import Episode, History
from envprobe.families.support import objects
from envprobe.families.support.results import Unreadable
from envprobe.rules.support import contents

_MOST_IDLE_RESETS = 2000
_IDLE_HISTORIES = 5  # a random leftover may be the same in a few by chance
_MOST_LEFT_OUT = 30  # attributes, one after another, to see which are needed
_MOST_WATCHED = 8
_WATCHED_EPISODES = 40
_COMPARED_DRAWS = 3  # a level that rises by chance is the same on a new copy only once
_WATCHED_STEPS_PER_STEP = 6  # of the longest episode that the search could afford
_FEWEST_WATCHED_EPISODES = 8
_LONG_LIFE_STEPS = 400
_FEW_STEPS = 8
_MOST_LIVES = 40
_LONGEST_LIFE = 2000


@dataclass
class Course:
    """How one attribute changed while a new copy played some episodes."""

    at_starts: list[float] = field(default_factory=list)  # after each reset, if it is a number
    is_number: bool = True  # or an array of them; a bool is none
    steps: int = 0  # that did not end an episode
    changes_in_steps: int = 0  # in those
    changes_in_resets: int = 0
    changes_in_last_steps: int = 0


@dataclass
class Cause:
    """`use` is what was played between the two episodes, or else a copy that was used for long."""

    maker: CopyMaker
    episode: Episode
    fresh: Playthrough
    used: Playthrough
    use: History | EnvCopy
    resets: int  # before the used copy's episode
    affordable_steps: int

    @property
    def took_long_use(self) -> bool:
        """True if no short history has shown the difference."""
        return isinstance(self.use, EnvCopy)

    @functools.cached_property
    def kept(self) -> list[str]:
        """The labels of the attributes that differ after the same reset."""
        return attributes.differing(self.fresh.starts[0].values, self.used.starts[0].values)

    @functools.cached_property
    def at_fault(self) -> dict[str, Attribute]:
        """The few attributes whose values from a new copy remove the difference."""
        with self.maker.fresh() as new:
            places = attributes.find_all(new.env, with_holders=True)
        labels = [label for label, place in places.items() if self._may_be_at_fault(label, place)]
        labels += [label for label in self.kept if label not in places]
        found = self._restoring(labels)
        for label in list(found)[:_MOST_LEFT_OUT]:
            if len(found) > 1:
                found = self._restoring([each for each in found if each != label]) or found
        return found

    @functools.cached_property
    def follows_from_resets(self) -> bool:
        """True if so many resets make a new copy differ in the same way, whatever their seeds."""
        numbers = range(1, _IDLE_HISTORIES + 1)
        return all(self._after_idle_resets(number) == self.used for number in numbers)

    @functools.cached_property
    def is_drawn_by_some_resets(self) -> bool:
        """True if the resets that change an attribute at fault give a new copy the same value."""
        if not self.at_fault:
            return False
        resets = min(_WATCHED_EPISODES, self.affordable_steps)
        with self.maker.fresh() as copy:
            values = [self._after_reset(copy, seed) for seed in range(resets)]
        seeds = [seed for seed in range(1, len(values)) if values[seed] != values[seed - 1]]
        for seed in seeds[:_COMPARED_DRAWS]:
            with self.maker.fresh() as new:
                if self._after_reset(new, seed) != values[seed]:
                    return False
        return bool(seeds)

    @functools.cached_property
    def size(self) -> float:
        """How far apart the numbers are, in the call in which the two first differ."""
        step = self.fresh.difference(self.used).step
        episode = dataclasses.replace(self.episode, most_steps=step)
        with self.maker.fresh() as new:
            expected = episode.numbers(new, first_step=step)
        with self._used_copy() as copy:
            return contents.distance(episode.numbers(copy, first_step=step), expected)

    @functools.cached_property
    def courses(self) -> list[Course]:
        """Those of the attributes at fault."""
        courses = {label: Course() for label in list(self.at_fault)[:_MOST_WATCHED]}
        total = _WATCHED_STEPS_PER_STEP * self.affordable_steps
        history = History(0, _WATCHED_EPISODES, total // _FEWEST_WATCHED_EPISODES)
        with self.maker.fresh() as copy:
            latest: dict[str, Hashable] = {}
            places: dict[str, Attribute] = {}
            for calls, _ in enumerate(history.calls(copy)):
                if copy.steps <= 1:  # the first step may create an attribute
                    places = attributes.find_all(copy.env, with_holders=True)
                for label, course in courses.items():
                    value = places[label].value_or_none if label in places else None
                    frozen = attributes.frozen(value)
                    _add_to(course, copy, value, has_changed=frozen != latest.get(label, frozen))
                    latest[label] = frozen
                if calls >= total:
                    break
        return list(courses.values())

    @functools.cached_property
    def weights_of_last_episode(self) -> tuple[float, float]:
        """How much the episode before matters: on a new copy, and after a long life."""
        return self._weight_of_last_episode(0), self._weight_of_last_episode(_LONG_LIFE_STEPS)

    @functools.cached_property
    def goes_on_with_inner_game(self) -> bool:
        """True if a wrapper's reset leaves the inner env running, until that has ended."""
        with self._used_copy() as copy:
            if len(objects.layers_of(copy.env)) == 1 or _reset_reaches_root(
                copy, self.episode.seed
            ):
                return False
            for life in range(_MOST_LIVES):
                History(life, 1, _LONGEST_LIFE).play(copy)
                if not copy.ending:
                    return False
                if _reset_reaches_root(copy, life):
                    return True
        return False

    def _may_be_at_fault(self, label: str, place: Attribute) -> bool:
        """What a new copy holds as None, say, may have become an object with attributes."""
        if place.is_holder:
            return False
        return any(
            each == label or each.startswith((f"{label}.", f"{label}[")) for each in self.kept
        )

    @contextlib.contextmanager
    def _used_copy(self) -> Iterator[EnvCopy]:
        if isinstance(self.use, EnvCopy):
            yield self.use
            return
        with self.maker.fresh() as copy:
            self.episode.results(copy)
            self.use.play(copy)
            yield copy

    def _restoring(self, labels: list[str]) -> dict[str, Attribute]:
        """The used copy's attributes of these labels, if restoring them makes it play as new."""
        with self.maker.fresh() as new, self._used_copy() as copy:
            places = attributes.find_all(copy.env, with_holders=True)
            chosen = {label: places[label] for label in labels if label in places}
            new_places = attributes.find_all(new.env, with_holders=True)
            with (
                contextlib.suppress(EnvFailed, Unreadable),
                attributes.replaced(chosen, new_places),
            ):
                if chosen and self.episode.playthrough(copy) == self.fresh:
                    return chosen
        return {}

    def _after_reset(self, copy: EnvCopy, seed: int) -> dict[str, Hashable]:
        """The values of the attributes at fault."""
        entropy.fix(seed)
        copy.reset(seed)
        values = attributes.StateSnapshot(copy.env).values
        return {label: values.get(label) for label in self.at_fault}

    def _after_idle_resets(self, number: int) -> Playthrough:
        with self.maker.fresh() as copy:
            History(-number, min(self.resets, _MOST_IDLE_RESETS), 0).play(copy)
            return self.episode.playthrough(copy)

    def _weight_of_last_episode(self, life_steps: int) -> float:
        rows = []
        for number in (1, 2):
            with self.maker.fresh() as copy:
                steps = episodes = 0
                while steps < life_steps:
                    episodes += 1
                    History(2 + episodes, 1, life_steps - steps).play(copy)
                    steps += copy.steps
                History(number, 1, number * _FEW_STEPS).play(copy)
                rows.append(Episode(self.episode.seed, _FEW_STEPS).numbers(copy))
        return contents.distance(*rows)


def _add_to(course: Course, copy: EnvCopy, value: object, has_changed: bool) -> None:
    is_array = isinstance(value, np.ndarray) and value.dtype.kind in "iuf"
    if not is_array and (not isinstance(value, numbers.Real) or isinstance(value, bool)):
        course.is_number = False
    if copy.steps == 0:
        course.changes_in_resets += has_changed
        course.at_starts.append(float(contents.numbers_in(value).sum()))
    elif copy.ending or copy.is_stuck:
        course.changes_in_last_steps += has_changed
    else:
        course.steps += 1
        course.changes_in_steps += has_changed


def _reset_reaches_root(copy: EnvCopy, seed: int) -> bool:
    root, calls = objects.root_of(copy.env), []

    def on_event(frame: FrameType, event: str, _: object) -> None:
        if event == "call" and frame.f_code.co_name == "reset":
            calls.append(profiling.is_method_of(frame, root))

    with profiling.calls_shown_to(on_event):
        copy.reset(seed)
    return any(calls)

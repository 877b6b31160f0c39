"""Reads `info["episode"]`: from a single env's last steps, and from wrappers of vector envs."""

from __future__ import annotations

import weakref
from collections.abc import Iterator
from types import FrameType, FunctionType

from envprobe.child.episodes import wrappers
from envprobe.child.episodes.guard import guarded
from envprobe.families.support import objects
from envprobe.families.support.results import MAPPINGS, Outcome, Value
from envprobe.model import flags, messages
from envprobe.model.episode_notes import EpisodeLog, LoggedValue
from envprobe.recording import lifetimes, log_entries, session, watch
from envprobe.recording.calls import Arguments, Keywords, Method
from envprobe.recording.instances import TrackedEnv

_SLOTS = 4  # of a vector env, whose entries are kept
_MOST_ENTRIES = 100  # of one vector env
_MOST_STEPS = 20_000  # likewise

_tokens: weakref.WeakKeyDictionary[TrackedEnv, int] = weakref.WeakKeyDictionary()


def read_last_step(env: object, instance: TrackedEnv, outcome: Outcome) -> None:
    """Note what a single env's info says of the episode that has ended."""
    statistics = outcome.info.get(wrappers.KEY) if isinstance(outcome.info, MAPPINGS) else None
    entry = log_entries.entry_of(statistics, instance.endings_shown)
    layers = objects.layers_of(env)
    logs = [wrappers.logs_episodes(type(layer)) for layer in layers]
    if not (any(logs) or entry):  # the program may also play the env without its wrappers
        return
    if instance not in _tokens:
        # An outer layer overwrites what an inner one has logged.
        _tokens[instance] = _announce(layers, logs.index(True) if any(logs) else None, instance)
    if entry is None:
        session.require().send(messages.EpisodeMissed(_tokens[instance], instance.endings_shown))
    else:
        log_entries.add(_tokens[instance], entry)


def _announce(layers: list[object], depth: int | None, instance: TrackedEnv) -> int:
    """With no `depth`, the code does not show which layer logs, so any may lie above it."""
    logger = type(layers[-1 if depth is None else depth])
    log = EpisodeLog("info", logger.__name__, *wrappers.site_of(logger), instance=instance.number)
    log.is_wrapper = depth is not None and depth < len(layers) - 1
    log.between = wrappers.describe(layers[:-1] if depth is None else layers[:depth])
    if log.is_wrapper:  # it may log the steps that it repeats
        log.between += [
            each for each in wrappers.describe([layers[depth or 0]]) if "repeats" in each.traits
        ]
    return log_entries.announce(log)


def follow_vector_wrapper(layers: list[object]) -> None:
    """Begin to read the outermost of a vector env's wrappers that logs."""
    for depth, layer in enumerate(layers):
        cls = type(layer)
        if wrappers.logs_episodes(cls) and (method := wrappers.step_method(cls)):
            _watch_of(method, cls).follow(layer, layers[depth + 1 :])
            return


def _watch_of(method: FunctionType, cls: type) -> _VectorWatch:
    existing = watch.around(method.__code__)
    if isinstance(existing, _VectorWatch):
        return existing
    new = _VectorWatch(cls)
    if existing is None:  # else the recorder needs the method for itself
        new.put_around(method)
    return new


class _VectorWatch(watch.Watch):
    """The watch on a wrapper's step. It comes off once all of its wrappers have shown enough."""

    __slots__ = ("_readers",)

    def __init__(self, owner: type) -> None:
        super().__init__(flags.STEP, owner, self._begin)
        self._readers: dict[int, _VectorReader] = {}

    def follow(self, wrapper: object, layers: list[object]) -> None:
        cls, between = type(wrapper), wrappers.describe(layers)
        site = wrappers.site_of(cls)
        slots = min(int(objects.attribute(wrapper, "num_envs") or 1), _SLOTS)
        logs = [
            EpisodeLog("vector", cls.__name__, *site, slot=slot, between=between)
            for slot in range(slots)
        ]
        self._readers[id(wrapper)] = _VectorReader([log_entries.announce(log) for log in logs])
        lifetimes.remove_when_gone(wrapper, self._readers)

    def _begin(
        self,
        watch: watch.Watch,
        original: Method,
        env: object,
        args: Arguments,
        kwargs: Keywords,
        frame: FrameType | None,
    ) -> _VectorReader | None:
        reader = self._readers.get(id(env))
        if reader is not None and reader.has_enough:
            del self._readers[id(env)]
            self._come_off_if_idle()
        return reader

    def _come_off_if_idle(self) -> None:
        if not self._readers and isinstance(function := self.function(), FunctionType):
            watch.take_off(function)


class _VectorReader:
    """Gets the results of one wrapper's steps."""

    def __init__(self, tokens: list[int]) -> None:
        self._tokens = tokens  # by slot
        self._steps = self._entries = 0

    @property
    def has_enough(self) -> bool:
        return self._steps >= _MOST_STEPS or self._entries >= _MOST_ENTRIES

    def raised(self) -> None:
        """Nothing was logged."""

    @guarded
    def returned(self, result: Value) -> None:
        self._steps += 1
        for slot, entry in _entries_in(result[-1], len(self._tokens)):
            if entry is not None:
                self._entries += 1
                log_entries.add(self._tokens[slot], entry)


def _entries_in(infos: Value, slots: int) -> Iterator[tuple[int, LoggedValue | None]]:
    """The infos are a list by slot, or a dict of arrays with a mask for each key."""
    if isinstance(infos, (list, tuple)):
        for slot, info in enumerate(infos[:slots]):
            if wrappers.KEY in info:
                yield slot, log_entries.entry_of(info[wrappers.KEY])
    elif isinstance(infos, MAPPINGS) and f"_{wrappers.KEY}" in infos:
        arrays = infos[wrappers.KEY]
        for slot in range(slots):
            if infos[f"_{wrappers.KEY}"][slot]:
                statistics = {key: arrays[key][slot] for key in ("r", "l") if key in arrays}
                yield slot, log_entries.entry_of(statistics)

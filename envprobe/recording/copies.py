"""Records the short-lived copies of an env that a tree search or a planner steps.

Getting to know an instance costs far more than copying a small env. So once one copy has shown how
its steps go, each further one with the same layers takes the fast path from its first step.
"""

from __future__ import annotations

import weakref
from typing import NamedTuple

from envprobe.families.support import objects
from envprobe.model import flags
from envprobe.recording import activity, announcements, instances, lifetimes, session
from envprobe.recording.calls import MUTED, Call, Method
from envprobe.recording.entries import Entry, Reader
from envprobe.recording.fast_calls import NO_PHASE, FastCalls
from envprobe.recording.instances import BY_OBJECT, COPIES, TrackedEnv
from envprobe.recording.log import HEAD_NUMBER_LIMIT, LOG
from envprobe.runfolder import layout
from envprobe.runfolder.layout import PHASE_IN_HEAD, STEPPED_PHASE

_NUMBERS_AT_ONCE = 1000
_NO_CALLS = Entry.no_calls
_STEP_HEAD = layout.head(number=0, phase=0, bits=flags.STEP)


class Layer(NamedTuple):
    """A layer of an env, with what its entry for the fast path holds."""

    env: object
    entries: dict[int, Entry]  # of the method's watch
    original: Method | None
    shortcut: Reader


def can_be_prototype(call: Call, layers: list[Layer]) -> bool:
    """True for a step of what seems to be one of many, if its layers can be found in the others."""
    instance = call.instance
    if call.kind != flags.STEP or (instance.was_reset and not instance.history.are_short_lived):
        return False
    if type(call.env) in PROTOTYPES or not instance.is_sure or instance.adapter_classes:
        return False
    if not layers or not session.require().supervised:
        return False
    found = objects.layers_of(call.env)
    is_found = all(any(layer.env is each for each in found) for layer in layers)
    return is_found and all(map(lifetimes.allows_reference, found))


def prototype_for_reset(env: object) -> Prototype | None:
    """The prototype for a new env whose first call is a reset, if such envs come and go.

    A trainer's own new env is not taken for one, since it may belong to another runner.
    """
    prototype = PROTOTYPES.get(type(env))
    if prototype is None or session.require().has_trainer:
        return None
    return prototype if prototype.instance.history.are_short_lived else None


class Prototype:
    """What the copies of one env have in common."""

    def __init__(self, call: Call, layers: list[Layer]) -> None:
        self.instance = call.instance
        found = objects.layers_of(call.env)
        depths = {id(each): depth for depth, each in enumerate(found)}
        self._classes = list(map(type, found))
        self._own_depths = [
            depth for depth, each in enumerate(found) if instances.known(each) is call.instance
        ]
        self._has_wrappers = len(self._own_depths) > 1
        self._steps = [(depths[id(each.env)], each._replace(env=None)) for each in layers]
        _, self.entries, self._original, self._shortcut = layers[0]
        # Such a step is no new object's first, and only the slow path can tell.
        self.steps_in_constructor = call.instance.history.calls_in_constructor
        # Announced and unused, in descending order. `pop` is atomic even without a GIL.
        self._numbers: list[int] = []

    def enter(self, env: object) -> Entry | None:
        """Make a new object an instance, and return its entry for the fast path."""
        key = id(env)
        if key in BY_OBJECT or key in COPIES or MUTED.get():
            return None
        if self._has_wrappers:
            return self._enter_layers(env)
        # Filled in here, since a call of its constructor shows in the time that a copy takes.
        entry = object.__new__(Entry)
        entry.reference = reference = _CopyReference(env, _on_collected)
        reference.key, reference.tables = key, (self.entries, COPIES)
        entry.calls = COPIES[key] = _CopyCalls(self, self._next_number(env))
        entry.original, entry.shortcut, entry.next = self._original, self._shortcut, entry
        entry.outer_calls = _NO_CALLS
        self.entries[key] = entry
        return entry

    def _enter_layers(self, env: object) -> Entry | None:
        layers = objects.layers_of(env)
        # A new wrapper may hold another kind of env, or one that is an instance already.
        if list(map(type, layers)) != self._classes or instances.known(layers[-1]):
            return None
        calls = _CopyCalls(self, self._next_number(env))
        for depth in self._own_depths:
            instances.remember(layers[depth], calls.instance)
        for index, (depth, (_, entries, original, shortcut)) in enumerate(self._steps):
            reference = lifetimes.remove_when_gone(layers[depth], entries)
            entries[id(layers[depth])] = Entry(reference, calls, original, shortcut, index > 0)
        return self.entries[id(env)]

    def _next_number(self, env: object) -> int:
        try:
            return self._numbers.pop()
        except IndexError:
            first = instances.reserve_numbers(_NUMBERS_AT_ONCE)
        announcements.announce_copies(env, first, _NUMBERS_AT_ONCE, self.instance.family)
        activity.count_call()
        self._numbers = list(range(first + _NUMBERS_AT_ONCE - 1, first, -1))
        return first


PROTOTYPES: dict[type, Prototype] = {}  # by the class of the outermost layer that is watched


class _CopyCalls(FastCalls):
    """The steps of one copy. Most copies never need a TrackedEnv, so it is made on demand."""

    __slots__ = ("_instance", "_prototype")
    kind = flags.STEP
    origin = 0
    awaited = None

    def __init__(self, prototype: Prototype, number: int) -> None:
        self._prototype, self.number = prototype, number
        self._instance: TrackedEnv | None = None
        self.active = self.shows_endings = False
        # In a phase that has had no step yet, the first write has to take the ordinary way.
        phase = LOG.phase_words[STEPPED_PHASE]
        self.phase = phase if number < HEAD_NUMBER_LIMIT else NO_PHASE
        self.head = _STEP_HEAD | number | phase << PHASE_IN_HEAD

    @property
    def instance(self) -> TrackedEnv:  # type: ignore[override]
        if self._instance is None:
            self._instance = self._prototype.instance.twin(self.number)
        return self._instance

    @property
    def agent_returns(self) -> dict[object, float]:  # type: ignore[override]
        return self.instance.agent_returns


class _CopyReference(weakref.ref[object]):
    __slots__ = ("key", "tables")
    key: int
    tables: tuple[dict[int, Entry], dict[int, FastCalls]]


def _on_collected(reference: _CopyReference) -> None:
    entries, copies = reference.tables
    if entry := entries.pop(reference.key, None):
        entry.retire()
    copies.pop(reference.key, None)

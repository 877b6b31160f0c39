"""Which instance an env object belongs to. Nothing is stored on the env, so it pickles as ever."""

from __future__ import annotations

import sys
import threading
import weakref
from collections import defaultdict
from typing import TYPE_CHECKING

from envprobe import families
from envprobe.families.family import Family
from envprobe.families.support import objects, results
from envprobe.families.support.results import Outcome, Unreadable
from envprobe.model import flags
from envprobe.recording import announcements, lifetimes

if TYPE_CHECKING:
    from envprobe.recording.calls import Call, CallReference
    from envprobe.recording.fast_calls import FastCalls
    from envprobe.recording.listeners import Inspector
    from envprobe.recording.proxy_envs import ProxyDetector

_GONE_IF_SHORT_LIVED = 20


class History:
    """What the instances with the same layers have shown so far."""

    def __init__(self) -> None:
        self.plain_steps = 0  # with plain flags and rewards, since their inspection
        self.repeats_steps = False  # some layer steps the one below it more than once
        self.calls_in_constructor = False
        self.is_proxy = False  # they forward their calls to another thread or process
        self._count = 0
        self._alive: dict[int, None] = {}

    def add(self, env: object) -> None:
        """Count a new instance."""
        self._count += 1
        self._alive[id(env)] = None
        lifetimes.remove_when_gone(env, self._alive)

    @property
    def are_short_lived(self) -> bool:
        """True if the program keeps making such envs and dropping them."""
        return self._count - len(self._alive) >= _GONE_IF_SHORT_LIVED


class TrackedEnv:
    """What the recorder knows about one instance.

    One with an env's base class is an env from the start. A plain object is a candidate, with
    `is_env` None, until its first step: identify.py then makes it an env, sure or not, or no env.
    """

    is_sure = False  # it is an env, and cannot be an agent or a controller
    was_called = False
    was_reset = False
    was_stepped_directly = False  # its first step came from no object that may be an env
    may_be_several = False  # it is a copy, and a later copy that gets its id will pass for it
    steps = 0
    step_id = 0  # of what its `step` was when last looked at: see assigned.py
    step_is_method = False  # then it can be looked at without running a property
    layers_announced = 0
    endings_shown = 0  # see endings.py
    agents_are_leaving = False  # they take turns, and their episode has ended
    async_call: CallReference | None = None  # the latest to begin
    inspector: Inspector | None = None
    proxy_detector: ProxyDetector | None = None
    # For sampling.py.
    wants_inspector = False  # from its next reset
    episode = 0  # the number of the running one, from 1
    has_new_step = True  # on the slow path, since its latest reset
    has_plain_results = True  # plain flags and rewards at every step, as the fast path needs

    # What is noted about a plain class until its first step.
    reset_returned_nothing = False
    suggested_family: Family | None = None  # by a reset's result; the first step may overrule it
    was_tried_inside_env = False

    adapter_classes: frozenset[type] = frozenset()  # its layers that stand for the env inside them
    # During a call on a plain object or an adapter: what it has done to the env inside it.
    inner_step: Call | None = None
    makes_own_calls = False
    merged_into: TrackedEnv | None = None  # the adapter that has taken its place

    def __init__(self, number: int, family: Family, history: History) -> None:
        self.number = number  # unique in this process
        self.family = family
        self.history = history
        # A plain class may be an agent or a scheduler: None until its first step shows.
        self.is_env: bool | None = None if family is families.PLAIN else True
        self.called_inside: dict[int, TrackedEnv] = {}  # until then, by their numbers
        self.fast_calls: dict[int, FastCalls] = {}  # by the kind of call
        self.agent_returns: dict[object, float] = {}  # of the running episode
        self._family_by_layer: dict[type, Family] = {}

    def twin(self, number: int) -> TrackedEnv:
        """The instance of a copy of this env, which has been stepped."""
        twin = TrackedEnv(number, self.family, self.history)
        twin.is_env = twin.is_sure = twin.was_called = True
        twin.steps = 1
        twin.endings_shown = sys.maxsize  # its earlier ones are unknown
        twin._family_by_layer |= self._family_by_layer
        return twin

    def count_reset(self) -> None:
        """As the rules count: a reset begins a further episode only if a step came before it."""
        steps = self.fast_calls.get(flags.STEP)
        if steps is not None and steps.active is False:  # as each fast step leaves it
            steps.active, self.has_new_step = None, True
        if self.has_new_step:
            self.episode += 1
            self.has_new_step = False

    def family_of(self, layer: object) -> Family:
        """The family of one layer. A PettingZoo parallel env, say, may wrap an AEC env."""
        return self._family_by_layer.get(type(layer)) or families.of(layer)

    def set_family_of(self, layer: object, family: Family) -> None:
        """Have this family read the layer's results from now on."""
        self._family_by_layer[type(layer)] = family

    def read(self, layer: object, result: object) -> Outcome:
        """Read a step by the family that first claimed this layer, or raise Unreadable."""
        family = self._family_by_layer.get(type(layer))
        if family is self.suggested_family and family is not None:
            self.suggested_family = None
            family = families.claiming(layer, result) or family
            self.set_family_of(layer, family)
        if family is None:
            family = families.claiming(layer, result)
            if family is None:
                raise Unreadable(f"its step returned {results.describe(result)}")
            self.set_family_of(layer, family)
        return family.read(layer, result)


BY_OBJECT: dict[int, TrackedEnv] = {}  # by the id of each layer that has been called
COPIES: dict[int, FastCalls] = {}  # the same for those that copies.py has entered
_histories: defaultdict[tuple[object, ...], History] = defaultdict(History)
_next_number = 0
_lock = threading.RLock()


def forget_all() -> None:
    """Treat every env as new at its next call."""
    global _lock
    _lock = threading.RLock()  # after a fork, another thread may have held the old one
    BY_OBJECT.clear()
    COPIES.clear()
    _histories.clear()
    announcements.forget_all()


def reserve_numbers(count: int) -> int:
    """Set aside so many instance numbers in a row, and return the first."""
    global _next_number
    with _lock:
        first = _next_number
        _next_number += count
    return first


def next_number() -> int:
    """The number that the next instance will get."""
    return _next_number


def known(env: object) -> TrackedEnv | None:
    """The instance of an object that has been called."""
    lifetimes.forget_predecessor(env)
    instance = BY_OBJECT.get(id(env))
    if instance is None and id(env) in COPIES:
        instance = COPIES[id(env)].instance
    while instance is not None and instance.merged_into is not None:
        instance = instance.merged_into
    return instance


def instance_of(env: object) -> TrackedEnv:
    """The instance of an env or of any of its wrappers, made if it is new."""
    instance = known(env)
    if instance is None:
        # A plain class is apart from what it forwards to, until its first step shows what it is.
        root = objects.root_of(env) if families.has_env_base(type(env)) else env
        with _lock:
            instance = known(root)
            if instance is None or (instance.is_env is False and root is not env):
                instance = TrackedEnv(reserve_numbers(1), _first_family(env), _history_of(env))
                instance.history.add(env)
            remember(root, instance)
            remember(env, instance)
    return instance


def _first_family(env: object) -> Family:
    """A plain class with signs of lanes may only pass its calls on to envs that count them."""
    family = families.of(env)
    return families.of_class(type(env)) if family is families.LANES else family


def remember(env: object, instance: TrackedEnv) -> None:
    """Make the object a layer of the instance, unless it has one."""
    if id(env) not in BY_OBJECT:
        BY_OBJECT[id(env)] = instance
        lifetimes.remove_when_gone(env, BY_OBJECT)


def _history_of(env: object) -> History:
    return _histories[tuple(weakref.ref(type(layer)) for layer in objects.layers_of(env))]

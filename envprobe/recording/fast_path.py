"""Puts an env on the fast path, once its calls have shown what its layers do.

fast_code.py has the code that such a call runs, and fast_calls.py what that code works with.
"""

from __future__ import annotations

import weakref
from collections.abc import Iterator
from types import FrameType, FunctionType, ModuleType

from envprobe import families
from envprobe.families.support import results, shortcuts
from envprobe.families.support.results import Value
from envprobe.families.support.shortcuts import Shortcut
from envprobe.model import flags
from envprobe.recording import agent_returns, callers, copies, fast_code, lifetimes, watch
from envprobe.recording.calls import CALL, CANDIDATE, MUTED, Call, Method
from envprobe.recording.entries import INNER, TWO_FLAGS, Entries, Entry, Reader, retire_all
from envprobe.recording.fast_calls import Awaited, FastCalls
from envprobe.recording.instances import TrackedEnv

_STEPS_BEFORE_FAST_PATH = 20
# A layer's fast calls are either counted or nested. One that gets both keeps the counted ones,
# unless they were so few, as during the first step of a plain class around it.
_FEW_STEPS = 3


class FastWatch(watch.Watch):
    """The watch on a method of single envs, with the objects that may take its fast path."""

    __slots__ = (
        "_shared",
        "by_id",
        "endings",
        "latest",
        "no_entry",
        "number_types",
        "python_numbers",
        "source",
        "total_of",
        "write_agent_returns",
    )

    def __init__(self, kind: int, owner: type, begin: watch.Begin) -> None:
        super().__init__(kind, owner, begin)
        inline = families.of_class(owner).inline_step(owner)
        self.source = fast_code.source(kind, is_async=False, inline=inline)
        self.by_id = Entries()
        self.latest = self.no_entry = Entry()  # which leads to the slow path
        self.endings = fast_code.ENDINGS
        self.number_types, self.total_of = results.NUMBER_TYPES, results.total_of
        self.python_numbers = results.PYTHON_NUMBERS
        self.write_agent_returns = agent_returns.write
        self._shared: weakref.ref[FunctionType] | None = None

    def shared(self, original: FunctionType | None) -> FunctionType | None:
        """One function for all entries: CPython is quicker if a line always calls the same."""
        kept = self._shared() if self._shared else None
        if kept and original and _ids_of_variables(kept) == _ids_of_variables(original):
            return kept
        self._shared = original and weakref.ref(original)
        return original

    def on_unknown_env(self, env: Value) -> Entry:
        """The entry of an object that `by_id` lacks. Only a new copy of a known env gets one."""
        prototype = copies.PROTOTYPES.get(type(env))
        if prototype is None or prototype.entries is not self.by_id:
            return self.no_entry
        if self.process.busy or prototype.steps_in_constructor:
            return self.no_entry
        return prototype.enter(env) or self.no_entry


class AsyncWatch(FastWatch):
    """The same for a method that awaits something."""

    __slots__ = ("Awaited", "call", "candidate", "muted")

    def __init__(self, kind: int, owner: type, begin: watch.Begin) -> None:
        super().__init__(kind, owner, begin)
        self.source = fast_code.source(kind, is_async=True)
        self.Awaited, self.call, self.candidate, self.muted = Awaited, CALL, CANDIDATE, MUTED


def forget_all() -> None:
    """Send every env back to the slow path."""
    copies.PROTOTYPES.clear()
    retire_all()


def enclosing_call(frame: FrameType | None) -> Call | None:
    """The fast call, if any, that this thread is inside."""
    for caller in callers.frames_from(frame):
        if isinstance(watch.around(caller.f_code), FastWatch):
            calls: FastCalls | None = caller.f_locals.get("_calls")
            if calls is not None and calls.active:
                return calls.call_in_progress()
    return None


def is_possible(instance: TrackedEnv) -> bool:
    """True unless the instance's family or its calls so far rule out the fast path."""
    return instance.has_plain_results


def maybe_enable(call: Call) -> None:
    """After a counted call on the slow path, put its layers on the fast path if they are ready."""
    instance = call.instance
    if _calls_itself(call):  # the fast path would take that for a call of the next layer
        instance.has_plain_results = False
    if instance.inspector or not instance.steps:
        return
    layers = _ready_layers(call)
    if not layers:
        return
    # Layers that share their calls pass each other's on, which would hide the repeated ones.
    if call.kind not in instance.fast_calls or instance.history.repeats_steps:
        instance.fast_calls[call.kind] = FastCalls(call.kind, instance)
    for depth, layer in enumerate(layers):
        _enter(layer, instance.fast_calls[call.kind], is_inner=depth > 0)
    if not call.is_async and copies.can_be_prototype(call, layers):
        copies.PROTOTYPES[type(call.env)] = copies.Prototype(call, layers)


def maybe_enable_inner(call: Call, parent: FastCalls) -> None:
    """The same for an inner env, after a step inside a fast step or a reset inside a fast reset."""
    if call.kind != parent.kind or call.error is not None or call.instance is parent.instance:
        return
    layers = _ready_layers(call)
    if not layers:
        return
    entry = layers[0].entries.get(id(call.env))
    if entry is None or entry.shortcut is INNER or call.instance.steps <= _FEW_STEPS:
        for layer in layers:
            _enter(layer._replace(shortcut=INNER), parent, is_inner=True)


def _ready_layers(call: Call) -> list[copies.Layer]:
    """The layers that the call passed through. Empty if it is too early, or there is no way."""
    instance = call.instance
    if not is_possible(instance) or call.watch is None or call.watch.kind != call.kind:
        return []
    if call.kind == flags.STEP:
        if call.outcome is None:
            return []
        instance.history.plain_steps += 1
    # The steps of earlier instances of the same kind count, so that a short-lived one gets here.
    if instance.history.plain_steps < _STEPS_BEFORE_FAST_PATH:
        return []
    if call.outcome is None:
        return list(_fast_layers(call, shortcuts.never))
    shortcut = instance.family_of(call.env).shortcut(call.env, call.outcome)
    if shortcut is None:
        instance.has_plain_results = False
        return []
    return list(_fast_layers(call, shortcut))


def _fast_layers(call: Call, shortcut: Shortcut) -> Iterator[copies.Layer]:
    instance, family = call.instance, families.of_class(type(call.env))
    layer: Call | None = call
    while layer is not None and isinstance(layer.watch, FastWatch):
        # An inner layer needs a shortcut when it is called directly.
        own = shortcut if families.of_class(type(layer.env)) is family else shortcuts.never
        original = layer.watch.shared(_if_safe_to_keep(layer.original))
        reader: Reader = TWO_FLAGS if own is shortcuts.two_flags else own
        yield copies.Layer(layer.env, layer.watch.by_id, original, reader)
        # An inner layer that is stepped several times must go on recording each of those steps.
        layer = None if instance.history.repeats_steps else _next_layer(layer)


def _enter(layer: copies.Layer, calls: FastCalls, is_inner: bool) -> None:
    env, entries, original, shortcut = layer
    entry = entries.get(id(env))
    if entry is None:
        reference = lifetimes.remove_when_gone(env, entries)
        entries[id(env)] = Entry(reference, calls, original, shortcut, is_inner)
    elif entry.calls is not calls:
        entry.calls, entry.original, entry.shortcut = calls, original, shortcut
        entry.outer_calls = calls if is_inner else entry.no_calls
    elif is_inner:
        entry.outer_calls = calls


def _if_safe_to_keep(original: Method | None) -> FunctionType | None:
    """A closure may hold the env, unless it holds only classes, as for `super()`, and modules."""
    if not isinstance(original, FunctionType):
        return None
    try:
        held = [type(cell.cell_contents) for cell in original.__closure__ or ()]
    except ValueError:  # a variable that has no value yet
        return None
    return original if all(issubclass(kind, (type, ModuleType)) for kind in held) else None


def _ids_of_variables(function: FunctionType) -> list[int]:
    """A copy of a method has the same code, and may have other globals or another closure."""
    return [id(function.__globals__), *map(id, function.__closure__ or ())]


def _calls_itself(call: Call) -> bool:
    """True if the method of some layer has called that same method again."""
    inner = _next_layer(call)
    if inner is None:
        return False
    return (inner.env is call.env and inner.watch is call.watch) or _calls_itself(inner)


def _next_layer(call: Call) -> Call | None:
    for child in call.children or ():
        if child.instance is call.instance and child.watch and child.watch.kind == call.kind:
            return child
    return None

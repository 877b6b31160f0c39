"""What is known about each object that has been called in the style of JAX."""

from __future__ import annotations

import weakref
from collections import Counter
from typing import TYPE_CHECKING

import jax

from envprobe import families
from envprobe.recording import lifetimes
from envprobe.recording.functional.lanes import Lanes

if TYPE_CHECKING:
    from envprobe.recording.functional.sites import Site


class Layer:
    """An env or one of its wrappers. A plain object's first step shows whether it is either."""

    def __init__(self, env: object) -> None:
        self.name = type(env).__name__
        self.cls = weakref.ref(type(env))
        self.family = families.of_class(type(env))
        self.is_env: bool | None = True if self.family.is_functional else None
        if not self.is_env:
            self.family = families.PLAIN_JAX
        self.is_functional = bool(self.is_env) or type(env) in _functional_classes
        self.is_forgotten = False
        self.was_stepped = False
        self.lanes = Lanes()  # a wrapper has those of the env inside it
        self.lane_axes = 0  # of its done flags, if it steps many lanes without a vmap around it
        # Until its first step: what its resets have done, and what they gave.
        self.early_resets: Counter[tuple[Site, int, int]] = Counter()  # by site, lanes and phase
        self.sites_in_resets: list[Site] = []
        self.reset_arrays: weakref.WeakValueDictionary[int, object] = weakref.WeakValueDictionary()


_by_id: dict[int, Layer] = {}  # that of the object, or of its class
_functional_classes: weakref.WeakSet[type] = weakref.WeakSet()


def known(env: object) -> Layer | None:
    """The layer of an object that has been called."""
    return _by_id.get(id(env)) or _by_id.get(id(type(env)))


def layer_of(env: object) -> Layer:
    """The same, made if it is new."""
    layer = known(env)
    if layer is None:
        # JAX makes a new object for each trace of an env that is a pytree.
        is_pytree = not jax.tree_util.all_leaves([env])
        owner = type(env) if is_pytree or not lifetimes.allows_reference(env) else env
        layer = _by_id[id(owner)] = Layer(env)
        lifetimes.remove_when_gone(owner, _by_id)
    return layer


def is_of_functional_class(env: object) -> bool:
    """True if another object of its class has shown itself to be such an env."""
    return type(env) in _functional_classes


def note_functional_class(env: object) -> None:
    """Note that this object has shown that."""
    _functional_classes.add(type(env))


def forget_all() -> None:
    """Treat every object as new. What has been compiled for the old ones records no more."""
    for layer in _by_id.values():
        layer.is_forgotten = True
    _by_id.clear()

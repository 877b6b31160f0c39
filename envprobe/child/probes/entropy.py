"""Controls the randomness that an env can get from outside, so that experiments repeat."""

from __future__ import annotations

import contextlib
import functools
import random
import sys
from collections.abc import Callable, Hashable, Iterator

import numpy as np

from envprobe.child.inspector import global_generators
from envprobe.model import paths
from envprobe.recording import imports

# How far the code that makes a generator is from `_count_if_seeded_by_user`: behind one of the
# functions below, the replacement that imports.replace puts around it, and Random.__init__.
_FRAMES_TO_CALLER_OF_DEFAULT_RNG = 3
_FRAMES_TO_CALLER_OF_RANDOM = 4

_original_seed = random.Random.seed
_entropy = random.Random(0)  # stands in for the system's
_seeded_by_user = 0


def fix(seed: int) -> None:
    """Put the global generators, and all that are made without a seed from now on, in one state."""
    _replace_system_entropy()
    _original_seed(_entropy, f"entropy {seed}")
    for generator in global_generators.loaded():
        getattr(generator.module, generator.seed_function)(_entropy.getrandbits(32))


@contextlib.contextmanager
def preserved() -> Iterator[None]:
    """At the end of the block, put the entropy and the global generators back as they were."""
    states = [(generator, generator.get_state()) for generator in global_generators.loaded()]
    entropy_state = _entropy.getstate()
    try:
        yield
    finally:
        _entropy.setstate(entropy_state)
        for generator, state in states:
            generator.set_state(state)


def global_states() -> dict[str, Hashable]:
    """The state of each global generator, by its name."""
    return {generator.name: generator.frozen_state() for generator in global_generators.loaded()}


def generators_seeded_by_user() -> int:
    """How many generators the user's code has made from a seed, since the first `fix`."""
    return _seeded_by_user


@functools.cache  # so that it runs once
def _replace_system_entropy() -> None:
    # A private name of NumPy's. Were it to move, unseeded generators would stay unseeded.
    vars(np.random.bit_generator)["randbits"] = _entropy.getrandbits
    imports.replace(random.Random, "seed", _seed_python_generator)
    imports.replace(np.random, "default_rng", _make_numpy_generator)


def _seed_python_generator(
    original: Callable[..., None], generator: random.Random, a: object = None, version: int = 2
) -> None:
    with contextlib.suppress(ValueError):  # the stack is not that deep
        _count_if_seeded_by_user(a, _FRAMES_TO_CALLER_OF_RANDOM)
    original(generator, _entropy.getrandbits(64) if a is None else a, version)


def _make_numpy_generator(original: Callable[[object], object], seed: object = None) -> object:
    _count_if_seeded_by_user(seed, _FRAMES_TO_CALLER_OF_DEFAULT_RNG)
    return original(seed)


def _count_if_seeded_by_user(seed: object, depth: int) -> None:
    global _seeded_by_user
    if seed is not None and paths.is_user_file(sys._getframe(depth).f_code.co_filename):
        _seeded_by_user += 1

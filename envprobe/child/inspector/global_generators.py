"""The global random generators, and a way to see an env seed one of them."""

from __future__ import annotations

import functools
import random
import sys
import threading
from collections.abc import Callable, Hashable
from types import FrameType, ModuleType
from typing import NamedTuple

import numpy as np

from envprobe import families
from envprobe.child.inspector.facts import SeedCall
from envprobe.families.support.results import Value
from envprobe.model import paths
from envprobe.model.paths import Site
from envprobe.recording import stand_ins
from envprobe.recording.calls import THREAD
from envprobe.rules.support import contents, describing

SeedFunction = Callable[..., object]
_SEEDING_PACKAGES = {name for family in families.FAMILIES for name in family.seeding_packages}


class GlobalGenerator(NamedTuple):
    """A generator that the whole process shares."""

    name: str  # as the user writes its module
    module: ModuleType
    seed_function: str
    get_state: Callable[[], Value]
    set_state: Callable[[Value], object]

    def frozen_state(self) -> Hashable:
        """Its state, in a form that compares by content."""
        return contents.freeze(self.get_state())


def loaded() -> list[GlobalGenerator]:
    """The generators of NumPy, of Python and, if it has been imported, of torch."""
    found = [
        GlobalGenerator("np.random", np.random, "seed", np.random.get_state, np.random.set_state),
        GlobalGenerator("random", random, "seed", random.getstate, random.setstate),
    ]
    torch = sys.modules.get("torch")
    if torch is not None and hasattr(torch, "manual_seed"):
        found.append(
            GlobalGenerator("torch", torch, "manual_seed", torch.get_rng_state, torch.set_rng_state)
        )
    return found


class _Seeding(NamedTuple):
    generator: GlobalGenerator
    state_before: Hashable
    call: SeedCall


class SeedWatch:
    """Replaces the global seed functions between `start` and `stop`, to see who calls them."""

    _in_use = threading.Lock()

    def __init__(self) -> None:
        self._originals: list[tuple[GlobalGenerator, SeedFunction]] = []
        self._first_seedings: dict[str, _Seeding] = {}  # by the generator's name
        self._thread = 0
        self._async_instance: object = None

    def start(self, async_instance: object = None) -> None:
        """Begin to watch this thread, unless another env is being watched.

        Other tasks run during an async call, so then only that instance's calls are watched.
        """
        if not self._in_use.acquire(blocking=False):
            return
        self._thread, self._async_instance = threading.get_ident(), async_instance
        for generator in loaded():
            original = getattr(generator.module, generator.seed_function)
            self._originals.append((generator, original))
            watched = _WatchedSeed(original, functools.partial(self.note, generator))
            setattr(generator.module, generator.seed_function, watched)

    def stop(self) -> SeedCall | None:
        """Put the functions back, and return a call whose effect on its generator has lasted."""
        if self._originals:
            for generator, original in self._originals:
                # Unless the env has put a function of its own there.
                if stand_ins.is_stand_in(getattr(generator.module, generator.seed_function)):
                    setattr(generator.module, generator.seed_function, original)
            self._originals.clear()
            self._in_use.release()
        seedings, self._first_seedings = self._first_seedings, {}
        for seeding in seedings.values():
            if seeding.generator.frozen_state() != seeding.state_before:
                return seeding.call
        return None

    def note(self, generator: GlobalGenerator, arguments: list[object], caller: FrameType) -> None:
        """A seed function is about to be called."""
        file = caller.f_code.co_filename
        # The env may have kept the function, and call it after the watch has stopped.
        is_watched = bool(self._originals) and threading.get_ident() == self._thread
        if self._async_instance is not None:
            call_now = THREAD.call
            is_watched &= bool(
                call_now and (call_now.top or call_now).instance is self._async_instance
            )
        is_first = generator.name not in self._first_seedings
        package = str(caller.f_globals.get("__name__")).partition(".")[0]
        is_by_design = file.startswith(paths.OWN_FOLDER) or package in _SEEDING_PACKAGES
        if is_watched and is_first and not is_by_design:
            shown = ", ".join(map(describing.show, arguments))
            text = f"{generator.name}.{generator.seed_function}({shown})"
            call = SeedCall(text, Site(file, caller.f_lineno))
            state = generator.frozen_state()
            self._first_seedings[generator.name] = _Seeding(generator, state, call)


class _WatchedSeed(stand_ins.StandIn):
    """An env that keeps it can still be pickled, and finds it equal to the real function."""

    __slots__ = ("_envprobe_note",)

    def __init__(self, original: SeedFunction, note: Callable[..., None]) -> None:
        super().__init__(original)
        object.__setattr__(self, "_envprobe_note", note)

    def __call__(self, /, *args: object, **kwargs: object) -> object:
        self._envprobe_note([*args, *kwargs.values()], sys._getframe(1))
        return self._envprobe_target(*args, **kwargs)

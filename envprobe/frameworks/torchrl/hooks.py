"""Finds the iterations and the evaluations of a script that uses TorchRL's collectors."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Generator, Iterator
from types import ModuleType

from envprobe.frameworks.hooking import Original
from envprobe.frameworks.torchrl import batches, collectors, envs, roles
from envprobe.frameworks.torchrl.collectors import Collector
from envprobe.recording import imports, session


def hook_collectors(module: ModuleType) -> None:
    """Watch every collector."""
    imports.replace(module.BaseCollector, "__iter__", _iterate)
    imports.replace(module.BaseCollector, "__init__", _init_base)
    imports.replace(module.Collector, "__init__", collectors.build)
    imports.replace(module.Collector, "rollout", _collector_rollout)
    imports.replace(module.MultiCollector, "__init__", collectors.build)
    # A decorator has given each subclass its own copies of these.
    for cls in (module.MultiSyncCollector, module.MultiAsyncCollector, module.AsyncCollector):
        imports.replace(cls, "start", _start_workers)
        imports.replace(cls, "async_shutdown", _stop_workers)


def hook_envs(module: ModuleType) -> None:
    """Watch the rollouts of envs, and the calls that set an env's size and its limit."""
    imports.replace(module.EnvBase, "rollout", _env_rollout)
    envs.watch_constructors(module)


def _init_base(init: Original, collector: Collector, *args: object, **kwargs: object) -> None:
    """Before a collector of any kind starts workers, whose own collectors are no trainers."""
    if not roles.is_worker() and not roles.is_called_by_evaluator():
        session.require().trainer_created()
    init(collector, *args, **kwargs)


def _iterate(
    iterate: Callable[[Collector], Generator[object, None, None]], collector: Collector
) -> Iterator[object]:
    own_batches = iterate(collector)
    return own_batches if roles.is_worker() else _watched(own_batches, collector)


def _watched(own_batches: Generator[object, None, None], collector: Collector) -> Iterator[object]:
    """It ends no iteration when it is closed, since an error in the script's loop closes it too."""
    is_training = not collectors.evaluates(collector)
    loop = batches.looping() if is_training else contextlib.nullcontext()
    with contextlib.closing(own_batches), loop, contextlib.suppress(StopIteration):
        while True:
            yield _take(own_batches.__next__, collector)


def _collector_rollout(rollout: Original, collector: Collector) -> object:
    """A script may call this in place of iterating."""
    if roles.is_worker():
        return rollout(collector)
    return _take(functools.partial(rollout, collector), collector)


def _take(make_batch: Callable[[], object], collector: Collector) -> object:
    if batches.is_inside_collector():
        return make_batch()
    if collectors.evaluates(collector):
        with batches.evaluating():
            return make_batch()
    token = collectors.begin_training(collector)
    is_async = collectors.mode_of(collector) == "async"
    return batches.collect(make_batch, collector, token, goes_on=is_async)


def _start_workers(start: Original, collector: Collector) -> None:
    if not roles.is_worker() and not collectors.evaluates(collector):
        batches.begin_unbounded(collectors.begin_running_freely(collector))
    start(collector)


def _stop_workers(stop: Original, collector: Collector, *args: object, **kwargs: object) -> None:
    stop(collector, *args, **kwargs)
    if collectors.runs_freely(collector):
        session.require().mark_iteration_ended()


def _env_rollout(rollout: Original, *args: object, **kwargs: object) -> object:
    """Before the first batch, a rollout is setup: it checks the specs, or gathers statistics."""
    current = session.require()
    is_training = current.holds_trainer and current.iteration > 0 and collectors.any_has_trained()
    if not is_training or batches.is_inside_collector():
        return rollout(*args, **kwargs)
    with batches.evaluating():
        return rollout(*args, **kwargs)

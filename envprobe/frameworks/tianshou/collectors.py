"""What is known of each collector: whether it evaluates, and where its envs' episodes stand."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from envprobe.frameworks import hooking
from envprobe.frameworks.by_identity import ByIdentity
from envprobe.frameworks.hooking import Original
from envprobe.recording import imports, session

Collector: TypeAlias = Any


@dataclass
class CollectorRecord:
    """One collector."""

    was_given_buffer: bool = True
    role: Literal["training", "test"] | None = None  # in the parameters of a trainer
    head_start: list[int] = field(default_factory=list)  # steps of each env's episode, in setup


_records: ByIdentity[CollectorRecord] = ByIdentity()
_buffers_learnt_from: ByIdentity[bool] = ByIdentity()


def watch(base: type, collector_class: type) -> None:
    """Keep the records of all collectors up to date."""
    imports.replace(base, "__init__", _build)
    imports.replace(base, "reset_env", _reset_envs)
    imports.replace(collector_class, "run_on_step_hook", _after_vector_step)


def record_of(collector: Collector) -> CollectorRecord:
    """The collector's record. A copy, made without its constructor, gets a new one."""
    record = _records.get(collector)
    if record is None:
        record = CollectorRecord()
        _records[collector] = record
    return record


def note_update_from(buffer: object) -> None:
    """Note that an algorithm learns from this buffer."""
    if buffer is not None and not _buffers_learnt_from.get(buffer):
        _buffers_learnt_from[buffer] = True


def evaluates(collector: Collector) -> bool:
    """True if the collector plays for a test: another one gathers the data for its policy."""
    if role := record_of(collector).role:
        return role == "test"
    others: list[Collector] = _records.living()
    return any(
        _reaches_learner(other) > _reaches_learner(collector)
        for other in others
        if other.policy is collector.policy
    )


def is_asynchronous(collector: Collector) -> bool:
    """True if the envs that answer first are the ones that step next."""
    return bool(getattr(collector.env, "is_async", False))


def _reaches_learner(collector: Collector) -> int:
    """How sure it is that an algorithm learns from the collector's data, from 0 to 2."""
    if _buffers_learnt_from.get(collector.buffer):
        return 2
    return int(record_of(collector).was_given_buffer)


def _build(build: Original, collector: Collector, /, *args: object, **kwargs: object) -> None:
    build(collector, *args, **kwargs)
    if call := hooking.bind(build, collector, *args, **kwargs):
        record_of(collector).was_given_buffer = call.arguments.get("buffer") is not None


def _reset_envs(
    reset: Original, collector: Collector, /, *args: object, **kwargs: object
) -> object:
    record_of(collector).head_start = []
    return reset(collector, *args, **kwargs)


def _after_vector_step(
    run_hook: Original, collector: Collector, action_batch: object, rollout_batch: Any
) -> object:
    """In a collect of episodes the envs drop out, but that one ends with a reset of them all."""
    if session.require().iteration == 0:
        record, done = record_of(collector), rollout_batch.done
        steps = record.head_start or [0] * len(done)
        record.head_start = [0 if ended else n + 1 for n, ended in zip(steps, done, strict=False)]
    return run_hook(collector, action_batch, rollout_batch)

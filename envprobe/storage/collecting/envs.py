"""Fills in what a Run says about envs: instances, origins, evidence and blind spots."""

from __future__ import annotations

import dataclasses
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple, TypeVar

from envprobe.model import messages
from envprobe.model.trace import BlindSpot, EnvType, Instance, Origin, Run
from envprobe.model.words import listed, plural
from envprobe.storage.collecting.processes import Process, sent_by_any

# Chooses instances, by the id of their process and their number in it.
Keep = Callable[[int, int], bool]
# Into Run.instances, by the stem of a process and a number in it.
Indexes = dict[tuple[str, int], int]
_Item = TypeVar("_Item")

NESTED_IN_STEP = 1  # the index of that origin in every Run


class _Announced(NamedTuple):
    process: Process
    seen: messages.InstanceSeen
    env_type: EnvType

    @property
    def kind(self) -> tuple[str, int]:
        return self.process.stem, self.seen.env_type


def add_instances(
    run: Run, processes: list[Process], generation: int, keep: Keep, indexes: Indexes
) -> None:
    """Number the instances by runner and slot, after those that have `indexes`, and add to that.

    The run lists the latter already.
    """
    for process in processes:
        process.instances, process.inner, process.adapted = {}, set(), set()
        _hand_indexes_to_outer(run, process, indexes)
    announced = [each for process in processes for each in _announced(process, generation, keep)]
    announced = _without_doubtful(run, announced)
    # A stable sort, so that processes keep the order in which they started.
    announced.sort(key=lambda each: (each.seen.evaluation, each.seen.runner or 0, each.seen.worker))
    slots: Counter[tuple[bool, int | None]] = Counter()
    process_numbers: dict[str, int] = {}
    for process, seen, env_type in announced:
        type_index = _index_in(run.env_types, env_type)
        process_number = process_numbers.setdefault(process.stem, len(process_numbers))
        for number in _numbers_in_use(process, seen):
            index = process.instances[number] = indexes.setdefault(
                (process.stem, number), len(indexes)
            )
            slot = slots[seen.evaluation, seen.runner]
            slots[seen.evaluation, seen.runner] += 1
            instance = Instance(type_index, process_number, seen.runner, slot, seen.evaluation)
            run.instances[index : index + 1] = [instance]  # at the end, or in place of the old
    for process in processes:
        _add_inner_instances(process)


def add_vector_wrappers(run: Run, processes: list[Process]) -> None:
    """List each class once, of all of the run's vector envs."""
    seen = sent_by_any(processes, messages.VectorWrappersSeen)
    run.vector_wrappers = list(dict.fromkeys(name for each in seen for name in each.names))


def add_origins(run: Run, processes: list[Process]) -> None:
    """List each origin once. The first two are for events that name none of their own."""
    run.origins = run.origins or [Origin("trainer"), Origin("step")]
    for process in processes:
        for seen in process.sent(messages.OriginSeen):
            process.origins[seen.token] = _index_in(run.origins, seen.origin)


def add_evidence(run: Run, processes: list[Process]) -> None:
    """Keep the evidence about the run's instances, and that about none."""
    for process in processes:
        for found in process.sent(messages.EvidenceFound):
            number = found.evidence.instance
            if number is None:
                run.evidence.append(found.evidence)
            elif number in process.instances and number not in process.inner:
                instance = process.instances[number]
                run.evidence.append(dataclasses.replace(found.evidence, instance=instance))


def add_blind_spots(run: Run, processes: list[Process], generation: int, keep: Keep) -> None:
    """An object that shows no sign of being an env is listed only if no env was recorded."""
    by_object: dict[str, BlindSpot] = {}
    for process in processes:
        for step in process.sent(messages.UnreadableStep):
            is_counted = step.number in process.instances and step.number not in process.inner
            matters = step.looks_like_env or is_counted or not run.instances
            if matters and step.generation == generation and keep(process.pid, step.number):
                by_object.setdefault(step.blind_spot.object, step.blind_spot)
    run.blind_spots = list(by_object.values())


def _announced(process: Process, generation: int, keep: Keep) -> list[_Announced]:
    env_types = {seen.token: seen.env_type for seen in process.sent(messages.EnvTypeSeen)}
    inner = {number for each in process.sent(messages.InnerInstances) for number in each.inner}
    latest = {seen.number: seen for seen in process.sent(messages.InstanceSeen)}
    return [
        _Announced(process, seen, env_types[seen.env_type])
        for number, seen in sorted(latest.items())
        if seen.lanes
        and seen.generation == generation
        and number not in inner
        and keep(process.pid, number)
    ]


def _numbers_in_use(process: Process, seen: messages.InstanceSeen) -> range:
    """Numbers that were announced in advance are given out in order."""
    numbers = range(seen.number, seen.number + seen.lanes)
    if not seen.is_in_advance:
        return numbers
    used = process.numbers_with_events().intersection(numbers)
    return range(seen.number, max(used, default=seen.number - 1) + 1)


def _without_doubtful(run: Run, announced: list[_Announced]) -> list[_Announced]:
    """An object is an env for certain if another of its kind in its process is."""
    sure = {each.kind for each in announced if not each.seen.doubtful}
    certain = [each for each in announced if each.kind in sure]
    doubtful = sorted({each.env_type.layers[0] for each in announced if each.kind not in sure})
    if certain and doubtful:
        run.notes.append(
            f"Not counted: {listed(doubtful)}. A plain class that could be an agent or a "
            "controller counts as an env only where there is no other."
        )
    return certain or announced


def _hand_indexes_to_outer(run: Run, process: Process, indexes: Indexes) -> None:
    """In a watched run, an env may have its index before the env around it is known."""
    for each in process.sent(messages.InnerInstances):
        early = [key for number in each.inner if (key := (process.stem, number)) in indexes]
        if early and (process.stem, each.outer) not in indexes:
            indexes[process.stem, each.outer] = indexes.pop(early.pop(0))
        if early:
            run.notes.append(
                f"{plural(len(early), 'env')} turned out to be inside another, long after the "
                "first call. The counts of envs and of those first calls are too high."
            )


def _add_inner_instances(process: Process) -> None:
    """The events of an inner instance go to the outermost one around it."""
    for each in reversed(process.sent(messages.InnerInstances)):
        if each.outer in process.instances:
            process.instances |= dict.fromkeys(each.inner, process.instances[each.outer])
            process.adapted.update(each.shared)
            if each.is_adapter and each.outer not in process.inner:
                process.adapted.update(each.inner)
            else:
                process.inner.update(each.inner)


def _index_in(items: list[_Item], item: _Item) -> int:
    """The item's index, after adding it if it is new."""
    if item not in items:
        items.append(item)
    return items.index(item)

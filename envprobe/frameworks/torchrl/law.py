"""TorchRL's law: an iteration is one batch of a collector.

A frame is TorchRL's word for one step of one env. A rollout is a fixed number of vector steps in
each worker, and a batch is one rollout unless `trajs_per_batch` asks for whole episodes.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator

from envprobe.frameworks.slots import CallCounter, Slots, vector_arithmetic
from envprobe.frameworks.torchrl.facts import CollectorFacts
from envprobe.model.law import (
    ENDLESS,
    Changes,
    Episodes,
    Law,
    Prediction,
    Term,
    Unpredictable,
    Values,
    read_facts,
)
from envprobe.model.trace import Counts, Trainer
from envprobe.model.words import plural

_LIMITS = {
    "max_frames_per_traj": "the collector truncates an episode after this many steps",
    "max_steps": "StepCounter truncates an episode after this many steps",
}
# These end the run, size the batches of other runs, replace the actions or make the envs.
_NEVER_INERT = (
    *_LIMITS,
    "collector_class",
    "create_env_kwargs",
    "exploration_type",
    "extend_buffer",
    "init_random_frames",
    "num_envs",
    "num_workers",
    "reset_at_each_iter",
    "total_frames",
    "trajs_per_batch",
)
_NO_KEYWORDS = ("num_workers", "num_envs", "max_steps")  # of the collector


def law_for(trainer: Trainer) -> Law | None:
    """The law of a collector that samples as TorchRL's own do."""
    facts = read_facts(CollectorFacts, trainer)
    return CollectorLaw(trainer, facts) if facts else None


class _Worker:
    """The envs of one process. An env is reset right after the step that ends its episode."""

    def __init__(
        self, counter: CallCounter, episodes: Episodes, values: Values, index: int
    ) -> None:
        frames = values["frames_per_batch"]
        if not isinstance(frames, list):
            frames = _divide_up(frames, values.get("num_workers", 1))
        self.envs: int = _of_worker(values["num_envs"], index)
        self.vector_steps = _divide_up(_of_worker(frames, index), self.envs)
        if min(self.envs, self.vector_steps) < 1:
            raise ValueError("frames_per_batch and num_envs must be 1 or more")
        self.longest = 0  # of the episodes that have ended
        self._slots = Slots(counter, episodes, self.envs, resets_at_once=True, runner=index)
        self._resets_first = bool(values.get("reset_at_each_iter"))
        if not self._resets_first:  # else the constructor's episodes are never played
            self._slots.reset_for_setup()

    @property
    def is_stuck(self) -> bool:
        """True if none of its episodes will end."""
        return not self._resets_first and min(self._slots.remaining) > ENDLESS // 2

    def run(self, vector_steps: int) -> int:
        """Make a rollout of so many vector steps, and return how many episodes ended."""
        if self._resets_first:
            self._slots.reset_all()
        ended = 0
        while vector_steps > 0:
            stretch = self._slots.advance(vector_steps)
            vector_steps -= stretch.vector_steps
            ended += len(stretch.ended_lengths)
            self.longest = max([self.longest, *stretch.ended_lengths])
        return ended


class CollectorLaw(Law):
    """How many vector steps each worker makes for a batch."""

    def __init__(self, trainer: Trainer, facts: CollectorFacts) -> None:
        super().__init__(trainer)
        self._facts = facts

    def predict(self, values: Values, episodes: Episodes, iterations: int) -> Prediction:
        self._require_exact(values)
        counter, episodes = CallCounter(), _limited(episodes, values)
        count = values.get("num_workers", 1)
        workers = [_Worker(counter, episodes, values, index) for index in range(count)]
        batches = self._batches(values, workers, counter)
        rows = [next(batches) for _ in range(iterations)]
        return Prediction(
            rows,
            self._terms(values, max(worker.longest for worker in workers)),
            self._because(values, workers),
            _arithmetic(workers, rows[0]),
            remarks=self._remarks(values, workers),
        )

    def adjustable_keys(self, values: Values) -> list[str]:
        keys = ["frames_per_batch", "num_envs"]
        if self._episodes_wanted(values):
            keys.insert(0, "trajs_per_batch")
        return [key for key in keys if isinstance(values.get(key), int)]

    def neutral_values(self, values: Values) -> Changes:
        neutral: Changes = {"num_envs": 1, "num_workers": 1, "reset_at_each_iter": False}
        return {key: value for key, value in neutral.items() if key in values}

    def paste_line(self, changes: Values) -> str:
        arguments = [f"{key}={value}" for key, value in changes.items() if key not in _NO_KEYWORDS]
        arguments.insert(0, "...")
        if "num_workers" in changes:  # a list of makers sets it, whatever the keyword says
            arguments.insert(0, f"[make_env] * {changes['num_workers']}")
        calls = [f"{self.name}({', '.join(arguments)})"] if len(arguments) > 1 else []
        if "max_steps" in changes:
            calls.append(f"StepCounter(max_steps={changes['max_steps']})")
        if "num_envs" in changes:
            calls.append(f"{self._facts.batch_class}({changes['num_envs']}, ...)")
        sizes = [f"{key}={changes[key]}" for key in ("num_workers", "num_envs") if key in changes]
        return "; ".join(calls) + (f"  # {', '.join(sizes)}" if sizes else "")

    def resized(self, value: object, size: int) -> object:
        if isinstance(value, list):
            return [size] * len(value)
        return None if isinstance(value, bool) else size

    def waits_on_learning(self, values: Values) -> str | None:
        return "the script makes the updates itself"

    def can_change(self, key: str) -> bool:
        return key not in self._facts.fixed_keys

    def may_be_inert(self, key: str) -> bool:
        return key not in _NEVER_INERT and super().may_be_inert(key)

    def is_same_law(self, other: Law) -> bool:
        return (
            isinstance(other, CollectorLaw)
            and other._facts.mode == self._facts.mode
            and other._facts.has_replay_buffer == self._facts.has_replay_buffer
        )

    def _episodes_wanted(self, values: Values) -> int | None:
        return None if self._facts.has_replay_buffer else values.get("trajs_per_batch")

    def _require_exact(self, values: Values) -> None:
        if self._facts.mode == "async":
            raise Unpredictable(
                "the workers go on collecting while the script uses a batch, so the machine's "
                "speed decides which iteration a step falls into"
            )
        if values.get("preemptive_threshold") not in (None, 1):
            raise Unpredictable("preemptive_threshold stops the workers that happen to be slowest")
        if self._episodes_wanted(values) and values.get("set_truncated"):
            raise Unpredictable("set_truncated changes what trajs_per_batch takes for an episode")

    def _batches(
        self, values: Values, workers: list[_Worker], counter: CallCounter
    ) -> Iterator[Counts]:
        wanted, frames_left = self._episodes_wanted(values), self._exact_total(values)
        ready = 0  # episodes that have ended, and are in no batch yet
        while True:
            for worker in workers:
                vector_steps = min(worker.vector_steps, _divide_up(frames_left, worker.envs))
                frames_left -= vector_steps * worker.envs
                ready += worker.run(vector_steps)
            if not wanted:
                yield counter.take_counts()
                continue
            while ready >= wanted:
                ready -= wanted
                yield counter.take_counts()
            if all(worker.is_stuck for worker in workers):
                raise Unpredictable("it waits for an episode that was not seen to end")

    def _exact_total(self, values: Values) -> int:
        """Only a collector that writes each step to its buffer stops in the middle of a rollout."""
        writes_each_step = self._facts.has_replay_buffer and values.get("extend_buffer") is False
        total = values.get("total_frames") or -1
        stops = self._facts.mode == "direct" and writes_each_step and total > 0
        return int(total) if stops and not values.get("trajs_per_batch") else ENDLESS

    def _terms(self, values: Values, longest: int) -> list[Term]:
        terms = [Term("frames_per_batch", "steps in a batch, over all envs", always=True)]
        if self._episodes_wanted(values):
            terms[0].reason = "steps between two looks at how many episodes have ended"
            terms.insert(0, Term("trajs_per_batch", "whole episodes in a batch"))
        terms += [
            Term("num_envs", "the envs step together, and share the batch", neutral=1),
            Term("num_workers", "the workers share the batch", neutral=1),
            Term("reset_at_each_iter", "every env is reset before each batch", neutral=False),
        ]
        # The lengths that were seen cannot show what would happen without the limit.
        terms += [
            Term(key, reason, always=True)
            for key, reason in _LIMITS.items()
            if longest and values.get(key) == longest
        ]
        return [term for term in terms if term.key in values]

    def _because(self, values: Values, workers: list[_Worker]) -> str:
        if wanted := self._episodes_wanted(values):
            return f"{self.name} collects until it has {plural(wanted, 'whole episode')}"
        return f"{self.name} makes {plural(_rollout_steps(workers), 'step')} for each batch"

    def _remarks(self, values: Values, workers: list[_Worker]) -> list[str]:
        remarks = []
        asked, made = values["frames_per_batch"], _rollout_steps(workers)
        if not isinstance(asked, list) and asked != made:
            envs = plural(sum(worker.envs for worker in workers), "env")
            remarks.append(
                f"frames_per_batch={asked} is rounded up to {made}, to share it among {envs}."
            )
        if (skip := self._facts.frame_skip) > 1:
            remarks.append(
                f"frame_skip={skip}: each step here is up to {skip} steps of the env inside."
            )
        return remarks


def _divide_up(number: int, divisor: int) -> int:
    return -(-number // divisor)


def _of_worker(value: int | list[int], index: int) -> int:
    return value[index] if isinstance(value, list) else value


def _limited(episodes: Episodes, values: Values) -> Episodes:
    """The episodes, cut at the shortest limit. TorchRL takes 0 and -1 for none."""
    limit = min((values[key] for key in _LIMITS if (values.get(key) or 0) > 0), default=ENDLESS)

    def lengths(runner: int, slot: int, evaluation: bool) -> Iterator[int]:
        return (min(length, limit) for length in episodes.lengths(runner, slot, evaluation))

    return dataclasses.replace(episodes, lengths=lengths, agents=None)


def _rollout_steps(workers: list[_Worker]) -> int:
    return sum(worker.envs * worker.vector_steps for worker in workers)


def _arithmetic(workers: list[_Worker], counts: Counts) -> str:
    shapes = [(worker.vector_steps, worker.envs) for worker in workers]
    rollouts, left_over = divmod(counts.steps, _rollout_steps(workers))
    if left_over:  # total_frames has cut the rollout short
        return vector_arithmetic(workers[0].envs, counts.steps // workers[0].envs, counts)
    parts = [f"{plural(steps, 'vector step')} x {plural(envs, 'env')}" for steps, envs in shapes]
    factors = [plural(rollouts, "rollout")] if rollouts != 1 else []
    if len(set(shapes)) > 1:
        factors.append(f"({' + '.join(parts)})")
    else:
        factors += [plural(len(workers), "worker"), parts[0]] if len(workers) > 1 else parts
    return f"{' x '.join(factors)} = {plural(counts.steps, 'step')}"

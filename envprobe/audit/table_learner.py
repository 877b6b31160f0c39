"""Answers the audit's questions about a tabular learner, by what it writes after each step."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterable

from envprobe.audit.learner import Acting, Effect, Learner, RewardReach
from envprobe.model.audit import CannotCheck, Ending, Recording, TableChange, TableWrite, Trial


class TableLearner(Learner):
    """The table is the same at each step, so one rerun can test many steps."""

    estimate = "the table's value"

    @functools.cached_property
    def _writes(self) -> dict[int, TableWrite]:
        """By step."""
        if self.rerun(Trial()).writes != self.baseline.writes:
            raise CannotCheck("Two reruns with the same seeds and actions differ.")
        return self._by_step(self.baseline)

    def _by_step(self, recording: Recording) -> dict[int, TableWrite]:
        previous = self.steps.previous
        return {previous[at]: write for at, write in recording.writes.items() if at in previous}

    def _effect(self, rerun: Recording, steps: Iterable[int]) -> Effect:
        before, after = self._writes, self._by_step(rerun)
        tested = {
            s for s in steps if s in before and s in after and before[s].cell == after[s].cell
        }
        return Effect(frozenset(tested), frozenset(s for s in tested if before[s] != after[s]))

    def _raising(self, changes: dict[int, TableChange]) -> Effect:
        if not changes:
            return Effect()
        by_result = {self.steps.following[step]: change for step, change in changes.items()}
        return self._effect(self.rerun(Trial(table_changes=by_result)), changes)

    def _state(self, index: int) -> bytes:
        return self.steps.results[index].observation.tobytes()

    @functools.cached_property
    def _first_write(self) -> dict[bytes, int]:
        return {self._state(step): step for step in sorted(self._writes, reverse=True)}

    def _raising_other_cells(self, steps: Iterable[int]) -> Effect:
        """Only where the next state has a cell: a dict may lack it, and then nothing is raised."""
        changes = {}
        for step in self._writes.keys() & set(steps):
            visited = self._first_write.get(self._state(self.steps.following[step]), step)
            if visited < step or not self.baseline.table_grows:
                changes[step] = TableChange(frozenset([self._writes[step].cell]), True)
        return self._raising(changes)

    @functools.cached_property
    def _control(self) -> Effect:
        # A step that stays in its state may bootstrap from the very cell that it writes.
        following = self.steps.following
        moves = [s for s in self.steps.middles if self._state(s) != self._state(following[s])]
        return self._raising_other_cells(moves)

    def bootstraps(self) -> Effect:
        return self._control

    def follows_final_observation(self, ending: Ending) -> Effect:
        lasts = self._writes.keys() & set(self.steps.last(ending))
        if ending == "truncation":
            following = self.steps.following
            return self._raising_other_cells(
                step for step in lasts if self._state(step) != self._state(following[step])
            )
        # To bootstrap from cells that are zero and never written does no harm.
        may_hold_value = self.baseline.nonzero_cells | {w.cell for w in self._writes.values()}
        return self._raising(
            {s: TableChange(frozenset(may_hold_value - {self._writes[s].cell})) for s in lasts}
        )

    def follows_next_episode(self) -> Effect:
        changes = {}
        for last in self._writes.keys() & set(self.steps.all_last):
            first = self.steps.next_first(last)
            if first in self._writes and first is not None:
                own_states = self._state(last), self._state(self.steps.following[last])
                if self._state(first) not in own_states:
                    changes[last] = TableChange(frozenset([self._writes[first].cell]))
        return self._raising(changes)

    def follows_next_step(self, steps: Iterable[int]) -> Effect:
        return self._raising_other_cells(steps)

    def follows_flags(self, ending: Ending) -> Effect:
        lasts = self.steps.last(ending)
        return self._effect(self.rerun(Trial(flags=self.steps.after(lasts))), lasts)

    def flags_add_estimate(self, ending: Ending) -> bool:
        lasts = self._writes.keys() & set(self.steps.last(ending))
        flags = self.steps.after(lasts)
        raised = dict.fromkeys(flags, TableChange(frozenset(), are_exceptions=True))
        trials = Trial(flags=flags), Trial(table_changes=raised)
        flipped, higher = (self._by_step(self.rerun(trial)) for trial in trials)
        both = self._by_step(self.rerun(Trial(flags=flags, table_changes=raised)))
        return any(
            not math.isclose(
                both[s].value - higher[s].value,
                flipped[s].value - self._writes[s].value,
                abs_tol=1e-5,
            )
            for s in lasts.intersection(flipped, higher, both)
        )

    @functools.cached_property
    def _reach(self) -> RewardReach:
        steps, middles = self.steps, self.steps.middles
        finals = steps.after(steps.all_last)
        in_middle = self.rerun(Trial(rewards=steps.after(middles)))
        at_end = self.rerun(Trial(rewards=finals))
        return RewardReach(
            own_step=self._effect(in_middle, middles),
            step_before=self._effect(in_middle, map(steps.previous.__getitem__, middles)),
            step_after=self._effect(in_middle, steps.after(middles)),
            last_step=self._effect(at_end, steps.all_last),
            beyond_last_step=self._effect(at_end, steps.after(finals)),
        )

    def reward_reach(self) -> RewardReach | None:
        reach = self._reach
        return reach if reach.own_step.shown or reach.step_after.shown else None

    def learnt_from(self, steps: Iterable[int]) -> Effect:
        tested = frozenset(steps)
        return Effect(tested, tested.intersection(self._writes))

    def acting(self) -> Acting:
        """A first step is stale if it writes a cell that other steps write for another state."""
        results, writes = self.steps.results, self._writes
        states: dict[str, set[bytes]] = {}
        for step, write in writes.items():
            if results[step].step:
                states.setdefault(write.cell, set()).add(self._state(step))
        if any(len(seen) > 1 for seen in states.values()):
            raise CannotCheck("Several observations share an entry of the table.")
        tested = {step for step in writes if writes[step].cell in states}
        stale = {step for step in tested if self._state(step) not in states[writes[step].cell]}
        effect = Effect(frozenset(tested), frozenset(stale))
        firsts = set(self.steps.firsts)
        return Acting(effect.among(firsts), effect.among(tested - firsts), shows_policy=False)

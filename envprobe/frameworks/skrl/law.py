"""skrl's law: an iteration is the timesteps up to the agent's next update.

A timestep is skrl's word for one step of all envs together.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

from envprobe.frameworks.skrl.facts import UPDATE_KEYS, SkrlFacts
from envprobe.frameworks.slots import CallCounter, Slots, vector_arithmetic
from envprobe.model.law import Changes, Episodes, Law, Prediction, Term, Values, read_facts
from envprobe.model.trace import Counts, Trainer
from envprobe.model.words import plural

# These end the run, or choose the actions and through them the episodes.
_NEVER_INERT = ("timesteps", "random_timesteps", "exploration_")


@dataclass(frozen=True)
class _UpdateSchedule:
    """The lengths of the iterations, in timesteps."""

    first: int
    later: int


def law_for(trainer: Trainer) -> Law | None:
    """The law of one of skrl's own agents, if it trains alone and on envs of a known kind."""
    facts = read_facts(SkrlFacts, trainer)
    return SkrlLaw(trainer, facts) if facts and facts.base in UPDATE_KEYS else None


class SkrlLaw(Law):
    """When the agent's post_interaction calls its update."""

    def __init__(self, trainer: Trainer, facts: SkrlFacts) -> None:
        super().__init__(trainer)
        self._facts = facts
        self.base_algorithm = facts.base
        self._update_keys = UPDATE_KEYS[facts.base]

    def predict(self, values: Values, episodes: Episodes, iterations: int) -> Prediction:
        schedule = self._schedule(values)
        envs = values["num_envs"]
        lengths = [schedule.first] + [schedule.later] * (iterations - 1)
        rows = self._simulate(lengths, envs, episodes)
        return Prediction(
            rows,
            self._terms(values),
            self._because(schedule, envs),
            vector_arithmetic(envs, schedule.first, rows[0]),
            remarks=_remarks_on_timesteps(schedule, values.get("timesteps")),
        )

    def adjustable_keys(self, values: Values) -> list[str]:
        # A key that sets every iteration's length comes before learning_starts, which sets one.
        return [*reversed(self._update_keys), "num_envs"]

    def neutral_values(self, values: Values) -> Changes:
        return {"learning_starts": 0, "update_interval": 1, "num_envs": 1}

    def joint_changes(self, values: Values, steps: int) -> list[Changes]:
        if "update_interval" not in self._update_keys:
            return []
        # An update at timestep 0 would leave the first iteration with one timestep. With any
        # later start it has one more than the others, and this start keeps it to that.
        interval = max(round(steps / values["num_envs"]), 1)
        start = min(max(values["learning_starts"], 1), interval)
        return [{"update_interval": interval, "learning_starts": start}]

    def required_overrides(self, values: Values) -> Changes:
        changes: Changes = {}
        schedule = self._schedule(values)
        if values.get("timesteps", math.inf) < schedule.first:
            changes["timesteps"] = schedule.first
        batch = schedule.later * values["num_envs"]
        mini_batches = values.get("mini_batches")
        if isinstance(mini_batches, int) and mini_batches > batch:
            changes["mini_batches"] = batch
        return changes

    def paste_line(self, changes: Values) -> str:
        calls = []
        own = [f"{key}={changes[key]}" for key in changes if key not in ("num_envs", "timesteps")]
        if own:
            calls.append(f"{self._facts.config_class}({', '.join(own)})")
        if "rollouts" in changes:
            calls.append(f"RandomMemory(memory_size={changes['rollouts']}, ...)")
        if "num_envs" in changes and self._facts.num_envs_flag:
            calls.append(f"{self._facts.num_envs_flag} {changes['num_envs']}")
        elif "num_envs" in changes:
            calls.append(f"gym.make_vec(..., num_envs={changes['num_envs']})")
        if "timesteps" in changes:
            calls.append(f"TrainerCfg(timesteps={changes['timesteps']})")
        return "; ".join(calls)

    def can_change(self, key: str) -> bool:
        return key != "num_envs" or self._facts.can_change_num_envs

    def may_be_inert(self, key: str) -> bool:
        # An update key that leaves the traced iterations as they are can still change later ones.
        if key in self._update_keys or key.startswith(_NEVER_INERT):
            return False
        return super().may_be_inert(key)

    def may_change_evaluation(self, key: str) -> bool:
        return key == "num_envs"  # a trainer evaluates on the envs that it trains on

    def is_same_law(self, other: Law) -> bool:
        return (
            isinstance(other, SkrlLaw)
            and other._update_keys == self._update_keys
            and other._facts.autoreset == self._facts.autoreset
            and other._facts.first_timestep == self._facts.first_timestep
        )

    def _schedule(self, values: Values) -> _UpdateSchedule:
        first_timestep = self._facts.first_timestep
        earliest = first_timestep  # the first timestep after which an update is allowed
        if "learning_starts" in self._update_keys:
            earliest = max(values["learning_starts"], first_timestep)
        if "rollouts" in self._update_keys:  # the agent counts these itself, from its first step
            rollouts = values["rollouts"]
            return _UpdateSchedule(_round_up(earliest - first_timestep + 1, rollouts), rollouts)
        interval = values["update_interval"] if "update_interval" in self._update_keys else 1
        return _UpdateSchedule(_round_up(earliest, interval) - first_timestep + 1, interval)

    def _simulate(self, lengths: list[int], envs: int, episodes: Episodes) -> list[Counts]:
        counter = CallCounter()
        slots = Slots(counter, episodes, envs, resets_at_once=self._facts.autoreset != "next_step")
        slots.reset_for_setup()
        rows = []
        for length in lengths:
            slots.run_vector_steps(length)
            rows.append(counter.take_counts())
            ended_on_last_step = slots.elapsed == [0]
            if self._facts.autoreset is None and ended_on_last_step:
                # The loop resets a single env after the update, and so in the next iteration.
                rows[-1].resets -= 1
                counter.counts.resets += 1
        return rows

    def _terms(self, values: Values) -> list[Term]:
        terms = []
        if "rollouts" in self._update_keys:
            terms.append(Term("rollouts", "vector steps between updates", neutral=1))
        if "learning_starts" in self._update_keys:
            terms.append(Term("learning_starts", "no update comes before this timestep", neutral=0))
        if "update_interval" in self._update_keys:
            spaces_updates = values["update_interval"] > 1
            reason = "it updates only at timesteps that this divides"
            terms.append(Term("update_interval", reason, neutral=1, always=spaces_updates))
        return [*terms, Term("num_envs", "each vector step goes to every env", neutral=1)]

    def _because(self, schedule: _UpdateSchedule, envs: int) -> str:
        steps = f"{self.name} steps {plural(envs, 'env')} {plural(schedule.first, 'time')}"
        if schedule.first == schedule.later:
            return f"{steps} for each update"
        return f"{steps} before its first update, then {plural(schedule.later, 'time')} for each"


def _round_up(number: int, divisor: int) -> int:
    return math.ceil(number / divisor) * divisor


def _remarks_on_timesteps(schedule: _UpdateSchedule, timesteps: int | None) -> list[str]:
    """Say so if training does not end with an update."""
    if timesteps is None:
        return []
    if timesteps < schedule.first:
        return [f"timesteps={timesteps} ends training before the first update."]
    if left_over := (timesteps - schedule.first) % schedule.later:
        return [
            f"timesteps={timesteps} leaves {plural(left_over, 'timestep')} after the last update."
        ]
    return []

"""The native trainer's law: an iteration is so many vector steps, or so many episodes."""

from __future__ import annotations

from envprobe.frameworks.native import keys
from envprobe.frameworks.slots import CallCounter, Slots, vector_arithmetic
from envprobe.model.law import Changes, Episodes, Law, Prediction, Term, Values
from envprobe.model.trace import Counts, Trainer
from envprobe.model.words import plural

_CAN_CHANGE_EPISODE_LENGTHS = ("policy", "max_episode_steps")


def law_for(trainer: Trainer) -> Law | None:
    """The law of the native trainer, which covers all of its settings."""
    return NativeLaw(trainer)


class NativeLaw(Law):
    """What the native trainer does with its config."""

    def predict(self, values: Values, episodes: Episodes, iterations: int) -> Prediction:
        rows = _simulate(values, episodes, iterations)
        if values["episodes_per_iteration"]:
            prediction = _explain_by_episodes(values, rows)
        else:
            prediction = _explain_by_steps(values, rows)
        prediction.terms.append(Term("num_envs", "each vector step goes to every env", neutral=1))
        if values["autoreset_mode"] == "next_step":
            reason = "the vector step after an episode's end only resets that env"
            prediction.terms.append(Term("autoreset_mode", reason, neutral="same_step"))
        return prediction

    def adjustable_keys(self, values: Values) -> list[str]:
        if values["episodes_per_iteration"]:
            return ["episodes_per_iteration", "num_envs"]
        return ["rollout_length", "episodes_per_iteration", "num_envs"]

    def neutral_values(self, values: Values) -> Changes:
        return {"num_envs": 1, "autoreset_mode": "same_step"}

    def paste_line(self, changes: Values) -> str:
        return " ".join(f"--set {key}={value}" for key, value in changes.items())

    def can_change(self, key: str) -> bool:
        setting = self.trainer.settings.get(key)
        return setting is None or setting.source != keys.SET_BY_ENV

    def may_be_inert(self, key: str) -> bool:
        if key in _CAN_CHANGE_EPISODE_LENGTHS:
            return False
        return self.can_change(key) and super().may_be_inert(key)

    def may_change_actions(self, key: str) -> bool:
        return False  # nothing is learnt, and `policy` is never inert


def _simulate(values: Values, episodes: Episodes, iterations: int) -> list[Counts]:
    vector_steps = values["rollout_length"]
    wanted_episodes = values["episodes_per_iteration"]
    counter = CallCounter()
    resets_at_once = values["autoreset_mode"] != "next_step"
    slots = Slots(counter, episodes, values["num_envs"], resets_at_once)
    slots.reset_for_setup()
    rows = []
    for _ in range(iterations):
        if wanted_episodes:
            slots.run_episodes(wanted_episodes)
        else:
            slots.run_vector_steps(vector_steps)
        rows.append(counter.take_counts())
    return rows


def _explain_by_episodes(values: Values, rows: list[Counts]) -> Prediction:
    wanted = plural(values["episodes_per_iteration"], "episode")
    first = rows[0]
    return Prediction(
        rows,
        [Term("episodes_per_iteration", "a rollout lasts until so many have ended")],
        because=f"the native trainer runs until {wanted} have ended",
        arithmetic=f"{plural(first.episodes, 'episode')} take {plural(first.steps, 'step')}",
    )


def _explain_by_steps(values: Values, rows: list[Counts]) -> Prediction:
    envs = values["num_envs"]
    vector_steps = values["rollout_length"]
    return Prediction(
        rows,
        [Term("rollout_length", "vector steps in each iteration")],
        because=f"the native trainer steps {plural(envs, 'env')} {plural(vector_steps, 'time')}",
        arithmetic=vector_arithmetic(envs, vector_steps, rows[0]),
    )

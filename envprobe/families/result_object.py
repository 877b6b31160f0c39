"""Any env whose step returns an object, or a dict, with an observation, a reward and `done`."""

from __future__ import annotations

from envprobe.families.family import Family
from envprobe.families.support import fields, tuples
from envprobe.families.support.results import Outcome, Start, Unreadable, Value, describe
from envprobe.families.support.shortcuts import QuickStep, Shortcut
from envprobe.model.flags import TERMINATED

_OBSERVATION_NAMES = ("observation", "obs", "observations", "next_observation")
# A named tuple with these after its observation is a result in the style of Gym.
_GYM_FIELDS = (("reward", "done", "info"), ("reward", "terminated", "truncated", "info"))


class ResultObject(Family):
    """Only the result shows it. `terminated` and `truncated` may stand for `done`, or beside it."""

    name = "result_object"
    contract = "own"
    needs_observation_space = False

    def claims(self, env: object, result: object) -> bool:
        is_gyms = isinstance(result, tuple) and getattr(result, "_fields", ())[1:] in _GYM_FIELDS
        return not is_gyms and self.can_read(env, result)

    def read(self, env: object, result: object) -> Outcome:
        name = _name_of_observation(result)
        if name is None:
            raise Unreadable(f"its step returned {describe(result)}")
        return fields.read_step(result, fields.get(result, name), fields.FLAG_NAMES)

    def read_reset(self, env: object, result: object) -> Start:
        name = _name_of_observation(result)
        if name is None or not fields.has(result, "reward"):
            return tuples.read_reset(result)
        return Start(fields.get(result, name), fields.info_of(result))

    def shortcut(self, env: object, outcome: Outcome) -> Shortcut:
        class_with_done: type | None = None  # the latest, if `done` is its only flag
        flags_by_class: dict[type, list[str]] = {}

        def read_quickly(env: object, result: Value) -> QuickStep | None:
            nonlocal class_with_done
            kind = type(result)
            if kind is class_with_done:
                done = result.done
                if done is False:
                    return result.reward, 0, 0
                return (result.reward, 0, TERMINATED) if done is True else None
            if kind is dict:  # which may have a flag only in the step that sets it
                ended = result.get("done") or result.get("terminated") or result.get("truncated")
                return None if ended else (result["reward"], 0, 0)
            # Once for each class, since a pydantic model is slow to say that a field is missing.
            if kind not in flags_by_class:
                flags_by_class[kind] = [name for name in fields.FLAG_NAMES if hasattr(result, name)]
                class_with_done = kind if flags_by_class[kind] == ["done"] else None
            for name in flags_by_class[kind]:
                if getattr(result, name):
                    return None
            return result.reward, 0, 0

        return read_quickly


def _name_of_observation(result: object) -> str | None:
    return next((name for name in _OBSERVATION_NAMES if fields.has(result, name)), None)

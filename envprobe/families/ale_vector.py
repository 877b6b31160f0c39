"""The AtariVectorEnv of the Arcade Learning Environment."""

from __future__ import annotations

from envprobe.families.gymnasium_vector import GymnasiumVectorEnv
from envprobe.families.support.results import Outcome, Start, Unreadable, describe
from envprobe.model import flags


class AleVectorEnv(GymnasiumVectorEnv):
    """A Gymnasium vector env that also has `send` and `recv`, and an `env_id` for each row."""

    bases = ("ale_py.vector_env:AtariVectorEnv",)
    distributions = ("ale-py", "gymnasium")
    unseen_methods = (("xla", "its steps through xla() run in compiled code, and are not counted"),)

    def read(self, env: object, result: object) -> Outcome:
        outcome = super().read(env, result)
        try:
            outcome.lanes = outcome.info["env_id"]
        except (TypeError, KeyError):
            raise Unreadable(f"its step returned {describe(result)}, with no env_id") from None
        return outcome

    def read_reset(self, env: object, result: object) -> Start:
        start = super().read_reset(env, result)
        start.lanes = (start.info or {}).get("env_id")
        return start

    def watched_methods(self, cls: type, is_outermost: bool) -> dict[str, int]:
        return {"reset": flags.RESET, "step": flags.STEP, "recv": flags.STEP}

    def leaves_unwatched(self, owner: type, cls: type, method: str) -> bool:
        return False

    def lanes_are_envs(self, env: object, workers_record: bool) -> bool:
        return False

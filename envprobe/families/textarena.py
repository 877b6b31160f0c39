"""TextArena's games, with any of its wrappers."""

from __future__ import annotations

from collections.abc import Mapping

from envprobe.families.family import Family
from envprobe.families.support import objects, players
from envprobe.families.support.results import Outcome, Unreadable, Value, describe, ending_of
from envprobe.families.support.shortcuts import QuickStep, Shortcut
from envprobe.model.flags import TERMINATED


class TextArenaEnv(Family):
    """A step is one player's move, and returns (done, info).

    The players' rewards, which `close` will return, count for the game's last step. The
    observation is not read, since `get_observation` empties the player's queue of messages.
    """

    name = "textarena"
    bases = ("textarena.core:Env",)
    distributions = ("textarena",)
    contract = "own"
    wrapper_attributes = ((("textarena", "Wrapper"), "env"),)
    passing_modules = ("textarena.",)
    seeding_packages = ("textarena",)

    def claims(self, env: object, result: object) -> bool:
        # The envs for online play have the same methods, and no base class.
        has_api = self.recognises(env) or hasattr(type(env), "get_observation")
        return has_api and self.can_read(env, result)

    def read(self, env: object, result: object) -> Outcome:
        match result:
            case tuple([done, Mapping() | None as info]) if _is_flag(done):
                outcome = Outcome(None, _rewards(env) if done else None, done, False, info)
                outcome.ending, outcome.lacks_truncation = ending_of(bool(done), False), True
                return outcome
        raise Unreadable(f"its step returned {describe(result)}")

    def shortcut(self, env: object, outcome: Outcome) -> Shortcut:
        return _read_quickly

    def player(self, env: object, guard: players.Guard = players.unguarded) -> players.Player:
        raise players.cannot_play(env, "a TextArena game describes its moves only in its prompts")


def _is_flag(done: object) -> bool:
    return type(done).__name__ in ("bool", "bool_")


def _rewards(env: object) -> Value:
    """By player. A game keeps them in its state, and an env for online play on itself."""
    root = objects.root_of(env)
    return objects.attribute(objects.attribute(root, "state"), "rewards") or objects.attribute(
        root, "rewards"
    )


def _read_quickly(env: Value, result: Value) -> QuickStep | None:
    done, _ = result
    if done is False:
        return 0.0, 0, 0
    # A wrapper has no state of its own, and passes the game's on.
    rewards = env.state.rewards if done is True else None
    return (rewards, 0, TERMINATED) if rewards else None

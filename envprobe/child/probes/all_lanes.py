"""Lets the probes play a batched env as one env, whose episode never ends."""

from __future__ import annotations

from collections.abc import Hashable

from envprobe.families.family import Family
from envprobe.families.support.batch_players import BatchPlayer
from envprobe.families.support.objects import Env
from envprobe.families.support.players import Chooser, Guard, Player
from envprobe.families.support.results import Outcome, Value
from envprobe.rules.support import contents


class AllLanes(Player):
    """Lanes that end are reset as in training. Their flags are kept in `endings`."""

    _batch: BatchPlayer

    def __init__(self, env: Env, family: Family, guard: Guard) -> None:
        super().__init__(env, family, guard)
        self.endings: Hashable = None
        self._has_no_autoreset = family.autoreset(env) == "disabled"

    def reset(self, seed: int | None = None) -> None:
        self._batch = self.family.batch_player(self.env, seed)
        self.observation = self.guard("reset", self._batch.start).observation
        self._batch.note_observation(self.observation)
        self.reward = self.endings = None

    def choose(self, chooser: Chooser) -> Value:
        return self._batch.in_envs_form(chooser(None, self._batch.space_of_all, None))

    def step(self, action: Value) -> Outcome:
        outcome = self.family.read(self.env, self.guard("step", lambda: self._batch.step(action)))
        self.observation, self.reward = outcome.observation, outcome.reward
        self.endings = contents.freeze([outcome.terminated, outcome.truncated])
        if self._has_no_autoreset and (done := self._batch.ended_lanes(outcome)).any():
            self.observation = self.guard(
                "reset", lambda: self._batch.reset_lanes(done)
            ).observation
        return outcome

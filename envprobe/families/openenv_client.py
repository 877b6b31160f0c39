"""OpenEnv's clients, async and blocking. recording/served.py keeps their servers from counting."""

from __future__ import annotations

from envprobe.families.family import Family
from envprobe.families.support import fields, players
from envprobe.families.support.results import Outcome, Start
from envprobe.families.support.shortcuts import Shortcut


class OpenEnvClient(Family):
    """`reset` and `step` return a StepResult, with `observation`, `reward` and `done`."""

    name = "openenv_client"
    bases = ("openenv.core.env_client:EnvClient", "openenv.core.sync_client:SyncEnvClient")
    distributions = ("openenv-core",)
    contract = "own"
    wrapper_attributes = ((("openenv", "SyncEnvClient"), "async_client"),)
    passing_modules = ("openenv.",)

    def read(self, env: object, result: object) -> Outcome:
        return fields.read_step(result, fields.get(result, "observation"), ("done",))

    def read_reset(self, env: object, result: object) -> Start:
        return Start(fields.get(result, "observation", result))

    def shortcut(self, env: object, outcome: Outcome) -> Shortcut:
        return fields.read_by_done

    def player(self, env: object, guard: players.Guard = players.unguarded) -> players.Player:
        reason = "it is an OpenEnv client, and only its server's Environment class can be played"
        raise players.cannot_play(env, reason)

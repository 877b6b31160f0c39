"""Finds out whether a target with a `num_envs`, and no other sign of it, is a batched env."""

from __future__ import annotations

import contextlib

from envprobe import families
from envprobe.families.support import arrays
from envprobe.families.support.objects import Env
from envprobe.recording.calls import THREAD


def is_in_doubt(env: Env, copies: int) -> bool:
    """A single env may keep the number of its copies under that name too."""
    family = families.of(env)
    is_like_gym = family.contract in ("gymnasium", "gym", "none") and not family.has_agents
    return is_like_gym and not family.is_batched and families.LANES.lanes(env) not in (0, 1, copies)


def try_out(env: Env) -> None:
    """Call a spare env, uncounted. If it has a row for each lane, its class counts as batched."""
    was_muted, THREAD.muted = THREAD.muted, True
    with contextlib.suppress(Exception):  # the run will meet the error again, and report it
        if families.PLAIN.space(env, "action_space") is None or _gives_rows(env):
            families.LANES.add_class_of(env)
    THREAD.muted = was_muted


def _gives_rows(env: Env) -> bool:
    player = families.LANES.batch_player(env, seed=0)
    observation = player.start().observation
    if arrays.shape_of(arrays.first_array(observation))[:1] != (player.lanes,):
        return False
    player.note_observation(observation)
    return families.LANES.claims(env, player.step(player.random_actions()))

"""Tells envprobe about instances and call sites, which events then refer to by number."""

from __future__ import annotations

import dataclasses
import itertools
import re
import sys
import weakref

from envprobe.families.family import Family
from envprobe.families.support import space_data
from envprobe.families.support.spaces import SpaceName
from envprobe.model import messages
from envprobe.model.paths import Site
from envprobe.model.trace import EnvType, Origin, OriginKind
from envprobe.recording import session, time_limits
from envprobe.recording.listeners import LISTENERS
from envprobe.runfolder import layout

_LONGEST_SPACE_TEXT = 300

# A token is stored after its message is sent, so that no other thread refers to it before that.
_env_type_tokens: dict[tuple[object, ...], int] = {}
_origin_tokens: dict[tuple[object, ...], int] = {}
_tokens = itertools.count()


def forget_all() -> None:
    """Announce everything anew, as a forked process has to."""
    _env_type_tokens.clear()
    _origin_tokens.clear()


def announce_instance(env: object, number: int, family: Family, doubtful: bool = False) -> None:
    """Announce the env's instance, or one for each of its lanes, numbered from `number`."""
    seen = instance_seen(env, number, family)
    session.require().send(dataclasses.replace(seen, doubtful=True) if doubtful else seen)


def withdraw_instance(env: object, number: int, family: Family) -> None:
    """Take back an announcement, so that the instance's events and findings do not count."""
    session.require().send(dataclasses.replace(instance_seen(env, number, family), lanes=0))


def announce_copies(env: object, first: int, count: int, family: Family) -> None:
    """Announce so many numbers in advance, for objects like this one."""
    seen = instance_seen(env, first, family)
    session.require().send(dataclasses.replace(seen, lanes=count, is_in_advance=True))


def origin_token(kind: OriginKind, site: Site, callee: str | None = None) -> int:
    """The number by which events refer to this origin."""
    key = (kind, site, callee)
    token = _origin_tokens.get(key)
    if token is None:
        token = next(_tokens)
        session.require().send(messages.OriginSeen(token, Origin(kind, *site, callee)))
        _origin_tokens[key] = token
    return token


def instance_seen(env: object, number: int, family: Family) -> messages.InstanceSeen:
    """The message that announces the env."""
    runners = (find_runner() for find_runner in LISTENERS.find_runner)
    runner, evaluation = next(filter(None, runners), (None, False))
    return messages.InstanceSeen(
        number=number,
        lanes=family.lanes(env),
        env_type=_env_type_token(env, family),
        runner=runner,
        evaluation=evaluation,
        worker=_worker_rank(),
        generation=session.require().control[layout.GENERATION],
    )


def _env_type_token(env: object, family: Family) -> int:
    layers, autoreset = family.layers_of(env), family.autoreset(env)
    limit, agents_as_lanes = time_limits.among(layers), family.agents_as_lanes(env)
    key = (
        family,
        autoreset,
        limit and limit.steps,
        agents_as_lanes,
        *(weakref.ref(type(layer)) for layer in layers),
    )
    if key not in _env_type_tokens:
        token = next(_tokens)
        site = family.definition_site(env)
        env_type = EnvType(
            family=family.name,
            layers=[type(layer).__name__ for layer in layers],
            observation_space=_space_text(env, family, "observation_space"),
            action_space=_space_text(env, family, "action_space"),
            file=site.file,
            line=site.line,
            autoreset=autoreset,
            has_agents=family.has_agents,
            agents_as_lanes=agents_as_lanes,
            time_limit=limit,
            spaces=space_data.of(env, family),
        )
        session.require().send(messages.EnvTypeSeen(token, env_type))
        _env_type_tokens.setdefault(key, token)
    return _env_type_tokens[key]


def _space_text(env: object, family: Family, name: SpaceName) -> str | None:
    space = family.space_to_show(env, name)
    return None if space is None else " ".join(repr(space).split())[:_LONGEST_SPACE_TEXT]


def _worker_rank() -> int:
    """Vector envs start their workers in slot order, and multiprocessing numbers their names."""
    multiprocessing = sys.modules.get("multiprocessing")
    if multiprocessing is None:
        return 0
    number = re.search(r"\d+$", multiprocessing.current_process().name)
    return int(number[0]) if number else 0

"""Applies the settings that come from outside the script, and announces the resulting trainer."""

from __future__ import annotations

import contextlib
import dataclasses
import itertools
from collections.abc import Iterable, Iterator, Mapping

from envprobe.model import messages
from envprobe.model.errors import EnvprobeError
from envprobe.model.job import Job, Override
from envprobe.model.trace import LOOP, MOST_TRAINERS, SettingValue, Trainer
from envprobe.recording import session

_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}

# A run lists no more trainers than these can bring, though some never train.
_MOST_ANNOUNCEMENTS = 10 * MOST_TRAINERS

_announcements = itertools.count()
_last_begun: tuple[int, str] | None = None  # the latest iteration of this process, and its token


def for_trainer(job: Job, known_keys: Iterable[str], num_envs_key: str) -> list[Override]:
    """The job's overrides, with keys spelled as this trainer spells them.

    `num_envs_key` is the trainer's key for --num-envs.
    """
    by_lower_case = {key.lower(): key for key in known_keys}
    respelled = []
    for override in job.overrides:
        key, *inner_keys = override.path
        if override.source == "--num-envs":
            key = num_envs_key
        if key not in by_lower_case.values():
            key = by_lower_case.get(_snake_case(key), key)
        respelled.append(dataclasses.replace(override, path=[key, *inner_keys]))
    return respelled


def typed_value(override: Override, default: object, choices: Iterable[str] = ()) -> SettingValue:
    """The override's value, converted to the type that the key's default suggests.

    Text that differs from one of `choices` only in case or in separators becomes that choice.
    """
    value = override.value
    if len(override.path) > 1:  # the default is that of the whole table
        return value
    if isinstance(value, str):
        letters = _snake_case(value).replace("_", "")
        if isinstance(default, bool) and letters in _BOOLEANS:
            return _BOOLEANS[letters]
        return next((choice for choice in choices if choice.replace("_", "") == letters), value)
    if isinstance(value, float) and value.is_integer() and not isinstance(default, float):
        return int(value)
    if isinstance(value, list) and isinstance(default, (tuple, int)):
        return tuple(value)
    return value


def merged(current: object, path: list[str], value: object) -> SettingValue:
    """`current` with `value` put at `path`. Tables are merged, and copied rather than changed."""
    if path:
        key, *inner_keys = path
        table = dict(current) if isinstance(current, Mapping) else {}
        return {**table, key: merged(table.get(key), inner_keys, value)}
    if isinstance(current, Mapping) and isinstance(value, Mapping):
        return {**current, **{key: merged(current.get(key), [], value[key]) for key in value}}
    return value


def env_config_of(given: list[Override], base: Mapping[str, object]) -> dict[str, SettingValue]:
    """The env config `base`, with those of the overrides that reach into it."""
    config = dict(base)
    for override in given:
        key, *inner_keys = override.path
        if key != "env_config":
            continue
        if not inner_keys and not isinstance(override.value, Mapping):
            raise wrong_value(override, "a table")
        config = merged(config, inner_keys, override.value)
    return config


def wrong_value(override: Override, expected: str) -> EnvprobeError:
    """The error for an override whose value is not what the key takes."""
    return EnvprobeError(
        f"{override.where}: {override.key} is {override.value!r}, but must be {expected}."
    )


def is_whole_number(value: object, least: int) -> bool:
    """True for an int, and not a bool, that is at least `least`."""
    return isinstance(value, int) and not isinstance(value, bool) and value >= least


def require_whole_number(override: Override, value: object, least: int) -> None:
    """Raise unless the override's converted value is a whole number of at least `least`."""
    if not is_whole_number(value, least):
        raise wrong_value(override, f"a whole number, {least} or more")


@contextlib.contextmanager
def refusing_errors() -> Iterator[None]:
    """End the run at an EnvprobeError. A script might catch it, and go on without the override."""
    try:
        yield
    except EnvprobeError as error:
        session.require().refuse(error)


def announce(trainer: Trainer, kept_defaults: list[str] | None = None) -> str:
    """Tell envprobe of a trainer, and return the token that `begin_iteration` takes.

    A law is applied to all iterations of one token, as to a run of their own. So announce a
    trainer again when its settings change, or when it starts afresh or on other envs.
    With `kept_defaults`, other keys at their default are left out.
    """
    current = session.require()
    number = next(_announcements)
    if number >= _MOST_ANNOUNCEMENTS and trainer.framework != LOOP:
        return f"{current.name}-later"
    token = f"{current.name}-{number}"
    current.send(messages.TrainerSeen(trainer, kept_defaults, token))
    return token


def begin_iteration(token: str) -> None:
    """Begin an iteration of this announced trainer. One that begins none is not reported."""
    global _last_begun
    current = session.require()
    before = current.iteration
    follows_on = _last_begun == (before, token)
    current.begin_iteration(follows_on)
    if not follows_on or current.iteration > before + 1:  # another process's came between
        current.send(messages.TurnBegan(current.iteration, token))
    _last_begun = (current.iteration, token)


def reassign_iteration(token: str) -> None:
    """Say that the iteration which has begun is this announced trainer's, after all."""
    global _last_begun
    current = session.require()
    if _last_begun != (current.iteration, token):
        current.send(messages.TurnBegan(current.iteration, token))
        _last_begun = (current.iteration, token)


def _snake_case(text: str) -> str:
    return text.strip().lower().replace("-", "_").replace(" ", "_")

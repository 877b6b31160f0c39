"""Envs that are known by an id: to Gymnasium, to old Gym, or to a trainer's own registry."""

from __future__ import annotations

import copy
import sys
from collections.abc import Callable
from types import ModuleType

from envprobe import families
from envprobe.families.support.objects import Env
from envprobe.model import paths
from envprobe.model.errors import EnvprobeError
from envprobe.recording import imports
from envprobe.targets.construct import EnvConfig, Maker

# A trainer that has a registry of its own adds each entry here too, from a hook.
REGISTERED_CREATORS: dict[str, Maker] = {}

_REGISTRY_MODULES = ("gymnasium.envs.registration", "gym.envs.registration")


def known_ids() -> set[str]:
    """The ids in every registry that has been imported."""
    ids = set(REGISTERED_CREATORS)
    for name in _REGISTRY_MODULES:
        if module := sys.modules.get(name):
            ids.update(getattr(module.registry, "env_specs", module.registry))
    return ids


def of_family(module: str, env_id: str) -> Maker | None:
    """The factory of an id in the own registry of a family's library, which has been imported."""
    makers = (family.registered_maker(module, env_id) for family in families.FAMILIES)
    return next(filter(None, makers), None)


def watch_registrations() -> list[str]:
    """Return a list that collects the ids which the user's own files register from now on."""
    ids: list[str] = []

    def register(original: Callable[..., object], *args: str, **kwargs: str) -> object:
        caller = imports.caller_of(sys._getframe())
        if paths.is_user_file(caller.f_code.co_filename):
            ids.append(args[0] if args else kwargs.get("id", ""))
        return original(*args, **kwargs)

    def hook(module: ModuleType) -> None:
        imports.replace_everywhere(module, "register", register)

    for name in _REGISTRY_MODULES:
        imports.after_import(name, hook)
    return ids


def make(env_id: str, config: EnvConfig) -> Env:
    """Make the env that Gymnasium, or else old Gym, has under this id."""
    import gymnasium

    old_gym = sys.modules.get("gym")
    if old_gym and env_id not in gymnasium.registry and env_id in old_gym.envs.registry:
        return old_gym.make(env_id, **config)
    try:
        return gymnasium.make(env_id, **config)
    except gymnasium.error.UnregisteredEnv as error:
        raise EnvprobeError(
            f"{env_id} is neither a file nor a Gymnasium id. {str(error).strip()} "
            "If a package registers it, name both, as package:Id-v0."
        ) from None
    except (gymnasium.error.Error, ModuleNotFoundError) as error:
        raise EnvprobeError(f"Gymnasium cannot make {env_id}: {error}") from None
    except TypeError as error:
        if "argument" not in str(error):
            raise
        raise EnvprobeError(
            f"{env_id} does not take the env config {dict(config)}: "
            f"{str(error).partition(' was raised')[0]}. Correct --env-config."
        ) from None


def standalone_maker(env_id: str) -> Maker:
    """A factory of a Gymnasium id's env, for a process in which that id is not registered."""
    import gymnasium
    from gymnasium.envs.registration import load_env_creator

    spec = copy.copy(gymnasium.spec(env_id))
    if isinstance(spec.entry_point, str):
        spec.entry_point = load_env_creator(spec.entry_point)  # type: ignore[assignment]
    return lambda config: gymnasium.make(spec, **config)

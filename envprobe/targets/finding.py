"""Finds the env in a file or module."""

from __future__ import annotations

import importlib
import inspect
import os
import re
from collections.abc import Callable
from types import ModuleType

from envprobe import families
from envprobe.families.support import objects
from envprobe.model.errors import EnvprobeError, did_you_mean, missing_module
from envprobe.model.paths import Site
from envprobe.model.target import Target
from envprobe.model.words import place
from envprobe.recording import session
from envprobe.targets import files, registry
from envprobe.targets.source import EnvSource, is_env, is_env_class

_FACTORY_NAME = re.compile(r"(^|_)(env|environment)($|_)|^make$")
# A function that requires such a parameter cannot be called with only an env config.
_NOT_A_CONFIG_NAME = re.compile(r"(^|_)(env|id|idx|index|name|rank|seed)$")


def find_named(target: Target) -> EnvSource:
    """The env of a target that has a name: `file.py:Name`, `module:Name` or an id."""
    assert target.name is not None
    if target.path is not None:
        _require_name(files.import_file(target.path), target.name, where=target.path)
        return EnvSource(target.name, path=os.path.abspath(target.path))
    if target.module is not None:
        module = _import(target.module)
        if registry.of_family(target.module, target.name) is None:
            _require_name(module, target.name, where=target.module)
    return EnvSource(target.name, module=target.module)


def may_be_program(source: EnvSource) -> bool:
    """True for a function that takes nothing, and is not named as a factory is."""
    maker = source.find_maker()
    is_plain_function = inspect.isfunction(maker) and not inspect.signature(maker).parameters
    return is_plain_function and not _FACTORY_NAME.search(source.name)


def find_only_env(module: ModuleType, path: str, registered: list[str]) -> EnvSource | None:
    """The one env that a file defines or has `registered`. None if it has none."""
    ids = list(dict.fromkeys([*registered, *registry.REGISTERED_CREATORS]))
    names = ids or _env_names(module)  # a registration says more than its class does
    if not names:
        return None
    name = names[0]
    if len(names) > 1:
        raise EnvprobeError(
            f"{path} has several envs: {', '.join(names)}. Name one, as {path}:{name}."
        )
    factories = [each for each in _factory_names(module) if each != name]
    if factories and is_env_class(getattr(module, name, None)):
        session.require().add_note(
            f"The class {name} was traced as it is. For the env that {factories[0]} makes, "
            f"trace {path}:{factories[0]}."
        )
    return EnvSource(name, path=os.path.abspath(path))


def no_env_message(path: str) -> str:
    """What to say of a file that has run to its end with no env in it."""
    return (
        f"{path} called no env and defines none. Give a script that trains, or a file with an "
        f"env class; name a factory as {path}:function."
    )


def format_unused_env(target: str, env_name: str, site: Site | None) -> str:
    """Return the failure of a program that worked at `site`, and never stepped `env_name`."""
    location = f" at {place(os.path.basename(site.file), site.line)}" if site and site.file else ""
    return (
        f"{target} called no env that envprobe can see: its work{location} does not step "
        f"{env_name}. An env needs reset and step methods that run in Python. To train "
        f"{env_name} instead, add --framework native or --algo."
    )


def list_env_variables(module: ModuleType) -> list[str]:
    """Return the variables of `module` that hold its envs, as classes, objects or factories."""
    return list(dict.fromkeys([*_env_names(module), *_factory_names(module)]))


def is_imported_class(module: ModuleType, name: str) -> bool:
    """Return whether the variable `name` of `module` holds a class from another module."""
    value = vars(module).get(name)
    return isinstance(value, type) and value.__module__ != module.__name__


def _import(name: str) -> ModuleType:
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        is_itself_missing = f"{name}.".startswith(f"{error.name}.")
        if not is_itself_missing:  # but something that it imports, which is the module's crash
            raise
        raise missing_module(name) from None


def _require_name(module: ModuleType, name: str, where: str) -> None:
    """Raise an error unless the module has, or has registered, an env of this name."""
    ids = registry.known_ids()
    # Gymnasium resolves an id without its version.
    is_id = name in ids or any(each.rpartition("-v")[0] == name for each in ids)
    if not is_id and not hasattr(module, name.partition(".")[0]):
        found = _env_names(module)
        advice = f" It has {', '.join(found)}." if found else " Name an env class in it."
        hint = did_you_mean(name, [*vars(module), *ids]) or advice
        raise EnvprobeError(f"{where} has nothing named {name}.{hint}")
    thing = getattr(module, name, None)
    if thing is not None and not (callable(thing) or is_env(thing)):
        raise EnvprobeError(
            f"{name} in {where} is a {type(thing).__name__}. "
            "Name an env class, an env object, or a function that returns an env."
        )


def _env_names(module: ModuleType) -> list[str]:
    """The names of the module's envs. Only those of the likeliest kind are given."""
    public = {name: thing for name, thing in vars(module).items() if not name.startswith("_")}
    classes: dict[type, str] = {}
    for name, thing in public.items():
        if _can_be_made_alone(thing):
            classes.setdefault(thing, name)  # not a later alias
    own = {cls: name for cls, name in classes.items() if cls.__module__ == module.__name__}
    return (
        [name for cls, name in own.items() if families.has_env_base(cls)]
        or list(own.values())
        or [name for name, thing in public.items() if _is_env_with_base(thing)]
        or _factory_names(module)
        or [name for cls, name in classes.items() if _is_users_env_class(cls)]
    )


def _is_env_with_base(thing: object) -> bool:
    return is_env(thing) and families.has_env_base(type(thing))


def _is_users_env_class(cls: type) -> bool:
    return families.has_env_base(cls) and objects.definition_site(cls).is_users


def _can_be_made_alone(thing: Callable[..., object]) -> bool:
    """True for an env class that is neither abstract nor a wrapper."""
    if not is_env_class(thing) or inspect.isabstract(thing):
        return False
    try:
        first_parameter = next(iter(inspect.signature(thing).parameters), None)
    except ValueError:  # written in C
        return True
    return first_parameter not in ("env", "venv")


def _factory_names(module: ModuleType) -> list[str]:
    return [
        name
        for name, thing in vars(module).items()
        if inspect.isfunction(thing)
        and thing.__module__ == module.__name__
        and _FACTORY_NAME.search(name)
        and not name.startswith(("_", "test", "check"))
        and _needs_only_a_config(thing)
    ]


def _needs_only_a_config(factory: Callable[..., object]) -> bool:
    required = [
        parameter.name
        for parameter in inspect.signature(factory).parameters.values()
        if parameter.default is parameter.empty and parameter.kind is not parameter.VAR_KEYWORD
    ]
    return len(required) <= 1 and not any(map(_NOT_A_CONFIG_NAME.search, required))

"""Calls an env class or factory in the way that its signature asks for."""

from __future__ import annotations

import dataclasses
import inspect
import re
import typing
from collections.abc import Callable, Mapping
from inspect import Parameter
from typing import TypeAlias

from envprobe.families.support.objects import Env
from envprobe.model.errors import EnvprobeError
from envprobe.model.trace import SettingValue

Maker: TypeAlias = Callable[..., Env]  # a class or a function

_CONFIG_NAME = re.compile(r"(^|_)(config|cfg|conf|ctx|context|params|settings|options)$|^_$")
_NUMBER_NAME = re.compile(r"^(n|num|max)_|(^|_)(length|size|steps|count|limit|horizon)$")
_DICT_ANNOTATION = re.compile(r"dict|mapping|envcontext|envconfig", re.IGNORECASE)
_SCALAR_ANNOTATION = re.compile(r"^(<class ')?(int|float|str|bool)\b")


class EnvConfig(dict[str, SettingValue]):
    """The env config, which also says which copy is being made."""

    def __init__(
        self, values: Mapping[str, SettingValue] | None = None, env_idx: int = 0, num_envs: int = 1
    ) -> None:
        super().__init__(values or {})
        self.env_idx = env_idx
        self.num_envs = num_envs
        # The attributes of Ray's EnvContext, which envs that were written for one read.
        self.worker_index = getattr(values, "worker_index", 0)
        self.num_workers = getattr(values, "num_workers", 0)
        self.vector_index = env_idx
        self.remote = self.recreated_worker = False


def construct(maker: Maker, config: EnvConfig) -> Env:
    """Call `maker` with the config: as a dataclass, as one dict, or as keyword arguments."""
    return _call(maker, config, may_take_dict=True)


def _call(maker: Maker, config: EnvConfig, may_take_dict: bool) -> Env:
    try:
        signature = inspect.signature(maker)
    except ValueError:  # written in C
        return maker(**config)
    parameters = list(signature.parameters.values())
    if parameters and (config_class := _dataclass_to_fill(maker, parameters[0], config)):
        return maker(_call(config_class, config, may_take_dict=False))
    if may_take_dict and _takes_one_dict(maker, parameters, config):
        if parameters[0].kind is Parameter.KEYWORD_ONLY:
            return maker(**{parameters[0].name: config})
        return maker(config)
    try:
        signature.bind(**config)
    except TypeError as error:
        name = getattr(maker, "__name__", "The factory")
        raise EnvprobeError(
            f"{name}{signature} cannot be called with the env config {dict(config)}: {error}. "
            "Give its arguments as --env-config '{\"name\": value}'."
        ) from None
    return maker(**config)


def _dataclass_to_fill(maker: Maker, first: Parameter, config: EnvConfig) -> Maker | None:
    """The dataclass that the first parameter takes, if the config has to fill one."""
    if first.name in config or not (config or _is_required(first)):
        return None
    function = inspect.getattr_static(maker, "__init__") if inspect.isclass(maker) else maker
    try:
        annotation = typing.get_type_hints(function)[first.name]
    except Exception:  # no annotation, or one that cannot be resolved
        annotation = type(first.default)
    for choice in (annotation, *typing.get_args(annotation)):  # as in `Config | None`
        if isinstance(choice, type) and dataclasses.is_dataclass(choice):
            return choice
    return None


def _takes_one_dict(maker: Maker, parameters: list[Parameter], config: EnvConfig) -> bool:
    """True if the first parameter is for the whole config, and not for one of its values."""
    starred = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)
    named = [each for each in parameters if each.kind not in starred]
    if not named:
        return False
    first, *others = named
    if _takes_one_value(first) or any(map(_is_required, others)):
        return False
    if not others and not inspect.isclass(maker):
        return True
    fits_others = bool(config) and config.keys() <= {other.name for other in others}
    if first.name in config or fits_others:
        return False
    if _CONFIG_NAME.search(first.name) or _DICT_ANNOTATION.search(str(first.annotation)):
        # An empty dict would replace the defaults that the constructor has there.
        return bool(config) or _is_required(first) or not first.default
    if others:
        return False
    has_starred = len(named) < len(parameters)
    return _is_required(first) or (bool(config) and not has_starred)


def _takes_one_value(parameter: Parameter) -> bool:
    """True if its name, its annotation or its default shows that it takes no dict."""
    if parameter.name == "render_mode" or _NUMBER_NAME.search(parameter.name):
        return True
    if _SCALAR_ANNOTATION.match(str(parameter.annotation)):
        return True
    has_default_value = not _is_required(parameter) and parameter.default is not None
    return has_default_value and not isinstance(parameter.default, Mapping)


def _is_required(parameter: Parameter) -> bool:
    return parameter.default is Parameter.empty

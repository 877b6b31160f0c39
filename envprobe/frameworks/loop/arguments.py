"""Sees a script's own arguments as it parses them, and lets --set and reruns override them."""

from __future__ import annotations

import functools
import inspect
import sys
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any

from envprobe.frameworks import given_options, hooking, overrides, saved_settings
from envprobe.frameworks.hooking import Original
from envprobe.model import paths
from envprobe.model.job import Job
from envprobe.model.messages import GivenOption
from envprobe.model.trace import Setting
from envprobe.recording import imports


@dataclass
class ScriptArguments:
    """What the script's parsers have shown of its arguments."""

    settings: dict[str, Setting] = field(default_factory=dict)
    flag_of_key: dict[str, str] = field(
        default_factory=dict
    )  # the longest, where there are several
    key_of_flag: dict[str, str] = field(default_factory=dict)


SEEN = ScriptArguments()


def watch(job: Job) -> None:
    """Hook argparse, tyro, Click, Hydra and PyYAML, as soon as each is imported."""

    def hook(module_name: str, function: str, around: Callable[..., object]) -> None:
        def replace(module: ModuleType) -> None:
            *owners, name = function.split(".")
            owner = functools.reduce(getattr, owners, module)
            imports.replace(owner, name, functools.partial(around, job))

        imports.after_import(module_name, replace)

    hook("argparse", "ArgumentParser.parse_args", _on_parse)
    hook("argparse", "ArgumentParser.parse_known_args", _on_parse)
    hook("tyro", "cli", _on_tyro)
    hook("click.core", "Command.invoke", _on_click)
    hook("hydra.core.utils", "run_job", _on_hydra)
    imports.after_import("yaml", given_options.hook_yaml)


def _on_parse(job: Job, parse: Original, parser: Any, /, *args: object, **kwargs: object) -> object:
    result = parse(parser, *args, **kwargs)
    caller = hooking.caller_of_hook()
    if caller.f_globals.get("__name__") == "argparse":  # one of its methods calls another
        return result
    # parse_known_args returns the namespace and the words that were left over.
    values = getattr(result[0] if isinstance(result, tuple) else result, "__dict__", {})
    flags = {action.dest: action.option_strings for action in parser._actions}
    _take_flags(values, flags, job, paths.is_user_file(caller.f_code.co_filename))
    return result


def _on_tyro(job: Job, parse: Original, /, *args: object, **kwargs: object) -> object:
    result = parse(*args, **kwargs)
    given_options.send(
        GivenOption("flag", path, value, f"--{'.'.join(path).replace('_', '-')} ")
        for path, value in given_options.leaves(result)
        if path
    )
    if paths.is_user_file(hooking.caller_of_hook().f_code.co_filename):
        _take_values(getattr(result, "__dict__", {}), job)
    return result


def _on_click(job: Job, invoke: Original, command: Any, context: Any) -> object:
    flags = {
        each.name: [flag for flag in each.opts if flag.startswith("-")] for each in command.params
    }
    code = getattr(inspect.unwrap(command.callback), "__code__", None) if command.callback else None
    _take_flags(context.params, flags, job, bool(code and paths.is_user_file(code.co_filename)))
    return invoke(command, context)


def _on_hydra(job: Job, run_job: Original, /, *args: object, **kwargs: Any) -> object:
    from omegaconf import OmegaConf

    call = hooking.bind(run_job, *args, **kwargs)
    config = call.arguments.get("config") if call else None
    table: Any = OmegaConf.to_container(config) if OmegaConf.is_dict(config) else {}
    table.pop("hydra", None)
    found = {".".join(path): (path, value) for path, value in given_options.leaves(table)}
    given_options.send(GivenOption("hydra", *found[key], f"{key}=") for key in found)
    # A loop's settings are known by their last names.
    uses = Counter(path[-1] for path, _ in found.values())
    keys = {path[-1]: key for key, (path, _) in found.items() if uses[path[-1]] == 1}
    values = {name: found[key][1] for name, key in keys.items()}
    SEEN.key_of_flag |= {key: name for name, key in keys.items()}
    _take_values(values, job)
    for name, key in keys.items():
        if config is not None and values[name] is not found[key][1]:
            OmegaConf.update(config, key, values[name])
    return run_job(*args, **kwargs)


def _take_flags(
    values: dict[str, object], flags: dict[str, list[str]], job: Job, is_users: bool
) -> None:
    """Only the arguments of the user's own parser are a loop's settings."""
    longest = {key: max(own, key=len) for key, own in flags.items() if own}
    given_options.send(
        GivenOption("flag", [key], values.get(key), f"{flag} ") for key, flag in longest.items()
    )
    if is_users:
        SEEN.flag_of_key |= longest
        SEEN.key_of_flag |= {flag: key for key, own in flags.items() for flag in own}
        _take_values(values, job)


def _take_values(values: dict[str, object], job: Job) -> None:
    _note_values(values)
    _override_values(values, job)


def _note_values(values: dict[str, object]) -> None:
    typed_keys = {_key_of(word) for word in sys.argv[1:]}
    for key, value in values.items():
        plain = saved_settings.plain(value)
        if key in typed_keys:
            SEEN.settings[key] = Setting(plain, default=None, source="argument")
        else:
            SEEN.settings[key] = Setting(plain, default=plain)


def _key_of(word: str) -> str:
    """The key that a word of the command line sets, if the word is a flag."""
    flag = word.partition("=")[0]
    return SEEN.key_of_flag.get(flag) or flag.lstrip("-").replace("-", "_")


def _override_values(values: dict[str, object], job: Job) -> None:
    for override in overrides.for_trainer(job, values, num_envs_key="num_envs"):
        key = override.key
        if key in values:
            parsed = values[key]
            values[key] = overrides.typed_value(override, parsed)
            SEEN.settings[key] = saved_settings.from_override(override, values[key], parsed)

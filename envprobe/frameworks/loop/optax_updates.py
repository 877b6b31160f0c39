"""Has each optax update end an iteration, whether it is run at once or compiled.

An update is a call of `apply_updates`, or of the `update` of a chain, which optax's optimizers are.
A lone transformation, such as `ema`, may only be keeping statistics.
"""

from __future__ import annotations

import sys
from types import ModuleType
from typing import Any

from envprobe.frameworks.hooking import Hook, HookedFunction, Original
from envprobe.frameworks.loop import hooks
from envprobe.frameworks.loop.jax_programs import ProgramWatch
from envprobe.recording import imports

_programs: ProgramWatch | None = None


def hook_optax(optax: ModuleType) -> None:
    """Watch optax's updates, and the compiled programs that hold one."""
    global _programs
    _programs = ProgramWatch(
        _update.__code__, hooks.after_optimizer_step, hooks.after_compiled_step
    )
    _replace_in_package(optax, "apply_updates", _update)
    _replace_in_package(optax, "chain", _chain)
    _replace_in_package(optax, "named_chain", _chain)


def _replace_in_package(package: ModuleType, name: str, hook: Hook) -> None:
    """Also in the module that defines the function, where pickle looks it up."""
    original = getattr(package, name)
    imports.replace(package, name, hook)
    for module_name, module in list(sys.modules.items()):
        if module_name.startswith(f"{package.__name__}.") and vars(module).get(name) is original:
            setattr(module, name, getattr(package, name))


def _chain(chain: Original, /, *args: object, **kwargs: object) -> object:
    optimizer: Any = chain(*args, **kwargs)
    return optimizer._replace(update=HookedFunction(optimizer.update, _update))


def _update(update: Original, /, *args: object, **kwargs: object) -> object:
    result = update(*args, **kwargs)
    assert _programs is not None
    _programs.function_called()
    return result

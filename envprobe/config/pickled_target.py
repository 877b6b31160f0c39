"""Packs an env class, object or factory for the process that is to run it."""

from __future__ import annotations

import contextlib
import linecache
import marshal
import os
import pickle
import sys
import tempfile
from collections import ChainMap
from collections.abc import Iterator
from types import CodeType, ModuleType
from typing import Any, BinaryIO

import cloudpickle

from envprobe.model import paths
from envprobe.model.errors import EnvprobeError

_REDUCERS: Any = cloudpickle.CloudPickler.dispatch_table


def name_of(thing: object) -> str:
    """What a report calls it. Raises EnvprobeError if it can be no env."""
    if not callable(thing) and not hasattr(thing, "step"):
        raise EnvprobeError(
            "target must be a path or a name, such as 'my_env.py:MyEnv', or else an env class, an "
            f"env object or a function that returns an env. This is a {type(thing).__name__}."
        )
    inner = thing if isinstance(thing, type) else getattr(thing, "unwrapped", thing)
    return str(getattr(inner, "__name__", type(inner).__name__))


@contextlib.contextmanager
def in_file(thing: object) -> Iterator[str]:
    """The path of a file for targets/pickled.py, which lasts as long as the block."""
    with tempfile.TemporaryDirectory(prefix="envprobe-") as folder:
        path = os.path.join(folder, "target")
        with open(path, "wb") as file:
            pickle.dump(sys.path, file)
            pickler = _Pickler(file)
            try:
                with _sending_whole(_modules_out_of_reach()):
                    pickler.dump(thing)
            except Exception as error:
                raise EnvprobeError(
                    f"{name_of(thing)} cannot be sent to another process ({error}). Give a "
                    "function that makes the env, and that uses no open file or connection from "
                    "outside itself."
                ) from None
            pickle.dump(pickler.cells, file)
        yield path


class _Pickler(cloudpickle.CloudPickler):  # type: ignore[misc]
    """Gives the code from a notebook the name of its cell, and keeps that cell's source."""

    def __init__(self, file: BinaryIO) -> None:
        self.cells: dict[str, list[str]] = {}
        self.dispatch_table = ChainMap({CodeType: self._reduce_code}, _REDUCERS)
        super().__init__(file)

    def _reduce_code(self, code: CodeType) -> object:
        """cloudpickle's own way leaves out the file's name, which findings are to cite."""
        file = code.co_filename
        if not os.path.isfile(file) and (lines := linecache.getlines(file)):
            file = _cell_name(file)
            self.cells[file] = lines
        make, arguments = _REDUCERS[CodeType](code)  # it takes off the watch of envprobe.wrap
        return marshal.loads, (marshal.dumps(_placed_in(make(*arguments), file)),)


def _placed_in(code: CodeType, file: str) -> CodeType:
    constants = (
        _placed_in(each, file) if isinstance(each, CodeType) else each for each in code.co_consts
    )
    return code.replace(co_filename=file, co_consts=tuple(constants))


def _cell_name(file: str) -> str:
    """As IPython's tracebacks have it: "Cell In[3]"."""
    ipython = sys.modules.get("IPython")
    shell = ipython and ipython.get_ipython()
    name = shell and getattr(shell.compile, "format_code_name", lambda _: None)(file)
    return " ".join(name) if name else file


def _modules_out_of_reach() -> list[ModuleType]:
    """The user's modules that no import would find, as pytest's may be."""
    found = []
    for name, module in list(sys.modules.items()):
        if type(module) is not ModuleType or name == "__main__" or name != module.__name__:
            continue
        file = vars(module).get("__file__")
        if isinstance(file, str) and paths.is_user_file(file) and not _can_be_found(name):
            found.append(module)
    return found


def _can_be_found(name: str) -> bool:
    """Not importlib's find_spec, which answers from the modules that are loaded."""
    top = name.partition(".")[0]
    return any(each.find_spec(top, None) for each in sys.meta_path if hasattr(each, "find_spec"))


@contextlib.contextmanager
def _sending_whole(modules: list[ModuleType]) -> Iterator[None]:
    already = cloudpickle.list_registry_pickle_by_value()
    with contextlib.ExitStack() as stack:
        for module in modules:
            if module.__name__ not in already:
                cloudpickle.register_pickle_by_value(module)
                stack.callback(cloudpickle.unregister_pickle_by_value, module)
        yield

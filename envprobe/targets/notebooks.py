"""Runs a notebook's code cells in order, in an IPython shell."""

from __future__ import annotations

import linecache
import os
import sys
import tempfile
from types import ModuleType
from typing import Any

from envprobe.model import notebook, paths
from envprobe.targets import files


def run(path: str) -> ModuleType:
    """Run it in its own folder, as Jupyter does. Raises what a cell raises."""
    cells = {
        f"{os.path.abspath(path)}:cell {number}": source
        for number, source in notebook.code_cells(path).items()
    }
    os.chdir(os.path.dirname(os.path.abspath(path)))
    files.put_working_folder_first()
    sys.argv = [path]
    shell = _make_shell()
    for name, source in cells.items():  # hooks look ahead in the source, for a call of learn, say
        lines = shell.transform_cell(source).splitlines(keepends=True)
        linecache.cache[name] = (len(source), None, lines, name)
        paths.CELLS.append(name)
    for name, source in cells.items():
        shell.compile.cell_name = name
        shell.run_cell(source).raise_error()
    module: ModuleType = shell.user_module
    return module


def _make_shell() -> Any:
    from IPython.core.compilerop import CachingCompiler
    from IPython.core.interactiveshell import InteractiveShell
    from traitlets.config import Config

    class Compiler(CachingCompiler):  # type: ignore[misc]
        cell_name = ""

        def get_code_name(self, *_: object) -> str:
            return self.cell_name

    class Shell(InteractiveShell):  # type: ignore[misc]
        system = InteractiveShell.system_raw  # so that `!command` has the program's own streams

        def enable_gui(self, gui: object = None) -> None:
            """`%matplotlib` asks for this. There is no window to serve."""

        def showtraceback(self, *_: object, **__: object) -> None:
            """The error is raised again, and shown then."""

        showsyntaxerror = showtraceback

    config = Config({"HistoryManager": {"enabled": False}})
    with tempfile.TemporaryDirectory() as profiles:  # or IPython would write to the home folder
        return Shell.instance(config=config, ipython_dir=profiles, compiler_class=Compiler)

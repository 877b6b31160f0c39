import sys
import textwrap
from types import ModuleType

import pytest


@pytest.fixture
def load_module(tmp_path, monkeypatch):
    """Return a function that registers `source` as a user module, and optionally runs it."""

    def load(source, execute=True):
        path = tmp_path / f"module_{len(list(tmp_path.iterdir()))}.py"
        path.write_text(textwrap.dedent(source))
        module = ModuleType("__main__")
        module.__file__ = str(path)
        monkeypatch.setitem(sys.modules, "user_module", module)
        if execute:
            exec(compile(path.read_text(), str(path), "exec"), vars(module))
        return module

    return load

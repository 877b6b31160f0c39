"""Python runs this at start-up in every process of a traced run: its folder is on PYTHONPATH."""

import os
import sys

_IMPORTED_BY_PYTHON = set(sys.modules)

import importlib.machinery  # noqa: E402
import importlib.util  # noqa: E402

_HERE = os.path.dirname(os.path.abspath(__file__))


def _load(spec: "importlib.machinery.ModuleSpec | None") -> None:
    if spec is not None and spec.loader is not None:
        sys.modules[spec.name] = module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)


def _start() -> None:
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != _HERE]
    # The user's code may start any Python, and need not have envprobe installed in it.
    if os.environ.get("ENVPROBE_FOLDER") and sys.version_info >= (3, 10):
        package = os.path.dirname(os.path.dirname(_HERE))
        _load(
            importlib.util.spec_from_file_location("envprobe", os.path.join(package, "__init__.py"))
        )
        from envprobe.child import startup
        from envprobe.targets import standard_modules

        startup.join_run()
        standard_modules.start(_IMPORTED_BY_PYTHON)
    # This file hides any other sitecustomize.
    _load(importlib.machinery.PathFinder.find_spec("sitecustomize"))


_start()

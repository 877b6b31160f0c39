"""Records every reset, step and done flag of an env in training, and explains the counts.

The names in `__all__` are the whole public API; every submodule is private.
"""

from __future__ import annotations

# Not typing's: every process of a traced run imports this module, so it imports nothing.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from envprobe.api import check, trace
    from envprobe.inprocess import mark_iteration, vector_env, wrap
    from envprobe.model.errors import EnvprobeError
    from envprobe.report import Report, load

__version__ = "0.1.0"
__all__ = [
    "EnvprobeError",
    "Report",
    "check",
    "load",
    "mark_iteration",
    "trace",
    "vector_env",
    "wrap",
]


def __getattr__(name: str) -> object:
    """Import each public name on its first use."""
    if name in ("check", "trace"):
        from envprobe import api

        return getattr(api, name)
    if name in ("mark_iteration", "vector_env", "wrap"):
        from envprobe import inprocess

        return getattr(inprocess, name)
    if name in ("Report", "load"):
        from envprobe import report

        return getattr(report, name)
    if name == "EnvprobeError":
        from envprobe.model.errors import EnvprobeError

        return EnvprobeError
    raise AttributeError(f"module 'envprobe' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]

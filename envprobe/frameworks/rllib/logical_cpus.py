"""Gives a private Ray room for any number of actors, and hides that from the user's script.

Logical CPUs only decide what Ray is willing to schedule. With too few, a build waits forever.
"""

from __future__ import annotations

from collections.abc import Callable

from envprobe.frameworks import hooking
from envprobe.model import paths
from envprobe.recording import imports, session

PLENTY = 4096

_cpus_for_script: float | None = None


def show_to_script(cpus: float) -> None:
    """Have a script that sizes itself by Ray's CPUs see this number, as it would alone."""
    import ray

    global _cpus_for_script
    if _cpus_for_script is None:
        imports.replace(ray, "cluster_resources", _resources)
        imports.replace(ray, "available_resources", _resources)
    _cpus_for_script = float(cpus)


def _resources(ask_ray: Callable[[], dict[str, float]]) -> dict[str, float]:
    import ray

    assert _cpus_for_script is not None
    if session.require().job.predict and not ray.is_initialized():
        return {"CPU": _cpus_for_script}
    resources = ask_ray()
    is_for_script = paths.is_user_file(hooking.caller_of_hook().f_code.co_filename)
    is_inflated = resources.get("CPU", 0) > PLENTY / 2  # a real cluster's number stays as it is
    if is_for_script and is_inflated:
        in_use = PLENTY - resources["CPU"]
        resources["CPU"] = max(_cpus_for_script - in_use, 0.0)
    return resources

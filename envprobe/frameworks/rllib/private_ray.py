"""Keeps Ray on this machine, out of the home folder, and apart from any other Ray.

Under `run`, Ray stays as the program has it.
"""

from __future__ import annotations

import os
import sys
from types import ModuleType

from envprobe.frameworks import hooking
from envprobe.frameworks.hooking import Original
from envprobe.frameworks.rllib import logical_cpus
from envprobe.model.trace import SettingValue
from envprobe.recording import imports, session
from envprobe.runfolder import environment, layout

_IS_PRIVATE_VARIABLE = "ENVPROBE_PRIVATE_RAY"  # tells the workers that this Ray is a private one
_TOKEN_BYTES = 32


def hook_node(module: ModuleType) -> None:
    """Leave out Ray's API server, which contacts cloud metadata addresses despite any setting."""
    if session.require().only_watches:
        return
    try:
        imports.replace(module.Node, "start_api_server", lambda *_, **__: None)
    except AttributeError:
        module.Node.start_head_processes = _refuse_to_start


def hook_results_folder(module: ModuleType) -> None:
    """Move the default folder for results from the home folder to the run's scratch folder."""
    if session.require().only_watches:
        return
    if not hasattr(module, "DEFAULT_STORAGE_PATH"):
        raise AttributeError("no DEFAULT_STORAGE_PATH")
    results = os.path.join(os.environ[layout.SCRATCH_VARIABLE], "ray_results")
    vars(module)["DEFAULT_STORAGE_PATH"] = results


def hook_init(module: ModuleType) -> None:
    """Make `ray.init` start a private Ray, unless it is asked to join a cluster."""
    imports.replace(module, "init", _init)
    imports.after_import("torch.distributed.rendezvous", _hook_rendezvous)


def is_private() -> bool:
    """True if the Ray that this process uses is one that envprobe started."""
    return bool(os.environ.get(_IS_PRIVATE_VARIABLE))


def _refuse_to_start(node: object) -> None:
    session.require().refuse(
        "envprobe cannot keep this version of Ray from contacting cloud metadata addresses. "
        "Start Ray yourself and pass --ray-address."
    )


def _init(init: Original, address: str | None = None, **options: SettingValue) -> object:
    import ray

    current = session.require()
    if current.only_watches:
        return _init_as_asked(init, address, options)
    if not ray.is_initialized():
        logical_cpus.show_to_script(options.get("num_cpus") or os.cpu_count() or 1)
    if current.job.predict:
        # A prediction needs no Ray. If the script does, Ray's first use starts it by this way.
        if hooking.caller_of_hook().f_code.co_name != "auto_init_ray":
            return None
        current.add_note("Ray was started after all, because the script uses it itself.")
    if ray.is_initialized():
        return init(address, **options)
    address = current.job.ray_address or address
    if address is None or address == "local":
        return _start_private_ray(init, options)
    from envprobe.frameworks.rllib.cluster.connect import connect

    return connect(init, address, options)


def _init_as_asked(init: Original, address: str | None, options: dict[str, SettingValue]) -> object:
    """Start or join the Ray that the program would alone, and only take the recorder along."""
    import ray

    from envprobe.frameworks.rllib.cluster import connect

    if ray.is_initialized():
        return init(address, **options)
    if connect.leads_to_cluster(address):
        return connect.connect_as_asked(init, address, options)
    _keep_recorder_on_path(options)
    return init(address, **options)


def _start_private_ray(init: Original, options: dict[str, SettingValue]) -> object:
    if os.environ.get(environment.hidden_name("RAY_ADDRESS")):
        session.require().add_note(
            "RAY_ADDRESS was ignored, and a private Ray was used. For that cluster, give "
            "--ray-address auto."
        )
    _keep_recorder_on_path(options)
    sockets = os.path.join(os.environ[layout.SCRATCH_VARIABLE], layout.SOCKET_FOLDER)
    options.update(
        num_cpus=logical_cpus.PLENTY, include_dashboard=False, _temp_dir=os.path.realpath(sockets)
    )
    options.pop("_node_ip_address", None)
    # Token authentication stays on, with a token that no file in the home folder has to hold.
    os.environ["RAY_AUTH_TOKEN"] = os.urandom(_TOKEN_BYTES).hex()
    # Without these, Ray starts a worker for each logical CPU.
    os.environ.update(RAY_enable_worker_prestart="0", RAY_prestart_worker_first_driver="0")
    os.environ[_IS_PRIVATE_VARIABLE] = "1"
    if os.name == "posix":  # remote learners talk to each other on loopback
        os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo0" if sys.platform == "darwin" else "lo")
    return init("local", **options)


def _keep_recorder_on_path(options: dict[str, SettingValue]) -> None:
    """A runtime_env that sets PYTHONPATH would hide the recorder from the workers."""
    runtime_env = options.get("runtime_env") or {}
    variables = runtime_env.get("env_vars") or {}
    if "PYTHONPATH" in variables:
        path = environment.python_path_with_recorder(variables["PYTHONPATH"])
        options["runtime_env"] = {**runtime_env, "env_vars": {**variables, "PYTHONPATH": path}}


def _hook_rendezvous(module: ModuleType) -> None:
    imports.replace(module, "_create_c10d_store", _create_store_in_file)


def _create_store_in_file(
    create: Original, host: str, port: int, rank: int, size: int, *args: object, **kwargs: object
) -> object:
    """Remote learners would meet at a server that listens on every address and queries DNS."""
    if not is_private():
        return create(host, port, rank, size, *args, **kwargs)
    import torch.distributed

    path = os.path.join(os.environ[layout.FOLDER_VARIABLE], f"learners{port}")
    return torch.distributed.FileStore(path, size)

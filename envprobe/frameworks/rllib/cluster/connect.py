"""Connects a traced run to an existing Ray cluster, and sends the recorder along."""

from __future__ import annotations

import atexit
import contextlib
import ipaddress
import os
import socket
import urllib.parse

from envprobe.frameworks.hooking import Original
from envprobe.frameworks.rllib.cluster import node, shipping
from envprobe.frameworks.rllib.cluster.relay import Relay
from envprobe.model import paths
from envprobe.model.trace import SettingValue
from envprobe.recording import imports, session
from envprobe.runfolder import environment, layout

_CONNECT_SECONDS = 5
_RAY_PORT = 6379
_RUN_ID_BYTES = 6
# Ray refuses these when it joins a cluster.
_OPTIONS_OF_A_NEW_RAY = ("num_cpus", "num_gpus", "resources", "object_store_memory")


def connect(init: Original, address: str, options: dict[str, SettingValue]) -> object:
    """Call Ray's `init` with this address and these options, and record on every node."""
    import ray

    current = session.require()
    _exempt_hosts([])
    address = _resolve(address)
    head_ip = _reachable_ip(address)
    if not ipaddress.ip_address(head_ip).is_loopback:
        _let_other_machines_connect()
    shipped_folders = [paths.OWN_FOLDER.rstrip(os.sep)]
    if current.job.ray_address:  # the script may have been written for a Ray of its own
        for name in _OPTIONS_OF_A_NEW_RAY:
            options.pop(name, None)
        shipping.pickle_by_value()
        shipped_folders.append(shipping.pack(current.folder))
    run_id = os.urandom(_RUN_ID_BYTES).hex()
    runtime_env = dict(options.get("runtime_env") or {})
    options["runtime_env"] = _with_recorder(runtime_env, run_id, shipped_folders)
    try:
        context = init(address, **options)
    except Exception as error:
        current.refuse(f"Cannot join the Ray cluster at {address}: {error}")
    _exempt_hosts([member["NodeManagerAddress"] for member in ray.nodes()] + [head_ip])
    _start_relay(run_id)
    return context


def leads_to_cluster(address: str | None) -> bool:
    """True if Ray's `init`, given this address, would join a Ray that runs already."""
    from ray._private import utils

    address = address or os.environ.get("RAY_ADDRESS")
    if address:
        return address != "local"
    return utils.read_ray_address() is not None


def connect_as_asked(
    init: Original, address: str | None, options: dict[str, SettingValue]
) -> object:
    """The same as `connect`, but a cluster that will not take the recorder is joined without it."""
    current = session.require()
    if "://" in (address or os.environ.get("RAY_ADDRESS", "")):
        current.add_note("Envs on the cluster were not seen: Ray Client cannot start the recorder.")
        return init(address, **options)
    run_id = os.urandom(_RUN_ID_BYTES).hex()
    runtime_env = dict(options.get("runtime_env") or {})
    runtime_env = _with_recorder(runtime_env, run_id, [paths.OWN_FOLDER.rstrip(os.sep)])
    try:
        context = init(address, **options | {"runtime_env": runtime_env})
    except ValueError:  # as where a submitted job has a runtime_env with the same fields
        context = None
    if context is None:
        current.add_note("Envs on the cluster were not seen: Ray refused to start the recorder.")
        return init(address, **options)
    with contextlib.suppress(OSError):  # envprobe has been killed, and its folder is gone
        _start_relay(run_id)
    return context


def _exempt_hosts(hosts: list[str]) -> None:
    """Keep the cluster of --ray-address from making the run external. No `hosts` exempts all."""
    current = session.require()
    if current.job.ray_address:
        path = os.path.join(current.folder, layout.CLUSTER_HOSTS_FILE)
        with open(path, "w", encoding="utf-8") as file:
            file.write("\n".join(hosts))


def _start_relay(run_id: str) -> None:
    relay = Relay(session.require(), run_id)
    relay.start()
    _finish_before_shutdown(relay)


def _resolve(address: str) -> str:
    """The head node's HOST:PORT."""
    if address == "auto":
        address = os.environ.get(environment.hidden_name("RAY_ADDRESS")) or _local_cluster()
    if "://" in address:
        session.require().refuse(
            f"{address} is a Ray Client address, and Ray Client cannot start envprobe's recorder "
            "in the workers. On a machine of the cluster, give --ray-address HOST:6379."
        )
    return address


def _local_cluster() -> str:
    """The address of the cluster that this machine is a node of."""
    from ray._private import services

    try:
        return str(services.canonicalize_bootstrap_address("auto"))
    except ConnectionError:
        session.require().refuse("No Ray cluster runs here. Give its address as --ray-address.")


def _reachable_ip(address: str) -> str:
    """The IP that answers at the address. Refuses at once where Ray would try for minutes."""
    try:
        url = urllib.parse.urlsplit(f"//{address}")
        head_node = (url.hostname or "", url.port or _RAY_PORT)
        with socket.create_connection(head_node, _CONNECT_SECONDS) as connection:
            ip, *_ = connection.getpeername()
    except (OSError, ValueError) as error:
        session.require().refuse(
            f"No Ray cluster answers at {address} ({error}). Give the head node as HOST:PORT."
        )
    return str(ip)


def _let_other_machines_connect() -> None:
    """Undo, for this Ray driver, the environment variable that keeps Ray on loopback."""
    from ray._private import ray_constants

    ray_constants.ENABLE_RAY_CLUSTER = True


def _with_recorder(
    runtime_env: dict[str, SettingValue], run_id: str, shipped_folders: list[str]
) -> dict[str, SettingValue]:
    """A runtime_env in which each worker starts the recorder, and then the user's own hook."""
    variables = {**runtime_env.get("env_vars", {}), node.RUN_ID_VARIABLE: run_id}
    users_hook: SettingValue = runtime_env.get("worker_process_setup_hook")

    def both_hooks() -> None:
        node.join_from_worker()
        users_hook()

    # Ray takes a hook as a function or as the dotted name of one.
    own_hook = node.join_from_worker
    hook = both_hooks if callable(users_hook) else f"{own_hook.__module__}.{own_hook.__name__}"
    if isinstance(users_hook, str):
        variables[node.NEXT_HOOK_VARIABLE] = users_hook
    return {
        **runtime_env,
        "env_vars": variables,
        "py_modules": [*runtime_env.get("py_modules", ()), *shipped_folders],
        "excludes": [*runtime_env.get("excludes", ()), "__pycache__"],
        "worker_process_setup_hook": hook,
    }


def _finish_before_shutdown(relay: Relay) -> None:
    import ray._private.worker

    def shutdown(original: Original, *args: object, **kwargs: object) -> None:
        relay.finish()
        original(*args, **kwargs)

    imports.replace_everywhere(ray._private.worker, "shutdown", shutdown)
    atexit.register(relay.finish)  # registered after Ray's own handler, so it runs before it

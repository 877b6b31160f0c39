"""Decides whether a connection or a device lies outside the run."""

from __future__ import annotations

import contextlib
import ipaddress
import os
import re
import socket
import stat

import psutil

from envprobe.runfolder import layout
from envprobe.side_effects.events import TcpConnect

_PSEUDO_TERMINALS = "/dev/pts"
_MACOS_SERIAL_DEVICE = re.compile(r"/dev/(cu|tty)\.")
_STDIN = 0

IpAddress = ipaddress.IPv4Address | ipaddress.IPv6Address


class ExternalDetector:
    """Classifies the connections and devices of the run whose processes descend from this one."""

    def __init__(self, run_directory: str) -> None:
        self._cluster_hosts_path = os.path.join(run_directory, layout.CLUSTER_HOSTS_FILE)
        self._verdicts: dict[TcpConnect, bool] = {}
        # A pseudo-terminal that another program has created is a virtual serial port.
        self._foreign_terminals: set[str] = set()
        with contextlib.suppress(OSError):
            names = filter(str.isdigit, os.listdir(_PSEUDO_TERMINALS))
            self._foreign_terminals = {os.path.join(_PSEUDO_TERMINALS, name) for name in names}
            self._foreign_terminals.discard(os.ttyname(_STDIN))

    def is_serial_device(self, path: str) -> bool:
        """Return whether `path` is a serial port, other than the user's terminal."""
        if not path.startswith("/dev/"):
            return False
        if path in self._foreign_terminals or _MACOS_SERIAL_DEVICE.match(path):
            return True
        with contextlib.suppress(OSError):
            status = os.stat(path)
            device = f"/sys/dev/char/{os.major(status.st_rdev)}:{os.minor(status.st_rdev)}"
            if stat.S_ISCHR(status.st_mode) and os.path.exists(f"{device}/device"):
                return os.readlink(f"{device}/subsystem").endswith("/tty")
        return False

    def is_external(self, connect: TcpConnect) -> bool:
        """Return whether `connect` leads to a listener that the run did not start."""
        if connect in self._verdicts:
            return self._verdicts[connect]
        address = _parse_address(connect.host)
        if self._is_cluster_host(address):
            return False
        if address is not None and _is_local(address):
            # The second query rules out a listener of the run that opened during the first.
            verdict = _has_foreign_listener(connect.port) and _has_foreign_listener(connect.port)
            if verdict is None:  # the connection will be refused
                return False
        else:
            verdict = True
        self._verdicts[connect] = verdict
        return verdict

    def _is_cluster_host(self, address: IpAddress | None) -> bool:
        try:
            with open(self._cluster_hosts_path, encoding="utf-8") as file:
                hosts = file.read().split()
        except FileNotFoundError:
            return False
        return not hosts or address in map(_parse_address, hosts)


def format_address(connect: TcpConnect) -> str:
    """Return HOST:PORT, with an IPv6 host in brackets."""
    host = connect.host.removeprefix("::ffff:")
    return f"[{host}]:{connect.port}" if ":" in host else f"{host}:{connect.port}"


def _parse_address(host: str) -> IpAddress | None:
    """Return the address of `host`, or None for a name other than this machine's."""
    if host in ("", "localhost", socket.gethostname()):
        host = "127.0.0.1"
    try:
        address = ipaddress.ip_address(host.partition("%")[0])
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address


def _is_local(address: IpAddress) -> bool:
    if address.is_loopback or address.is_unspecified:
        return True
    interfaces = psutil.net_if_addrs().values()
    return any(_parse_address(entry.address) == address for items in interfaces for entry in items)


def _has_foreign_listener(port: int) -> bool | None:
    """Return whether the listener on the local `port` is outside the run; None if there is none."""
    run_processes = psutil.Process().children(recursive=True)
    try:
        pids = {
            connection.pid
            for connection in psutil.net_connections("tcp")
            if connection.status == psutil.CONN_LISTEN and connection.laddr[1:] == (port,)
        }
    except psutil.AccessDenied:  # macOS lists only the sockets of the user's own processes
        return not any(_listens_on(process, port) for process in run_processes)
    return pids.isdisjoint(process.pid for process in run_processes) if pids else None


def _listens_on(process: psutil.Process, port: int) -> bool:
    with contextlib.suppress(psutil.Error):
        return any(
            connection.status == psutil.CONN_LISTEN and connection.laddr[1:] == (port,)
            for connection in process.net_connections("tcp")
        )
    return False

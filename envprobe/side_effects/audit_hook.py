"""Announces Python's file calls and connections to the supervisor, where seccomp is unavailable.

This module runs in the user's processes.
"""

from __future__ import annotations

import json
import os
import socket
import sys
from collections.abc import Sequence
from multiprocessing.connection import Client
from typing import Any

from envprobe.rollback.operations import CHANGING_OPEN_FLAGS, FileOperation, OperationKind
from envprobe.side_effects.events import Event, TcpConnect

# By audit event: the kind, and for each path its index and that of its directory descriptor.
_FILE_EVENTS: dict[str, tuple[OperationKind, Sequence[tuple[int, int | None]]]] = {
    "open": ("open", [(0, None)]),
    "os.truncate": ("truncate", [(0, None)]),
    "os.chmod": ("metadata", [(0, 2)]),
    "os.utime": ("metadata", [(0, 3)]),
    "os.mkdir": ("create", [(0, 2)]),
    "os.symlink": ("create", [(1, 2)]),
    "os.remove": ("remove", [(0, 1)]),
    "os.rmdir": ("remove", [(0, 1)]),
    "os.rename": ("rename", [(0, 2), (1, 3)]),
    "os.link": ("link", [(0, 2), (1, 3)]),
}
_MAX_PATH_BYTES = 1024

_server_address: str | None = None


def install(server_address: str) -> None:
    """Make each later call wait until the supervisor at `server_address` has prepared for it."""
    global _server_address
    if _server_address is None:
        sys.addaudithook(_announce_event)
    _server_address = server_address


def _announce_event(name: str, arguments: tuple[Any, ...]) -> None:
    if name not in _FILE_EVENTS and name != "socket.connect":
        return
    try:
        event = _decode_event(name, arguments)
    except (OSError, TypeError, ValueError):  # a descriptor for a path, or an invalid argument
        return
    if event is not None:
        # A connection for each event needs no lock across threads, forks and signal handlers.
        with Client(str(_server_address)) as connection:
            connection.send_bytes(json.dumps([type(event).__name__, *event]).encode())
            connection.recv_bytes()


def _decode_event(name: str, arguments: tuple[Any, ...]) -> Event | None:
    if name == "socket.connect":
        sock, address = arguments
        is_tcp = (
            sock.family in (socket.AF_INET, socket.AF_INET6) and sock.type == socket.SOCK_STREAM
        )
        return TcpConnect(os.fsdecode(address[0]), int(address[1])) if is_tcp else None
    kind, indexes = _FILE_EVENTS[name]
    flags = arguments[2] if kind == "open" else 0
    if kind == "open" and not flags & CHANGING_OPEN_FLAGS:
        return None
    paths = []
    for path_index, directory_index in indexes:
        path = os.fsdecode(arguments[path_index])
        if directory_index is not None and arguments[directory_index] >= 0:
            path = os.path.join(_get_directory_path(arguments[directory_index]), path)
        parent, base_name = os.path.split(path.rstrip(os.sep))
        if kind in ("open", "truncate", "metadata"):  # these follow a final symbolic link
            paths.append(os.path.realpath(path))
        else:
            paths.append(os.path.normpath(os.path.join(os.path.realpath(parent), base_name)))
    return FileOperation(kind, paths[0], paths[1] if paths[1:] else "", flags)


def _get_directory_path(descriptor: int) -> str:
    if sys.platform == "darwin":
        import fcntl

        return os.fsdecode(
            fcntl.fcntl(descriptor, fcntl.F_GETPATH, bytes(_MAX_PATH_BYTES)).rstrip(b"\0")
        )
    return os.readlink(f"/proc/self/fd/{descriptor}")

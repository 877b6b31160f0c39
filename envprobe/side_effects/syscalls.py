"""The system calls that are observed, and how to decode their arguments."""

from __future__ import annotations

import ctypes
import os
import platform
import re
import socket
import struct
from typing import Literal, NamedTuple

from envprobe.rollback.operations import CHANGING_OPEN_FLAGS, FileOperation, OperationKind
from envprobe.side_effects import seccomp
from envprobe.side_effects.events import Event, ProgramStart, TcpConnect


class _Syscall(NamedTuple):
    """`parameters` has a letter for each argument, up to the last one that is decoded.

    d: the directory descriptor of the next path     p: a path        D: a descriptor with no path
    o: open flags     h: the address of open flags   a: AT_ flags     _: not decoded
    """

    kind: OperationKind | Literal["bind", "connect", "execute"]
    parameters: str
    x86_64: int
    aarch64: int | None = None


_SYSCALLS = {
    "open": _Syscall("open", "po", 2),
    "creat": _Syscall("open", "p", 85),
    "openat": _Syscall("open", "dpo", 257, 56),
    "openat2": _Syscall("open", "dph", 437, 437),
    "truncate": _Syscall("truncate", "p", 76, 45),
    "chmod": _Syscall("metadata", "p", 90),
    "fchmod": _Syscall("metadata", "D", 91, 52),
    "fchmodat": _Syscall("metadata", "dp", 268, 53),
    "fchmodat2": _Syscall("metadata", "dp_a", 452, 452),
    "utime": _Syscall("metadata", "p", 132),
    "utimes": _Syscall("metadata", "p", 235),
    "futimesat": _Syscall("metadata", "dp", 261),
    "utimensat": _Syscall("metadata", "dp_a", 280, 88),
    "mkdir": _Syscall("create", "p", 83),
    "mkdirat": _Syscall("create", "dp", 258, 34),
    "mknod": _Syscall("create", "p", 133),
    "mknodat": _Syscall("create", "dp", 259, 33),
    "symlink": _Syscall("create", "_p", 88),
    "symlinkat": _Syscall("create", "_dp", 266, 36),
    "rmdir": _Syscall("remove", "p", 84),
    "unlink": _Syscall("remove", "p", 87),
    "unlinkat": _Syscall("remove", "dp", 263, 35),
    "rename": _Syscall("rename", "pp", 82),
    "renameat": _Syscall("rename", "dpdp", 264, 38),
    "renameat2": _Syscall("rename", "dpdp", 316, 276),
    "link": _Syscall("link", "pp", 86),
    "linkat": _Syscall("link", "dpdpa", 265, 37),
    "bind": _Syscall("bind", "", 49, 200),
    "connect": _Syscall("connect", "", 42, 203),
    "execve": _Syscall("execute", "p", 59, 221),
}
_NUMBERS = {name: getattr(call, platform.machine(), None) for name, call in _SYSCALLS.items()}
_SYSCALLS_BY_NUMBER = {number: _SYSCALLS[name] for name, number in _NUMBERS.items() if number}

_AT_FDCWD, _AT_SYMLINK_NOFOLLOW, _AT_SYMLINK_FOLLOW = -100, 0x100, 0x400
_CREAT_FLAGS = os.O_WRONLY | os.O_CREAT | os.O_TRUNC
_MAX_PATH_BYTES, _MAX_ADDRESS_BYTES, _MAX_SYMLINK_DEPTH = 4096, 128, 40
# These name different files in the supervisor than in the calling thread.
_PROCESS_RELATIVE_PREFIX = re.compile(r"^/(proc/self|proc/thread-self|dev(?=/fd/))(?=/)")


def is_supported() -> bool:
    """Return whether system calls can be observed here. This forks a child process."""
    mkdirat_number = _NUMBERS["mkdirat"]
    return mkdirat_number is not None and seccomp.run_self_test(mkdirat_number)


def install_filter(channel: socket.socket) -> None:
    """Suspend this process tree's observed calls, and send the listener over `channel`."""
    conditions = {
        number: (call.parameters.index("o"), CHANGING_OPEN_FLAGS)
        if "o" in call.parameters
        else None
        for number, call in _SYSCALLS_BY_NUMBER.items()
    }
    seccomp.install_filter(conditions, channel)


def decode_event(notification: seccomp.Notification) -> Event | None:
    """Return what the suspended call is about to do, if that is of interest.

    Raises OSError if an argument is invalid or the thread cannot be inspected.
    """
    call, thread_id = _SYSCALLS_BY_NUMBER[notification.number], notification.thread_id
    if call.kind == "bind" or call.kind == "connect":
        return _decode_socket_call(call.kind, thread_id, notification.arguments)
    paths, directory, at_flags = [], _AT_FDCWD, 0
    flags = _CREAT_FLAGS if call.kind == "open" else 0
    for parameter, value in zip(call.parameters, notification.arguments, strict=False):
        if parameter in "dD":
            directory = ctypes.c_int(value).value
        if parameter in "pD":
            paths.append(_read_path(thread_id, directory, value if parameter == "p" else 0))
        elif parameter == "o":
            flags = value
        elif parameter == "h":
            flags = int.from_bytes(seccomp.read_memory(thread_id, value, 4), "little")
        elif parameter == "a":
            at_flags = value
    if call.kind == "open" and (not flags & CHANGING_OPEN_FLAGS or flags & os.O_PATH):
        return None
    path = _resolve_path(thread_id, paths[0], _follows_link(call, flags, at_flags))
    if call.kind == "execute":
        return ProgramStart(path)
    destination = _resolve_path(thread_id, paths[1], follows_link=False) if paths[1:] else ""
    if call.kind == "link" and not os.path.lexists(path):  # a file from O_TMPFILE gets a name
        return FileOperation("create", destination)
    return FileOperation(call.kind, path, destination, flags)


def _follows_link(call: _Syscall, flags: int, at_flags: int) -> bool:
    if call.kind == "open":
        return not flags & (os.O_NOFOLLOW | os.O_EXCL)
    if call.kind == "link":
        return bool(at_flags & _AT_SYMLINK_FOLLOW)
    return call.kind in ("truncate", "metadata", "execute") and not at_flags & _AT_SYMLINK_NOFOLLOW


def _read_path(thread_id: int, directory: int, address: int) -> str:
    """Return the path at `address`, joined to `directory`. An empty one names that descriptor."""
    content = seccomp.read_memory(thread_id, address, _MAX_PATH_BYTES) if address else b""
    return _join_directory(thread_id, directory, content)


def _join_directory(thread_id: int, directory: int, content: bytes) -> str:
    path = os.fsdecode(content.partition(b"\0")[0])
    if directory == _AT_FDCWD:
        if not path:
            raise FileNotFoundError
        return os.path.join(f"/proc/{thread_id}/cwd", path)
    base = f"/proc/{thread_id}/fd/{directory}"
    return os.path.join(base, path) if path else os.readlink(base)


def _resolve_path(thread_id: int, path: str, follows_link: bool) -> str:
    """Return the canonical path that the thread means by `path`."""
    for _ in range(_MAX_SYMLINK_DEPTH):
        path = _PROCESS_RELATIVE_PREFIX.sub(f"/proc/{thread_id}", path)
        parent, name = os.path.split(path.rstrip("/") or "/")
        descriptor = os.open(parent, os.O_PATH | os.O_DIRECTORY)
        try:  # one lookup by the kernel, where realpath makes a call for each component
            parent = os.readlink(f"/proc/self/fd/{descriptor}")
        finally:
            os.close(descriptor)
        path = os.path.normpath(os.path.join(parent, name))
        if not (follows_link and os.path.islink(path)):
            break
        path = os.path.join(parent, os.readlink(path))
    return path


def _decode_socket_call(kind: str, thread_id: int, arguments: list[int]) -> Event | None:
    descriptor, size = ctypes.c_int(arguments[0]).value, ctypes.c_uint(arguments[2]).value
    address = seccomp.read_memory(thread_id, arguments[1], min(size, _MAX_ADDRESS_BYTES))
    family = int.from_bytes(address[:2], "little")
    if kind == "bind":
        if family != socket.AF_UNIX:
            return None
        path = _join_directory(thread_id, _AT_FDCWD, address[2:])
        return FileOperation("create", _resolve_path(thread_id, path, follows_link=False))
    layout = {socket.AF_INET: "!2xH4s", socket.AF_INET6: "!2xH4x16s"}.get(family)  # type: ignore[call-overload]
    if layout is None or len(address) < struct.calcsize(layout):
        return None
    if b"TCP" not in os.getxattr(f"/proc/{thread_id}/fd/{descriptor}", "system.sockprotoname"):
        return None
    port, host = struct.unpack_from(layout, address)
    return TcpConnect(socket.inet_ntop(family, host), port)

"""Suspends selected system calls of a process tree until a listener in another process answers.

See seccomp_unotify(2). It needs Linux 5.5 and no privileges.
"""

from __future__ import annotations

import contextlib
import ctypes
import errno
import functools
import os
import platform
import select
import socket
import struct
import sys
from collections.abc import Mapping
from typing import NamedTuple


class _Architecture(NamedTuple):
    audit_number: int
    seccomp_number: int


_ARCHITECTURES = {
    "x86_64": _Architecture(0xC000003E, 317),
    "aarch64": _Architecture(0xC00000B7, 277),
}
_IO_URING_SETUP = 425  # on both architectures

_INSTRUCTION = struct.Struct("HBBI")  # struct sock_filter
_LOAD, _JUMP_IF_EQUAL, _JUMP_IF_SET, _RETURN = 0x20, 0x15, 0x45, 0x06
_NUMBER_OFFSET, _ARCHITECTURE_OFFSET, _ARGUMENTS_OFFSET = 0, 4, 16  # in struct seccomp_data
_ALLOW, _NOTIFY, _FAIL = 0x7FFF0000, 0x7FC00000, 0x00050000

_SET_MODE_FILTER = 1
_FLAG_SPEC_ALLOW, _FLAG_NEW_LISTENER, _FLAG_WAIT_KILLABLE_RECV = 4, 8, 32
_PR_SET_NO_NEW_PRIVS = 38

_NOTIFICATION = struct.Struct("QIIiIQ6Q")  # struct seccomp_notif
_RESPONSE = struct.Struct("QqiI")  # struct seccomp_notif_resp
_IOCTL_RECV, _IOCTL_SEND, _IOCTL_SET_FLAGS = 0xC0502100, 0xC0182101, 0x40082104
_RESPONSE_CONTINUE = _SYNC_WAKE_UP = 1
_SELF_TEST_TIMEOUT_SECONDS = 10

# By system call number: None to suspend every call, or an argument's index and a mask of which
# that argument must have a bit.
Conditions = Mapping[int, tuple[int, int] | None]


class Notification(NamedTuple):
    """A suspended system call."""

    id: int
    thread_id: int
    number: int
    arguments: list[int]


class Listener:
    """Receives the notifications of one filter."""

    def __init__(self, descriptor: int) -> None:
        import fcntl

        self.descriptor = descriptor
        self._ioctl = functools.partial(fcntl.ioctl, descriptor)
        with contextlib.suppress(OSError):  # from Linux 6.6, this shortens each round trip
            self._ioctl(_IOCTL_SET_FLAGS, _SYNC_WAKE_UP)

    def receive(self) -> Notification | None:
        """Return the next notification, or None if a signal has cancelled it."""
        buffer = bytearray(_NOTIFICATION.size)
        try:
            self._ioctl(_IOCTL_RECV, buffer)
        except (FileNotFoundError, InterruptedError):
            return None
        identifier, thread_id, _, number, _, _, *arguments = _NOTIFICATION.unpack(buffer)
        return Notification(identifier, thread_id, number, arguments)

    def resume(self, notification: Notification) -> None:
        """Let the kernel execute the call."""
        with contextlib.suppress(FileNotFoundError):  # the thread was killed or interrupted
            self._ioctl(_IOCTL_SEND, _RESPONSE.pack(notification.id, 0, 0, _RESPONSE_CONTINUE))

    def close(self) -> None:
        """Close the listener. From then on, the filtered calls fail with ENOSYS."""
        os.close(self.descriptor)


def install_filter(conditions: Conditions, channel: socket.socket) -> None:
    """Filter this process and its descendants, and send the listener over `channel`."""
    architecture = _ARCHITECTURES[platform.machine()]
    instructions = _compile_filter(conditions, architecture)
    buffer = ctypes.create_string_buffer(instructions)
    program = struct.pack("HP", len(instructions) // _INSTRUCTION.size, ctypes.addressof(buffer))
    libc = ctypes.CDLL(None, use_errno=True)
    # WAIT_KILLABLE_RECV, from Linux 5.19, keeps a signal from interrupting a received call.
    for wait_flag in (_FLAG_WAIT_KILLABLE_RECV, 0):
        flags = _FLAG_NEW_LISTENER | _FLAG_SPEC_ALLOW | wait_flag
        arguments = (architecture.seccomp_number, _SET_MODE_FILTER, flags, program)
        descriptor = libc.syscall(*arguments)
        if descriptor < 0 and ctypes.get_errno() == errno.EACCES:  # without CAP_SYS_ADMIN
            libc.prctl(_PR_SET_NO_NEW_PRIVS, *map(ctypes.c_ulong, (1, 0, 0, 0)))
            descriptor = libc.syscall(*arguments)
        if descriptor >= 0:
            socket.send_fds(channel, [b"\0"], [descriptor])
            os.close(descriptor)
            return
    raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def receive_listener(channel: socket.socket) -> Listener | None:
    """Return the listener that `install_filter` sent, or None if that process exited first."""
    _, descriptors, _, _ = socket.recv_fds(channel, 1, 1)
    return Listener(descriptors[0]) if descriptors else None


def read_memory(thread_id: int, address: int, size: int) -> bytes:
    """Return up to `size` bytes of the thread's memory: fewer if its mapping ends sooner."""
    descriptor = os.open(f"/proc/{thread_id}/mem", os.O_RDONLY)
    try:
        return os.pread(descriptor, size, address)
    finally:
        os.close(descriptor)


def run_self_test(mkdirat_number: int) -> bool:
    """Return whether a child's call can be suspended, inspected and resumed on this system.

    It fails on an old kernel, in gVisor, under another listener, or where ptrace is forbidden.
    """
    if sys.platform != "linux" or platform.machine() not in _ARCHITECTURES or sys.maxsize < 2**32:
        return False
    channel, child_channel = socket.socketpair()
    pid = os.fork()
    if pid == 0:
        try:
            install_filter({mkdirat_number: None}, child_channel)
            os.mkdir("/", dir_fd=child_channel.fileno())
        except FileExistsError:
            os._exit(0)
        finally:
            os._exit(1)
    child_channel.close()
    with channel:
        listener = receive_listener(channel)
    if listener is not None:
        with contextlib.suppress(OSError), contextlib.closing(listener):
            poller = select.poll()
            poller.register(listener.descriptor, select.POLLIN)
            events = poller.poll(1000 * _SELF_TEST_TIMEOUT_SECONDS)
            call = listener.receive() if events and events[0][1] & select.POLLIN else None
            if call and read_memory(call.thread_id, call.arguments[1], 2) == b"/\0":
                listener.resume(call)
    return os.waitpid(pid, 0)[1] == 0


def _compile_filter(conditions: Conditions, architecture: _Architecture) -> bytes:
    allow, notify = (_RETURN, 0, 0, _ALLOW), (_RETURN, 0, 0, _NOTIFY)
    instructions = [
        (_LOAD, 0, 0, _ARCHITECTURE_OFFSET),
        (_JUMP_IF_EQUAL, 1, 0, architecture.audit_number),
        allow,
        (_LOAD, 0, 0, _NUMBER_OFFSET),
        # io_uring bypasses the filter. Its users fall back to plain calls, as they do in Docker.
        (_JUMP_IF_EQUAL, 0, 1, _IO_URING_SETUP),
        (_RETURN, 0, 0, _FAIL | errno.ENOSYS),
    ]
    for number, condition in conditions.items():
        body = [notify]
        if condition is not None:
            index, mask = condition
            load = (_LOAD, 0, 0, _ARGUMENTS_OFFSET + 8 * index)
            body = [load, (_JUMP_IF_SET, 0, 1, mask), notify, allow]
        instructions += [(_JUMP_IF_EQUAL, 0, len(body), number), *body]
    return b"".join(_INSTRUCTION.pack(*instruction) for instruction in (*instructions, allow))

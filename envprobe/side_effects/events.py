"""What a process of the run is about to do, apart from changing a file."""

from __future__ import annotations

from typing import NamedTuple

from envprobe.rollback.operations import FileOperation


class TcpConnect(NamedTuple):
    """A TCP socket connects to `host`, which is an IP address or a name."""

    host: str
    port: int


class ProgramStart(NamedTuple):
    """The process executes the file at `path`."""

    path: str


Event = FileOperation | TcpConnect | ProgramStart

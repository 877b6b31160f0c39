"""Observes a run without seccomp: by a snapshot, and by the events that its Pythons announce."""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import sys
import tempfile
from multiprocessing.connection import Client, Connection, Listener

from envprobe.rollback.operations import FileOperation
from envprobe.rollback.plan import RollbackPlan, UnrestoredFile
from envprobe.rollback.snapshot import DirectorySnapshot
from envprobe.runfolder import layout
from envprobe.side_effects.events import TcpConnect
from envprobe.side_effects.monitor import Monitor

_EVENT_TYPES = {event_type.__name__: event_type for event_type in (FileOperation, TcpConnect)}
_BACKLOG = 128


class SnapshotMonitor(Monitor):
    """The monitor for macOS, Windows, gVisor and Linux before 5.5."""

    def __init__(self, run_directory: str, plan: RollbackPlan) -> None:
        super().__init__(run_directory, plan)
        self._snapshot = DirectorySnapshot(self._backups)
        self.side_effects.used_snapshot = True
        self.side_effects.is_snapshot_complete = self._snapshot.is_complete
        # The path of a Unix socket is limited to about 100 bytes, which TMPDIR may exceed.
        is_windows = sys.platform == "win32"
        self._socket_directory = tempfile.mkdtemp("", "envprobe-", None if is_windows else "/tmp")
        address = None if is_windows else os.path.join(self._socket_directory, "monitor")
        self._server = Listener(address, backlog=_BACKLOG)
        self._suspended_connections: list[Connection] = []
        address_path = os.path.join(run_directory, layout.MONITOR_ADDRESS_FILE)
        with open(address_path, "w", encoding="utf-8") as file:
            file.write(str(self._server.address))

    def attach(self) -> None:
        """Each Python installs the audit hook itself, when it finds the address file."""

    def list_unrecorded_pythons(self) -> list[str]:
        return []

    def _serve(self) -> None:
        while True:
            with contextlib.suppress(OSError, EOFError):  # the client was killed
                connection = self._server.accept()
                message = connection.recv_bytes()
                if not message:
                    return
                name, *fields = json.loads(message)
                if self._permit_event(_EVENT_TYPES[name](*fields), self._snapshot.start_call):
                    with connection:
                        connection.send_bytes(b"")
                else:
                    self._suspended_connections.append(connection)

    def _stop(self) -> list[UnrestoredFile]:
        with Client(self._server.address) as connection:
            connection.send_bytes(b"")
            self._thread.join()
        self._server.close()
        shutil.rmtree(self._socket_directory, ignore_errors=True)
        return self._snapshot.finish_run()

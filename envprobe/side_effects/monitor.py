"""What both ways of observing a run share: the policy for each event, and the rollback."""

from __future__ import annotations

import abc
import threading
import traceback
from collections.abc import Callable

from envprobe.rollback.backups import BackupError, BackupWriter
from envprobe.rollback.operations import FileOperation
from envprobe.rollback.plan import RollbackPlan, UnrestoredFile
from envprobe.rollback.restore import restore_files
from envprobe.runfolder import files, layout
from envprobe.side_effects import external
from envprobe.side_effects.events import Event, TcpConnect
from envprobe.side_effects.result import SideEffects

_MAX_CONNECTION_COUNT = 100


class Monitor(abc.ABC):
    """Observes one run from a thread of its supervisor.

    The order of calls is the constructor, `attach` in the run's process, `start`, and `finish`.
    """

    def __init__(self, run_directory: str, plan: RollbackPlan) -> None:
        self.side_effects = SideEffects()
        self._backups = BackupWriter(plan)
        self._control = files.map_control(run_directory)
        job = files.read_job(run_directory)
        self._blocks_external = (job.rerun or job.probe) and not job.allow_external
        self._detector = external.ExternalDetector(run_directory)
        self._thread = threading.Thread(target=self._serve, daemon=True)

    @property
    def has_stopped_run(self) -> bool:
        """Whether a call was denied. Every later call then stays suspended too."""
        return self.side_effects.was_blocked or self.side_effects.failure is not None

    @abc.abstractmethod
    def attach(self) -> None:
        """Put the calling process, a fork of the supervisor, under observation."""

    def start(self) -> None:
        """Start to process the run's events."""
        self._thread.start()

    def finish(self, has_completed: bool) -> SideEffects:
        """Restore the files, once the run's processes are dead.

        `has_completed` says that the program exited by itself with code 0.
        """
        lost_files = self._stop()
        self._backups.journal.close()
        if has_completed and self._backups.plan.keeps_completed_run:
            self._backups.store.remove_backups()
        else:
            self.side_effects.rollback = restore_files(self._backups.plan, self._backups.history)
            self.side_effects.rollback.unrestored += lost_files
        return self.side_effects

    @abc.abstractmethod
    def list_unrecorded_pythons(self) -> list[str]:
        """Return the Pythons that ran without the recorder. Call it before the run is killed."""

    @abc.abstractmethod
    def _serve(self) -> None:
        """Pass each event to `_permit_event`, until `_stop` is called."""

    @abc.abstractmethod
    def _stop(self) -> list[UnrestoredFile]:
        """End `_serve` and complete the history. Return the files that have no usable backup."""

    def _permit_event(self, event: Event, back_up: Callable[[FileOperation], None]) -> bool:
        """Prepare for `event`, and return whether the run may go ahead with it."""
        if self.has_stopped_run:
            return False
        try:
            if isinstance(event, TcpConnect):
                if self._detector.is_external(event):
                    self._add_external(external.format_address(event))
            elif isinstance(event, FileOperation):
                if event.kind == "open" and self._detector.is_serial_device(event.path):
                    self._add_external(event.path)
                back_up(event)
        except BackupError as error:
            self.side_effects.failure = str(error)
        except Exception as error:  # a dead thread would leave the run suspended for good
            traceback.print_exc()
            self.side_effects.failure = (
                f"The run was stopped, since envprobe failed to observe it: {error!r}. "
                "Please report this as a bug."
            )
        if self.has_stopped_run:
            status = "refused" if self.side_effects.failure else "crashed"
            self._control[layout.STOP] = layout.STOPS.index(status)
        return not self.has_stopped_run

    def _add_external(self, address: str) -> None:
        connections = self.side_effects.external_connections
        if address not in connections and len(connections) < _MAX_CONNECTION_COUNT:
            connections.append(address)
        self.side_effects.was_blocked = self._blocks_external

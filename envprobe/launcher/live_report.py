"""Analyses and saves a watched run while it goes on, so that little is left to do at its end."""

from __future__ import annotations

import threading
import time

from envprobe.analysis.analyser import Analyser, Analysis
from envprobe.launcher import run_end
from envprobe.model.trace import EventChunk, Run, Trace
from envprobe.redaction.boundary import redact_run
from envprobe.render.wording import run_end as wording
from envprobe.rules.findings import with_worded_evidence
from envprobe.runfolder import rings
from envprobe.storage import columns, tracefile
from envprobe.storage.collecting.live import LiveCollector
from envprobe.storage.live_save import LiveSave

_READ_SECONDS = 0.1
_SAVE_SECONDS = 2.0
_HEARTBEAT_SECONDS = 1.0
_MIN_CPU_SECONDS_PER_HEARTBEAT = 0.01
_MOST_SHARE_FOR_SAVING = 0.2  # of the time
_KEPT_EVENTS = 2**21  # the first ones, for the timeline and the list of first calls
_SECONDS_FOR_STRAGGLERS = 0.05


class LiveReport:
    """Works in a thread of its own. If that fails, `finish` raises the error."""

    def __init__(self, folder: str, start: Run, save_path: str | None) -> None:
        self._run_directory = folder
        self._collector = LiveCollector(folder, start)
        self._analyser = Analyser(start)
        self._save = LiveSave(save_path) if save_path else None
        self._first_chunks: list[EventChunk] = []
        self._events = 0
        self._started = time.monotonic()
        self._is_over = threading.Event()
        self._error: Exception | None = None
        self._thread = threading.Thread(target=self._keep_up, daemon=True)

    def start(self) -> None:
        """Begin, now that the program has started."""
        self._thread.start()
        threading.Thread(target=self._send_heartbeats, daemon=True).start()

    @property
    def save_problem(self) -> str | None:
        """Why the saved trace is behind the run, if it is."""
        return self._save.problem if self._save else None

    def finish(self, exit_code: int) -> tuple[Analysis, Trace]:
        """Take in the rest, once the program has ended."""
        seconds = time.monotonic() - self._started
        self._is_over.set()
        self._thread.join()
        if self._error is not None:
            raise self._error
        self._take_events(is_last=True)
        time.sleep(_SECONDS_FOR_STRAGGLERS)
        goes_on = self._take_events(is_last=True)
        run, newest = self._collector.snapshot()
        run.seconds = round(seconds, 3)
        run_end.finish_watched(run, self._collector.processes, exit_code)
        if goes_on:
            run.notes.append(wording.PROCESSES_GO_ON)
        run = self._analyser.run = redact_run(run)
        if self._save:
            self._save.write(with_worded_evidence(run), newest, is_last=True)
        for chunk in newest:
            self._analyse(chunk)
        is_whole = self._events == sum(map(len, self._first_chunks))
        return self._analyser.finish(), Trace(run, self._first_chunks, is_whole)

    def _keep_up(self) -> None:
        next_save, pause = 0.0, 0.0
        try:
            while not self._is_over.wait(pause):
                started = time.monotonic()
                self._take_events(is_last=False)
                if self._save and started >= next_save:
                    next_save = self._save_now(self._save)
                pause = max(started + _READ_SECONDS - time.monotonic(), 0)
        except Exception as error:
            self._error = error

    def _send_heartbeats(self) -> None:
        """Keep a full ring's writer from dropping events during a long analysis or save.

        If this process is stopped or blocked, it uses no CPU time, and the writer times out.
        """
        cpu_seconds = time.process_time()
        while not self._is_over.wait(_HEARTBEAT_SECONDS):
            if time.process_time() - cpu_seconds > _MIN_CPU_SECONDS_PER_HEARTBEAT:
                rings.touch_rings(self._run_directory)
            cpu_seconds = time.process_time()

    def _take_events(self, is_last: bool) -> bool:
        has_news = self._collector.read(is_last)
        for run, chunk in self._collector.settle():
            self._analyser.run = run
            self._analyse(chunk)
            if self._save:
                self._save.add(chunk)
        return has_news

    def _analyse(self, chunk: EventChunk) -> None:
        self._analyser.feed(chunk)
        if self._events < _KEPT_EVENTS:
            self._first_chunks.append(columns.Chunk(tracefile.packed(chunk)))
        self._events += len(chunk)

    def _save_now(self, save: LiveSave) -> float:
        """Returns when to save again."""
        started = time.monotonic()
        run, newest = self._collector.snapshot()
        run.seconds = round(started - self._started, 3)
        run.status, run.failure = "interrupted", wording.saved_while_running(run.seconds)
        save.write(with_worded_evidence(redact_run(run)), newest, is_last=False)
        return started + max(_SAVE_SECONDS, (time.monotonic() - started) / _MOST_SHARE_FOR_SAVING)

"""Detects an env that only serves a proxy env in another thread or process, by experiment.

The two may communicate through any channel, so no channel is hooked. Each instance publishes its
first calls in a shared CallTable. When a step lies entirely within another thread's call, its
return is delayed. An independent call ends during the delay; a proxy's call cannot. An instance
whose steps keep blocking another's calls is withdrawn from the counts, as any inner env is. It is
restored if one of its steps later runs outside those calls.
"""

from __future__ import annotations

import functools
import threading
from dataclasses import dataclass, replace
from time import perf_counter_ns, sleep
from typing import TYPE_CHECKING

from envprobe.families.support import objects
from envprobe.model import flags
from envprobe.recording import announcements, blind_spots, session
from envprobe.recording.log import LOG
from envprobe.runfolder.call_table import CallTable

if TYPE_CHECKING:
    from envprobe.recording.instances import TrackedEnv

_BLOCKED_CALLS_TO_WITHDRAW = 2  # for a likely candidate only
_BLOCKED_CALLS_TO_CONFIRM = 4
_UNDELAYED_CALLS_TO_CONFIRM = 4
# An instance stays on the slow path for the minimum, and is monitored there up to the maximum.
_MIN_MONITORED_STEPS = _BLOCKED_CALLS_TO_WITHDRAW + 2
_MAX_MONITORED_STEPS = 32
_MIN_DELAY_NS = 10_000_000
_MAX_DELAY_NS = 3_000_000_000
_MAX_START_LATENCY_NS = 150_000_000  # a proxy may also wait for its worker to start
_LATENCY_FACTOR = 3
_POLL_SECONDS = 0.0005
_SUSPECTED_PROXY, _CONFIRMED_PROXY = 1, 2  # values in CallTable.proxy_flags


@dataclass
class _Candidate:
    """The evidence that another instance is a proxy for the monitored one."""

    # A call that is starved of CPU looks blocked too, so peers and latecomers need more evidence.
    is_likely: bool  # it is of another class, and has enclosed every step so far
    blocked_call_count: int = 0
    undelayed_call_count: int = 0
    start_time: int = 0  # of its latest call that enclosed a step
    start_latency_ns: int = 0  # from then until the first step within that call
    release_time: int = 0  # when the last step within that call returned
    max_latency_ns: int = 0  # the longest time that an undelayed call spent around those steps
    tested_delay_ns: int = 0  # the delay that its latest blocked call outlasted

    @property
    def is_confirmed(self) -> bool:
        is_measured = self.undelayed_call_count >= _UNDELAYED_CALLS_TO_CONFIRM
        return is_measured and self.blocked_call_count >= _BLOCKED_CALLS_TO_CONFIRM

    @property
    def is_accepted(self) -> bool:
        is_supported = self.blocked_call_count >= _BLOCKED_CALLS_TO_WITHDRAW
        return self.is_confirmed or (self.is_likely and is_supported)

    @property
    def required_delay_ns(self) -> int:
        """A delay that a slow, independent call would not outlast."""
        return _MIN_DELAY_NS + _LATENCY_FACTOR * self.max_latency_ns


class _WorkerThread(threading.local):
    """The proxies that this thread serves. A worker may replace its env at any reset."""

    def __init__(self) -> None:
        self.proxies: dict[int, _Candidate] = {}


class ProxyDetector:
    """Monitors one instance, both as a possible proxy and as a possible inner env."""

    def __init__(self, instance: TrackedEnv, class_name: str, table: CallTable) -> None:
        self._instance, self._table = instance, table
        self._row = table.allocate_row(class_name)
        self._step_count = self._excluded_step_count = 0
        self._call_start_time = 0
        self._first_enclosing_rows: set[int] = set()  # of the calls around its first step
        self._concurrent_calls: dict[int, int] = {}
        self._candidates: dict[int, _Candidate] = {}  # by row
        self._independent_rows: set[int] = set()
        self._is_withdrawn = self._is_suspected_proxy = False

    @property
    def needs_slow_path(self) -> bool:
        """Whether the instance's next call must be monitored."""
        step_limit = _MAX_MONITORED_STEPS if self._is_suspected_proxy else _MIN_MONITORED_STEPS
        return self._step_count < step_limit or self.is_proxy_or_inner_env

    @property
    def is_monitoring(self) -> bool:
        """Whether a call on the slow path is still monitored."""
        return self._step_count < _MAX_MONITORED_STEPS or self.is_proxy_or_inner_env

    @property
    def is_proxy_or_inner_env(self) -> bool:
        """Whether the instance is a proxy, or has a candidate for its proxy."""
        return self._instance.history.is_proxy or bool(self._candidates)

    def begin_call(self, may_be_proxy: bool) -> None:
        """Note the concurrent calls, and publish the call that begins if `may_be_proxy`."""
        self._concurrent_calls = self._table.find_concurrent_calls()
        self._call_start_time = perf_counter_ns()
        if may_be_proxy:
            self._table.begin_call(self._row)

    def end_call(self, kind: int) -> None:
        """Unpublish the call, as soon as the method has returned or raised."""
        self._table.end_call(self._row, is_step=kind == flags.STEP)
        if (flag := self._table.proxy_flags[self._row]) == _CONFIRMED_PROXY:
            self._instance.history.is_proxy = True
        self._is_suspected_proxy = flag == _SUSPECTED_PROXY

    def classify_call(self, env: object, kind: int) -> None:
        """Test whether the recorded call on `env` served a proxy, and withdraw or restore `env`."""
        enclosing_calls = {
            row: start_time
            for row, start_time in self._concurrent_calls.items()
            if row not in self._independent_rows and self._table.is_in_progress(row, start_time)
        }
        if not self._step_count:
            for row in enclosing_calls.keys() & _worker_thread.proxies.keys():
                self._candidates[row] = replace(_worker_thread.proxies[row])
        if kind == flags.STEP:
            self._step_count += 1
            if self._step_count == 1:
                self._first_enclosing_rows = set(enclosing_calls)
            if not self._test_calls(enclosing_calls):
                self._record_direct_step(env)
        if self._candidates or self._is_withdrawn:
            self._update_registration(env)

    def _test_calls(self, enclosing_calls: dict[int, int]) -> bool:
        """Return whether any of `enclosing_calls` may be waiting for the current step."""
        confirmed_rows = {row for row, item in self._candidates.items() if item.is_confirmed}
        # A confirmed proxy stays a candidate while idle, since two may share an inner env.
        for row in self._candidates.keys() - enclosing_calls.keys() - confirmed_rows:
            self._discard_candidate(row)
        rows = confirmed_rows & enclosing_calls.keys() or set(enclosing_calls)
        rows_to_test = [row for row in rows if self._observe_call(row, enclosing_calls[row])]
        delay_start = perf_counter_ns()
        for row in rows_to_test:
            self._delay_return(row, delay_start)
        waiting_rows = rows & self._candidates.keys()
        for row in waiting_rows:
            self._candidates[row].release_time = perf_counter_ns()
            self._flag_proxy(row, self._candidates[row])
        return bool(waiting_rows)

    def _observe_call(self, row: int, start_time: int) -> bool:
        """Update the candidate in `row`, and return whether to test its current call."""
        is_new = row not in self._candidates
        if is_new:  # its first call is left undelayed, to measure the latency
            is_peer = self._table.class_keys[row] == self._table.class_keys[self._row]
            self._candidates[row] = _Candidate(is_likely=self._step_count == 1 and not is_peer)
        candidate = self._candidates[row]
        if candidate.start_time == start_time:
            return False
        end_latency_ns = self._table.end_times[row] - candidate.release_time
        if not is_new and end_latency_ns > 0:
            latency_ns = candidate.start_latency_ns + end_latency_ns
            candidate.max_latency_ns = max(candidate.max_latency_ns, latency_ns)
            candidate.undelayed_call_count += 1
        candidate.start_time = start_time
        candidate.start_latency_ns = min(self._call_start_time - start_time, _MAX_START_LATENCY_NS)
        if candidate.blocked_call_count < _BLOCKED_CALLS_TO_CONFIRM:
            return candidate.undelayed_call_count > 0
        is_outdated = candidate.max_latency_ns > candidate.tested_delay_ns
        is_affordable = candidate.required_delay_ns <= _MAX_DELAY_NS
        return is_outdated and is_affordable and self._step_count <= _MAX_MONITORED_STEPS

    def _delay_return(self, row: int, delay_start: int) -> None:
        """Wait for the call in `row` to end. It counts as blocked if it outlasts the delay."""
        candidate = self._candidates[row]
        delay_ns = candidate.required_delay_ns
        self._table.delayed_flags[row] = 1
        while delay_ns <= _MAX_DELAY_NS and self._table.is_in_progress(row, candidate.start_time):
            if perf_counter_ns() >= delay_start + delay_ns:
                candidate.blocked_call_count += 1
                candidate.tested_delay_ns = delay_ns
                return
            sleep(_POLL_SECONDS)
        self._discard_candidate(row)

    def _discard_candidate(self, row: int) -> None:
        self._independent_rows.add(row)
        del self._candidates[row]
        _worker_thread.proxies.pop(row, None)

    def _flag_proxy(self, row: int, candidate: _Candidate) -> None:
        """Make the instance in `row` go on publishing its calls."""
        if candidate.is_accepted:
            _worker_thread.proxies[row] = candidate
        if candidate.is_confirmed:
            self._table.proxy_flags[row] = _CONFIRMED_PROXY
        elif candidate.blocked_call_count >= _BLOCKED_CALLS_TO_WITHDRAW:
            self._table.proxy_flags[row] = self._table.proxy_flags[row] or _SUSPECTED_PROXY

    def _record_direct_step(self, env: object) -> None:
        """Discard all candidates after a step that none of them waited for."""
        if any(candidate.is_confirmed for candidate in self._candidates.values()):
            reason = (
                "it was stepped both through a proxy env in another thread or process and "
                "directly, so the proxy's calls are counted twice"
            )
            blind_spots.report(env, self._instance.number, reason)
        for row in list(self._candidates):
            self._discard_candidate(row)

    def _update_registration(self, env: object) -> None:
        instance = self._instance
        proxy_rows = {row for row, candidate in self._candidates.items() if candidate.is_accepted}
        is_inner_env = bool(instance.is_env and proxy_rows)
        # The first step may have registered the instance again.
        if is_inner_env and (not self._is_withdrawn or self._step_count == 1):
            announcements.withdraw_instance(env, instance.number, instance.family)
        elif self._is_withdrawn and not is_inner_env:
            doubtful = not instance.is_sure
            announcements.announce_instance(env, instance.number, instance.family, doubtful)
        self._is_withdrawn = is_inner_env
        if not instance.family.is_batched:  # an inner env's steps do not count towards max_steps
            excluded_step_count = self._step_count if is_inner_env else 0
            LOG.other_events += excluded_step_count - self._excluded_step_count
            self._excluded_step_count = excluded_step_count
        if is_inner_env and self._step_count and proxy_rows.isdisjoint(self._first_enclosing_rows):
            reason = (
                "it serves a proxy env in another thread or process, and the steps that it made "
                "before the proxy's first are not counted"
            )
            blind_spots.report(env, instance.number, reason)


_worker_thread = _WorkerThread()


def create_detector(env: object, instance: TrackedEnv) -> ProxyDetector | None:
    """Return a detector for a new instance, or None where only wrapped envs are recorded."""
    current = session.require()
    if not current.supervised:
        return None
    try:
        class_name = type(objects.root_of(env)).__qualname__
        return ProxyDetector(instance, class_name, _open_table(current.folder, current.name))
    except OSError as error:
        current.add_note(
            f"Proxy envs could not be detected ({error.strerror}), so an env that serves another "
            "thread or process may be counted twice."
        )
        return None


@functools.lru_cache(maxsize=1)
def _open_table(run_directory: str, process_name: str) -> CallTable:
    """Open the table once per `process_name`, which changes after a fork."""
    return CallTable(run_directory)

"""Applies the proxy detection of proxy_envs.py to the calls of a batched env."""

from __future__ import annotations

from envprobe.families.support.results import Value
from envprobe.recording import tracked_batches
from envprobe.recording.proxy_envs import ProxyDetector
from envprobe.recording.tracked_batches import TrackedBatch
from envprobe.recording.watch import CallInProgress


def monitor_call(call: CallInProgress, env: object, kind: int) -> CallInProgress:
    """Return `call`, wrapped if the batched `env` is still monitored."""
    batch = tracked_batches.BY_OBJECT[id(env)]
    detector = batch.instance.proxy_detector
    if detector is None or not detector.is_monitoring:
        return call
    return _MonitoredCall(call, env, kind, batch, detector)


class _MonitoredCall:
    def __init__(
        self,
        call: CallInProgress,
        env: object,
        kind: int,
        batch: TrackedBatch,
        detector: ProxyDetector,
    ) -> None:
        self._call, self._env, self._kind = call, env, kind
        self._batch, self._detector = batch, detector
        detector.begin_call(may_be_proxy=batch.lanes_are_envs is False)

    def returned(self, result: Value) -> None:
        self._detector.end_call(self._kind)
        self._call.returned(result)
        if self._batch.is_announced:
            self._detector.classify_call(self._env, self._kind)
        if self._detector.needs_slow_path:
            self._batch.most_fast_steps = 0

    def raised(self) -> None:
        self._detector.end_call(self._kind)
        self._call.raised()

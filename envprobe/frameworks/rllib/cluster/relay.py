"""Copies what every node records into the Ray driver's run folder, as the run goes on."""

from __future__ import annotations

import contextlib
import os
import threading
import time
from dataclasses import dataclass
from typing import TYPE_CHECKING

from envprobe.frameworks.rllib.cluster import collector, node
from envprobe.frameworks.rllib.cluster.node_messages import Delivery, RunState
from envprobe.recording.session import Session
from envprobe.runfolder import layout
from envprobe.runfolder.rings import RingWriter

if TYPE_CHECKING:
    from ray import ObjectRef
    from ray.actor import ActorHandle

_FETCH_SECONDS = 0.2
_START_SECONDS = 60
_SHOWN_ID_LENGTH = 8


@dataclass
class _Node:
    id: str
    collector: ActorHandle
    is_lost: bool = False
    # A delivery that was asked for and has not arrived. It is kept, since none is sent twice.
    pending: ObjectRef | None = None
    dropped_events: int = 0  # those already added to the run's count


class Relay:
    """Starts a collector on each node, and fetches its deliveries in a thread."""

    def __init__(self, current: Session, run_id: str) -> None:
        self._session = current
        self._run_id = run_id
        self._nodes: dict[str, _Node] = {}
        self._lock = threading.Lock()
        self._is_finished = False
        self._rings: dict[str, RingWriter] = {}
        with open(os.path.join(current.folder, layout.JOB_FILE), encoding="utf-8") as file:
            self._job_text = file.read()

    def start(self) -> None:
        """Wait until the collectors answer, and then keep fetching in the background."""
        current = self._session
        self._add_new_nodes()
        self._fetch(_START_SECONDS)
        current.nodes = node.ClusterNodes(self._run_id, current)
        current.control[layout.RELAY] = layout.RELAY_RUNS
        threading.Thread(target=self._keep_fetching, daemon=True).start()

    def finish(self) -> None:
        """Fetch all that is left. Only the first call does anything."""
        current = self._session
        with self._lock:
            if self._is_finished:
                return
            self._is_finished = True
            current.nodes = None
            if current.control[layout.TIMED_OUT]:
                for each in self._live_nodes():
                    each.collector.ask_for_stacks.remote()
            # The first fetch may bring only deliveries that were asked for earlier.
            self._fetch(node.CALL_SECONDS, is_last=True)
            while self._fetch(node.CALL_SECONDS, is_last=True) >= layout.SEGMENT_BYTES:
                pass
            for each in self._live_nodes():
                if each.pending is not None:
                    self._mark_as_lost(each)
            current.control[layout.RELAY] = layout.RELAY_DONE

    def _keep_fetching(self) -> None:
        current = self._session
        # The folder goes if envprobe is killed, which a watched program outlives.
        while current.control[layout.RELAY] == layout.RELAY_RUNS and os.path.isdir(current.folder):
            with self._lock:
                if not self._is_finished:
                    self._add_new_nodes()
                    self._fetch(_FETCH_SECONDS)
            time.sleep(_FETCH_SECONDS)
        self.finish()

    def _live_nodes(self) -> list[_Node]:
        return [each for each in self._nodes.values() if not each.is_lost]

    def _add_new_nodes(self) -> None:
        for node_id in node.live_node_ids():
            if node_id not in self._nodes:
                self._nodes[node_id] = _Node(node_id, self._start_collector(node_id))

    def _start_collector(self, node_id: str) -> ActorHandle:
        import ray
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        actor_class = ray.remote(collector.Collector).options(
            name=collector.actor_name(self._run_id, node_id),
            num_cpus=0,
            scheduling_strategy=NodeAffinitySchedulingStrategy(node_id, soft=False),
            runtime_env={"env_vars": {node.RUN_ID_VARIABLE: ""}},
        )
        state = RunState.read_from(self._session.control)
        return actor_class.remote(self._run_id, self._job_text, state)

    def _fetch(self, seconds: float, is_last: bool = False) -> int:
        """Store the deliveries that arrive in this time, and return their size in bytes."""
        import ray

        nodes = self._live_nodes()
        for each in nodes:
            if each.pending is None:
                each.pending = each.collector.deliver.remote(is_last)
        arrived = node.finished_within([each.pending for each in nodes], seconds)
        size = 0
        for each in nodes:
            if each.pending not in arrived:
                continue
            try:
                delivery = ray.get(each.pending)
            except ray.exceptions.RayError:
                self._mark_as_lost(each)
                continue
            each.pending = None
            self._store(each, delivery)
            size += sum(len(content) for content in delivery.new_bytes.values())
        return size

    def _store(self, source: _Node, delivery: Delivery) -> None:
        current = self._session
        for name, content in delivery.new_bytes.items():
            self._append(os.path.basename(name), content)
        current.count_dropped(delivery.dropped_events - source.dropped_events)
        source.dropped_events = delivery.dropped_events
        if not current.holds_trainer:  # under Tune, the trainer is on a node
            delivery.state.advance(current.control)
        if delivery.stop:
            current.control[layout.STOP] = delivery.stop

    def _append(self, name: str, content: bytes) -> None:
        current = self._session
        process, ending = os.path.splitext(name)
        if ending not in layout.RING_BYTES:
            path = os.path.join(current.folder, name)
            with contextlib.suppress(OSError), open(path, "ab") as file:
                file.write(content)
            return
        if name not in self._rings:
            self._rings[name] = current.new_ring(ending, process)
        if not self._rings[name].append(content):
            current.count_dropped(layout.events_in(name, content))

    def _mark_as_lost(self, lost: _Node) -> None:
        lost.is_lost = True
        iteration = self._session.iteration
        when = f"iteration {iteration}" if iteration else "setup"
        self._session.add_note(
            f"Gap: node {lost.id[:_SHOWN_ID_LENGTH]} was lost by {when}. Calls made there in its "
            "last moments are missing, so the counts may be too low."
        )

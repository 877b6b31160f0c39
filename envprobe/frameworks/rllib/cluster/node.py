"""Lets a Ray worker on any node join the run, and keeps all nodes in the same phase."""

from __future__ import annotations

import contextlib
import dataclasses
import os
import pkgutil
import time
from typing import TYPE_CHECKING

from envprobe.frameworks.rllib.cluster import collector, shipping
from envprobe.frameworks.rllib.cluster.node_messages import NodeProgress, RunState
from envprobe.recording import session
from envprobe.runfolder import environment, layout

if TYPE_CHECKING:
    from ray import ObjectRef
    from ray.actor import ActorHandle

RUN_ID_VARIABLE = "ENVPROBE_RUN"  # empty for a worker that must not record
NEXT_HOOK_VARIABLE = "ENVPROBE_NEXT_HOOK"  # the name of the user's own set-up hook
CALL_SECONDS = 10  # how long a collector may take to answer
_FOLDER_WAIT_SECONDS = 30
_FOLDER_POLL_SECONDS = 0.05


def join_from_worker() -> None:
    """Start recording. Ray calls this as each worker of the job starts."""
    if run_id := os.environ.get(RUN_ID_VARIABLE):
        _join(run_id)
    if next_hook := os.environ.get(NEXT_HOOK_VARIABLE):
        pkgutil.resolve_name(next_hook)()


def finished_within(calls: list[ObjectRef], seconds: float) -> list[ObjectRef]:
    """Wait for all of the remote calls, and return those that finish in time."""
    import ray

    if not calls:
        return []
    finished, _ = ray.wait(calls, num_returns=len(calls), timeout=seconds)
    return list(finished)


class ClusterNodes:
    """The session's link to the collectors of all nodes, from any process of the run."""

    def __init__(self, run_id: str, current: session.Session) -> None:
        self._run_id = run_id
        self._control, self._phases = current.control, current.phases

    def share(self) -> None:
        """Give every node the new phase before training goes on, so no clock places an event."""
        state = dataclasses.replace(
            RunState.read_from(self._control),
            phase=self._phases.current(),
            leader=self._phases.leader,
        )
        _answers([each.set_state.remote(state) for each in self._collectors()])

    def next_iteration(self) -> int:
        """Every process asks the same collector, for as long as that one answers."""
        for each in self._collectors():
            for number in _answers([each.next_iteration.remote()]):
                assert isinstance(number, int)
                return number
        return self._phases.next_iteration()

    def gather(self) -> None:
        """Fetch the phase, and whether an env has stepped in it, from every node."""
        for progress in _answers([each.progress.remote() for each in self._collectors()]):
            assert isinstance(progress, NodeProgress)
            progress.state.advance(self._control)
            if progress.stepped_phase == self._control[layout.PHASE]:
                self._control[layout.STEPPED_PHASE] = progress.stepped_phase

    def _collectors(self) -> list[ActorHandle]:
        import ray

        if not ray.is_initialized():
            return []
        found = []
        for node_id in sorted(live_node_ids()):
            # A new node has no collector yet, and gets the state when its collector starts.
            with contextlib.suppress(ValueError):
                found.append(ray.get_actor(collector.actor_name(self._run_id, node_id)))
        return found


def live_node_ids() -> list[str]:
    """The ids of the cluster's nodes that are alive."""
    import ray

    return [node["NodeID"] for node in ray.nodes() if node["Alive"]]


def _answers(calls: list[ObjectRef]) -> list[object]:
    """The results of the calls that succeed in time. It is for the relay to report a lost node."""
    import ray

    answers = []
    for call in finished_within(calls, CALL_SECONDS):
        with contextlib.suppress(ray.exceptions.RayError):
            answers.append(ray.get(call))
    return answers


def _join(run_id: str) -> None:
    folder = collector.node_folder(run_id)
    deadline = time.monotonic() + _FOLDER_WAIT_SECONDS
    while not os.path.isdir(folder) and time.monotonic() < deadline:
        time.sleep(_FOLDER_POLL_SECONDS)
    os.environ[layout.FOLDER_VARIABLE] = os.environ[layout.SCRATCH_VARIABLE] = folder
    os.environ["PYTHONPATH"] = environment.python_path_with_recorder(os.environ.get("PYTHONPATH"))
    from envprobe.child import startup

    startup.join_run()
    if current := session.current():
        current.nodes = ClusterNodes(run_id, current)
    shipping.add_shipped_code_to_path()

"""The actor on each node, which keeps that node's run folder and hands over what is in it."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile

from envprobe.frameworks.rllib.cluster.node_messages import Delivery, NodeProgress, RunState
from envprobe.runfolder import files, layout, phase_files, rings, stacks

_TEXT_ENDINGS = (".messages", ".stack")
_NODE_ID_LENGTH = 12  # in the name of a folder
# Ray ends an actor without warning, and its children with it. So a detached process waits for the
# actor's end of a pipe to close, and then removes the folder.
_CLEAN_UP_SCRIPT = """
import os, shutil, sys
if not hasattr(os, "fork") or not os.fork():
    sys.stdin.read()
    shutil.rmtree(sys.argv[1], ignore_errors=True)
"""


def actor_name(run_id: str, node_id: str) -> str:
    """The name under which Ray knows a node's collector."""
    return f"envprobe-{run_id}-{node_id}"


def node_folder(run_id: str) -> str:
    """The run's folder on the node that this process runs on."""
    import ray

    node_id = ray.get_runtime_context().get_node_id()
    return os.path.join(tempfile.gettempdir(), f"envprobe-{run_id}-{node_id[:_NODE_ID_LENGTH]}")


class Collector:
    """Makes the node's run folder, for which the node's workers wait."""

    def __init__(self, run_id: str, job_text: str, state: RunState) -> None:
        self._folder = node_folder(run_id)
        # Filled under another name, so that no worker sees it half made.
        draft = tempfile.mkdtemp(prefix="envprobe-")
        files.create_control(draft)
        with open(os.path.join(draft, layout.JOB_FILE), "w", encoding="utf-8") as file:
            file.write(job_text)
        self._control = files.map_control(draft)
        state.write_to(self._control)
        os.rename(draft, self._folder)
        self._cleaner = subprocess.Popen(
            [sys.executable, "-I", "-c", _CLEAN_UP_SCRIPT, self._folder],
            stdin=subprocess.PIPE,
            start_new_session=True,
        )
        self._delivered_bytes: dict[str, int] = {}  # by file name
        self._rings = rings.FolderReader(self._folder)
        self._latest_iteration = state.phase >> layout.PHASE_SHIFT if state.has_trainer else 0

    def set_state(self, state: RunState) -> None:
        """Take on the run's state, unless it is the news of a loop's first step that came late."""
        if not state.is_older_than(RunState.read_from(self._control)):
            state.write_to(self._control)
        if state.has_trainer:
            self._latest_iteration = max(self._latest_iteration, state.phase >> layout.PHASE_SHIFT)
        if state.leader is None:
            return
        if words := phase_files.find(self._folder, state.leader):
            words[layout.PHASE] = state.phase
        else:
            phase_files.make(self._folder, self._control, state.leader, state.phase)

    def next_iteration(self) -> int:
        """A number above that of every trainer's iteration so far."""
        self._latest_iteration += 1
        return self._latest_iteration

    def progress(self) -> NodeProgress:
        """How far this node has got."""
        return NodeProgress(RunState.read_from(self._control), self._control[layout.STEPPED_PHASE])

    def ask_for_stacks(self) -> None:
        """Have each of the node's recorded processes write down where it is."""
        stacks.request(self._folder)

    def deliver(self, is_last: bool) -> Delivery:
        """Hand over what has been written since the last delivery."""
        stop = self._control[layout.STOP]  # read first, so that its cause is already in the files
        new_bytes = self._rings.take(is_last)
        for name in os.listdir(self._folder):
            if name.endswith(_TEXT_ENDINGS) and (content := self._read_new(name)):
                new_bytes[name] = content
        state = RunState.read_from(self._control)
        return Delivery(new_bytes, state, stop, layout.dropped_events(self._control))

    def _read_new(self, name: str) -> bytes:
        start = self._delivered_bytes.get(name, 0)
        with open(os.path.join(self._folder, name), "rb") as file:
            file.seek(start)
            content = file.read()
        self._delivered_bytes[name] = start + len(content)
        return content

"""The files that recording processes write into a run's folder, and that envprobe reads.

control      shared words, mapped by every process
job.json     the Job, if envprobe started the run
output       what the run printed
input        what the script has read from a pipe or a terminal: see child/stdin.py
*.events     one process's fixed-size records; a record counts once its last byte is not zero
*.blocks     one process's batched steps: a header, then rewards and flags for all lanes
*.ring       the buffer through which one of those two passes: see rings.py. Under `trace`, envprobe
             copies it into the file of that name. Under `run`, it keeps only packed events.
*.phase      the phase of one of several trainers: see recording/phases.py
iterations   under `run`, a byte for each iteration that has begun
*.messages   one process's messages, a line each: see model/messages.py
*.stack      where one process's threads were, once it has been asked
calls        the env calls in progress: see call_table.py
*.open-envs  the process with this pid has envs to close: see recording/env_closing.py
close-envs   the supervisor has asked for that
cluster-hosts    the addresses of the --ray-address cluster; empty while the run is joining it
monitor-address  where Pythons announce file changes, without seccomp: see side_effects/
current-run      in the scratch directory: the path of the run's directory
"""

import os
import signal
import struct
from collections.abc import Iterator

from envprobe.model import flags
from envprobe.model.messages import StopStatus

CONTROL_FILE, JOB_FILE, OUTPUT_FILE, INPUT_FILE = "control", "job.json", "output", "input"
ITERATIONS_FILE = "iterations"
CLUSTER_HOSTS_FILE, MONITOR_ADDRESS_FILE = "cluster-hosts", "monitor-address"
CURRENT_RUN_FILE = "current-run"
OPEN_ENVS_SUFFIX, CLOSE_REQUEST_FILE = ".open-envs", "close-envs"
CLOSE_SIGNAL: int | None = getattr(signal, "SIGURG", None)  # ignored by default; not on Windows
RECORDS, BLOCKS, RING = ".events", ".blocks", ".ring"  # endings
SOCKET_FOLDER = "ray"  # in the scratch folder; a link to a shorter path where one is needed

FOLDER_VARIABLE = "ENVPROBE_FOLDER"
SCRATCH_VARIABLE = "ENVPROBE_SCRATCH"  # for what trainers would write to the home folder

# A record is three 64-bit words: the reward or seed, the detail, and the head, written last.
RECORD_BYTES = 24
# The head holds, from the lowest bit: the instance's number in its process, the phase, the flags.
PHASE_IN_HEAD, FLAGS_SHIFT = 24, 56
# A flag that only records have: the call was made by a plain object whose first step had yet to
# show whether it is an env itself.
INSIDE_CANDIDATE = 128
# The flags of a record that is no event. It holds one agent's return of an episode that has ended.
AGENT_RETURN = flags.STEP | flags.NESTED | flags.AFTER_EPISODE
SEGMENT_BYTES = 8192 * RECORD_BYTES  # a ring grows by multiples of this
RING_BYTES = {RECORDS: 64 * SEGMENT_BYTES, BLOCKS: 128 * SEGMENT_BYTES}  # at most

# first instance, lanes, phase, detail, kind. A step is followed by float32 rewards and two arrays
# of flags; a reset by int64 seeds (negative for none) and a byte for each lane.
BLOCK_HEADER = struct.Struct("<IIIIB")
LANE_RESET = 1  # the byte of a lane that was not reset is 0
LANE_RESET_AND_AWAITED = 2  # its first observation comes as a row of a later step
# The kind of a step that moves some lanes. Its header counts its rows. It has the uint32 index of
# each row's lane before a step's arrays, and after them a flag for each row that is a reset.
SOME_LANES = 3
_LANE_BYTES = {flags.RESET: 9, flags.STEP: 6, SOME_LANES: 11}

# The words of the control file.
PHASE = 0  # stamped on every event, so that no clock is needed to place it
STEPPED_PHASE = 1  # the phase of the latest step
STOP = 2  # an index into STOPS, since on a full disk the Stopped message may be lost
HAS_TRAINER = 3  # a known trainer bounds the iterations
GENERATION = 4  # grows when envprobe takes a script's env for another trainer
EXITED = 5
EXIT_CODE = 6
RELAY = 7  # on a cluster: the state of the thread that fetches from the nodes
TIMED_OUT = 8  # so the nodes' stacks are wanted
AWAITS_INPUT = 9  # the script waits for the user to type
HEARTBEAT = 10  # changes at each sign of progress that is not an event
LEADERS = 11  # changes when a trainer gets a phase file
KEEPS_LOGS = 12  # under `run`, the program wants the events too, for envprobe.wrap
COPY_ROUNDS = 13  # grows each time that envprobe has emptied the rings
# Three tables follow, each with a word for every process id, modulo PROCESS_SLOTS.
PROCESS_SLOTS = 4096
DROPS = 14  # the events that the process could not write
WORKER_ACTIVITY = DROPS + PROCESS_SLOTS  # grows when a worker of the process records an env
UNFETCHED = WORKER_ACTIVITY + PROCESS_SLOTS  # the events whose flags are still on a GPU
CONTROL_BYTES = 4 * (UNFETCHED + PROCESS_SLOTS)

STOPS: tuple[StopStatus | None, ...]
STOPS = (None, "complete", "predicted", "crashed", "step_limit", "refused")
RELAY_RUNS, RELAY_MUST_FINISH, RELAY_DONE = 1, 2, 3

# A phase is an iteration number, shifted, with these bits.
PHASE_SHIFT = 3
IN_TRAINER = 1  # else a hand-written loop's iteration
IN_EVALUATION = 2
AFTER_ITERATION = 4


def head(number: int, phase: int, bits: int) -> int:
    """The last word of a record."""
    return number | phase << PHASE_IN_HEAD | bits << FLAGS_SHIFT


def block_header(kind: int, first: int, lanes: int, phase: int, detail: int = 0) -> bytes:
    """The start of a block."""
    return BLOCK_HEADER.pack(first, lanes, phase, detail, kind)


def block_size(kind: int, lanes: int) -> int:
    """The bytes of a block, with its header."""
    return BLOCK_HEADER.size + lanes * _LANE_BYTES.get(kind, 0)


def whole_blocks(content: bytes) -> Iterator[tuple[int, int, int]]:
    """The kind, the lanes and the end of each finished block at the start of `content`."""
    end = 0
    while end + BLOCK_HEADER.size <= len(content):
        _, lanes, _, _, kind = BLOCK_HEADER.unpack_from(content, end)
        end += block_size(kind, lanes)
        if not kind or end > len(content):
            return
        yield kind, lanes, end


def beat(control: memoryview) -> None:
    """Show envprobe that the run makes progress."""
    control[HEARTBEAT] = (control[HEARTBEAT] + 1) % 2**32


def count_dropped(control: memoryview, events: int) -> None:
    """Count events that this process had no room to write."""
    slot = DROPS + os.getpid() % PROCESS_SLOTS
    control[slot] = min(control[slot] + events, 2**32 - 1)


def events_in(name: str, content: bytes) -> int:
    """About how many events these bytes hold, of the file of this name."""
    if name.endswith(RECORDS):
        return len(content) // RECORD_BYTES
    return sum(lanes for _, lanes, _ in whole_blocks(content))


def dropped_events(control: memoryview) -> int:
    """How many events all processes together could not write."""
    return sum(control[DROPS : DROPS + PROCESS_SLOTS])


def unfetched_events(control: memoryview) -> int:
    """How many events all processes together have not fetched from a GPU."""
    return sum(control[UNFETCHED : UNFETCHED + PROCESS_SLOTS])

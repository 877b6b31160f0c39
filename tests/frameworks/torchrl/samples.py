"""TorchRL collectors for the conformance suite."""

import dataclasses

from hypothesis import strategies as st

from envprobe.frameworks.torchrl.facts import CollectorFacts
from envprobe.model.trace import Setting, Trainer


@st.composite
def collectors(draw):
    values = {
        "frames_per_batch": draw(st.integers(1, 30)),
        "num_envs": draw(st.integers(1, 4)),
        "max_frames_per_traj": None,  # with one, episodes would be shorter than the suite's own
        "total_frames": draw(st.sampled_from([-1, 100])),
        "trajs_per_batch": draw(st.none() | st.integers(1, 4)),
    }
    # With both, a collector whose rollouts are shorter than its episodes never makes a batch.
    values["reset_at_each_iter"] = not values["trajs_per_batch"] and draw(st.booleans())
    algorithm, mode = "Collector", "direct"
    if draw(st.booleans()):
        algorithm, mode = "MultiSyncCollector", "sync"
        values["num_workers"] = draw(st.integers(1, 3))
    facts = CollectorFacts(mode, fixed_keys=[], has_replay_buffer=draw(st.booleans()))
    settings = {key: Setting(value) for key, value in values.items()}
    return Trainer("torchrl", algorithm, settings, dataclasses.asdict(facts))


trainers = collectors()

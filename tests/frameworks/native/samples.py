"""Native trainers for the conformance suite."""

from hypothesis import strategies as st

from envprobe.frameworks.native import keys
from envprobe.model.trace import Setting, Trainer


def make_trainer(chosen):
    values = {**keys.DEFAULTS, **chosen}
    return Trainer("native", settings={key: Setting(value) for key, value in values.items()})


trainers = st.fixed_dictionaries(
    {
        "num_envs": st.integers(1, 4),
        "rollout_length": st.integers(1, 40),
        "episodes_per_iteration": st.none() | st.integers(1, 9),
        "autoreset_mode": st.sampled_from(keys.CHOICES["autoreset_mode"]),
    }
).map(make_trainer)

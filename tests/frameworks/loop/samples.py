"""Hand-written loops for the conformance suite."""

from hypothesis import strategies as st

from envprobe.frameworks.loop.facts import LoopCounter, LoopFacts, LoopShape, Threshold
from envprobe.model.trace import Setting, Trainer


@st.composite
def loops(draw):
    values = {"num_steps": draw(st.integers(1, 6))}
    shape = LoopShape(["num_steps"], unit=draw(st.sampled_from(["step", "episode"])))
    if draw(st.booleans()):
        shape.factors.append(2)
    if draw(st.booleans()):
        values.update(starts=draw(st.integers(0, 12)), every=draw(st.integers(1, 4)))
        shape.counter = LoopCounter(first=draw(st.integers(0, 1)), stride=1)
        shape.after = Threshold("starts", margin=draw(st.integers(0, 1)))
        shape.every = "every"
    if draw(st.booleans()):
        values["num_envs"] = draw(st.integers(1, 4))
        shape.envs_key = "num_envs"
    facts = LoopFacts(values.get("num_envs", 1), draw(st.booleans()), shape, changeable=[*values])
    settings = {key: Setting(value) for key, value in values.items()}
    return Trainer("loop", None, settings, facts.to_saved())


trainers = loops()

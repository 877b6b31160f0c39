"""The names of `check`'s experiments."""

from typing import Literal, get_args

Probe = Literal[
    "declarations",
    "long rollouts",
    "held actions",
    "seeded replay",
    "global generators",
    "first observation",
    "interleaved copies",
    "step counter",
    "unseeded copies",
    "used against fresh",
    "masked moves",
]
PROBES: tuple[Probe, ...] = get_args(Probe)
# These do what no trainer does, so a hang or a death in them is not the env's fault.
BREAK_THE_CONTRACT: tuple[Probe, ...] = ("step counter", "masked moves")

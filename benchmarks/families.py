"""What tracing costs on each family of env, beside its target."""

import importlib.util
import statistics
from typing import NamedTuple

from turns import BARE, TRACED, measure, median_ratio

TURNS = 20
CARTS = ("own physics", "holds gym.make")  # see programs/carts.py
REWARDS = ("equal rewards", "dense rewards")


class Row(NamedTuple):
    """One program of the table."""

    title: str
    program: str
    library: str  # without which it is skipped
    target: float = 1.25
    variants: tuple[str, ...] = CARTS


ROWS = [
    Row("PettingZoo parallel, two agents", "two_agents:parallel", "pettingzoo"),
    Row("four values, keyword argument", "one_agent:four_values", "gymnasium"),
    Row("PettingZoo AEC", "two_agents:turns", "pettingzoo"),
    Row("RLlib multi-agent", "two_agents:rllib_multi_agent", "ray"),
    Row("dm_env", "one_agent:time_steps", "dm_env"),
    Row("plain class", "one_agent:plain_class", "gymnasium"),
    Row("result object", "one_agent:result_object", "gymnasium"),
    Row("async step", "one_agent:async_step", "gymnasium"),
    Row("TextArena", "one_agent:text_arena", "textarena"),
    Row("OpenEnv", "one_agent:open_env", "openenv"),
    Row("TorchRL", "one_agent:torchrl_env", "torchrl"),
    Row("EnvPool, 16 CartPoles", "library_batches:envpool_carts", "envpool", variants=("",)),
    Row("ALE, 4 games of Pong", "library_batches:ale_pong", "ale_py", variants=("",)),
    Row("VMAS, 32 lanes", "library_batches:vmas_dropout", "vmas", variants=("",)),
    Row("4,096 tensor lanes on the CPU", "tensor_lanes:tensor_lanes", "torch", 1.15, REWARDS),
    Row("2,048 gymnax CartPoles in scan", "gymnax_scan:gymnax_scan", "gymnax", 2, ("",)),
]


def show_table(rounds: int, words: list[str]) -> None:
    """Measure the rows whose titles hold any of the words, or all of them."""
    print(f"{'CPU time per step':<50}{'bare, us':>10}{'traced':>8}{'target':>8}")
    for row in ROWS:
        if words and not any(word.lower() in row.title.lower() for word in words):
            continue
        if importlib.util.find_spec(row.library) is None:
            print(f"  {row.title:<33}skipped: {row.library} is not installed")
            continue
        for variant in row.variants:
            samples = measure(row.program, variant, [BARE, TRACED], TURNS, rounds)
            bare = statistics.median(samples[BARE]) * 1e6
            ratio = median_ratio(samples[TRACED], samples[BARE])
            figures = f"{bare:10.1f}{ratio:8.2f}{row.target:8.2f}"
            verdict = "  over" if round(ratio, 2) > row.target else ""
            print(f"  {row.title:<33}{variant:<15}{figures}{verdict}", flush=True)

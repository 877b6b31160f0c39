"""Writes the native trainer's loop as a script that needs only Gymnasium."""

from __future__ import annotations

from envprobe.frameworks.native import keys
from envprobe.model import repro
from envprobe.model.repro import StandIn, TrainerScript
from envprobe.model.trace import Run

_VECTOR_STEP = [
    "_, _, terminated, truncated, _ = envs.step(envs.action_space.sample())",
    "ended += int((terminated | truncated).sum())",
]
_RESET_BY_HAND = [
    "if (terminated | truncated).any():",
    '    envs.reset(options={"reset_mask": terminated | truncated})',
]


def script(run: Run, stand_in: StandIn) -> TrainerScript:
    """Random actions, on a vector env or on a list of envs with agents."""
    values = run.trainer.values
    envs, mode = int(values["num_envs"]), values["autoreset_mode"]
    if mode not in keys.CHOICES["autoreset_mode"]:
        raise repro.refusal("its autoreset mode is unknown")
    if stand_in.agents:
        start = [
            f"envs = [StandIn() for _ in range({envs})]",
            "for env in envs:",
            "    env.reset()",
        ]
        step = _team_step(mode)
    else:
        vector_mode = f"gym.vector.AutoresetMode.{mode.upper()}"
        start = [
            f"envs = gym.vector.SyncVectorEnv([StandIn] * {envs}, autoreset_mode={vector_mode})",
            "envs.reset()",
        ]
        step = _VECTOR_STEP + (_RESET_BY_HAND if mode == "disabled" else [])
    episodes = values["episodes_per_iteration"]
    loop = (
        f"while ended < {int(episodes)}:"
        if episodes
        else f"for _ in range({int(values['rollout_length'])}):"
    )
    lines = [
        *start,
        f"for iteration in range({repro.iterations_of(run)}):",
        "    ended = 0",
        f"    {loop}",
        *(f"        {line}" for line in step),
        '    print("episodes:", ended)',
    ]
    return TrainerScript([], lines, base_class="" if stand_in.agents else "gym.Env")


def _team_step(mode: str) -> list[str]:
    step = "env.step({agent: env.action_spaces[agent].sample() for agent in AGENTS})"
    if mode == "next_step":
        body = [f"env.reset() if env.t == env.length else {step}", "ended += env.t == env.length"]
    else:
        body = [step, "if env.t == env.length:", "    ended += 1", "    env.reset()"]
    return ["for env in envs:", *(f"    {line}" for line in body)]

"""Writes the lines that train a stand-in env with SB3, as the traced model trained its env."""

from __future__ import annotations

from envprobe.frameworks.sb3 import FRAMEWORK
from envprobe.frameworks.sb3.facts import Sb3Facts
from envprobe.model import repro
from envprobe.model.law import read_facts
from envprobe.model.repro import StandIn, TrainerScript
from envprobe.model.trace import Run

# The library's own algorithms that sample as these of its relatives do.
_SAMPLING_ALIKE = {
    **dict.fromkeys(("MaskablePPO", "RecurrentPPO", "TRPO"), "PPO"),
    **dict.fromkeys(("TQC", "CrossQ"), "SAC"),
    "QRDQN": "DQN",
}
_IF_SET = ("batch_size", "n_epochs", "gradient_steps", "buffer_size", "seed")


def script(run: Run, stand_in: StandIn) -> TrainerScript:
    """The first model of the run, with its evaluation and its repeated calls of `learn`."""
    facts, settings = read_facts(Sb3Facts, run.trainer), run.trainer.settings
    base = (facts and facts.base) or ""
    algorithm = _SAMPLING_ALIKE.get(base, base)
    if facts is None or algorithm not in FRAMEWORK.algorithms or not facts.has_law:
        raise repro.refusal("none of SB3's own algorithms samples as this one does")
    # Beside train_freq, n_steps is the length of the returns.
    sizes_of_rollout = (
        ("train_freq", "learning_starts") if "train_freq" in settings else ("n_steps",)
    )
    keys = [key for key in sizes_of_rollout if key in settings]  # a relative has other defaults
    keys += [key for key in _IF_SET if key in settings and settings[key].by_user]
    written = {key: repro.literal(settings[key].value, FRAMEWORK.setting_words) for key in keys}
    arguments = "".join(f", {key}={value}" for key, value in written.items() if value)
    policy = "MultiInputPolicy" if "Dict" in stand_in.observation_kinds else "MlpPolicy"
    imports = [
        f"from stable_baselines3 import {algorithm}",
        "from stable_baselines3.common.env_util import make_vec_env",
    ]
    lines = [
        f"envs = make_vec_env(StandIn, n_envs={int(settings['n_envs'].value)})",
        f'model = {algorithm}("{policy}", envs{arguments}, verbose=1)',
    ]
    callback = ""
    if "eval_freq" in settings and facts.episodes_to_evaluate:
        imports.insert(1, "from stable_baselines3.common.callbacks import EvalCallback")
        frequency = int(settings["eval_freq"].value)
        sizes = f"eval_freq={frequency}, n_eval_episodes={facts.episodes_to_evaluate}"
        lines.append(f"evaluate = EvalCallback(make_vec_env(StandIn), {sizes})")
        callback = ", callback=evaluate"
    return TrainerScript(imports, [*lines, *_learning(run, callback)])


def _learning(run: Run, callback: str) -> list[str]:
    """Only as long as the traced run: the first start's steps, as often as training started."""
    own = [record for record in run.iterations if record.trainer == 0]
    steps = max(int(sum(record.reported.get("steps", 0) for record in own)), 1)
    if not run.later_trainers:
        return [f"model.learn({steps}{callback})"]
    restarts = "reset_num_timesteps" in run.later_trainers[0].settings
    goes_on = "" if restarts else ", reset_num_timesteps=False"
    return [f"for _ in range({len(run.trainers)}):", f"    model.learn({steps}{callback}{goes_on})"]

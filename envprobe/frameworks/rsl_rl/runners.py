"""Prepares an rsl-rl runner as it is made, and announces it as it learns."""

from __future__ import annotations

import dataclasses
import inspect
from collections.abc import Mapping, MutableMapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from envprobe import families
from envprobe.families.support import objects
from envprobe.frameworks import env_count, overrides, saved_settings
from envprobe.frameworks.by_identity import ByIdentity
from envprobe.frameworks.rsl_rl import FRAMEWORK, settings
from envprobe.frameworks.rsl_rl.facts import MINI_BATCHES, RANDOM_START, STEPS, RslFacts
from envprobe.model.errors import EnvprobeError
from envprobe.model.paths import Site
from envprobe.model.trace import Setting, Trainer
from envprobe.recording import session
from envprobe.source_analysis import data_flow
from envprobe.targets import takeover

Runner: TypeAlias = Any

# A runner of which the script uses only these is a teacher, or plays a saved policy.
_CONSULTING = (
    "alg",
    "export_policy_to_jit",
    "export_policy_to_onnx",
    "get_inference_policy",
    "load",
)


@dataclass
class _Record:
    """What is known of one runner."""

    settings: dict[str, Setting] = field(default_factory=dict)
    is_prepared: bool = False  # False for a subclass that calls no constructor of rsl-rl's
    is_only_consulted: bool = False
    token: str | None = None
    announced_for: object = None  # its sizes and its env; a change of them needs a new token


_records: ByIdentity[_Record] = ByIdentity()


def prepare(runner: Runner, cfg: object, site: Site) -> None:
    """Apply the job's overrides to a runner that is being made. May raise EnvprobeError."""
    record = _record_of(runner)
    makers = [type(runner).__name__]
    record.is_only_consulted = data_flow.is_used_only_for(site, makers, _CONSULTING)
    if record.is_only_consulted:
        return
    current = session.require()
    current.trainer_created()
    if isinstance(cfg, MutableMapping):
        record.settings, record.is_prepared = settings.apply(cfg), True
    if current.iteration == 0:  # so that a script that never learns is known as rsl-rl's
        overrides.announce(
            Trainer(FRAMEWORK.name, None, record.settings, iteration_bound="rollout")
        )


def is_only_consulted(runner: Runner) -> bool:
    """True if the script's source shows that this runner never learns."""
    return _record_of(runner).is_only_consulted


def hand_over_env_if_wanted(runner: Runner) -> None:
    """Raise Takeover if the job wants the env for another trainer or for the probes."""
    algorithm = type(runner.alg).__name__
    if takeover.is_wanted(FRAMEWORK.name, [algorithm]):
        raise takeover.Takeover(takeover.source_like(runner.env), algorithm)


def prepare_learning(runner: Runner, call: inspect.BoundArguments) -> None:
    """Apply the overrides to the arguments of `learn`. Raises EnvprobeError if one cannot hold."""
    record = _record_of(runner)
    if not record.is_prepared:
        settings.reject_overrides_of_cfg(type(runner).__name__)
    known = record.settings
    for key in settings.LEARN_KEYS:
        override = settings.last_override(key)
        if override and key not in call.signature.parameters:
            raise EnvprobeError(f"{key} cannot be overridden: this runner's learn() lacks it.")
        if override:
            call.arguments[key] = settings.value_of(override, None)
            known[key] = saved_settings.from_override(override, call.arguments[key], None)
        elif key in call.arguments:
            known[key] = saved_settings.from_script(call.arguments[key], None)
        else:
            known.pop(key, None)
    _require_to_hold(STEPS, _steps_of(runner), "the script sets it after the runner is made")
    _require_to_hold(
        "num_envs", runner.env.num_envs, "the script has no num_envs argument that sizes its env"
    )


def token_of(runner: Runner, iteration_bound: str) -> str:
    """The runner's token as an iteration begins. It is announced again if its sizes change."""
    record = _record_of(runner)
    sizes = (_steps_of(runner), id(runner.env), record.settings.get(RANDOM_START))
    if record.token is None or sizes != record.announced_for:
        record.announced_for = sizes
        record.token = overrides.announce(_describe(runner, iteration_bound))
    return record.token


def _record_of(runner: Runner) -> _Record:
    record = _records.get(runner) or _Record()
    _records[runner] = record
    return record


def _steps_of(runner: Runner) -> object:
    """In older versions, the runner copies it from the config into an attribute."""
    cfg = getattr(runner, "cfg", None)
    return getattr(runner, STEPS, cfg.get(STEPS) if isinstance(cfg, Mapping) else None)


def _require_to_hold(key: str, value: object, obstacle: str) -> None:
    override = settings.last_override(key)
    if override and settings.value_of(override, None) != value:
        raise EnvprobeError(f"{key} cannot be overridden: {obstacle}. Change it in the script.")


def _describe(runner: Runner, iteration_bound: str) -> Trainer:
    alg, steps, num_envs = runner.alg, _steps_of(runner), int(runner.env.num_envs)
    known = dict(_record_of(runner).settings)
    if STEPS not in known or known[STEPS].value != steps:
        known[STEPS] = settings.steps_from_script(steps)
    known["num_envs"] = env_count.setting(runner.env, num_envs)
    if isinstance(mini_batches := getattr(alg, "num_mini_batches", None), int):
        known.setdefault(MINI_BATCHES, Setting(mini_batches, mini_batches))
    trainer = Trainer(FRAMEWORK.name, type(alg).__name__, known, iteration_bound=iteration_bound)
    is_distributed = getattr(runner, "is_distributed", False)
    if iteration_bound == "rollout" and isinstance(steps, int) and not is_distributed:
        models = [getattr(alg, name, None) for name in ("actor", "critic", "policy")]
        facts = RslFacts(
            lazy_reset=_has_lazy_reset(runner.env),
            is_recurrent=any(getattr(model, "is_recurrent", False) for model in models),
            num_envs_flag=env_count.script_flag(num_envs),
        )
        trainer.facts = dataclasses.asdict(facts)
    return trainer


def _has_lazy_reset(env: object) -> bool:
    """True for a VecEnv around a Gymnasium vector env with next-step autoreset."""
    return any(families.of(each).autoreset(each) == "next_step" for each in objects.layers_of(env))

"""Finds the iterations and the evaluations of skrl's agents, under a trainer or in a manual loop.

An iteration begins when an agent in training mode first acts, and ends with its `update`.
"""

from __future__ import annotations

import contextlib
from dataclasses import dataclass
from types import ModuleType

from envprobe.frameworks import hooking, logged_means, overrides, setting_lines
from envprobe.frameworks.by_identity import ByIdentity
from envprobe.frameworks.hooking import Original
from envprobe.frameworks.skrl import agents, envs, settings
from envprobe.frameworks.skrl.agents import Agent, SkrlTrainer
from envprobe.model.trace import SettingValue
from envprobe.recording import imports, session


@dataclass
class _Turn:
    """An agent's training since it last started afresh."""

    token: str
    first_timestep: int
    last_timestep: int
    setup: object  # its trainer and its update keys; the turn is over when they change


@dataclass
class _HookState:
    trainer: SkrlTrainer | None = None  # the one whose train() is running
    turn: _Turn | None = None  # the one that the latest iteration belongs to
    has_used_trainer: bool = False  # and no manual loop has begun since
    has_acted: bool = False  # since the last iteration ended
    is_updating: bool = False
    evaluation: contextlib.ExitStack | None = None  # open while calls count as evaluation


_state = _HookState()
_turns: ByIdentity[_Turn] = ByIdentity()  # by agent


def hook_backends(_package: ModuleType) -> None:
    """Hook each backend as it is imported. They have the same classes and the same loops."""
    setting_lines.watch_yaml()
    for backend in ("torch", "jax", "warp"):
        imports.after_import(f"skrl.agents.{backend}.base", _hook_agent)
        imports.after_import(f"skrl.multi_agents.{backend}.base", _hook_multi_agent)
        imports.after_import(f"skrl.trainers.{backend}.base", _hook_trainer)
        imports.after_import(f"skrl.envs.wrappers.{backend}.base", envs.hook_wrappers)


def _hook_agent(module: ModuleType) -> None:
    """Watch every Agent and its config."""
    _hook_agent_base(module.Agent, module.AgentCfg)


def _hook_multi_agent(module: ModuleType) -> None:
    """Watch every MultiAgent and its config."""
    _hook_agent_base(module.MultiAgent, module.MultiAgentCfg)


def _hook_trainer(module: ModuleType) -> None:
    """Watch every Trainer and its config."""
    settings.watch_assignments(module.TrainerCfg)
    hooking.on_method_calls(module.Trainer, {"train": _train, "eval": _evaluate})


def _hook_agent_base(agent_class: type, cfg_class: type) -> None:
    settings.watch_assignments(cfg_class)
    imports.replace(agent_class, "__init__", _build)
    imports.replace(agent_class, "enable_training_mode", _enable_training_mode)
    # A manual loop may leave out pre_interaction, which does nothing in skrl's own agents.
    hooking.on_method_calls(
        agent_class, {"pre_interaction": _interact, "act": _act, "update": _update}
    )


def _build(build: Original, agent: Agent, **arguments: SettingValue) -> None:
    agents.hand_over_env_if_wanted(agent, envs.first_wrapped())
    session.require().trainer_created()
    by_agent = arguments.get("memories") or {}  # a MultiAgent has these in place of `memory`
    memories = [each for each in (arguments.get("memory"), *by_agent.values()) if each is not None]
    with overrides.refusing_errors():
        agents.prepare(agent, arguments["cfg"], memories)
    build(agent, **arguments)


def _train(train: Original, trainer: SkrlTrainer, *args: object, **kwargs: object) -> object:
    if _has_agents_in_other_processes(trainer):
        return _train_as_one_iteration(train, trainer, *args, **kwargs)
    if settings.last_override("timesteps"):  # now, since train() reads it before any agent acts
        with overrides.refusing_errors():
            settings.resolve(trainer.cfg, "timesteps")
    outer_trainer, _state.trainer = _state.trainer, trainer
    _state.has_used_trainer = True
    try:
        return train(trainer, *args, **kwargs)
    finally:
        _state.trainer = outer_trainer


def _has_agents_in_other_processes(trainer: SkrlTrainer) -> bool:
    is_parallel = any(cls.__name__ == "ParallelTrainer" for cls in type(trainer).__mro__)
    return is_parallel and trainer.num_simultaneous_agents > 1


def _train_as_one_iteration(
    train: Original, trainer: SkrlTrainer, *args: object, **kwargs: object
) -> object:
    current = session.require()
    if current.job.no_learn:
        current.refuse("--no-learn cannot reach the agents of a ParallelTrainer. Run without it.")
    with overrides.refusing_errors():
        token = agents.announce_in_other_processes(trainer)
    _end_evaluation()
    overrides.begin_iteration(token)
    result = train(trainer, *args, **kwargs)
    current.end_iteration()
    return result


def _act(act: Original, agent: Agent, /, *args: object, **kwargs: SettingValue) -> object:
    """A script that trains with a trainer acts by itself only to evaluate, in whichever mode."""
    if _state.has_used_trainer and _state.trainer is None:
        _begin_evaluation()
        return act(agent, *args, **kwargs)
    return _interact(act, agent, *args, **kwargs)


def _interact(method: Original, agent: Agent, /, *args: object, **kwargs: SettingValue) -> object:
    _state.has_used_trainer &= _state.trainer is not None
    # ParallelTrainer's workers get copies of the agents, and its train() is the iteration.
    if agent.training and session.require().holds_trainer and not _state.is_updating:
        _before_training_step(agent, kwargs.get("timestep", 0))
    return method(agent, *args, **kwargs)


def _before_training_step(agent: Agent, timestep: int) -> None:
    current = session.require()
    _end_evaluation()
    own, running = _turns.get(agent), _state.turn
    # Training may end short of an update. If another agent starts then, the iteration is cut off.
    takes_over = running is not None and own is not running and timestep < running.last_timestep
    if not _state.has_acted or takes_over:
        _state.turn = own = _turn_of(agent, timestep)
        if current.in_iteration and not _state.has_acted:
            overrides.reassign_iteration(own.token)
        else:
            overrides.begin_iteration(own.token)
    if own is not None:
        own.last_timestep = timestep
    _state.has_acted = True


def _turn_of(agent: Agent, timestep: int) -> _Turn:
    """The agent's turn as an iteration begins: a new one, unless it goes on as before."""
    turn = _turns.get(agent)
    if turn is None or timestep < turn.last_timestep or turn.setup != _setup_of(agent):
        with overrides.refusing_errors():
            token = agents.announce(agent, _state.trainer, timestep, is_first=_state.turn is None)
        turn = _Turn(token, timestep, timestep, _setup_of(agent))
        _turns[agent] = turn
    return turn


def _setup_of(agent: Agent) -> object:
    return id(_state.trainer), agents.update_values(agent)


def _update(update: Original, agent: Agent, /, *args: object, **kwargs: SettingValue) -> object:
    current = session.require()
    if _state.is_updating:
        return update(agent, *args, **kwargs)
    _state.is_updating = True
    try:
        result = None if current.job.no_learn else update(agent, *args, **kwargs)
    finally:
        _state.is_updating = False
    # Of several updates after one step, as a MultiAgent makes, the first ends the iteration.
    if _state.has_acted and _state.turn is not None:
        _state.has_acted = False
        _end_evaluation()
        if _turns.get(agent) is not _state.turn:  # two agents train at once
            overrides.reassign_iteration(agents.token_without_law(agent))
        current.end_iteration(**_logged_means(agent))
        # At once, so that the reset which may follow the update falls into an iteration.
        if not _is_last_timestep(_state.turn, kwargs.get("timestep"), kwargs.get("timesteps")):
            overrides.begin_iteration(_state.turn.token)
    return result


def _logged_means(agent: Agent) -> dict[str, float]:
    """Of the episodes that the agent tracks, which it does only if it has a write_interval."""
    tracked = (getattr(agent, name, ()) for name in ("_track_rewards", "_track_timesteps"))
    returns, lengths = (
        [row[0] if isinstance(row, list) else row for row in rows] for rows in tracked
    )
    return logged_means.of(returns, lengths)


def _is_last_timestep(turn: _Turn, timestep: int | None, timesteps: int | None) -> bool:
    if timestep is None:
        return False
    counts_from_one = turn.first_timestep == 1  # as StepTrainer does
    steps_made = timestep if counts_from_one else timestep + 1
    return steps_made == timesteps


def _evaluate(evaluate: Original, *args: object, **kwargs: object) -> object:
    _begin_evaluation()
    try:
        return evaluate(*args, **kwargs)
    finally:
        _end_evaluation()


def _enable_training_mode(enable: Original, agent: Agent, *args: object, **kwargs: object) -> None:
    """A manual loop evaluates with training mode off. So does an opponent, while another trains."""
    enable(agent, *args, **kwargs)
    if agent.training:
        _end_evaluation()
    elif not agents.is_any_training():
        _begin_evaluation()


def _begin_evaluation() -> None:
    if _state.evaluation is None:
        _state.evaluation = contextlib.ExitStack()
        _state.evaluation.enter_context(session.require().evaluating())


def _end_evaluation() -> None:
    if _state.evaluation is not None:
        _state.evaluation.close()
        _state.evaluation = None

"""Finds the iterations of whichever model is learning, and announces it as each `learn` starts.

An iteration lasts from one rollout's start to the next, so that it holds the update.
"""

from __future__ import annotations

import sys
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NoReturn

from envprobe.families.support import objects
from envprobe.frameworks import hooking, overrides, saved_settings
from envprobe.frameworks.by_identity import ByIdentity
from envprobe.frameworks.hooking import Original
from envprobe.frameworks.sb3 import callbacks, classes, construction, episode_log, models, settings
from envprobe.model.paths import Site
from envprobe.model.trace import Setting
from envprobe.recording import callers, session
from envprobe.source_analysis import data_flow

if TYPE_CHECKING:
    from stable_baselines3.common.base_class import BaseAlgorithm


@dataclass
class _Training:
    """One call of `learn`, or the rollouts that a script collects without one."""

    site: Site
    in_learn: bool = False
    by_rollouts: bool = True  # else the user's `learn` steps the envs itself
    has_started: bool = False
    token: str | None = None  # of its latest announcement
    announced_sizes: object = None
    last_timestep: float = 0  # by the model's own count


@dataclass
class _Iteration:
    """The open iteration. It does not hold its model, which the script may be done with."""

    first_timestep: int = 0
    steps: int = 0  # by the model's own count
    logged: dict[str, float] = field(default_factory=dict)
    model_id: int | None = None
    in_rollout: bool = False


_iteration = _Iteration()
_trainings: ByIdentity[_Training] = ByIdentity()


def learn(method: Original, model: BaseAlgorithm, /, *args: object, **kwargs: object) -> object:
    """The hook on `learn`."""
    earlier = _trainings.get(model)
    if (earlier and earlier.in_learn) or _is_inside_rollout(model):
        return method(model, *args, **kwargs)
    site = callers.user_site(sys._getframe())
    training = _Training(site, in_learn=True, by_rollouts=classes.learns_by_rollouts(type(model)))
    _trainings[model] = training
    models.record_of(model).total_timesteps = None
    _note_restart(method, model, site, args, kwargs)
    args, kwargs = _with_total_timesteps(method, model, args, kwargs)
    try:
        if not (training.by_rollouts or classes.is_named_by_user(type(model), "_setup_learn")):
            _begin_iteration(model)
        result = method(model, *args, **kwargs)
    finally:
        training.in_learn = False
    _end_iteration(model)
    return result


def set_up_learn(
    method: Original, model: BaseAlgorithm, /, *args: object, **kwargs: object
) -> object:
    """The hook on `_setup_learn`, which gets what a subclass has passed on, and resets the envs."""
    if _iteration.in_rollout:
        return method(model, *args, **kwargs)
    training = _training_of(model)
    args, kwargs = _with_total_timesteps(method, model, args, kwargs)
    _end_iteration(model)
    _start(model)
    training.token = None
    result = method(model, *args, **kwargs)
    if isinstance(result, tuple) and result:
        callbacks.look_at(model, result[-1])
    episode_log.announce(model)
    if not training.by_rollouts:
        _begin_iteration(model)
    return result


def collect(method: Original, model: BaseAlgorithm, /, *args: object, **kwargs: object) -> object:
    """The hook on each of the methods that make a rollout."""
    if _is_inside_rollout(model):
        return method(model, *args, **kwargs)
    _end_iteration(model)
    is_in_workers = any(type(each).__name__ == "AsyncEval" for each in (*args, *kwargs.values()))
    _begin_iteration(model, has_law=not is_in_workers)
    _iteration.in_rollout = True
    try:
        result = method(model, *args, **kwargs)
    finally:
        _iteration.in_rollout = False
        _count_steps(model)
    # Off-policy algorithms return an object with this flag, and on-policy ones the flag itself.
    if getattr(result, "continue_training", result) is False:
        current = session.require()
        current.add_note(f"A callback stopped the rollout of iteration {current.iteration} early.")
    return result


def train(method: Original, model: BaseAlgorithm, /, *args: object, **kwargs: object) -> object:
    """The hook on `train`. In a `learn` that has no rollouts, an update ends the iteration."""
    result = None if session.require().job.no_learn else method(model, *args, **kwargs)
    training = _trainings.get(model)
    if training is None or training.by_rollouts or not training.in_learn:
        return result
    if model.num_timesteps > _iteration.first_timestep:
        _end_iteration(model)
        if model.num_timesteps < training.last_timestep:
            _begin_iteration(model)
    return result


def _training_of(model: BaseAlgorithm) -> _Training:
    training = _trainings.get(model)
    if training is None:
        training = _Training(callers.user_site(sys._getframe()))
        _trainings[model] = training
    return training


def _is_inside_rollout(model: BaseAlgorithm) -> bool:
    """True if a rollout is under way. A model that a callback trains is then a part of it."""
    if _iteration.in_rollout and _iteration.model_id != id(model):
        session.require().add_note(
            f"Another model ({type(model).__name__}) trained inside a rollout, or beside it in a "
            "thread. Its steps are counted in that iteration."
        )
    return _iteration.in_rollout


def _note_restart(
    method: Original,
    model: BaseAlgorithm,
    site: Site,
    args: tuple[object, ...],
    kwargs: dict[str, object],
) -> None:
    """Note whether this `learn` resets envs that have trained, or will in a later pass."""
    record = models.record_of(model)
    call = hooking.bind(method, model, *args, **kwargs)
    given = {} if call is None else call.arguments
    is_again = record.has_trained or data_flow.repeats_call_on_same_object(site)
    record.restart = None
    if is_again and given.get("reset_num_timesteps", True):
        source = "script" if "reset_num_timesteps" in given else "learn()'s default"
        record.restart = Setting(True, True, source, *site)


def _with_total_timesteps(
    method: Original, model: BaseAlgorithm, args: tuple[object, ...], kwargs: dict[str, object]
) -> tuple[tuple[object, ...], dict[str, object]]:
    """Note the method's `total_timesteps`, if it names one, and apply any override of it."""
    call = hooking.bind(method, model, *args, **kwargs)
    if call is None or "total_timesteps" not in call.signature.parameters:
        return args, kwargs
    record, training = models.record_of(model), _training_of(model)
    total = call.arguments.get(
        "total_timesteps", call.signature.parameters["total_timesteps"].default
    )
    if override := settings.last_override("total_timesteps"):
        call.arguments["total_timesteps"] = total = settings.overridden(override, None, default=1)
        record.total_timesteps = saved_settings.from_override(override, total, default=1)
        args, kwargs = call.args[1:], call.kwargs
    elif training.site.file is not None:
        record.total_timesteps = saved_settings.from_script(total, 1, training.site)
    if isinstance(total, (int, float)):
        goes_on = not call.arguments.get("reset_num_timesteps", True)
        training.last_timestep = total + model.num_timesteps if goes_on else total
    return args, kwargs


def _start(model: BaseAlgorithm) -> None:
    """Before the envs are called: see that the job can be carried out with this model."""
    current, training = session.require(), _training_of(model)
    if training.has_started or model.env is None:  # without envs, SB3 has its own error to raise
        return
    training.has_started = True
    is_first = not current.has_trainer or current.iteration == 0
    if is_first and construction.is_env_wanted(model):
        construction.hand_over(model, model.env)
    current.trainer_created()
    _seed_if_still_wanted(model)
    _report_missed_overrides(model, is_first)
    if is_first:
        overrides.announce(models.describe(model, training.by_rollouts))  # in case it crashes
        _refuse_what_cannot_work(model)
        if current.job.predict:
            _stop_with_prediction(model)


def _report_missed_overrides(model: BaseAlgorithm, is_first: bool) -> None:
    current, record = session.require(), models.record_of(model)
    changed = models.overrides_since_changed(model) if record.has_trained and not is_first else []
    record.has_trained = True
    for key in changed:
        current.add_note(f"{key} had your value at first; then the script changed it.")
    for message in models.missed_overrides(model, apart_from=changed):
        if is_first:
            current.refuse(message)
        current.add_note(f"Not applied to a later {type(model).__name__}: {message}")


def _seed_if_still_wanted(model: BaseAlgorithm) -> None:
    """A model that was loaded, or made while another trained, gets the job's seed only now."""
    record, override = models.record_of(model), settings.last_override("seed")
    if override and "seed" in record.settings and "seed" not in record.overrides:
        model.seed = seed = settings.overridden(override, None, default=None)
        model.set_random_seed(seed)
        record.overrides["seed"] = override
        record.settings["seed"].value = record.attributes["seed"] = seed


def _refuse_what_cannot_work(model: BaseAlgorithm) -> None:
    current = session.require()
    if _counts_episodes(model) and model.n_envs > 1 and not current.only_watches:
        current.refuse(
            f"SB3 counts train_freq in episodes only with one env, and there are {model.n_envs}; "
            "use one env, or give train_freq in steps."
        )
    if current.job.no_learn and not hasattr(model, "train"):
        current.refuse(
            f"--no-learn cannot be used here: {type(model).__name__} has no train() to skip. "
            "Run without it."
        )


def _counts_episodes(model: BaseAlgorithm) -> bool:
    """True if the model's train_freq is in episodes."""
    return isinstance(settings.attributes(model, ["train_freq"]).get("train_freq"), list)


def _stop_with_prediction(model: BaseAlgorithm) -> NoReturn:
    from envprobe.targets import random_play

    current = session.require()
    innermost_vector_env = objects.layers_of(model.env)[-1]
    envs = objects.attribute(innermost_vector_env, "envs")
    plays_episodes = _counts_episodes(model) or hasattr(model, "evaluate_candidates")
    if envs and (plays_episodes or current.job.needs_lengths):
        random_play.sample_episodes(envs[0])
    current.stop("predicted")


def _begin_iteration(model: BaseAlgorithm, has_law: bool = True) -> None:
    """A callback may have given the model another rollout size or other envs since the last one."""
    _start(model)
    session.require().trainer_created()
    training = _training_of(model)
    sizes = (settings.attributes(model, settings.ROLLOUT_KEYS), id(model.env))
    if training.token is None or sizes != training.announced_sizes:
        training.announced_sizes = sizes
        trainer = models.describe(model, has_law and training.by_rollouts)
        training.token = overrides.announce(trainer)
    _iteration.model_id, _iteration.first_timestep = id(model), model.num_timesteps
    _iteration.steps, _iteration.logged = 0, {}
    overrides.begin_iteration(training.token)


def _count_steps(model: BaseAlgorithm) -> None:
    if _iteration.model_id == id(model):
        _iteration.steps = int(model.num_timesteps - _iteration.first_timestep)
        _iteration.logged = episode_log.means(model)


def _end_iteration(model: BaseAlgorithm) -> None:
    """End the open iteration, which may be another model's."""
    current = session.require()
    if current.in_iteration and _iteration.model_id is not None:
        _count_steps(model)
        _iteration.model_id = None
        current.end_iteration(steps=_iteration.steps, **_iteration.logged)

"""Watches a model as it is made or loaded: notes its arguments, and applies the overrides.

Which models will train is not known yet. So each that may do so takes the overrides that it has a
key for, and those that the training one has missed are refused at its `learn`.
"""

from __future__ import annotations

import inspect
import sys
from dataclasses import dataclass
from inspect import BoundArguments
from types import FrameType
from typing import TYPE_CHECKING, NoReturn

from envprobe.frameworks import hooking, saved_settings
from envprobe.frameworks.hooking import HookedFunction, Original
from envprobe.frameworks.saved_settings import plain
from envprobe.frameworks.sb3 import FRAMEWORK, classes, models, settings
from envprobe.model import paths
from envprobe.model.paths import Site
from envprobe.model.trace import Setting
from envprobe.recording import callers, imports, session
from envprobe.source_analysis import data_flow, references
from envprobe.targets import takeover
from envprobe.targets.source import EnvSource

if TYPE_CHECKING:
    from stable_baselines3.common.base_class import BaseAlgorithm

_TRAINING_METHODS = ("learn", "collect_rollouts")
# What a script reads of a teacher or an opponent. None of them leads to `learn`.
_CONSULTED_ATTRIBUTES = (
    *("predict", "policy", "actor", "critic", "q_net", "device", "get_env", "set_parameters"),
    *("observation_space", "action_space"),
)
# A saved model has the weights or the other values that follow from these.
_FIXED_BY_FILE = ("policy", "policy_kwargs", "use_sde", "n_delta", "zero_policy")
_FIXED_BY_FILE_OFF_POLICY = ("n_steps", "ent_coef")


@dataclass(frozen=True)
class _Callers:
    """The code that is making a model."""

    constructors: list[FrameType]  # of the user's subclasses, innermost first
    maker: FrameType  # the one that called the class

    @property
    def is_load(self) -> bool:
        """True inside SB3's `load`, which replaces the arguments with the file's values."""
        package = self.maker.f_globals.get("__name__", "").partition(".")[0]
        return self.maker.f_code.co_name == "load" and package in FRAMEWORK.script_imports

    @property
    def is_by_user(self) -> bool:
        """True if the user's own code calls the class, or its `load`."""
        frame = self.maker.f_back if self.is_load else self.maker
        return frame is not None and paths.is_user_file(frame.f_code.co_filename)


def hook_constructor(cls: type) -> None:
    """Watch a library's constructor. The user's own is left alone, unless an override needs it."""
    if "__init__" not in vars(cls):
        return
    if classes.is_librarys(cls):
        imports.replace(cls, "__init__", _construct)
    elif inspect.isfunction(constructor := vars(cls)["__init__"]):
        keys = classes.defaults_of(cls)
        if any(override.path[0] in keys for override in settings.given_overrides(keys)):
            cls.__init__ = HookedFunction(constructor, _construct_subclass)  # type: ignore[misc]


def set_up(
    set_up_model: Original, model: BaseAlgorithm, /, *args: object, **kwargs: object
) -> object:
    """`load` calls `_setup_model` once it has put the file's values on the model."""
    if hooking.caller_of_hook().f_code.co_name == "load" and models.record_of(model).is_loaded:
        _note_and_override_loaded_values(model)
    return set_up_model(model, *args, **kwargs)


def is_env_wanted(model: object) -> bool:
    """True if the job wants the model's env for another trainer, or for the probes."""
    algorithm = type(model)
    names = [algorithm.__name__, classes.library_base(algorithm).__name__]
    return takeover.is_wanted(FRAMEWORK.name, names)


def hand_over(model: object, env: object) -> NoReturn:
    """Stop the script, and give its env to the trainer or the probes that the job asks for."""
    current = session.require()
    source = EnvSource(env) if isinstance(env, str) else takeover.source_like(env)
    if current.job.algo in FRAMEWORK.algorithms:  # --algo alone keeps the script's framework
        current.update_job(framework=current.job.framework or FRAMEWORK.name)
    raise takeover.Takeover(source, type(model).__name__)


def _construct_subclass(
    init: Original, model: object, /, *args: object, **kwargs: object
) -> object:
    call = hooking.bind(init, model, *args, **kwargs)
    if call is None:
        return init(model, *args, **kwargs)
    _override_arguments(model, call, _find_callers(model))
    return init(*call.args, **call.kwargs)


def _construct(init: Original, model: object, /, *args: object, **kwargs: object) -> object:
    record = models.record_of(model)
    call = None if record.is_constructed else hooking.bind(init, model, *args, **kwargs)
    if call is None:
        return init(model, *args, **kwargs)
    found = _find_callers(model)
    record.is_constructed, record.is_loaded = True, found.is_load
    record.takes_overrides = _takes_overrides(model, found)
    env = call.arguments.get("env")
    if env is not None and is_env_wanted(model) and not _does_another_model_train(model, found):
        hand_over(model, env)
    if _may_train(model, found):
        session.require().trainer_created()
    _override_arguments(model, call, found)
    if not found.is_load:
        _note_arguments(record, call, found)
        _note_subclass_arguments(model, call, found)
    init(*call.args, **call.kwargs)
    if not found.is_load:
        record.attributes = settings.attributes(model, record.settings)
    return None


def _find_callers(model: object) -> _Callers:
    constructors = []
    for frame in callers.frames_from(sys._getframe()):
        if paths.is_own_file(frame.f_code.co_filename):
            last_frame = frame
        elif frame.f_code.co_name == "__init__" and callers.self_of(frame) is model:
            constructors.append(frame)
        else:
            return _Callers(constructors, frame)
    return _Callers(constructors, last_frame)


def _may_train(model: object, found: _Callers) -> bool:
    """False for a model that a hand-written loop may only consult, so that the loop is followed."""
    if session.require().has_trainer or not found.is_by_user:
        return True
    return _has_training_call() and not _is_only_consulted(model, found)


def _has_training_call() -> bool:
    return references.count_method_references(*_TRAINING_METHODS) > 0


def _is_only_consulted(model: object, found: _Callers) -> bool:
    """True if the source shows that this model never learns, whatever else does."""
    site, makers = callers.user_site(found.maker), (type(model).__name__, "load")
    return found.is_by_user and data_flow.is_used_only_for(site, makers, _CONSULTED_ATTRIBUTES)


def _does_another_model_train(model: object, found: _Callers) -> bool:
    """True if the source calls `learn`, but not on this model's variable. Its `learn` will tell."""
    if not found.is_by_user or not _has_training_call():
        return False
    site, makers = callers.user_site(found.maker), (type(model).__name__, "load")
    uses = data_flow.find_result_uses(site, makers)
    return uses is not None and uses.isdisjoint(_TRAINING_METHODS)


def _takes_overrides(model: object, found: _Callers) -> bool:
    if not settings.given_overrides() or is_env_wanted(model):
        return False
    return not _is_only_consulted(model, found)


def _override_arguments(model: object, call: BoundArguments, found: _Callers) -> None:
    if not _takes_overrides(model, found):
        return
    record, parameters = models.record_of(model), call.signature.parameters
    for override in settings.given_overrides(record.settings):
        key = override.path[0]
        if key not in parameters or key not in record.settings:
            continue
        if found.is_load and key != "device":  # the file's values will replace all others
            continue
        if key == "seed" and (session.require().in_iteration or not _may_train(model, found)):
            continue  # it would reseed whatever trains
        default = parameters[key].default
        call.arguments[key] = settings.overridden(override, call.arguments.get(key), default)
        record.overrides[key] = override
        record.settings[key].value = plain(call.arguments[key])


def _note_arguments(record: models.ModelRecord, call: BoundArguments, found: _Callers) -> None:
    """Note the arguments of the library's constructor."""
    site = callers.user_site([*found.constructors, found.maker][0])
    for key, parameter in call.signature.parameters.items():
        if key not in record.settings:
            continue
        default = None if parameter.default is parameter.empty else parameter.default
        value = call.arguments.get(key, default)
        # Every script has to name a policy, so that says nothing about its choices.
        if key in call.arguments and key != "policy" and site.file:
            record.settings[key] = saved_settings.from_script(value, default, site)
        else:
            record.settings[key] = Setting(plain(value), plain(default))


def _note_subclass_arguments(model: object, call: BoundArguments, found: _Callers) -> None:
    """Note the subclasses' own arguments, and follow the others to the line that gives them."""
    record = models.record_of(model)
    defaults = classes.all_defaults(type(model))
    for frame, caller in zip(
        found.constructors, [*found.constructors[1:], found.maker], strict=False
    ):
        site = callers.user_site(caller)
        for key, value in _arguments_of(frame).items():
            if key not in defaults or key == "policy":
                continue
            if key in call.signature.parameters and record.settings[key].value != plain(value):
                continue  # the subclass gave SB3 another value
            record.settings[key] = _passed_setting(value, defaults[key], site)


def _arguments_of(frame: FrameType) -> dict[str, object]:
    """The running function's named arguments, and those still in its `**kwargs`."""
    names, _, keywords, values = inspect.getargvalues(frame)
    others = values.get(keywords or "")
    named = {name: values[name] for name in names if name in values}
    return {**others, **named} if isinstance(others, dict) else named


def _passed_setting(value: object, default: object, site: Site) -> Setting:
    """A running function does not show which arguments were given, so their values must tell."""
    if plain(value) == plain(default) or site.file is None:
        return Setting(plain(value), plain(default))
    return saved_settings.from_script(value, default, site)


def _note_and_override_loaded_values(model: BaseAlgorithm) -> None:
    record = models.record_of(model)
    record.settings |= models.changed_settings(model, callers.user_site(sys._getframe()))
    defaults = classes.all_defaults(type(model))
    for override in settings.given_overrides(defaults):
        key = override.path[0]
        if key in defaults and record.takes_overrides and _can_set_on_loaded(model, key):
            value = settings.overridden(override, vars(model)[key], defaults[key])
            setattr(model, key, value)
            record.overrides[key] = override
            record.settings[key].value = plain(value)
    record.attributes |= settings.attributes(model, defaults)


def _can_set_on_loaded(model: BaseAlgorithm, key: str) -> bool:
    """The device was an argument. The seed waits for `learn`, or an opponent would reseed all."""
    if key in ("device", "seed", *_FIXED_BY_FILE) or key not in vars(model):
        return False
    return not ("train_freq" in vars(model) and key in _FIXED_BY_FILE_OFF_POLICY)

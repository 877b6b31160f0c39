"""Finds the iterations of a loop that no known trainer runs."""

from __future__ import annotations

import sys
from dataclasses import dataclass, field
from types import FrameType, ModuleType
from typing import Literal

from envprobe.frameworks import overrides
from envprobe.frameworks.loop import arguments, inference, statements
from envprobe.frameworks.loop.facts import LoopFacts
from envprobe.frameworks.loop.statements import Statement
from envprobe.frameworks.loop.variables import Variable
from envprobe.model import paths
from envprobe.model.trace import LOOP, Setting, Trainer
from envprobe.recording import callers, session, tracked_batches
from envprobe.runfolder import layout
from envprobe.source_analysis import references
from envprobe.targets import takeover

# What ends an iteration: a call of envprobe.mark_iteration, or a torch or optax optimizer's step.
IterationEnd = Literal["mark", "optimizer"]


@dataclass
class _StepSite:
    """Where the loop steps its env, and what kind of env that is."""

    statements: list[Statement]
    envs: int = 1
    lazy_reset: bool = False
    num_envs_variable: Variable | None = None


@dataclass
class _LoopState:
    step_site: _StepSite | None = None
    ends_at: IterationEnd | None = None  # None until the first mark or optimizer step
    setup_update_sites: set[paths.Site] = field(default_factory=set)


_state = _LoopState()


def on_first_step(env: object, frame: FrameType | None) -> None:
    """Note the code around the first step of an env, if the script makes that step itself."""
    current = session.require()
    if current.has_trainer or not takeover.script_is_running():
        return
    takeover.on_loop_step(env)
    if current.job.predict and not takeover.script_trains_itself():
        current.refuse(
            "--predict needs a trainer that envprobe has a law for, and this script runs its "
            "own loop. Trace it without --predict."
        )
    if _state.ends_at is None and _is_better_step_site(env, frame):
        _state.step_site = _step_site(env, frame)
        _announce()


def hook_optimizers(module: ModuleType) -> None:
    """Have every torch optimizer's step end an iteration."""
    module.register_optimizer_step_post_hook(after_optimizer_step)


def end_iteration(cause: IterationEnd, frame: FrameType | None) -> None:
    """End an iteration and begin the next, unless no env has stepped since the last one ended."""
    current = session.require()
    if not _has_stepped(current):
        current.sync_from_nodes()
    if current.has_trainer or not _has_stepped(current):
        return
    _choose_what_ends_iterations(cause)
    if cause != _state.ends_at:
        return
    if frame is not None and current.iteration >= current.job.iterations:
        takeover.after_script()  # the run stops here, so no known trainer can follow
    if current.iteration == 1:
        # Under envprobe.wrap, no law is inferred.
        _announce(update_frame=frame if current.supervised else None)
    current.end_iteration()
    current.begin_iteration()


def after_optimizer_step(*_: object) -> None:
    """End an iteration, unless marks do that."""
    _after_update(sys._getframe())


def after_compiled_step() -> None:
    """The same from inside a compiled program, whose loops the stack does not show."""
    _after_update(None)


def get_setup_update_sites() -> set[paths.Site]:
    """Return the outermost user line of each optimizer step that preceded the first env step."""
    return _state.setup_update_sites


def _after_update(frame: FrameType | None) -> None:
    current = session.require()
    layout.beat(current.control)  # under any trainer, an update is progress
    if not current.phase:
        *_, outermost_site = paths.Site(), *callers.user_sites(frame)
        _state.setup_update_sites.add(outermost_site)
    if _state.ends_at != "mark":
        end_iteration("optimizer", frame)


def _is_better_step_site(env: object, frame: FrameType | None) -> bool:
    """An env that was stepped before the loop, as a test, gives way to the loop's own."""
    known = _state.step_site
    if known is None:
        return True
    is_batched = tracked_batches.family_of(env).is_batched
    if not known.statements:
        return is_batched or (frame is not None and paths.is_user_file(frame.f_code.co_filename))
    return is_batched and known.envs == 1 and bool(statements.around(frame))


def _step_site(env: object, frame: FrameType | None) -> _StepSite:
    site = _StepSite(statements.around(frame))
    family = tracked_batches.family_of(env)
    if family.is_batched:
        site.envs = family.lanes(env)
        site.lazy_reset = family.autoreset(env) == "next_step"
        site.num_envs_variable = statements.num_envs_variable(frame, site.envs)
    return site


def _has_stepped(current: session.Session) -> bool:
    """True if an env has stepped in the current iteration."""
    return current.phase > 0 and current.phases.has_stepped


def _choose_what_ends_iterations(cause: IterationEnd) -> None:
    """Marks take precedence over optimizer steps."""
    if _state.ends_at in ("mark", cause):
        return
    _state.ends_at = "mark" if cause == "mark" or _script_has_marks() else "optimizer"
    _announce()  # so that the report says what ends an iteration, even if no mark is reached


def _script_has_marks() -> bool:
    """Read from the source, since the run may have to stop before it reaches a mark."""
    return bool(references.find_references(["envprobe"], "mark_iteration"))


def _announce(update_frame: FrameType | None = None) -> None:
    """Announce the loop. With the frame of its update, its shape is inferred too."""
    trainer = Trainer(LOOP, None, dict(arguments.SEEN.settings))
    if _state.ends_at is not None:
        trainer.iteration_bound = _state.ends_at
    if site := _state.step_site:
        facts = LoopFacts(site.envs, site.lazy_reset)
        if update_frame is not None:
            _add_shape(facts, trainer.settings, site, update_frame)
        trainer.facts = facts.to_saved()
    overrides.announce(trainer)


def _add_shape(
    facts: LoopFacts, settings: dict[str, Setting], site: _StepSite, update_frame: FrameType
) -> None:
    inferred = inference.infer(site.statements, statements.around(update_frame))
    if inferred is None:
        return
    facts.shape = inferred.shape
    if variable := site.num_envs_variable:
        inferred.shape.envs_key = variable.key
        inferred.settings[variable.key] = variable.setting
    for key, setting in inferred.settings.items():
        facts.flags[key] = arguments.SEEN.flag_of_key.get(key)
        is_script_argument = key in settings and settings[key].value == setting.value
        if is_script_argument:
            facts.changeable.append(key)
        else:
            settings[key] = setting

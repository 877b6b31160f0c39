"""Hands what the recorder sees at the ends of episodes to the readers in this package."""

from __future__ import annotations

import ast
import itertools
import weakref
from types import FrameType

from envprobe import families
from envprobe.child.episodes import evaluation, final_info, info_logs, replaced_state, wrappers
from envprobe.child.episodes.guard import guarded
from envprobe.families.support import objects
from envprobe.families.support.results import Outcome, Start
from envprobe.frameworks import late_reads
from envprobe.model import messages, paths
from envprobe.model.words import listed
from envprobe.recording import callers, session, tracked_batches
from envprobe.recording.instances import TrackedEnv
from envprobe.source_analysis import syntax

_classes_read: weakref.WeakSet[type] = weakref.WeakSet()
_loops_read: set[paths.Site] = set()  # the lines that step in them


class Listener:
    """See recording.listeners.EndingListener."""

    @guarded
    def on_early_ending(self, env: object, instance: TrackedEnv, outcome: Outcome) -> None:
        """Read the info."""
        info_logs.read_last_step(env, instance, outcome)

    @guarded
    def on_evaluation_start(self, instance: TrackedEnv, start: Start) -> None:
        """Note the first observation."""
        evaluation.on_start(instance, start)

    @guarded
    def on_evaluation_ending(self, instance: TrackedEnv, outcome: Outcome) -> None:
        """Note the last observation."""
        evaluation.on_ending(instance, outcome)


@guarded
def on_first_step(env: object, frame: FrameType | None) -> None:
    """Look at a vector env's wrappers, or at the source of one of its slots."""
    family = tracked_batches.family_of(env)
    if not family.is_batched:
        if _is_stepped_by_vector_env(frame):
            _report_replaced_state(env)
        return
    if layers := _wrappers_around(env, frame):
        _report_vector_wrappers(layers)
        info_logs.follow_vector_wrapper(layers)


@guarded
def read_loop(env: object, frame: FrameType | None) -> None:
    """Read the user's loop, if it is one that steps this vector env."""
    caller = next(itertools.dropwhile(_forwards_step, callers.frames_from(frame)), None)
    if caller is None or not paths.is_user_file(caller.f_code.co_filename):
        return
    site = paths.Site(caller.f_code.co_filename, caller.f_lineno)
    if site in _loops_read:
        return
    _loops_read.add(site)
    autoreset = tracked_batches.family_of(env).autoreset(env)
    if autoreset == "same_step":
        late_reads.report_in_loop(env, caller)
    elif autoreset == "next_step" and objects.class_name(type(env))[0] == "gymnasium":
        final_info.report_in_loop(site)


def _forwards_step(frame: FrameType) -> bool:
    """Return whether `frame` is a wrapper's step method, or returns the result of its call."""
    code = frame.f_code
    if code.co_name.startswith("step") and objects.has_step(callers.self_of(frame)):
        return True
    if not paths.is_user_file(code.co_filename):
        return False
    match syntax.find_enclosing_nodes(paths.Site(code.co_filename, frame.f_lineno))[-1]:
        case ast.Return(ast.Call()):
            return True
    return False


def _wrappers_around(batch: object, frame: FrameType | None) -> list[object]:
    """Outermost first. The recorder does not watch them, so only the stack shows them."""
    frames = callers.frames_from(frame)
    owners = [callers.self_of(each) for each in frames if each.f_code.co_name.startswith("step")]
    for owner in filter(objects.has_step, reversed(owners)):
        layers = objects.layers_of(owner)
        for depth, layer in enumerate(layers):
            if layer is batch:
                return layers[:depth]
    return []


def _report_vector_wrappers(layers: list[object]) -> None:
    current = session.require()
    current.send(messages.VectorWrappersSeen([type(each).__name__ for each in layers]))
    # VecNormalize may be there for the observations alone.
    active = [each for each in layers if objects.stored_attribute(each, "norm_reward") is not False]
    if names := [each.name for each in wrappers.describe(active) if "rewards" in each.traits]:
        current.add_note(
            f"Returns are the envs' own. The learner gets its rewards through {listed(names)}."
        )


def _is_stepped_by_vector_env(frame: FrameType | None) -> bool:
    workers = {name for family in families.FAMILIES for name in family.worker_functions}
    return any(
        caller.f_code.co_name in workers
        or (
            caller.f_code.co_name.startswith("step")
            and families.of_class(type(callers.self_of(caller))).is_batched
        )
        for caller in callers.frames_from(frame)
    )


def _report_replaced_state(env: object) -> None:
    """Of the env itself, and of the user's own wrappers."""
    *outer, root = map(type, objects.layers_of(env))
    for cls in (root, *(each for each in outer if objects.definition_site(each).is_users)):
        if cls not in _classes_read:
            _classes_read.add(cls)
            session.require().send(messages.StateReplaced(sorted(replaced_state.names_in(cls))))

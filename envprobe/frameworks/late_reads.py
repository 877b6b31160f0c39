"""Reports what the user's code reads of a vector env at the end of an episode.

Its callers know that the step which ended the episode has reset the env as well.
"""

from __future__ import annotations

import ast
from collections.abc import Iterable
from types import FrameType, FunctionType

from envprobe.families.support import objects
from envprobe.model import messages
from envprobe.model.episode_notes import LateRead
from envprobe.model.paths import Site
from envprobe.recording import callers, session
from envprobe.source_analysis import episode_ends, names, syntax
from envprobe.source_analysis.value_roles import Role, TrainerApi, ValueRoles


def report_in_loop(vector_env: object, frame: FrameType) -> None:
    """Report the reads in and after the loop in which `frame` steps `vector_env`."""
    site = Site(frame.f_code.co_filename, frame.f_lineno)
    enclosing, loops = syntax.find_enclosing_nodes(site), syntax.find_enclosing_loops(site)
    if not loops:
        return
    roles = ValueRoles(
        enclosing[0],
        names.get_namespace(frame),
        _list_envs(vector_env),
        known_roles=_get_running_step_roles(enclosing[-1]),
    )
    parent = enclosing[enclosing.index(loops[-1]) - 1]
    statements = [
        *episode_ends.find_statements_after_loop(loops[-1], parent, roles),
        *episode_ends.find_end_statements([loops[-1]], roles),
    ]
    _report_reads(statements, roles, site.file)


def report_in_callback(
    vector_env: object, callback: object, method: FunctionType, trainer_api: TrainerApi
) -> None:
    """Report the reads in `method` of `callback`, which runs after each step of `vector_env`."""
    definition = syntax.get_definition(method)
    receiver = dict.fromkeys(syntax.list_parameters(definition)[:1], callback)
    roles = ValueRoles(
        definition, method.__globals__ | receiver, _list_envs(vector_env), trainer_api
    )
    statements = episode_ends.find_end_statements(getattr(definition, "body", []), roles)
    _report_reads(statements, roles, method.__code__.co_filename)


def report_call(
    vector_env: object, attribute: str, frame: FrameType, trainer_api: TrainerApi | None
) -> None:
    """Report the running read of `attribute` on `vector_env`, if only a done flag leads to it."""
    frames = list(callers.user_frames(frame))
    caller: tuple[ast.AST, ValueRoles] | None = None
    for user_frame in reversed(frames):
        site = Site(user_frame.f_code.co_filename, user_frame.f_lineno)
        enclosing = syntax.find_enclosing_nodes(site)
        scope = enclosing[0]
        roles = ValueRoles(
            scope,
            names.get_namespace(user_frame),
            _list_envs(vector_env),
            trainer_api,
            known_roles=episode_ends.get_parameter_roles(scope, *caller) if caller else None,
        )
        statements = episode_ends.find_end_statements(getattr(scope, "body", []), roles)
        if any(syntax.contains_site(statement, site) for statement in statements):
            read = LateRead(attribute, *callers.user_site(frame))
            session.require().send(messages.StateRead(read))
            return
        caller = (enclosing[-1], roles)


def _get_running_step_roles(statement: ast.AST) -> dict[str, Role]:
    """Give the call that `statement` unpacks the role of a step, whatever its receiver is."""
    match statement:
        case ast.Assign([ast.Tuple()], ast.Call() as call):
            return {ast.unparse(call): Role.STEP_RESULT}
    return {}


def _list_envs(vector_env: object) -> list[object]:
    """Return the layers of `vector_env`, and those of its sub-environments in this process."""
    layers = objects.layers_of(vector_env)
    sub_envs = objects.stored_attribute(layers[-1], "envs")
    if type(sub_envs) is not list:
        return layers
    return [*layers, sub_envs, *(layer for env in sub_envs for layer in objects.layers_of(env))]


def _report_reads(statements: Iterable[ast.stmt], roles: ValueRoles, file: str | None) -> None:
    for attribute, line in episode_ends.find_env_reads(statements, roles):
        session.require().send(messages.StateRead(LateRead(attribute, file, line)))

"""Infers which expressions hold a given vector env, its done flags or its infos."""

from __future__ import annotations

import ast
import enum
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from envprobe.families.support import objects
from envprobe.source_analysis import names, syntax


class Role(enum.Enum):
    """What a value is, with respect to one vector env."""

    ENV = enum.auto()  # the vector env, a wrapper, a sub-environment or a list of them
    STEP_RESULT = enum.auto()
    DONE_FLAG = enum.auto()  # one flag or an array of them; true only at the end of an episode
    DONE_INDICES = enum.auto()  # the indices of the sub-environments whose episode has ended
    INFO = enum.auto()
    TRAINER_LOCALS = enum.auto()  # a trainer's dict of its own variables


@dataclass(frozen=True)
class TrainerApi:
    """The roles of the names in a trainer's callback API."""

    attributes: Mapping[str, Role] = field(default_factory=dict)
    local_variables: Mapping[str, Role] = field(default_factory=dict)  # keys of TRAINER_LOCALS


# The keys that Gymnasium and its relatives put into an info only at the end of an episode.
_END_INFO_KEYS = (
    *("episode", "final_info", "final_obs", "final_observation"),
    *("terminal_observation", "TimeLimit.truncated"),
)
_INNER_ENV_ATTRIBUTES = ("envs", "env", "venv", "unwrapped")
# The functions and methods of Python, NumPy and torch that preserve the truth of their operand.
_CONVERSIONS = (
    *("any", "all", "bool", "int", "float", "list", "tuple", "sum", "max", "count_nonzero"),
    *("logical_or", "logical_and", "array", "asarray", "tensor", "Tensor", "as_tensor"),
    *("from_numpy", "numpy", "cpu", "to", "item", "tolist", "astype", "copy", "flatten", "squeeze"),
)
_INDEX_FUNCTIONS = ("where", "nonzero", "flatnonzero", "argwhere")
_DONE_FLAG_INDICES = (2, 3)  # in the result of `step`
_INFO_INDICES = (-1, 4)


class ValueRoles:
    """The roles of the expressions in one function or module."""

    def __init__(
        self,
        scope: ast.AST,
        namespace: names.Namespace,
        envs: Sequence[object],
        trainer_api: TrainerApi | None = None,
        known_roles: Mapping[str, Role] | None = None,
    ) -> None:
        """Analyze `scope`, whose variables have the values in `namespace`.

        `envs` holds the vector env, its wrappers and its sub-environments. `known_roles` gives
        the roles of parameters or calls by their unparsed expression.
        """
        self._namespace, self._envs = namespace, envs
        self._trainer_api = trainer_api or TrainerApi()
        self._roles = dict(known_roles or {})
        for node in syntax.walk_scope(scope):
            match node:
                case ast.Assign(targets, value):
                    for target in targets:
                        self._bind_value(target, value)
                case ast.AnnAssign(target, value=ast.expr() as value) | ast.NamedExpr(
                    target, value
                ):
                    self._bind_value(target, value)
                case ast.For(target, iterable):
                    self._bind_element(target, iterable)

    def bind_role(self, target: ast.expr, role: Role | None) -> None:
        """Record that the assignment target `target` receives a value of `role`."""
        match target:
            case ast.Tuple([_, _, *flags, info]) if role is Role.STEP_RESULT:
                for flag in flags:
                    self.bind_role(flag, Role.DONE_FLAG)
                self.bind_role(info, Role.INFO)
            case ast.Name() | ast.Attribute() if role is not None:
                self._roles[ast.unparse(target)] = role

    def get_role(self, node: ast.expr) -> Role | None:
        """Return the role of the value of `node`, or None if it has none."""
        if role := self._roles.get(ast.unparse(node)):
            return role
        if self._is_env(names.resolve_value(node, self._namespace)):
            return Role.ENV
        match node:
            case ast.Attribute(value=owner, attr=name):
                is_inner_env = name in _INNER_ENV_ATTRIBUTES and self.get_role(owner) is Role.ENV
                return Role.ENV if is_inner_env else self._trainer_api.attributes.get(name)
            case ast.Subscript(owner, key) | ast.Call(ast.Attribute(owner, "get"), [key, *_]):
                return self._get_item_role(self.get_role(owner), key)
            case ast.Call():
                return self._get_call_role(node)
            case ast.NamedExpr(value=value) | ast.Await(value):
                return self.get_role(value)
            case ast.ListComp() | ast.GeneratorExp():
                return self._get_comprehension_role(node)
        return Role.DONE_FLAG if self._is_flag_operation(node) else None

    def is_done_flag(self, node: ast.expr) -> bool:
        """Return whether `node` is true only at the end of an episode."""
        return self.get_role(node) is Role.DONE_FLAG

    def _is_env(self, value: object) -> bool:
        """Return whether `value` is one of the envs, or a wrapper around one."""
        layers = objects.layers_of(value) if objects.has_step(value) else [value]
        return any(layer is env for layer in layers for env in self._envs)

    def _bind_value(self, target: ast.expr, value: ast.expr) -> None:
        if isinstance(target, ast.Tuple) and isinstance(value, ast.Tuple):
            for element, element_value in zip(target.elts, value.elts, strict=False):
                self._bind_value(element, element_value)
        else:
            self.bind_role(target, self.get_role(value))

    def _bind_element(self, target: ast.expr, iterable: ast.expr) -> None:
        match target, iterable:
            case ast.Tuple([_, element]), ast.Call(ast.Name("enumerate"), [inner, *_]):
                self._bind_element(element, inner)
            case ast.Tuple(elements), ast.Call(ast.Name("zip"), iterables):
                for element, inner in zip(elements, iterables, strict=False):
                    self._bind_element(element, inner)
            case _:
                self.bind_role(target, self.get_role(iterable))

    def _get_item_role(self, owner: Role | None, key: ast.expr) -> Role | None:
        try:
            literal = ast.literal_eval(key)
        except ValueError:
            literal = None
        if owner is Role.STEP_RESULT:
            if literal in _DONE_FLAG_INDICES or ast.unparse(key) == "2:4":
                return Role.DONE_FLAG
            return Role.INFO if literal in _INFO_INDICES else None
        if owner is Role.TRAINER_LOCALS:
            return self._trainer_api.local_variables.get(str(literal))
        if owner is Role.INFO and isinstance(literal, str):
            # Gymnasium's vector envs store the mask of a key under "_" + key.
            return Role.DONE_FLAG if literal.removeprefix("_") in _END_INFO_KEYS else None
        return owner

    def _get_call_role(self, call: ast.Call) -> Role | None:
        name = syntax.get_last_name(call.func)
        operands = call.args[:2]
        if isinstance(call.func, ast.Attribute):
            receiver = call.func.value
            if name in ("step", "step_wait"):
                return Role.STEP_RESULT if self.get_role(receiver) is Role.ENV else None
            if role := self._trainer_api.attributes.get(call.func.attr):
                return role
            operands.append(receiver)
        if name in _CONVERSIONS and any(map(self.is_done_flag, operands)):
            return Role.DONE_FLAG
        if name in _INDEX_FUNCTIONS and any(map(self.is_done_flag, operands)):
            return Role.DONE_INDICES
        return None

    def _get_comprehension_role(self, node: ast.ListComp | ast.GeneratorExp) -> Role | None:
        for generator in node.generators:
            self._bind_element(generator.target, generator.iter)
        if any(self.is_done_flag(test) for generator in node.generators for test in generator.ifs):
            return Role.DONE_INDICES
        return self.get_role(node.elt)

    def _is_flag_operation(self, node: ast.expr) -> bool:
        match node:
            case ast.BoolOp(ast.Or(), operands):
                return all(map(self.is_done_flag, operands))
            case ast.BoolOp(ast.And(), operands):
                return any(map(self.is_done_flag, operands))
            case ast.BinOp(left, ast.BitOr() | ast.Add(), right):
                return self.is_done_flag(left) and self.is_done_flag(right)
            case ast.BinOp(left, ast.BitAnd(), right):
                return self.is_done_flag(left) or self.is_done_flag(right)
            case ast.Compare(key, [ast.In()], [ast.Call(ast.Attribute(owner, "keys")) | owner]):
                is_info = self.get_role(owner) is Role.INFO
                return is_info and self._get_item_role(Role.INFO, key) is Role.DONE_FLAG
            case ast.Compare(flag, [ast.Eq() | ast.Is()], [ast.Constant(1)]) | ast.Compare(
                flag, [ast.Gt() | ast.NotEq() | ast.IsNot()], [ast.Constant(0 | None)]
            ):
                return self.is_done_flag(flag)
        return False

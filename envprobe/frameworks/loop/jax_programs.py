"""Sees the runs of an update that JAX has compiled, whose Python code runs only once.

Each operation of a JAX program keeps the stack that made it, which shows the programs that hold an
update. Those are kept off JAX's C++ dispatch, so that each of their runs passes through Python.
The user's jitted functions are not changed. This needs private names of JAX.

A program that also steps its env may hold many iterations, so each of its updates calls back.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from types import CodeType
from typing import Any, Literal, TypeAlias

from envprobe.frameworks.by_identity import ByIdentity
from envprobe.frameworks.hooking import Original
from envprobe.recording import functional, imports, session

Jaxpr: TypeAlias = Any
# Whether a run of a program makes an update. It is "maybe" under `lax.cond` or `lax.switch`.
Updates: TypeAlias = Literal["never", "maybe", "always"]

_CONDITIONAL_NOTE = (
    "A jitted function makes its optax update under a condition, such as lax.cond, which envprobe "
    "cannot see. Each call of that function ends an iteration, whether it updated or not."
)


class ProgramWatch:
    """Calls `on_update` after each run of the function whose code is `marker`.

    From inside a running program, it calls `on_inner_update` instead.
    """

    def __init__(
        self, marker: CodeType, on_update: Callable[[], None], on_inner_update: Callable[[], None]
    ) -> None:
        self._marker = marker
        self._on_update, self._on_inner_update = on_update, on_inner_update
        self._was_traced = False  # until then no program can hold an update
        self._has_noted_condition = False
        self._known: ByIdentity[Updates] = ByIdentity()  # jaxprs, lowerings and executables
        self._jax = sys.modules["jax"]
        self._is_tracing = sys.modules["jax._src.core"].unsafe_am_i_under_a_jit
        self._subjaxprs = sys.modules["jax._src.core"].jaxprs_in_params
        dispatch = sys.modules["jax._src.pjit"]
        imports.replace(dispatch, "_get_fastpath_data", self._get_fast_path)
        imports.replace(dispatch, "_pjit_call_impl_python", self._run)
        stages = self._jax.stages
        imports.replace(stages.Traced, "lower", self._lower)
        imports.replace(stages.Lowered, "compile", self._compile)
        imports.replace(stages.Compiled, "__call__", self._run_compiled)

    def function_called(self) -> None:
        """The marked function has returned. It has either made an update or been traced."""
        if self._is_tracing():
            self._was_traced = True
            functional.call_among_steps(self._on_inner_update)
        else:
            self._after_run("always")

    def _run(self, run: Callable[..., Any], /, *args: object, **kwargs: Any) -> object:
        updates = self._prepare(kwargs["jaxpr"].jaxpr)
        result = run(*args, **kwargs)
        if updates != "never":
            self._known[result[1]] = updates  # the executable
            self._after_run(updates)
        return result

    def _get_fast_path(
        self, get: Original, executable: object, /, *args: object, **kwargs: object
    ) -> object:
        if self._known.get(executable) and not session.require().has_trainer:
            return None
        return get(executable, *args, **kwargs)

    def _lower(self, lower: Callable[..., Any], traced: Any, /, *args: Any, **kwargs: Any) -> Any:
        updates = self._prepare(traced.jaxpr.jaxpr)
        lowered = lower(traced, *args, **kwargs)
        if self._was_traced:
            # Not by `lowered` itself, which pmap makes anew.
            self._known[lowered._lowering] = updates
        return lowered

    def _compile(self, make: Original, lowered: Any, /, *args: object, **kwargs: object) -> object:
        compiled = make(lowered, *args, **kwargs)
        if self._was_traced:
            self._known[compiled] = self._known.get(lowered._lowering) or "never"
        return compiled

    def _run_compiled(
        self, run: Original, compiled: object, /, *args: object, **kwargs: object
    ) -> object:
        result = run(compiled, *args, **kwargs)
        updates = self._known.get(compiled)
        if updates and updates != "never":
            self._after_run(updates)
        return result

    def _after_run(self, updates: Updates) -> None:
        current = session.require()
        if not current.has_trainer:
            if updates == "maybe" and not self._has_noted_condition:
                self._has_noted_condition = True
                current.add_note(_CONDITIONAL_NOTE)
            self._jax.effects_barrier()  # a jitted env's steps are recorded by callbacks
        self._on_update()

    def _prepare(self, jaxpr: Jaxpr) -> Updates:
        """For a whole program: the updates that it leaves to be reported after its run."""
        updates = self._updates_in(jaxpr)
        return "never" if updates == "never" or functional.enable_calls_in(jaxpr) else updates

    def _updates_in(self, jaxpr: Jaxpr) -> Updates:
        if not self._was_traced:
            return "never"
        updates = self._known.get(jaxpr)
        if updates is None:
            updates = self._search(jaxpr)
            self._known[jaxpr] = updates
        return updates

    def _search(self, jaxpr: Jaxpr) -> Updates:
        found: Updates = "never"
        for equation in reversed(jaxpr.eqns):  # an update comes late
            stack = equation.source_info.traceback
            if stack is not None and any(code is self._marker for code in stack.raw_frames()[0]):
                return "always"
            inner = {self._updates_in(each) for each in self._subjaxprs(equation.params)}
            is_skippable = equation.primitive.name == "cond" and inner != {"always"}
            if "always" in inner and not is_skippable:
                return "always"
            if inner - {"never"}:
                found = "maybe"
        return found

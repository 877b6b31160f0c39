"""Gives each mean and spread of a batch the value that it had in the baseline.

Else, where advantages or returns are standardised, one changed reward would move every row.
What a script reads of its loss is kept too, since a replay's priorities would do the same.
"""

from __future__ import annotations

import copy
import functools
import sys
import types
from collections import Counter
from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np

from envprobe.child.audit.envs import Envs
from envprobe.child.audit.networks import Networks
from envprobe.model import paths
from envprobe.recording import callers, imports

Key = tuple[str, int, int]  # the file and the line of a call, and how many it has made before

_NAMES = ("mean", "std", "var")
_NUMPY_MODULES = ("numpy._core._methods", "numpy.core._methods")  # from and before NumPy 2


class Statistics:
    """Records the results in the baseline, and returns them in the other reruns."""

    def __init__(
        self, results: dict[Key, Any], is_baseline: bool, envs: Envs, networks: Networks
    ) -> None:
        self._results, self._is_baseline = results, is_baseline
        self._envs, self._networks = envs, networks
        self._calls: Counter[tuple[str, int]] = Counter()

    def install(self) -> None:
        """If NumPy's private functions move, the audit finds that rows depend on each other."""
        imports.after_import("torch", self._hook_torch)
        module = next(filter(None, map(sys.modules.get, _NUMPY_MODULES)), None)
        for name in _NAMES:
            if function := getattr(module, f"_{name}", None):
                _put_around(function, self._of_array)

    def _hook_torch(self, torch: ModuleType) -> None:
        for name in _NAMES:
            imports.replace(torch, name, self._of_tensor)
            imports.replace(torch.Tensor, name, self._of_tensor)
        for name in ("numpy", "item", "tolist"):
            imports.replace(torch.Tensor, name, self._read_tensor)

    def _read_tensor(self, read: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        result = read(*args, **kwargs)
        return self._fixed(result) if self._networks.is_after_backward else result

    def _of_array(self, compute: Callable[..., Any], values: Any, *args: Any, **kwargs: Any) -> Any:
        result = compute(values, *args, **kwargs)
        is_over_samples = (args[0] if args else kwargs.get("axis")) == 0
        is_of_whole = np.size(result) == 1 and np.size(values) > 1
        return self._fixed(result) if is_over_samples or is_of_whole else result

    def _of_tensor(self, compute: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        result = compute(*args, **kwargs)
        is_of_whole = args and result.numel() == 1 and args[0].numel() > 1
        return self._fixed(result) if is_of_whole and not result.requires_grad else result

    def _fixed(self, result: Any) -> Any:
        if self._envs.is_in_call:
            return result
        caller = next(filter(_is_outside_numpy, callers.frames_from(sys._getframe())))
        line = caller.f_code.co_filename, caller.f_lineno
        key = (*line, self._calls[line])
        self._calls[line] += 1
        if self._is_baseline:
            self._results[key] = copy.deepcopy(result)
            return result
        earlier = self._results.get(key, result)
        return earlier if np.shape(earlier) == np.shape(result) else result


def _is_outside_numpy(frame: types.FrameType) -> bool:
    is_numpy = frame.f_globals.get("__name__", "").startswith("numpy.")
    return not is_numpy and not paths.is_own_file(frame.f_code.co_filename)


def _put_around(function: types.FunctionType, hook: Callable[..., object]) -> None:
    """NumPy's C code holds on to the function itself, so its code is exchanged."""
    original = types.FunctionType(
        function.__code__, function.__globals__, argdefs=function.__defaults__
    )
    original.__kwdefaults__ = function.__kwdefaults__
    function.__code__ = _forward.__code__
    function.__defaults__ = None
    function.__kwdefaults__ = {"hook": functools.partial(hook, original)}


def _forward(*args: object, hook: Callable[..., object], **kwargs: object) -> object:
    return hook(*args, **kwargs)

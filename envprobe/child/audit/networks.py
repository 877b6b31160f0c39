"""Watches the first layers of torch networks: what each row holds, and the gradient that it gets.

The weights never change, so a row's gradient follows only from the data that its loss uses.
"""

from __future__ import annotations

import functools
import sys
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from types import ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np

from envprobe.child.audit.envs import Envs
from envprobe.child.audit.observations import some_columns
from envprobe.model.audit import LayerCall, Recording, Trial
from envprobe.model.paths import Site
from envprobe.recording import callers, imports

if TYPE_CHECKING:
    from torch import Tensor, nn

_NUMBERS_OF_GRADIENT = 6


@dataclass
class _Module:
    module: nn.Module  # held, so that no other gets its id
    number: int
    is_layer: bool  # it has weights of its own, and no parts
    sample_dimensions: int  # of one row of its input
    shapes: str


class Networks:
    """Hooks every call of a torch module, and every optimizer."""

    def __init__(
        self, trial: Trial, recording: Recording, envs: Envs, after_update: Callable[[], None]
    ) -> None:
        self._trial, self._recording, self._envs = trial, recording, envs
        self._after_update = after_update
        self._modules: dict[int, _Module] = {}
        self._network: _Module | None = None  # the outermost module of the call in progress
        self._widths: set[int] = set()  # of the outputs of its layers so far
        self._trained: Counter[int] = Counter()  # rows, by layer
        self._steps_at_backward: int | None = None

    @property
    def is_after_backward(self) -> bool:
        """True from a backward pass until the next call of a network or step of an env."""
        return self._steps_at_backward == self._envs.steps

    @property
    def trained_rows(self) -> int:
        """How many rows have got a gradient, in the layer that has most."""
        return max(self._trained.values(), default=0)

    def install(self, torch: ModuleType) -> None:
        """Also take away what would hide a dependence, or make one row depend on the others."""
        torch.set_num_threads(1)
        imports.replace(torch.nn.Module, "__call__", self._call)
        imports.after_import("torch.optim.optimizer", self._hook_optimizers)
        functional = torch.nn.functional
        imports.replace(functional, "batch_norm", _with_fixed_statistics)
        imports.replace(functional, "smooth_l1_loss", _as_squared_error)
        imports.replace(functional, "huber_loss", _as_squared_error)

    def _hook_optimizers(self, module: ModuleType) -> None:
        module.register_optimizer_step_pre_hook(self._drop_gradients)

    def _drop_gradients(self, optimizer: Any, *_: object) -> None:
        for group in optimizer.param_groups:
            for weights in group["params"]:
                if weights.grad is not None:
                    weights.grad.zero_()
        self._recording.updates += 1
        self._after_update()

    def _call(self, call: Callable[..., Any], module: nn.Module, *args: Any, **kwargs: Any) -> Any:
        if self._envs.is_in_call:
            return call(module, *args, **kwargs)
        known = self._modules.get(id(module)) or self._add(module)
        self._steps_at_backward = None
        is_outermost = self._network is None
        if is_outermost:
            self._network, self._widths = known, set()
        try:
            output = call(module, *args, **kwargs)
            return self._after_layer(known, args[0], output) if known.is_layer and args else output
        finally:
            if is_outermost:
                self._network = None

    def _add(self, module: nn.Module) -> _Module:
        from torch import nn

        if isinstance(module, (nn.RNNBase, nn.RNNCellBase, nn.MultiheadAttention)):
            self._recording.has_memory = True
        is_layer = any(True for _ in module.parameters(recurse=False))
        is_layer &= all(name == "parametrizations" for name, _ in module.named_children())
        dimensions = 1
        if isinstance(module, nn.Embedding):
            dimensions = 0
        elif isinstance(module, (nn.Conv1d, nn.Conv2d, nn.Conv3d)):
            dimensions = 1 + len(module.kernel_size)
        lazy = nn.parameter.UninitializedParameter
        shapes = [tuple(each.shape) for each in module.parameters() if not isinstance(each, lazy)]
        known = _Module(module, len(self._modules), is_layer, dimensions, str(shapes))
        self._modules[id(module)] = known
        return known

    def _after_layer(self, layer: _Module, given: Any, output: Any) -> Any:
        import torch

        if not (torch.is_tensor(given) and torch.is_tensor(output) and output.numel()):
            return output
        sample_shape = given.shape[given.dim() - layer.sample_dimensions :]
        count = given.numel() // sample_shape.numel()
        is_inner = given.requires_grad or sample_shape.numel() in self._widths
        self._widths.add(output.numel() // count)
        if is_inner:
            return output

        assert self._network is not None
        networks = self._recording.networks.setdefault(layer.number, set())
        networks.add(f"{layer.shapes} in {self._network.shapes}")
        rows = given.detach().reshape(count, -1)
        inputs = np.array(rows[:, some_columns(rows.shape[1])].float().cpu().numpy())
        site = callers.user_site(sys._getframe()) if self._trial.replay is None else Site()
        call = LayerCall(layer.number, inputs, self._recording.updates, site)
        shifted = self._trial.shifted_rows.get(len(self._recording.calls))
        self._recording.calls.append(call)
        if self._trial.shifts_estimates and not output.requires_grad:
            shifted = list(range(count))
        if shifted and max(shifted) < count:
            output = _shifted(output, count, shifted)
        if output.requires_grad:
            output = output.clone()  # the hook would be lost if a view were changed in place
            output.register_hook(functools.partial(self._note_gradient, call))
        return output

    def _note_gradient(self, call: LayerCall, gradient: Tensor) -> None:
        self._steps_at_backward = None  # the next line is no reading of the script's
        rows = gradient.detach().reshape(len(call.inputs), -1).float().cpu().numpy()
        # Not `@`, whose sums may depend on the other rows' alignment in memory.
        numbers = np.einsum("rw,wn->rn", rows, _directions(rows.shape[1]))
        if call.gradients is None:
            self._trained[call.layer] += len(rows)
            call.gradients = numbers
        else:
            call.gradients = call.gradients + numbers
        self._steps_at_backward = self._envs.steps


@functools.cache
def _directions(width: int) -> np.ndarray:
    generator = np.random.Generator(np.random.PCG64(0))
    return generator.standard_normal((width, _NUMBERS_OF_GRADIENT), np.float32)


def _shifted(output: Tensor, count: int, rows: list[int]) -> Tensor:
    """The network then values these rows otherwise, though nothing else sees another input."""
    shift = np.zeros((count, output.numel() // count), np.float32)
    values = output.detach().reshape(count, -1)[rows].float().cpu().numpy()
    sizes = np.maximum(np.abs(values).max(1, keepdims=True), 1)
    shift[rows] = sizes * _directions(shift.shape[1])[:, 0]
    return output + output.new_tensor(shift).reshape(output.shape)


def _with_fixed_statistics(
    normalise: Callable[..., Tensor],
    given: Tensor,
    mean: Tensor | None,
    variance: Tensor | None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    *_: object,
    **__: object,
) -> Tensor:
    """BatchNorm, with its initial statistics in place of those of the batch."""
    if mean is None or variance is None:
        mean, variance = given.new_zeros(given.shape[1]), given.new_ones(given.shape[1])
    return normalise(given, mean, variance, weight, bias, False)


def _as_squared_error(
    _: object, given: Tensor, target: Tensor, *__: object, reduction: str = "mean", **___: object
) -> Tensor:
    """Far from its target, Huber's loss has the same gradient whatever the target is."""
    errors = (given - target) ** 2 / 2
    return errors if reduction == "none" else getattr(errors, reduction)()

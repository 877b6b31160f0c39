"""Turns TorchRL's specs into Gymnasium's spaces, and values between the two libraries."""

from __future__ import annotations

import math
import sys
from typing import Any, TypeAlias

from envprobe.families.support import objects
from envprobe.families.support.results import Value
from envprobe.families.support.spaces import Space

Spec: TypeAlias = Any
# A class comes before any that it inherits from.
_KINDS = (
    *("Composite", "MultiOneHot", "OneHot", "Binary"),
    *("MultiCategorical", "Categorical", "Bounded", "Unbounded"),
)


def observation_space(spec: Spec) -> Space | None:
    """The space of the values as the env returns them. A part that has none is left out."""
    from gymnasium import spaces

    if _kind_of(spec) == "Composite":
        parts = ((key, observation_space(part)) for key, part in spec.items())
        return spaces.Dict([(key, part) for key, part in parts if part is not None])
    if not _has_space(spec):
        return None
    kind = _kind_of(spec)
    if kind == "Bounded":
        return _box(spec, _to_numpy(spec.space.low), _to_numpy(spec.space.high))
    if kind == "Categorical" and spec.space.n > 0:
        return _box(spec, 0, spec.space.n - 1)
    if kind in ("OneHot", "MultiOneHot", "Binary"):
        return _box(spec, 0, 1)
    return _box(spec)


def observation(spec: Spec, data: Value) -> dict[str, Value]:
    """Those entries of a TensorDict that `observation_space` describes, as NumPy arrays."""
    found = {}
    for key, part in spec.items():
        value = data.get(key, None)
        if value is None:
            continue
        if _kind_of(part) == "Composite":
            found[key] = observation(part, value)
        elif _has_space(part):
            found[key] = _to_numpy(value)
    return found


def action_space(spec: Spec) -> Space | None:
    """The space to choose actions from. A one-hot action is chosen by its index."""
    import numpy as np
    from gymnasium import spaces

    kind = _kind_of(spec)
    if kind == "Composite":
        parts: dict[str, Space] = {key: action_space(part) for key, part in spec.items()}
        is_whole = parts and all(part is not None for part in parts.values())
        return spaces.Dict(list(parts.items())) if is_whole else None
    if not _has_space(spec):
        return None
    if kind in ("OneHot", "Categorical"):
        shape = spec.shape[:-1] if kind == "OneHot" else spec.shape
        if math.prod(shape) == 1:
            return spaces.Discrete(spec.space.n)
        return spaces.MultiDiscrete(np.full(shape, spec.space.n))
    if kind == "MultiCategorical":
        return spaces.MultiDiscrete(np.broadcast_to(_to_numpy(spec.nvec), spec.shape).copy())
    if kind == "MultiOneHot":
        return spaces.MultiDiscrete(list(spec.nvec)) if len(spec.shape) == 1 else None
    if kind == "Binary":
        return spaces.MultiBinary(list(spec.shape))
    return observation_space(spec)


def action(spec: Spec, choice: Value) -> Value:
    """A choice from `action_space`, as the tensor or the TensorDict that the spec describes."""
    kind, torch = _kind_of(spec), sys.modules["torch"]
    if kind == "Composite":
        return spec.zero().update({key: action(part, choice[key]) for key, part in spec.items()})
    value = torch.tensor(choice, device=spec.device)
    if kind in ("OneHot", "MultiOneHot"):
        value = spec.encode(value)
    return value.to(spec.dtype).reshape(spec.shape)


def action_mask(spec: Spec) -> Value:
    """The legal choices of a single discrete action, if the env has masked any."""
    mask = getattr(spec, "mask", None) if _kind_of(spec) in ("OneHot", "Categorical") else None
    return None if mask is None or mask.numel() != spec.space.n else _to_numpy(mask).reshape(-1)


def _kind_of(spec: Spec) -> str | None:
    return _kind_of_class(type(spec))


@objects.per_class
def _kind_of_class(cls: type) -> str | None:
    names = [name for _, name in objects.base_names(cls)]
    if "StackedComposite" in names:  # its parts may differ in their keys and shapes
        return None
    return next((kind for kind in _KINDS if kind in names), None)


def _has_space(spec: Spec) -> bool:
    """False for text and other objects, and for a shape that varies."""
    return _kind_of(spec) is not None and all(size >= 0 for size in spec.shape)


def _to_numpy(tensor: Value) -> Value:
    if not hasattr(tensor, "detach"):
        return tensor
    tensor = tensor.detach().cpu()
    return (tensor.float() if str(tensor.dtype) == "torch.bfloat16" else tensor).numpy()


def _box(spec: Spec, low: Value = None, high: Value = None) -> Space:
    import numpy as np
    from gymnasium import spaces

    dtype = _to_numpy(sys.modules["torch"].empty(0, dtype=spec.dtype)).dtype
    if dtype.kind == "b":
        low, high = False, True
    elif low is None and dtype.kind in "iu":
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    elif low is None:
        low, high = -math.inf, math.inf
    shape = tuple(spec.shape)
    return spaces.Box(np.full(shape, low, dtype), np.full(shape, high, dtype), shape, dtype.type)

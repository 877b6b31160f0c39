"""Action masks: in the observation, in the info, or from an `action_masks` method."""

from __future__ import annotations

from envprobe.families.support import objects
from envprobe.families.support.objects import Env
from envprobe.families.support.results import Value
from envprobe.families.support.spaces import Space


def find_in(observation: object, info: object) -> Value | None:
    """The "action_mask" of the observation, or else of the info."""
    for holder in (observation, info):
        if isinstance(holder, dict) and "action_mask" in holder:
            return holder["action_mask"]
    return None


def layer_with_method(env: object) -> Env | None:
    """The env or its root, whichever has an `action_masks` method."""
    layers = (env, objects.root_of(env))
    return next((layer for layer in layers if hasattr(type(layer), "action_masks")), None)


def sample_legal(space: Space, mask: Value | None) -> Value:
    """A random action. The mask is obeyed if it fits a Discrete space."""
    import numpy as np

    if mask is None or type(space).__name__ != "Discrete" or np.shape(mask) != (space.n,):
        return space.sample()
    return space.sample((np.asarray(mask) != 0).astype(np.int8))

"""Offers the observations of a batched env to the rules that hold for batches."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from envprobe.child.inspector import nan_markers
from envprobe.child.inspector.facts import CallFacts, Observed
from envprobe.child.inspector.inspector import NUMBERS_PER_CALL, Budget, as_sampled, report_finding
from envprobe.families.support import arrays, objects
from envprobe.families.support.results import Value
from envprobe.families.support.spaces import Space
from envprobe.recording.calls import Call
from envprobe.rules import catalog
from envprobe.rules.support import call_tree, contents, space_kinds

_RULE_CLASSES = [type(rule) for rule in catalog.RULES.values() if rule.judges_batches]
_LEAST_COST_PER_CALL = 5  # since it shows many lanes at once


class BatchInspector:
    """Looks at each call's observations for values that are not finite, or out of bounds."""

    def __init__(self, number: int, budget: Budget, is_sampling: bool = False) -> None:
        self._number, self._budget, self._is_sampling = number, budget, is_sampling
        self._rules = [rule_class() for rule_class in _RULE_CLASSES]

    def before(self, call: Call) -> None:
        """Nothing is needed."""

    def cancel(self) -> None:
        """Nothing is to be undone."""

    def after(self, call: Call) -> bool:
        """Judge a call that has returned. Returns False to end the inspection."""
        space = objects.own_attribute(objects.root_of(call.env), "single_observation_space")
        parts = list(_parts(call_tree.observation_of(call), space, "obs"))
        if any(arrays.is_on_device(part.value) for part in parts):
            return False  # reading it would make the step wait for the GPU
        parts = [part._replace(value=arrays.as_array(part.value)) for part in parts]
        facts = CallFacts(call.instance.family, is_probe=False, step=0)
        facts.doubtful_observations = [each for part in parts if (each := _doubtful(call, part))]
        for rule in self._rules[:]:
            if fault := next(iter(rule.on_call(call, facts)), None):
                fault = fault.during(self._number)
                report_finding(as_sampled(fault) if self._is_sampling else fault)
                self._rules.remove(rule)
        numbers = sum(part.value.size for part in parts)
        self._budget.calls -= _LEAST_COST_PER_CALL + numbers // NUMBERS_PER_CALL
        return self._budget.calls > 0


def _parts(value: Value, space: Space | None, path: str) -> Iterator[Observed]:
    """Each array in an observation, with the space of one of its rows if that is known."""
    inner_spaces = getattr(space, "spaces", None)
    if isinstance(value, Mapping):
        for key, part in value.items():
            inner = inner_spaces.get(key) if isinstance(inner_spaces, Mapping) else None
            yield from _parts(part, inner, f"{path}[{key!r}]")
    elif isinstance(value, (list, tuple)):
        for index, part in enumerate(value):
            yield from _parts(part, None, f"{path}[{index}]")
    elif hasattr(value, "dtype"):
        yield Observed(path, value, space, None)


def _doubtful(call: Call, part: Observed) -> Observed | None:
    """The array if it is not finite, or else its first row that is outside its Box."""
    path, array, space, _ = part
    if non_finite := contents.first_non_finite(nan_markers.clear_markers(call, array), path):
        return Observed(path, array, None, non_finite)
    if space is None or space_kinds.kind_of(space) != "Box" or array.shape[1:] != space.shape:
        return None
    is_outside = (array < space.low) | (array > space.high)
    if not is_outside.any():
        return None
    row = contents.first_index(is_outside)[0]
    return Observed(f"{path}[{row}]", array[row], space, None)

"""Short texts that stand for the user's objects in evidence, which cannot hold the objects."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from envprobe.families.support import objects
from envprobe.model import flags
from envprobe.rules.support import contents

_LONGEST_VALUE = 60
_LONGEST_ERROR = 160
_MOST_ELEMENTS = 4  # of an array or a dict
_MOST_ITEMS = 5  # of a list


def show(value: object) -> str:
    """The start of a value, the same in every run."""
    text = _show_unshortened(value)
    return text if len(text) <= _LONGEST_VALUE else text[: _LONGEST_VALUE - len("...")] + "..."


def phrase_for(value: object) -> str:
    """A phrase such as "the int 3" or "an array of shape (2,)"."""
    if isinstance(value, np.ndarray):
        return f"an array of shape {value.shape}"
    if value is None:
        return "None"
    return f"the {type(value).__name__} {show(value)}"


def error_text(error: BaseException) -> str:
    """An exception's type and the first line of its message."""
    first_line = next(iter(str(error).strip().splitlines()), "")
    return f"{type(error).__name__}: {first_line[:_LONGEST_ERROR]}".rstrip(": .")


def flag_name(ending: int) -> str:
    """The done flag that is set, or "terminated" if both are."""
    return "terminated" if ending & flags.TERMINATED else "truncated"


def layer_name(env: object) -> str:
    """The class of an env or wrapper. A library's comes with its package, as "gym's TimeLimit"."""
    package, name = objects.class_name(type(env))
    is_users = objects.definition_site(type(env)).is_users or package == "__main__"
    return name if is_users else f"{package}'s {name}"


def _show_unshortened(value: object) -> str:
    if isinstance(value, np.ndarray) and value.dtype.kind in contents.NUMERIC_DTYPE_KINDS:
        items = [f"{item:.4g}" for item in value.ravel()[:_MOST_ELEMENTS].tolist()]
        if value.size > _MOST_ELEMENTS:
            items.append("...")
        return f"[{', '.join(items)}]"
    if isinstance(value, (float, np.floating)):
        return f"{value:.4g}"
    if isinstance(value, np.generic):
        return str(value)
    if isinstance(value, Mapping):
        items = [f"{key}: {show(value[key])}" for key in list(value)[:_MOST_ELEMENTS]]
        return "{" + ", ".join(items) + "}"
    if isinstance(value, contents.SEQUENCES):
        return f"[{', '.join(map(show, list(value)[:_MOST_ITEMS]))}]"
    # Other reprs hold addresses, which differ between runs.
    return repr(value) if isinstance(value, contents.SCALARS) else f"<{type(value).__name__}>"

"""What the audit assumes of NumPy's private functions."""

import sys

import numpy as np
import pytest

from envprobe.child.audit import statistics


@pytest.mark.parametrize("name", statistics._NAMES)
def test_an_arrays_method_calls_the_function_that_is_hooked(name):
    module = next(filter(None, map(sys.modules.get, statistics._NUMPY_MODULES)))
    called = []
    sys.setprofile(lambda frame, event, argument: called.append(frame.f_code))
    try:
        getattr(np.arange(3.0), name)()
    finally:
        sys.setprofile(None)
    assert getattr(module, f"_{name}").__code__ in called

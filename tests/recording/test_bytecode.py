"""The code around a function changes nothing about how it is called."""

import inspect
import marshal
import types

from hypothesis import given
from hypothesis import strategies as st

from envprobe.recording import bytecode
from envprobe.recording.watch import Watch, take_off

# Some are names that the recorder's own code uses.
NAMES = ["action", "seed", "_watch", "_call", "_original", "rest", "more", "positional1", "id"]


@st.composite
def functions(draw):
    """A function of any signature, which returns its arguments and a variable of its closure."""
    names = draw(st.lists(st.sampled_from(NAMES), unique=True, max_size=5))
    cuts = st.integers(0, len(names))
    only, named = sorted([draw(cuts), draw(cuts)])
    parameters = ["self", *(f"{name}={at}" for at, name in enumerate(names))]
    if draw(st.booleans()):
        parameters.insert(1 + named, "*args")
        names = [*names, "args"]
    elif named < len(names):
        parameters.insert(1 + named, "*")
    if only:
        parameters.insert(1 + only, "/")
    if draw(st.booleans()):
        parameters.append("**kwargs")
        names = [*names, "kwargs"]
    source = f"""
def make(outer):
    def step({", ".join(parameters)}):
        return [{", ".join(["self", "outer", *names])}]
    return step
"""
    scope = {}
    exec(source, scope)
    return scope["make"]("closure")


def outcome(function, args, kwargs):
    try:
        return function("env", *args, **kwargs)
    except TypeError as error:
        return str(error)


class Calls(list):
    def begin(self, watch, original, env, args, kwargs, frame):
        self.append(env)
        return self

    def returned(self, result):
        self.append(result)


@given(
    functions(),
    st.lists(st.integers(), max_size=4),
    st.dictionaries(st.sampled_from(NAMES), st.integers(), max_size=3),
)
def test_any_call_gives_the_same_result_or_the_same_error(function, args, kwargs):
    code, signature = function.__code__, inspect.signature(function)
    expected, calls = outcome(function, args, kwargs), Calls()
    Watch(0, object, calls.begin).put_around(function)
    assert outcome(function, args, kwargs) == expected
    assert calls == ([] if isinstance(expected, str) else ["env", expected])
    assert inspect.signature(function) == signature
    take_off(function)
    assert function.__code__ is code


def test_code_that_was_copied_out_of_the_process_still_runs():
    def step(self, action):
        return action + 1

    calls = Calls()
    Watch(0, object, calls.begin).put_around(step)
    saved = marshal.dumps(step.__code__)
    take_off(step)  # which frees the code, and with it the watch
    loaded = marshal.loads(saved)
    assert bytecode.is_around_method(loaded) and bytecode.watch_in(loaded) is None
    assert (types.FunctionType(loaded, {})(None, 1), calls) == (2, [])

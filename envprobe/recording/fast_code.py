"""The code that goes around `step` and `reset` of single envs.

Every line of `_step` is paid for on every step. Thread-local storage alone would cost a third of
it, so a counted call only marks the process as busy. A call that finds it busy takes the slow path,
which looks at the stack to tell a nested call from another thread's. The calls of an inner env that
has been seen there before are only passed on: see `entries.INNER`.

Other tasks run during an async call, so that one tells by its context where it is.

bytecode.py explains the fields in braces.
"""

from __future__ import annotations

import functools
import itertools
import textwrap
from typing import NamedTuple

from envprobe.families.support.results import ending_of
from envprobe.families.support.shortcuts import InlineStep
from envprobe.model import flags
from envprobe.recording.free_threading import IS_FREE_THREADED
from envprobe.recording.watch import SLOW_PATH
from envprobe.runfolder import layout

# The bits for a record's head, by the two done flags. A flag with several values is no key.
ENDINGS = {
    pair: ending_of(*pair) << layout.FLAGS_SHIFT
    for pair in itertools.product((False, True), (False, True))
}

_OPEN_ENTRY = """
_original = _entry.original
if _original is None:
    {define}
"""

_PASS_ON = """
if _entry.outer_calls.active:  # another layer of the same instance, or an env inside it
    return {wait}_original({all})
_calls = _entry.calls
"""

# Only one thread at a time may find the process idle. With a GIL, no thread switch occurs between
# the test and the store. Without one, the test itself increments `busy`, so it must come last.
_IS_BUSY = "not _process.busy.increment_if_zero()" if IS_FREE_THREADED else "_process.busy"
_SET_BUSY = "" if IS_FREE_THREADED else "_process.busy = 1"

_RUN = f"""
{_SET_BUSY}
_calls.active = True
try:
    _result = {{wait}}_original({{all}})
except:
    _calls.write_raised()
    raise
finally:
    _calls.active = False
    _process.busy -= 1
"""

_PASS_ON_ASYNC = """
_calls = _entry.calls
if _calls.active and _watch.call.get() is _calls.awaited:
    return await _original({all})
"""

_AWAIT = """
_outer = _watch.call.get()
_awaited = _calls.awaited = _watch.Awaited()
_awaited.calls = _calls
_watch.call.set(_awaited)
_calls.active = True
_process.busy += 1
try:
    _result = await _original({all})
except:
    _calls.write_interrupted(_outer)
    raise
finally:
    _calls.active = False
    _calls.awaited = None
    _process.busy -= 1
_watch.call.set(_outer)
"""


def _at(depth: int, code: str) -> str:
    return textwrap.indent(code, "    " * depth)


def _synchronize(code: str) -> str:
    """Return `code`, which writes one record, under the log's lock if the build has no GIL."""
    return f"\nwith _log.lock:{_at(1, code)}" if IS_FREE_THREADED else code


# The code that writes a step raises if that does not fit, before it has changed what counts.
def _write_for_agents(rewards: str, detail: str, head: str) -> str:
    """As `agent_returns.add` does. In a game of turns, most rewards are zero."""
    return _synchronize(f"""
_rewards = {rewards}.items()
_slot = _window.last = _window.last + 1
_window.details[_slot] = {detail}
_returns = _calls.agent_returns
_total = 0.0
for _agent, _reward in _rewards:
    if _reward.__class__ not in _watch.python_numbers:
        _reward = _watch.total_of(_reward)
    if _agent not in _returns:
        _returns[_agent] = 0.0
    if _reward:
        _total += _reward
        _returns[_agent] += _reward
_window.rewards[_slot] = _total
_window.heads[_slot] = {head}
""")


_WRITE_REWARD = """
if _reward.__class__ not in _watch.number_types:
    _reward = _watch.total_of(_reward)
""" + _synchronize("""
_slot = _window.last = _window.last + 1
_window.rewards[_slot] = _reward
_window.heads[_slot] = _head
""")

_WRITE_TWO_FLAGS = f"""
_, _reward, _terminated, _truncated, _ = _result
_head = _calls.head
if _terminated or _truncated:
    if _calls.shows_endings:
        return _calls.write_step({{env}}, _result)
    _head |= _watch.endings[_terminated, _truncated]
_window = _log.window
{_WRITE_REWARD}
return _result
"""

_WRITE_BY_SHORTCUT = f"""
_quick = _shortcut({{env}}, _result)
if _quick is None:
    return _calls.write_step({{env}}, _result)
_reward, _agents, _ending = _quick
_head = _calls.head
if _ending:
    if _calls.shows_endings:
        return _calls.write_step({{env}}, _result)
    _head |= _ending << {layout.FLAGS_SHIFT}
_window = _log.window
if not _agents:
    {_at(1, _WRITE_REWARD)}
    return _result
{_write_for_agents("_reward", "_agents", "_head")}
if _ending:
    _watch.write_agent_returns(_calls.instance)
return _result
"""


def _write_inline(step: InlineStep) -> str:
    return f"""
if {step.test}:
    _window = _log.window
    {_at(1, _write_for_agents(step.rewards, step.detail, "_calls.head"))}
    return _result
"""


class _Way(NamedTuple):
    """The parts in which the code around a method that awaits differs from any other's."""

    pass_on: str
    is_inside: str  # true inside any env's call
    run: str


_PLAIN = _Way(_PASS_ON, _IS_BUSY, _RUN)
_ASYNC = _Way(
    _PASS_ON_ASYNC,
    "_calls.active or _watch.call.get() or _watch.candidate.get() or _watch.muted.get()",
    _AWAIT,
)


@functools.cache
def source(kind: int, is_async: bool, inline: InlineStep | None = None) -> str:
    """The code around a `step` or a `reset`: the fast path, and the slow one for other calls."""
    way = _ASYNC if is_async else _PLAIN
    return _step(way, inline) if kind == flags.STEP else _reset(way)


# Each test that fails leaves at once, since a jump over much code takes a further instruction.
def _step(way: _Way, inline: InlineStep | None) -> str:
    return f"""
_entry = _watch.latest.next
_env = _entry.reference
if _env() is not {{env}}:
    _entry = _watch.by_id.get(_watch.id({{env}})) or _watch.on_unknown_env({{env}})
    _watch.latest.next = _entry
_watch.latest = _entry
{_OPEN_ENTRY}
{way.pass_on}
_process = _watch.process
_shortcut = _entry.shortcut
if _shortcut is None or {way.is_inside}:
    {_at(1, SLOW_PATH)}
{way.run}
try:
    _log = _watch.log
    if _log.phase_words[{layout.PHASE}] != _calls.phase:
        return _calls.write_step({{env}}, _result)
    {_at(1, _write_inline(inline) if inline else "")}
    if not _shortcut:
        {_at(2, _WRITE_TWO_FLAGS)}
    {_at(1, _WRITE_BY_SHORTCUT)}
except _watch.Exception:  # the window is used up, or the result has changed its form
    pass
return _calls.write_step({{env}}, _result)
"""


def _reset(way: _Way) -> str:
    """A reset with a seed takes the slow path."""
    return f"""
_entry = _watch.by_id.get(_watch.id({{env}})) or _watch.no_entry
{_OPEN_ENTRY}
{way.pass_on}
_process = _watch.process
if {{seed}} is not None or _entry.shortcut is None or {way.is_inside}:
    {_at(1, SLOW_PATH)}
{way.run}
_calls.write_reset({{env}}, _result)
return _result
"""

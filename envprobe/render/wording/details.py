"""What a maintainer would ask for next: the settings, the envs and the first events, as lines."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from envprobe.analysis.first_events import first_events
from envprobe.model import flags
from envprobe.model.first_events import CallGroup, FirstEvents, RepeatedCall
from envprobe.model.summary import Summary
from envprobe.model.trace import Run, Setting, Trace
from envprobe.model.words import place, plural
from envprobe.render import escape
from envprobe.render.wording import phrases

_MOST_SETTINGS = 500
_MOST_ENV_TYPES = 8
_LONGEST_VALUE = 300
_ENDINGS = {
    flags.TERMINATED: "terminated",
    flags.TRUNCATED: "truncated",
    flags.DONE: "terminated and truncated",
}
_INNER_CALLS = {
    flags.RESET: "inner reset",
    flags.STEP: "inner step",
    flags.RESET | flags.STEP: "inner reset and step",
}


def changed_settings(run: Run) -> Iterator[str]:
    """A line for each setting that the user moved from its default."""
    changed = [
        (key, setting)
        for key, setting in run.trainer.settings.items()
        if setting.by_user and (setting.unknown or setting.value != setting.default)
    ]
    for key, setting in changed[:_MOST_SETTINGS]:
        assignment = escape.one_line(f"{key} = {_value(setting.value)}")
        yield f"{assignment}  # {_setting_comment(setting)}"
    if len(changed) > _MOST_SETTINGS:
        yield f"({len(changed) - _MOST_SETTINGS} more)"


def vector_wrappers(run: Run) -> list[str]:
    """A line on the wrappers around its vector envs, if it has any."""
    names = " > ".join(run.vector_wrappers or ())
    return [f"around the vector env: {names}"] if names else []


def env_types(run: Run) -> Iterator[str]:
    """The wrappers and spaces of each kind of env, the commonest first."""
    instances = Counter(instance.env_type for instance in run.instances)
    for index, count in instances.most_common(_MOST_ENV_TYPES):
        env = run.env_types[index]
        facts = phrases.present(env.family, env.autoreset, place(env.file, env.line))
        yield f"{plural(count, 'instance')} ({', '.join(facts)})"
        yield f"  outermost first:   {' > '.join(env.layers)}"
        yield f"  observation space: {env.observation_space or 'none'}"
        yield f"  action space:      {env.action_space or 'none'}"
    if len(instances) > _MOST_ENV_TYPES:
        yield f"({len(instances) - _MOST_ENV_TYPES} more kinds)"


def first_calls(summary: Summary, trace: Trace) -> Iterator[str]:
    """The first calls on the first instance that trained, and on the first that a finding names."""
    for index in _instances_to_show(summary):
        yield phrases.instance_name(summary.instances[index])
        yield from _event_lines(first_events(trace, index))


def _value(value: object) -> str:
    return escape.clipped(phrases.setting_value(value), _LONGEST_VALUE)


def _setting_comment(setting: Setting) -> str:
    remark = None
    if setting.unknown:
        remark = "unknown key"
    elif setting.default is not None:
        remark = f"default {_value(setting.default)}"
    return "; ".join(phrases.present(remark, place(setting.file, setting.line) or setting.source))


def _instances_to_show(summary: Summary) -> list[int]:
    instances = summary.instances
    if not instances:
        return []
    trained = (
        index for index, each in enumerate(instances) if each.episodes and not each.evaluation
    )
    first = next(trained, 0)
    for finding in summary.findings:
        if finding.instance is not None and 0 <= finding.instance < len(instances):
            return [first] if finding.instance == first else [first, finding.instance]
    return [first]


def _event_lines(events: FirstEvents) -> Iterator[str]:
    labels = [f"{_when(group)}:" for group in events.groups]
    width = max(map(len, labels), default=0)
    previous_label = None
    for label, group in zip(labels, events.groups, strict=True):
        calls = ", ".join(_call(each) for each in group.calls)
        if group.times > 1:
            calls += f", x{group.times}"
        shown_label = "" if label == previous_label else label
        yield f"  {shown_label:{width}} {calls}"
        previous_label = label
    if not events.is_whole:
        yield "  (and more)"


def _when(group: CallGroup) -> str:
    when = f"iteration {group.iteration}" if group.iteration else "setup"
    if group.phase_flags & flags.BETWEEN:
        when = f"after {when}"
    if group.phase_flags & flags.EVALUATION:
        when += ", evaluation"
    return when


def _call(call: RepeatedCall) -> str:
    noun = "reset" if call.flags & flags.RESET else "step"
    text = plural(call.times, noun) if call.times > 1 else noun
    if noun == "step" and call.flags & flags.DONE:
        text += f" {_ENDINGS[call.flags & flags.DONE]}"
    if remarks := "; ".join(_call_remarks(call)):
        text += f" ({remarks})"
    return text


def _call_remarks(call: RepeatedCall) -> Iterator[str]:
    if call.seed is not None:
        yield f"seed={call.seed}"
    if call.flags & flags.RESET and call.flags & flags.INFERRED:
        yield "inferred"
    if call.flags & flags.AFTER_EPISODE:
        yield "after the episode's end"
    if call.inner_flags:
        yield _INNER_CALLS[call.inner_flags]
    if call.flags & flags.RAISED:
        yield "raised"

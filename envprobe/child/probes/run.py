"""Runs the probes in order, in place of a trainer, within their time."""

from __future__ import annotations

import math
import os
import time
from collections.abc import Iterator

from envprobe import frameworks
from envprobe.child.inspector.inspector import Budget, Inspector
from envprobe.child.probes import (
    declarations,
    entropy,
    experiments,
    getters,
    leftovers,
    randomness,
    rollouts,
    step_counters,
)
from envprobe.child.probes.copies import (
    CannotProbe,
    CopyMaker,
    Deadline,
    EnvCopy,
    EnvFailed,
    OutOfTime,
    guarded,
)
from envprobe.child.probes.experiments import judge, making
from envprobe.child.probes.probe_results import Crash, OpenEpisode, ProbeResult, StepLimits
from envprobe.child.probes.replays import Replays
from envprobe.child.probes.trials import History
from envprobe.families.support import objects, players
from envprobe.families.support.results import Unreadable
from envprobe.frameworks import overrides
from envprobe.model import messages
from envprobe.model.errors import EnvprobeError
from envprobe.model.job import Job
from envprobe.model.probes import PROBES, Probe
from envprobe.model.trace import Trainer
from envprobe.model.words import plural
from envprobe.recording import session
from envprobe.recording.calls import THREAD
from envprobe.recording.listeners import LISTENERS
from envprobe.runfolder import layout
from envprobe.targets.source import EnvSource

_SHARE_OF_TIMEOUT = 1 / 3  # the rest is for imports, and for telling a hang
_ROLLOUT_SHARE = 0.4  # of the probes' time
_SEARCH_SHARE = 0.3  # at most, for the trials of used against fresh beyond its first
_OVERTIME = 3  # times the probes' time, for the least that a slow env gets
_PLAYTHROUGHS = 16  # about as many as the experiments after the rollouts come to
_MOST_PLAYTHROUGH_STEPS = 480
_MOST_STEPS_OF_BATCH = 120
_FEWEST_PLAYTHROUGH_STEPS = 8
_FEWEST_EPISODES_TO_JUDGE = 5
_FEWEST_STEPS_TO_JUDGE = 500
_FEWEST_HELD_STEPS = 100
_NOT_FOR_BATCHES: tuple[Probe, ...] = (
    "long rollouts",
    "held actions",
    "step counter",
    "unseeded copies",
)
_NOT_PLAYABLE = "The env could not be played on."
_NOT_REPEATABLE = "The env does not repeat itself with the same seed and actions."


def probe(source: EnvSource | None, job: Job) -> None:
    """Probe the env, or with no `source` the env of the job's Python config."""
    current = session.require()
    current.trainer_created()
    overrides.announce(Trainer(frameworks.DEFAULT.name))  # or it would pass for a script's loop
    current.send(messages.ProbesStarted())
    THREAD.muted = True
    LISTENERS.make_inspector = lambda instance: Inspector(None, Budget(calls=math.inf))
    maker = _copy_maker(source, job)
    try:
        copy = maker.make()
    except EnvFailed as failure:  # if the traced run fails alike, it shows the traceback
        experiments.leave_out(PROBES, f"The env was not probed: {failure}.")
        return
    if copy.family.is_batched:
        _Probes(maker, copy, job).run_on_batch()
    elif unusable := declarations.unusable_space(copy):
        judge(unusable)
        experiments.leave_out(PROBES, _NOT_PLAYABLE)
    elif copy.family.bases:
        _judge_reset_parameters(copy)
        _Probes(maker, copy, job).run()
    else:  # only its results show which API its reset has to follow
        _Probes(maker, copy, job).run()
        _judge_reset_parameters(copy)


def _judge_reset_parameters(copy: EnvCopy) -> None:
    with making("declarations"):
        judge(declarations.reset_parameters(copy))


def _copy_maker(source: EnvSource | None, job: Job) -> CopyMaker:
    settings = list(job.overrides)
    if job.python_config:
        framework = frameworks.for_python_config()
        assert framework.python_config is not None
        reader = framework.load(framework.python_config)
        source = source or reader.configured_env(job)
        settings = [*reader.overrides_from(job), *settings]
    assert source is not None
    env_idx = job.env_idx or 0
    asked = [each.value for each in settings if each.source == "--num-envs"]
    config = overrides.env_config_of(settings, source.config)
    return CopyMaker(source, config, env_idx, max([env_idx + 1, *asked]), Deadline())


def _seconds_for_probes(job: Job) -> tuple[float, float]:
    """What the probes plan for, and the most that they may take."""
    if job.timeout is None:
        planned = job.stall_seconds * _SHARE_OF_TIMEOUT
        return planned, _OVERTIME * planned
    # Slow imports must not bring a working env so near the limit that it seems to hang.
    started = os.path.getmtime(os.path.join(session.require().folder, layout.JOB_FILE))
    left = max(job.timeout - (time.time() - started), 0)
    return min(job.timeout * _SHARE_OF_TIMEOUT, left / 2), left * (1 - _SHARE_OF_TIMEOUT)


class _Probes:
    """The experiments that play the env.

    The rollouts get a share of the time, and show what the others can afford. Those come with the
    cheap and decisive ones first, and go on past the planned time, so that a slow env or a busy
    machine gets them too.
    """

    def __init__(self, maker: CopyMaker, copy: EnvCopy, job: Job) -> None:
        self._maker = maker
        self._copy = copy  # for the long rollouts
        self._layers = len(objects.layers_of(copy.env))
        self._seconds, most_seconds = _seconds_for_probes(job)
        self._started = time.monotonic()
        self._player = rollouts.RolloutPlayer(copy, _ROLLOUT_SHARE * self._seconds)
        self._steps = _FEWEST_PLAYTHROUGH_STEPS  # of a playthrough
        self._has_leftover = False
        maker.deadline.at = self._started + most_seconds

    def run(self) -> None:
        if not self._play_long_rollouts():
            experiments.leave_out(PROBES[PROBES.index("held actions") :], _NOT_PLAYABLE)
            return
        self._plan_steps(self._player.rollouts.steps, _MOST_PLAYTHROUGH_STEPS)
        with making("held actions"):
            self._play_held_actions()
        replays = self._replay()
        with making("first observation"):
            self._compare_with_getter()
        self._move_step_counters()
        with making("unseeded copies"):
            self._judge(lambda maker: [randomness.play_unseeded(maker, self._steps)])
        with making("used against fresh"):
            self._search_for_leftovers(replays)
        self._close_twice()
        with making("masked moves"):
            if replays.repeats_itself and not self._has_leftover:
                found = self._new_search(self._maker, replays).after_masked_moves()
                if found is not None:
                    judge(found)

    def run_on_batch(self) -> None:
        """The traced run judges its lanes' flags and observations."""
        experiments.leave_out(_NOT_FOR_BATCHES, "Only some of the probes can play a batched env.")
        experiments.leave_out(("declarations", "first observation", "masked moves"), None)
        is_playable = False
        with making("seeded replay"):
            History(0, 1, _FEWEST_PLAYTHROUGH_STEPS).play(self._copy)
            is_playable = True
        if not is_playable:
            unplayed: tuple[Probe, ...] = (
                "global generators",
                "interleaved copies",
                "used against fresh",
            )
            experiments.leave_out(unplayed, _NOT_PLAYABLE)
            return
        self._plan_steps(_FEWEST_PLAYTHROUGH_STEPS, _MOST_STEPS_OF_BATCH)
        replays = self._replay()
        with making("used against fresh"):
            self._search_for_leftovers(replays)

    def _judge(self, experiment: experiments.Experiment) -> None:
        experiments.judge_by_layer(experiment(self._maker), experiment, self._maker, self._copy)

    def _play_long_rollouts(self) -> bool:
        """Returns False if the env itself has kept them from their end."""
        is_playable = True
        with making("long rollouts"):
            try:
                rollouts.record_plain_objects(self._copy.env)
                entropy.fix(0)
                self._player.play_uniform()
            except (EnvFailed, EnvprobeError, Unreadable) as failure:
                is_playable = False
                if isinstance(failure, EnvFailed):
                    experiments.judge_crash(failure, self._copy)
                raise
            with experiments.judging_crash(self._copy):
                if rendering := declarations.render(self._copy):
                    judge(rendering)
            if (
                self._player.ran_out_of_time
                and self._player.rollouts.steps < _FEWEST_STEPS_TO_JUDGE
            ):
                raise OutOfTime
        return is_playable

    def _plan_steps(self, steps_so_far: int, most: int) -> None:
        seconds_per_step = (time.monotonic() - self._started) / max(steps_so_far, 1)
        affordable = (1 - _ROLLOUT_SHARE) * self._seconds / seconds_per_step / _PLAYTHROUGHS
        self._steps = int(min(max(affordable, _FEWEST_PLAYTHROUGH_STEPS), most))
        if self._player.ran_out_of_time or affordable < _FEWEST_PLAYTHROUGH_STEPS:
            session.require().send(messages.ProbesRanOutOfTime(seconds_per_step))

    def _play_held_actions(self) -> None:
        try:
            with self._maker.fresh() as other, experiments.judging_crash(other):
                rollouts.record_plain_objects(other.env)
                self._player.play_held(other)
        finally:
            self._judge_rollouts()
        if self._player.ran_out_of_time:
            session.require().add_note(
                f"For lack of time, the probes' rollouts had only {self._player.rollouts.steps} "
                f"random steps and {self._player.held_steps} with held actions."
            )
            if self._player.held_steps < _FEWEST_HELD_STEPS:
                raise OutOfTime

    def _judge_rollouts(self) -> None:
        played = self._player.rollouts

        def play_again(maker: CopyMaker) -> Iterator[ProbeResult]:
            with maker.fresh() as copy:
                seconds = _ROLLOUT_SHARE * self._seconds / self._layers
                yield rollouts.RolloutPlayer(copy, seconds).play_uninspected(played.steps)

        experiments.judge_by_layer([played], play_again, self._maker, self._copy)

    def _replay(self) -> Replays:
        replays = Replays(self._maker, self._steps)
        with making("seeded replay"):
            experiments.judge_by_layer(
                replays.seeded(),
                lambda maker: Replays(maker, self._steps).seeded(),
                self._maker,
                self._copy,
            )
        with making("global generators"):
            self._judge(randomness.find_global_seeding)
        with making("interleaved copies"):
            if not replays.copies_agree:
                raise CannotProbe("Two new copies do not play alike even when they are alone.")
            self._judge(lambda maker: Replays(maker, self._steps).interleaved())
        return replays

    def _compare_with_getter(self) -> None:
        if not self._copy.family.has_agents:
            with self._maker.of_layer(self._layers - 1).fresh() as root:
                if disagreement := getters.compare_with_reset(root):
                    judge(disagreement)

    def _move_step_counters(self) -> None:
        played, limits = self._player.rollouts, []

        def move(maker: CopyMaker) -> Iterator[ProbeResult]:
            for result in step_counters.move_forward(maker, self._steps, played):
                limits.append(isinstance(result, StepLimits))
                yield result

        with making("step counter"):
            self._judge(move)
        has_fault = judge(OpenEpisode(played, any(limits), self._player.inner_restart()))
        episodes = len(played.uniform.lengths)
        if not has_fault and 0 < episodes < _FEWEST_EPISODES_TO_JUDGE:
            session.require().add_note(
                f"Only {plural(episodes, 'episode')} ended in the probes' {played.steps} steps: "
                "too few to judge the rules on how episodes end."
            )

    def _new_search(self, maker: CopyMaker, replays: Replays) -> leftovers.Search:
        seconds = _SEARCH_SHARE * self._seconds
        return leftovers.Search(maker, self._steps, seconds, replays.is_seeded)

    def _search_for_leftovers(self, replays: Replays) -> None:
        """What a wrapper keeps on purpose would hide a leftover, so it goes on inside that."""
        if not replays.repeats_itself:
            raise CannotProbe(_NOT_REPEATABLE)
        maker, depth = self._maker, 0
        while True:
            search = self._new_search(maker, replays)
            found = search.with_valid_moves(self._copy if depth == 0 else None)
            if found is None:
                if search.was_cut_short:
                    raise OutOfTime
                return
            self._has_leftover = True
            faults = judge(found)
            if not faults:
                raise CannotProbe(_NOT_REPEATABLE)
            depth += found.depth + 1
            if depth >= self._layers or any(fault.severity != "note" for fault in faults):
                return
            maker = self._maker.of_layer(depth)

    def _close_twice(self) -> None:
        """Trainers and wrappers often both close an env."""
        try:
            for _ in range(2):
                guarded("close", lambda: players.close(self._copy.env))
        except EnvFailed as failure:
            judge(Crash(failure.method, failure.error_text, failure.site))

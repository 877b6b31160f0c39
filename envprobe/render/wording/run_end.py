"""Says why a run did not complete, and which parts of the job it left out."""

from __future__ import annotations

from envprobe.model.exits import exit_text
from envprobe.model.job import Job
from envprobe.model.trace import BlindSpot, Run, Status
from envprobe.model.words import listed, number, plural, sentence

_MOST_NAMED_BLIND_SPOTS = 3

# Failures.
NOTHING_RECORDED = "Nothing could be recorded: the disk is full."
REFUSAL_NOT_RECORDED = "The run was refused, and the disk is full."
NOTHING_SAMPLED = "The iteration ended before any runner had sampled. Raise --iterations."
ENV_UNPLAYABLE = "Nothing was traced: the env cannot be played."
INTERRUPTED = "The run was interrupted."
RERUNS_INTERRUPTED = "The reruns were interrupted."
RERUN_WITHOUT_ITERATION = "It made no iteration."

# Notes.
MISSED_NODES = "Gap: the run ended before it had fetched the nodes' last events."
PROCESSES_GO_ON = (
    "The program has left a process that still calls an env, and its later calls were not seen. "
    "In a shell script, end with `wait`."
)
NO_LEARN_NOT_APPLIED = "--no-learn was not applied: a hand-written loop's updates are its own."
NOT_PROBED = (
    "The env was not probed: the script makes it out of envprobe's reach. Check the env "
    "itself too, as file.py:Name."
)


def usual_failure(status: Status, job: Job, exit_code: int, stalled: float) -> str | None:
    """The failure of a run that left no message of its own. None if it did not fail."""
    failures = {
        "timeout": _out_of_time(job, stalled),
        "step_limit": f"The run was stopped at the limit of {plural(job.max_steps, 'step')}. "
        "If it only needs more, raise --max-steps.",
        "interrupted": INTERRUPTED,
        "crashed": exit_text(job.target, exit_code),
    }
    return failures.get(status)


def _out_of_time(job: Job, stalled: float) -> str:
    if job.timeout is not None:
        return (
            f"The run was stopped after {number(job.timeout)} s. If it only needs longer, "
            "raise --timeout."
        )
    return (
        f"The run was stopped after {number(round(stalled))} s with no step, update or new "
        "iteration. If it only needs longer, give it a time limit instead, as --timeout 3600."
    )


def with_earlier_error(failure: str, what_happened: str, error: str) -> str:
    """The failure, followed by the error that led to it."""
    return f"{sentence(failure)} Before that, {what_happened}, with {error}"


def no_python(run: Run, exit_code: int, printed: str | None) -> str:
    """The refusal of a program in which nothing could be recorded."""
    ended = f" {exit_text('It', exit_code)}" if exit_code else ""
    last_words = f" It printed: {sentence(printed.splitlines()[-1])}" if printed else ""
    return (
        f"{run.target} started no Python that envprobe could join.{ended}{last_words} Give a "
        "program that runs Python 3.10 or later here, without -I or -E, and that only adds to "
        "PYTHONPATH; or put envprobe in front of its python command."
    )


def saved_while_running(seconds: float) -> str:
    """The failure of a trace that was saved before its program ended."""
    return (
        f"This trace has only the first {number(round(seconds))} s of the run: it was last saved "
        "while the program was running."
    )


def no_readable_env(run: Run, blind_spots: list[BlindSpot]) -> str:
    """The failure of a run that stepped only its blind spots."""
    names = listed([each.object for each in blind_spots[:_MOST_NAMED_BLIND_SPOTS]])
    return (
        f"{run.target} called no env that envprobe can read. It stepped {names}; if that is "
        "your env, put it behind a gymnasium.Env."
    )


def no_visible_env(run: Run) -> str:
    """The failure of a run that stepped nothing."""
    return (
        f"{run.target} called no env that envprobe can see. An env needs reset and step "
        "methods that run in Python, outside any jitted loop."
    )


def algo_not_applied(job: Job) -> str:
    """The note for a script whose env could not be handed to --algo."""
    if job.starts_program:
        return f"--algo {job.algo} was not applied to a program. Name its env, as file.py:Name."
    return (
        f"--algo {job.algo} was not applied: the script trains in another process or thread. "
        f"Name its env, as {job.target}:Name."
    )


def overrides_not_applied(keys: list[str]) -> str:
    """The note for overrides that a hand-written loop did not take."""
    return f"Not applied, as the script has no such argument: {listed(keys)}."


def fewer_iterations(made: int, asked: int) -> str:
    """The note for a script that ended by itself, before the last iteration."""
    return f"The script ended after {plural(made, 'iteration')}, of the {asked} asked for."


def probes_unfinished(probed: Run) -> str:
    """The note for a check whose probes broke off."""
    return f"The probes did not finish. {probed.failure}"

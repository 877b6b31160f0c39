"""Numbers the parts of a run, so that one array can hold a count for each part.

Each iteration has four periods in a row: its training, its evaluation, and the same two for the
time between its end and the next iteration. Iteration 0 is the setup.
"""

from __future__ import annotations

import numpy as np

from envprobe.model import flags
from envprobe.model.trace import EventChunk

PER_ITERATION = 4

# A period's two lowest bits are its events' EVALUATION and BETWEEN flags.
_FLAG_SHIFT = 8
EVALUATION = flags.EVALUATION >> _FLAG_SHIFT
BETWEEN = flags.BETWEEN >> _FLAG_SHIFT

FIRST_AFTER_SETUP = PER_ITERATION

# Sets of periods, as indexes into an array that has an entry for each.
WHOLE_RUN = slice(None)
SETUP = slice(1)  # without its evaluation
EVALUATION_IN_SETUP = slice(EVALUATION, EVALUATION + 1)
ALL_EVALUATION = slice(EVALUATION, None, 2)  # every other period has that bit
EVALUATION_IN_ITERATIONS = slice(FIRST_AFTER_SETUP + EVALUATION, None, PER_ITERATION)
TRAINING = slice(FIRST_AFTER_SETUP, None, PER_ITERATION)
SETUP_AND_TRAINING = slice(0, None, PER_ITERATION)
BETWEEN_ITERATIONS = slice(FIRST_AFTER_SETUP + BETWEEN, None, PER_ITERATION)
EVALUATION_BETWEEN_ITERATIONS = slice(FIRST_AFTER_SETUP + BETWEEN + EVALUATION, None, PER_ITERATION)


def of_events(chunk: EventChunk) -> np.ndarray:
    """The period of each event."""
    first_of_iteration = chunk["iteration"].astype(np.int32) * PER_ITERATION
    return np.asarray(first_of_iteration + (chunk["flags"] >> _FLAG_SHIFT))


def of_iteration(iteration: int, evaluation: bool = False) -> int:
    """The period of an iteration's training, or of its evaluation."""
    training = iteration * PER_ITERATION
    return training + EVALUATION if evaluation else training


def total(iterations: int) -> int:
    """How many periods a run of so many iterations has, its setup included."""
    return (iterations + 1) * PER_ITERATION


def is_training(period: int) -> bool:
    """True inside an iteration, and outside its evaluation."""
    return period >= FIRST_AFTER_SETUP and period % PER_ITERATION == 0

"""The watch on the global seed functions sees a lasting seed, and leaves nothing behind."""

import random

import numpy as np
import pytest

from envprobe.child.inspector.global_generators import SeedWatch


@pytest.fixture
def watch():
    state, functions = random.getstate(), (random.seed, np.random.seed)
    watch = SeedWatch()
    watch.start()
    yield watch
    watch.stop()
    random.setstate(state)
    assert (random.seed, np.random.seed) == functions


def test_the_first_seed_is_given_with_its_line(watch):
    random.seed(918)
    random.seed(919)
    call = watch.stop()
    assert (call.text, call.site.file) == ("random.seed(918)", __file__)


def test_a_seed_that_is_undone_passes(watch):
    state = random.getstate()
    random.seed(918)
    random.setstate(state)
    assert watch.stop() is None


def test_a_function_that_was_kept_is_not_watched_afterwards(watch):
    kept = random.seed
    watch.stop()
    kept(918)
    assert watch.stop() is None

"""What every framework's descriptor and law must do.

A framework joins by having tests/frameworks/NAME/samples.py, whose `trainers` is a hypothesis
strategy of the Trainers that its hooks could announce. Their sizes must stay well below LARGE.
"""

import copy
import dataclasses
import functools
import importlib.util
import json
import random
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from envprobe import frameworks
from envprobe.model.decode import decode
from envprobe.model.law import Episodes
from envprobe.model.trace import Trainer

LARGE = 131
ITERATIONS = 3
PARTS_IN_OWN_PROCESS = ("law", "config_form", "observation_reuse", "prepare_check", "explain_crash")
PARTS_IN_USERS_PROCESS = ("before_script", "first_step", "current_runner", "train", "python_config")
MODULE_PARTS = ("config_form", "python_config")

pytestmark = pytest.mark.parametrize("framework", frameworks.FRAMEWORKS, ids=lambda each: each.name)
on_samples = settings(max_examples=20)


class RandomEpisodes:
    """Episodes of random lengths, which are the same for each prediction."""

    def __init__(self, seed, longest):
        self._seed = seed
        self._longest = longest
        self.begun = []  # the lengths of the training episodes that a law has asked for

    def for_law(self):
        return Episodes(self._lengths)

    def _lengths(self, runner, slot, evaluation):
        rng = random.Random(f"{self._seed} {runner} {slot} {evaluation}")
        while True:
            length = rng.randint(1, self._longest)
            if not evaluation:
                self.begun.append(length)
            yield length


@functools.cache
def sample_trainers(name):
    return runpy.run_path(str(Path(__file__).parent / name / "samples.py"))["trainers"]


def draw_law(data, framework):
    """The law of a sample trainer that has been through a trace."""
    trainer = data.draw(sample_trainers(framework.name))
    assert trainer.framework == framework.name
    saved = json.loads(json.dumps(dataclasses.asdict(trainer)))
    law = frameworks.law_for(decode(Trainer, saved))
    assert law is not None
    return law


def draw_episodes(data):
    return RandomEpisodes(data.draw(st.integers(0, 99)), data.draw(st.integers(1, 12)))


def named_parts(framework, fields):
    return {field: part for field in fields if (part := getattr(framework, field))}


def test_the_list_finds_it_by_its_name(framework):
    assert frameworks.named(framework.name) is framework
    assert framework.folder == f"{frameworks.__name__}.{framework.name}"


def test_every_part_resolves(framework):
    parts = named_parts(framework, PARTS_IN_OWN_PROCESS + PARTS_IN_USERS_PROCESS)
    for field, part in {**parts, **framework.hooks}.items():
        assert callable(framework.load(part)) == (field not in MODULE_PARTS), part


def test_the_descriptor_and_the_parts_for_our_process_import_no_trainer(framework):
    parts = list(named_parts(framework, PARTS_IN_OWN_PROCESS).values())
    source = (
        "import sys\n"
        "from envprobe import frameworks\n"
        f"for part in {parts}: frameworks.named({framework.name!r}).load(part)\n"
        "print(*sys.modules)"
    )
    output = subprocess.run([sys.executable, "-c", source], capture_output=True, check=True)
    forbidden = {"gymnasium", "torch", "envprobe.recording", "envprobe.targets"}
    for each in frameworks.FRAMEWORKS:
        forbidden.update(each.packages, each.script_imports)
    assert forbidden.isdisjoint(output.stdout.decode().split())


@pytest.mark.slow
def test_the_modules_that_it_names_exist_and_take_its_hooks(framework, project):
    modules = [*framework.preloads, *framework.env_preloads]
    # These may be of a companion package, which older setups do without.
    others = [*framework.training_imports, *framework.hooks]
    modules += [name for name in others if importlib.util.find_spec(name.split(".")[0])]
    if not all(importlib.util.find_spec(package) for package in framework.packages):
        pytest.skip(f"{framework.title} is not installed")
    source = f"""
        import importlib
        from fixed import Fixed
        for module in {modules}:
            try:
                importlib.import_module(module)
            except ModuleNotFoundError as error:  # it may need one of the trainer's extras
                assert error.name.split(".")[0] != module.split(".")[0]
        env = Fixed()
        env.reset(), env.step(0)
    """
    report = project.trace(project.write("imports.py", source))
    assert report["totals"]["steps"] == 1
    assert not [note for note in report["notes"] if "not as envprobe expects" in note]


@on_samples
@given(data=st.data())
def test_the_law_is_pure_and_repeatable(framework, data):
    law, episodes = draw_law(data, framework), draw_episodes(data)
    before = copy.deepcopy((law.trainer, law.values))
    first = law.predict(law.values, episodes.for_law(), ITERATIONS)
    assert law.predict(law.values, episodes.for_law(), ITERATIONS) == first
    assert (law.trainer, law.values) == before
    twin = frameworks.law_for(law.trainer)
    assert twin.is_same_law(law)
    assert twin.predict(twin.values, episodes.for_law(), ITERATIONS) == first


@on_samples
@given(data=st.data(), iterations=st.integers(1, 4))
def test_each_iteration_has_a_row_that_fits_the_episodes(framework, data, iterations):
    law, episodes = draw_law(data, framework), draw_episodes(data)
    prediction = law.predict(law.values, episodes.for_law(), iterations)
    rows = prediction.iterations
    assert len(rows) == iterations
    assert prediction.evaluation is None or len(prediction.evaluation) == iterations
    assert all(row.resets >= 0 and 0 <= row.episodes <= row.steps for row in rows)
    steps = sum(row.steps for row in rows)
    ended = sum(row.episodes for row in rows)
    assert max(sum(row.resets for row in rows), ended) <= len(episodes.begun)
    assert max(sum(sorted(episodes.begun)[:ended]), 1) <= steps <= sum(episodes.begun)
    assert f"{rows[0].steps} step" in prediction.arithmetic

    longer = law.predict(law.values, episodes.for_law(), iterations + 2)
    assert longer.iterations[:iterations] == rows


@on_samples
@given(data=st.data())
def test_the_law_names_only_keys_that_exist(framework, data):
    law, episodes = draw_law(data, framework), draw_episodes(data)
    prediction = law.predict(law.values, episodes.for_law(), ITERATIONS)
    named = [term.key for term in prediction.terms]
    assert {*named, *law.adjustable_keys(law.values)} <= law.trainer.settings.keys()
    assert prediction.clock is None or prediction.clock == named[0]
    assert prediction.because


@on_samples
@given(data=st.data())
def test_each_adjustable_key_changes_the_counts(framework, data):
    """As for --want, the keys that stand in its way may first be set to their neutral values."""
    law, episodes = draw_law(data, framework), draw_episodes(data)
    neutral = law.neutral_values(law.values).items()
    starts = [law.values, *({**law.values, key: value} for key, value in neutral)]

    def counts(values):
        return law.predict(values, episodes.for_law(), ITERATIONS).iterations

    for key in law.adjustable_keys(law.values):
        assert any(counts({**start, key: LARGE}) != counts(start) for start in starts), key


@on_samples
@given(data=st.data())
def test_the_paste_line_holds_each_change(framework, data):
    law = draw_law(data, framework)
    adjustable = law.adjustable_keys(law.values)
    changes = {key: 1000 + index for index, key in enumerate(adjustable)}
    line = law.paste_line(changes).replace("-", "_")
    for key, value in changes.items():
        assert f"{key}={value}" in line or f"{key} {value}" in line


@on_samples
@given(data=st.data())
def test_facts_of_the_wrong_type_do_not_make_finding_the_law_fail(framework, data):
    trainer = data.draw(sample_trainers(framework.name))
    odd_values = st.sampled_from([None, -1, "text", [[1]], {"a": None}])
    trainer.facts = {key: data.draw(odd_values) for key in trainer.facts}
    law = frameworks.law_for(trainer)
    assert law is None or law.trainer is trainer

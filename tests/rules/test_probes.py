"""Each faulty env gets the rule that it is named after, and no correct env gets a warning."""

import os
import re
from pathlib import Path

import pytest
from conftest import FIXTURES

from envprobe.launcher import checking
from envprobe.launcher.launcher import Launcher
from envprobe.model.job import Job
from envprobe.rules import evidence
from envprobe.rules.catalog import RULES

pytestmark = pytest.mark.slow

VARIANTS = Path(__file__).parent / "variants"


def variants(pattern):
    return [
        pytest.param(f"{path}:{name}", id=name)
        for path in sorted(VARIANTS.glob(pattern))
        for name in re.findall(r"^(?:class|def) ([A-Z]\w+)", path.read_text(), re.MULTILINE)
    ]


def fixtures(folder):
    return [pytest.param(str(p), id=p.stem) for p in sorted((FIXTURES / folder).glob("*.py"))]


@pytest.fixture(scope="module")
def probe():
    """Gives the rules that the probes alone fire above a note. All share one import."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(VARIANTS), prepend=os.pathsep)
        light = Launcher(["gymnasium", "pettingzoo", "short_probes"])
        heavy = Launcher(["ray.rllib.env.multi_agent_env", "short_probes"])
    with light, heavy:

        def run(target):
            needs_ray = target.endswith(".py") and "ray.rllib" in Path(target).read_text()
            job = checking.probing_job(Job(target), timeout=600)
            probed = (heavy if needs_ray else light).run(job).trace.run
            assert probed.status == "complete", probed.failure
            assert probed.instances
            assert not [note for note in probed.notes if "stopped at" in note]
            for each in probed.evidence:  # the title stands in where the data does not fit its case
                rule = RULES[each.rule]
                assert evidence.message_of(each, rule) != f"{rule.title}."
            loud = ("error", "warning")
            return {each.rule for each in probed.evidence if each.details["severity"] in loud}

        yield run


@pytest.mark.parametrize("target", fixtures("faulty"))
def test_each_kind_of_fault_is_named(probe, target):
    assert Path(target).stem.replace("_", "-") in probe(target)


@pytest.mark.parametrize("target", variants("faulty_*.py"))
def test_other_shapes_of_a_fault_are_named(probe, target):
    words = re.findall(r"[A-Z][a-z]+", target.rpartition(":")[2])
    assert "-".join(words).lower() in probe(target)


@pytest.mark.parametrize(
    "target",
    [*fixtures("correct"), *variants("correct.py"), "Blackjack-v1", "CliffWalking-v1", "Taxi-v3"],
)
def test_a_correct_env_is_not_accused(probe, target):
    assert probe(target) == set()

"""Evidence travels as data, is worded by its rule, and is saved with its words."""

import json
import typing
import zipfile

import gymnasium as gym
import pytest
from conftest import FIXTURES
from hypothesis import given, settings
from hypothesis import strategies as st

import envprobe
from envprobe.model import messages
from envprobe.model.paths import Site
from envprobe.model.trace import Evidence, Gate, Run, Trace
from envprobe.report import Report
from envprobe.rules import evidence
from envprobe.rules.catalog import RULES
from envprobe.rules.support.audit_rule import Proof
from envprobe.rules.support.difference import Difference

EXAMPLES = {
    str: "text",
    int: 2,
    float: 2.5,
    bool: True,
    list[str]: ["a", "b"],
    Difference: Difference("reward", 1, 2, "0", "1"),
    Proof: Proof(1, 7, 3, 4),
}
CASES = [(rule, name) for rule in RULES.values() for name in dir(rule) if rule.wording_of(name)]
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.just("part"), inner),
    max_leaves=3,
)


def parameters_of(rule, name):
    types = typing.get_type_hints(rule.wording_of(name))
    del types["return"]
    return types


def findings_of(*pieces):
    return Report(Trace(Run(evidence=list(pieces)), [])).findings


class Raises(gym.Wrapper):
    def step(self, action):
        raise ValueError("no server at https://bob:hunter2-secret@example.invalid")


class IntFlag(gym.Wrapper):
    def step(self, action):
        observation, reward, _, truncated, info = self.env.step(action)
        return observation, reward, 0, truncated, info


def saved_evidence(env, path):
    env.report().save(path)
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read("envprobe.json"))["run"]["evidence"]


def test_every_case_has_the_same_words_after_its_journey():
    for rule, name in CASES:
        data = {key: EXAMPLES[kind] for key, kind in parameters_of(rule, name).items()}
        fault = getattr(rule, name)(**data).at(Site("env.py", 3)).during(None, 2, 5)
        line = messages.to_line(messages.EvidenceFound(evidence.from_fault(fault)))
        arrived = messages.from_line(line).evidence
        assert "message" not in arrived.details
        assert evidence.message_of(arrived, rule) == fault.message
        assert fault.message.endswith(" (a probe's episode 2, step 5).")


def test_a_saved_trace_has_the_data_and_the_words(tmp_path):
    env = envprobe.wrap(IntFlag(gym.make("CartPole-v1")))
    env.reset(seed=0)
    env.step(0)
    (piece,) = saved_evidence(env, tmp_path / "a.envprobe")
    assert piece["details"] == {
        "case": "other_type",
        "data": {"flag": "terminated", "found": "the int 0"},
        "severity": "warning",
        "episode": 1,
        "step": 1,
        "message": "terminated is the int 0 (episode 1, step 1).",
    }
    assert envprobe.load(tmp_path / "a.envprobe").findings == env.report().findings


def test_the_data_is_masked_before_it_is_worded(tmp_path):
    env = envprobe.wrap(Raises(gym.make("CartPole-v1")))
    env.reset(seed=0)
    with pytest.raises(ValueError, match="hunter2"):
        env.step(0)
    (piece,) = saved_evidence(env, tmp_path / "a.envprobe")
    assert "https://***@example.invalid" in piece["details"]["message"]
    assert "hunter2" not in json.dumps(piece)
    assert env.report().findings == []  # the caller caught the exception


def test_the_first_releases_evidence_is_shown_by_its_message(tmp_path):
    report = envprobe.load(FIXTURES / "traces" / "format-1-evidence.envprobe")
    outside, not_bool, seed = report.findings
    assert outside.message == "obs[0] = 2 is outside the space's [0, 1] (episode 1, step 2)."
    assert (outside.severity, outside.instance, outside.episode, outside.step) == ("error", 0, 1, 2)
    assert (not_bool.rule, not_bool.severity) == ("done-flag-not-bool", "warning")
    assert seed.message.endswith(
        "The env draws from np.random, random or a new unseeded generator."
    )
    report.save(tmp_path / "again.envprobe")
    assert envprobe.load(tmp_path / "again.envprobe").findings == report.findings


@pytest.mark.parametrize(
    "details",
    [
        {"case": "from_the_future", "data": {}},
        {"case": "on_call", "data": {}},
        {"case": "one_done_flag"},
        {"case": "one_done_flag", "data": {}},
        {"case": "one_done_flag", "data": {"values": "four"}},
        {"case": ["one_done_flag"], "data": {"values": 4}},
    ],
)
def test_data_that_cannot_be_worded_is_shown_by_its_saved_message(details):
    saved = {**details, "message": "As saved.", "severity": "note"}
    (finding,) = findings_of(Evidence("old-gym-api", None, saved))
    assert (finding.message, finding.severity) == ("As saved.", "note")


def test_data_that_fits_is_worded_anew_whatever_else_it_holds():
    details = {"case": "one_done_flag", "data": {"values": 4, "later": 1}, "message": "As saved."}
    (finding,) = findings_of(Evidence("old-gym-api", None, details))
    assert finding.message == "step returned 4 values, with one done flag."


def test_a_fault_with_neither_data_nor_message_keeps_its_finding():
    (finding,) = findings_of(Evidence("old-gym-api", None, {"case": "***"}))
    assert finding.message == "The env has the API of Gym before 0.26."


@settings(max_examples=60)
@given(st.sampled_from(CASES), st.data())
def test_any_data_gives_a_message(case, draws):
    rule, name = case
    data = {key: draws.draw(JSON) for key in parameters_of(rule, name)}
    piece = Evidence(rule.name, None, {"case": name, "data": data, "step": draws.draw(JSON)})
    assert isinstance(evidence.message_of(piece, rule), str)


@pytest.mark.parametrize("value", [None, 3, -1, 2**70, 1.5, "error", [], {"a": 1}, True])
def test_a_strangers_evidence_of_any_shape(value):
    details = dict.fromkeys(("severity", "episode", "step"), value)
    pieces = [
        Evidence(rule, instance, {"message": message, **details})
        for rule in (*RULES, "from-the-future")
        for instance in (None, 5, -1)
        for message in (value, "text")
    ]
    gate = Gate(["exit()"], check=True, ignore=["from-the-future"])
    report = Report(Trace(Run(evidence=pieces, gate=gate), []))
    assert {finding.rule for finding in report.findings} == set(RULES)
    assert all(finding.instance is None for finding in report.findings)
    assert report.passed is False

import json
from xml.etree import ElementTree

import pytest
from render.made_up import HOSTILE, finding, report_of

from envprobe.cli.terminal import Destination


def commands(text):
    return [line for line in text.splitlines() if line.lstrip().startswith("::")]


def test_github_annotates_the_line_at_the_level_of_the_finding():
    report = report_of(
        finding(fix="Return a number.", fails=True),
        finding("warning", "strict", fails=True),
        finding("warning", "lenient", file="a,b:c.py"),
        finding("note", "aside", file=None),
    )
    assert commands(report.render("github")) == [
        "::error file=env.py,line=7,title=nan-reward (env.py)::The reward is nan."
        "%0AFix: Return a number.",
        "::error file=env.py,line=7,title=strict (env.py)::The reward is nan.",
        "::warning file=a%2Cb%3Ac.py,line=7,title=lenient (env.py)::The reward is nan.",
        "::notice title=aside (env.py)::The reward is nan.",
    ]


def test_github_paths_start_at_the_workspace(tmp_path, monkeypatch):
    (tmp_path / "envs").mkdir()
    (tmp_path / "envs" / "env.py").touch()
    monkeypatch.chdir(tmp_path / "envs")
    monkeypatch.setenv("GITHUB_WORKSPACE", str(tmp_path))
    assert "file=envs/env.py," in report_of(finding()).render("github")


def test_users_text_adds_no_workflow_command():
    text = report_of(finding(message=HOSTILE, file=HOSTILE), target=HOSTILE).render("github")
    assert len(text.splitlines()) == 2
    assert len(commands(text)) == 1
    assert "##[" not in text and "\x1b" not in text and "%250A" in text


@pytest.mark.parametrize(
    ("report", "failures", "errors"),
    [
        (report_of(passed=True), 0, 0),
        (report_of(finding(), finding("note"), passed=True), 0, 0),
        (report_of(finding(fails=True), finding("warning"), passed=False), 1, 0),
        (report_of(passed=False), 1, 0),
        (report_of(passed=False, status="crashed", failure="It raised."), 0, 1),
        (report_of(finding(), passed=True, status="crashed", failure="It raised."), 0, 0),
    ],
    ids=["clean", "exit-zero", "finding", "no-finding", "crash", "excused-crash"],
)
def test_junit_fails_exactly_when_the_check_does(report, failures, errors):
    root = ElementTree.fromstring(report.render("junit"))
    cases = root.findall("testsuite/testcase")
    assert len({case.get("name") for case in cases}) == int(root.get("tests"))
    assert len(cases) == 1 + len(report.findings)
    assert len(root.findall(".//failure")) == int(root.get("failures")) == failures
    assert len(root.findall(".//error")) == int(root.get("errors")) == errors


def test_junit_holds_hostile_text_as_text():
    text = report_of(finding(message=HOSTILE, fails=True), target=HOSTILE).render("junit")
    failure = ElementTree.fromstring(text).find(".//failure")
    assert "<script>alert(1)</script>" in failure.text and "漢字" in failure.get("message")
    assert text.isascii() and not commands(text) and "##[" not in text


@pytest.fixture
def delivered(capsys):
    reports = [
        report_of(passed=True, target="good.py"),
        report_of(finding(fails=True), passed=False, target="bad.py"),
    ]

    def deliver(format, count=2):
        Destination(format, None).deliver_all(reports[:count])
        return capsys.readouterr().out

    return deliver


def test_several_targets_give_a_json_list_and_one_an_object(delivered):
    assert [each["passed"] for each in json.loads(delivered("json"))] == [True, False]
    assert json.loads(delivered("json", 1))["target"] == "good.py"


def test_several_targets_give_one_junit_document(delivered):
    root = ElementTree.fromstring(delivered("junit"))
    assert [(s.get("name"), s.get("failures")) for s in root] == [("good.py", "0"), ("bad.py", "1")]


def test_several_targets_in_text_each_get_a_name_and_a_verdict(delivered):
    text = delivered("text")
    marks = ["1 of 2 targets failed", "Passed.", "Failed, with 1 error."]
    assert sorted(marks, key=text.index) == marks


@pytest.mark.parametrize("name", ["github", "junit"])
def test_a_format_without_a_table_gives_the_lengths_and_returns(name):
    assert "Episode length 3-5, mean 3.7; return 0." in report_of().render(name)

import json
import os

import pytest


def test_the_report_alone_goes_to_stdout(envprobe):
    result = envprobe("report", "dqn.envprobe", "--format", "json")
    assert (result.code, result.err) == (0, "")
    assert json.loads(result.out)["totals"]["resets"] == 1000


@pytest.mark.parametrize(
    ("name", "format"), [("a.json", "json"), ("a.md", "markdown"), ("a.xml", "junit")]
)
def test_a_files_ending_sets_the_format(envprobe, tmp_path, name, format):
    assert envprobe("report", "dqn.envprobe", "-o", name) == (0, "", "")
    printed = envprobe("report", "dqn.envprobe", "--format", format).out
    assert (tmp_path / name).read_text(encoding="utf-8") == printed


def test_format_beats_the_ending(envprobe, tmp_path):
    envprobe("report", "dqn.envprobe", "-o", "a.md", "--format", "json")
    assert json.loads((tmp_path / "a.md").read_bytes())["status"] == "complete"


@pytest.mark.skipif(os.name != "posix", reason="needs links and file modes")
def test_a_report_is_written_through_a_link_and_keeps_the_files_mode(envprobe, tmp_path):
    real = tmp_path / "real.json"
    real.write_text("old")
    real.chmod(0o640)
    (tmp_path / "link.json").symlink_to(real)
    envprobe("report", "dqn.envprobe", "-o", "link.json")
    assert json.loads(real.read_bytes())["status"] == "complete"
    assert real.stat().st_mode & 0o777 == 0o640
    assert (tmp_path / "link.json").is_symlink()
    assert not list(tmp_path.glob("*.partial"))


def test_rules_are_listed_and_explained(envprobe):
    listing = envprobe("rules").out
    explanation = envprobe("rules", "BOTH_DONE_FLAGS").out
    assert "both-done-flags" in listing and "old-gym-api" in listing
    assert "both-done-flags" in explanation and "old-gym-api" not in explanation
    assert envprobe("rules", "both-done-flags", "--markdown").out.startswith("#")

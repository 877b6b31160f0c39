import ast
import os
import re
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from render.made_up import HOSTILE, finding, report_of
from rich.cells import cell_len

from envprobe.model.trace import Suggestion
from envprobe.render import text

COMMAND = [sys.executable, "-m", "envprobe", "report"]
posix = pytest.mark.skipif(os.name != "posix", reason="needs a POSIX terminal and devices")


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("terminal") / "t.envprobe"
    report_of(notes=[HOSTILE, "é漢 " * 60], traceback=HOSTILE + "x" * 200).save(path)
    return path


def environment(**changes):
    unset = ("NO_COLOR", "FORCE_COLOR", "LC_ALL", "PYTHONIOENCODING", "PYTHONUTF8")
    kept = {name: value for name, value in os.environ.items() if name not in unset}
    return {**kept, "TERM": "xterm", **changes}


def on_a_terminal(path, **changes):
    ours, theirs = os.openpty()
    process = subprocess.Popen([*COMMAND, path], stdout=theirs, env=environment(**changes))
    os.close(theirs)
    shown = b""
    try:
        while part := os.read(ours, 4096):
            shown += part
    except OSError:  # how Linux ends a terminal
        pass
    os.close(ours)
    assert process.wait() == 0
    return shown.decode().replace("\r\n", "\n")


@pytest.mark.slow
@posix
def test_a_terminal_gets_styles_and_a_pipe_or_no_color_gets_none(saved):
    piped = subprocess.check_output([*COMMAND, saved], env=environment()).decode()
    styled = on_a_terminal(saved)
    assert "\x1b" not in piped and "\x1b[1m" in styled
    assert re.sub(r"\x1b\[[\d;]*m", "", styled) == piped == on_a_terminal(saved, NO_COLOR="1")


@pytest.mark.slow
@pytest.mark.parametrize("changes", [{"LC_ALL": "C"}, {"PYTHONIOENCODING": "ascii"}], ids=str)
def test_an_ascii_locale_gets_ascii_within_80_columns(saved, changes):
    shown = subprocess.check_output([*COMMAND, saved], env=environment(**changes))
    assert shown.isascii() and rb"\u6f22" in shown
    assert max(map(len, shown.splitlines())) <= 80


@pytest.mark.slow
@posix
def test_a_reader_that_leaves_is_no_error_and_a_full_disk_is_one(saved):
    reader, writer = os.pipe()
    os.close(reader)
    left = subprocess.run([*COMMAND, saved], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (left.returncode, left.stderr) == (0, b"")
    if os.path.exists("/dev/full"):
        with open("/dev/full", "w") as full:
            failed = subprocess.run([*COMMAND, saved], stdout=full, stderr=subprocess.PIPE)
        assert failed.returncode == 2 and failed.stderr.count(b"\n") == 1


@pytest.mark.slow
def test_the_report_never_replaces_its_trace(project, saved):
    assert "an input of this command" in project.refusal("report", saved, "-o", saved)


@pytest.mark.slow
def test_report_and_help_import_no_framework(project, saved):
    for arguments in (["--help"], ["report", saved, "--format", "html"], ["diff", saved, saved]):
        result = project.run(*arguments, command=[sys.executable, "-Ximporttime", "-m", "envprobe"])
        imported = set(re.findall(r"\| +(\w+)", result.err))
        assert result.code == 0 and "typer" in imported
        assert not imported & {"ray", "torch", "stable_baselines3", "gymnasium"}


@pytest.mark.slow
def test_a_text_report_imports_no_other_format(project, saved):
    result = project.run(
        "report", saved, command=[sys.executable, "-Ximporttime", "-m", "envprobe"]
    )
    imported = set(re.findall(r"envprobe\.render\.(\w+)", result.err))
    assert "wrapping" in imported
    assert not imported & {"markdown_inline", "sections", "html_timeline", "junit", "github"}


PIECES = ["::", "error", " ", "\n", "\r", "\t", "\x1b[31m", "\x9b", "#", "[", "漢" * 25, "x" * 37]


@given(st.lists(st.sampled_from(PIECES)).map("".join), st.sampled_from(["utf-8", "ascii"]))
def test_any_text_fits_and_commands_nothing(words, encoding):
    fields = dict.fromkeys(["target", "failure", "traceback"], words)
    report = report_of(finding(message=words, file=words), notes=[words], **fields)
    shown = text.styled_all([report._summary] * 2, encoding).plain
    assert max(map(cell_len, shown.split("\n"))) <= 80
    assert not re.search(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]|##\[|^\s*::", shown, re.MULTILINE)


def test_a_long_line_to_paste_is_still_the_same_python():
    line = (
        "config.env_runners(num_env_runners=0, rollout_fragment_length=1)"
        ".reporting(min_sample_timesteps_per_iteration=1, min_time_s_per_iteration=0)"
    )
    shown = report_of(suggestion=Suggestion({"resets": 1}, line=line)).render()
    pasted = shown.partition("For resets=1\n")[2].partition("\n\n")[0].strip()
    assert "\n" in pasted and ast.dump(ast.parse(pasted)) == ast.dump(ast.parse(line))

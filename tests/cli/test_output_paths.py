"""`-o` and `--save` never replace an input of the command."""

import os
import shlex

import pytest

SCRIPT = "open('started', 'w')\n"
FILES = {
    "train.py": SCRIPT,
    "helper.py": SCRIPT,
    "package/__init__.py": SCRIPT,
    "package/__main__.py": SCRIPT,
    "package/envs.py": SCRIPT,
    "train.sh": "#!/bin/sh\ntouch started\n",
    "train.ipynb": "{}",
    "data.csv": "1,2\n",
    "listed.csv": "1,2\n",
    "config.yaml": "env: fixed.py:Fixed\nenv_config: {table: data.csv}\n",
    "pyproject.toml": '[tool.envprobe]\ntargets = [{target = "train.py", config = "config.yaml"}]',
}
# Each command, and one of its inputs.
COMMANDS = [
    *((f"{name} train.py", "train.py") for name in ("trace", "check", "run")),
    ("trace train", "train.py"),
    ("trace fixed.py:Fixed", "fixed.py"),
    ("trace package.envs:Env", "package/envs.py"),
    ("trace package.envs:Env", "package/__init__.py"),
    ("run -m package", "package/__main__.py"),
    ("run train.sh", "train.sh"),
    ("trace train.ipynb", "train.ipynb"),
    ("trace --config config.yaml", "config.yaml"),
    ("trace --config config.yaml", "fixed.py"),
    ("trace --config config.yaml", "data.csv"),
    ("trace fixed.py:Fixed --set policy=helper.py:act", "helper.py"),
    ("""trace fixed.py:Fixed --env-config '{"a": ["data.csv"]}'""", "data.csv"),
    ("check", "pyproject.toml"),
    ("check", "config.yaml"),
    ("check", "train.py"),
    ("run train.py -- data.csv", "data.csv"),
    ("trace train.py -- --data=data.csv", "data.csv"),
    ("check train.py -- 'files=[data.csv,listed.csv]'", "listed.csv"),
    ("report dqn.envprobe", "dqn.envprobe"),
    ("diff data.csv dqn.envprobe", "dqn.envprobe"),
]


@pytest.fixture(autouse=True)
def write_files(tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    (tmp_path / "train.sh").chmod(0o755)


def read_tree(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


@pytest.mark.parametrize(("command", "input_path"), COMMANDS)
def test_an_input_is_refused_under_any_name(envprobe, tmp_path, command, input_path):
    os.symlink(input_path, "symlink")
    os.link(input_path, "hard_link")
    expected_tree = read_tree(tmp_path)
    name, *arguments = shlex.split(command)
    for flag in ["-o"] if name in ("report", "diff") else ["-o", "--save"]:
        for path in (input_path, "symlink", "hard_link"):
            result = envprobe(name, flag, path, *arguments)
            assert (result.code, result.out) == (2, "")
            assert f"{flag} {path} would overwrite {input_path}, which is an input" in result.err
    assert read_tree(tmp_path) == expected_tree


def test_a_file_that_the_script_is_told_to_write_is_refused(envprobe):
    result = envprobe("run", "train.py", "-o", "log.json", "--", "--log=log.json")
    assert result.code == 2 and "would overwrite log.json" in result.err


@pytest.mark.parametrize("command", ["trace", "check", "run"])
def test_the_report_and_the_trace_cannot_share_a_file(envprobe, command):
    os.link("data.csv", "hard_link")
    os.symlink("new", "symlink")
    for output, save in [("new", "./new"), ("symlink", "new"), ("hard_link", "data.csv")]:
        result = envprobe(command, "fixed.py", "-o", output, "--save", save)
        assert result.code == 2 and "over the trace" in result.err


def test_only_a_repro_replaces_python_source(envprobe, tmp_path):
    result = envprobe("trace", "train.py", "-o", "helper.py")
    assert result.code == 2 and "would overwrite Python source code" in result.err
    assert envprobe("trace", "fixed.py:Fixed", "--no-confirm", "--save", "data.csv").code == 0
    assert envprobe("report", "data.csv", "--format", "repro", "-o", "helper.py").code == 0
    assert "class StandIn" in (tmp_path / "helper.py").read_text()


def test_a_config_in_a_pipe_is_read_once(envprobe, tmp_path):
    read_end, write_end = os.pipe()
    os.write(write_end, b"env: fixed.py:Fixed\nrollout_length: 17\n")
    os.close(write_end)
    result = envprobe("trace", "--config", f"/dev/fd/{read_end}", "--no-confirm", "-o", "out.json")
    os.close(read_end)
    assert result.code == 0, result.err
    assert "rollout_length" in (tmp_path / "out.json").read_text()

import subprocess
import sys

import pytest
import typer.main

from envprobe import __version__
from envprobe.cli.app import app

COMMANDS = typer.main.get_command(app).commands
SHARED = (
    "--algo --framework --config --set --env-config --num-envs --env-idx --seed --ray-address "
    "--no-learn --iterations --max-steps --timeout --confirm --no-confirm --expect --format -o "
    "--output --save --show-output --verbose -m --audit --allow-external"
)
RELEASED_FLAGS = {
    "trace": f"{SHARED} --want --predict",
    "check": f"{SHARED} --strict --exit-zero --select --ignore",
    "run": "-m --expect --format -o --output --save --verbose",
    "report": "--format -o --output --verbose",
    "diff": "--format -o --output --exit-code",
    "rules": "--markdown",
}


@pytest.mark.parametrize("command", RELEASED_FLAGS)
def test_each_command_has_its_released_flags_and_help(envprobe, command):
    parameters = COMMANDS[command].params
    names = [name for each in parameters for name in (*each.opts, *each.secondary_opts)]
    assert {name for name in names if name.startswith("-")} == set(RELEASED_FLAGS[command].split())
    assert all(each.help for each in parameters)
    result = envprobe(command, "--help")
    assert (result.code, result.err) == (0, "")
    assert COMMANDS[command].help.split()[0] in result.out


def test_help_names_the_trainers():
    texts = {each.name: each.help for each in COMMANDS["trace"].params}
    assert texts["framework"] == "rllib, sb3 or native."
    assert texts["num_envs"] == "Copies of the env (for each runner, in RLlib)."


def test_version(envprobe):
    assert envprobe("--version") == (0, f"envprobe {__version__}\n", "")


def test_starting_up_imports_no_slow_library():
    source = "import sys, envprobe.cli.app; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", source], text=True).split()
    assert {"numpy", "gymnasium", "yaml", "charset_normalizer", "jsonyx"}.isdisjoint(imported)

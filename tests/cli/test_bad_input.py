import shlex

import pytest

REFUSALS = {
    "trace": "No target. Give an env file",
    "check": "under [tool.envprobe] in pyproject.toml",
    "trace fixd.py": "There is no file fixd.py. Did you mean fixed.py?",
    "trace dqn.envprobe": "is a saved trace",
    "trace fixed.py --algo dqnn": "Did you mean dqn? Use a2c, appo, ddpg, dqn, dreamerv3,",
    "trace fixed.py --algo marwil": "marwil learns from recorded data",
    "trace fixed.py --algo td3 --framework rllib": "There is no algorithm td3 in rllib.",
    "trace fixed.py --algo dqn --framework native": "The native trainer has no algorithms.",
    "trace fixed.py --framework loop": "There is no framework loop. Use rllib, sb3 or native.",
    "trace fixed.py --num-envs 0": "--num-envs is 0; give a whole number, 1 or more.",
    "trace fixed.py --timeout nan": "give a number of seconds above 0",
    "trace fixed.py --predict --confirm": "--predict runs nothing",
    "trace fixed.py --set seed": "is not KEY=VALUE",
    "trace fixed.py --set a=[1": "is not a whole list",
    "trace fixed.py --env-config [1]": "is not a JSON object",
    "trace fixed.py --want reset=1": "Did you mean resets?",
    "trace fixed.py --expect resets": "--expect",
    "trace fixed.py --config c.yaml": "Cannot read c.yaml",
    "trace fixed.py --config c.py": "There is no file c.py.",
    "trace fixed.py --format pdf": "pdf",
    "trace fixed.py -o nowhere/a.md": "its folder does not exist",
    "trace fixed.py --save .": "it is a folder",
    "check fixed.py --ignore no-such-thing": "--ignore: there is no rule 'no-such-thing'.",
    "check fixed.py CartPole-v1 --save a.envprobe": "--save keeps one run, and there are 2.",
    "report fixed.py": "fixed.py is not an envprobe trace.",
    "report dqn.envprobe -o dqn.envprobe --format json": "an input of this command",
    "diff dqn.envprobe dqn.envprobe --format html": "diff has no html format.",
    "rules no-such-thing": "There is no rule 'no-such-thing'.",
}


@pytest.mark.parametrize("command", REFUSALS)
def test_bad_input_gets_one_line_on_stderr_and_exit_code_2(envprobe, command):
    result = envprobe(*shlex.split(command))
    assert (result.code, result.out) == (2, "")
    (message,) = result.err.splitlines()
    assert message.startswith("envprobe: ")
    assert REFUSALS[command] in message


@pytest.mark.parametrize("arguments", [["trace", "--nope"], ["trace", "--seed=x"], ["nope"]])
def test_bad_usage_exits_with_2(envprobe, arguments):
    result = envprobe(*arguments)
    assert (result.code, result.out) == (2, "")
    assert "Usage" in result.err

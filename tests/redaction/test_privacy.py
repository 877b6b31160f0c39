import dataclasses
import json
import socket
import tempfile
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from envprobe.model.trace import Evidence, Experiment, Origin, Rerun, Run, Setting, Trainer
from envprobe.redaction.boundary import redact_run
from envprobe.render.formats import ENDINGS

SECRET = "s3cr3t-Zq81xw"


@pytest.fixture
def machine(monkeypatch, tmp_path):
    def become(user="alice", host="lab-gpu7.example.org"):
        home = tmp_path / "people" / user
        (home / "project").mkdir(parents=True)
        monkeypatch.chdir(home / "project")
        monkeypatch.setenv("HOME", str(home))
        monkeypatch.setenv("LOGNAME", user)
        monkeypatch.setattr(socket, "gethostname", lambda: host)
        return home

    return become


def with_settings(settings, **fields):
    settings = {key: Setting(value, None, "script") for key, value in settings.items()}
    return Run(trainer=Trainer("rllib", "PPO", settings), **fields)


def text(words):
    once = redact_run(Run(traceback=words))
    assert redact_run(once) == once
    return once.traceback


def test_folders_user_and_host_go(machine):
    home = machine()
    cases = {
        f'File "{home}/project/envs/a.py", line 3': 'File "envs/a.py", line 3',
        f"cannot open '{home}/data/x' in {home}": "cannot open '~/data/x' in ~",
        f'File "{home}/venv/lib/site-packages/ray/x.py"': 'File "site-packages/ray/x.py"',
        f"{tempfile.gettempdir()}/envprobe-ab12cd_4/envprobe-q1w2e3r4/output": "<tmp>/output",
        "/home/bob/x and C:\\Users\\bob\\x": "/home/<user>/x and C:\\Users\\<user>\\x",
        "alice@lab-gpu7": "<user>@<host>",
        "alice_v2 on lab-gpu7.example.org": "<user>_v2 on <host>",
        "malice, alices, lab-gpu70": "malice, alices, lab-gpu70",
    }
    assert {words: text(words) for words in cases} == cases


@pytest.mark.parametrize("user", ["ray", "root", "user", "max", "step"])
def test_a_user_with_a_common_name_spoils_nothing(machine, user):
    machine(user, host="trainer")
    words = "site-packages/ray/rllib/env.py: the root cause is max_steps; a user's step, trainer"
    assert text(words) == words
    assert text(f"/home/{user}/a {user}@trainer") == "/home/<user>/a <user>@<host>"
    run = with_settings({"train_freq": [1, "step"]}, origins=[Origin("user"), Origin("trainer")])
    assert redact_run(run) == run


def test_paths_inside_the_project_stay_usable(machine):
    home = machine()
    run = redact_run(Run(evidence=[Evidence("rule", file=f"{home}/project/alice/env.py")]))
    assert redact_run(run).evidence[0].file == "alice/env.py"


@pytest.mark.parametrize(
    "key",
    ["api_key", "apiKey", "WANDB_API_KEY", "hf_token", "db.password", "use_auth_token"],
)
def test_a_secret_is_masked_at_any_depth_and_wherever_it_recurs(key):
    run = with_settings(
        {"env_config.sim": {"servers": [{key: {"inner": [SECRET]}, "port": 80}]}},
        failure=f"It refused {SECRET}.",
        traceback=f"ValueError: {SECRET!r}",
        output_tail=f"login({SECRET})",
        notes=[SECRET],
        command=["trace", "a.py", "--", SECRET],
        evidence=[Evidence("rule", details={"saw": [SECRET]})],
        experiments=[Experiment("k", Rerun({"k": SECRET}, failure=SECRET))],
    )
    scrubbed = redact_run(run)
    assert SECRET in repr(run) and SECRET not in repr(scrubbed)
    value = scrubbed.trainer.settings["env_config.sim"].value
    assert value == {"servers": [{key: {"inner": ["***"]}, "port": 80}]}


def test_every_string_in_evidence_is_masked_as_a_message_is(machine):
    home = machine()
    words = f"alice opened {home}/data with token={SECRET}"
    masked = "<user> opened ~/data with token=***"
    details = {"message": words, "data": {"saw": [words, 2.5], "inner": {"found": (words,)}}}
    (evidence,) = redact_run(Run(evidence=[Evidence("rule", details=details)])).evidence
    assert evidence.details == {
        "message": masked,
        "data": {"saw": [masked, 2.5], "inner": {"found": [masked]}},
    }


def test_evidence_keeps_the_names_that_its_rule_looks_up(machine):
    machine(user="earlier", host="shared")
    run = Run(evidence=[Evidence("rule", details={"case": "by_earlier", "data": {"shared": 1}})])
    assert redact_run(run) == run


@pytest.mark.parametrize(
    "secret",
    [
        "hf_" + "aB" * 12,
        "AKIA" + "A1" * 8,
        "eyJhbGciOiJI.eyJzdWIiOiIx.c2ln",
        "-----BEGIN RSA PRIVATE KEY-----\nMIIB\n-----END RSA PRIVATE KEY-----",
    ],
)
def test_a_secret_of_a_well_known_shape_needs_no_name(secret):
    assert text(f"got ({secret}).") == "got (***)."


def test_what_only_sounds_like_a_secret_stays():
    run = with_settings(
        {
            "num_tokens": 1000000,
            "max_keys": 3,
            "env_config.pad_token": 0,
            "env_config.token_budget": 5000000,
            "env_config.tokenizer": "gpt2",
            "env_config.obs_key": "pixels",
            "env_config.keys": ["red", "blue"],
            "env_config.author": "someone",
            "env_config.use_auth": True,
            "env_config.api_key": None,
            "env_config.url": "http://example.org:80/v1/step",
        },
        traceback="    token = config['token']\nKeyError: 'token' at http://example.org:80/a@b",
    )
    assert redact_run(run) == run


def test_a_password_that_is_also_a_laws_word_leaves_the_law_alone():
    run = redact_run(
        with_settings({"env_config.password": "auto", "rollout_fragment_length": "auto"})
    )
    assert [each.value for each in run.trainer.settings.values()] == ["***", "auto"]


@pytest.mark.parametrize(
    ("given", "shown"),
    [
        (["--set", "env_config.api_key=a b"], ["--set", "env_config.api_key=***"]),
        (
            ["--set", 'env_config={"a": {"token": "x"}}'],
            ["--set", 'env_config={"a": {"token": "***"}}'],
        ),
        (
            ["--env-config", '{"password":1234,"n":2}'],
            ["--env-config", '{"password": "***", "n": 2}'],
        ),
        (["--env-config", "{password: x, n: 2}"], ["--env-config", "{password: ***, n: 2}"]),
        (["--", "--wandb-key", "abc", "--lr", "1"], ["--", "--wandb-key", "***", "--lr", "1"]),
        (["--", "--token=abc", "--no-auth", "x"], ["--", "--token=***", "--no-auth", "x"]),
        (["--ray-address", "ray://me:p@ss@head:1"], ["--ray-address", "ray://***@head:1"]),
        (["https://h/x?token=abc&n=1"], ["https://h/x?token=***&n=1"]),
    ],
)
def test_the_command_is_masked(given, shown):
    once = redact_run(Run(command=["trace", *given]))
    assert once.command == redact_run(once).command == ["trace", *shown]


def test_secrets_that_no_setting_holds_are_masked_in_text(monkeypatch):
    monkeypatch.setenv("SIM_API_KEY", SECRET)
    cases = {
        f"refused {SECRET}": "refused ***",
        'connect(password="a b", port=1)': 'connect(password="***", port=1)',
        "{'Authorization': 'Bearer abcdefgh'}": "{'Authorization': '***'}",
        "error: config: api_key: abc": "error: config: api_key: ***",
        "postgres://u:a/b1@db/x": "postgres://***@db/x",
        "got ghp_" + "A1" * 18: "got ***",
    }
    assert {words: text(words) for words in cases} == cases


PIECES = [
    "token",
    "=",
    ": ",
    '"',
    "'",
    " ",
    "abc1",
    "://",
    "@",
    "/home/",
    "/",
    "{",
    "}",
    "--",
    "\n",
]


@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join))
def test_scrubbing_twice_changes_nothing_more(words):
    once = redact_run(with_settings({"k": words}, traceback=words, command=[words]))
    assert dataclasses.asdict(redact_run(once)) == dataclasses.asdict(once)


@pytest.mark.slow
def test_a_real_crash_leaks_nothing_in_any_format_or_in_the_trace(project):
    project.environment["LOGNAME"] = "zebulon"
    project.write(
        "leaky.py",
        """
        import getpass, os
        from fixed import Fixed

        class Leaky(Fixed):
            def __init__(self, config):
                super().__init__()
                self.key = config["sim"]["api_key"]

            def step(self, action):
                print(self.key, __file__)
                raise OSError(f"{getpass.getuser()} may not use {self.key} in {os.environ['HOME']}")
        """,
    )
    config = json.dumps({"sim": {"api_key": SECRET}})
    result = project.run("trace", "leaky.py:Leaky", "--env-config", config, "--save", "t.envprobe")
    assert result.code == 3, result.err
    assert "<user> may not use *** in ~" in result.out
    outputs = [
        project.run("report", "t.envprobe", "--format", name).out
        for name in ENDINGS
        if name != "repro"
    ]
    with zipfile.ZipFile(project.folder / "t.envprobe") as archive:
        outputs.append(archive.read("envprobe.json").decode())
    for output in [result.out, result.err, *outputs]:
        assert "may not use" in output
        for private in (SECRET, "zebulon", str(project.home), str(project.folder)):
            assert private not in output

"""Token-like text is masked without a name, and a setting's value unless it is allowlisted."""

import base64
import json
import random
import string
import uuid

import gymnasium
import pytest
from hypothesis import given
from hypothesis import strategies as st

from envprobe.model.trace import RestoredFile, Run, Setting, Trainer
from envprobe.redaction.boundary import redact_run, redact_text

TOKEN = "madeUp7Kq2Lm9Xz4Rt8V"
SHAPES = {
    "hex": lambda generator: generator.randbytes(16).hex(),
    "uuid": lambda generator: str(uuid.UUID(bytes=generator.randbytes(16))),
    "base64": lambda generator: base64.b64encode(generator.randbytes(30)).decode(),
    "base64url": lambda generator: base64.urlsafe_b64encode(generator.randbytes(33)).decode(),
    "prefixed": lambda generator: "acme_" + "".join(generator.choices(string.ascii_letters, k=32)),
}


def redact_setting(value, **fields):
    run = Run(trainer=Trainer(settings={"option": Setting(value, source="script")}), **fields)
    redacted = redact_run(run)
    assert redact_run(redacted) == redacted
    return redacted


@pytest.mark.parametrize("generate_token", SHAPES.values(), ids=SHAPES)
def test_random_tokens_are_masked(generate_token):
    generator = random.Random(0)
    for _ in range(200):
        token = generate_token(generator)
        masked = redact_text(f"Server rejected {token} with 401")
        assert masked.startswith("Server rejected ") and masked.endswith(" with 401")
        assert len(masked) - len("Server rejected *** with 401") < len(token) / 2, masked


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"url: /bot12:{TOKEN}/sendMessage", "url: /bot12:***/sendMessage"),
        (
            f"https://hooks.slack.com/services/T0A1B2C3D/{TOKEN}",
            "https://hooks.slack.com/services/***",
        ),
        (f"runs/{'3fa9' * 8}/model.pt", "runs/***/model.pt"),
        ("['sim', '--api-key', 'sesame', '--lr', '1']", "['sim', '--api-key', '***', '--lr', '1']"),
        ("/mnt/c/Users/bob/a:/nfs/home/eve/b", "/mnt/c/Users/<user>/a:/nfs/home/<user>/b"),
        ("/global/homes/b/bob/a /n/home03/eve", "/global/homes/b/<user>/a /n/home03/<user>"),
        ("file:///export/home/users/bob ~eve/a", "file:///export/home/users/<user> ~<user>/a"),
        (r"'D:\\Users\\Bob Smith\\a'", r"'D:\\Users\\<user>\\a'"),
        (r"b'failed\n/home/bob/a'", r"b'failed\n/home/<user>/a'"),
    ],
)
def test_only_the_private_part_of_a_text_is_masked(text, expected):
    assert redact_text(text) == redact_text(expected) == expected


@pytest.mark.parametrize(
    "text",
    [
        "Moved to .envprobe/2026-03-14-093012-5f1c/run/checkpoints/ppo_dqn.zip.",
        "127.0.0.1:8000",
        "[::1]:80",
        "[fe80::1c2b:3d4e:5f6a:7b8c]:8000",
        "/dev/ttyUSB0",
        "<PPOTorchRLModule object at 0x7f3a2b1c4d50>",
        "PPO_CartPole-v1_a1b2c_00000_0_2024-01-01_12-00-00",
        "site-packages/numpy/_multiarray_umath.cpython-311-x86_64-linux-gnu.so",
        "BabyAI-GoToObjMazeS4R2-v0",
        "lr=3.0000000000000004e-05, seed=340282366920938463463374607431768211455",
        "app/users/models.py",
        "token_env.py:TokenEnv",
    ],
)
def test_ordinary_text_is_unchanged(text):
    assert redact_text(text) == text
    assert redact_run(Run(notes=[text])).notes == [text]


def test_a_restored_file_keeps_a_usable_path():
    path = f"mlruns/{'3fa9' * 8}/model.pt"
    run = Run(restored_files=[RestoredFile(path, f".envprobe/2026-03-14-093012-5f1c/run/{path}")])
    assert redact_run(run) == run


def test_harmless_settings_are_unchanged():
    values = [
        *gymnasium.registry,
        *[
            "complete_episodes",
            "MlpPolicy",
            "cuda:0",
            "3s5z",
            "resnet18",
            "lin_0.001",
            "1e-4",
            "64,64",
            "azure",
        ],
        *["<LinearSchedule>", "PrioritizedEpisodeReplayBuffer", "my_package.envs.grid:make_env"],
        *["Qwen/Qwen2.5-0.5B-Instruct", "./runs/a", "/data/maps", "ws://127.0.0.1:8000/step"],
        "dict(net_arch=[64, 64], activation_fn=nn.ReLU)",
    ]
    assert redact_setting(values).trainer.values == {"option": values}


@pytest.mark.parametrize(
    "value",
    ["Tr0ub4dor&3", "correct horse battery", "correct-horse-battery-staple", "x7Kq2Lm9", "a@b.org"],
)
def test_any_other_setting_is_masked_wherever_it_recurs(value):
    command = ["trace", "--set", f"a={value}", "--env-config", json.dumps({"b": value})]
    command += ["--expect", "resets == 1", "--", "--c", value, f"--d={value}"]
    run = redact_setting(value, failure=f"Rejected {value}.", command=command)
    assert run.trainer.values == {"option": "***"}
    assert run.failure == "Rejected ***."
    assert run.command == [word.replace(value, "***") for word in command]


def test_a_url_keeps_its_host_and_loses_an_unknown_path():
    run = redact_setting("https://example.org/a/b?k=sesame", failure="POST /a/b?k=sesame failed")
    assert run.trainer.values == {"option": "https://example.org/***"}
    assert run.failure == "POST /*** failed"


def test_a_flag_in_a_list_names_the_next_item():
    run = redact_setting(["sim", "--password", "sesame", "--auth", "--level", "easy"])
    assert run.trainer.values["option"] == ["sim", "--password", "***", "--auth", "--level", "easy"]


def test_a_secret_variable_is_masked_unless_it_names_a_file(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SIM_SECRET", "/open/sesame")
    monkeypatch.setenv("SIM_CREDENTIALS", str(tmp_path))
    assert redact_text(f"/open/sesame {tmp_path}/env.py") == "*** env.py"


PARTS = [TOKEN, "word", "x7", "/", "/home/", "https://", "-", ".py", "=", " ", ",", "(", ")", "?"]


@given(st.lists(st.sampled_from(PARTS), max_size=8).map("".join))
def test_no_context_hides_a_token_or_breaks_idempotence(text):
    assert TOKEN not in repr(redact_setting(text, traceback=text, command=["--", text]))

"""A header's value is masked whatever its scheme, and the text around it stays."""

import json
import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from envprobe.model.trace import Run, Setting, Trainer
from envprobe.redaction.boundary import redact_run

SECRET = "Zq81xw0c7Lm2"
HEADERS = [
    ("Authorization", f"Token {SECRET}"),
    ("authorization", f"token {SECRET}"),
    ("Authorization", SECRET),
    ("Authorization", "Custom opensesame"),
    ("Authorization", f"Bearer Token {SECRET}"),
    ("Authorization", f"SharedKey account:{SECRET}="),
    ("Authorization", f"type=master&ver=1.0&sig={SECRET}"),
    ("Authorization", f'Digest username="a b", nc=1, realm="x, y", response="{SECRET}"'),
    (
        "Authorization",
        f"AWS4-HMAC-SHA256 Credential=A/s3, SignedHeaders=host;range, Signature={SECRET}",
    ),
    ("Proxy-Authorization", f"Basic {SECRET}=="),
    ("HTTP_AUTHORIZATION", f"Negotiate {SECRET}"),
    ("Cookie", f"theme=dark; sid={SECRET}; lang=en"),
    ("Set-Cookie", f"a=1; Secure; sid={SECRET}"),
    ("X-Api-Key", SECRET),
    ("X-Auth-Token", f"Key {SECRET}"),
]
FORMS = {
    "line": lambda name, value: f"GET /\n{name}: {value}\nAccept: all",
    "repr": lambda name, value: repr({name: value, "Accept": "all"}),
    "bytes": lambda name, value: repr(f"GET /\r\n{name}: {value}\r\nAccept: all".encode()),
    "pairs": lambda name, value: repr([(name.encode(), value.encode()), (b"Accept", b"all")]),
    "json": lambda name, value: json.dumps({name: value, "Accept": "all"}),
    "json in json": lambda name, value: json.dumps(json.dumps({name: value, "Accept": "all"})),
    "har": lambda name, value: json.dumps([{"name": name, "value": value}, "Accept"]),
    "curl": lambda name, value: shlex.join(["curl", "-H", f"{name}: {value}", "-H", "Accept: a"]),
    "quoted curl": lambda name, value: f'curl -H {json.dumps(f"{name}: {value}")} -H "Accept: a"',
    "cut short": lambda name, value: repr({name: value})[:-2],
}


def text(words):
    once = redact_run(Run(output_tail=words))
    assert redact_run(once) == once
    return once.output_tail


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_the_whole_value_goes_and_nothing_else(form):
    masked = [text(form(name, value)) for name, value in HEADERS]
    assert masked == [form(name, "***") for name, _ in HEADERS]


@pytest.mark.parametrize(
    ("words", "masked"),
    [
        (
            f"sent Authorization: Token {SECRET} to the server",
            "sent Authorization: *** to the server",
        ),
        (f"(Authorization: Token {SECRET}, status=401)", "(Authorization: ***, status=401)"),
        (f"Cookie: sid={SECRET} was refused.", "Cookie: *** was refused."),
        (f"bad {SECRET}\nAuthorization: Token {SECRET}", "bad ***\nAuthorization: ***"),
        (f"--api-key={SECRET} lr=0.1", "--api-key=*** lr=0.1"),
    ],
)
def test_the_sentence_around_a_header_stays(words, masked):
    assert text(words) == masked


@pytest.mark.parametrize(
    "words",
    [
        "Authorization failed: the server wants a Token header",
        "allowed: ['Authorization', 'Content-Type']",
        "Content-Type: text/plain; charset=utf-8",
        "cookie: 3 collected in 20 steps",
        "Authorization: None of 20 requests had one",
        "headers['Authorization'] = make_header(user)",
        "max-tokens: 20 and obs-key: pixels",
    ],
)
def test_ordinary_text_stays(words):
    assert text(words) == words


def test_headers_in_settings_and_in_the_command():
    pairs = [["Authorization", f"Token {SECRET}"], {"name": "Cookie", "value": "a=b"}]
    run = Run(
        trainer=Trainer("native", settings={"env_config.headers": Setting(pairs, None, "script")}),
        command=[
            "trace",
            "a.py",
            "--",
            "-H",
            "Authorization: Key k3y",
            "--header=Cookie: a=b; c=d",
        ],
        failure=f"{SECRET} has expired.",
    )
    masked = redact_run(run)
    assert masked.trainer.settings["env_config.headers"].value == [
        ["Authorization", "***"],
        {"name": "Cookie", "value": "***"},
    ]
    assert masked.command[3:] == ["-H", "***", "--header=***"]
    assert masked.failure == "*** has expired."


@pytest.mark.parametrize("piece", ["a-b:", "a=", "Cookie:{"])
def test_a_long_text_without_spaces_is_read_to_its_end(piece):
    filler = piece * 5000
    assert text(f"{filler} token={SECRET}").endswith(" token=***")


PIECES = ["Authorization", "Cookie", ": ", "=", "Token", " ", "a1b2", '"', "'", ",", ";", "\\n"]


@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_masking_twice_changes_nothing_more(words):
    text(words)

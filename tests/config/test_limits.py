"""A config that would cost quadratic time or memory is refused."""

import json

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from envprobe import EnvprobeError
from envprobe.config import documents, project
from envprobe.config.documents import read_document

DEEP_KEY = ".".join(["a"] * 1000)


def read_data(directory, name, text):
    (directory / name).write_text(text, "utf-8")
    return read_document(str(directory / name)).data


@pytest.mark.parametrize(
    "template",
    ["KEY = 1", "[KEY]", "[[KEY]]", "x = {y = 1, KEY = 1}", "x = '''#\"'''' # '\nKEY = 1"],
)
@pytest.mark.parametrize("part", ["a", '"a=" ', "'#'"])
def test_a_deep_toml_key_never_reaches_the_parser(tmp_path, monkeypatch, template, part):
    monkeypatch.delattr(documents.tomllib, "loads")
    with pytest.raises(EnvprobeError, match=r"c\.toml is refused: it nests deeper than 32"):
        read_data(tmp_path, "c.toml", template.replace("KEY", DEEP_KEY.replace("a", part)))


def test_pyproject_has_the_same_limit(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delattr(documents.tomllib, "loads")
    (tmp_path / "pyproject.toml").write_text(f"{DEEP_KEY} = 1")
    with pytest.raises(EnvprobeError, match=r"pyproject\.toml is refused: it nests deeper"):
        project.entries_for(["CartPole-v1"], project.Entry())


@given(st.lists(st.sampled_from(['"', "'", "\\", "#", "\n", "=", "." * 40]), max_size=8))
def test_dots_in_toml_strings_comments_and_floats_are_not_key_parts(tmp_path_factory, parts):
    value = "".join(parts)
    text = f"""
        {".".join(["a"] * 32)} = 0.5  # {"." * 40}
        basic = {json.dumps(value)}
        multiline = ""{json.dumps(value)}""
        literal = '''\n{"." * 40}"'''
        floats = {[0.5] * 40}
    """
    data = read_data(tmp_path_factory.getbasetemp(), "c.toml", text)
    assert data["basic"] == data["multiline"] == value


EXPENSIVE_FILES = {
    "aliases.yaml": ("a: &x " + "y" * 10**4 + "\nb: [" + "*x," * 500 + "]", "expands to more"),
    "tags.yaml": ("%TAG !e! " + "y" * 10**4 + "\n---\na: [" + "!e!a 1," * 500 + "]", "expands"),
    "directives.yaml": ("".join(f"%TAG !{n}! a\n" for n in range(200)) + "---\na: 1", "%TAG"),
    "base60.yaml": ("a: 1" + ":1" * 1000, "integer has more than 1000"),
    "hexadecimal.toml": ("a = 0x" + "f" * 5000, "integer of more than 1000"),
    "key.json": (json.dumps({"k" * 2000: {"a": 1}}), "key of more than 1024"),
}


@pytest.mark.parametrize("name", EXPENSIVE_FILES)
def test_other_expensive_files_are_refused(tmp_path, name):
    text, reason = EXPENSIVE_FILES[name]
    with pytest.raises(EnvprobeError, match=reason):
        read_data(tmp_path, name, text)


def test_yaml_merges_agree_with_pyyaml(tmp_path):
    text = "a: &a {x: 1, y: 1}\nb: &b {x: 2, y: 2, z: 2}\nc: {y: 3, <<: [*a, *b], w: 4}"
    assert read_data(tmp_path, "c.yaml", text) == yaml.safe_load(text)

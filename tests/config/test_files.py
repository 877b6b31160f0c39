import json

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from envprobe import EnvprobeError
from envprobe.config import values
from envprobe.config.documents import read_document
from envprobe.config.files import read_config_file

CLEAN = {"num_envs": 2, "steps": 10000, "lr": 0.0001, "env_config": {"length": 3, "id": "007"}}
TEXTS = {
    "c.yaml": 'num_envs: "2"\n# é\nsteps: 1e4\n\nlr: 1e-4\nenv_config: {length: "3", id: "007"}\n',
    "c.TOML": 'num_envs = 2\nsteps = 1e4\nlr = "1e-4"\n[env_config]\nlength = 3\nid = "007"\n',
    "c.json": '{"num_envs": 2, // é\n"steps": 1E4, "lr": 1e-4,\n'
    '"env_config": {"length": 3, "id": "007"},}',
}


def read(tmp_path, name, content, target=None):
    path = tmp_path / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return read_config_file(str(path), target)


def settings_of(config):
    return {override.key: override.value for override in config.overrides}


@pytest.mark.parametrize("name", TEXTS)
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, name, newline, encoding):
    config = read(tmp_path, name, TEXTS[name].replace("\n", newline).encode(encoding))
    assert json.dumps(settings_of(config)) == json.dumps(CLEAN)
    assert config.overrides[0].line == 1


def test_yaml_pasted_from_a_post(tmp_path):
    config = read(tmp_path, "c.yaml", "```yaml\nenv_config:\n\tlength: 3\n```\n")
    assert settings_of(config) == {"env_config": {"length": 3}}
    assert config.overrides[0].line == 2


ACCENTED = st.text("éèüßñÅø€“—µ°½œ", min_size=1, max_size=2)  # all of them are in cp1252
LETTERS = st.text("cafZ", max_size=4)
SHORT_FILES = [
    ("c.yaml", "a: {}"),
    ("c.yaml", "# {0}\nname: {0}\n"),
    ("c.json", '{{"a": "{}"}}'),
    ("c.toml", "path = '{}'\r\n"),
]
ENCODINGS = ["cp1252", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]


@settings(max_examples=60)
@given(word=st.tuples(LETTERS, ACCENTED, LETTERS).map("".join), file=st.sampled_from(SHORT_FILES))
def test_a_short_file_keeps_its_accents_in_every_encoding(tmp_path_factory, word, file):
    name, template = file
    word = f"x{word}"
    for encoding in ENCODINGS:
        content = template.format(word).encode(encoding)
        is_utf_8_too = not content.isascii() and "\ufffd" not in content.decode(errors="replace")
        if encoding == "cp1252" and is_utf_8_too:
            continue
        config = read(tmp_path_factory.getbasetemp(), name, content)
        assert list(settings_of(config).values()) == [word], encoding


def test_a_setting_named_encoding_declares_nothing(tmp_path):
    config = read(tmp_path, "c.yaml", "encoding: cp1252\nname: café\n")
    assert settings_of(config) == {"encoding": "cp1252", "name": "café"}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("c.toml", '[env_config]\n\tlevel = """#\t#\n\t#"""\n\tsize = 2\n'),
        ("c.toml", "[env_config]\nlevel = '''\n#\t#\n\t#'''\nsize = 2\n"),
        ("c.json", '{"env_config": {\n\t"level": "#\\t#\\n\\t#",\n\t"size": 2}}'),
        ("c.yaml", 'env_config:\n\tlevel: "#\t#\\n\\t#"\n\tsize:\t2\n'),
        ("c.yaml", "env_config:\n  level: |-\n    #\t#\n    \t#\n  size: 2\n"),
        ("c.yaml", "env_config:\n\tlevel: |-\n\t\t#\t#\n\t\t\t#\n\tsize: 2\n"),
        ("c.yaml", "env_config:\n\tsize: 2\n\tlevel: |-\n\t\t#\t#\n\t\t\t#"),
    ],
)
def test_a_tab_in_a_string_stays_a_tab(tmp_path, name, text):
    config = read(tmp_path, name, text)
    assert settings_of(config) == {"env_config": {"level": "#\t#\n\t#", "size": 2}}


def test_json_keeps_counts_floats_and_strings_apart(tmp_path):
    text = '{"n": 1.20E+01, "x": 12.0, "top": Infinity, "url": "http://h/*a*/,]", /* c */}'
    found = settings_of(read(tmp_path, "c.json", text))
    assert json.dumps(found) == '{"n": 12, "x": 12.0, "top": Infinity, "url": "http://h/*a*/,]"}'


@pytest.mark.parametrize(
    ("name", "text"), [("c.json", ""), ("c.json", "// a"), ("c.yaml", "# a\n"), ("c.toml", "\n")]
)
def test_a_file_with_no_settings_says_so(tmp_path, name, text):
    config = read(tmp_path, name, text)
    assert config.overrides == []
    assert "holds no settings" in config.notes[0]


def test_a_params_dump_names_what_it_cannot_restore(tmp_path):
    dump = {
        "in_evaluation": False,
        "env": "<class 'fixed.Fixed'>",
        "policies": {"default_policy": [None]},
        "model": {"size": 8, "encoder": {"kind": "Kind.MLP", "make": "<function f>"}},
    }
    config = read(tmp_path, "params.json", json.dumps(dump))
    assert (config.framework, config.env) == ("rllib", None)
    assert settings_of(config) == {"in_evaluation": False, "model": {"size": 8}}
    assert config.overrides[0].source == "params file"
    assert ": env and model.encoder." in config.notes[0]


def test_tune_yaml(tmp_path):
    text = """
shared: &shared {gamma: 0.9}
cartpole:
  env: CartPole-v1
  run: DQN
  stop: {training_iteration: 100}
  config:
    <<: *shared
    lr: {grid_search: [0.1, 0.01]}
"""
    config = read(tmp_path, "c.yaml", text)
    assert (config.env, config.algo, config.framework) == ("CartPole-v1", "DQN", "rllib")
    assert settings_of(config) == {"gamma": 0.9, "lr": 0.1}
    assert config.overrides[1].line == 9


def test_zoo_yaml_names_what_it_cannot_restore(tmp_path):
    text = """
Pendulum-v1: {n_timesteps: 10, policy: MlpPolicy}
CartPole-v1:
  n_envs: 8
  n_timesteps: !!float 1e5
  normalize: true
  learning_rate: lin_0.001
  policy_kwargs: "dict(net_arch=__import__('os').abort())"
"""
    config = read(tmp_path, "ppo.yml", text, "CartPole-v1")
    assert (config.algo, config.framework) == ("PPO", "sb3")
    assert settings_of(config) == {"n_envs": 8, "total_timesteps": 100000}
    assert all(key in str(config.notes) for key in ("normalize", "learning_rate", "policy_kwargs"))
    with pytest.raises(EnvprobeError, match="several envs"):
        read(tmp_path, "ppo.yml", text)


@pytest.mark.slow
@pytest.mark.extended
def test_a_real_params_json_trains_as_its_config_did(project):
    project.python("""
        import json
        from fixed import Fixed
        from ray.rllib.algorithms.ppo import PPOConfig
        from ray.tune.utils.util import SafeFallbackEncoder

        config = PPOConfig().environment(Fixed, env_config={"length": 4})
        config.env_runners(num_env_runners=0)
        config.training(train_batch_size_per_learner=24, minibatch_size=8)
        json.dump(config.to_dict(), open("params.json", "w"), indent=2, cls=SafeFallbackEncoder)
    """)
    assert "names no env" in project.refusal("trace", "--config", "params.json", "--algo", "ppo")
    report = project.trace("fixed.py:Fixed", "--config=params.json", "--algo=ppo", "--no-confirm")
    assert (report["iterations"][0]["steps"], report["iterations"][0]["episodes"]) == (24, 6)
    assert set(report["explanation"]["inert_keys"]) == {"minibatch_size", "num_env_runners"}
    assert report["explanation"]["unknown_keys"] == []
    assert "callbacks" in report["notes"][0]


def test_a_python_tag_is_named_and_not_run(tmp_path):
    marker = tmp_path / "ran"
    config = read(tmp_path, "c.yaml", f"a: 1\nb: !!python/object/apply:os.mkdir ['{marker}']")
    assert settings_of(config) == {"a": 1}
    assert ": b." in config.notes[0]
    assert not marker.exists()


ALIASES = "a0: &a0 [0]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))


@pytest.mark.parametrize(
    ("name", "text", "says"),
    [
        ("c.yaml", "a: 1\nb: [12\nc: 1\n", "line 3.*from line 2"),
        ("c.json", '{\n"a": 1\n"b": 2}', "line 3: Expecting ',' delimiter"),
        ("c.json", '{/* one\ntwo */ "a": [1,\n],\n"b": tru}', "line 4: Expecting value"),
        ("c.json", '{\n"a": [1,\n2', "line 3: Unterminated array from line 2"),
        ("c.json", '{\n"path": "C:\\Users"}', "line 2: Invalid backslash"),
        ("c.json", '{"a":', "line 1: Expecting value"),
        ("c.yaml", "a:\n\tb: 1\n  c: 2\n", "line 3.*both tabs and spaces"),
        ("c.yaml", "a: 1\n---\nb: 2\n", "line 3: a second document"),
        ("c.yaml", "run: PPO\nconfig: [1]\n", "line 2: config must be a table"),
        ("c.yaml", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0", "is not text"),
        ("c.toml", "a = 1\nb = \n", "line 2"),
        ("c.yaml", "- 1\n- 2\n", "no table of settings"),
        ("c.yaml", ALIASES, "more than 50000 values"),
        ("c.yaml", "a: &a [*a]", "nests deeper"),
        ("c.yaml", "a: " + "[" * 100_000, "nests deeper"),
        ("c.json", "[" * 100_000, "nests deeper"),
        ("c.toml", "a = " + "[" * 100_000, "nests deeper"),
        ("c.yaml", "#" * 2**21, "larger than 1 MiB"),
    ],
    ids=lambda value: ascii(value[:20]),
)
def test_a_bad_file_is_refused_by_name(tmp_path, name, text, says):
    with pytest.raises(EnvprobeError, match=f"{name}.*{says}"):
        read(tmp_path, name, text)


JUNK = st.text(alphabet=st.sampled_from("ab01e.-_=:,[]{}()'\"&*!#<|>? \n\t\0é"), max_size=40)


@pytest.mark.slow
@settings(max_examples=500)
@given(text=JUNK)
def test_any_text_is_read_or_refused(tmp_path_factory, text):
    folder = tmp_path_factory.getbasetemp()
    readers = [values.parse_set, values.parse_env_config, values.parse_want]
    readers += [lambda text: values.parse_set(f"a={text}")]
    readers += [lambda text, name=name: read(folder, name, text) for name in TEXTS]
    for reader in readers:
        try:
            assert reader(text) is not None
        except EnvprobeError as error:
            assert "\n" not in str(error)


NUMBERS = st.integers(-(10**9), 10**9) | st.floats(-1e6, 1e6) | st.booleans() | st.none()


@given(value=st.recursive(NUMBERS, st.lists, max_leaves=5))
def test_set_and_files_agree_with_json(tmp_path_factory, value):
    assert values.parse_set(f"a.b={json.dumps(value)}").value == value
    config = read(tmp_path_factory.getbasetemp(), "r.yaml", yaml.safe_dump({"a": value}))
    assert settings_of(config) == {"a": value}


@pytest.mark.parametrize(
    ("comment", "encoding"), [("設定、長さ", "shift_jis"), ("veľkosť", "cp1250"), ("für", "cp850")]
)
def test_a_comment_in_any_code_page_leaves_the_settings_whole(tmp_path, comment, encoding):
    path = tmp_path / "c.yaml"
    path.write_bytes(f"# {comment}\nseed: 3\n".encode(encoding))
    assert read_document(str(path)).data == {"seed": 3}


@pytest.mark.parametrize(
    ("value", "encoding"), [("設定", "shift_jis"), ("карта", "cp1251"), ("für", "cp850")]
)
def test_a_value_in_an_unknown_code_page_is_refused(tmp_path, value, encoding):
    with pytest.raises(EnvprobeError, match=r"unknown code page\. Save it as UTF-8"):
        read(tmp_path, "c.yaml", f"env_config:\n  map_name: {value}\n".encode(encoding))


def test_a_params_dump_keeps_its_strings(tmp_path):
    env_config = {"version": "1.10", "shaping": "none", "level": "3", "scale": 1e-05, "gain": 0.5}
    dump = {"in_evaluation": False, "env_config": env_config}
    assert settings_of(read(tmp_path, "params.json", json.dumps(dump))) == dump

"""Each query of the user's source matches syntax nodes, and resolves names."""

import ast

import gymnasium
import pytest
from source_analysis.mutations import mutate_program

from envprobe.model.config_form import Document
from envprobe.model.paths import Site
from envprobe.rules.support import step_limits
from envprobe.source_analysis import (
    data_flow,
    episode_ends,
    key_lines,
    references,
    syntax,
    vector_size,
)
from envprobe.source_analysis.value_roles import ValueRoles


@pytest.fixture(autouse=True)
def hide_test_modules(monkeypatch, tmp_path):
    """Keep the queries from searching this repository's test files."""
    get_all = syntax.get_user_globals
    monkeypatch.setattr(
        syntax,
        "get_user_globals",
        lambda: {file: value for file, value in get_all().items() if str(tmp_path) in file},
    )


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("teacher = PPO(make())\nteacher.predict(o)\nstudent.learn(9)", True),
        ("self.teacher = sb3.PPO.load(f)\nself.teacher.predict(o)", True),
        ("teacher = PPO()\ndef fit(teacher): teacher.learn(9)", True),
        ("teacher = PPO()\nprint([teacher for teacher in 'ab'], self.teacher)", True),
        ("teacher = Algorithm()\nfrom stable_baselines3 import PPO as Algorithm", True),
        ("teacher = PPO()\ndef fit(): teacher.learn(9)", False),
        ("teacher = PPO()\nteacher.learn(9)", False),
        ("teacher = PPO()\ntrain(teacher)", False),
        ("teacher = PPO()\ntrain(model=teacher)", False),
        ("teacher = PPO()\nfor each in [teacher]: each.learn(9)", False),
        ("teacher = PPO()\nfrom main import teacher as other", False),
        ("teacher = PPO()\nimport main\nmain.teacher.learn(9)", False),
        ("teacher = PPO().learn(9)\nteacher.predict(o)", False),
        ("teacher = train(PPO())\nteacher.predict(o)", False),
        ("models[0] = PPO()", False),
        ("PPO()", False),
    ],
)
def test_whether_an_object_is_only_consulted(load_module, source, expected):
    site = Site(load_module(source, execute=False).__file__, 1)
    assert data_flow.is_used_only_for(site, ["PPO", "load"], ["predict"]) == expected


@pytest.mark.parametrize(
    ("source", "expected_lines"),
    [
        ("import envprobe as probe\nif 0: probe.mark_iteration()", [2]),
        ("from envprobe import mark_iteration as tick\nif 0: tick()", [2]),
        ("def run():\n from envprobe import mark_iteration\n mark_iteration()", [3]),
        ("def mark_iteration(): pass\nmark_iteration()", []),
        ("import envprobe\ntext = 'envprobe.mark_iteration()'", []),
    ],
)
def test_a_reference_is_resolved_to_its_package(load_module, source, expected_lines):
    load_module(source)
    sites = references.find_references(["envprobe"], "mark_iteration")
    assert [site.line for site in sites] == expected_lines


def test_a_method_of_another_class_is_not_counted(load_module):
    load_module("table, items = {}, set()\ntable.update(a=1), items.update('.update(')")
    assert references.count_method_references("update", receiver_class=set) == 1


@pytest.mark.parametrize(
    ("source", "call_line", "expected_line"),
    [
        ("# size=4\nbuild(\n  # size = 9\n  size=4)", 2, 4),
        ("table = {'size': 4}\nprint('size=4')\nbuild(**table)\nsize = 4", 3, 1),
        ("table = {'size': 9}\ntable['size'] = 4\nsize = 7\nbuild(**table)", 4, 2),
        ("'size = 4'\nbuild(**load())", 2, 2),
    ],
)
def test_the_cited_line_gives_the_key_its_value(load_module, source, call_line, expected_line):
    call = Site(load_module(source, execute=False).__file__, call_line)
    assert key_lines.find_line_near_call("size", 4, call) == expected_line


def test_the_cited_line_is_in_the_table_that_is_used(load_module):
    source = "# size = 5\nold = {'size': 4}\nconfig = {\n 'size': 4,\n}\nnew = {'size': 4}"
    file = load_module(source).__file__
    assert key_lines.find_line_in_table("size", 4, file, "config") == 4
    assert key_lines.find_section_lines(
        load_module("# 'A-v0'\ntable = {'B-v0': dict(size=1),\n 'A-v0': dict(size=2)}").__file__,
        ["A-v0"],
    ) == {"size": 3}


@pytest.mark.parametrize(
    "text",
    [
        '# size = 9\nnote = "size = 9 # x"\nsize = 4',
        'note = """\nsize = 9"""\n"size" = 4',
        '{ // "size": 9\n"url": "a//b", /* "size": 9 */\n"size": 4}',
    ],
)
def test_a_comment_or_string_in_a_config_file_is_not_cited(text):
    assert Document("config", {}, text).line_of("size") == 3


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("if first[0] or second[0]: print(batch.envs[0].unwrapped.score)", True),
        ("for i in np.flatnonzero(first | second): print(batch.envs[i].score)", True),
        ("for flag, inner in zip(first, batch.envs):\n  if flag: print(inner.score)", True),
        ("if 'final_info' in extra: print([inner.score for inner in batch.envs])", True),
        ("if not first.any(): continue\n print(batch.get_attr('score'))", True),
        ("if first[0]: print(other.get_attr('score'))", False),
        ("if reward[0]: print(batch.get_attr('score'))", False),
        ("if extra['progress']: print(batch.get_attr('score'))", False),
        ("if first[0]:\n  batch.reset()\n  print(batch.get_attr('score'))", False),
        ("if other.step([0])[2]: print(batch.get_attr('score'))", False),
    ],
)
@pytest.mark.parametrize("seed", range(5))
def test_a_late_read_is_found_by_data_flow(body, expected, seed):
    source = (
        "batch, other = ENVS\nwhile True:\n"
        f" _, reward, first, second, extra = batch.step([0])\n {body}"
    )
    tree = ast.parse(mutate_program(source, seed))
    envs = (object(), object())
    variables = [node.id for node in tree.body[1].targets[0].elts]
    roles = ValueRoles(tree, dict(zip(variables, envs, strict=True)), envs[:1])
    reads = episode_ends.find_env_reads(episode_ends.find_end_statements(tree.body, roles), roles)
    assert ("score" in dict(reads)) == expected


@pytest.mark.parametrize(
    ("creation", "expected"),
    [
        ("gym.vector.SyncVectorEnv([lambda: make(env_seed) for _ in range(width)])", "width"),
        ("factories = [make] * width; gym.vector.SyncVectorEnv(factories)", "width"),
        ("gym.make_vec('CartPole-v1', width)", "width"),
        ("build(env_seed, width)", "width"),
        ("gym.vector.SyncVectorEnv([lambda: make(env_seed)] * 2)", None),
    ],
)
def test_the_size_of_a_vector_env_is_found_by_its_position(load_module, creation, expected):
    module = load_module(f"""
        import gymnasium as gym
        env_seed = width = 2
        def build(seed, count):
            return gym.make_vec("CartPole-v1", num_envs=count)
        if False:
            {creation}
    """)
    size = vector_size.find_size_expression(module.__file__, vars(module), 2)
    assert (size and size.id) == expected


@pytest.mark.parametrize(
    ("step_body", "expected"),
    [
        ("self.count += 1; return self.count >= self.size", ("size", 50)),
        ("self.count = self.count + 1; return self.size - 1 < self.count", ("size", 50)),
        ("return self.count >= self.size", ("size", 50)),
        ("self.count += action; return self.count >= self.size", None),
    ],
)
def test_a_step_limit_is_found_by_its_use(load_module, step_body, expected):
    module = load_module(f"""
        class Game:
            def __init__(self):
                self.max_steps, self.size, self.count = 7, 50, 0

            def step(self, action):
                {step_body}
    """)
    assert step_limits.declared_by(module.Game()) == expected


def test_gymnasium_still_stores_its_limit_under_the_private_name():
    env = gymnasium.make("CartPole-v1", max_episode_steps=7)
    assert step_limits.declared_by(env) == ("_max_episode_steps", 7)

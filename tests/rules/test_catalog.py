"""Every rule is one file and one entry of the list, and nothing outside rules/ names it."""

import ast
import re
import typing
from pathlib import Path

import pytest

import envprobe
from envprobe.rules import catalog
from envprobe.rules.rule import Rule

PACKAGE = Path(envprobe.__file__).parent
FOLDERS = {
    "Results": "contract",
    "Multi-agent envs": "agents",
    "Episode ends": "endings",
    "State and seeds": "state",
    "Trainers": "trainer",
    "The learner": "audit",
    "Logs": "logs",
    "Evaluation": "evaluation",
}
DETECTORS = [name for name in vars(Rule) if name.startswith("on_")]
LISTED = [
    pytest.param(FOLDERS[title], rule, id=rule.name)
    for title, rules in catalog.GROUPS.items()
    for rule in rules
]


def test_every_rule_file_is_listed_once():
    files = [
        path.stem.replace("_", "-")
        for path in (PACKAGE / "rules").glob("*/[!_]*.py")
        if path.parent.name != "support"
    ]
    assert sorted(files) == sorted(rule.name for rules in catalog.GROUPS.values() for rule in rules)


@pytest.mark.parametrize(("folder", "rule"), LISTED)
def test_a_rule_is_whole_in_the_file_of_its_name(folder, rule):
    assert type(rule).__module__ == f"envprobe.rules.{folder}.{rule.name.replace('-', '_')}"
    assert all([rule.title, rule.detection, rule.effect, rule.fix])
    assert "on_audit" in vars(type(rule)) or any(map(rule.overrides, DETECTORS))
    assert set(rule.superseded_by) <= set(catalog.RULES)
    wordings = [wording for name in dir(rule) if (wording := rule.wording_of(name))]
    assert wordings
    assert all(typing.get_type_hints(wording)["return"] is str for wording in wordings)


@pytest.mark.parametrize("rule", catalog.RULES.values(), ids=catalog.RULES)
def test_the_manual_says_which_rules_a_trace_can_see(rule):
    is_passive = any(map(rule.overrides, ("on_call", "on_trace", "on_summary")))
    assert [is_passive, rule.needs_probes, rule.needs_audit].count(True) == 1


def test_the_inspector_the_probes_and_the_launcher_name_no_rule():
    names = re.compile("|".join(name.replace("-", "[-_]") for name in catalog.RULES))
    files = [*(PACKAGE / "child").rglob("*.py"), *(PACKAGE / "launcher").glob("*.py")]
    assert [path.name for path in files if names.search(path.read_text())] == []


def modules_imported_by(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_what_rules_share_is_in_support_and_not_in_a_rules_file():
    rule_modules = {type(rule).__module__ for rule in catalog.RULES.values()}
    imports = {
        (path.stem, module.rpartition(".")[2])
        for path in (PACKAGE / "rules").glob("*/*.py")
        for module in rule_modules.intersection(modules_imported_by(path))
    }
    assert imports == {("identical_copies", "same_seed_every_reset")}


def test_the_users_process_gets_the_rules_without_the_analysis(project):
    source = """
        import sys
        import envprobe.child.inspector.inspector
        print([name for name in sys.modules if name.startswith(("envprobe.anal", "envprobe.rend"))])
    """
    assert project.python(source) == "[]\n"

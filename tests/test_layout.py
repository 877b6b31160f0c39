"""The shape that docs/architecture.md describes, where import-linter cannot hold it."""

import ast
import re
from pathlib import Path

import envprobe

PACKAGE = Path(envprobe.__file__).parent
SOURCES = {
    path.relative_to(PACKAGE).as_posix(): path.read_text("utf-8") for path in PACKAGE.rglob("*.py")
}
EXTENSION_POINTS = ("frameworks/", "families/", "rules/")


def test_only_the_extension_points_name_a_trainer():
    trainer = re.compile(r"(?<!u)rllib|sb3|stable.baselines|skrl", re.IGNORECASE)
    naming = {name for name, text in SOURCES.items() if trainer.search(text)}
    assert {name for name in naming if not name.startswith(EXTENSION_POINTS)} == set()


def test_no_import_of_our_own_modules_hides_in_a_string():
    folders = "|".join(path.parent.name for path in PACKAGE.glob("*/__init__.py"))
    own_module = re.compile(rf"(^|import |from )envprobe\.({folders})\b")
    strings = [
        (name, node.value)
        for name, text in SOURCES.items()
        if "envprobe." in text
        for node in ast.walk(ast.parse(text))
        if isinstance(node, ast.Constant) and isinstance(node.value, str)
    ]
    assert [(name, text) for name, text in strings if own_module.search(text)] == []

"""The manual's commands run, and print what it shows."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# Pages whose shown output is cut from the commands beside it.
WITH_OUTPUT = ("README.md", "examples.md", "run.md")


def blocks(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE
    )


def commands(page):
    lines = "".join(blocks(page, "sh")).replace("scripts/dev ", "").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("envprobe ")]


@pytest.mark.slow
@pytest.mark.parametrize("page", list(filter(commands, PAGES)), ids=lambda page: page.name)
def test_commands_run(project, page):
    shutil.copytree(ROOT / "fixtures", project.folder / "fixtures")
    shutil.copy(ROOT / "fixtures/scripts/one_step_dqn.py", project.folder / "train.py")
    shutil.copy(ROOT / "fixtures/correct/fixed_horizon.py", project.folder / "my_env.py")
    shutil.copy(ROOT / "fixtures/scripts/late_collapse.py", project.folder / "my_loop.py")
    project.write("pyproject.toml", '[[tool.envprobe.targets]]\ntarget = "my_env.py"')
    printed = set()
    for arguments in commands(page):
        result = project.run(*arguments)
        assert result.code == 0, (arguments, result.err, result.out)
        printed.update((result.out + result.err).splitlines())
    if page.name in WITH_OUTPUT:
        assert set("".join(blocks(page, "text")).splitlines()) - {"..."} <= printed


@pytest.mark.slow
def test_the_python_example_runs(project):
    (example,) = blocks(ROOT / "docs/commands.md", "python")
    assert "iteration 3" in project.python(example)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists()
        if anchor:
            titles = re.findall(r"^#+ (.*)", path.read_text("utf-8").replace("`", ""), re.MULTILINE)
            assert anchor in [title.lower().replace(" ", "-") for title in titles]

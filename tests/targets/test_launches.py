"""Each way to start a program gives the same counts, under `trace` and under `run`."""

import json
import sys

import pytest

pytestmark = pytest.mark.slow

TRAIN = """
    import argparse
    import envprobe
    from player import play

    def main():
        parser = argparse.ArgumentParser()
        parser.add_argument("-e", "--episodes-each", type=int, default=2)
        args = parser.parse_args()
        for _ in range(3):
            for _ in range(args.episodes_each):
                play(1)
            envprobe.mark_iteration()

    if __name__ == "__main__":
        main()
"""


def notebook(*sources, language="python"):
    cells = [{"cell_type": "markdown", "source": "# Training"}]
    cells += [{"cell_type": "code", "source": each.splitlines(True)} for each in sources]
    return json.dumps({"cells": cells, "metadata": {"kernelspec": {"language": language}}})


@pytest.fixture
def laid_out(project):
    project.write("pkg/__init__.py", "")
    project.write("pkg/train.py", TRAIN)
    project.write("pkg/__main__.py", "from .train import main\nmain()")
    project.write_program("go.sh", '#!/bin/sh\nset -e\npython -m pkg.train "$@"')
    script = (
        f"#!{sys.executable}\nimport sys\nsys.path.append('')\nfrom pkg.train import main\nmain()"
    )
    project.write_program("bin/train-it", script)
    project.environment["PATH"] += f":{project.folder / 'bin'}"
    return project


@pytest.mark.parametrize(
    "target", ["-m pkg.train", "-m pkg", "pkg.train:main", "pkg/train.py:main", "go.sh", "train-it"]
)
def test_each_launch(laid_out, target):
    arguments = [*target.split(), "--", "-e", "4"]
    watched = laid_out.watch(*arguments)
    assert watched["totals"] == laid_out.tally() == {"resets": 12, "steps": 60, "episodes": 12}
    traced = laid_out.trace(*arguments)
    assert [row["steps"] for row in traced["iterations"]] == [20]
    assert [row["steps"] for row in watched["iterations"]] == [20] * 3
    assert traced["reset_causes"][0]["file"] == watched["reset_causes"][0]["file"] == "player.py"
    assert traced["command"] == f"envprobe trace {target} -- -e 4"


def test_a_programs_arguments_can_be_set_and_its_files_are_put_back(laid_out):
    laid_out.write("kept.txt", "old")
    script = laid_out.write_program(
        "go.sh", "#!/bin/sh\npython -c \"open('kept.txt', 'w')\"\npython -m pkg"
    )
    report = laid_out.trace(script, "--set=episodes_each=3")
    assert report["iterations"][0]["steps"] == 15
    assert (laid_out.folder / "kept.txt").read_text() == "old"


def test_pytest_is_a_program(project):
    project.write("test_it.py", "import player\ndef test_play():\n    player.play(2)")
    assert project.watch("pytest", "--", "-q", "test_it.py")["totals"]["steps"] == 10


def test_a_crash_in_a_programs_python_has_its_traceback(project):
    project.write("train.py", "import player\nplayer.play(1)\n1 / 0")
    report = project.trace(project.write_program("go.sh", "#!/bin/sh\npython train.py"), code=3)
    assert "ZeroDivisionError" in report["failure"]
    assert 'File "train.py", line 3' in report["traceback"]


@pytest.mark.parametrize("body", ["return Fixed()", "env = play(2); return env"])
def test_a_function_that_returns_an_env_is_still_a_factory(project, body):
    source = f"from player import Fixed, play\ndef build():\n    {body}\ndef main():\n    {body}"
    project.write("making.py", source)
    for name in ("build", "main"):
        report = project.trace(f"making:{name}", "--no-confirm", "--set=rollout_length=12")
        assert (report["framework"]["name"], report["iterations"][0]["steps"]) == ("native", 10)
        assert project.run("check", f"making:{name}").code == 0


def test_a_notebook_runs_with_its_magics_and_is_cited_by_cell(project):
    cells = [
        "%env EPISODES=3\n!echo from a shell\nimport os, sys\nsys.path.append('..')",
        "from fixed import Fixed\nenv = Fixed()",
        "for _ in range(int(os.environ['EPISODES'])):\n    env.reset()\n    %time env.step(0)",
    ]
    book = project.write("books/train.ipynb", b"\xef\xbb\xbf" + notebook(*cells).encode())
    before = (project.folder / book).read_bytes()
    assert "from a shell" in project.run("run", book).out
    for report in (project.trace(book), project.watch(book)):
        (cause,) = report["reset_causes"]
        assert (cause["resets"], cause["file"], cause["line"]) == (3, f"{book}:cell 4", 2)
    assert (project.folder / book).read_bytes() == before
    assert not list(project.home.iterdir())


def test_a_notebook_stops_at_the_cell_that_fails(project):
    book = project.write(
        "train.ipynb", notebook("import player", "player.play(1)\n1 / 0", "player.play(1)")
    )
    for report in (project.trace(book, code=3), project.watch(book, code=1)):
        assert report["totals"]["steps"] == 5
        assert 'File "train.ipynb:cell 3", line 2' in report["traceback"]
        assert "IPython" not in report["traceback"]


def test_check_takes_the_env_of_a_notebook_or_a_module(laid_out):
    book = laid_out.write("train.ipynb", notebook("from player import play\nplay(9)"))
    for target in ([book], ["-m", "pkg.train"], ["pkg.train:main"]):
        report = laid_out.run("check", *target, "--format=json").json
        assert report["passed"]
        assert [note for note in report["notes"] if not note.startswith("Moved aside")] == []


@pytest.mark.parametrize("command", ["trace", "run"])
@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        (["-m", "pkg.missing"], "There is no module pkg.missing. Install it"),
        (["-m", "empty"], "a package with no __main__.py"),
        (["-m", "player.py"], "Give it without -m"),
        (["-m", "pkg", "player.py"], "takes the place of a target"),
        (["./quiet.sh"], "started no Python"),
        (["locked.sh"], "chmod +x"),
        (["./windows.sh"], "Unix line ends"),
        (["./missing.sh"], "There is no file"),
        (["r.ipynb"], "is a notebook in R"),
        (["cut.ipynb"], "is not a notebook of format 4"),
    ],
)
def test_bad_launches_get_one_message(laid_out, command, arguments, says):
    laid_out.write("empty/__init__.py", "")
    laid_out.write_program("quiet.sh", "#!/bin/sh\ntrue")
    laid_out.write_program("windows.sh", "#!/bin/sh\r\ntrue\r\n")
    laid_out.write("locked.sh", "#!/bin/sh\ntrue")
    laid_out.write("r.ipynb", notebook("x <- 1", language="R"))
    laid_out.write("cut.ipynb", notebook("x = 1")[:40])
    assert says in laid_out.refusal(command, *arguments)

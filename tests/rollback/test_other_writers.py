"""A write by a process outside the run is never undone."""

import contextlib
import os
import re
import sqlite3
import sys
from pathlib import Path

import pytest

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("seccomp")]

START = """
import os, pathlib
notes = pathlib.Path("notes")
"""


def original_named_in(run):
    (note,) = run.notes
    assert note.startswith("Not put back (another process wrote there too, or still may): notes.")
    named = re.search(r"The original is (\S+)\.", note)
    return named and Path(named[1]).read_text()


@pytest.mark.parametrize(
    ("script", "final", "original"),
    [
        ("notes.write_text('run'); run_outside('printf own > notes')", "own", "old"),
        ("notes.unlink(); run_outside('printf theirs > notes')", "theirs", "old"),
        ("notes.write_text('run'); run_outside('rm notes')", None, "old"),
        (
            "notes.write_text('run'); run_outside('printf theirs > notes'); notes.unlink()",
            "theirs",
            "old",
        ),
        (
            "file = open(notes, 'w'); run_outside('printf theirs > swap; mv swap notes')",
            "theirs",
            "old",
        ),
        (
            "log = open(notes, 'a', 1); log.write('1\\n'); run_outside('echo 2 >> notes');"
            "log.write('3\\n')",
            "old1\n2\n3\n",
            None,
        ),
        (
            "logs = [open(notes, 'r+') for _ in range(3)]; run_outside('printf theirs > notes')",
            "theirs",
            "old",
        ),
    ],
    ids=["after", "after-delete", "deletes", "between", "while-open", "shared-log", "open-thrice"],
)
def test_a_file_that_both_write_ends_as_the_other_left_it(
    project, run_script, script, final, original
):
    project.write("notes", "old")
    run = run_script(START + script)
    assert (Path("notes").read_text() if os.path.exists("notes") else None) == final
    assert original_named_in(run) == original


WRITE_AND_CLOSE = {
    "unbuffered": "open(notes, 'wb', 0).write(b'run')",
    "mapped": "import mmap\nwith open(notes, 'r+b') as file: m = mmap.mmap(file.fileno(), 0)\n"
    "m[:] = b'run'; m.close()",
    "process-ended": "if not os.fork(): file = open(notes, 'w'); os._exit(0)\nos.wait()",
    "subprocess": "os.system('printf run > notes')",
}


@pytest.mark.parametrize("way", WRITE_AND_CLOSE)
def test_a_closed_file_is_no_longer_the_runs(project, run_script, way):
    project.write("notes", "old")
    run = run_script(START + WRITE_AND_CLOSE[way] + "\nrun_outside('printf theirs > notes')")
    assert Path("notes").read_text() == "theirs"
    assert original_named_in(run) == "old"


def test_a_file_that_is_still_mapped_or_handed_on_stays_the_runs(project, run_script):
    for name in ("mapped", "notes"):
        project.write(name, "old")
    run = run_script("""
        import mmap, os, time
        with open("mapped", "r+b") as file:
            mapped = mmap.mmap(file.fileno(), 0)
        reader, writer = os.pipe()
        if not os.fork():
            notes = open("notes", "wb", 0)
            if not os.fork():
                time.sleep(0.5)
                notes.write(b"run")
            os._exit(0)
        os.close(writer)
        os.read(reader, 1)
        mapped[:] = b"run"
    """)
    assert [each.path for each in run.restored_files] == ["mapped", "notes"]


def test_a_file_that_gets_the_inode_of_the_runs_deleted_log_is_not_the_runs(project, run_script):
    project.write("notes", "old")
    script = "notes.write_text('run'); open('log', 'a').close(); os.remove('log');"
    run_script(START + script + "run_outside('printf theirs > swap; mv swap notes')")
    assert Path("notes").read_text() == "theirs"


def test_a_write_before_the_runs_own_is_what_comes_back(project, run_script):
    project.write("notes", "old")
    run = run_script(START + "run_outside('printf theirs > notes'); notes.write_text('run')")
    assert Path("notes").read_text() == "theirs"
    assert [each.path for each in run.restored_files] == ["notes"]


def test_a_file_that_anrun_outside_can_still_write_is_left(project, run_script):
    project.write("notes", "old")
    project.write("read", "old")
    with open("notes", "a") as log, open("read"):
        run = run_script(START + "notes.write_text('run'); open('read', 'w').close()")
        log.write(" goes on")
    assert (Path("notes").read_text(), Path("read").read_text()) == ("run goes on", "old")
    assert original_named_in(run) == "old"


def test_files_that_only_another_process_changes_are_left_without_a_note(project, run_script):
    for name in ("a/changed", "gone", "opened"):
        project.write(name, "old")
    command = "printf new > a/changed; rm gone; touch new; mv a/changed opened"
    run = run_script(f"open('opened', 'r+').close(); run_outside({command!r})")
    assert (Path("opened").read_text(), os.path.exists("gone")) == ("new", False)
    assert (os.path.exists("new"), run.restored_files, run.notes) == (True, [], [])


@pytest.mark.parametrize("ending", ["log.close()", ""], ids=["closed", "open"])
def test_a_new_file_that_another_process_appends_to_stays(run_script, ending):
    run_script(f"""
        import os
        os.mkdir("logs")
        open("logs/own", "w").close()
        log = open("logs/shared", "a", 1); log.write("1\\n"); {ending}
        run_outside("echo 2 >> logs/shared")
    """)
    assert os.listdir("logs") == ["shared"]
    assert Path("logs/shared").read_text() == "1\n2\n"


@pytest.mark.parametrize("journal_mode", ["delete", "wal"])
@pytest.mark.parametrize("statement", ["select * from trials", "insert into trials values(1)"])
def test_a_row_that_another_process_commits_stays(project, run_script, journal_mode, statement):
    with contextlib.closing(sqlite3.connect("study.db")) as database:
        database.executescript(f"pragma journal_mode={journal_mode}; create table trials(n)")
    project.write(
        "commit.py",
        """
        import sqlite3
        sqlite3.connect("study.db").executescript("insert into trials values(2)")
    """,
    )
    run_script(f"""
        import os, sqlite3
        study = sqlite3.connect("study.db")
        study.executescript({statement!r})
        run_outside("{sys.executable} commit.py")
        study.execute("insert into trials values(3)")
        os._exit(0)
    """)
    with contextlib.closing(sqlite3.connect("study.db")) as database:
        assert database.execute("pragma integrity_check").fetchall() == [("ok",)]
        assert database.execute("select * from trials where n > 1").fetchall() == [(2,)]

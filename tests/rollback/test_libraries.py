"""Libraries that write from C."""

import contextlib
import sqlite3

import pytest
from rollback.trees import read_tree

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("seccomp")]

WRITERS = {
    "torch": """
        import torch
        net = torch.nn.Linear(1, 1)
        torch.save(net.state_dict(), "a")
        mapped = torch.from_file("b", shared=True, size=3, dtype=torch.uint8).fill_(1)
        torch.jit.save(torch.jit.script(net), "c")
        torch.jit.trace(torch.neg, torch.ones(1)).save("folder/d")
    """,
    "safetensors": """
        import numpy as np
        from safetensors.numpy import save_file
        for name in ("a", "b", "c", "folder/d"):
            save_file({"weights": np.ones(3)}, name)
    """,
    "h5py": """
        import h5py
        for name in ("a", "b", "c"):
            with h5py.File(name, "w") as file:
                file["weights"] = [1]
        with h5py.File("a", "a") as file:
            file["more"] = [1]
        left_open = h5py.File("folder/d", "w")
    """,
    "numpy": """
        import numpy as np
        np.ones(3).tofile("a")
        with open("b", "ab") as file:
            np.save(file, np.ones(3))
        for name, mode in (("c", "r+"), ("folder/d", "w+")):
            mapped = np.memmap(name, np.uint8, mode, shape=3)
            mapped[:] = 1
            mapped.flush()
    """,
    "pyarrow": """
        import os, pyarrow.fs
        local, folder = pyarrow.fs.FileSystem.from_uri(os.getcwd())
        with local.open_output_stream(f"{folder}/a") as stream:
            stream.write(b"new")
        pyarrow.fs.copy_files(f"{folder}/a", f"{folder}/b")
        local.move(f"{folder}/c", f"{folder}/a")
        local.delete_dir(f"{folder}/folder")
    """,
    "pyarrow.dataset": """
        import pyarrow as pa, pyarrow.csv, pyarrow.dataset
        table = pa.table({"reward": [1]})
        for name in ("a", "b", "c"):
            pa.csv.write_csv(table, name)
        pa.dataset.write_dataset(
            table, "folder", format="csv", existing_data_behavior="delete_matching"
        )
    """,
}


@pytest.mark.parametrize("library", WRITERS)
def test_files_that_a_library_writes_are_put_back(project, run_script, library):
    pytest.importorskip(library)
    names = ["a", "b", "c", "folder/d"]
    for name in names:
        project.write(name, "old")
    before = read_tree(".")
    run = run_script(WRITERS[library])
    assert read_tree(".") == before
    assert [each.path for each in run.restored_files] == names
    assert not [note for note in run.notes if "Not put back" in note]


def rows(path):
    with contextlib.closing(sqlite3.connect(path)) as database:
        return [number for (number,) in database.execute("select * from trials")]


@pytest.mark.parametrize("journal", ["delete", "wal"])
def test_a_database_comes_back_without_the_runs_side_files(project, run_script, journal):
    for name in ("study.db", "read.db", "direct.db"):
        with contextlib.closing(sqlite3.connect(name)) as database:
            database.execute(f"pragma journal_mode={journal}")
            database.executescript("create table trials(n); insert into trials values(1)")
    before = read_tree(".")
    run = run_script("""
        import os, sqlite3
        study = sqlite3.connect("file:study.db?cache=private", uri=True)
        study.execute("insert into trials values(2)")
        study.commit()
        study.execute("insert into trials values(3)")
        direct = sqlite3.Connection("direct.db")
        direct.executescript("drop table trials")
        direct.close()
        reader = sqlite3.connect("read.db")
        reader.execute("select * from trials").fetchall()
        os._exit(0)
    """)
    assert read_tree(".") == before
    assert rows("study.db") == rows("direct.db") == [1]
    assert not [note for note in run.notes if "Not put back" in note]


@pytest.mark.parametrize("module", ["dbm.gnu", "dbm.ndbm", "dbm.dumb"])
def test_a_shelf_is_put_back(project, run_script, module):
    with pytest.importorskip(module, exc_type=ImportError).open("shelf", "c") as database:
        database["best"] = "old"
    before = read_tree(".")
    run = run_script("import shelve\nwith shelve.open('shelf') as shelf: shelf['best'] = 1")
    assert read_tree(".") == before
    assert run.restored_files

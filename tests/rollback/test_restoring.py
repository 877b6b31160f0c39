"""What a run changes is restored, and its new files are moved aside."""

import errno
import os
import subprocess
import sys
from pathlib import Path

import pytest
from rollback.trees import read_tree

from envprobe.rollback import snapshot as snapshot_module
from envprobe.rollback.backups import BackupWriter
from envprobe.rollback.plan import Owner, RollbackPlan
from envprobe.rollback.restore import restore_files

pytestmark = pytest.mark.slow


def versions(run):
    """The content of the run's version of each file that was put back."""
    return {
        each.path: each.run_version and Path(each.run_version).read_bytes()
        for each in run.restored_files
    }


def test_each_way_to_change_a_file_is_undone(project, run_script, each_monitor):
    names = "write append raw fd cut gone moved over copy zipped dup sub/deep sub/at".split()  # noqa: SIM905
    for name in names:
        project.write(name, f"old {name}")
    outside = project.write(project.home / "outside.txt", "old")
    before = read_tree(project.folder)
    run = run_script(f"""
        import bz2, io, os, pathlib, shutil, sys, tempfile
        pathlib.Path("write").write_text("new")
        log = open("append", "a")
        print("!", end="", file=log, flush=True)
        io.FileIO(b"raw", "w").write(b"new")
        os.write(os.open("fd", os.O_WRONLY), b"NEW")
        os.truncate("cut", 3)
        os.remove("gone")
        os.rename("moved", "elsewhere")
        with tempfile.NamedTemporaryFile(dir=".", delete=False) as file:
            file.write(b"new")
        os.replace(file.name, "over")
        shutil.copyfile("write", "copy")
        bz2.open("zipped", "wb").close()
        with open("dup", "w") as file:
            os.dup2(file.fileno(), 99)
        os.write(99, b"new")
        os.unlink("at", dir_fd=os.open("sub", os.O_RDONLY))
        pathlib.Path({str(outside)!r}).write_text("new")
        pathlib.Path("fresh").write_text("new")
        os.chdir("sub")
        open("deep", "w").write("new")
    """)
    assert read_tree(project.folder) == before
    (moved,) = project.folder.glob(".envprobe/*/run/fresh")
    assert moved.read_text() == "new"
    assert outside.read_text() == "old"
    kept = versions(run)
    assert kept.pop("zipped").startswith(b"BZh")
    assert kept == {
        **dict.fromkeys(["write", "raw", "over", "copy", "dup", "sub/deep", str(outside)], b"new"),
        **dict.fromkeys(["gone", "moved", "sub/at"]),
        "append": b"old append!",
        "fd": b"NEW fd",
        "cut": b"old",
    }
    assert run.notes[0].startswith("Moved aside: ") and "fresh" in run.notes[0]
    assert Path(".envprobe/.gitignore").read_text() == "*\n"


def test_deleted_and_moved_folders_come_back_without_a_copy(project, run_script, seccomp):
    for name in ("runs/1/model", "runs/2/model", "logs/a/events"):
        project.write(name, name)
    os.chmod("runs/1", 0o750)
    os.symlink("2", "runs/latest")
    before, inode = read_tree("."), os.stat("runs/1/model").st_ino
    run = run_script("""
        import os, shutil
        shutil.rmtree("runs")
        os.rename("logs", "logs.old")
    """)
    assert read_tree(".") == before
    assert os.stat("runs/1/model").st_ino == inode
    assert list(versions(run).values()) == [None] * 4
    assert not os.path.exists(".envprobe")


def test_nothing_is_kept_of_files_that_end_as_they_were(project, run_script, each_monitor):
    project.write("read", "old")
    project.write("touched", "old")
    os.mkfifo("pipe")
    modified = os.stat("touched").st_mtime_ns
    run = run_script("""
        import os, pathlib, subprocess, tempfile
        open("read", "r+").read()
        pathlib.Path("touched").touch()
        open(os.devnull, "w").write("x")
        os.write(os.open("pipe", os.O_RDWR), b"x")
        with tempfile.TemporaryDirectory(dir=".") as folder:
            subprocess.run(["touch", f"{folder}/video.mp4"], check=True)
    """)
    assert (run.restored_files, run.notes) == ([], [])
    assert os.stat("touched").st_mtime_ns == modified
    assert not [name for name in os.listdir() if name.startswith((".envprobe", "tmp"))]


def test_several_processes_and_threads_change_the_same_files(project, run_script, each_monitor):
    for name in ("log", "model", "printed"):
        project.write(name, "old\n")
    before = read_tree(".")
    run = run_script("""
        import multiprocessing, os, subprocess, sys, threading

        def work():
            for number in range(20):
                with open("log", "a") as log:
                    log.write("line\\n")
                mine = f"model.{os.getpid()}.{threading.get_ident()}"
                with open(mine, "w") as file:
                    file.write("new")
                os.replace(mine, "model")

        fork = multiprocessing.get_context("fork")
        workers = [fork.Process(target=work) for _ in range(3)]
        workers += [threading.Thread(target=work) for _ in range(2)]
        for each in workers:
            each.start()
        with open("printed", "w") as printed:
            code = "print('new'); open('log', 'a').write('line\\\\n')"
            child = subprocess.Popen([sys.executable, "-c", code], stdout=printed)
        child.wait()
        for each in workers:
            each.join()
    """)
    assert read_tree(".") == before
    assert versions(run) == {
        "log": b"old\n" + b"line\n" * 101,
        "model": b"new",
        "printed": b"new\n",
    }
    assert not [note for note in run.notes if "Not put back" in note]


@pytest.mark.parametrize("directory", [".cache/agent", "venv/lib/site-packages/zoo"])
def test_a_model_in_a_cache_or_a_package_is_restored(project, run_script, each_monitor, directory):
    model = project.write(project.home / directory / "model", "trained")
    run_script(f"open({str(model)!r}, 'w'); open({str(model)!r} + '.lock', 'x')")
    assert (os.listdir(model.parent), model.read_text()) == (["model"], "trained")


def test_a_sparse_file_and_the_runs_version_stay_sparse(run_script, each_monitor):
    with open("buffer", "wb") as file:
        file.seek(2**25)
        file.write(b"old")
        file.truncate(2**26)
    before = read_tree(".")
    run = run_script("open('buffer', 'r+b', 0).write(b'new')")
    assert read_tree(".") == before
    for path in ("buffer", run.restored_files[0].run_version):
        assert os.stat(path).st_blocks * 512 < 2**20


def test_a_new_package_is_removed_with_its_bytecode(project, run_script, each_monitor):
    before = read_tree(".")
    run_script(f"""
        import os
        os.system("mkdir package; touch package/module.py; {sys.executable} -m compileall package")
        assert os.listdir("package/__pycache__")
    """)
    assert read_tree(".") == before


def test_sockets_pipes_and_unnamed_files_are_undone(run_script, seccomp):
    os.mkfifo("old-pipe")
    names = sorted(os.listdir())
    run_script("""
        import os, socket
        os.remove("old-pipe")
        os.mkfifo("pipe")
        socket.socket(socket.AF_UNIX).bind("socket")
        descriptor = os.open(".", os.O_TMPFILE | os.O_WRONLY)
        os.write(descriptor, b"new")
        os.link(f"/proc/self/fd/{descriptor}", "named", src_dir_fd=os.open(".", os.O_RDONLY))
    """)
    assert sorted(os.listdir()) == sorted([*names, ".envprobe"])
    assert Path("old-pipe").is_fifo()


def test_a_signal_handler_fails_no_file_call(project, run_script, each_monitor):
    project.write("model", "old")
    before = read_tree(".")
    run_script("""
        import os, pathlib, pickle, shutil, signal
        signal.signal(signal.SIGALRM, lambda *_: None)
        signal.setitimer(signal.ITIMER_REAL, 0.0001, 0.0001)
        for _ in range(300):
            os.mkdir("directory")
            pathlib.Path("directory/file").write_text("new")
            os.replace("directory/file", "model")
            shutil.rmtree("directory")
        signal.setitimer(signal.ITIMER_REAL, 0)
        assert os.mkdir in os.supports_dir_fd and b"envprobe" not in pickle.dumps(os.mkdir)
    """)
    assert read_tree(".") == before


def test_the_snapshot_leaves_an_editors_save_and_says_that_writers_are_unknown(
    project, run_script, snapshot
):
    for name in ("train.py", "model"):
        project.write(name, "old")
    run = run_script("import os; os.system('rm model'); run_outside('printf edited > train.py')")
    assert (Path("model").read_text(), Path("train.py").read_text()) == ("old", "edited")
    (note,) = run.notes
    assert "cannot tell which process" in note


def create_backup_writer(directory):
    directory = os.path.realpath(directory)
    store = os.path.join(directory, ".envprobe", "run")
    return BackupWriter(RollbackPlan(directory, store, Owner("", 0, 0)))


def test_the_snapshot_links_a_large_file_and_reports_its_loss(tmp_path, monkeypatch):
    monkeypatch.setattr(snapshot_module, "MAX_COPY_BYTES", 10)
    for name, size in (("small", 5), ("deleted", 20), ("overwritten", 20)):
        (tmp_path / name).write_bytes(bytes(size))
    backups = create_backup_writer(tmp_path)
    snapshot = snapshot_module.DirectorySnapshot(backups)
    subprocess.run("rm deleted; echo > small; echo > overwritten", shell=True, cwd=tmp_path)
    (lost,) = snapshot.finish_run()
    restore_files(backups.plan, backups.history)
    assert Path(lost.path).name == "overwritten"
    assert [(tmp_path / name).stat().st_size for name in ("small", "deleted")] == [5, 20]


def test_a_file_that_cannot_be_replaced_is_rewritten_and_the_runs_version_kept(
    tmp_path, monkeypatch
):
    backups = create_backup_writer(tmp_path)
    model = Path(backups.plan.working_directory, "model")
    model.write_text("old")
    backups.start_call([str(model)], [str(model)])
    model.write_text("new")

    def replace(source, destination, original=os.replace):
        if destination == str(model):  # as when it is mounted into a container
            raise OSError(errno.EBUSY, "Device or resource busy")
        original(source, destination)

    monkeypatch.setattr(os, "replace", replace)
    (restored,) = restore_files(backups.plan, backups.history).restored
    assert (model.read_text(), Path(restored.run_version).read_text()) == ("old", "new")

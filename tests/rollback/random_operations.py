"""Changes the working directory at random, from Python, a shell and C.

Usage: random_operations.py SEED COUNT [FIFO]. With a FIFO, it writes there and then never stops.
"""

import contextlib
import ctypes
import mmap
import os
import random
import shutil
import socket
import subprocess
import sys
import threading
from pathlib import Path

NAMES = ["a", "b", "c", "twin", "link", "d", "d/a", "d/b", "d/e", "d/e/a", "new", "new/a", "new2"]
MODIFIED_NS = 10**18
AT_FDCWD, RENAME_EXCHANGE = -100, 2
SHELL_COMMANDS = [
    'printf $3 > "$1"',
    'printf $3 >> "$1"',
    'rm -rf "$1"',
    'mv "$1" "$2"',
    'cp -pR "$1" "$2"',
    'mkdir -p "$1"',
    'ln -f "$1" "$2"',
    'ln -sfn "$PWD/$1" "$2"',
    'chmod -R 700 "$1"',
    'touch "$1"',
    'sed -i s/a/b/ "$1"',
    'cd d && printf $3 > "../$1"',
    'exec 3<> "$1"; printf $3 > /dev/fd/3',
]

libc = ctypes.CDLL(None)
libc.fopen.restype = ctypes.c_void_p


def create_project(directory):
    """All files have one size and one time, so only their content distinguishes them."""
    (directory / "d/e").mkdir(parents=True)
    for name in ("a", "b", "c", "d/a", "d/b", "d/e/a"):
        (directory / name).write_text(f"{name:5}")
        os.utime(directory / name, ns=(MODIFIED_NS, MODIFIED_NS))
    os.link(directory / "a", directory / "twin")
    os.symlink("d/a", directory / "link")


def write_file(path, mode, content):
    with open(path, mode) as file:
        file.write(content)


def write_from_c(path, mode, content):
    if stream := libc.fopen(path.encode(), mode):
        libc.fputs(content, ctypes.c_void_p(stream))
        libc.fclose(ctypes.c_void_p(stream))


def write_mapping(path, content):
    with open(path, "r+b") as file, mmap.mmap(file.fileno(), 0) as mapping:
        mapping[:1] = content[-1:]


def bind_socket(path):
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(path)
    os.remove(path)


def apply_operation(rng, open_files):
    path, other, content = rng.choice(NAMES), rng.choice(NAMES), b"%05d" % rng.randrange(9999)
    shell = ["sh", "-c", rng.choice(SHELL_COMMANDS), "sh", path, other, content]
    operations = [
        lambda: write_file(path, rng.choice(["wb", "ab", "r+b", "xb", "a+b"]), content),
        lambda: open_files.append(open(path, rng.choice(["wb", "ab"]), 0)),  # noqa: SIM115
        lambda: [file.write(content) for file in open_files],
        lambda: [file.truncate(1) for file in open_files],
        lambda: write_mapping(path, content),
        lambda: bind_socket(path),
        lambda: os.truncate(path, 2),
        lambda: os.remove(path),
        lambda: os.rmdir(path),
        lambda: os.mkdir(path),
        lambda: shutil.rmtree(path),
        lambda: os.replace(path, other),
        lambda: shutil.copy2(path, other),
        lambda: os.link(path, other),
        lambda: os.symlink(os.path.abspath(path), other),
        lambda: os.chmod(path, 0o750),
        lambda: Path(path).touch(),
        lambda: write_from_c(path, rng.choice([b"w", b"a", b"r+"]), content),
        lambda: libc.remove(path.encode()),
        lambda: libc.rename(path.encode(), other.encode()),
        lambda: libc.renameat2(AT_FDCWD, path.encode(), AT_FDCWD, other.encode(), RENAME_EXCHANGE),
        *[lambda: subprocess.run(shell, stderr=subprocess.DEVNULL, check=False)] * 8,
    ]
    with contextlib.suppress(OSError, ValueError, AttributeError):
        rng.choice(operations)()


def apply_operations(seed, count):
    rng, open_files = random.Random(seed), []
    for _ in range(count):
        apply_operation(rng, open_files)


if __name__ == "__main__":
    seed, count = map(int, sys.argv[1:3])
    # One thread after another, so that no call is followed by another of its own thread.
    for part in range(3):
        thread = threading.Thread(target=apply_operations, args=(f"{seed}/{part}", count // 3))
        thread.start()
        thread.join()
    if sys.argv[3:]:
        Path(sys.argv[3]).write_text("started")
        apply_operations(seed, sys.maxsize)

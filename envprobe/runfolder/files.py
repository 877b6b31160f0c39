"""Makes, opens and removes the files of a run's folder."""

from __future__ import annotations

import dataclasses
import json
import mmap
import os

from envprobe.model.decode import decode
from envprobe.model.job import Job
from envprobe.runfolder import layout


def create_control(folder: str) -> None:
    """Write a control file of zeros. Processes record into a folder only while it has one."""
    with open(os.path.join(folder, layout.CONTROL_FILE), "wb") as file:
        file.write(bytes(layout.CONTROL_BYTES))


def map_control(folder: str) -> memoryview:
    """The words of the control file. Every process sees a change to them at once."""
    with open(os.path.join(folder, layout.CONTROL_FILE), "r+b") as file:
        return memoryview(mmap.mmap(file.fileno(), layout.CONTROL_BYTES)).cast("I")


def write_job(folder: str, job: Job) -> None:
    """Leave the job for the run's processes to read."""
    with open(os.path.join(folder, layout.JOB_FILE), "w", encoding="utf-8") as file:
        json.dump(dataclasses.asdict(job), file, default=str)


def read_job(folder: str) -> Job:
    """The job that `write_job` left."""
    with open(os.path.join(folder, layout.JOB_FILE), encoding="utf-8") as file:
        return decode(Job, json.load(file))


def remove(folder: str) -> None:
    """Delete the folder, and the one that its link for sockets leads to."""
    import shutil

    for each in (os.path.join(folder, layout.SOCKET_FOLDER), folder):
        shutil.rmtree(os.path.realpath(each), ignore_errors=True)

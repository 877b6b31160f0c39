"""What is written into a ring is read once, in order, and its file stays within its limit."""

import os
import threading
import time
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from envprobe.runfolder import layout, rings
from envprobe.runfolder.rings import RingReader, RingWriter

LIMIT = 2 * layout.SEGMENT_BYTES
RECORD = b"x" * layout.RECORD_BYTES


def ring(folder, ending=layout.BLOCKS, patience=0):
    path = str(folder / f"1-1{ending}{layout.RING}")
    return RingWriter(path, LIMIT, patience), RingReader(path)


@settings(max_examples=60)
@given(
    st.lists(st.tuples(st.integers(1, LIMIT + 9), st.booleans()), min_size=1, max_size=12),
    st.booleans(),
)
def test_what_was_accepted_is_read(tmp_path_factory, writes, in_parts):
    writer, reader = ring(tmp_path_factory.mktemp("run"))
    written = read = b""
    for size, then_read in writes:
        content = os.urandom(size)
        fits = len(written) - len(read) + size <= LIMIT
        parts = (content[:17], content[17:])
        assert (writer.append_parts(parts, size) if in_parts else writer.append(content)) == fits
        written += content if fits else b""
        read += reader.take() if then_read else b""
    assert read + reader.take() == written
    assert os.path.getsize(reader.path) <= rings.HEADER_BYTES + LIMIT


def test_a_writer_waits_for_a_slow_reader(tmp_path):
    writer, reader = ring(tmp_path, patience=60)
    parts = [os.urandom(100_003) for _ in range(40)]
    writer.append(parts[0])
    thread = threading.Thread(target=lambda: list(map(writer.append, parts[1:])))
    thread.start()
    read = b""
    while thread.is_alive():
        read += reader.take()
    assert read + reader.take() == b"".join(parts)


def test_a_writer_times_out_only_after_the_last_touch(tmp_path, monkeypatch):
    writer, _ = ring(tmp_path, patience=5)
    assert writer.append(bytes(LIMIT))
    clock = SimpleNamespace(seconds=0, monotonic=lambda: clock.seconds)

    def sleep(seconds):
        clock.seconds += 1
        if clock.seconds <= 20:
            time.sleep(0.02)  # exceeds the resolution of file times
            rings.touch_rings(str(tmp_path))

    clock.sleep = sleep
    monkeypatch.setattr(rings, "time", clock)
    assert not writer.append(b"more")
    assert writer.waited_seconds == 26


def test_a_writer_does_not_wait_for_a_ring_that_was_deleted(tmp_path):
    writer, reader = ring(tmp_path, patience=10**6)
    assert writer.append(bytes(LIMIT))
    os.remove(reader.path)
    assert not writer.append(b"more")


def test_an_empty_record_holds_back_the_later_ones_only_for_a_while(tmp_path, monkeypatch):
    writer, reader = ring(tmp_path, layout.RECORDS)
    content = RECORD + bytes(len(RECORD)) + RECORD
    writer.take_segment()[: len(content)] = content
    assert reader.take() == RECORD
    assert reader.take() == b""
    monkeypatch.setattr(rings, "_EMPTY_RECORD_SECONDS", -1)
    assert reader.take() == content[len(RECORD) :]


def test_the_ring_of_a_process_that_has_ended_is_emptied_and_deleted(tmp_path):
    writer, reader = ring(tmp_path)
    writer.append(b"last words")
    os.close(writer._descriptor)
    del writer
    assert reader.take() == b"last words"
    assert not os.path.exists(reader.path)


def test_a_full_disk_leaves_a_reader_the_header_that_it_may_have_mapped(tmp_path):
    resource = pytest.importorskip("resource")
    writer, reader = ring(tmp_path)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (3 * rings.HEADER_BYTES, limits[1]))
    try:
        was_accepted = writer.append(b"no room")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not was_accepted
    assert os.path.getsize(reader.path) == rings.HEADER_BYTES
    assert reader.take() == b""
    while not writer.append(b"room again"):
        pass
    assert reader.take() == b"room again"

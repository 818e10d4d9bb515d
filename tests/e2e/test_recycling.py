"""Under a window, segments' files are used again, and nobody who reads one can tell."""

import ctypes
import hashlib
import mmap
import os
import random
import time
from pathlib import Path

import h5py
import pytest
from windowed import KEYS, Stream

# A segment is several pages and blocks, and the last of an epoch has another layout.
RECIPE = [{"random_resized_crop": {"size": 131}}]


@pytest.fixture(scope="module")
def expected(module_prong, small):
    return module_prong.stage(module_prong.job(small, RECIPE, **KEYS, write="hdf5")).digests()


def recycled(stream):
    return stream.job.output.report["write"]["recycled_segments"]


@pytest.mark.parametrize(
    ("ranks", "write", "place"),
    [(None, "mmap", "tmpfs"), (3, "mmap", "tmpfs"), (2, "mmap", "disk"), (2, "pwrite", "tmpfs")],
)
def test_recycled_files_are_those_of_a_fresh_run(
    prong, small, expected, in_memory, odd_system, ranks, write, place
):
    out = in_memory if place == "tmpfs" else None
    env = odd_system(type="ef53") if place == "disk" else None
    stream = Stream(prong, small, ranks, env=env, recipe=RECIPE, out=out, write=write, threads=2)
    assert stream.consume() == expected
    assert recycled(stream) == stream.end - 2


@pytest.mark.parametrize("shares", [True, False])
def test_other_ranks_keep_their_mappings_if_they_get_the_descriptor(
    prong, small, expected, in_memory, odd_system, shares
):
    env = None if shares else odd_system(sendmsg="lost")
    stream = Stream(prong, small, 2, env=env, recipe=RECIPE, out=in_memory)
    stream.expect(range(2))
    maps = Path(f"/proc/{stream.process.rank_pid(1)}/maps").read_text()
    assert ("segment-00000.h5" in maps) == shares
    assert stream.consume() == expected
    assert recycled(stream) == stream.end - 2


@pytest.mark.parametrize("keys", [{"recycle": False}, {"write": "hdf5"}], ids=str)
def test_without_recycling_another_thread_deletes(
    prong, small, expected, in_memory, odd_system, keys
):
    log = prong.folder / "unlinks"
    log.touch()
    stream = Stream(prong, small, env=odd_system(unlinks=log), recipe=RECIPE, out=in_memory, **keys)
    assert stream.consume() == expected
    assert recycled(stream) == 0
    unlinked = log.read_text().splitlines()
    assert unlinked and not [line for line in unlinked if line.endswith(".h5")]


def hold_open(path):
    file = path.open("rb")
    return lambda: os.pread(file.fileno(), 1 << 24, 0)


def hold_mapped(path):
    """With no descriptor, which Python's mmap would keep."""
    size, map_file = path.stat().st_size, ctypes.CDLL(None).mmap
    map_file.restype = ctypes.c_void_p
    with path.open("rb") as file:
        flags = mmap.PROT_READ, mmap.MAP_PRIVATE, file.fileno()
        address = map_file(None, ctypes.c_size_t(size), *flags, ctypes.c_long(0))
    return lambda: ctypes.string_at(address, size)


def hold_in_h5py(path):
    file = h5py.File(path, "r", locking=False)
    return lambda: b"".join(file[name][:].tobytes() for name in file)


def hold_linked(path):
    link = path.parents[2] / f"link-{path.parent.name}-{path.name}"
    link.hardlink_to(path)
    return link.read_bytes


def hold_moved(path):
    return path.rename(path.parents[2] / f"moved-{path.parent.name}-{path.name}").read_bytes


@pytest.mark.parametrize("ranks", [None, 2])
def test_a_segment_that_someone_holds_never_changes(prong, small, expected, in_memory, ranks):
    stream = Stream(prong, small, ranks, recipe=RECIPE, out=in_memory / "out")
    held = []
    for segment, hold in enumerate(
        [hold_open, hold_mapped, hold_in_h5py, hold_linked, hold_moved] * 2
    ):
        read = hold(stream.wait_for(segment))
        held.append((read, hashlib.sha256(read()).digest()))
        stream.move(segment + 1)
    assert stream.consume(len(held)).items() <= expected.items()
    assert all(hashlib.sha256(read()).digest() == before for read, before in held)
    assert recycled(stream) == stream.end - 2 - len(held)


@pytest.mark.parametrize("ranks", [None, 2])
@pytest.mark.parametrize("recycle", [True, False])
def test_the_disk_holds_no_more_than_the_window(prong, small, small_disk, ranks, recycle):
    """Two segments fit, and three do not."""
    recipe = [{"random_resized_crop": {"size": 184}}]
    Stream(prong, small, ranks, recipe=recipe, out=small_disk / "out", recycle=recycle).consume()


def test_a_new_size_gets_new_files(prong, small, in_memory):
    keys = {"recipe": RECIPE, "size_schedule": {1: 40, 2: 150}}
    stream = Stream(prong, small, out=in_memory, **keys)
    assert stream.consume() == prong.stage(prong.job(small, **KEYS, **keys)).digests()
    assert recycled(stream) > 0


@pytest.mark.parametrize("write", ["mmap", "pwrite"])
def test_kills_publish_no_stale_row(prong, small, expected, in_memory, write):
    rng, slow = random.Random(1), {"PRONG_TEST_SLOWDOWN": "10"}
    stream = Stream(prong, small, 2, env=slow, recipe=RECIPE, out=in_memory, write=write, threads=1)
    for segment in range(12):
        stream.wait_for(segment)
        stream.move(segment + 1)
        if segment % 4 == 3:
            time.sleep(rng.uniform(0.01, 0.06))
            stream.process.kill()
            assert (
                stream.job.output.segments() == []
                or stream.job.output.digests().items() <= expected.items()
            )
            (stream.path / ".prong-spare-9-9").touch()
            stream.process = stream.start()
    assert stream.consume(12).items() <= expected.items()

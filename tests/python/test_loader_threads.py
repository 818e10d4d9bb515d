"""Several threads give the batches and the errors of one, and end with their loader."""

import errno
import os
import pickle
import sys
import threading

import numpy as np
import prong.torch
import pytest
from harness import TIMEOUT, wait_until
from prong import builder, threads
from streams import joined, start_python, within_timeout
from test_loader_damage import flip_in_row
from test_loader_views import NO_GPU, VIEWS, gathered


@pytest.fixture(autouse=True)
def split_small_batches(monkeypatch):
    monkeypatch.setattr("prong.threads.MIN_BYTES_PER_THREAD", 1)


def in_helper():
    return threading.current_thread().name == "prong-helper"


@pytest.mark.parametrize("make", [prong.Loader, prong.torch.Loader])
@pytest.mark.parametrize("layout", ["nchw", "nhwc"])
@pytest.mark.parametrize("raw", [False, True])
@pytest.mark.parametrize("count", [3, 16])
def test_batches_are_those_of_one_thread(stage, monkeypatch, make, layout, raw, count):
    output = stage(VIEWS, layout=layout, epochs=1)
    expected = list(make(output, 7, raw=raw, threads=1))
    monkeypatch.setattr(builder, "CONVERT_CHUNK_BYTES", 7000)
    monkeypatch.setattr(builder, "VERIFY_CHUNK_BYTES", 7000)
    found = list(make(output, 7, raw=raw, threads=count, verify=True))
    assert joined(found) == joined(expected)
    for field in ("views", "erasures"):
        for ours, theirs in zip(gathered(found, field), gathered(expected, field), strict=True):
            assert ours.tobytes() == theirs.tobytes()


@pytest.mark.parametrize("device", ["cpu", "meta", pytest.param("cuda", marks=NO_GPU)])
def test_threads_read_at_once_and_straight_into_the_batch(staged, monkeypatch, device):
    preadv, barrier, targets = os.preadv, threading.Barrier(4), []

    def together(descriptor, buffers, offset):
        barrier.wait(TIMEOUT)
        targets.append(buffers[0].obj.base)
        return preadv(descriptor, buffers, offset)

    monkeypatch.setattr(os, "preadv", together)
    with prong.torch.Loader(staged, 8, device=device, raw=True, threads=4, prefetch=1) as loader:
        images = next(iter(loader)).images
    assert all(target is targets[0] for target in targets[:4])
    if device == "cpu":
        assert targets[0].ctypes.data == images.data_ptr()
    else:
        assert targets[0].base.is_pinned() == (device == "cuda")


@pytest.mark.parametrize("rows", [[0], [7], [3, 6], [1, 7]])
def test_first_damaged_row_is_named(fake, rows):
    fake.begin().publish()
    for row in rows:
        flip_in_row(fake.segment(1), "images", row)
    loader, seen = prong.Loader(fake, 8, verify=True, threads=4), []
    with pytest.raises(prong.DamagedOutputError, match=rf"segment-00001\.h5.* row {rows[0]} "):
        within_timeout(lambda: seen.extend(loader))
    fake.publish(1)
    assert joined([*seen, *loader]) == fake.source.epoch().ids.tolist()


@pytest.mark.parametrize("code", [errno.EIO, errno.ESTALE])
def test_read_error_in_a_helper(staged, monkeypatch, code):
    preadv, errors = os.preadv, [OSError(code, os.strerror(code))]
    lock = threading.Lock()

    def unreliable(*args):
        with lock:
            if in_helper() and errors:
                raise errors.pop()
        return preadv(*args)

    monkeypatch.setattr(os, "preadv", unreliable)
    loader = prong.Loader(staged, 8, raw=True, threads=3)
    if code == errno.EIO:
        with pytest.raises(OSError, match=r"Input/output error.*segment-00000\.h5"):
            within_timeout(lambda: list(loader))
    assert joined(loader, "images") == staged.epoch().images.tolist()
    assert not errors


@pytest.mark.parametrize("ending", ["close", "drop"])
def test_helpers_end_with_their_loader(staged, ending):
    before = set(threading.enumerate())
    loader = prong.Loader(staged, 8, threads=3)
    next(iter(loader))
    started = set(threading.enumerate()) - before
    assert len(started) == 3
    if ending == "close":
        within_timeout(loader.close)
    else:
        del loader
    wait_until(lambda: not any(thread.is_alive() for thread in started), "the threads to end")


def test_system_that_allows_no_more_threads(staged, monkeypatch):
    start = threading.Thread.start

    def refuse_helpers(thread):
        if thread.name == "prong-helper":
            raise RuntimeError("can't start new thread")
        start(thread)

    monkeypatch.setattr(threading.Thread, "start", refuse_helpers)
    loader = prong.Loader(staged, 8, raw=True, threads=3)
    assert joined(loader, "images") == staged.epoch().images.tolist()


FORK_AND_EXIT = """
import os, sys, prong
prong.threads.MIN_BYTES_PER_THREAD = 1
batches = iter(prong.Loader(sys.argv[1], 4, threads=3, copy=False, raw=sys.argv[2] == "raw"))
first = next(batches)
if os.fork() == 0:
    print(sum(float(batch.images.sum()) for batch in [first, *batches]))
    sys.exit()
assert os.wait()[1] == 0
print(sum(float(batch.images.sum()) for batch in [first, *batches]))
left_open = iter(prong.Loader(sys.argv[1], 4, threads=3))
next(left_open)
"""


@pytest.mark.parametrize("way", ["raw", "normalised"])
def test_fork_and_exit(staged, tmp_path, way):
    script = ("-W", "ignore::DeprecationWarning", "-c", FORK_AND_EXIT, staged.path, way)
    result = start_python(sys.executable, *script, log=tmp_path / "log").wait()
    assert (result.status, result.stderr) == (0, "")
    expected = sum(float(b.images.sum()) for b in prong.Loader(staged, 4, raw=way == "raw"))
    assert result.stdout.split() == [str(expected)] * 2


@pytest.mark.parametrize(
    ("allowed", "quota", "variables", "world_size", "expected"),
    [
        (1, "max", {}, 1, 1),
        (3, "max", {}, 1, 3),
        (64, "max", {}, 1, 4),
        (64, "250000", {}, 1, 2),
        (64, "50000", {}, 1, 1),
        (16, "max", {}, 8, 2),
        (8, "max", {"LOCAL_WORLD_SIZE": "4", "SLURM_STEP_TASKS_PER_NODE": "1"}, 64, 2),
        (2, "max", {"LOCAL_WORLD_SIZE": "8"}, 8, 1),
        (3, "max", {"OMPI_COMM_WORLD_LOCAL_SIZE": "8"}, 64, 3),  # bound to its own CPUs
        (64, "max", {"SLURM_STEP_TASKS_PER_NODE": "32(x2),31"}, 95, 2),
        (3, "max", {"LOCAL_WORLD_SIZE": "0"}, 1, 3),
    ],
)
def test_default_number(monkeypatch, tmp_path, allowed, quota, variables, world_size, expected):
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(allowed)))
    monkeypatch.setattr(threads, "CPU_QUOTA_FILE", tmp_path / "cpu.max")
    threads.CPU_QUOTA_FILE.write_text(f"{quota} 100000\n")
    for name, _ in threads.LOCAL_SIZE_VARIABLES:
        monkeypatch.setenv(name, variables.get(name, ""))
    assert threads.default_threads(world_size) == expected


def test_argument(staged):
    with pytest.raises(ValueError, match="threads must be at least 1"):
        prong.Loader("out", 4, threads=0)
    loader = pickle.loads(pickle.dumps(prong.Loader(staged, 8, threads=np.int64(2))))
    before = set(threading.enumerate())
    next(iter(loader))
    assert len(set(threading.enumerate()) - before) == 2


DROP_AND_EXIT = """
import sys, threading, time, prong
freeing = threading.Event()

class SlowToFree:
    def __del__(self):
        freeing.set()
        time.sleep(0.2)
        print("freed")

loader = prong.Loader(sys.argv[1], 4)
next(iter(loader))
read_ahead = loader._prefetcher.read_ahead
# The lock keeps the thread from ending until it holds the last reference.
with read_ahead._changed:
    read_ahead.payload = SlowToFree()
    del loader, read_ahead
freeing.wait()
"""


def test_exit_waits_for_a_thread_that_frees_its_batches(staged, tmp_path):
    """PyTorch aborts if Python ends a thread that is freeing a tensor."""
    script = ("-c", DROP_AND_EXIT, staged.path)
    result = start_python(sys.executable, *script, log=tmp_path / "log").wait()
    assert (result.status, result.stdout, result.stderr) == (0, "freed\n", "")

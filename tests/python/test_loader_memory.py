"""Reused buffers and mapped views: what the trainer holds never changes."""

import fcntl
import os
import weakref
from pathlib import Path

import h5py
import numpy as np
import prong.torch
import pytest
import torch
from harness import NORMALIZE, SMALL_RECIPE, wait_until
from prong import buffers, mapping
from streams import SEGMENT, cursor, joined
from test_loader_damage import flip_in_row
from test_loader_views import VIEWS, gathered

BOTH = pytest.mark.parametrize("make", [prong.Loader, prong.torch.Loader])
HOLDERS = {
    "array": lambda array: array,
    "slice": lambda array: array[1:][::2].T,
    "other type": lambda array: array.view(np.int8),
    "memoryview": memoryview,
    "tensor": lambda array: torch.from_numpy(array)[1:].detach(),
    "storage": lambda array: torch.from_numpy(array).untyped_storage(),
    "dlpack": torch.from_dlpack,
    "base": lambda array: array.base,
}
LARGE = (4, 1 << 16), np.dtype(np.float32)


@pytest.mark.parametrize("hold", HOLDERS.values(), ids=HOLDERS)
def test_buffer_is_reused_only_when_nothing_refers_to_it(hold):
    pool = buffers.BufferPool(4)
    array = pool.allocate(*LARGE)
    address, held = array.ctypes.data, hold(array)
    del array
    other = pool.allocate(*LARGE)
    assert other.ctypes.data != address
    del held
    assert pool.allocate(*LARGE).ctypes.data == address


def test_pool_does_not_keep_what_a_trainer_hoarded():
    pool = buffers.BufferPool(4)
    arrays = [pool.allocate(*LARGE) for _ in range(10)]
    memory = [weakref.ref(array.base.buffer) for array in arrays]
    del arrays
    assert sum(reference() is not None for reference in memory) == 4


@BOTH
@pytest.mark.parametrize("raw", [False, True])
def test_kept_slices_outlast_reuse(staged, monkeypatch, make, raw):
    expected = [np.asarray(batch.images) for batch in make(staged, 2, raw=raw)]
    monkeypatch.setattr(buffers, "MIN_POOLED_BYTES", 0)
    kept, memory, allocate = {}, [], buffers.aligned_empty
    monkeypatch.setattr(buffers, "aligned_empty", lambda *a: memory.append(a) or allocate(*a))
    for step, batch in enumerate(make(staged, 2, raw=raw)):
        assert np.array_equal(batch.images, expected[step])
        if step % 5 == 0:
            kept[step] = batch.images[1]
        batch.images[0] = 0
    assert all(np.array_equal(image, expected[step][1]) for step, image in kept.items())
    assert 0 < len(memory) < len(expected)


def is_mapped(images):
    address = np.asarray(
        images.view(torch.uint8) if torch.is_tensor(images) else images
    ).ctypes.data
    for line in Path("/proc/self/maps").read_text().splitlines():
        start, stop = (int(word, 16) for word in line.split()[0].split("-"))
        if start <= address < stop:
            return "/segment-" in line
    return False


def is_unused(path):
    """The runtime's test, before it recycles a file."""
    with path.open("r+b") as file:
        try:
            fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        except BlockingIOError:
            return False
        fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_UNLCK)
        return True


@pytest.fixture
def local(staged):
    with staged.segments()[0].open("rb") as file:
        if not mapping.is_local(file.fileno()):
            pytest.skip("the temporary folder is not on a local file system")


def test_file_systems_are_told_apart():
    if not os.path.ismount("/dev/shm"):
        pytest.skip("there is no tmpfs at /dev/shm")
    for path, expected in (("/dev/shm", True), ("/proc", False)):
        descriptor = os.open(path, os.O_RDONLY)
        assert mapping.is_local(descriptor) == expected
        os.close(descriptor)


@BOTH
@pytest.mark.parametrize("verify", [False, True])
@pytest.mark.parametrize(("rank", "world_size"), [(0, 1), (1, 2), (3, 4)])
def test_whole_batches_within_a_segment_are_mapped(stage, local, make, verify, rank, world_size):
    output = stage(VIEWS, layout="nchw", epochs=1)
    options = {"raw": True, "rank": rank, "world_size": world_size}
    found = list(make(output, 6, copy=False, verify=verify, **options))
    expected = list(make(output, 6, **options))
    assert not any(is_mapped(view) for batch in expected for view in batch.views)
    for batch in found:
        is_one_piece = bool(batch.valid.all()) and batch.first_row % SEGMENT + 6 <= SEGMENT
        assert [is_mapped(view) for view in batch.views] == [is_one_piece] * 4
    assert joined(found) == joined(expected)
    for field in ("views", "erasures"):
        for ours, theirs in zip(gathered(found, field), gathered(expected, field), strict=True):
            assert np.array_equal(ours, theirs)


@BOTH
@pytest.mark.parametrize("verify", [False, True])
def test_only_a_converted_view_is_copied(stage, local, make, verify):
    recipe = [*SMALL_RECIPE, {"views": [{"recipe": []}, {"recipe": [NORMALIZE, "cutout"]}]}]
    output = stage(recipe, epochs=1)
    found, expected = (next(iter(make(output, 4, copy=c, verify=verify))) for c in (False, True))
    assert [is_mapped(view) for view in found.views] == [True, False]
    assert all(map(np.array_equal, found.views, expected.views))


@BOTH
@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
def test_floats_are_mapped(stage, local, make, dtype):
    found, expected = (next(iter(make(stage(dtype=dtype), 4, copy=c))) for c in (False, True))
    assert is_mapped(found.images) == ((make, dtype) != (prong.Loader, "bfloat16"))
    assert found.images.dtype == expected.images.dtype
    assert (found.images == expected.images).all()


def test_other_device_gets_a_copy(staged):
    assert next(iter(prong.torch.Loader(staged, 4, device="meta", copy=False))).images.is_meta


@BOTH
def test_view_outlives_the_loader_and_the_file(fake, local, make):
    fake.begin().publish()
    with make(fake, 4, raw=True, copy=False) as loader:
        kept = [batch.images[1] for batch in loader][:11]
    del loader
    for number in range(6):
        fake.segment(number).unlink()
    assert all(map(is_mapped, kept))
    assert np.array_equal(np.stack(kept), fake.source.epoch().images[1::4])


@BOTH
def test_writing_changes_neither_the_file_nor_another_batch(fake, local, make):
    before = fake.begin(repeatable=True).publish().segment(0).read_bytes()
    loader = make(fake, 4, raw=True, copy=False)
    changed = list(loader)
    for batch in changed:
        batch.images[:] = 7
    assert joined(loader, "images") == fake.source.epoch().images.tolist()
    assert all((batch.images == 7).all() for batch in changed)
    assert fake.segment(0).read_bytes() == before


@BOTH
@pytest.mark.parametrize("copy", [True, False])
def test_file_is_held_only_by_a_view(fake, local, make, copy):
    loader = make(fake.begin_window().publish(0, 1), 8, raw=True, copy=copy, verify=True)
    batches = iter(loader)
    kept = next(batches).images[3]
    second = next(batches)
    wait_until(lambda: cursor(fake)["position"] == 16, "the cursor to pass both segments")
    assert is_unused(fake.segment(0)) == copy
    del kept
    assert is_unused(fake.segment(0))
    assert second.first_row == 8


def cut_in_row(path, row):
    with h5py.File(path) as file:
        images = file["images"]
        size = images.id.get_offset() + row * images[0].nbytes + 1
    os.truncate(path, size)


@pytest.mark.parametrize("copy", [True, False])
def test_file_that_is_cut_short_while_open(fake, copy):
    batches = iter(prong.Loader(fake.begin().publish(), 1, raw=True, copy=copy, prefetch=1))
    next(batches)
    cut_in_row(fake.segment(0), 5)
    with pytest.raises(prong.DamagedOutputError, match=r"segment-00000\.h5.*cut short"):
        [batch.images.sum() for batch in batches]


def test_file_that_is_cut_short_once_mapped(fake, local):
    loader = prong.Loader(fake.begin_window().publish(0), 4, raw=True, copy=False)
    batches = iter(loader)
    next(batches)
    wait_until(lambda: cursor(fake)["position"] == 8, "the second batch to be read ahead")
    cut_in_row(fake.segment(0), 5)
    with pytest.raises(prong.DamagedOutputError, match=r"segment-00000\.h5.*cut short"):
        next(batches)
    fake.publish()
    assert joined(loader, "images") == fake.source.epoch().images[4:].tolist()


def test_mapped_rows_are_verified(fake):
    flip_in_row(fake.begin().publish().segment(0), "images", 2)
    with pytest.raises(prong.DamagedOutputError, match="row 2 does not match"):
        next(iter(prong.Loader(fake, 4, raw=True, copy=False, verify=True)))


@pytest.mark.parametrize("system", ["nfs4", "lustre", "gpfs", None])
def test_network_file_system_is_not_mapped(staged, monkeypatch, system):
    monkeypatch.setattr(mapping, "_file_system", lambda *_: system)
    batches = list(prong.Loader(staged, 4, raw=True, copy=False))
    assert not any(is_mapped(batch.images) for batch in batches)
    assert joined(batches, "images") == staged.epoch().images.tolist()


def test_kept_batches_cannot_use_up_the_descriptors(staged, local, monkeypatch):
    monkeypatch.setattr(mapping, "_mappings", set())
    monkeypatch.setattr(mapping, "MAX_MAPPINGS", 5)
    batches = list(prong.Loader(staged, 1, raw=True, copy=False))
    assert sum(is_mapped(batch.images) for batch in batches) == 5
    assert joined(batches, "images") == staged.epoch().images.tolist()
    del batches
    wait_until(lambda: not mapping._mappings, "the mappings to end")

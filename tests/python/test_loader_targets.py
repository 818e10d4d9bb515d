"""Targets and sizes that vary, from the dataset through the segments to a padded batch."""

import re
import shutil

import annotated
import captioned
import h5py
import numpy as np
import prong.torch
import pytest
import torch
from harness import NORMALIZE, ROOT
from outputs import Output, flip_bit
from PIL import Image
from prong import normalize
from prong.torch.loader import TorchDelivery
from streams import in_lockstep, loaders

KEYS = {"batch_size": 2, "segment_samples": 4, "dtype": "uint8"}
OBJECTS = ("boxes", "box_labels", "keypoints", "instance_masks")
ERASE = {"random_erasing": {"p": 1, "value": 7}}
SCALE = {"normalize": {"mean": 0, "std": 1}}
# Images stay as they are, and so differ in size.
UNCHANGED = {"random_horizontal_flip": {"p": 0}}
slow = pytest.mark.slow


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return annotated.write(tmp_path_factory.mktemp("annotated"))


@pytest.fixture(scope="module")
def stage(session_runtime, data):
    def stage(*recipe, **keys):
        return session_runtime.stage(session_runtime.job(data.section(), recipe, **KEYS | keys))

    return stage


@pytest.fixture(scope="module")
def varying(stage):
    return stage(UNCHANGED, NORMALIZE, ERASE)


@pytest.fixture(scope="module")
def fixed(stage):
    return stage({"resize": {"size": [21, 31]}}, SCALE)


def stored(output):
    rows = [row for path in output.segments(0) for row in captioned.stored_samples(path)]
    return {row["ids"]: row for row in rows}


def padded(array, size, value=0):
    gaps = [(0, to - own) for own, to in zip(array.shape[-2:], size, strict=True)]
    return np.pad(array, [(0, 0)] * (array.ndim - 2) + gaps, constant_values=value)


def normalized(pixels, step=NORMALIZE):
    mean, std = (np.float32(step["normalize"][key]).reshape(-1, 1, 1) for key in ("mean", "std"))
    return (pixels * np.float32(1 / 255) - mean) / std


def check_batch(batch, rows, image_of):
    """`rows` are what h5py finds, by id."""
    images = np.asarray(batch.images)
    images = images if batch.layout == "nchw" else images.transpose(0, 3, 1, 2)
    own = [rows[number] for number in batch.ids.tolist()]
    sizes = [list(row["images"].shape[1:]) for row in own]
    size = tuple(np.max(sizes, 0))
    assert batch.sizes is None or batch.sizes.tolist() == sizes
    for number, row in enumerate(own):
        np.testing.assert_array_equal(images[number], padded(image_of(row), size), strict=True)
        np.testing.assert_array_equal(batch.masks[number], padded(row["masks"], size, 255))
        for name in OBJECTS:
            wanted = padded(row[name], size) if name == "instance_masks" else row[name]
            found = np.asarray(getattr(batch, name)[number])
            np.testing.assert_array_equal(found, wanted, strict=True)
        assert batch.crowds[number].tolist() == [False] * len(row["boxes"])


@pytest.fixture(scope="module")
def erased(varying):
    """The rows of `varying`, and what the loader is to make of each image."""
    epoch, rows = varying.epoch(), stored(varying)
    draws = dict(zip(epoch.ids, epoch.erasures[0][:, 0], strict=True))
    assert any(draw[2] for draw in draws.values())

    def image_of(row, change=lambda pixels: pixels):
        image, (top, left, height, width, _) = normalized(change(row["images"])), draws[row["ids"]]
        image[:, top : top + height, left : left + width] = 7
        return image

    return rows, image_of


def test_plain_h5py_finds_each_samples_own_image_and_targets(varying, data):
    rows, paths = stored(varying), prong.Loader(varying, 1).paths
    assert len(rows) == len(annotated.SIZES)
    for number, row in rows.items():
        truth = data.of({"path": paths[number]})
        pixels = np.asarray(Image.open(data.images / paths[number])).transpose(2, 0, 1)
        np.testing.assert_array_equal(row["images"], pixels)
        for name in (*OBJECTS, "masks"):
            np.testing.assert_array_equal(row[name], getattr(truth, name))
    assert varying.manifest["images"]["shape"] == [3, None, None]
    assert varying.manifest["targets"]["keypoints"] == annotated.KEYPOINTS


def test_the_manuals_examples_for_h5py(varying):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/output.md").read_text(), re.DOTALL)
    objects, slots = (next(b for b in blocks if f'"{name}"' in b) for name in ("boxes", "sizes"))
    path = varying.segments()[0]
    with h5py.File(path) as segment:
        for row, sample in enumerate(captioned.stored_samples(path)):
            found = {"np": np, "segment": segment, "row": row}
            exec(slots + objects, found)
            found |= {"images": found["image"], "masks": found["semantic_mask"]}
            for name in ("images", "masks", "boxes", "instance_masks"):
                np.testing.assert_array_equal(found[name], sample[name])


@pytest.mark.parametrize("options", [{}, {"verify": True}, {"direct": True, "threads": 3}], ids=str)
def test_batches_are_padded_across_segments_and_at_the_epochs_end(
    varying, erased, options, monkeypatch
):
    monkeypatch.setattr("prong.threads.MIN_BYTES_PER_THREAD", 1)
    monkeypatch.setattr(normalize, "IN_PLACE_VALUES", 500)
    batches = list(in_lockstep(loaders(varying, 3, 2, **options)))
    assert [batch.padding for batch in batches] == [0, 0, 1, 3]
    for batch in batches:
        check_batch(batch, *erased)
        assert batch.masks.dtype == batch.sizes.dtype == np.int64


def test_memory_that_the_trainer_has_changed_is_cleared(varying, erased, monkeypatch):
    monkeypatch.setattr("prong.buffers.MIN_POOLED_BYTES", 0)
    loader = prong.Loader(varying, 2, prefetch=1)
    for _ in range(3):
        loader.set_epoch(0)
        for batch in loader:
            check_batch(batch, *erased)
            for array in (batch.images, batch.masks, *batch.instance_masks):
                array[...] = 99


@pytest.mark.parametrize("is_on_cpu", [True, False], ids=["cpu", "as for a gpu"])
def test_torch(varying, erased, monkeypatch, is_on_cpu):
    monkeypatch.setattr(TorchDelivery, "is_on_cpu", is_on_cpu)
    for batch in prong.torch.Loader(varying, 5):
        check_batch(batch, *erased)
        assert batch.masks.dtype == torch.int64
    moved = batch.to("meta")
    assert moved.masks.is_meta and moved.sizes.is_meta and moved.instance_masks[0].is_meta


@pytest.mark.parametrize("make", [prong.Loader, prong.torch.Loader], ids=["numpy", "torch"])
def test_raw(varying, erased, make):
    (batch,) = make(varying, 8, raw=True)
    check_batch(batch, erased[0], lambda row: row["images"])
    assert np.asarray(batch.masks).dtype == np.uint16
    np.testing.assert_array_equal(batch.erasures[0], varying.epoch().erasures[0])


def test_a_transform_sees_no_padding(varying, erased):
    def mirror(pixels):
        return pixels[..., ::-1].copy()

    (batch,) = prong.Loader(varying, 8, transform=mirror)
    check_batch(batch, erased[0], lambda row: erased[1](row, mirror))
    assert batch.masks.dtype == np.int64


def test_one_size(fixed, session_runtime):
    rows = stored(fixed)
    for batch in prong.Loader(fixed, 3, verify=True):
        assert batch.sizes is None
        check_batch(batch, rows, lambda row: normalized(row["images"], SCALE))
    session_runtime.succeed("verify", fixed)


@slow
@pytest.mark.parametrize(
    "keys", [{"layout": "nhwc"}, {"dtype": "float32"}, {"dtype": "bfloat16"}], ids=str
)
def test_other_layouts_and_types(stage, erased, keys):
    def image_of(row):
        image = erased[1](row)
        return torch.from_numpy(image).bfloat16().float().numpy() if is_rounded else image

    is_rounded = keys.get("dtype") == "bfloat16"
    for batch in prong.Loader(stage(UNCHANGED, NORMALIZE, ERASE, **keys), 3, verify=True):
        check_batch(batch, erased[0], image_of)


DAMAGE = [
    ("images", 5, True, "image in row 0"),
    ("masks", 5, True, "image in row 0"),
    ("sizes", 2, False, "sizes does not fit"),
    ("boxes", 5, True, "objects of row"),
    ("instance_masks/bytes", 0, True, "objects of row"),
    ("instance_masks/rectangles", 2, False, "instance_masks does not fit"),
    ("object_offsets", 14, False, "object_offsets does not fit"),
]


@pytest.mark.parametrize(
    "by_program", [False, pytest.param(True, marks=slow)], ids=["loader", "prong verify"]
)
@pytest.mark.parametrize(("name", "at", "verify", "reason"), DAMAGE)
def test_damage(varying, runtime, name, at, verify, reason, by_program):
    output = Output(shutil.copytree(varying, runtime.folder / "copy"))
    flip_bit(path := output.segments()[0], captioned.offset_of(path, name) + at)
    if by_program:
        runtime.fail("verify", output, match="damaged segments .*: 1 of 2")
        return
    with pytest.raises(prong.DamagedOutputError, match=reason):
        list(prong.Loader(output, 4, verify=verify))


def test_the_unused_rest_of_a_slot_is_not_checked(varying, runtime):
    output = Output(shutil.copytree(varying, runtime.folder / "copy"))
    with h5py.File(output.segments()[0], "r+") as file:
        file["images"][:, -1] = file["masks"][:, -1] = 1
    runtime.succeed("verify", output)
    assert len(list(prong.Loader(output, 4, verify=True))) == 2

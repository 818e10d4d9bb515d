"""TIFF and PNG under `depth: full`, from each kind of source. test_array_files.py has the forms."""

import shutil

import numpy as np
import prong
import pytest
import tifffile
from PIL import Image

DATA = np.random.default_rng(0).integers(0, 1 << 16, (4, 13, 20, 18), "u2")
MASKS = (DATA[:, 0] % 7).astype("u1")
CROP = np.s_[..., 2:18, 1:17]


def read(path, **keys):
    job = {
        "dataset": {"path": path, **keys},
        "recipe": [{"center_crop": {"size": 16}}],
        "shuffle": False,
    }
    with prong.Loader.from_job(job, 64, last="short") as loader:
        (batch,) = loader
    return batch


@pytest.fixture
def classes(tmp_path):
    """The bands lie in planes in every other file."""
    for i, data in enumerate(DATA):
        path = tmp_path / "images" / "ab"[i // 2] / f"{i}.tif"
        path.parent.mkdir(parents=True, exist_ok=True)
        planes, stored = ("separate", data) if i % 2 else ("contig", data.transpose(1, 2, 0))
        tifffile.imwrite(path, stored, photometric="minisblack", planarconfig=planes)
    return tmp_path / "images"


@pytest.mark.parametrize("form", ["folder", "tar", "zip"])
def test_many_bands_keep_their_values(tmp_path, classes, form):
    path = classes if form == "folder" else shutil.make_archive(tmp_path / "all", form, classes)
    batch = read(path, depth="full", **({"label_field": "folder"} if form == "tar" else {}))
    assert np.array_equal(batch.images, DATA[CROP])
    assert batch.labels.tolist() == [0, 0, 1, 1]


@pytest.mark.parametrize("suffix", ["png", "tif"])
def test_deep_pngs_with_masks_and_their_pack(tmp_path, runtime, suffix):
    images, masks, pack = tmp_path / "images", tmp_path / "masks", tmp_path / "pack"
    images.mkdir(), masks.mkdir()
    for i, data in enumerate(DATA):
        Image.fromarray(data[0]).save(images / f"{i}.png")
        Image.fromarray(MASKS[i]).save(masks / f"{i}.{suffix}")
    runtime.succeed(
        "pack", images, pack, "--set", "dataset.depth=full", "--set", f"dataset.masks={masks}"
    )
    for batch in (read(images, depth="full", masks=masks), read(pack)):
        assert np.array_equal(batch.images, DATA[:, :1][CROP])
        assert np.array_equal(batch.masks, MASKS[CROP])


@pytest.mark.parametrize("fault", ["cut", "type", "bands"])
def test_a_file_that_differs_is_named(classes, fault):
    path = classes / "b/3.tif"
    if fault == "cut":
        path.write_bytes(path.read_bytes()[:-1])
    else:
        data = DATA[3].astype("f4") if fault == "type" else DATA[3, :12]
        tifffile.imwrite(path, data, photometric="minisblack", planarconfig="separate")
    with pytest.raises(prong.ProngError, match=r"b/3\.tif"):
        read(classes, depth="full")

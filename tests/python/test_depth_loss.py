"""An image that loses its range, bands or pages gets one warning that names dataset.depth."""

import numpy as np
import pytest
import tifffile
from archives import SIDE, read, refused
from PIL import Image

GREY = np.arange(SIDE * SIDE).reshape(SIDE, SIDE)


def bands(count):
    return np.dstack([GREY] * count).astype("u1")


def with_overview(path):
    with tifffile.TiffWriter(path) as file:
        file.write(bands(3))
        file.write(bands(3)[::2, ::2], subfiletype=1)


WRITERS = {
    "deep.png": ("range", lambda path: Image.fromarray(GREY.astype("u2")).save(path)),
    "deep.pgm": ("range", lambda path: Image.fromarray(GREY.astype("u2")).save(path)),
    "float.ppm": ("range", lambda path: Image.fromarray(GREY.astype("f4")).save(path)),
    "float.tif": ("range", lambda path: tifffile.imwrite(path, GREY.astype("f4"))),
    "infrared.tif": (
        "further bands",
        lambda path: tifffile.imwrite(path, bands(4), photometric="rgb", extrasamples=[0]),
    ),
    "stack.tif": (
        "further pages",
        lambda path: tifffile.imwrite(path, np.stack([GREY] * 5).astype("u1"), bigtiff=True),
    ),
    "alpha.png": (None, lambda path: Image.fromarray(bands(4)).save(path)),
    "alpha.tif": (None, lambda path: Image.fromarray(bands(4)).save(path)),
    "overview.tif": (None, with_overview),
}


def write(folder, name):
    folder.mkdir()
    for copy in "ab":
        WRITERS[name][1](folder / f"{copy}-{name}")
    return folder


@pytest.fixture
def advice(caplog):
    def run(path, **keys):
        caplog.clear()
        read(path, **keys)
        return [line for line in caplog.messages if "dataset.depth: full" in line]

    return run


@pytest.mark.parametrize("name", WRITERS)
def test_the_warning_says_what_is_lost(tmp_path, advice, name):
    folder, lost = write(tmp_path / "images", name), WRITERS[name][0]
    found = advice(folder)
    assert len(found) == bool(lost)
    assert all(f"{name} loses its {lost} in" in line for line in found)
    assert not advice(folder, depth=8)


def test_packs_and_explain_warn_too(tmp_path, runtime, advice):
    folder, pack = write(tmp_path / "images", "deep.png"), tmp_path / "pack"
    assert runtime.succeed("pack", folder, pack).stderr.count("dataset.depth: full") == 1
    (line,) = advice(pack)
    assert "make the pack with dataset.depth: full" in line
    assert np.array_equal(read(pack, depth=8).images, read(folder, depth=8).images)
    assert runtime.succeed("explain", runtime.job(folder)).stderr.count("dataset.depth: full") == 1


def test_the_refusal_of_many_bands_names_the_key(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", bands(13), photometric="minisblack", planarconfig="contig")
    refused(tmp_path, "13 samples.*dataset.depth: full")

"""Every way of normalising on the CPU gives the bits of the plain formula."""

import numpy as np
import prong.torch
import pytest
import torch
from harness import NORMALIZE
from prong import builder
from prong.conversion import Normalization
from prong.segment import ViewFormat
from streams import SAMPLES

# Tables in one block and in several, and arithmetic on odd, small and large planes.
SHAPES = [(3, 224, 224), (3, 301, 298), (1, 96, 96), (2, 96, 96), (4, 96, 96), (5, 96, 96)]
SHAPES += [(3, 299, 299), (3, 95, 97), (3, 32, 32), (3, 7, 5), (1, 1, 1), (1, 1, 2)]


def formula(pixels, layout, steps, library):
    shape = (-1, 1, 1) if layout == "nchw" else (-1,)
    convert = np.asarray if library is np else torch.from_numpy
    values = convert(pixels.astype(np.float32)) * (
        np.float32(1 / 255) if library is np else 1 / 255
    )
    for step in steps:
        mean, std = (convert(np.float32(step[key]).reshape(shape)) for key in ("mean", "std"))
        values = (values - mean) / std
    return np.asarray(values).view(np.uint32)


@pytest.mark.parametrize("layout", ["nchw", "nhwc"])
@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("steps", [1, 2])
def test_any_shape(shape, layout, steps):
    random = np.random.default_rng(0)
    # The second step has one mean and std for all channels.
    steps = [
        {"mean": random.random(size).tolist(), "std": (random.random(size) + 0.1).tolist()}
        for size in (shape[0], 1)[:steps]
    ]
    shape = shape if layout == "nchw" else (*shape[1:], shape[0])
    deferred = [{"fn": "normalize", "args": step} for step in steps]
    conversion = Normalization(ViewFormat(shape, np.dtype(np.uint8), "uint8", layout, deferred))
    scratch = conversion.make_scratch()
    for rows in (3, 1, 13):
        pixels = random.integers(0, 256, (rows, *shape), np.uint8)
        found = np.full(pixels.shape, np.nan, np.float32)
        conversion.convert(pixels, np.empty((rows, 0, 5)), found, scratch)
        for library in (np, torch):
            assert np.array_equal(found.view(np.uint32), formula(pixels, layout, steps, library))


@pytest.mark.parametrize("layout", ["nchw", "nhwc"])
@pytest.mark.parametrize(("make", "library"), [(prong.Loader, np), (prong.torch.Loader, torch)])
def test_large_images_in_chunks_and_threads(stage, monkeypatch, make, library, layout):
    monkeypatch.setattr(builder, "CONVERT_CHUNK_BYTES", 3 * 3 * 128 * 128)
    recipe = [{"random_resized_crop": {"size": 128}}, NORMALIZE]
    output = stage(recipe, epochs=1, layout=layout, segment_samples=32)
    expected = formula(output.epoch().images, layout, [NORMALIZE["normalize"]], library)
    (batch,) = make(output, SAMPLES, threads=3, verify=True)
    assert np.asarray(batch.images).flags.c_contiguous
    assert np.array_equal(np.asarray(batch.images).view(np.uint32), expected)

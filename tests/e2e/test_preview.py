"""The cells of a preview are the staged pixels."""

import h5py
import numpy as np
import pytest
from harness import NORMALIZE, SMALL_RECIPE
from PIL import Image

SAMPLE_GAP, VIEW_GAP, COLUMNS = 8, 2, 4
OBLONG = [{"random_resized_crop": {"size": [20, 28]}}, {"color_jitter": {"brightness": 0.4}}]


def cells(prong, job, sizes, *args, count=10):
    """For each view, the sheet's cells. All else on it must be white."""
    prong.succeed(
        "preview", job, "-o", "a sheet.png", "--count", count, "--columns", COLUMNS, *args
    )
    sheet = np.array(Image.open(prong.folder / "a sheet.png"))
    step_x = sum(width + VIEW_GAP for _, width in sizes) - VIEW_GAP + SAMPLE_GAP
    step_y = max(height for height, _ in sizes) + SAMPLE_GAP
    rows = -(-count // COLUMNS)
    assert sheet.shape == (rows * step_y - SAMPLE_GAP, COLUMNS * step_x - SAMPLE_GAP, 3)
    views = [[] for _ in sizes]
    for position in range(count):
        top, left = position // COLUMNS * step_y, position % COLUMNS * step_x
        for view, (height, width) in zip(views, sizes, strict=True):
            cell = sheet[top : top + height, left : left + width]
            view.append(cell.transpose(2, 0, 1).copy())
            cell[:] = 255
            left += width + VIEW_GAP
    assert (sheet == 255).all()
    return [np.array(view) for view in views]


def staged(prong, job, name="images", epoch=0):
    with h5py.File(prong.stage(job).segments(epoch)[0]) as file:
        return file[name][:10]


@pytest.mark.parametrize("layout", ["nchw", "nhwc"])
@pytest.mark.parametrize("dtype", ["uint8", "float32", "float16", "bfloat16"])
def test_normalisation_is_undone(prong, small, dtype, layout):
    job = prong.job(small, [*OBLONG, NORMALIZE], dtype=dtype, layout=layout)
    (shown,) = cells(prong, job, [(20, 28)])
    assert not job.output.path.exists()
    # bfloat16 has only eight bits.
    error = np.abs(shown.astype(int) - staged(prong, prong.job(small, OBLONG)))
    assert error.max() <= (dtype == "bfloat16")


def test_an_epoch_of_a_size_schedule(prong, small):
    job = prong.job(small, epochs=3, size_schedule={"2": 16})
    (shown,) = cells(prong, job, [(16, 16)], "--epoch", 2)
    assert np.array_equal(shown, staged(prong, job, epoch=2))


def test_views_of_other_sizes_and_channels(prong, small):
    grey = [{"random_resized_crop": {"size": 12}}, {"grayscale": {"num_output_channels": 1}}]
    job = prong.job(small, [{"views": [{"count": 2, "recipe": OBLONG}, {"recipe": grey}]}])
    shown = cells(prong, job, [(20, 28), (20, 28), (12, 12)])
    for view, name in zip(shown, ["images", "images_1", "images_2"], strict=True):
        assert np.array_equal(view, np.broadcast_to(staged(prong, job, name), view.shape))


@pytest.mark.parametrize("value", [0, "random"])
def test_deferred_erasing_is_shown(prong, small, value):
    recipe = [*SMALL_RECIPE, NORMALIZE, {"random_erasing": {"p": 0.7, "value": value}}]
    (shown,) = cells(prong, prong.job(small, recipe, dtype="uint8"), [(24, 24)])
    mean, std = (np.array(NORMALIZE["normalize"][key])[:, None, None] for key in ("mean", "std"))
    erased = staged(prong, prong.job(small, recipe, dtype="float32"))
    assert np.array_equal(shown, np.rint((erased * std + mean).clip(0, 1) * 255))
    assert not np.array_equal(shown, staged(prong, prong.job(small)))


def test_the_maps_of_a_convolution(prong, small):
    weights = np.random.default_rng(0).normal(size=(5, 3, 3, 3)).astype(np.float32)
    np.save(prong.folder / "weights.npy", weights)
    job = prong.job(small, [*SMALL_RECIPE, NORMALIZE, {"convolve": {"weights": "weights.npy"}}])
    (shown,) = cells(prong, job, [(2 * 22 + VIEW_GAP, 3 * 22 + 2 * VIEW_GAP)])
    for channel, maps in enumerate(staged(prong, job).astype(float).transpose(1, 0, 2, 3)):
        least, most = maps.min((1, 2), keepdims=True), maps.max((1, 2), keepdims=True)
        top, left = (place * (22 + VIEW_GAP) for place in divmod(channel, 3))
        expected = np.rint((maps - least) / (most - least) * 255)
        assert (shown[:, :, top : top + 22, left : left + 22] == expected[:, None]).all()


def test_defaults_and_a_count_beyond_the_dataset(prong, small):
    job = prong.job(small)
    assert "positions 0 to 31 of epoch 0" in prong.succeed("preview", job).stderr
    assert Image.open(prong.folder / "preview.png").size == (8 * 32 - 8, 4 * 32 - 8)
    assert "positions 0 to 44 " in prong.succeed("preview", job, "--count", 1000).stderr


def test_a_replacement_is_named(prong, damaged):
    result = prong.succeed("preview", prong.job(damaged), "--count", 1000)
    assert f"shows a stand-in for {damaged}/" in result.stderr


def test_refusals(prong, small):
    job = prong.job(small)
    prong.fail("preview", job, "-o", job, match="ends in .png")
    prong.fail("preview", job, "-o", "nowhere/sheet.png", match="nowhere/sheet.png")
    prong.fail("preview", job, "--count", 0, match="--count must be", status=2)
    prong.fail("preview", prong.job(small, [{"resize": {"size": [4000, 4000]}}]), match="--count")
    prong.fail("status", "out", "-o", "sheet.png", match="takes no --output", status=2)
    assert not list(prong.folder.glob("*.png*"))

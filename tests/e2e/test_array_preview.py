"""`prong preview` for the float path."""

import numpy as np
import pytest
from array_jobs import write_jobs
from PIL import Image

GAP = 2


@pytest.fixture(scope="module")
def jobs(tmp_path_factory):
    return write_jobs(tmp_path_factory.mktemp("arrays"))


def preview(prong, job, *options):
    prong.succeed("preview", job, "--count", 1, *options)
    return np.asarray(Image.open(prong.folder / "preview.png"))


def grey(values):
    values = values.astype(np.float64)
    unit = (values - np.nanmin(values)) / (np.nanmax(values) - np.nanmin(values))
    return np.repeat(np.rint(unit * 255)[..., None], 3, -1)


@pytest.mark.parametrize("layout", ["nchw", "nhwc"])
def test_a_slice_of_chosen_channels_with_its_mask(prong, jobs, layout):
    job = jobs["volumes"].job(prong, layout=layout)
    expected = jobs["volumes"].expected(prong.explain(job)[:1])
    for options, depth in [([], 1), (["--slice", 2], 2)]:
        sheet = preview(prong, job, "--channels", "1,0", *options)
        assert sheet.shape == (5, 5 + GAP + 5, 3)
        is_tinted = expected["masks"][0, depth] > 0
        for drawn, channel in [(sheet[:, :5], 1), (sheet[:, -5:], 0)]:
            plain = grey(expected["images"][0, channel, depth])
            np.testing.assert_array_equal((drawn != plain).any(-1), is_tinted)


def test_a_later_step_shows_the_same_channel(prong, jobs):
    job = jobs["later"].job(prong)
    expected = jobs["later"].expected(prong.explain(job)[:1])
    sheet = preview(prong, job, "--channels", 2)
    np.testing.assert_array_equal(sheet[:, :21], grey(expected["images"][0, 2]))
    np.testing.assert_array_equal(sheet[:, 21 + GAP :], grey(expected["images_1"][0, 2]))


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_nan_is_magenta(prong, dtype):
    values = np.arange(30, dtype=np.float32).reshape(5, 6)
    values[2, 3] = np.nan
    np.save(prong.folder / "x.npy", values[None])
    expected = grey(values)
    expected[2, 3] = [255, 0, 255]
    np.testing.assert_array_equal(preview(prong, prong.job("x.npy", [], dtype=dtype)), expected)


@pytest.mark.parametrize(
    ("name", "option", "match"),
    [
        ("later", "--channels=3", "names 3, and the recipe gives channels 0 to 2"),
        ("later", "--channels=0,", "such as 0,3,7, not '0,'"),
        ("later", "--slice=0", "is for volumes"),
        ("volumes", "--slice=3", "slices 0 to 2"),
    ],
)
def test_a_choice_that_the_samples_lack_is_refused(prong, jobs, name, option, match):
    prong.fail("preview", jobs[name].job(prong), option, match=match)

"""`prong stats` against NumPy."""

import h5py
import numpy as np
import pytest
import yaml
from PIL import Image

FIGURES = {"mean": np.mean, "std": np.std, "min": np.min, "max": np.max, "range": np.ptp}
FILES = {"normalize": {"mean": "stats/mean.npy", "std": "stats/std.npy"}}


def stack(prong, values, axes):
    np.save(prong.folder / "x.npy", values)
    return {"path": prong.folder / "x.npy", "axes": axes}


def saved(prong, folder="stats"):
    return {name: np.load(prong.folder / folder / f"{name}.npy") for name in FIGURES}


def table(result):
    rows = [line.split()[1:] for line in result.stdout.splitlines() if line.startswith("#  ")]
    return np.array(rows, float)


def check(prong, result, channels, rtol=1e-11):
    """`channels` has all the values of each channel."""
    finite = [values[np.isfinite(values)].astype(np.float64) for values in channels]
    expected = {name: [f(values) for values in finite] for name, f in FIGURES.items()}
    for name, values in saved(prong).items():
        np.testing.assert_allclose(values, expected[name], rtol, err_msg=name)
    counts = [[f(values).sum() for values in channels] for f in (np.isnan, np.isinf)]
    columns = [range(len(channels)), *list(expected.values())[:4], *counts]
    np.testing.assert_allclose(table(result).T, columns, max(rtol, 1e-8))
    [item] = yaml.safe_load(result.stdout)
    for name in ("mean", "std"):
        np.testing.assert_allclose(item["normalize"][name], expected[name], max(rtol, 1e-8))


def test_any_ranks_and_threads_give_the_same_bits(prong):
    rng = np.random.default_rng(0)
    values = rng.normal(0, [1, 1e-20, 1e30, 5], (101, 67, 71, 4)).astype(np.float32)
    values[..., 0] += 1e7  # a sum of squares would lose all digits of this deviation
    values[..., 3][rng.random(values.shape[:3]) < 0.1] = np.nan
    values[7, ..., 3], values[9, 3, :2, 2] = np.nan, [np.inf, -np.inf]
    job = prong.job(stack(prong, values, "hwc"), [FILES])
    one = prong.succeed("stats", job, "-o", "stats", "--set", "threads=1")
    check(prong, one, np.moveaxis(values, -1, 0), 1e-9)
    assert f"{(~np.isfinite(values)).sum()} values are NaN or infinite" in one.stderr
    three = prong.succeed("stats", job, "-o", "three", "--set", "threads=2", ranks=3)
    assert three.stdout == one.stdout
    np.testing.assert_equal(saved(prong, "three"), saved(prong))


def test_fixed_ops_before_the_last_normalize_apply(prong):
    values = np.random.default_rng(1).integers(-1, 900, (5, 3, 6, 7, 9), np.int16)
    inner = [{"select_channels": {"channels": [2, 0]}}, {"gain": {"factor": [2, 3]}}, "log1p"]
    recipe = [
        {"nan_to_num": {"nan": 7, "fill_values": [-1]}},
        {"pad": {"padding": [0, 0, 0, -1]}},
        {"random_crop": {"size": 4}},
        {"pad": {"padding": 2}},
        {"normalize": {"mean": -2, "std": 4}},
        {"compose": {"transforms": [*inner, FILES]}},
        {"clip": {"min": -1, "max": 1}},
    ]
    job = prong.job(stack(prong, values, "cdhw"), recipe)
    prong.fail("explain", job, match="cannot open stats/mean.npy.*prong stats JOB -o FOLDER")
    result = prong.succeed("stats", job, "-o", "stats")
    reaching = np.log1p((np.where(values == -1, 7, values) + 2) / 4)[..., :-1, :]
    check(prong, result, [reaching[:, 2], reaching[:, 0]], 1e-6)
    assert "# not applied: random_crop, pad, gain\n" in result.stdout
    steps = prong.explain(job)[0]["steps"]
    np.testing.assert_allclose(steps[-2]["args"]["std"], saved(prong)["std"], 1e-7)


def test_a_fill_value_is_found_as_float16_rounded_it(prong):
    values = np.array([-9999, 1, 2, 3], np.float16).reshape(1, 1, 2, 2)
    recipe = [{"nan_to_num": {"fill_values": [-9999]}}, FILES]
    result = prong.succeed("stats", prong.job(stack(prong, values, "chw"), recipe), "-o", "stats")
    check(prong, result, [np.arange(4.0)])


def write_images(folder):
    rng = np.random.default_rng(2)
    folder.mkdir()
    for number, name in enumerate(["a.jpg", "b.png", "c.jpg", "d.png"]):
        pixels = rng.integers(9, [100, 180, 250], (40 + 9 * number, 90, 3), np.uint8)
        Image.fromarray(pixels).convert("L" if number > 1 else "RGB").save(folder / name)
    return [Image.open(path).convert("RGB") for path in sorted(folder.iterdir())]


def channels_of(pictures):
    bands = len(pictures[0].getbands())
    return np.concatenate([np.reshape(picture, (-1, bands)) for picture in pictures]).T / 255


def test_images_are_on_the_scale_of_normalize(prong):
    pictures = write_images(prong.folder / "images")
    (prong.folder / "images/e.jpg").write_text("no image")
    recipe = [{"random_resized_crop": {"size": 8}}, {"pad": {"padding": 9}}, "to_tensor", FILES]
    job = prong.job({"path": "images", "on_error": "replace"}, recipe)
    result = prong.succeed("stats", job, "-o", "stats")
    check(prong, result, channels_of(pictures))
    assert "e.jpg" in result.stderr
    assert "bad images left out: 1" in result.stderr
    assert "normalize takes no files" in result.stderr


@pytest.mark.slow
def test_fixed_ops_apply_to_packed_images(prong):
    pictures = write_images(prong.folder / "images")
    recipe = [{"resize": {"size": [20, 30]}}, "grayscale", {"five_crop": {"size": 8}}]
    job = prong.job(prong.pack("images"), recipe, size_schedule={"1": 4})
    result = prong.succeed("stats", job, "-o", "stats")
    small = [picture.resize((30, 20), Image.BILINEAR).convert("L") for picture in pictures]
    check(prong, result, channels_of(small))


@pytest.mark.slow
def test_constant_and_empty_channels_suit_normalize(prong):
    values = np.full((2, 2, 5, 5), 0.1, np.float32)
    values[:, 1] = np.nan
    job = prong.job(stack(prong, values, "chw"), [FILES])
    result = prong.succeed("stats", job, "-o", "stats", ranks=3)
    assert "there are 2, and the first is 0" in result.stderr
    np.testing.assert_array_equal(table(result)[:, 2], [0, np.nan])
    np.testing.assert_array_equal(saved(prong)["std"], [1, 1])
    np.testing.assert_array_equal(saved(prong)["mean"], [np.float32(0.1), 0])
    assert len(prong.explain(job)) == 2


@pytest.mark.slow
def test_a_large_sample_is_measured_in_slabs(prong):
    values = np.random.default_rng(3).integers(0, 999, (1, 2, 70, 700, 700), np.uint16)
    values[0, :, -1] += 5000
    result = prong.succeed("stats", prong.job(stack(prong, values, "cdhw"), []), "-o", "stats")
    check(prong, result, values[0])


@pytest.mark.slow
def test_a_damaged_chunk_stops_all_ranks(prong):
    path = prong.folder / "x.h5"
    with h5py.File(path, "w") as file:
        values = np.ones((9, 2, 8, 8), np.float32)
        stored = file.create_dataset("x", data=values, chunks=(1, 2, 8, 8), compression="gzip")
        stored.id.write_direct_chunk((8, 0, 0, 0), b"not deflated")
    job = prong.job({"path": path, "axes": "chw"}, [FILES])
    prong.fail("stats", job, "-o", "stats", match=r"x\.h5", ranks=3)
    assert not list((prong.folder / "stats").iterdir())


@pytest.mark.slow
def test_a_bad_job_is_refused_with_its_line(prong):
    section = stack(prong, np.ones((2, 2, 5, 5), np.float32), "chw")
    job = prong.job(section, [{"select_channels": {"channels": [2]}}, FILES])
    prong.fail("stats", job, match=r":1: recipe.*select_channels")
    prong.fail("stats", job, "--set", "datset.path=x", match="datset")

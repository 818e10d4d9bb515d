"""Arrays of every type reach a batch exactly, with their later steps, from files and from packs."""

import archives
import numpy as np
import prong
import pytest
from archives import bytes_read

RNG = np.random.default_rng(1)
STEPS = RNG.normal(size=(2, 5, 6, 9, 11)).astype("f4")
FLIP = [{"random_horizontal_flip": {"p": 1}}]


def read(path, recipe=FLIP, **keys):
    job = {"dataset": {"path": path, **keys}, "recipe": recipe, "shuffle": False}
    with prong.Loader.from_job(job, 16, last="short") as loader:
        (batch,) = loader
    return batch


@pytest.fixture
def years(tmp_path):
    for year, steps in enumerate(STEPS):
        np.save(tmp_path / f"{year}.npy", steps)
    return tmp_path / "*.npy"


def assert_steps(batch, rows, ahead):
    flat = STEPS.reshape(-1, *STEPS.shape[2:])[..., ::-1]
    assert np.array_equal(batch.views[0], flat[rows])
    assert np.array_equal(batch.views[1], flat[np.add(rows, ahead)])


@pytest.mark.parametrize("dtype", ["?", "i1", ">u2", "<i2", ">i4", "u4", ">f2", "f4", ">f8"])
def test_volumes_of_each_type_in_place_and_cached(tmp_path, dtype):
    values = RNG.integers(0, 128, (3, 5, 20, 300, 2)).astype(dtype)
    np.save(tmp_path / "x.npy", values)
    for keys in {}, {"cache": tmp_path / "cache"}:
        batch = read(tmp_path / "x.npy", [{"center_crop": {"size": [3, 10, 280]}}], **keys)
        assert np.array_equal(batch.images, np.moveaxis(values, -1, 1)[..., 1:4, 5:15, 10:290])


def test_a_float_array_is_the_second_view(tmp_path):
    np.save(tmp_path / "x.npy", STEPS[0])
    np.save(tmp_path / "y.npy", STEPS[1, :, 0])
    for keys in {}, {"cache": tmp_path / "cache"}:
        batch = read(tmp_path / "x.npy", axes="chw", label_field="y.npy", **keys)
        assert np.array_equal(batch.views[1], STEPS[1, :, :1, :, ::-1])


def test_steps_ahead_stay_within_a_file(years, tmp_path):
    for keys in {}, {"cache": tmp_path / "cache"}:
        assert_steps(read(years, axes="chw", steps_ahead=2, **keys), [0, 1, 2, 5, 6, 7], 2)
    assert_steps(read(years, axes="chw", steps_ahead=1, select=[3, 4, 8]), [3, 8], 1)
    archives.refused(years, "no sample.*5 steps later", axes="chw", steps_ahead=5)


def test_a_pack_stores_no_step_twice(years, runtime):
    plain = runtime.pack(years, "--set=dataset.axes=chw")
    fixed = runtime.pack(plain, "--set=dataset.steps_ahead=2")
    for pack in plain, fixed:
        assert_steps(read(pack, steps_ahead=2), [0, 1, 2, 5, 6, 7], 2)
        assert sum(part.stat().st_size for part in pack.glob("part-*")) < 1.15 * STEPS.nbytes
    assert_steps(read(fixed, select=[0, 5]), [0, 7], 2)
    assert_steps(read(runtime.pack(fixed, "--set=dataset.select=[0,5]")), [0, 7], 2)
    archives.refused(fixed, "was made with dataset.steps_ahead: 2", steps_ahead=1)


def test_a_pack_of_some_steps_gives_the_pairs_that_it_holds(years, runtime):
    pack = runtime.pack(years, "--set=dataset.axes=chw", "--set=dataset.select=[0,1,3,4,5,7,9]")
    for ahead, rows in (1, [0, 3]), (2, [1, 5, 7]), (3, [0, 1]), (4, [0, 5]):
        assert_steps(read(pack, steps_ahead=ahead), rows, ahead)


def test_steps_keep_their_targets_on_each_side_of_a_split(years, tmp_path):
    first = STEPS.reshape(10, -1)[:, 10].tolist()
    found = []
    for take in "rest", "held_out":
        split = {"held_out": 0.5, "take": take}
        batch = read(years, axes="chw", steps_ahead=1, split=split, cache=tmp_path / "cache")
        rows = [first.index(value) for value in batch.images[:, 0, 0, 0].tolist()]
        assert_steps(batch, rows, 1)
        found += rows
    assert sorted(found) == [0, 1, 2, 3, 5, 6, 7, 8]


def test_volumes_may_differ_where_the_recipe_ends_at_one_size(tmp_path):
    volumes = [RNG.normal(size=(1, side, side + 2, 8)).astype("f4") for side in (6, 10)]
    for i, volume in enumerate(volumes):
        np.save(tmp_path / f"case_{i}_x.npy", volume)
        np.save(tmp_path / f"case_{i}_y.npy", volume > 0)
    batch = read(tmp_path, [{"center_crop": {"size": [6, 8, 8]}}])
    expected = np.stack([volumes[0], volumes[1][:, 2:8, 2:10]])
    assert np.array_equal(batch.images, expected)
    assert np.array_equal(batch.masks, expected[:, 0] > 0)
    with pytest.raises(prong.ProngError, match=r"case_1_x.npy.*end the recipe at one size"):
        read(tmp_path)


def test_only_the_chunks_under_a_crop_are_read_from_a_pack(tmp_path, runtime):
    np.lib.format.open_memmap(tmp_path / "x.npy", "w+", "f4", (1, 2, 2000, 2000))
    pack = runtime.pack(tmp_path / "x.npy")
    before = bytes_read()
    read(pack, [{"center_crop": {"size": 16}}])
    assert bytes_read() - before < 2 << 20

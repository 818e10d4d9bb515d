"""The ops of the float path against NumPy and torch, within the bounds of docs/array-ops.md."""

import numpy as np
import pytest
import torch
from array_recipes import random_recipe
from array_replay import replay
from prong import JobError, Loader
from prong.torch import Loader as TorchLoader
from torchvision.transforms.v2 import functional

TYPES = ["u1", "i1", "<u2", ">i2", ">u4", "<i4", "<f2", ">f2", "<f4", ">f4", "<f8", ">f8"]


@pytest.fixture(autouse=True)
def built_library(prong, monkeypatch):
    monkeypatch.setenv("PRONG_LIBRARY", str(prong.binary.resolve().with_name("libprong.so")))


def make_job(prong, samples, recipe, channels_last=False, masks=None, **keys):
    """`samples` are [n, channels, height, width], or with a depth."""
    axes = "dhw"[5 - samples.ndim :]
    dataset = {"path": prong.fresh_path("samples").with_suffix(".npy")}
    dataset["axes"] = f"{axes}c" if channels_last else f"c{axes}"
    stored = np.moveaxis(samples, 1, -1) if channels_last else samples
    np.save(dataset["path"], np.ascontiguousarray(stored))
    if masks is not None:
        dataset["label_field"] = prong.fresh_path("masks").with_suffix(".npy")
        np.save(dataset["label_field"], masks)
    keys = {"shuffle": False, "accelerator": "none", "threads": 1, **keys}
    return prong.job(dataset, recipe, **keys)


def load(job, count):
    return next(iter(TorchLoader.from_job(job.path, count)))


def made(prong, samples, recipe, **keys):
    return load(make_job(prong, samples, recipe, **keys), len(samples)).images


def floats(*shape):
    return np.random.default_rng(0).uniform(-1, 1, shape).astype(np.float32)


def check_random_recipe(prong, seed):
    rng = np.random.default_rng(seed)
    depth = [int(rng.integers(2, 7))] * (seed % 2)
    shape = [int(rng.choice([2, 4, 5, 16, 21])), *depth, int(rng.integers(5, 14)), 70]
    may_round = seed % 3 == 0
    recipe = random_recipe(rng, shape, may_round)
    samples = rng.uniform(0, 100, [3, *shape]).astype(TYPES[seed % len(TYPES)])
    if samples.dtype.kind == "f" and not may_round:
        samples.flat[::7], samples.flat[::11] = np.nan, -np.inf
    masks = rng.integers(0, 300, [3, *shape[1:]])
    layout = str(rng.choice(["nchw", "nhwc"]))
    job = make_job(
        prong, samples, recipe, rng.random() < 0.5, masks, layout=layout, dtype="float32"
    )
    batch = next(iter(Loader.from_job(job.path, 3)))
    lines = prong.explain(job)
    assert len(lines) == 3
    for row, line in enumerate(lines):
        got = np.moveaxis(batch.images[row], -1, 0) if layout == "nhwc" else batch.images[row]
        wanted = replay(samples[row], line["steps"])
        if may_round:
            np.testing.assert_allclose(got, wanted, 1e-5, 1e-4, err_msg=str(recipe), strict=True)
        else:
            np.testing.assert_array_equal(got, wanted, str(recipe), strict=True)
        mask = replay(masks[row][None], line["steps"], "mask")[0]
        np.testing.assert_array_equal(batch.masks[row], mask, str(recipe))


def test_random_recipes_match_numpy(prong):
    for seed in range(36):
        check_random_recipe(prong, seed)


@pytest.mark.slow
def test_many_random_recipes_match_numpy(prong):
    for seed in range(36, 400):
        check_random_recipe(prong, seed)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_casts_round_as_torch_does(prong, dtype):
    bits = np.random.default_rng(0).integers(0, 1 << 32, (1, 2, 100, 501), dtype=np.uint32)
    bits[:, 1] &= 0xFFFFF000  # many ties
    samples = bits.view(np.float32)
    wanted = torch.from_numpy(samples).to(getattr(torch, dtype))
    got = made(prong, samples, [], dtype=dtype)
    torch.testing.assert_close(got, wanted, rtol=0, atol=0, equal_nan=True)


@pytest.mark.parametrize(
    "op, transform",
    [
        ({"center_crop": {"size": [12, 50]}}, lambda x: functional.center_crop(x, [12, 50])),
        (
            {"pad": {"padding": [1, 2, 3, 4], "fill": 2}},
            lambda x: functional.pad(x, [1, 2, 3, 4], 2),
        ),
        ({"pad": {"padding": [1, -2]}}, lambda x: functional.pad(x, [1, -2])),
        ({"random_horizontal_flip": {"p": 1}}, functional.horizontal_flip),
        ({"random_vertical_flip": {"p": 1}}, functional.vertical_flip),
        ({"rot90": {"k": -1}}, lambda x: torch.rot90(x, -1, (2, 3))),
        ({"roll": {"shifts": -3}}, lambda x: torch.roll(x, -3, 3)),
        (
            {"normalize": {"mean": [0.1, 2, 3, 4], "std": 0.7}},
            lambda x: functional.normalize(x, [0.1, 2, 3, 4], [0.7]),
        ),
    ],
)
def test_arguments_mean_what_they_do_in_torch(prong, op, transform):
    samples = floats(1, 4, 19, 37)
    assert torch.equal(made(prong, samples, [op]), transform(torch.from_numpy(samples)))


@pytest.mark.parametrize("antialias", [True, False])
@pytest.mark.parametrize(
    "arguments", [{"size": [224]}, {"size": [500, 97]}, {"size": [90], "max_size": 100}]
)
def test_resizes_match_torchvision(prong, arguments, antialias):
    samples, arguments = floats(1, 2, 361, 720), {**arguments, "antialias": antialias}
    wanted = functional.resize(torch.from_numpy(samples), **arguments)
    got = made(prong, samples, [{"resize": arguments}])
    torch.testing.assert_close(got, wanted, rtol=0, atol=1e-6)


def test_a_volume_is_resized_as_by_torch(prong):
    samples = floats(1, 2, 31, 20, 90)
    wanted = torch.nn.functional.interpolate(
        torch.from_numpy(samples), (12, 33, 64), mode="trilinear"
    )
    got = made(prong, samples, [{"resize": {"size": [12, 33, 64]}}])
    torch.testing.assert_close(got, wanted, rtol=0, atol=1e-6)


def test_log1p_matches_numpy(prong):
    counts = np.arange(-32768, 32768, dtype=np.int16).reshape(1, 4, 128, 128)
    for samples in counts, floats(1, 4, 128, 128) ** 5:
        with np.errstate(all="ignore"):
            wanted = np.log1p(samples.astype(np.float32))
        np.testing.assert_allclose(made(prong, samples, ["log1p"]), wanted, rtol=5e-7)


def test_noise_follows_its_definition(prong):
    samples = np.zeros((1, 2, 20, 50, 50), np.float32)
    job = make_job(prong, samples, [{"gaussian_noise": {"mean": 5, "sigma": 3}}])
    got = load(job, 1).images[0].numpy()
    np.testing.assert_allclose(got, replay(samples[0], prong.explain(job)[0]["steps"]), 0, 3e-5)
    assert abs(got.mean() - 5) < 0.05
    assert abs(got.std() - 3) < 0.05


def test_normalize_takes_files_of_any_number_of_channels(prong, tmp_path):
    samples, mean = floats(1, 300, 3, 5), np.linspace(-5, 5, 300).reshape(1, -1, 1, 1)
    std = np.arange(1, 301, dtype=np.float32)
    np.save(tmp_path / "mean.npy", mean)
    np.save(tmp_path / "std.npy", std)
    recipe = [{"normalize": {"mean": tmp_path / "mean.npy", "std": tmp_path / "std.npy"}}]
    wanted = (samples - mean.astype(np.float32)) / std[:, None, None]
    np.testing.assert_array_equal(made(prong, samples, recipe), wanted)

    np.save(tmp_path / "mean.npy", samples[0])
    with pytest.raises(JobError, match=r"mean\.npy has the shape \[300, 3, 5\]"):
        made(prong, samples, recipe)


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
def test_nan_to_num_leaves_nothing_infinite_in_any_dtype(prong, dtype):
    samples = np.array([np.inf, -np.inf, np.nan, 2], np.float32).reshape(1, 1, 2, 2)
    wanted = torch.from_numpy(samples).to(getattr(torch, dtype)).nan_to_num()
    assert torch.equal(made(prong, samples, ["nan_to_num"], dtype=dtype), wanted)


def test_a_fill_value_is_found_as_float16_rounded_it(prong):
    samples = np.array([-9999, -9992, 0.1, 2], np.float16).reshape(1, 1, 2, 2)
    got = made(prong, samples, [{"nan_to_num": {"nan": 7, "fill_values": [-9999, 0.1, 1e36]}}])
    assert got.flatten().tolist() == [7, -9992, 7, 2]


def test_an_images_normalize_on_the_float_path_gets_a_warning(prong):
    pixels = np.zeros((1, 3, 8, 8), np.uint8)
    job = make_job(prong, pixels, ["random_rot90", {"normalize": {"mean": 0.5, "std": 0.25}}])
    assert "does not divide by 255" in prong.succeed("explain", job).stderr


def test_foreground_crops_come_as_often_as_asked(prong):
    masks = np.zeros((200, 16, 16, 16), np.uint8)
    masks[:, 0, 0, 15] = 3
    recipe = [{"random_foreground_crop": {"size": 4}}]
    batch = load(make_job(prong, masks[:, None].astype(np.int16), recipe, masks=masks), 200)
    assert torch.equal(batch.images[:, 0].long(), batch.masks)
    assert 60 <= int((batch.masks == 3).sum()) <= 100


@pytest.mark.parametrize("pads_first", [False, True])
def test_padding_is_no_foreground(prong, pads_first):
    masks = np.zeros((20, 30, 30), np.uint8)
    masks[:, 15, 15] = 3
    padding = {"padding": 20, "fill": {"mask": 255}}
    crop = {"random_foreground_crop": {"size": 4, "p": 1, **({} if pads_first else padding)}}
    recipe = [{"pad": padding}, crop] if pads_first else [crop]
    batch = load(make_job(prong, floats(20, 1, 30, 30), recipe, masks=masks), 20)
    assert int((batch.masks == 3).sum()) == 20


def test_a_huge_volume_is_moved_and_then_cropped(prong, tmp_path):
    shape = (1, 2, 2048, 2048, 2048)
    volume = np.lib.format.open_memmap(tmp_path / "sparse.npy", "w+", np.uint8, shape)
    volume[0, 1, 1022:1026, 1022:1026, 1022:1026] = corner = np.arange(64).reshape(4, 4, 4)
    volume.flush()
    recipe = [
        {"select_channels": {"channels": [1]}},
        {"random_depth_flip": {"p": 1}},
        {"center_crop": {"size": 4}},
    ]
    job = prong.job({"path": tmp_path / "sparse.npy", "axes": "cdhw"}, recipe, accelerator="none")
    np.testing.assert_array_equal(load(job, 1).images[0, 0], corner[::-1])


def test_shared_ops_draw_as_they_do_for_images(prong):
    pixels = np.random.default_rng(0).integers(0, 256, (8, 3, 30, 40), dtype=np.uint8)
    recipe = [
        {"random_crop": {"size": [20, 50], "padding": 2, "pad_if_needed": True}},
        {"random_apply": {"transforms": ["random_vertical_flip"]}},
        "random_horizontal_flip",
    ]
    as_images = made(prong, pixels, recipe, dtype="uint8")
    assert torch.equal(made(prong, pixels.astype(np.int16), recipe), as_images.float())

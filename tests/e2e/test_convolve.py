"""The convolve op against torch's conv2d in float64, on the pixels that torchvision makes."""

import os
import shlex
from pathlib import Path

import numpy as np
import pytest
import torch
from harness import NORMALIZE, SMALL_RECIPE, Rank
from replay import replay
from torch.nn.functional import conv2d

pytestmark = pytest.mark.filterwarnings("ignore:Using padding='same'")

CROP = [{"random_resized_crop": {"size": [21, 26]}}, {"random_horizontal_flip": {"p": 0.5}}]
# Of the error's root mean square over the output's. docs/convolve.md has the measured ones.
MAX_ERROR = {"fp32": 1e-6, "fp16": 6e-4, "bf16": 5e-3, "int8": 2e-2}


def layer(prong, shape, has_bias=True, seed=0, **keys):
    """An op whose weights, of this shape, are in new files."""
    random = np.random.default_rng([seed, *shape])
    files = {"weights": random.normal(0, np.prod(shape[1:]) ** -0.5, shape)}
    if has_bias:
        files["bias"] = random.normal(0, 0.1, shape[0])
    for name, values in files.items():
        keys[name] = f"{prong.fresh_path(name)}.npy"
        np.save(keys[name], values.astype(np.float32))
    return {"convolve": keys}


def expected(prong, job, recipe):
    """The job's first epoch in float64. The arguments come from the recipe, and not from Prong."""
    pixels = []
    for sample in prong.explain(job):
        steps = [step for step in sample["steps"] if step["fn"] != "convolve"]
        pixels.append(replay({**sample, "steps": steps}))
    values = torch.stack(pixels)
    values = values.double() / (255 if values.dtype == torch.uint8 else 1)
    for keys in (op["convolve"] for op in recipe if "convolve" in op):
        files = [np.load(keys[name]).astype(float) for name in ("weights", "bias") if name in keys]
        geometry = keys.keys() & {"stride", "padding", "dilation", "groups"}
        values = conv2d(values, *map(torch.tensor, files), **{key: keys[key] for key in geometry})
    return values.numpy()


def error_of(prong, dataset, recipe):
    job = prong.job(dataset, recipe)
    images, exact = prong.stage(job).epoch().images, expected(prong, job, recipe)
    assert (images.dtype, images.shape) == (np.float32, exact.shape)
    return np.linalg.norm(images - exact) / np.linalg.norm(exact)


def chain(prong):
    return [
        *CROP,
        NORMALIZE,
        layer(prong, (10, 3, 3, 5), padding=[1, 2], precision="int8"),
        layer(prong, (12, 5, 3, 3), stride=2, groups=2, precision="fp16"),
        layer(prong, (9, 12, 2, 2), padding="same", precision="bf16"),
        layer(prong, (5, 9, 3, 3), has_bias=False, stride=3),
    ]


@pytest.mark.parametrize(
    ("before", "shape", "keys"),
    [
        ([], (3, 3, 5, 5), {"has_bias": False}),
        ([NORMALIZE], (64, 3, 7, 7), {"stride": 2, "padding": 3}),
        ([NORMALIZE], (17, 3, 4, 4), {"stride": 4, "padding": "valid"}),
        ([], (6, 1, 4, 2), {"groups": 3, "padding": "same", "dilation": [1, 3]}),
        ([], (1, 3, 2, 3), {"stride": [3, 1], "padding": [0, 4], "dilation": 2}),
        ([{"grayscale": {}}], (4, 1, 21, 26), {}),
    ],
)
def test_it_is_conv2d(prong, small, before, shape, keys):
    recipe = [*CROP, *before, layer(prong, shape, **keys)]
    assert error_of(prong, small, recipe) < MAX_ERROR["fp32"]


@pytest.mark.parametrize("precision", ["fp16", "bf16", "int8"])
def test_each_precision_has_its_error(prong, small, precision):
    recipe = [*CROP, NORMALIZE, layer(prong, (16, 3, 7, 7), stride=2, precision=precision)]
    assert MAX_ERROR[precision] / 8 < error_of(prong, small, recipe) < MAX_ERROR[precision]


def test_a_chain_passes_floats_along(prong, small):
    recipe = [*CROP, layer(prong, (7, 3, 3, 3)), layer(prong, (2, 7, 3, 1), stride=2)]
    assert error_of(prong, small, recipe) < MAX_ERROR["fp32"]
    assert error_of(prong, small, chain(prong)) < MAX_ERROR["int8"]


def test_input_range_sharpens_int8_after_a_convolution(prong, small):
    first = [*CROP, NORMALIZE, layer(prong, (8, 3, 5, 5))]
    errors = [
        error_of(prong, small, [*first, layer(prong, (4, 8, 3, 3), precision="int8", **keys)])
        for keys in ({"input_range": 8}, {}, {"input_range": 0.5})
    ]
    assert errors == sorted(errors) and errors[0] < MAX_ERROR["int8"] and errors[2] > 0.1


def test_dtypes_and_layouts_hold_the_same_values(prong, small):
    recipe = [*CROP, layer(prong, (5, 3, 3, 3), stride=2)]
    values = torch.tensor(prong.stage(prong.job(small, recipe)).epoch().images)
    for dtype in ("float32", "float16", "bfloat16"):
        for layout, order in (("nchw", (0, 1, 2, 3)), ("nhwc", (0, 2, 3, 1))):
            output = prong.stage(prong.job(small, recipe, dtype=dtype, layout=layout))
            wanted = values.to(getattr(torch, dtype)).permute(order).contiguous()
            images = output.epoch().images
            assert images.shape == wanted.shape
            assert images.tobytes() == wanted.view(torch.uint8).numpy().tobytes(), (dtype, layout)


def test_any_way_of_saving_gives_the_same_output(prong, small):
    weights = np.random.default_rng(0).integers(-9, 9, (2, 3, 2, 4))
    ways = [("<f4", "C", (1, 0)), (">f8", "F", (2, 0)), ("<f2", "F", (3, 0)), ("i1", "C", (1, 0))]
    staged = set()
    for dtype, order, version in ways:
        with (prong.folder / "w.npy").open("wb") as file:
            np.lib.format.write_array(file, weights.astype(dtype, order), version)
        job = prong.job(small, [*CROP, {"convolve": {"weights": "~/w.npy"}}])
        staged.add(prong.stage(job, env={"HOME": str(prong.folder)}).epoch().images.tobytes())
    assert len(staged) == 1


@pytest.mark.parametrize("agent", ["emulated", "aarch64"])
def test_a_drive_that_lacks_the_weights_gives_the_same_bytes(prong, small, tmp_path, agent):
    words = [str(prong.binary.with_name("prong-csd"))]
    if agent == "aarch64":
        if not os.environ.get("PRONG_CSD_AARCH64"):
            pytest.skip("PRONG_CSD_AARCH64 is not set: scripts/test e2e builds that agent")
        words = ["qemu-aarch64", str(Path(os.environ["PRONG_CSD_AARCH64"]).resolve())]
    recipe = chain(prong)
    plain = prong.stage(prong.job(small, recipe), env={"PRONG_SIMD": "c"})
    assert prong.stage(prong.job(small, recipe), ranks=2).digests() == plain.digests()

    drive = tmp_path / "drive"
    drive.mkdir()
    launch = shlex.join(["sh", "-c", 'rm weights-*.npy bias-*.npy && exec "$@"', "sh", *words])
    csd = {"partition": drive, "launch": launch, "strategy": "csd_only"}
    output = prong.stage(prong.job(small, recipe, csd=csd))
    assert output.report["samples_by_device"]["csd"] == output.report["samples"]
    assert output.digests() == plain.digests()
    assert not list(tmp_path.glob("*.npy")) and not list(drive.glob("spool-*"))


def test_a_drive_with_damaged_weights_is_dropped(prong, small, tmp_path):
    recipe = [*CROP, layer(prong, (2, 3, 3, 3))]
    (tmp_path / "drive").mkdir()
    damage = 'printf "\\1\\2" | dd of="$(echo drive/spool-*/.prong-attachments)" bs=1 seek=400'
    script = f'{damage} conv=notrunc status=none && exec "$0"'
    launch = shlex.join(["sh", "-c", script, str(prong.binary.with_name("prong-csd"))])
    job = prong.job(small, recipe, csd={"partition": "drive", "launch": launch})
    assert "are not the rank's" in prong.succeed("run", job).stderr
    assert job.output.digests() == prong.stage(prong.job(small, recipe)).digests()


def test_ranks_that_read_different_weights_are_refused(prong, small, tmp_path):
    ranks = [Rank(cwd=tmp_path / name) for name in "ab"]
    for number, rank in enumerate(ranks):
        rank.cwd.mkdir()
        np.save(rank.cwd / "w.npy", np.full((1, 3, 1, 1), number + 1.0))
    job = prong.job(small, [*CROP, {"convolve": {"weights": "w.npy"}}])
    prong.fail("run", job, ranks=ranks, match="rank 1: its recipe differs")
    assert not job.output.segments()


def test_an_output_is_not_continued_with_other_weights(prong, small):
    op = layer(prong, (2, 3, 3, 3))
    job = prong.job(small, [*CROP, op])
    prong.stage(job)
    prong.stage(job)
    np.save(op["convolve"]["weights"], np.load(op["convolve"]["weights"]) * 2)
    prong.fail("run", job, match="recipe")


@pytest.mark.parametrize(
    ("lines", "dtype", "message"),
    [
        (["convolve: {weights: absent.npy}"], "float32", "cannot open absent.npy"),
        (["convolve: {weights: job.yaml}"], "float32", "job.yaml: it is not a .npy file"),
        (["convolve: {weights: nan.npy}"], "float32", "nan.npy: its value at flat index 0 is nan"),
        (["convolve: {weights: w.npy, stride: 0}"], "float32", "stride: must be a whole number"),
        (["convolve: {weights: w.npy, dilation: 9}"], "float32", r"covers \[19, 19\]"),
        (["convolve: {weights: w.npy}"] * 2, "float32", r"\[2, 3, 3, 3\]; with 2 input channels"),
        (["convolve: {weights: w.npy}", "invert: {}"], "float32", "convol"),
        (["convolve: {weights: w.npy}"], "uint8", "output.dtype"),
    ],
)
def test_errors_name_their_line(prong, small, lines, dtype, message):
    np.save(prong.folder / "w.npy", np.ones((2, 3, 3, 3)))
    np.save(prong.folder / "nan.npy", np.full((2, 3, 3, 3), np.nan))
    text = f"dataset: {{path: {small}}}\noutput: {{path: out, dtype: {dtype}}}\nrecipe:\n"
    text += "".join(f"  - {line}\n" for line in ["center_crop: {size: 16}", *lines])
    (prong.folder / "job.yaml").write_text(text)
    prong.fail("run", "job.yaml", match=f"job.yaml:{4 + len(lines)}: .*{message}")
    assert not (prong.folder / "out").exists()


def test_each_size_of_a_schedule_is_convolved(prong, small):
    recipe = [*SMALL_RECIPE, layer(prong, (2, 3, 4, 4), stride=4)]
    keys = {"epochs": 2, "size_schedule": {"1": 16}}
    output = prong.stage(prong.job(small, recipe, **keys))
    assert [output.epoch(epoch).images.shape[1:] for epoch in (0, 1)] == [(2, 6, 6), (2, 4, 4)]
    csd = {"partition": "drive", "strategy": "csd_only"}
    on_drive = prong.stage(prong.job(small, recipe, **keys, csd=csd))
    assert on_drive.report["samples_by_device"]["cpu"] == 0
    assert on_drive.digests() == output.digests()

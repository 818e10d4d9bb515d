"""Random chains of all ops give torchvision's bytes, under every plan and on every device."""

import itertools

import images
import numpy as np
import pytest
import torch
from harness import NORMALIZE, SMALL_RECIPE
from recipes import heavy_recipe
from replay import as_floats, assert_job_replays, replay

STORES = list(itertools.product(["uint8", "float32", "float16", "bfloat16"], ["nchw", "nhwc"]))
SIMD_LEVELS = ["c", "avx2", "avx512", "avx512icl", "neon"]


def seeds(quick, slow):
    return [*range(quick), *(pytest.param(s, marks=pytest.mark.slow) for s in range(quick, slow))]


@pytest.fixture(scope="module")
def loose(tmp_path_factory):
    files = images.assorted_files()
    root = tmp_path_factory.mktemp("loose")
    return images.write_files(root, {name: files[name] for name in list(files)[::2]})


@pytest.fixture(scope="module")
def pack(module_prong, loose):
    return module_prong.pack(loose)


@pytest.fixture(scope="module")
def levels(module_prong, loose):
    def runs(level):
        job = module_prong.job(loose)
        return module_prong.attempt("explain", job, env={"PRONG_SIMD": level}).status == 0

    assert runs("c")
    return list(filter(runs, SIMD_LEVELS))


@pytest.mark.parametrize("seed", seeds(10, 200))
def test_replays(prong, loose, seed):
    recipe = heavy_recipe(seed, blurs=False)
    assert_job_replays(prong, prong.job(loose, recipe, seed=seed, dtype="uint8"))


def as_planes(images, dtype, layout):
    tensor = torch.from_numpy(images.view(np.int16) if dtype == "bfloat16" else images)
    tensor = tensor.view(getattr(torch, dtype))
    return tensor.permute(0, 3, 1, 2) if layout == "nhwc" else tensor


@pytest.mark.parametrize(("dtype", "layout"), STORES[1:])
def test_every_store_replays(prong, loose, dtype, layout):
    recipe = heavy_recipe(1000 + STORES.index((dtype, layout)), blurs=False)
    job = prong.job(loose, recipe, dtype=dtype, layout=layout)
    samples = prong.explain(job)
    for view, found in enumerate(prong.stage(job).epoch().views):
        expected = torch.stack([replay(sample, view=view) for sample in samples])
        if dtype != "uint8":
            expected = as_floats(expected).to(getattr(torch, dtype))
        torch.testing.assert_close(as_planes(found, dtype, layout), expected, rtol=0, atol=0)


def assert_same_views(found, expected, what):
    for field in ("views", "erasures"):
        pairs = zip(getattr(found, field), getattr(expected, field), strict=True)
        for view, (ours, theirs) in enumerate(pairs):
            rows = [i for i in range(len(ours)) if ours[i].tobytes() != theirs[i].tobytes()]
            assert not rows, f"{what}: {field} differ in view {view}, at positions {rows}"


@pytest.mark.parametrize("seed", seeds(len(STORES), 120))
def test_no_plan_or_device_changes_a_byte(prong, loose, pack, levels, seed):
    recipe = heavy_recipe(2000 + seed, views=1 if seed % 5 == 4 else 12)
    dtype, layout = STORES[seed % len(STORES)]
    shared = {"seed": seed, "dtype": dtype, "layout": layout, "batch_size": 64, "threads": 1}

    def stage(dataset, level="", **keys):
        job = prong.job(dataset, recipe, **{"accelerator": "none", **shared, **keys})
        return prong.stage(job, env={"PRONG_SIMD": level})

    drive = {"partition": prong.fresh_path("drive"), "strategy": "csd_only"}
    drive["partition"].mkdir()
    reference = stage(loose, "c", plan={"fuse": False})
    outputs = {
        **{level: stage(pack, level) for level in levels},
        "no strips": stage(pack, plan={"strip_kib": 0}),
        "thin strips": stage(loose, plan={"strip_kib": 1}),
        "accelerator": stage([pack, loose][seed % 3 == 2], accelerator="emulated"),
        "csd": stage(pack, csd=drive),
    }
    for name in ("accelerator", "csd"):
        assert outputs[name].report["samples_by_device"]["cpu"] == 0, name
    for name, output in outputs.items():
        if output.digests() != reference.digests():
            assert_same_views(output.epoch(), reference.epoch(), name)
            pytest.fail(f"{name}: the images are the same, and the files are not")


@pytest.mark.parametrize("seed", seeds(3, 40))
def test_under_sanitizers(sanitized_prong, loose, pack, seed):
    dtype, layout = STORES[seed * 3 % len(STORES)]
    recipe, plan = heavy_recipe(3000 + seed, views=12), {"strip_kib": seed % 2}
    job = sanitized_prong.job(
        pack if seed % 3 else loose, recipe, dtype=dtype, layout=layout, plan=plan
    )
    sanitized_prong.succeed("verify", sanitized_prong.stage(job))


@pytest.mark.parametrize("layout", ["nchw", "nhwc"])
def test_convolutions_replay(prong, loose, layout):
    def convolve(*shape, **arguments):
        random, path = np.random.default_rng(shape), prong.fresh_path("weights")
        files = {"weights": f"{path}.npy", "bias": f"{path}-bias.npy"}
        np.save(files["weights"], random.normal(0, 0.2, shape).astype(np.float32))
        np.save(files["bias"], random.normal(0, 1, shape[0]).astype(np.float32))
        path.touch()
        return {"convolve": {**files, **arguments}}

    erase = {"random_erasing": {"p": 1, "value": "random"}}
    recipes = [
        [convolve(3, 3, 5, 5, padding=2)],
        [NORMALIZE, erase, convolve(7, 3, 3, 2, stride=[2, 1]), convolve(2, 7, 1, 3, dilation=2)],
        ["invert", convolve(6, 1, 4, 4, groups=3, padding="same")],
        ["grayscale", convolve(40, 1, 8, 8, stride=8)],
    ]
    recipe = [*SMALL_RECIPE, {"views": [{"recipe": each} for each in recipes]}]
    job = prong.job(loose, recipe, dtype="float32", layout=layout)
    samples = prong.explain(job)
    for view, found in enumerate(prong.stage(job).epoch().views):
        expected = torch.stack([replay(sample, view=view) for sample in samples])
        torch.testing.assert_close(as_planes(found, "float32", layout), expected, rtol=0, atol=2e-5)

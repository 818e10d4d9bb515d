"""The main paths and the ways out of them, under the address and undefined-behaviour sanitizers."""

import os

import pytest
from harness import NORMALIZE
from recipes import random_recipe

TRAINING = [{"random_resized_crop": {"size": 45}}, "random_horizontal_flip", NORMALIZE]


@pytest.mark.parametrize("dataset", ["zoo", "damaged"])
def test_run_pack_and_verify(prong, sanitized_prong, request, dataset):
    source = request.getfixturevalue(dataset)
    keys = {"segment_samples": 32, "threads": 2, "dtype": "float16", "layout": "nhwc"}
    expected = prong.stage(prong.job(source, TRAINING, **keys)).digests()
    for cache in (None, "cache"):
        output = sanitized_prong.stage(prong.job(source, TRAINING, cache=cache, **keys), ranks=2)
        assert output.digests() == expected
    sanitized_prong.succeed("verify", output)


@pytest.mark.parametrize("seed", range(200, 210))
def test_random_recipe(prong, sanitized_prong, assorted, seed):
    recipe = random_recipe(seed)
    job = prong.job(assorted, recipe, cache="cache" if seed % 2 else None)
    output = sanitized_prong.stage(job, env={"PRONG_SIMD": "c" if seed % 4 < 2 else ""})
    assert output.digests() == prong.stage(prong.job(assorted, recipe)).digests()


def test_failures(sanitized_prong, damaged):
    prong = sanitized_prong
    job = prong.job(damaged, on_error="fail", segment_samples=8)
    prong.fail("run", job, ranks=2, match="bad image")
    prong.fail("run", job, "--set", "recipe.0=resize", match="'size' is missing")
    prong.fail("run", job, "--set", f"output.path={damaged}", match="already holds other files")
    pack = prong.pack(damaged)
    part = pack / "part-00000.prong"
    size = part.stat().st_size
    os.truncate(part, size // 2)
    os.truncate(part, size)
    prong.fail("run", prong.job(pack), match="part-00000.prong is damaged")

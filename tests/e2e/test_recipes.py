"""Any chain of ops gives torchvision's bytes, however the planner fuses it."""

import pytest
from harness import NORMALIZE
from recipes import PADDING_MODES, random_recipe
from replay import assert_job_replays


@pytest.mark.parametrize("seed", range(60))
def test_random_recipe(prong, assorted, seed):
    assert_job_replays(prong, prong.job(assorted, random_recipe(seed), seed=seed))


@pytest.mark.parametrize("mode", PADDING_MODES)
@pytest.mark.parametrize("padding", [3, [2, 40], [0, 70, 9, 1]], ids=str)
def test_padding(prong, assorted, mode, padding):
    """Padding wider than the image reflects more than once."""
    crop = {"size": [41, 50], "padding": padding, "padding_mode": mode, "pad_if_needed": True}
    assert_job_replays(
        prong, prong.job(assorted, [{"random_crop": {**crop, "fill": [9, 200, 77]}}])
    )


@pytest.mark.parametrize("interpolation", ["nearest", "bilinear", "bicubic"])
def test_large_enlargement(prong, assorted, interpolation):
    recipe = [{"resize": {"size": [301, 517], "interpolation": interpolation}}]
    assert_job_replays(prong, prong.job(assorted, recipe))


def test_longest_recipe(prong, assorted):
    recipe = [
        {"random_crop": {"size": 20 + i, "padding": 1, "pad_if_needed": True}}
        if i % 2
        else {"random_resized_crop": {"size": 50 - i, "scale": [0.8, 1]}}
        for i in range(31)
    ]
    assert_job_replays(prong, prong.job(assorted, [*recipe, NORMALIZE], dtype="uint8"))

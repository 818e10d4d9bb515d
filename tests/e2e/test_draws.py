"""Draws follow torchvision's distributions. Both sides are seeded, so no verdict varies."""

import itertools
from collections import Counter

import images
import numpy as np
import pytest
import torch
from PIL import Image
from replay import replay
from scipy import stats
from torchvision.transforms import v2

SAMPLES = 4000
SIGNIFICANCE = 1e-4
CENTRE = [{"center_crop": {"size": 1}}]


def copies(root, size, count=SAMPLES):
    original = images.write_files(root, {"1.jpg": images.encode(Image.new("L", size))}) / "1.jpg"
    return images.repeat_files(root / "data", [original], count)


@pytest.fixture(scope="module")
def landscapes(tmp_path_factory):
    return copies(tmp_path_factory.mktemp("landscapes"), (160, 120))


def arguments_of(samples, function):
    return [step["args"] for s in samples for step in s["steps"] if step["fn"] == function]


def torchvision_draws(transform, size):
    torch.manual_seed(0)
    image = Image.new("RGB", size)
    return [transform.make_params([image]) for _ in range(SAMPLES)]


def assert_same_distribution(ours, theirs, measures):
    assert len(ours) == len(theirs)
    for name, measure in measures.items():
        test = stats.ks_2samp(*([measure(d) for d in ds] for ds in (ours, theirs)), method="asymp")
        assert test.pvalue > SIGNIFICANCE, name


REGION_MEASURES = {
    **{key: lambda d, key=key: d[key] for key in ("top", "left", "height", "width")},
    "area": lambda d: d["height"] * d["width"],
    "ratio": lambda d: d["width"] / d["height"],
    "bottom": lambda d: d["top"] + d["height"],
    "right": lambda d: d["left"] + d["width"],
    "diagonal": lambda d: d["left"] - d["top"],
}


@pytest.mark.parametrize(
    ("size", "arguments"),
    [
        ((160, 120), {}),
        ((160, 120), {"scale": [0.5, 1.5], "ratio": [0.2, 3]}),
        ((25, 200), {}),  # often falls back to the centre
        ((6, 4), {}),  # rounding decides
    ],
    ids=str,
)
def test_random_resized_crop(prong, tmp_path, size, arguments):
    job = prong.job(copies(tmp_path, size), [{"random_resized_crop": {"size": 8, **arguments}}])
    assert_same_distribution(
        arguments_of(prong.explain(job), "resized_crop"),
        torchvision_draws(v2.RandomResizedCrop(8, **arguments), size),
        REGION_MEASURES,
    )


@pytest.mark.parametrize(
    "arguments",
    [
        {"size": [117, 150]},
        {"size": [120, 160], "padding": [1, 2, 3, 4]},
        {"size": [130, 100], "padding": [5, 2], "pad_if_needed": True},
    ],
    ids=str,
)
def test_random_crop(prong, landscapes, arguments):
    samples = prong.explain(prong.job(landscapes, [{"random_crop": arguments}]))
    ours = arguments_of(samples, "crop")
    theirs = torchvision_draws(v2.RandomCrop(**arguments), (160, 120))
    assert_same_distribution(ours, theirs, REGION_MEASURES)
    for key in ("top", "left"):
        assert {draw[key] for draw in ours} == {draw[key] for draw in theirs}
    paddings = [args["padding"] for args in arguments_of(samples, "pad")]
    assert paddings == [draw["padding"] for draw in theirs if draw["needs_pad"]]


def test_flips_have_their_odds_and_are_independent(prong, landscapes):
    flips = ["random_horizontal_flip", {"random_vertical_flip": {"p": 0.2}}]
    samples = prong.explain(prong.job(landscapes, CENTRE + flips))
    seen = Counter("".join(step["fn"][0] for step in sample["steps"][1:]) for sample in samples)
    odds = {"": 0.4, "h": 0.4, "v": 0.1, "hv": 0.1}
    test = stats.chisquare([seen[key] for key in odds], [SAMPLES * p for p in odds.values()])
    assert test.pvalue > SIGNIFICANCE


def test_flips_that_are_certain(prong, landscapes):
    flips = [{"random_horizontal_flip": {"p": 0}}, {"random_vertical_flip": {"p": 1}}]
    samples = prong.explain(prong.job(landscapes, CENTRE + flips))
    assert len(arguments_of(samples, "horizontal_flip")) == 0
    assert len(arguments_of(samples, "vertical_flip")) == SAMPLES


def test_draws_are_unrelated_across_positions_epochs_and_seeds(prong, landscapes):
    def lefts(seed, epoch):
        job = prong.job(landscapes, [{"random_crop": {"size": 8}}], seed=seed)
        return [args["left"] for args in arguments_of(prong.explain(job, epoch=epoch), "crop")]

    series = [lefts(0, 0), lefts(0, 1), lefts(1, 0), lefts(2**32, 0)]
    for a, b in itertools.combinations([*series, np.roll(series[0], 1)], 2):
        assert stats.pearsonr(a, b).pvalue > SIGNIFICANCE


@pytest.mark.parametrize(
    "arguments",
    [{"size": 23}, {"size": [23]}, {"size": 30, "max_size": 41}, {"size": None, "max_size": 33}],
    ids=str,
)
def test_resize_chooses_the_size_that_torchvision_does(prong, assorted, arguments):
    for sample in prong.explain(prong.job(assorted, [{"resize": arguments}, *CENTRE])):
        expected = v2.Resize(**arguments)(replay({**sample, "steps": []}))
        assert sample["steps"][0]["args"]["size"] == list(expected.shape[1:]), sample


def test_shuffle_of_a_few_samples_is_uniform_over_permutations(prong, tmp_path):
    output = prong.stage(prong.job(copies(tmp_path, (1, 1), 4), CENTRE, epochs=360))
    seen = Counter(tuple(output.epoch(epoch).ids.tolist()) for epoch in range(360))
    assert seen.keys() == set(itertools.permutations(range(4)))
    assert stats.chisquare(list(seen.values())).pvalue > SIGNIFICANCE


def test_shuffle_is_global(prong, landscapes):
    job = prong.job(landscapes, CENTRE)
    first, second = (
        np.array([sample["id"] for sample in prong.explain(job, epoch=epoch)]) for epoch in (0, 1)
    )
    assert sorted(first) == sorted(second) == list(range(SAMPLES))
    pairs = {
        "position and id": (np.arange(SAMPLES), first),
        "neighbours": (first[::2], first[1::2]),
        "epochs": (first, second),
    }
    for name, (a, b) in pairs.items():
        for part in (lambda x: x * 10 // SAMPLES, lambda x: x % 8):
            table = stats.contingency.crosstab(part(a), part(b)).count
            assert stats.chi2_contingency(table).pvalue > SIGNIFICANCE, name

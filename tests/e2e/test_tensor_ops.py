"""elastic_transform and aug_mix, which torchvision computes in float32 on a tensor."""

import itertools
from collections import Counter
from unittest import mock

import numpy as np
import pytest
import torch
from replay import open_image, replay
from test_op_draws import (  # noqa: F401
    SIZE,
    Recorder,
    assert_alike,
    assert_odds,
    draw,
    greys,
    keys_of,
    mixture,
)
from test_ops import FILL, as_views, of_one_channel, pictures, with_each  # noqa: F401
from torchvision.transforms import v2

START = {"resize": {"size": [45, 70]}}
CROP = {"random_crop": {"size": [30, 51]}}


def differences(prong, dataset, recipes):
    """For each view, its images less their replay."""
    job = prong.job(dataset, as_views(recipes))
    staged, samples = prong.stage(job).epoch(), prong.explain(job)
    return [
        found.astype(int) - np.stack([replay(sample, view=view) for sample in samples])
        for view, found in enumerate(staged.views)
    ]


def test_elastic_transform_is_within_a_level(prong, pictures):  # noqa: F811
    arguments = [
        {},
        {"alpha": [300, -40], "sigma": [3, 8.1], "fill": FILL},
        {"alpha": 3, "sigma": 0},
    ]
    filtered = with_each("elastic_transform", *arguments)
    nearest = with_each(
        "elastic_transform", *({**a, "interpolation": "nearest"} for a in arguments)
    )
    recipes = [[START, op, CROP] for op in filtered + nearest]
    recipes.append([START, "grayscale", of_one_channel(filtered[1])])
    for recipe, error in zip(recipes, differences(prong, pictures, recipes), strict=True):
        assert np.mean(error != 0) < 0.002, recipe
        # A point on the border between two pixels may round to the other.
        assert recipe[1] in nearest or np.abs(error).max() <= 1, recipe


def test_aug_mix_replays(prong, pictures):  # noqa: F811
    mixes = with_each(
        "aug_mix",
        {},
        {"severity": 10, "fill": FILL},
        {"severity": 10, "mixture_width": 1, "chain_depth": 8, "fill": 0},
        {"severity": 7, "mixture_width": 5, "alpha": 0.1, "interpolation": "nearest"},
    )
    recipes = [[START, op, "random_horizontal_flip", CROP] for op in mixes] * 3
    recipes += [[START, "grayscale", of_one_channel(op)] for op in mixes]
    recipes += [[op, {"center_crop": {"size": 40}}] for op in mixes]
    errors = differences(prong, pictures, recipes)
    # torch's last bits depend on the processor. On the one that Prong follows, no byte differs.
    assert np.mean(np.concatenate([error.ravel() != 0 for error in errors])) < 0.002
    assert np.mean([np.abs(image).max() <= 1 for error in errors for image in error]) > 0.9


def split_chains(steps):
    """The weights, with the input's first, and the steps of each chain."""
    ends = [i for i, step in enumerate(steps) if step["fn"].startswith("aug_mix")]
    chains = [steps[start + 1 : end] for start, end in itertools.pairwise(ends)]
    return [steps[i]["args"]["weight"] for i in ends], chains


def test_the_replay_is_what_aug_mix_does(prong, pictures):  # noqa: F811
    """torchvision's own transform, with its weights and transforms replaced by those drawn."""
    job = prong.job(pictures, [{"aug_mix": {"chain_depth": 1}}, {"center_crop": {"size": 20}}])
    for sample in prong.explain(job):
        weights, chains = split_chains(sample["steps"][:-1])
        transform, calls = v2.AugMix(chain_depth=1), iter(itertools.chain(*chains))

        def apply(image, *_, calls=calls, **__):
            step = next(calls)
            return getattr(v2.functional, step["fn"])(image, **step["args"])

        shares = [torch.tensor([[weights[0], 1.0]]), torch.tensor([weights[1:]])]
        transform._sample_dirichlet = mock.Mock(side_effect=shares)
        transform._apply_image_or_video_transform = apply
        expected = v2.CenterCrop(20)(transform(open_image(sample["path"])))
        assert torch.equal(replay(sample), v2.functional.pil_to_tensor(expected))


@pytest.mark.parametrize(
    "arguments",
    [
        {},
        pytest.param(
            {"severity": 10, "mixture_width": 2, "alpha": 0.3, "all_ops": False},
            marks=pytest.mark.slow,
        ),
    ],
    ids=str,
)
def test_the_draws_of_aug_mix(draw, arguments):  # noqa: F811
    torch.manual_seed(0)
    transform = v2.AugMix(**arguments)
    weights, chains = zip(*map(split_chains, draw({"aug_mix": arguments})), strict=True)
    shares, parts = (
        transform._sample_dirichlet(torch.full((3000, count), transform.alpha))
        for count in (2, transform.mixture_width)
    )
    assert_alike(weights, torch.hstack([shares[:, :1], parts * shares[:, 1:]]).numpy())
    chains = list(itertools.chain(*chains))
    assert_odds([len(chain) for chain in chains], dict.fromkeys((1, 2, 3), 1 / 3))

    def odds_of(move, magnitudes_of, is_signed):
        magnitudes = magnitudes_of(10, SIZE[1], SIZE[0])
        values = [0.0] if magnitudes is None else magnitudes[: transform.severity].tolist()
        values += [-value for value in values if is_signed]
        with mock.patch("torchvision.transforms.v2._auto_augment.F", Recorder()):
            calls = Counter(
                transform._apply_image_or_video_transform((), move, v, "bilinear", transform._fill)
                for v in values
            )
        return {(comparable(key),): n / len(values) for (key,), n in calls.items()}

    def comparable(key):
        """A shift has no use for a centre, and a tensor is compared with a threshold in float32."""
        fn, *args = (item for item in key if item[0] != "center")
        return (fn, *((k, np.float32(*v)) if k == "threshold" else (k, *v) for k, *v in args))

    space = (
        transform._AUGMENTATION_SPACE
        if transform.all_ops
        else transform._PARTIAL_AUGMENTATION_SPACE
    )
    theirs = mixture((1 / len(space), odds_of(move, *entry)) for move, entry in space.items())
    assert_odds([(comparable(key),) for chain in chains for key in keys_of(chain)], theirs)


@pytest.mark.parametrize(
    ("op", "message"),
    [
        ({"elastic_transform": {"sigma": 12}}, "48 pixels.*70 x 45; use a smaller sigma"),
        ({"elastic_transform": {"sigma": [0, 1]}}, "for both axes or for neither"),
        ({"aug_mix": {"interpolation": "bicubic"}}, "nearest, bilinear"),
        ({"aug_mix": {"mixture_width": 16}}, "over 64 steps"),
    ],
    ids=str,
)
def test_refusal(prong, pictures, op, message):  # noqa: F811
    prong.fail("explain", prong.job(pictures, [START, op]), match=message)

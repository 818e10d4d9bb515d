"""timm_auto_augment makes the calls that timm makes for the same string, as often."""

import math
import random
from collections import defaultdict
from unittest import mock

import numpy as np
import pytest
from test_op_draws import SIZE, assert_alike, draw, greys, timm_move  # noqa: F401
from timm.data import auto_augment

pytestmark = pytest.mark.filterwarnings("ignore:ks_2samp")

# Each of timm's functions, as a move of `timm_move`.
MOVES = {
    "auto_contrast": lambda: ("autocontrast", 0),
    "equalize": lambda: ("equalize", 0),
    "invert": lambda: ("invert", 0),
    "color": lambda factor: ("adjust_saturation", factor),
    "desaturate": lambda amount: ("adjust_saturation", 1 - amount),
    "gaussian_blur": lambda radius: ("pillow_gaussian_blur", radius),
    "gaussian_blur_rand": lambda share: ("pillow_gaussian_blur", random.uniform(0.1, 2 * share)),
    "posterize": lambda bits: ("posterize", min(max(bits, 0), 8)),
    "shear_x": lambda factor: ("shear 0", factor),
    "shear_y": lambda factor: ("shear 1" if factor else "shear 0", factor),
    "translate_x_rel": lambda share: ("translate 0", share * SIZE[0]),
    "translate_y_rel": lambda share: ("translate 1" if share else "translate 0", share * SIZE[1]),
    **{n: lambda v, n=n: (n, v) for n in ("rotate", "solarize", "solarize_add")},
    **{n: lambda v, n=n: (f"adjust_{n}", v) for n in ("brightness", "contrast", "sharpness")},
}


def timm_draws(config, count):
    def recorder(function):
        return lambda moves, *amount, **_: [*moves, MOVES[function.__name__](*amount)]

    random.seed(0)
    np.random.seed(0)
    recorders = {name: recorder(function) for name, function in auto_augment.NAME_TO_OP.items()}
    is_rand = config.startswith("rand")
    make = auto_augment.rand_augment_transform if is_rand else auto_augment.auto_augment_transform
    with mock.patch.dict(auto_augment.NAME_TO_OP, recorders):
        transform = make(config, {"img_mean": (128,) * 3})
    return [transform([]) for _ in range(count)]


@pytest.mark.parametrize(
    "config",
    [
        "rand-m7-mstd1-inc0",
        "rand-m14-mmax12-mstd3-n3-p0.8-t3aw",
        "v0r-mstd0.5",
        "original",
        "3a-mstd3",
        *(
            pytest.param(config, marks=pytest.mark.slow)
            for config in ("rand-n4-mstd101-tweights", "rand-m6-t3a", "v0", "originalr-mstd2")
        ),
    ],
)
def test_the_draws_are_timms(draw, config):  # noqa: F811
    ours = [list(map(timm_move, s)) for s in draw({"timm_auto_augment": {"config": config}})]
    theirs = timm_draws(config, len(ours))
    sequences, amounts = defaultdict(lambda: [0, 0]), defaultdict(lambda: ([], []))
    for side, draws in enumerate((ours, theirs)):
        for moves in draws:
            sequences[len(moves)][side] += 1
            sequences[tuple(name for name, _ in moves[:2])][side] += 1
            for name, amount in moves:
                amounts[name][side].append([amount])
    assert {
        key: (a, b) for key, (a, b) in sequences.items() if abs(a - b) > 5 * math.sqrt(a + b)
    } == {}
    for sides in amounts.values():
        assert_alike(*sides)


def test_a_rand_string_is_timm_rand_augment(draw):  # noqa: F811
    keys = {"magnitude": 9, "magnitude_std": 0.5, "increasing": True}
    string = {"timm_auto_augment": {"config": "rand-m9-mstd0.5-inc1"}}
    assert draw(string, views=1) == draw({"timm_rand_augment": keys}, views=1)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ("augmix-m5-w4", "lacks timm's augmix; use the op aug_mix"),
        ("v1", "starts with 'v1'; use one of: rand, original"),
        ("rand-m9.5", "'m9.5'; follow m with a whole number from 0 to 100"),
        ("rand-m9-m8", "'m8', which is unknown or repeated"),
        ("rand-m9-", "'', which is unknown"),
        ("v0-m9", "v0 takes only mstd"),
        ("rand-n15-t3aw", "14 transforms at most once"),
    ],
)
def test_refusal(prong, greys, config, message):  # noqa: F811
    recipe = [{"timm_auto_augment": {"config": config}}, {"center_crop": {"size": 1}}]
    prong.fail("explain", prong.job(greys, recipe), match=message)

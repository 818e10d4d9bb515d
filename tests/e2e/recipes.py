"""Seeded random recipes, which are valid for an image of any size."""

import random

INTERPOLATIONS = ["nearest", "bilinear", "bicubic"]
PADDING_MODES = ["constant", "edge", "reflect", "symmetric"]


def _side(rng):
    return rng.choice([rng.randint(1, 9), rng.randint(10, 70), rng.randint(60, 140)])


def _size(rng):
    return rng.choice([_side(rng), [_side(rng), _side(rng)]])


def _random_resized_crop(rng):
    arguments = {
        "size": _size(rng),
        "scale": sorted(rng.uniform(0.01, 1.3) for _ in range(2)),
        "ratio": sorted(2 ** rng.uniform(-2, 2) for _ in range(2)),
        "interpolation": rng.choice(INTERPOLATIONS),
    }
    return {"random_resized_crop": arguments}


def _resize(rng, size=None):
    return {"resize": {"size": size or _size(rng), "interpolation": rng.choice(INTERPOLATIONS)}}


def _resize_to_shape(rng):
    return _resize(rng, [_side(rng), _side(rng)])


def _center_crop(rng):
    return {"center_crop": {"size": _size(rng)}}


def _random_crop(rng):
    arguments = {
        "size": _size(rng),
        "padding": [rng.randint(0, 20) for _ in range(rng.choice([1, 2, 4]))],
        "pad_if_needed": True,
        "fill": [rng.randint(0, 255) for _ in range(rng.choice([1, 3]))],
        "padding_mode": rng.choice(PADDING_MODES),
    }
    return {"random_crop": arguments}


def _flip(rng):
    return {rng.choice(["random_horizontal_flip", "random_vertical_flip"]): {"p": 0.6}}


def random_recipe(seed):
    rng = random.Random(seed)
    fixing_size = [_random_resized_crop, _resize_to_shape, _center_crop, _random_crop]
    makers = rng.choices([*fixing_size, _resize, _flip, _flip], k=rng.randint(0, 4))
    makers += [rng.choice(fixing_size), *[_flip] * rng.randint(0, 2)]
    return [make(rng) for make in makers]

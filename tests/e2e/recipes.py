"""Seeded random recipes, which are valid for an image of any size."""

import random

INTERPOLATIONS = ["nearest", "bilinear", "bicubic"]
RESIZE_FILTERS = [*INTERPOLATIONS, "box", "hamming", "lanczos", "nearest-exact", "random"]
PADDING_MODES = ["constant", "edge", "reflect", "symmetric"]
CONTAINERS = ["random_apply", "random_choice", "compose"]


def _side(rng):
    return rng.choice([rng.randint(1, 9), rng.randint(10, 70), rng.randint(60, 140)])


def _size(rng):
    return rng.choice([_side(rng), [_side(rng), _side(rng)]])


def _random_resized_crop(rng):
    arguments = {
        "size": _size(rng),
        "scale": sorted(rng.uniform(0.01, 1.3) for _ in range(2)),
        "ratio": sorted(2 ** rng.uniform(-2, 2) for _ in range(2)),
        "interpolation": rng.choice([*INTERPOLATIONS, *RESIZE_FILTERS]),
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


def _colour(rng, channels):
    return [rng.randint(0, 255) for _ in range(rng.choice([1, channels]))]


def _warp_arguments(rng, channels):
    return {"interpolation": rng.choice(INTERPOLATIONS), "fill": _colour(rng, channels)}


def _turn(rng, channels):
    special = [rng.choice([0, 45, 90, 180, -90])] * 2
    centre = {"center": [rng.uniform(-9, 60), rng.randint(0, 40)]} if rng.random() < 0.3 else {}
    return {"degrees": rng.choice([10, 180, special]), **centre, **_warp_arguments(rng, channels)}


def _erasing(rng, value):
    value = rng.choice([0, "random", value])
    return rng.choice(
        [
            {"random_erasing": {"p": 0.8, "value": value}},
            {"cutout": {"size": _size(rng), "p": 0.8, "value": value}},
        ]
    )


def _pixel_op(rng, channels):
    """Any op that takes an image of any size, and keeps its channels."""
    jitters = rng.sample(["brightness", "contrast", "saturation", "hue"], rng.randint(1, 4))
    affine = {"translate": [0.3, 0.2], "scale": [0.6, 1.7], "shear": [-20, 20, -9, 9]}
    affine = dict(rng.sample(sorted(affine.items()), rng.randint(0, 3)))
    padding = {"padding_mode": rng.choice(PADDING_MODES), "fill": _colour(rng, channels)}
    policy = rng.choice(["rand_augment", "trivial_augment_wide", "auto_augment"])
    return rng.choice(
        [
            *(make(rng) for make in (_random_resized_crop, _resize_to_shape, _center_crop, _flip)),
            {"pad": {"padding": [rng.randint(0, 12) for _ in range(4)], **padding}},
            {"random_rotation": {**_turn(rng, channels), "expand": rng.random() < 0.3}},
            {"random_affine": {**_turn(rng, channels), **affine}},
            *[{"color_jitter": {name: rng.uniform(0, 0.5) for name in jitters}}] * 2,
            {
                "random_perspective": {
                    "distortion_scale": rng.random(),
                    "p": 0.9,
                    **_warp_arguments(rng, channels),
                }
            },
            rng.choice(["random_photometric_distort", "random_channel_permutation"]),
            {"timm_auto_augment": {"config": rng.choice(["v0-mstd1", "rand-m8-t3aw"])}},
            {"random_grayscale": {"p": 0.5}},
            {"random_solarize": {"threshold": rng.randint(0, 255)}},
            {"random_posterize": {"bits": rng.randint(2, 8)}},
            *("random_invert", "random_equalize", "random_autocontrast"),
            {"random_adjust_sharpness": {"sharpness_factor": rng.uniform(0, 3), "p": 0.8}},
            {"pillow_gaussian_blur": {"radius": [0, rng.choice([2, 6])], "p": 0.8}},
            {"gaussian_noise": {"sigma": rng.uniform(0, 0.2), "clip": rng.random() < 0.7}},
            _erasing(rng, _colour(rng, channels)),
            {policy: _warp_arguments(rng, channels)},
            {"timm_rand_augment": {"magnitude": 7, "magnitude_std": 2, "increasing": True}},
        ]
    )


def _pixel_ops(rng, channels, most, depth=0):
    ops = []
    for _ in range(rng.randint(min(depth, 1), most)):
        if depth < 2 and rng.random() < 0.15:
            container = rng.choice([*CONTAINERS, "random_order"])
            ops.append({container: {"transforms": _pixel_ops(rng, channels, 2, depth + 1)}})
        else:
            ops.append(_pixel_op(rng, channels))
    return ops


def _tensor_op(rng, channels):
    """For an image of at least 8 x 8 pixels."""
    shared = {"interpolation": rng.choice(INTERPOLATIONS[:2]), "fill": _colour(rng, channels)}
    elastic = {"alpha": rng.uniform(1, 60), "sigma": rng.uniform(0.1, 1.8), **shared}
    mix = {"severity": 10, "mixture_width": 2, "chain_depth": 2, **rng.choice([shared, {}])}
    return rng.choice([{"elastic_transform": elastic}, {"aug_mix": mix}])


def _heavy_view(rng, blurs):
    channels = rng.choice([1, 3, 3, 3])
    ops = [*_pixel_ops(rng, 3, 1), *["grayscale"] * (channels == 1)]
    if rng.random() < 0.7:
        size = [rng.randint(8, 120), rng.randint(8, 120)]
        ops.append({"random_resized_crop": {"size": size, "scale": [0.02, 1]}})
        if blurs and rng.random() < 0.5:
            ops.append({"gaussian_blur": {"kernel_size": [rng.choice([1, 5, 15]), 9]}})
        if blurs and rng.random() < 0.4:
            ops.append(_tensor_op(rng, channels))
    ops += _pixel_ops(rng, channels, 4)
    ops.append(rng.choice([_random_resized_crop, _resize_to_shape, _center_crop])(rng))
    ops += rng.choices(
        [_flip(rng), "random_invert", "equalize", _erasing(rng, 9), {"color_jitter": {"hue": 0.2}}],
        k=rng.randint(0, 2),
    )
    if rng.random() < 0.7:
        ops.append({"normalize": {"mean": [0.4, 0.5, 0.45][:channels], "std": 0.25}})
        erasing = [_erasing(rng, [0.5, -1.25, 3][:channels]) for _ in range(rng.randint(0, 3))]
        if erasing and rng.random() < 0.4:
            erasing = [{rng.choice(CONTAINERS): {"transforms": erasing}}]
        ops += erasing
    return ops


def heavy_recipe(seed, views=8, blurs=True):
    """Chains of all kinds of op. Only without `blurs`, which also lets in the other ops that
    torchvision computes in floats, do they replay to the byte."""
    rng = random.Random(seed)
    if views == 1:
        return _heavy_view(rng, blurs)
    entries = [{"recipe": _heavy_view(rng, blurs)} for _ in range(views)]
    return [*_pixel_ops(rng, 3, 1), {"views": entries}]

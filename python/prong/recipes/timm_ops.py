"""The ops of the transforms that timm's create_transform returns."""

import math
import sys
from collections.abc import Sequence
from typing import Any

from .arguments import (
    MAX_FACTOR,
    RESIZE_FILTERS,
    WARP_FILTERS,
    Form,
    Op,
    Unsupported,
    bounds,
    chance,
    integer,
    integers,
    interpolation,
    number,
    op,
    refuse_argument,
    shortest,
)
from .containers import one_of, sometimes
from .torchvision_ops import Converter, resized_crop

_FULL_MAGNITUDE = 10
# timm_rand_augment draws the magnitude uniformly if magnitude_std is above this.
_UNIFORM_ABOVE = 100

_FIXED = "AutoContrast Equalize Invert Rotate SolarizeAdd ShearX ShearY TranslateXRel TranslateYRel"
_GRADED = "Posterize Solarize Color Contrast Brightness Sharpness"
_PLAIN_SET = sorted(_FIXED.split() + _GRADED.split())
_INCREASING_SET = sorted(_FIXED.split() + [f"{name}Increasing" for name in _GRADED.split()])

_OTHER_POLICY = "use one of timm's strings as auto_augment, such as 'rand-m9-mstd0.5-inc1' or 'v0'"


def _filters(value: Any, names: Sequence[str] = WARP_FILTERS) -> list[str]:
    items = value if isinstance(value, list | tuple) else [value]
    return [interpolation(item, names) for item in items]


def _random_resized_crop(transform: Any, form: Form) -> list[Op]:
    names = _filters(transform.interpolation, RESIZE_FILTERS)
    return one_of([[resized_crop(transform, name)] for name in names])


def _fill(augment: Any) -> Any:
    """Pillow reads a single number as a shade of red."""
    return shortest(integers("img_mean", augment.kwargs["fillcolor"], 0, 255, 3))


def _check_class(augment: Any) -> None:
    if (type(augment).__module__, type(augment).__name__) != (
        "timm.data.auto_augment",
        "AugmentOp",
    ):
        raise Unsupported(f"holds a {type(augment).__name__} of your own", _OTHER_POLICY)


def _rand_settings(augment: Any) -> dict[str, Any]:
    _check_class(augment)
    filters = _filters(augment.kwargs["resample"])
    if len(filters) > 1 and filters != ["bilinear", "bicubic"]:
        raise refuse_argument("interpolation", filters, "one filter, or 'random'")
    spread = augment.magnitude_std
    return {
        "magnitude": number("magnitude", augment.magnitude, 0, 100),
        "p": chance(augment.prob),
        "magnitude_std": _UNIFORM_ABOVE + 1
        if spread == math.inf
        else number("magnitude_std", spread, 0, _UNIFORM_ABOVE),
        "magnitude_max": number("magnitude_max", augment.magnitude_max or _FULL_MAGNITUDE, 1, 100),
        "translate_pct": number("translate_pct", augment.hparams.get("translate_pct", 0.45), 0, 1),
        "interpolation": filters[0] if len(filters) == 1 else "random",
        "fill": _fill(augment),
    }


def _as_string(settings: dict[str, Any], name: str, **sections: float) -> list[Op]:
    for key, value in sections.items():
        if key in ("m", "mmax"):
            integer("magnitude", value, 0, 100)
        name += f"-{key}{value:.10f}".rstrip("0").rstrip(".")
    warps = {key: settings[key] for key in ("translate_pct", "interpolation", "fill")}
    return [op("timm_auto_augment", config=name, **warps)]


def _name_of_set(transform: Any) -> str:
    names, weights = [augment.name for augment in transform.ops], transform.choice_weights
    for name in ("3a", "3aw", "weights"):
        choices = sys.modules[type(transform).__module__].rand_augment_choices(name)
        if isinstance(choices, dict) and weights is not None:
            shares = [weight / sum(choices.values()) for weight in choices.values()]
            if names == list(choices) and all(map(math.isclose, weights, shares)):
                integer("num_layers", transform.num_layers, 0, len(names))
                return name
        elif names == choices and weights is None:
            return name
    raise Unsupported(
        "chooses from other transforms, or with other weights, than timm's", _OTHER_POLICY
    )


def _rand_augment(transform: Any, form: Form) -> list[Op]:
    settings, *others = (_rand_settings(augment) for augment in transform.ops)
    if any(other != settings for other in others):
        raise Unsupported("has transforms with different settings", _OTHER_POLICY)
    layers = integer("num_layers", transform.num_layers, 0, 32)
    names = sorted(augment.name for augment in transform.ops)
    if names in (_PLAIN_SET, _INCREASING_SET) and transform.choice_weights is None:
        increasing = names == _INCREASING_SET
        return [op("timm_rand_augment", num_layers=layers, increasing=increasing, **settings)]
    return _as_string(
        settings,
        f"rand-t{_name_of_set(transform)}",
        m=settings["magnitude"],
        n=layers,
        p=settings["p"],
        mstd=settings["magnitude_std"],
        mmax=settings["magnitude_max"],
    )


def _enhance(name: str, factor: float) -> Op:
    factor = number("magnitude", factor, 0, MAX_FACTOR)
    if name == "Sharpness":
        return op("sharpness", sharpness_factor=factor)
    return op("color_jitter", **{"saturation" if name == "Color" else name.lower(): [factor] * 2})


def _turn(augment: Any, strength: float, resample: str) -> Op:
    common = {"interpolation": resample, "fill": _fill(augment)}
    if augment.name == "Rotate":
        return op("random_rotation", degrees=[30 * strength] * 2, **common)
    angle = [math.degrees(math.atan(0.3 * strength))] * 2
    shear = angle if augment.name == "ShearX" else [0, 0, *angle]
    return op("random_affine", degrees=0, shear=shear, center=[0, 0], **common)


def _outcomes(augment: Any) -> list[Op]:
    """The equally likely things that one transform of a policy does."""
    name = augment.name
    magnitude = min(augment.magnitude, augment.magnitude_max or _FULL_MAGNITUDE)
    strength = number("magnitude", magnitude, 0, _FULL_MAGNITUDE) / _FULL_MAGNITUDE
    bits, threshold = int(strength * 4), int(strength * 256)
    tones = {
        "AutoContrast": op("autocontrast"),
        "Equalize": op("equalize"),
        "Invert": op("invert"),
        "Posterize": op("posterize", bits=bits),
        "PosterizeIncreasing": op("posterize", bits=4 - bits),
        "PosterizeOriginal": op("posterize", bits=4 + bits),
        "Solarize": op("solarize", threshold=threshold),
        "SolarizeIncreasing": op("solarize", threshold=256 - threshold),
        "Desaturate": _enhance("Color", 1 - (0.5 + 0.5 * strength)),
        "GaussianBlurRand": op("pillow_gaussian_blur", radius=sorted([0.1, 2 * strength])),
    }
    if name in tones:
        return [tones[name]]
    if name in ("Color", "Contrast", "Brightness", "Sharpness"):
        return [_enhance(name, strength * 1.8 + 0.1)]
    if name in ("Rotate", "ShearX", "ShearY"):
        filters = _filters(augment.kwargs["resample"])
        return [_turn(augment, sign * strength, item) for sign in (1, -1) for item in filters]
    raise Unsupported(f"has {name} in its policy, for which Prong has no op", _OTHER_POLICY)


def _policy_step(augment: Any) -> list[Op]:
    _check_class(augment)
    if augment.magnitude_std > 0:
        raise Unsupported("adds noise to its magnitudes", _OTHER_POLICY)
    if augment.prob == 0:
        return []
    return sometimes(one_of([[item] for item in _outcomes(augment)]), chance(augment.prob))


def _named_policy(policy: Any) -> list[Op] | None:
    def outline(pairs: Any) -> list[Any]:
        return [[(step.name, step.prob, step.magnitude) for step in pair] for pair in pairs]

    settings = [
        {**_rand_settings(step), "magnitude": 0, "p": 0} for pair in policy for step in pair
    ]
    first = settings[0]
    if any(other != first for other in settings) or first["magnitude_max"] != _FULL_MAGNITUDE:
        return None
    for name in ("original", "originalr", "v0", "v0r", "3a"):
        known = sys.modules[type(policy[0][0]).__module__].auto_augment_policy(name)
        if outline(policy) == outline(known) and first["magnitude_std"] <= _UNIFORM_ABOVE:
            return _as_string(first, name, mstd=first["magnitude_std"])
    return None


def _auto_augment(transform: Any, form: Form) -> list[Op]:
    """A policy is written out where other ops can do that, which also covers the user's own."""
    try:
        return one_of(
            [[item for step in steps for item in _policy_step(step)] for steps in transform.policy]
        )
    except Unsupported:
        if ops := _named_policy(transform.policy):
            return ops
        raise


def _aspect_ratios(logarithms: tuple[float, float]) -> list[float]:
    """timm keeps only the logarithms. This finds the numbers that they were taken of."""
    low = round(math.exp(logarithms[0]), 12)
    is_symmetric = low > 0 and math.log(1 / low) == logarithms[1]
    high = 1 / low if is_symmetric else round(math.exp(logarithms[1]), 12)
    return bounds("aspect", [low, high], 1e-3, 1e3)


def _random_erasing(transform: Any, form: Form) -> list[Op]:
    """`num_splits` has no effect on a single image."""
    if form != "float":
        raise Unsupported("needs a tensor of floats", "put it after Normalize")
    if transform.rand_color:
        raise refuse_argument("re_mode", "rand", "'pixel' or 'const'")
    areas = bounds("area", [transform.min_area, transform.max_area], 0, 1)
    least = integer("min_count", transform.min_count, 1, 4)
    most = integer("re_count", transform.max_count, least, 4)

    def erasing(count: int, p: float) -> Op:
        return op(
            "random_erasing",
            p=p,
            scale=[area / count for area in areas],
            ratio=_aspect_ratios(transform.log_aspect_ratio),
            value="random" if transform.per_pixel else None,
        )

    p = chance(transform.probability)
    if most == 1:
        return [erasing(1, p)]
    counts = range(least, most + 1)
    return sometimes(one_of([[erasing(n, 1.0) for _ in range(n)] for n in counts]), p)


def _resize_keep_ratio(transform: Any, form: Form) -> list[Op]:
    raise Unsupported(
        "chooses sizes that Prong's resize does not",
        "use train_crop_mode='rrc', and crop_mode='squash' or a square input_size with 'center'",
    )


def _aug_mix(transform: Any, form: Form) -> list[Op]:
    raise Unsupported("has no op in Prong", "use torchvision's v2.AugMix, or another auto_augment")


CONVERTERS: dict[str, Converter] = {
    "RandomResizedCropAndInterpolation": _random_resized_crop,
    "ResizeKeepRatio": _resize_keep_ratio,
    "RandAugment": _rand_augment,
    "AutoAugment": _auto_augment,
    "AugMixAugment": _aug_mix,
    "RandomErasing": _random_erasing,
}

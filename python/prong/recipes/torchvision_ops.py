"""The ops of torchvision's transforms, v1 and v2, as they act on a Pillow image.

Each function takes the transform and the form of its input, which sets the unit of a colour.
"""

from collections.abc import Callable
from typing import Any

from .arguments import (
    GRID_FILTERS,
    MAX_FACTOR,
    MAX_SIDE,
    WARP_FILTERS,
    Form,
    Op,
    Unsupported,
    as_written,
    bounds,
    chance,
    integer,
    integers,
    interpolation,
    number,
    numbers,
    op,
    plain,
    refuse_argument,
    shortest,
    sides,
    word,
)
from .fills import colour, fill_by_type

Converter = Callable[[Any, Form], list[Op]]

_MAX_ANGLE = 36000
_MAX_KERNEL = 127
_MAX_ELASTIC_SIGMA = 64


def is_v2(transform: Any) -> bool:
    return type(transform).__module__.startswith("torchvision.transforms.v2.")


def _fill(transform: Any, form: Form) -> Any:
    # `_fill` is the copy that v2 reads.
    return fill_by_type(transform._fill, form) if is_v2(transform) else colour(transform.fill, form)


def _border(transform: Any, form: Form) -> dict[str, Any]:
    modes = ("constant", "edge", "reflect", "symmetric")
    mode = word("padding_mode", transform.padding_mode, modes, ", ".join(modes))
    return {"fill": _fill(transform, form)} if mode == "constant" else {"padding_mode": mode}


def _padding(value: Any) -> Any:
    widths = integers("padding", value, -MAX_SIDE, MAX_SIDE, 1, 2, 4)
    return shortest(widths[:2] if widths[:2] == widths[2:] else widths)


def resized_crop(transform: Any, resample: Any) -> Op:
    return op(
        "random_resized_crop",
        size=sides("size", transform.size),
        scale=bounds("scale", transform.scale, 0, 100),
        ratio=bounds("ratio", transform.ratio, 1e-3, 1e3),
        interpolation=interpolation(resample),
    )


def _resize(transform: Any, form: Form) -> list[Op]:
    """Pillow always antialiases, so torchvision ignores `antialias` here."""
    size: Any = transform.size
    limit = transform.max_size
    if size is not None:
        size = integers("size", size, 1, MAX_SIDE, 1, 2)
        size = size[0] if len(size) == 1 else size
    if limit is not None:
        if isinstance(size, list):
            raise refuse_argument("max_size", limit, "it only with a size of one number")
        limit = integer("max_size", limit, (size or 0) + 1, MAX_SIDE)
    resample = interpolation(transform.interpolation)
    return [op("resize", size=size, max_size=limit, interpolation=resample)]


def _pad(transform: Any, form: Form) -> list[Op]:
    return [op("pad", padding=_padding(transform.padding), **_border(transform, form))]


def _random_crop(transform: Any, form: Form) -> list[Op]:
    padding = transform.padding
    if is_v2(transform) and padding is not None:
        left, right, top, bottom = padding
        padding = [left, top, right, bottom]
    padding = None if padding is None else _padding(padding) or None
    needed = bool(transform.pad_if_needed)
    border = _border(transform, form) if padding or needed else {}
    pads: list[Op] = []
    # v1 pads twice, and so reflects its first padding too, and does not bring back what it cut off.
    cuts = padding and min(padding if isinstance(padding, list) else [padding]) < 0
    reflects = border.get("padding_mode") in ("reflect", "symmetric")
    if padding and needed and (reflects or cuts) and not is_v2(transform):
        pads, padding = [op("pad", padding=padding, **border)], None
    size = sides("size", transform.size)
    return [*pads, op("random_crop", size=size, padding=padding, pad_if_needed=needed, **border)]


def _optional(read: Callable[..., Any], transform: Any, name: str, *limits: Any) -> Any:
    value = getattr(transform, name)
    return None if value is None else read(name, value, *limits)


def _rotation(transform: Any, form: Form) -> dict[str, Any]:
    return {
        "degrees": bounds("degrees", transform.degrees, -_MAX_ANGLE, _MAX_ANGLE),
        "center": _optional(numbers, transform, "center", -1e6, 1e6, 2),
        **_resampling(transform, form),
    }


def _resampling(transform: Any, form: Form) -> dict[str, Any]:
    resample = interpolation(transform.interpolation, WARP_FILTERS)
    return {"interpolation": resample, "fill": _fill(transform, form)}


def _random_rotation(transform: Any, form: Form) -> list[Op]:
    return [op("random_rotation", **_rotation(transform, form), expand=bool(transform.expand))]


def _random_affine(transform: Any, form: Form) -> list[Op]:
    return [
        op(
            "random_affine",
            **_rotation(transform, form),
            translate=_optional(numbers, transform, "translate", 0, 1, 2),
            scale=_optional(bounds, transform, "scale", 1e-3, 1e3),
            shear=_optional(bounds, transform, "shear", -180, 180, (2, 4)),
        )
    ]


def _random_perspective(transform: Any, form: Form) -> list[Op]:
    scale, p = number("distortion_scale", transform.distortion_scale, 0, 1), chance(transform.p)
    return [op("random_perspective", distortion_scale=scale, p=p, **_resampling(transform, form))]


def _grid_resampling(transform: Any, form: Form) -> dict[str, Any]:
    """On a tensor, a fill of 0 differs from none, and a fill is not truncated."""
    if isinstance(transform.fill, dict):
        fill = _fill(transform, form) or 0
    else:
        fill = None if transform.fill is None else colour(transform.fill, "uint8") or 0
    return {"interpolation": interpolation(transform.interpolation, GRID_FILTERS), "fill": fill}


def _elastic_transform(transform: Any, form: Form) -> list[Op]:
    sigma = numbers("sigma", transform.sigma, 0, _MAX_ELASTIC_SIGMA, 2)
    if any(sigma) != all(sigma):
        raise refuse_argument("sigma", sigma, "0 for both axes or for neither")
    if transform.fill is None:
        raise refuse_argument("fill", None, "one number or three")
    alpha = shortest(numbers("alpha", transform.alpha, -1e6, 1e6, 2))
    resampling = _grid_resampling(transform, form)
    return [op("elastic_transform", alpha=alpha, sigma=shortest(sigma), **resampling)]


def _crops(name: str) -> Converter:
    def convert(transform: Any, form: Form) -> list[Op]:
        flips = bool(transform.vertical_flip) if name == "ten_crop" else None
        return [op(name, size=sides("size", transform.size), vertical_flip=flips)]

    return convert


def _photometric_distort(transform: Any, form: Form) -> list[Op]:
    factors = {
        name: bounds(name, getattr(transform, name), 0, MAX_FACTOR)
        for name in ("brightness", "contrast", "saturation")
    }
    hue = bounds("hue", transform.hue, -0.5, 0.5)
    return [op("random_photometric_distort", **factors, hue=hue, p=chance(transform.p))]


def _color_jitter(transform: Any, form: Form) -> list[Op]:
    factors = {
        name: _optional(bounds, transform, name, 0, MAX_FACTOR)
        for name in ("brightness", "contrast", "saturation")
    }
    return [op("color_jitter", **factors, hue=_optional(bounds, transform, "hue", -0.5, 0.5))]


def _grayscale(transform: Any, form: Form) -> list[Op]:
    channels = transform.num_output_channels
    if channels not in (1, 3):
        raise refuse_argument("num_output_channels", channels, "1 or 3")
    return [op("grayscale", num_output_channels=int(channels))]


def _sometimes(name: str, read: Callable[..., Any] = number, **limits: float) -> Converter:
    """For a transform that has `p`, and perhaps an argument from 0 to a limit."""

    def convert(transform: Any, form: Form) -> list[Op]:
        amounts = {key: read(key, getattr(transform, key), 0, high) for key, high in limits.items()}
        return [op(name, **amounts, p=chance(transform.p))]

    return convert


def _gaussian_blur(transform: Any, form: Form) -> list[Op]:
    kernel = sides("kernel_size", transform.kernel_size, _MAX_KERNEL)
    return [
        op("gaussian_blur", kernel_size=kernel, sigma=bounds("sigma", transform.sigma, 1e-6, 1e6))
    ]


def _require_tensor(form: Form) -> None:
    if form == "pil":
        raise Unsupported("needs a tensor, and gets a Pillow image", "put ToImage() before it")


def _gaussian_noise(transform: Any, form: Form) -> list[Op]:
    _require_tensor(form)
    mean, sigma = number("mean", transform.mean, -10, 10), number("sigma", transform.sigma, 0, 10)
    return [op("gaussian_noise", mean=mean, sigma=sigma, clip=bool(transform.clip))]


def _random_erasing(transform: Any, form: Form) -> list[Op]:
    """The value stays in the unit of the input, which the caller knows."""
    if not is_v2(transform):
        _require_tensor(form)
    value = plain(transform.value)
    if value is None or value == "random":
        value = "random"
    else:
        value = shortest(numbers("value", value, -1e6, 1e6, 1, 3)) or None
    scale, ratio = (
        bounds("scale", transform.scale, 0, 1),
        bounds("ratio", transform.ratio, 1e-3, 1e3),
    )
    return [op("random_erasing", p=chance(transform.p), scale=scale, ratio=ratio, value=value)]


def _bins(transform: Any) -> int:
    return integer("num_magnitude_bins", transform.num_magnitude_bins, 2, 10000)


def _rand_augment(transform: Any, form: Form) -> list[Op]:
    return [
        op(
            "rand_augment",
            num_ops=integer("num_ops", transform.num_ops, 0, 32),
            magnitude=integer("magnitude", transform.magnitude, 0, _bins(transform) - 1),
            num_magnitude_bins=_bins(transform),
            **_resampling(transform, form),
        )
    ]


def _trivial_augment(transform: Any, form: Form) -> list[Op]:
    bins = _bins(transform)
    return [op("trivial_augment_wide", num_magnitude_bins=bins, **_resampling(transform, form))]


def _auto_augment(transform: Any, form: Form) -> list[Op]:
    policies = transform._policies if is_v2(transform) else transform.policies
    if policies != transform._get_policies(transform.policy):
        raise Unsupported("has policies of its own", "use one of AutoAugmentPolicy's unchanged")
    names = ("imagenet", "cifar10", "svhn")
    policy = word("policy", transform.policy.value, names, ", ".join(names))
    return [op("auto_augment", policy=policy, **_resampling(transform, form))]


def _aug_mix(transform: Any, form: Form) -> list[Op]:
    if isinstance(transform.fill, dict):
        raise refuse_argument("fill", transform.fill, "one number or three, and not a dict")
    return [
        op(
            "aug_mix",
            severity=integer("severity", transform.severity, 1, 10),
            mixture_width=integer("mixture_width", transform.mixture_width, 1, 31),
            chain_depth=integer("chain_depth", max(transform.chain_depth, -1), -1, 32),
            alpha=number("alpha", transform.alpha, 1e-3, 1e6),
            all_ops=bool(transform.all_ops),
            **_grid_resampling(transform, form),
        )
    ]


def normalize(transform: Any) -> Op:
    mean = numbers("mean", transform.mean, -1e6, 1e6, 1, 3)
    std = numbers("std", transform.std, 1e-6, 1e6, 1, 3)
    values = {"mean": list(map(as_written, mean)), "std": list(map(as_written, std))}
    return op("normalize", **{key: v if len(v) > 1 else v[0] for key, v in values.items()})


CONVERTERS: dict[str, Converter] = {
    "RandomResizedCrop": lambda transform, _: [resized_crop(transform, transform.interpolation)],
    "Resize": _resize,
    "CenterCrop": lambda transform, _: [op("center_crop", size=sides("size", transform.size))],
    "RandomCrop": _random_crop,
    "Pad": _pad,
    "RandomHorizontalFlip": _sometimes("random_horizontal_flip"),
    "RandomVerticalFlip": _sometimes("random_vertical_flip"),
    "RandomRotation": _random_rotation,
    "RandomAffine": _random_affine,
    "RandomPerspective": _random_perspective,
    "ElasticTransform": _elastic_transform,
    "FiveCrop": _crops("five_crop"),
    "TenCrop": _crops("ten_crop"),
    "ColorJitter": _color_jitter,
    "RandomPhotometricDistort": _photometric_distort,
    "RandomChannelPermutation": lambda transform, _: [op("random_channel_permutation")],
    "Grayscale": _grayscale,
    "RandomGrayscale": _sometimes("random_grayscale"),
    "RandomSolarize": _sometimes("random_solarize", threshold=256),
    "RandomPosterize": _sometimes("random_posterize", integer, bits=8),
    "RandomAdjustSharpness": _sometimes("random_adjust_sharpness", sharpness_factor=MAX_FACTOR),
    "RandomEqualize": _sometimes("random_equalize"),
    "RandomAutocontrast": _sometimes("random_autocontrast"),
    "RandomInvert": _sometimes("random_invert"),
    "GaussianBlur": _gaussian_blur,
    "GaussianNoise": _gaussian_noise,
    "RandomErasing": _random_erasing,
    "RandAugment": _rand_augment,
    "TrivialAugmentWide": _trivial_augment,
    "AutoAugment": _auto_augment,
    "AugMix": _aug_mix,
    "Identity": lambda transform, _: [],
}

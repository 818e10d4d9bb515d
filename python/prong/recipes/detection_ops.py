"""The ops of the transforms for detection and segmentation."""

from typing import Any

from .arguments import (
    MAX_SIDE,
    Form,
    Op,
    Unsupported,
    bounds,
    chance,
    integer,
    integers,
    interpolation,
    number,
    numbers,
    op,
    refuse_argument,
    shortest,
    sides,
    word,
)
from .chain import MAX_LIST_NUMBERS
from .classes import kind_of
from .fills import colour, fill_by_type
from .torchvision_ops import Converter

_LIST_LENGTHS = range(1, MAX_LIST_NUMBERS + 1)


def _check_length(name: str, values: Any) -> int:
    if len(values) not in _LIST_LENGTHS:
        raise refuse_argument(name, values, f"1 to {MAX_LIST_NUMBERS} numbers")
    return len(values)


def _scale_jitter(transform: Any, form: Form) -> list[Op]:
    return [
        op(
            "scale_jitter",
            target_size=integers("target_size", transform.target_size, 1, MAX_SIDE, 2),
            scale_range=bounds("scale_range", transform.scale_range, 1e-3, 1e3),
            interpolation=interpolation(transform.interpolation),
        )
    ]


def _random_resize(transform: Any, form: Form) -> list[Op]:
    least = integer("min_size", transform.min_size, 1, MAX_SIDE)
    limit = integer("max_size", transform.max_size, least + 1, MAX_SIDE)
    resample = interpolation(transform.interpolation)
    return [op("random_resize", min_size=least, max_size=limit, interpolation=resample)]


def _random_shortest_size(transform: Any, form: Form) -> list[Op]:
    count, limit = _check_length("min_size", transform.min_size), transform.max_size
    return [
        op(
            "random_shortest_size",
            min_size=shortest(integers("min_size", transform.min_size, 1, MAX_SIDE, count)),
            max_size=None if limit is None else integer("max_size", limit, 1, MAX_SIDE),
            interpolation=interpolation(transform.interpolation),
        )
    ]


def _random_zoom_out(transform: Any, form: Form) -> list[Op]:
    return [
        op(
            "random_zoom_out",
            fill=fill_by_type(transform._fill, form),
            side_range=bounds("side_range", transform.side_range, 1, 1e3),
            p=chance(transform.p),
        )
    ]


def _random_iou_crop(transform: Any, form: Form) -> list[Op]:
    ranges = {}
    for name, limit in (("scale", 1), ("aspect_ratio", 1e6)):
        low, high = f"min_{name}", f"max_{name}"
        ranges[low] = number(low, getattr(transform, low), 0, limit)
        ranges[high] = number(high, getattr(transform, high), ranges[low], limit)
    count = _check_length("sampler_options", transform.options)
    options = numbers("sampler_options", transform.options, 0, 1e6, count)
    trials = integer("trials", transform.trials, 1, 1000)
    return [op("random_iou_crop", **ranges, sampler_options=options, trials=trials)]


def _sanitize_boxes(transform: Any, form: Form) -> list[Op]:
    """Whatever `labels_getter` is, an object's labels, keypoints and mask go with its box."""
    limits = {key: number(key, getattr(transform, key), 1, 1e9) for key in ("min_size", "min_area")}
    return [op("sanitize_bounding_boxes", **limits)]


def _clamping(name: str) -> Converter:
    def convert(transform: Any, form: Form) -> list[Op]:
        mode, modes = transform.clamping_mode or "none", ("soft", "hard", "none", "auto")
        return [op(name, clamping_mode=word("clamping_mode", mode, modes, "soft, hard or None"))]

    return convert


def _convert_format(transform: Any, form: Form) -> list[Op]:
    if str(getattr(transform.format, "value", transform.format)).upper() != "XYXY":
        raise Unsupported(
            f"converts boxes to {transform.format}, and Prong's are XYXY",
            "convert them in the trainer, with torchvision.ops.box_convert",
        )
    return []


CONVERTERS: dict[str, Converter] = {
    "ScaleJitter": _scale_jitter,
    "RandomResize": _random_resize,
    "RandomShortestSize": _random_shortest_size,
    "RandomZoomOut": _random_zoom_out,
    "RandomIoUCrop": _random_iou_crop,
    "SanitizeBoundingBoxes": _sanitize_boxes,
    "SanitizeKeyPoints": lambda transform, _: [op("sanitize_keypoints")],
    "ClampBoundingBoxes": _clamping("clamp_bounding_boxes"),
    "ClampKeyPoints": lambda transform, _: [op("clamp_keypoints")],
    "SetClampingMode": _clamping("set_clamping_mode"),
    "ConvertBoundingBoxFormat": _convert_format,
}


def reference_op(transform: Any, form: Form) -> Op | None:
    """The op of a class from torchvision's reference scripts. Users copy those into their own code,
    so only the name and the attributes tell."""
    own = {key for key in getattr(transform, "__dict__", ()) if not key.startswith("_")}
    own -= {"training"}
    kind = kind_of(transform)
    if kind == (None, "PadIfSmaller") and own == {"size", "fill"}:
        fills = transform.fill if isinstance(transform.fill, dict) else {"others": transform.fill}
        size = integer("size", transform.size, 1, MAX_SIDE)
        return op("pad_if_smaller", size=size, fill=fill_by_type(fills, form))
    if kind == (None, "FixedSizeCrop") and own == {
        "crop_height",
        "crop_width",
        "fill",
        "padding_mode",
    }:
        word("padding_mode", transform.padding_mode, ("constant",), "constant")
        size = sides("size", [transform.crop_height, transform.crop_width])
        fill = {"image": colour(transform.fill, form) or 0, "mask": 0}
        return op("fixed_size_crop", size=size, fill=fill)
    return None

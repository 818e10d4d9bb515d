"""One transform as ops, given the form of the image that it gets.

Prong's ops reproduce what torchvision does to a Pillow image. On a tensor, most transforms round,
filter or fill in another way. On floats they are refused. On uint8 the results are close, and
torchvision's own examples begin with ToImage, so there they get a warning.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from . import detection_ops, timm_ops, torchvision_ops
from .arguments import Form, Op, Unsupported, chance, numbers, refuse_argument
from .chain import OBJECT_OPS, RANDOM_RESIZES, unpack
from .classes import PRESET, flatten, is_patched, kind_of, library_base, name_of
from .containers import in_any_order, leaves, one_of, sometimes
from .conversions import CONVERSIONS

NORMALIZE = ("torchvision", "Normalize")
CROPS = (("torchvision", "FiveCrop"), ("torchvision", "TenCrop"))

_CONVERTERS = {
    "torchvision": torchvision_ops.CONVERTERS | detection_ops.CONVERTERS,
    "timm": timm_ops.CONVERTERS,
}

_SAME_ON_FLOATS = {
    "random_horizontal_flip",
    "random_vertical_flip",
    "center_crop",
    "random_crop",
    "pad",
    "random_erasing",
    "random_channel_permutation",
    "five_crop",
    "ten_crop",
    "random_zoom_out",
    "random_iou_crop",
    "fixed_size_crop",
    "pad_if_smaller",
    *OBJECT_OPS,
}
_SAME_ON = {
    "float": _SAME_ON_FLOATS,
    "uint8": _SAME_ON_FLOATS
    | {
        "random_solarize",
        "random_posterize",
        "random_invert",
        "random_equalize",
        "gaussian_blur",
        "gaussian_noise",
        "elastic_transform",
        "aug_mix",
    },
}

IN_PYTHON = "remove it, or apply it in Python to what Prong makes of the transforms before it"


@contextmanager
def blaming(transform: Any) -> Iterator[None]:
    try:
        yield
    except Unsupported as refusal:
        refusal.names.append(name_of(transform))
        raise
    except AttributeError as error:
        unknown = Unsupported(
            f"is from a version that Prong does not know ({error})", "write its op in the job"
        )
        unknown.names.append(name_of(transform))
        raise unknown from error


def _unknown(transform: Any) -> Unsupported:
    package, name = kind_of(transform)
    base = library_base(transform)
    if package and name in ("MixUp", "CutMix", "Mixup"):
        mixer = "MixUpOrCutMix" if package == "timm" else name
        return Unsupported("mixes a batch", f"remove it, and apply prong.torch.{mixer} to each one")
    if package and name != "Lambda":
        return Unsupported("has no op in Prong", IN_PYTHON)
    if base and is_patched(transform):
        return Unsupported("has a hook or a replaced method, which may do anything", IN_PYTHON)
    if base and not package and base != "Transform":
        return Unsupported(f"is a subclass of {base}, and may do anything", f"use {base} itself")
    return Unsupported("is your own code", IN_PYTHON)


def _nested(transforms: Any, form: Form) -> list[Op]:
    ops = []
    for transform in flatten(transforms):
        with blaming(transform):
            if kind_of(transform) in (NORMALIZE, PRESET, *CONVERSIONS, *CROPS):
                raise Unsupported("must apply to every sample", "move it out")
            ops += translate(transform, form)
    return ops


def _random_choice(transform: Any, form: Form) -> list[Op]:
    choices = [_nested(choice, form) for choice in transform.transforms]
    if not choices:
        raise Unsupported("has nothing to choose from", "remove it")
    weights = None if transform.p is None else numbers("p", transform.p, 0, 1e9, len(choices))
    if weights and not any(weights):
        raise refuse_argument("p", weights, "a weight above 0")
    return one_of(choices, weights)


def translate(transform: Any, form: Form) -> list[Op]:
    """The `value` of an erasing op is still in the unit of `form`."""
    package, name = kind = kind_of(transform)
    if kind == ("torch", "Identity"):
        return []
    if kind == ("torchvision", "RandomApply"):
        return sometimes(_nested(list(transform.transforms), form), chance(transform.p))
    if kind == ("torchvision", "RandomChoice"):
        return _random_choice(transform, form)
    if kind == ("torchvision", "RandomOrder"):
        return in_any_order([_nested(member, form) for member in transform.transforms])
    converter = _CONVERTERS.get(package or "", {}).get(name)
    if converter is None:
        raise _unknown(transform)
    ops = converter(transform, form)
    if form == "float" and differs_on(form, ops):
        raise Unsupported(
            "gives other pixels on floats than on a Pillow image",
            "move it before the conversion to floats",
        )
    if form == "uint8" and any(_filters_otherwise(transform, leaf) for leaf in leaves(ops)):
        raise Unsupported(
            "filters a tensor in another way than a Pillow image",
            "move ToImage or PILToTensor after it",
        )
    return ops


def differs_on(form: Form, ops: list[Op]) -> bool:
    return form != "pil" and any(unpack(leaf)[0] not in _SAME_ON[form] for leaf in leaves(ops))


def _filters_otherwise(transform: Any, leaf: Op) -> bool:
    name, arguments = unpack(leaf)
    return name in ("resize", "random_resized_crop", *RANDOM_RESIZES) and (
        getattr(transform, "antialias", None) is not True
        or arguments.get("interpolation") not in ("bilinear", "bicubic")
    )

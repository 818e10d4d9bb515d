"""Puts images and masks of their own sizes into the rows of a batch, at the top left."""

import math
from collections.abc import Iterable
from typing import Any

from .batch import Array
from .conversion import Conversion


def image_shape(layout: str, channels: int, *size: int) -> tuple[int, ...]:
    return (channels, *size) if layout == "nchw" else (*size, channels)


def used_part(slot: Array, shape: tuple[int, ...]) -> Array:
    """A sample lies compact at the start of its slot."""
    return slot.reshape(-1)[: math.prod(shape)].reshape(shape)


def top_left(image: Array, layout: str, height: int, width: int) -> Array:
    return image[:, :height, :width] if layout == "nchw" else image[:height, :width]


def fill_padding(planes: Array, height: int, width: int, value: Any) -> None:
    """`planes` ends in the axes of height and width."""
    planes[..., :height, width:] = value
    planes[..., height:, :] = value


def pad_images(
    images: Iterable[Array],
    layout: str,
    conversion: Conversion | None,
    draws: Array,
    into: Array,
) -> None:
    """The padding is 0 after the conversion, as it is in torchvision's detectors."""
    scratch = conversion.make_scratch() if conversion else None
    for row, (image, padded) in enumerate(zip(images, into, strict=True)):
        if conversion and scratch is not None:
            conversion.convert(image[None], draws[row : row + 1], padded[None], scratch)
            continue
        height, width = image.shape[1:] if layout == "nchw" else image.shape[:2]
        top_left(padded, layout, height, width)[...] = image
        fill_padding(padded if layout == "nchw" else padded.transpose(2, 0, 1), height, width, 0)

"""Deferred erasing: its stored draws, and the noise that fills a box."""

import math
from types import ModuleType
from typing import Any

import numpy as np

from .batch import Array

# top, left, height, width and seed
ERASURE_FIELDS = 5


def boxes_fit(draws: Array, sizes: Any) -> bool:
    """`sizes` is a height and a width, or an array of them that broadcasts over the draws."""
    ends = draws[..., 0:2] + draws[..., 2:4]
    return bool((ends <= sizes).all())


def noise(seed: Any, index: Any, library: ModuleType) -> Any:
    """Standard normal float32, as docs/output.md defines it, from int32 of NumPy or PyTorch.

    PyTorch has no arithmetic on uint32. int32 wraps around to the same bits.
    """
    first = _scramble(_scramble(index) ^ seed)
    second = _scramble(first + _to_int32(0x9E3779B9))
    radius = library.sqrt(-2 * library.log(_to_unit_interval(first, library)))
    return radius * library.cos(2 * math.pi * _to_unit_interval(second, library))


def erase(planes: Array, draws: Array, value: Array | None) -> None:
    """Fills one box of each image of [n, channels, height, width] with `value`, or with noise."""
    for row in np.flatnonzero(draws[:, 2]):
        top, left, height, width, seed = draws[row].tolist()
        box = planes[row, :, top : top + height, left : left + width]
        if value is None:
            index = np.arange(box.size, dtype=np.int32).reshape(box.shape)
            box[...] = noise(_to_int32(seed), index, np)
        else:
            box[...] = value.reshape(-1, 1, 1)


def _to_int32(word: int) -> int:
    return word - (word >> 31 << 32)


def _logical_shift_right(bits: Any, count: int) -> Any:
    return (bits >> count) & (0xFFFFFFFF >> count)


def _scramble(bits: Any) -> Any:
    bits = (bits ^ _logical_shift_right(bits, 16)) * _to_int32(0x85EBCA6B)
    bits = (bits ^ _logical_shift_right(bits, 13)) * _to_int32(0xC2B2AE35)
    return bits ^ _logical_shift_right(bits, 16)


def _to_unit_interval(bits: Any, library: ModuleType) -> Any:
    top = _logical_shift_right(bits, 9)
    floats = top.astype(np.float32) if library is np else top.float()
    return (floats + 0.5) * 2.0**-23

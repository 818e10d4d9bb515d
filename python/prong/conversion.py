"""Turns stored rows into float32 on the CPU, for NumPy and PyTorch alike."""

from typing import Protocol

import numpy as np

from . import erasing
from .batch import Array
from .buffers import clear
from .deferred import parse_deferred_steps
from .normalize import FLOAT32, choose_normalizer
from .segment import ViewFormat


class Conversion(Protocol):
    """Converts one view. Several threads may use it at once, each with its own scratch."""

    def make_scratch(self) -> Array: ...

    def convert(self, stored: Array, draws: Array, into: Array, scratch: Array) -> None:
        """`stored`, `draws` and `into` hold the same rows.

        Where sizes vary, an image goes to the top left of a contiguous row, whose rest becomes 0.
        Otherwise all three are contiguous.
        """


class Bfloat16Widening:
    """NumPy has no bfloat16, which is the upper half of a float32."""

    def make_scratch(self) -> Array:
        return np.empty(0, FLOAT32)

    def convert(self, stored: Array, draws: Array, into: Array, scratch: Array) -> None:
        if into.shape != stored.shape:
            clear(into)
            into = into[tuple(map(slice, stored.shape))]
        np.left_shift(stored, 16, out=into.view(np.uint32), dtype=np.uint32)


class Normalization:
    """Applies a view's deferred steps: normalising, and then any erasing."""

    def __init__(self, view: ViewFormat) -> None:
        steps = parse_deferred_steps(view)
        self._normalizer = choose_normalizer(view, steps.normalizations)
        self._erasing_values, self._layout = steps.erasing_values, view.layout

    def make_scratch(self) -> Array:
        return self._normalizer.make_scratch()

    def convert(self, stored: Array, draws: Array, into: Array, scratch: Array) -> None:
        self._normalizer.normalize(stored, into, scratch)
        planes = into if self._layout == "nchw" else into.transpose(0, 3, 1, 2)
        for number, value in enumerate(self._erasing_values):
            erasing.erase(planes, draws[:, number].astype(np.int64), value)

"""Normalises uint8 pixels on the CPU, rounding exactly as torchvision does.

A formula with fewer operations rounds differently, so the choice is between its four and a table
of their results.
"""

import itertools
import math
from typing import NamedTuple, Protocol

import numpy as np

from .batch import Array
from .buffers import aligned_empty, clear
from .deferred import UINT8_TO_UNIT
from .segment import ViewFormat

FLOAT32 = np.dtype(np.float32)
# Values that are handled at a time. As floats they fit in a level 2 cache, and they are enough to
# hide the cost of a call.
BLOCK_VALUES = 1 << 16
# The same where there is no scratch to share the cache with.
IN_PLACE_VALUES = 1 << 17
# Smaller planes are not worth a call each.
MIN_PLANE_VALUES = 1 << 13
# The tables of more channels would not stay in the cache.
MAX_TABLE_CHANNELS = 4
PIXEL_PAIRS = 1 << 16

_SCALE = np.array(UINT8_TO_UNIT, FLOAT32)

Steps = list[tuple[Array, Array]]
"""The mean and std of each normalize step."""


class Normalizer(Protocol):
    def make_scratch(self) -> Array:
        """Each thread needs its own."""

    def normalize(self, stored: Array, into: Array, scratch: Array) -> None:
        """Both arrays are contiguous, and hold the same whole samples. Where sizes vary, those
        of `into` may be larger."""


def choose_normalizer(view: ViewFormat, steps: Steps) -> Normalizer:
    # Detectors normalise for themselves, so their jobs only scale. Such a step rounds nothing.
    steps = [(mean, std) for mean, std in steps if mean.any() or (std != 1).any()]
    if view.varies:
        return _Padding(view, steps)
    if not steps:
        return _Scaling()
    channels, plane = _channels_and_plane(view)
    if view.storage == np.uint8 and channels <= MAX_TABLE_CHANNELS and plane % 2 == 0:
        if view.layout == "nhwc":
            return _InterleavedLookup(_pixel_values(channels, steps))
        if plane >= MIN_PLANE_VALUES:
            return _PlanarLookup(_pixel_values(channels, steps), plane)
    return _Arithmetic(view, steps)


class _PlanarLookup:
    """Looks up two neighbouring pixels at once, which halves the work of `take`.

    Neighbours are mostly alike, so little of a table is in use.
    """

    def __init__(self, values: Array, plane: int) -> None:
        self._tables = [_pair_table(channel, channel) for channel in values]
        self._pairs = plane // 2
        self._block = math.ceil(self._pairs / math.ceil(plane / BLOCK_VALUES))

    def make_scratch(self) -> Array:
        return aligned_empty((self._block,), np.dtype(np.intp))

    def normalize(self, stored: Array, into: Array, scratch: Array) -> None:
        shape = (len(stored), len(self._tables), self._pairs)
        pairs = stored.reshape(-1).view(np.uint16).reshape(shape)
        results = into.reshape(-1).view(np.uint64).reshape(shape)
        # A channel at a time, so that its table stays in the cache.
        for channel, table in enumerate(self._tables):
            for start in range(0, self._pairs, self._block):
                block = np.s_[:, channel, start : start + self._block]
                index = scratch[: self._pairs - start]
                for source, target in zip(pairs[block], results[block], strict=True):
                    index[...] = source
                    # The default mode would copy the output.
                    table.take(index, out=target, mode="wrap")


class _InterleavedLookup:
    """As `_PlanarLookup`, with a table for each pair of channels: RG, BR and GB."""

    def __init__(self, values: Array) -> None:
        channels = len(values)
        firsts = range(0, math.lcm(2, channels), 2)
        tables = [_pair_table(values[c % channels], values[(c + 1) % channels]) for c in firsts]
        self._table = np.concatenate(tables)
        offsets = np.arange(len(tables), dtype=np.intp) * PIXEL_PAIRS
        self._offsets = np.tile(offsets, BLOCK_VALUES // 4 // len(tables))

    def make_scratch(self) -> Array:
        return self._offsets.copy()

    def normalize(self, stored: Array, into: Array, scratch: Array) -> None:
        pairs, results = stored.reshape(-1).view(np.uint16), into.reshape(-1).view(np.uint64)
        # The low 16 bits of an index are the pair, and the rest go on choosing its table.
        words = scratch.view(np.uint16).reshape(len(scratch), -1)
        low_bits = words[:, 0 if np.little_endian else -1]
        for start in range(0, len(pairs), len(scratch)):
            count = min(len(scratch), len(pairs) - start)
            low_bits[:count] = pairs[start : start + count]
            self._table.take(scratch[:count], out=results[start : start + count], mode="wrap")


def _pixel_values(channels: int, steps: Steps) -> Array:
    """What each of the 256 pixel values becomes: [channels, 256]."""
    values: Array = np.tile(np.arange(256, dtype=FLOAT32) * _SCALE, (channels, 1))
    for mean, std in steps:
        values = (values - mean.reshape(-1, 1)) / std.reshape(-1, 1)
    return values


def _pair_table(first: Array, second: Array) -> Array:
    """From two bytes, read as a uint16, to their two floats, read as a uint64."""
    pixels = np.arange(PIXEL_PAIRS, dtype=np.uint16).view(np.uint8)
    return np.stack([first[pixels[0::2]], second[pixels[1::2]]], 1).reshape(-1).view(np.uint64)


class _Block(NamedTuple):
    size: int
    steps: Steps
    """Scalars, or a mean and std for each value of the block."""


class _Arithmetic:
    """For any shape."""

    def __init__(self, view: ViewFormat, steps: Steps) -> None:
        self._blocks = _cut_into_blocks(view, steps)

    def make_scratch(self) -> Array:
        return aligned_empty((max(block.size for block in self._blocks),), FLOAT32)

    def normalize(self, stored: Array, into: Array, scratch: Array) -> None:
        pixels, into, start = stored.reshape(-1), into.reshape(-1), 0
        for block in itertools.cycle(self._blocks):
            size, steps = block
            if size > (rest := len(pixels) - start):
                if rest == 0:
                    return
                # Only a block with a mean and std for each value can be cut short.
                size, steps = rest, [(mean[:rest], std[:rest]) for mean, std in steps]
            values, stop = scratch[:size], start + size
            # A cast of its own is quicker than one within the multiplication.
            values[...] = pixels[start:stop]
            np.multiply(values, _SCALE, values)
            for number, (mean, std) in enumerate(steps, 1):
                np.subtract(values, mean, values)
                # Only the slowest operation writes to main memory, so the two overlap.
                np.divide(values, std, into[start:stop] if number == len(steps) else values)
            start = stop


class _Scaling:
    """It works in the batch itself, since a pass through scratch would cost a fifth more."""

    def make_scratch(self) -> Array:
        return np.empty(0, FLOAT32)

    def normalize(self, stored: Array, into: Array, scratch: Array) -> None:
        pixels, into = stored.reshape(-1), into.reshape(-1)
        for start in range(0, len(pixels), IN_PLACE_VALUES):
            values = into[start : start + IN_PLACE_VALUES]
            values[...] = pixels[start : start + IN_PLACE_VALUES]
            np.multiply(values, _SCALE, values)


class _Padding:
    """For an image that is smaller than its row of the batch, whose rest becomes 0."""

    def __init__(self, view: ViewFormat, steps: Steps) -> None:
        self._is_planar, self._steps = view.layout == "nchw", steps
        self._channel_steps = [
            [(_scalar(mean, channel), _scalar(std, channel)) for mean, std in steps]
            for channel in range(view.channels)
        ]

    def make_scratch(self) -> Array:
        return np.empty(0, FLOAT32)

    def normalize(self, stored: Array, into: Array, scratch: Array) -> None:
        for image, padded in zip(stored, into, strict=True):
            if self._is_planar:
                for plane, target, steps in zip(image, padded, self._channel_steps, strict=True):
                    _normalize_plane(plane, target, steps)
                continue
            row = padded.shape[1:]
            steps = [(_tile(mean, row), _tile(std, row)) for mean, std in self._steps]
            _normalize_plane(image.reshape(len(image), -1), padded.reshape(len(padded), -1), steps)


def _normalize_plane(pixels: Array, into: Array, steps: Steps) -> None:
    """The arithmetic covers whole rows, padding included: NumPy is slow on rows with gaps."""
    height, width = pixels.shape
    count = max(1, IN_PLACE_VALUES // into.shape[1])
    for first in range(0, height, count):
        values = into[first : min(first + count, height)]
        if width < into.shape[1]:
            clear(values)
        values[:, :width] = pixels[first : first + count]
        np.multiply(values, _SCALE, values)
        for mean, std in steps:
            np.subtract(values, mean, values)
            np.divide(values, std, values)
        if steps:
            values[:, width:] = 0
    clear(into[height:])


def _cut_into_blocks(view: ViewFormat, steps: Steps) -> list[_Block]:
    """Blocks that cover consecutive samples when they are repeated.

    NumPy is quickest on flat operands, so nothing is left to broadcasting.
    """
    channels, plane = _channels_and_plane(view)
    if view.layout == "nchw" and plane >= MIN_PLANE_VALUES:
        count = math.ceil(plane / BLOCK_VALUES)
        return [
            _Block(
                (plane + part) // count,
                [(_scalar(mean, channel), _scalar(std, channel)) for mean, std in steps],
            )
            for channel in range(channels)
            for part in range(count)
        ]
    # Half the size, because the means and stds need room in the cache too.
    period = view.shape if view.layout == "nchw" else (channels,)
    shape = (max(1, BLOCK_VALUES // 2 // math.prod(period)), *period)
    return [_Block(math.prod(shape), [(_tile(m, shape), _tile(s, shape)) for m, s in steps])]


def _scalar(values: Array, channel: int) -> Array:
    return np.array(values.flat[channel if values.size > 1 else 0])


def _tile(values: Array, shape: tuple[int, ...]) -> Array:
    tiled = aligned_empty(shape, FLOAT32)
    tiled[...] = values
    return tiled.reshape(-1)


def _channels_and_plane(view: ViewFormat) -> tuple[int, int]:
    channels = view.shape[0 if view.layout == "nchw" else -1]
    return channels, math.prod(view.shape) // channels

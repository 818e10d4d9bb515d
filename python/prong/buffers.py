"""Reuses the memory of batches that are gone, because new pages cost as much as filling them."""

import math
import weakref
from collections import deque
from typing import Any

import numpy as np

from .batch import Array

# malloc reuses smaller blocks by itself.
MIN_POOLED_BYTES = 128 << 10
CACHE_LINE_BYTES = 64


def aligned_empty(
    shape: tuple[int, ...], dtype: np.dtype[Any], alignment: int = CACHE_LINE_BYTES
) -> Array:
    """As `np.empty`. By default, no vector load or store straddles two cache lines."""
    size = math.prod(shape) * dtype.itemsize
    memory = np.empty(size + alignment, np.uint8)
    start = -memory.ctypes.data % alignment
    return memory[start : start + size].view(dtype).reshape(shape)


def clear(array: Array) -> None:
    """Zeroes a contiguous array as bytes, which is twice as quick as for a wider type."""
    array.reshape(-1).view(np.uint8).fill(0)


class _Owner:
    """The base of one array. Every view, slice or tensor of that array keeps it alive."""

    def __init__(self, buffer: Array) -> None:
        self.buffer = buffer
        self.__array_interface__ = buffer.__array_interface__


class BufferPool:
    """Allocates arrays for one thread. Any thread may keep or drop them.

    It polls weak references. A finalizer would run in the trainer's thread, and could swallow a
    KeyboardInterrupt there.
    """

    def __init__(self, capacity: int, alignment: int = CACHE_LINE_BYTES) -> None:
        self._alignment = alignment
        # The oldest buffer is forgotten, so what a trainer hoards is freed when it lets go.
        self._buffers: deque[tuple[Array, weakref.ref[_Owner]]] = deque(maxlen=capacity)

    def allocate(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
        if math.prod(shape) * dtype.itemsize < MIN_POOLED_BYTES:
            return np.empty(shape, dtype)
        buffer = self._take_unused(shape, dtype)
        owner = _Owner(aligned_empty(shape, dtype, self._alignment) if buffer is None else buffer)
        self._buffers.append((owner.buffer, weakref.ref(owner)))
        return np.asarray(owner)

    def clear(self) -> None:
        self._buffers.clear()

    def _take_unused(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array | None:
        # Newest first, since that is the likeliest to be in a cache.
        for index in reversed(range(len(self._buffers))):
            buffer, owner = self._buffers[index]
            if owner() is None and (buffer.shape, buffer.dtype) == (shape, dtype):
                del self._buffers[index]
                return buffer
        return None


class GrowingPool(BufferPool):
    """For arrays whose size differs from batch to batch. All buffers have room for the largest."""

    _size = 0

    def allocate(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
        size = math.prod(shape) * dtype.itemsize
        if size < MIN_POOLED_BYTES:
            return np.empty(shape, dtype)
        # Pages that are never touched cost nothing, so the room to grow is free.
        if size > self._size:
            self._size = 2 * size
            self.clear()
        memory = super().allocate((self._size,), np.dtype(np.uint8))
        array: Array = memory[:size].view(dtype).reshape(shape)
        return array

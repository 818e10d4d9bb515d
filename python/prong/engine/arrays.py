"""Copies fields and objects out of libprong's memory."""

import ctypes as c
import math
from typing import Any

import numpy as np

from ..batch import Array
from ..fields import Field, decode_texts
from ..objects import Objects
from .library import FIELD_TYPES


def _borrow(address: int, kind: Any, *shape: int) -> Array:
    """Valid only while the library keeps that memory."""
    dtype = np.dtype(kind)
    memory = (c.c_char * (math.prod(shape) * dtype.itemsize)).from_address(address)
    return np.frombuffer(memory, dtype).reshape(shape)


class FieldColumn:
    """A field of every id. Use it only while its engine is open."""

    def __init__(self, field: Any, images: int) -> None:
        self._offsets: Array | None = None
        kind = FIELD_TYPES[field.type]
        if kind == "text":
            self._offsets = _borrow(field.offsets, np.uint64, images + 1)
            self._values = _borrow(field.values, np.uint8, int(self._offsets[-1]))
        else:
            columns = (field.columns,) if field.columns else ()
            self._values = _borrow(field.values, kind, images, *columns)

    def rows(self, ids: Array) -> Field:
        if self._offsets is None:
            return self._values.take(ids, axis=0)
        starts, ends, text = self._offsets[ids], self._offsets[ids + 1], self._values.data
        parts = [text[a:b] for a, b in zip(starts.tolist(), ends.tolist(), strict=True)]
        return decode_texts(b"".join(parts), [0, *(ends - starts).cumsum().tolist()])


def copy_objects(objects: Any, rows: int) -> Objects:
    def copy(name: str, kind: Any, *shape: int) -> Any:
        address = getattr(objects, name)
        return _borrow(address, kind, *shape).copy() if address else None

    count, mask_offsets = objects.count, copy("mask_offsets", np.int64, rows + 1)
    bit_bytes = 0 if mask_offsets is None else int(mask_offsets[-1])
    return Objects(
        offsets=copy("offsets", np.int64, rows + 1),
        boxes=copy("boxes", np.float32, count, 4),
        labels=copy("labels", np.int64, count),
        keypoints=copy("keypoints", np.float32, count, objects.keypoint_count, 3),
        crowds=copy("crowds", np.uint8, count),
        mask_rects=copy("mask_rectangles", np.int32, count, 4),
        mask_bytes=copy("mask_bits", np.uint8, bit_bytes),
        mask_offsets=mask_offsets,
    )

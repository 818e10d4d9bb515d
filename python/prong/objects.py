"""The objects of consecutive rows, concatenated as a segment holds them."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from .batch import Array


@dataclass(frozen=True)
class Objects:
    offsets: Array
    """[rows + 1], from 0: where each row's objects begin in the next five arrays."""
    boxes: Array
    labels: Array
    keypoints: Array | None = None
    crowds: Array | None = None
    mask_rects: Array | None = None
    """[objects, 4]: the left, top, width and height outside which an instance mask is 0."""
    mask_bytes: Array | None = None
    """The bits of those rectangles, one after another, each as `numpy.packbits(axis=1)` gives."""
    mask_offsets: Array | None = None
    """[rows + 1], from 0: where each row's rectangles begin in `mask_bytes`."""

    @classmethod
    def join(cls, parts: Sequence["Objects"]) -> "Objects":
        def join_member(name: str) -> Any:
            arrays = [getattr(part, name) for part in parts]
            if arrays[0] is None:
                return None
            if name.endswith("offsets"):
                return np.concatenate([[0], *map(np.diff, arrays)]).cumsum()
            return np.concatenate(arrays)

        return cls(*(join_member(member.name) for member in fields(cls)))

    def row(self, number: int) -> "Objects":
        def cut(offsets: Array | None, *arrays: Array | None) -> list[Any]:
            if offsets is None:
                return [None, None]
            first, end = offsets[number : number + 2]
            parts = [None if array is None else array[first:end] for array in arrays]
            return [np.array([0, end - first]), *parts]

        mask_offsets, mask_bytes = cut(self.mask_offsets, self.mask_bytes)
        each = (self.boxes, self.labels, self.keypoints, self.crowds, self.mask_rects)
        return Objects(*cut(self.offsets, *each), mask_bytes=mask_bytes, mask_offsets=mask_offsets)  # type: ignore[misc]

    def masks_fit(self, sizes: Array) -> bool:
        """Whether each rectangle lies within its row's height and width, and has its bits."""
        if self.mask_rects is None or self.mask_offsets is None:
            return True
        rects = self.mask_rects.astype(np.int64)
        ends = np.concatenate([[0], (rects[:, 3] * ((rects[:, 2] + 7) // 8)).cumsum()])
        limits = np.repeat(sizes[:, ::-1], np.diff(self.offsets), axis=0)
        return bool(
            (rects >= 0).all()
            and (rects[:, :2] + rects[:, 2:] <= limits).all()
            and (ends[self.offsets] == self.mask_offsets).all()
        )

    def expand_masks(self, rows: range, into: Array) -> None:
        """Draws the instance masks of these rows. `into` is [objects, height, width] of all."""
        assert self.mask_rects is not None and self.mask_offsets is not None
        assert self.mask_bytes is not None
        first, end = int(self.offsets[rows.start]), int(self.offsets[rows.stop])
        at = int(self.mask_offsets[rows.start])
        rects = self.mask_rects[first:end].tolist()
        for mask, (left, top, width, height) in zip(into[first:end], rects, strict=True):
            mask.fill(0)
            if size := height * ((width + 7) // 8):
                bits = self.mask_bytes[at : at + size].reshape(height, -1)
                mask[top : top + height, left : left + width] = np.unpackbits(bits, 1, width)
                at += size

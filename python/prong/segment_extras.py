"""Reads what a segment of format 3 has besides its columns and any images of one size.

Sizes and offsets are read when it is opened. The rest is read from the file as rows are needed,
since each rank of a trainer takes only its share.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import h5py
import numpy as np

from .batch import Array
from .extras import Extras
from .fields import Field, decode_texts
from .objects import Objects
from .xxh3 import import_xxh3

ReadBytes = Callable[[Array, int], None]

# Each member of Objects, and its dataset, in the order in which a row's hash covers them.
OBJECT_DATASETS = {
    "boxes": "boxes",
    "labels": "box_labels",
    "keypoints": "keypoints",
    "crowds": "crowds",
    "mask_rects": "instance_masks/rectangles",
}


@dataclass(frozen=True)
class Column:
    """A contiguous dataset."""

    offset: int
    shape: tuple[int, ...]
    """The shape of one entry."""
    dtype: np.dtype[Any]
    offsets: Array | None
    """Where each row's entries begin, or None if each row has one."""

    @classmethod
    def of(cls, dataset: h5py.Dataset, rows: int, offsets: Array | None = None) -> "Column":
        """Raises ValueError."""
        offset = dataset.id.get_offset() if dataset.size else 0
        if offset is None or dataset.shape[:1] != (rows if offsets is None else offsets[-1],):
            raise ValueError(f"{dataset.name[1:]} does not fit its rows")
        return cls(offset, dataset.shape[1:], dataset.dtype, offsets)

    @property
    def entry_bytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def read(self, read_bytes: ReadBytes, first: int, count: int) -> tuple[Array, Array]:
        """The entries of these rows, and where each row begins among them."""
        if self.offsets is None:
            edges = np.arange(first, first + count + 1)
        else:
            edges = self.offsets[first : first + count + 1]
        start = int(edges[0])
        values = np.empty((int(edges[-1]) - start, *self.shape), self.dtype)
        read_bytes(values.reshape(-1).view(np.uint8), self.offset + start * self.entry_bytes)
        return values, edges - start


class SegmentExtras:
    """The constructor and `read` raise ValueError for damage."""

    def __init__(self, file: h5py.File, rows: int, verify: bool) -> None:
        self._rows = rows
        self.sizes, self.padded_sizes = (
            self._read_sizes(file, n) for n in ("sizes", "padded_sizes")
        )
        self.masks = Column.of(file["masks"], rows) if "masks" in file else None
        self._mask_fill = int(file["masks"].attrs["fill"]) if self.masks else 0
        self._fields = {name: self._column(item) for name, item in file.get("fields", {}).items()}
        self._objects: dict[str, Column] = {}
        if "boxes" in file:
            offsets = self._read_offsets(file["object_offsets"])
            for member, name in OBJECT_DATASETS.items():
                if name in file:
                    self._objects[member] = Column.of(file[name], rows, offsets)
        if "mask_rects" in self._objects:
            self._objects["mask_bytes"] = self._column(file["instance_masks"])
        self._hashes = None
        if "annotated" in file.attrs:
            hashes = file["annotation_hashes"]
            self._hashes = hashes[...] if verify else None

    @property
    def is_plain(self) -> bool:
        """Whether an image's hash is simply that of its views and draws."""
        return self.sizes is None and not self.masks and not self._objects

    def check_sizes(self, pixels: int) -> None:
        """Even without `verify`, since they decide what is read and allocated."""
        if self.sizes is None:
            raise ValueError("its images vary in size, and it has no sizes")
        if self.masks:
            pixels = min(pixels, math.prod(self.masks.shape))
        # A slot has room for the whole of any bucket.
        padded = self.sizes if self.padded_sizes is None else self.padded_sizes
        fit = (self.sizes > 0) & (self.sizes <= padded)
        if not fit.all() or (padded.prod(1, dtype=np.int64) > pixels).any():
            raise ValueError("sizes does not fit its images")

    def read(self, read_bytes: ReadBytes, first: int, count: int, size: Any) -> Extras:
        """All but the images, masks and draws. `size` is the images', unless they vary."""
        rows = slice(first, first + count)
        extras = Extras(mask_fill=self._mask_fill)
        if self.sizes is not None:
            extras.sizes = self.sizes[rows]
        if self.padded_sizes is not None:
            extras.padded_sizes = self.padded_sizes[rows]
        fields, objects = (
            {name: column.read(read_bytes, first, count) for name, column in columns.items()}
            for columns in (self._fields, self._objects)
        )
        if self._hashes is not None:
            _verify([*fields.values(), *objects.values()], self._hashes[rows], first)
        for name, (values, offsets) in fields.items():
            field: Field = values
            if self._fields[name].offsets is not None:
                field = decode_texts(values.tobytes(), offsets.tolist())
            extras.fields[name] = field
        if objects:
            extras.objects = Objects(
                offsets=objects["boxes"][1],
                mask_offsets=objects["mask_bytes"][1] if "mask_bytes" in objects else None,
                **{member: values for member, (values, _) in objects.items()},
            )
            sizes = np.tile(size, (count, 1)) if extras.sizes is None else extras.sizes
            if not extras.objects.masks_fit(sizes):
                raise ValueError("instance_masks does not fit its images")
        return extras

    def _read_sizes(self, file: h5py.File, name: str) -> Array | None:
        if name not in file:
            return None
        if file[name].shape != (self._rows, 2):
            raise ValueError(f"{name} does not fit its rows")
        sizes: Array = file[name][...]
        return sizes

    def _read_offsets(self, dataset: h5py.Dataset) -> Array:
        offsets: Array = dataset[...]
        if offsets.shape != (self._rows + 1,) or offsets[0] or (offsets[1:] < offsets[:-1]).any():
            raise ValueError(f"{dataset.name[1:]} does not fit its rows")
        return offsets

    def _column(self, item: h5py.Dataset | h5py.Group) -> Column:
        if isinstance(item, h5py.Dataset):
            return Column.of(item, self._rows)
        return Column.of(item["bytes"], self._rows, self._read_offsets(item["offsets"]))


def _verify(columns: list[tuple[Array, Array]], hashes: Array, first: int) -> None:
    xxh3, parts = import_xxh3(), [(values, edges.tolist()) for values, edges in columns]
    for row, stored in enumerate(hashes.tolist()):
        if (
            xxh3(b"".join(values[at[row] : at[row + 1]].tobytes() for values, at in parts))
            != stored
        ):
            raise ValueError(
                f"the fields or objects of row {first + row} do not match their checksum"
            )

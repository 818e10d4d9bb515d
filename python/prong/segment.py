"""Reads rows of one segment.

h5py gives the layout and the small columns, through its low-level calls, which cost far less than
its objects. Images are contiguous, so they are read straight from the file into the batch, without
holding h5py's global lock or the GIL.
"""

import contextlib
import json
import math
import mmap
import os
import struct
import threading
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from .batch import COLUMNS, Array
from .direct_file import BYTE, DirectFile, without_read_ahead
from .erasing import ERASURE_FIELDS, boxes_fit
from .errors import DamagedOutputError
from .extras import Extras
from .manifest import SegmentLocation, check_format_version
from .mapping import is_local, map_range
from .segment_extras import SegmentExtras
from .xxh3 import import_xxh3

EXTRAS_FORMAT_VERSION = 3

# A child forked while another thread is inside HDF5 would find that library locked for ever.
_hdf5_lock = threading.Lock()
os.register_at_fork(
    before=_hdf5_lock.acquire,
    after_in_parent=_hdf5_lock.release,
    after_in_child=_hdf5_lock.release,
)


@dataclass(frozen=True)
class ViewFormat:
    shape: tuple[int, ...]
    """The shape of one sample. Where sizes vary, it is the number of values in a slot."""
    storage: np.dtype[Any]
    dtype: str
    """The job's `output.dtype`. bfloat16 is stored as uint16."""
    layout: str
    deferred: list[dict[str, Any]]
    channels: int = 0
    """Given only where sizes vary."""
    is_array: bool = False
    """Whether the float path made it. A second such view is the first one's target."""

    @property
    def varies(self) -> bool:
        return len(self.shape) == 1

    @property
    def size(self) -> tuple[int, ...]:
        """Any depth, the height and the width, unless they vary."""
        return self.shape[1:] if self.layout == "nchw" else self.shape[:-1]

    @property
    def row_bytes(self) -> int:
        return math.prod(self.shape) * self.storage.itemsize

    @property
    def erasing_steps(self) -> int:
        return sum(step["fn"] == "erase" for step in self.deferred)


@dataclass(frozen=True)
class MappedRows:
    images: Array
    path: Path
    mapping: mmap.mmap
    end: int
    """The offset in the file after the last row."""

    def check(self) -> None:
        """Touching rows that the file no longer holds would raise SIGBUS."""
        if self.mapping.size() < self.end:
            raise _damaged(self.path, "it is cut short")


class Segment:
    """An open segment, readable even once deleted. Raises FileNotFoundError if not staged."""

    def __init__(
        self, location: SegmentLocation, views: int, verify: bool, is_direct: bool
    ) -> None:
        self.location = location
        self.direct: DirectFile | None = None
        self.formats: list[ViewFormat] = []
        self.columns: dict[str, Array] = {}
        self.erasures: list[Array] = []
        """The draws of each view: [rows, erasing steps, 5]."""
        self.extras: SegmentExtras | None = None
        self._offsets: list[int] = []
        self._image_hashes: Array | None = None
        # Not a cached_property, whose lock a fork could copy while it is held.
        self._is_local: bool | None = None
        self._file = location.path.open("rb", buffering=0)
        try:
            with without_read_ahead(self._file.fileno()) if is_direct else contextlib.nullcontext():
                self._read_metadata(views, verify)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        with self._file:
            if self.direct:
                self.direct.cleanup.close()

    def open_direct(self) -> None:
        """Makes `read_images` bypass the page cache. Raises Unavailable."""
        self.direct = DirectFile(self._file.fileno())

    def offset(self, view: int, row: int) -> int:
        """Where in the file a view of one of this segment's rows begins."""
        return self._offsets[view] + row * self.formats[view].row_bytes

    def map_images(self, view: int, first: int, count: int) -> MappedRows | None:
        """Rows of a view that outlive this object, or None if they must be read instead."""
        shape, storage = self.formats[view].shape, self.formats[view].storage
        offset, size = self.offset(view, first), count * self.formats[view].row_bytes
        if self._is_local is None:
            self._is_local = is_local(self._file.fileno())
        if offset % storage.alignment or not self._is_local:
            return None
        if not (mapped := map_range(self._file.fileno(), offset, size)):
            return None
        mapping, start = mapped
        # frombuffer holds an export of the mapping, so nothing can close it under the array.
        images = np.frombuffer(mapping, storage, offset=start).reshape(count, *shape)
        return MappedRows(images, self.location.path, mapping, offset + size)

    def read_bytes(self, into: Array, offset: int) -> None:
        """Fills an array of bytes, through the page cache."""
        rest = into.data
        while rest:
            count = os.preadv(self._file.fileno(), [rest], offset)
            if count == 0:
                raise self._damaged("it is cut short")
            rest, offset = rest[count:], offset + count

    def read_images(
        self, first: int, views: Mapping[int, Array], is_buffered: bool = False
    ) -> None:
        """Fills arrays, by view number, from row `first` of this segment, in any thread.

        With `verify` it needs all views, in order. Where sizes vary, only the start of each row
        is filled.
        """
        for number, images in views.items():
            pixel_values = self.formats[number].channels
            self._read_rows(images, self.offset(number, first), first, pixel_values, is_buffered)
        if self._image_hashes is None:
            return
        xxh3, erasures = import_xxh3(), [draws[first:] for draws in self.erasures if draws.size]
        for row, parts in enumerate(zip(*views.values(), *erasures, strict=False), first):
            data: Any = parts[0]
            if self.formats[0].is_array and len(parts) > 1:
                data = self._hash_parts(row, parts[0], target=parts[1])
            elif self.extras and not self.extras.is_plain:
                data = self._hash_parts(row, parts[0])
            elif len(parts) > 1:
                data = b"".join(parts)
            if xxh3(data) != int(self._image_hashes[row]):
                raise self._damaged(f"the image in row {row} does not match its checksum")

    def read_extras(self, first: int, count: int) -> Extras:
        """The caller adds any masks, and images whose sizes vary."""
        assert self.extras is not None
        view = self.formats[0]
        try:
            return self.extras.read(
                self.read_bytes, first, count, None if view.varies else view.size
            )
        except ValueError as error:
            raise self._damaged(str(error)) from error

    def read_masks(self, first: int, into: Array) -> None:
        """As `read_images`, which is what verifies them."""
        assert self.extras is not None and self.extras.masks is not None
        masks = self.extras.masks
        self._read_rows(into, masks.offset + first * masks.entry_bytes, first, 1, False)

    def _read_rows(
        self, rows: Array, offset: int, first: int, pixel_values: int, is_buffered: bool
    ) -> None:
        parts = [rows]
        if self.formats[0].varies:
            parts = [self._used(slot, row, pixel_values) for row, slot in enumerate(rows, first)]
        for number, part in enumerate(parts):
            into, start = np.frombuffer(part, BYTE), offset + number * rows[0].nbytes
            if is_buffered or not self.direct or not self.direct.read(into, start):
                self.read_bytes(into, start)

    def _used(self, slot: Array, row: int, pixel_values: int) -> Array:
        if not self.extras or self.extras.sizes is None:
            return slot
        height, width = self.extras.sizes[row].tolist()
        return slot[: height * width * pixel_values]

    def _hash_parts(self, row: int, image: Array, target: Array | None = None) -> bytes:
        """The hashes of a sample's image, its mask, and its target or its draws and sizes."""
        extras, xxh3 = self.extras, import_xxh3()
        assert extras is not None
        mask: Any = b""
        if extras.masks:
            rows = np.empty((1, *extras.masks.shape), extras.masks.dtype)
            self.read_masks(row, rows)
            mask = self._used(rows[0], row, 1)
        columns = (*self.erasures, extras.sizes, extras.padded_sizes)
        tail = b"".join(column[row].tobytes() for column in columns if column is not None)
        used = self._used(image, row, self.formats[0].channels)
        return struct.pack("<3Q", xxh3(used), xxh3(mask), xxh3(tail if target is None else target))

    def _read_metadata(self, views: int, verify: bool) -> None:
        try:
            # Given an open file, HDF5 takes no lock, which Lustre and NFS may refuse.
            with _hdf5_lock, h5py.File(self._file, "r") as opened:
                file = opened.id
                self._check_identity(file)
                self.columns = {name: _read(self._dataset(file, name)) for name in COLUMNS}
                if _attribute(file, "format_version") >= EXTRAS_FORMAT_VERSION:
                    self.extras = SegmentExtras(opened, len(self.location.rows), verify)
                for suffix in ["", *(f"_{number}" for number in range(1, views))]:
                    self._add_view(file, f"images{suffix}")
                    self._add_erasures(file, f"erasures{suffix}", self.formats[-1])
                if verify:
                    self._verify_columns(file)
        except (OSError, KeyError, ValueError, RuntimeError) as error:
            if isinstance(error, OSError) and error.errno:
                raise  # an I/O error, which does not mean that the file is damaged
            raise self._damaged(str(error)) from error

    def _check_identity(self, file: h5py.h5f.FileID) -> None:
        check_format_version(self.location.path, _attribute(file, "format_version"))
        epoch, first = _attribute(file, "epoch"), _attribute(file, "first_position")
        if (epoch, first) != (self.location.epoch, self.location.rows.start):
            raise self._damaged(f"it holds epoch {epoch} from row {first}, against its name")

    def _dataset(self, file: h5py.h5f.FileID, name: str) -> h5py.h5d.DatasetID:
        dataset = h5py.h5d.open(file, name.encode())
        if dataset.shape[:1] != (len(self.location.rows),):
            raise self._damaged(f"{name} does not have {len(self.location.rows)} rows")
        return dataset

    def _add_view(self, file: h5py.h5f.FileID, name: str) -> None:
        images = self._dataset(file, name)
        offset = images.get_offset()
        if offset is None:
            raise self._damaged(f"{name} is not stored in one piece")
        dtype, layout, deferred = (
            bytes(_attribute(images, key)).decode() for key in ("dtype", "layout", "deferred")
        )
        channels = int(_attribute(images, "channels")) if len(images.shape) == 2 else 0
        is_array = h5py.h5a.exists(images, b"is_array")
        view = ViewFormat(
            images.shape[1:], images.dtype, dtype, layout, json.loads(deferred), channels, is_array
        )
        if view.varies:
            if not self.extras or channels < 1:
                raise self._damaged(f"{name} has the wrong shape")
            self.extras.check_sizes(view.shape[0] // channels)
        self._offsets.append(offset)
        self.formats.append(view)

    def _add_erasures(self, file: h5py.h5f.FileID, name: str, view: ViewFormat) -> None:
        shape = (len(self.location.rows), view.erasing_steps, ERASURE_FIELDS)
        draws = np.empty(shape, np.uint32)
        if view.erasing_steps:
            draws = _read(h5py.h5d.open(file, name.encode()))
        sizes = self.extras.sizes if self.extras else None
        limits = view.size[-2:] if sizes is None else sizes[:, None]
        # Checked even without `verify`: on a GPU, a box outside the image is a fatal error.
        if draws.shape != shape or not boxes_fit(draws.astype(np.int64), limits):
            raise self._damaged(f"{name} does not fit its images")
        self.erasures.append(draws)

    def _verify_columns(self, file: h5py.h5f.FileID) -> None:
        """The checksums cover `image_hashes` too, so each image can later be checked alone."""
        hashes = _read(self._dataset(file, "image_hashes"))
        words = np.stack([column.astype("<u8") for column in (hashes, *self.columns.values())], 1)
        xxh3, shard_rows = import_xxh3(), int(_attribute(file, "batch_size"))
        checksums = _read(h5py.h5d.open(file, b"checksums"))
        firsts = range(0, len(words), shard_rows)
        for shard, (first, checksum) in enumerate(zip(firsts, checksums.tolist(), strict=True)):
            if xxh3(words[first : first + shard_rows]) != checksum:
                raise self._damaged(f"shard {shard} does not match its checksum")
        self._image_hashes = hashes

    def _damaged(self, reason: str) -> DamagedOutputError:
        return _damaged(self.location.path, reason)


def _read(dataset: h5py.h5d.DatasetID) -> Array:
    values: Array = np.empty(dataset.shape, dataset.dtype)
    dataset.read(h5py.h5s.ALL, h5py.h5s.ALL, values)
    return values


def _attribute(owner: h5py.h5f.FileID | h5py.h5d.DatasetID, name: str) -> Any:
    attribute = h5py.h5a.open(owner, name.encode())
    value = np.empty(attribute.shape, attribute.dtype)
    attribute.read(value)
    return value[()]


def _damaged(path: Path, reason: str) -> DamagedOutputError:
    return DamagedOutputError(f"{path} is damaged: {reason}; remove it and run the job again")

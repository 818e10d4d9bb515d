"""Completes a batch with its fields and targets, and pads images whose sizes vary.

The staged and the in-process loader both end here, so their batches are equal.
"""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from .batch import Array
from .buffers import GrowingPool
from .conversion import Conversion
from .delivery import Delivery, HostBatch
from .extras import Extras
from .normalize import FLOAT32
from .objects import Objects
from .padding import fill_padding, image_shape, pad_images, used_part
from .segment import ViewFormat
from .threads import ThreadPool

__all__ = ["Assembler", "Extras"]


class Assembler:
    """Used by the reading thread only. At most `batches` of its batches are alive at once."""

    def __init__(self, delivery: Delivery[Any], threads: ThreadPool, batches: int) -> None:
        self._delivery, self._threads = delivery, threads
        self._pools = {name: GrowingPool(batches) for name in ("images", "masks", "instance_masks")}
        self._view: ViewFormat | None = None
        self._conversion: Conversion | None = None

    def close(self) -> None:
        for pool in self._pools.values():
            pool.clear()

    def finish(self, host: HostBatch, extras: Extras) -> None:
        """Copies what it keeps of `extras`."""
        batch, view = host.batch, host.formats[0]
        batch.fields = {
            name: values if isinstance(values, list) else self._copy(values)
            for name, values in extras.fields.items()
        }
        size: tuple[int, ...]
        if extras.sizes is not None:
            batch.sizes = self._copy(extras.sizes, np.int64)
            sizes = batch.sizes.tolist()
            padded = batch.sizes if extras.padded_sizes is None else extras.padded_sizes
            size = int(padded[:, 0].max()), int(padded[:, 1].max())
            self._pad_images(host, extras, sizes, size)
        else:
            size = view.size
            sizes = [size] * len(batch)
        if extras.masks is not None:
            batch.masks = self._pad_masks(extras.masks, extras.mask_fill, sizes, size)
        if extras.objects is not None:
            host.objects = self._copy_objects(extras.objects, size)
            host.object_offsets = extras.objects.offsets.tolist()

    def _pad_images(
        self, host: HostBatch, extras: Extras, sizes: list[Any], size: tuple[int, ...]
    ) -> None:
        view, draws = host.formats[0], extras.draws
        assert extras.images is not None and draws is not None
        if view != self._view:
            self._view, self._conversion = view, self._delivery.conversion(view)
        conversion, shape = self._conversion, functools.partial(image_shape, view.layout)
        images = [
            used_part(slot, shape(view.channels, *own))
            for slot, own in zip(extras.images, sizes, strict=True)
        ]
        dtype = FLOAT32 if conversion else view.storage
        padded = self._allocate("images", (len(images), *shape(view.channels, *size)), dtype)

        def pad(rows: range) -> None:
            part = slice(rows.start, rows.stop)
            pad_images(images[part], view.layout, conversion, draws[part], padded[part])

        self._threads.share(pad, len(images), padded.nbytes)
        host.batch.views = (padded,)
        host.batch.erasures = (draws.astype(np.int64),) if draws.size and not conversion else ()

    def _pad_masks(
        self, slots: Sequence[Array], fill: int, sizes: list[Any], size: tuple[int, ...]
    ) -> Array:
        # A GPU gets a quarter of the bytes, and widens them itself.
        widens = self._delivery.is_on_cpu and not self._delivery.raw
        masks = self._allocate("masks", (len(sizes), *size), np.int64 if widens else np.uint16)

        def pad(rows: range) -> None:
            for row in rows:
                if tuple(sizes[row]) == size:
                    masks[row] = used_part(slots[row], size)
                    continue
                height, width = sizes[row]
                masks[row, :height, :width] = used_part(slots[row], (height, width))
                fill_padding(masks[row], height, width, fill)

        self._threads.share(pad, len(sizes), masks.nbytes)
        return masks

    def _copy_objects(self, objects: Objects, size: tuple[int, ...]) -> dict[str, Array]:
        arrays = {"boxes": self._copy(objects.boxes), "box_labels": self._copy(objects.labels)}
        if objects.keypoints is not None:
            arrays["keypoints"] = self._copy(objects.keypoints)
        if objects.crowds is not None:
            arrays["crowds"] = self._copy(objects.crowds, np.bool_)
        if objects.mask_rects is not None:
            masks = self._allocate("instance_masks", (len(objects.boxes), *size), np.uint8)
            arrays["instance_masks"] = masks
            expand = functools.partial(objects.expand_masks, into=masks)
            self._threads.share(expand, len(objects.offsets) - 1, masks.nbytes)
        return arrays

    def _allocate(self, pool: str, shape: tuple[int, ...], kind: Any) -> Array:
        allocate = (
            self._pools[pool].allocate if self._delivery.is_on_cpu else self._delivery.allocate
        )
        return allocate(shape, np.dtype(kind))

    def _copy(self, values: Array, kind: Any = None) -> Array:
        allocate = np.empty if self._delivery.is_on_cpu else self._delivery.allocate
        copy: Array = allocate(values.shape, np.dtype(kind or values.dtype))
        copy[...] = values
        return copy

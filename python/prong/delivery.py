"""What differs between array libraries and devices: a batch's memory, and its conversion."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from .batch import Array, ArrayT, Batch
from .conversion import Conversion
from .extras import Extras
from .segment import MappedRows, Segment, ViewFormat


@dataclass
class HostBatch:
    batch: Batch[Array]
    formats: list[ViewFormat]
    mapped: dict[int, MappedRows]
    """The views, by number, that are mapped and not copied."""
    order: str | None = None
    """The order of its epoch's rows."""
    read_method: str | None = None
    objects: dict[str, Array] = field(default_factory=dict)
    """The batch's lists of objects, each as one array, which takes one copy to a device."""
    object_offsets: list[int] = field(default_factory=list)
    extras: list[Extras] = field(default_factory=list)
    """Those of each run of rows, while a staged batch is filled."""

    def choose_target(self, has_labels: bool) -> None:
        batch = self.batch
        if self.formats[-1].is_array and len(self.formats) > 1:
            batch.target_name = "views"
        elif not has_labels and batch.masks is not None:
            batch.target_name = "masks"
        elif not has_labels and "label" in batch.fields:
            batch.target_name = "fields"

    def send_extras(self, send: Callable[[Array], Any]) -> dict[str, Any]:
        """The batch's fields, sizes and objects, with `send` applied to their arrays."""
        batch, edges = self.batch, list(itertools.pairwise(self.object_offsets))
        members: dict[str, Any] = {
            "sizes": None if batch.sizes is None else send(batch.sizes),
            "fields": {
                name: values if isinstance(values, list) else send(values)
                for name, values in batch.fields.items()
            },
        }
        for name, array in self.objects.items():
            sent = send(array)
            members[name] = [sent[first:end] for first, end in edges]
        return members


class GpuStorage(Protocol):
    """Reads segments into an array library's memory on a GPU. Each call ends its own work."""

    name: str

    def allocate(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Any: ...

    def read(self, segment: Segment, offset: int, into: Any) -> None:
        """The segment must be open for direct reads. Raises Unavailable."""

    def copy(self, stored: Array, into: Any) -> None: ...

    def equals(self, stored: Array, images: Any) -> bool: ...

    def reorder(self, images: Any, order: Array) -> None:
        """Does `images[:] = images[order]`."""

    def disable(self, reason: str) -> None:
        """No later reader of this process will get a GpuStorage."""

    def close(self) -> None: ...


class GpuMemory(Protocol):
    """Lets the engine, or a drive, write into an array library's memory on a GPU."""

    index: int
    stream: int
    accelerators: tuple[str, ...]
    """The values of a job's `accelerator` under which the engine can reach this memory."""

    def allocate(self, rows: int, size: int) -> tuple[Any, int]:
        """Rows of `size` bytes, and their address."""

    def images(self, samples: Any, within: slice, view: ViewFormat) -> Any:
        """These bytes of each row, as a view's images."""

    def open_storage(self) -> GpuStorage:
        """Raises Unavailable."""


class Delivery(Protocol[ArrayT]):
    """Turns stored rows into one array library's batch.

    It must not refer to its loader, which the reading thread would then keep alive.
    """

    @property
    def is_on_cpu(self) -> bool:
        """Whether the trainer gets the very memory that the reading thread fills."""

    @property
    def raw(self) -> bool:
        """Whether the deferred steps are left to the trainer."""

    def gpu_memory(self) -> GpuMemory | None:
        """Called in the trainer's thread."""

    def sample(self, image: Array) -> ArrayT:
        """One image as this library has it, in the same memory."""

    def allocate(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
        """Memory for a batch that is not `is_on_cpu`. Called in the reading thread."""

    def conversion(self, view: ViewFormat) -> Conversion | None:
        """What to do to a view while it is read. Called in the reading thread."""

    def deliver(self, host: HostBatch) -> Batch[ArrayT]:
        """Called in the trainer's thread."""

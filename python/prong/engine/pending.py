"""A batch that is being made: its memory, and the requests that fill it."""

import threading
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..batch import Array
from ..buffers import BufferPool
from ..delivery import Delivery, GpuMemory
from ..erasing import ERASURE_FIELDS
from ..extras import Extras
from ..log import log
from ..objects import Objects
from ..segment import ViewFormat
from .engine import Destination, Engine, RefusedError, Request
from .library import METADATA, Parts

BYTE = np.dtype(np.uint8)


class Run(NamedTuple):
    """Consecutive rows of a batch."""

    engine: Engine
    positions: range
    ids: Array | None = None
    """None for the job's own order."""


class Memory:
    """Allocates batches for one thread, where a delivery wants them."""

    def __init__(self, delivery: Delivery[Any], gpu: GpuMemory | None, batches: int) -> None:
        self.gpu, self.pool = gpu, BufferPool(batches)
        self.allocate = self.pool.allocate if delivery.is_on_cpu else delivery.allocate


class PendingBatch:
    """The engines of all runs must make samples of one layout."""

    def __init__(self, epoch: int, runs: Sequence[Run], memory: Memory) -> None:
        self.layout = layout = runs[0].engine.layout(epoch)
        self._memory = memory
        self._rows = rows = sum(len(run.positions) for run in runs)
        self.metadata = np.empty(rows, METADATA)
        self._requests: list[tuple[Engine, Request]] = []
        self._objects: list[Objects] = []
        # The draws of erasing that is left to the reader are needed on the host.
        erases = any(view.format.erasing_steps for view in layout.views)
        engines = {run.engine for run in runs}
        if memory.gpu and not erases and all(engine.has_gpu(epoch) for engine in engines):
            try:
                self._submit(epoch, runs, memory.gpu)
                return
            except RefusedError as error:
                # As when PyTorch has another HIP runtime than the back end.
                log.warning("prong: batches will go through host memory, as %s", error)
                self.cancel()
                memory.gpu = None
        self._submit(epoch, runs, None)

    def _submit(self, epoch: int, runs: Sequence[Run], gpu: GpuMemory | None) -> None:
        layout, rows, self._gpu = self.layout, self._rows, gpu
        self._samples: Any = None
        self._views: list[Array] = []
        self._masks: Array | None = None
        first, address = layout.views[0].format, 0
        if gpu:
            self._samples, address = gpu.allocate(rows, layout.size)
        elif first.is_array or layout.is_one_array:
            self._views = [self._allocate_view(view.format) for view in layout.views]
            address = self._views[0].ctypes.data
            if layout.mask:
                self._masks = self._memory.pool.allocate((rows, *first.size), np.dtype(np.uint16))
        else:
            self._samples = self._memory.pool.allocate((rows, layout.size), BYTE)
            address = self._samples.ctypes.data
        row, owner = 0, (self._samples, self._views, self._masks)
        for engine, positions, ids in runs:
            parts = self._parts(row) if first.is_array and not gpu else None
            to = Destination(owner, address + row * layout.size, gpu.stream if gpu else None, parts)
            request = engine.submit(epoch, positions, ids, to, self.metadata[row:])
            self._requests.append((engine, request))
            row += len(positions)

    def _allocate_view(self, view: ViewFormat) -> Array:
        return self._memory.allocate((self._rows, *view.shape), view.storage)

    def _parts(self, row: int) -> Any:
        """The engine puts each part of an array where the trainer gets it."""
        masks = None if self._masks is None else self._masks[row:].ctypes.data
        return Parts(tuple(view[row:].ctypes.data for view in self._views), masks)

    def wait(self, stop: threading.Event | None = None) -> bool:
        """Returns false if `stop` is set first."""
        while self._requests:
            if stop and stop.is_set():
                return False
            engine, request = self._requests[-1]
            if engine.wait(request):
                self._requests.pop()
                if request.objects:
                    self._objects.insert(0, request.objects)
        return True

    def cancel(self) -> None:
        while self._requests:
            engine, request = self._requests.pop()
            engine.cancel(request)

    def images(self, number: int) -> Any:
        """A view, as it is stored: an array, or a tensor that is on the GPU."""
        view = self.layout.views[number]
        if self._gpu:
            return self._gpu.images(self._samples, view.images, view.format)
        if self._views:
            return self._views[number]
        images = self._allocate_view(view.format)
        images.reshape(self._rows, -1).view(BYTE)[:] = self._samples[:, view.images]
        return images

    def erasures(self, number: int) -> Array:
        view = self.layout.views[number]
        shape = (self._rows, view.format.erasing_steps, ERASURE_FIELDS)
        if not view.format.erasing_steps:
            return np.empty(shape, np.int64)
        draws: Array = self._samples[:, view.erasures].copy().view(np.uint32)
        return draws.reshape(shape).astype(np.int64)

    def extras(self) -> Extras:
        """All but the fields. Images and masks stay where the engine has put them."""
        layout, extras = self.layout, Extras(mask_fill=self.layout.mask_fill)
        if self._objects:
            extras.objects = Objects.join(self._objects)
        if self._masks is not None:
            extras.masks = self._masks
        elif layout.mask:
            extras.masks = self._samples[:, layout.mask].view(np.uint16)
        if layout.sizes:
            sizes = self._samples[:, layout.sizes].copy().view(np.uint32)
            extras.sizes = sizes[:, :2]
            extras.padded_sizes = sizes[:, 2:] if sizes.shape[1] > 2 else None
            view = layout.views[0]
            extras.images = self._samples[:, view.images].view(view.format.storage)
            extras.draws = self.erasures(0)
        return extras

"""Makes one rank's rows of each global step, a few steps ahead."""

import functools
import itertools
import math
import threading
from collections import deque
from typing import Any

import numpy as np

from ..assembly import Assembler
from ..batch import COLUMNS, Array, Batch
from ..builder import TRAINER_BATCHES
from ..conversion import Conversion
from ..delivery import Delivery, GpuMemory, HostBatch
from ..errors import ProngError
from ..normalize import FLOAT32
from ..segment import ViewFormat
from ..source import Stopped, Stream
from ..steps import GlobalStep, GlobalSteps, Place
from ..threads import ThreadPool
from .engine import Engine
from .pending import Memory, PendingBatch, Run


class EngineReader:
    def __init__(
        self,
        engine: Engine,
        stream: Stream,
        global_steps: GlobalSteps,
        place: Place,
        *,
        delivery: Delivery[Any],
        gpu: GpuMemory | None,
        prefetch: int,
        threads: int,
    ) -> None:
        self.stop = threading.Event()
        self._engine, self._stream, self._global_steps = engine, stream, global_steps
        self._delivery, self._threads = delivery, ThreadPool(threads)
        self._next = global_steps.starting_at(place)
        self._pending: deque[tuple[GlobalStep, PendingBatch]] = deque()
        # Enough to give each worker a sample, and one more so that none waits for this thread.
        self._in_flight = 1 + math.ceil(engine.info.threads / engine.info.batch_size)
        # Each view may need an array as stored, and another once it is converted.
        arrays = 1 + 2 * engine.info.view_count
        batches = self._in_flight + prefetch + TRAINER_BATCHES
        self._memory = Memory(delivery, gpu, arrays * batches)
        self._assembler = Assembler(delivery, self._threads, prefetch + TRAINER_BATCHES)
        self._formats: list[ViewFormat] = []
        self._conversions: list[Conversion | None] = []

    @property
    def has_more(self) -> bool:
        return bool(self._pending) or self._stream.has_epoch(self._next.epoch)

    def read(self) -> HostBatch:
        while len(self._pending) < self._in_flight and self._stream.has_epoch(self._next.epoch):
            try:
                self._submit()
            except ProngError:
                # The workers have failed, but an earlier batch may be whole.
                if not self._pending:
                    raise
                break
        global_step, pending = self._pending[0]
        if not pending.wait(self.stop):
            raise Stopped
        self._pending.popleft()
        return self._finish(global_step, pending)

    def keep_alive(self) -> None:
        pass

    def close(self) -> None:
        while self._pending:
            self._pending.pop()[1].cancel()
        self._threads.close()
        self._memory.pool.clear()
        self._assembler.close()

    def _submit(self) -> None:
        step = self._next
        runs = [Run(self._engine, rows) for rows in step.source_ranges()]
        epoch = 0 if self._stream.repeatable else step.epoch
        self._pending.append((step, PendingBatch(epoch, runs, self._memory)))
        self._next = self._global_steps.starting_at(step.end)

    def _finish(self, global_step: GlobalStep, pending: PendingBatch) -> HostBatch:
        formats = [view.format for view in pending.layout.views]
        views, erasures = ((), ()) if formats[0].varies else self._views(pending, formats)
        columns: dict[str, Any] = {}
        for name in COLUMNS:
            dtype = np.dtype(np.bool_ if name == "valid" else np.int64)
            columns[name] = self._memory.allocate(pending.metadata.shape, dtype)
            columns[name][:] = pending.metadata[name]
        columns["valid"][global_step.unpadded_count :] = False
        batch = Batch(
            views=views,
            **columns,
            layout=formats[0].layout,
            epoch=global_step.epoch,
            first_row=global_step.rank_rows.start,
            erasures=erasures,
            repeats=self._stream.order["repeats"],
            padding=global_step.padding,
        )
        host, extras = HostBatch(batch, formats, {}), pending.extras()
        extras.fields = self._engine.fields(pending.metadata["ids"])
        self._assembler.finish(host, extras)
        return host

    def _views(
        self, pending: PendingBatch, formats: list[ViewFormat]
    ) -> tuple[tuple[Any, ...], tuple[Array, ...]]:
        """Images of one size, and any erasing that is left to the trainer."""
        if formats != self._formats:
            self._formats = formats
            self._conversions = [self._delivery.conversion(view) for view in formats]
        views = [pending.images(number) for number in range(len(formats))]
        erasures = tuple(pending.erasures(number) for number in range(len(formats)))
        for number, conversion in enumerate(self._conversions):
            if conversion:
                views[number] = self._convert(conversion, views[number], erasures[number])
        leaves_erasing = any(draws.size for draws in erasures) and not any(self._conversions)
        return tuple(views), erasures if leaves_erasing else ()

    def _convert(self, conversion: Conversion, stored: Array, draws: Array) -> Array:
        converted = self._memory.allocate(stored.shape, FLOAT32)

        def convert(rows: slice) -> None:
            conversion.convert(
                stored[rows], draws[rows], converted[rows], conversion.make_scratch()
            )

        parts = min(self._threads.size, len(stored))
        edges = itertools.pairwise(len(stored) * part // parts for part in range(parts + 1))
        self._threads.run([functools.partial(convert, slice(*edge)) for edge in edges])
        return converted

"""Fills batches from rows of segments: where the images go, and which thread puts them there."""

import functools
from dataclasses import dataclass, replace

import numpy as np

from .assembly import Assembler
from .batch import COLUMNS, Array, ArrayT, Batch
from .buffers import CACHE_LINE_BYTES, BufferPool
from .conversion import Conversion
from .delivery import Delivery, HostBatch
from .direct_file import ALIGNMENT, REQUEST_BYTES
from .erasing import ERASURE_FIELDS
from .errors import DamagedOutputError
from .extras import Extras
from .normalize import FLOAT32
from .read_methods import Direct, ReadMethods
from .segment import MappedRows, Segment, ViewFormat
from .steps import GlobalStep
from .threads import ThreadPool

# Stored bytes that are read at a time, so that the next step finds them in a cache. Converting
# takes several images, to use each channel's table for longer.
VERIFY_CHUNK_BYTES, CONVERT_CHUNK_BYTES = 192 << 10, 1280 << 10
# Besides those that are read ahead: the trainer's batch, the one before it, and one to spare.
TRAINER_BATCHES = 3


@dataclass(frozen=True)
class ReadOptions:
    verify: bool
    copy: bool
    threads: int
    prefetch: int
    direct: Direct


class BatchBuilder:
    """Used by the reading thread only."""

    def __init__(
        self,
        delivery: Delivery[ArrayT],
        options: ReadOptions,
        methods: ReadMethods,
        views: int,
        repeats: int,
    ) -> None:
        self._delivery, self._options, self._repeats = delivery, options, repeats
        self._methods = methods
        alignment = ALIGNMENT if options.direct else CACHE_LINE_BYTES
        self._buffers = BufferPool(views * (options.prefetch + TRAINER_BATCHES), alignment)
        self._threads = ThreadPool(options.threads)
        self._assembler = Assembler(delivery, self._threads, options.prefetch + TRAINER_BATCHES)
        # For images and masks as they are stored, from two segments.
        self._slots = BufferPool(4, alignment)
        self._formats: list[ViewFormat] = []
        self._conversions: list[Conversion | None] = []

    def close(self) -> None:
        self._threads.close()
        self._buffers.clear()
        self._slots.clear()
        self._assembler.close()

    @property
    def _fixed_formats(self) -> list[ViewFormat]:
        """A view whose sizes vary gets its memory only in `finish`, when all sizes are known."""
        return [view for view in self._formats if not view.varies]

    def begin(self, global_step: GlobalStep, segment: Segment) -> HostBatch:
        """A batch for `fill`, which will be given rows of this segment first."""
        if segment.formats != self._formats:
            self._formats = segment.formats
            self._conversions = list(map(self._delivery.conversion, self._fixed_formats))
        size, on_cpu = len(global_step.rank_rows), self._delivery.is_on_cpu
        allocate = self._buffers.allocate if on_cpu else self._delivery.allocate
        if self._methods.gpu and self._methods.uses_gpu:
            allocate = self._methods.gpu.allocate
        mapped, views = self._map_views(global_step, segment), []
        for number, view in enumerate(self._fixed_formats):
            dtype = FLOAT32 if self._conversions[number] else view.storage
            rows = mapped.get(number)
            views.append(rows.images if rows else allocate((size, *view.shape), dtype))

        def column(dtype: type) -> Array:
            return (np.empty if on_cpu else self._delivery.allocate)((size,), np.dtype(dtype))

        batch = Batch(
            views=tuple(views),
            labels=column(np.int64),
            ids=column(np.int64),
            positions=column(np.int64),
            valid=column(np.bool_),
            layout=self._formats[0].layout,
            epoch=global_step.epoch,
            first_row=global_step.rank_rows.start,
            repeats=self._repeats,
            padding=global_step.padding,
        )
        counts = [view.erasing_steps for view in self._fixed_formats]
        # A conversion does the erasing too.
        if any(counts) and not any(self._conversions):
            batch.erasures = tuple(np.empty((size, k, ERASURE_FIELDS), np.int64) for k in counts)
        return HostBatch(batch, self._formats, mapped)

    def fill(self, host: HostBatch, at: int, segment: Segment, rows: range) -> None:
        """Puts these rows of the epoch into the batch, from its row `at`."""
        if _without_capacity(segment.formats) != _without_capacity(host.formats):
            raise DamagedOutputError(
                f"the images of {segment.location.path} differ in shape or type from those of the "
                "segment before it; remove the one that is another job's, and run the job again"
            )
        first, count = rows.start - segment.location.rows.start, len(rows)
        for number, draws in enumerate(host.batch.erasures):
            draws[at : at + count] = segment.erasures[number][first : first + count]
        for name, column in segment.columns.items():
            getattr(host.batch, name)[at : at + count] = column[first : first + count]
        if host.batch.views:
            self._fill_views(host, at, segment, first, count)
        # Last, since rows are filled again if their segment turns out to be gone.
        if segment.extras:
            host.extras.append(self._read_extras(segment, first, count))

    def finish(self, host: HostBatch) -> None:
        if host.extras:
            self._assembler.finish(host, Extras.join(host.extras))
            host.extras = []

    def _read_extras(self, segment: Segment, first: int, count: int) -> Extras:
        extras, view = segment.read_extras(first, count), segment.formats[0]
        if segment.extras and (masks := segment.extras.masks):
            extras.masks = self._slots.allocate((count, *masks.shape), masks.dtype)
        if view.varies:
            extras.images = self._slots.allocate((count, *view.shape), view.storage)
            extras.draws = segment.erasures[0][first : first + count]

        def read(rows: range) -> None:
            if extras.masks is not None:
                segment.read_masks(first + rows.start, extras.masks[rows.start : rows.stop])
            if extras.images is not None:
                segment.read_images(first + rows.start, {0: extras.images[rows.start : rows.stop]})

        size = sum(slots.nbytes for slots in (extras.masks, extras.images) if slots is not None)
        self._threads.share(read, count, size)
        return extras

    def _fill_views(
        self, host: HostBatch, at: int, segment: Segment, first: int, count: int
    ) -> None:
        if not isinstance(host.batch.images, np.ndarray):
            views = [view[at : at + count] for view in host.batch.views]
            self._methods.read_into_gpu(segment, first, views)
            return
        if len(host.mapped) == len(host.formats) and not self._options.verify:
            return
        size = sum(view[0].nbytes for view in host.batch.views) * count
        fill = functools.partial(self._fill_images, host, segment)
        self._threads.share(
            lambda rows: fill(at + rows.start, first + rows.start, len(rows)), count, size
        )

    def reorder(self, host: HostBatch, order: Array) -> None:
        """Makes each row a copy of the row that `order` names."""
        batch = host.batch
        for array in (*batch.views, *batch.erasures, *(getattr(batch, name) for name in COLUMNS)):
            if self._methods.gpu and not isinstance(array, np.ndarray):
                self._methods.gpu.reorder(array, order)
            else:
                array[:] = array[order]
        if host.extras:
            extras = Extras.join(host.extras)
            host.extras = [extras.row(row) for row in order.tolist()]

    def _map_views(self, global_step: GlobalStep, segment: Segment) -> dict[int, MappedRows]:
        rows, held = global_step.rank_rows, segment.location.rows
        is_one_piece = global_step.unpadded_count == len(rows) and rows.stop <= held.stop
        # A mapping is the page cache.
        must_copy = self._options.copy or self._methods.is_direct or not self._delivery.is_on_cpu
        if must_copy or not is_one_piece:
            return {}
        return {
            number: mapped
            for number, conversion in enumerate(self._conversions)
            if not conversion
            and (mapped := segment.map_images(number, rows.start - held.start, len(rows)))
        }

    def _fill_images(
        self, host: HostBatch, segment: Segment, at: int, first: int, count: int
    ) -> None:
        """One thread's rows. `first` counts within the segment."""
        verify, chunk = self._options.verify, count
        if verify or any(self._conversions):
            row_bytes = sum(view.row_bytes for view in host.formats)
            limit = CONVERT_CHUNK_BYTES if any(self._conversions) else VERIFY_CHUNK_BYTES
            chunk = min(count, max(1, (REQUEST_BYTES if segment.direct else limit) // row_bytes))
        targets = [view[at : at + count] for view in host.batch.views]
        # Mapped rows are verified by reading them, which cannot raise SIGBUS.
        staging = {
            number: np.empty((chunk, *view.shape), view.storage)
            for number, view in enumerate(host.formats)
            if self._conversions[number] or (verify and number in host.mapped)
        }
        conversions = [
            (number, conversion, conversion.make_scratch())
            for number, conversion in enumerate(self._conversions)
            if conversion
        ]
        for start in range(0, count, chunk):
            stop = min(start + chunk, count)
            stored = {
                number: staging[number][: stop - start] if number in staging else target[start:stop]
                for number, target in enumerate(targets)
                if verify or number not in host.mapped
            }
            segment.read_images(first + start, stored)
            for number, conversion, scratch in conversions:
                draws = segment.erasures[number][first + start : first + stop]
                conversion.convert(stored[number], draws, targets[number][start:stop], scratch)


def _without_capacity(formats: list[ViewFormat]) -> list[ViewFormat]:
    """Slots may grow when a job resumes, as after a large image has been repaired."""
    return [replace(view, shape=(0,)) if view.varies else view for view in formats]

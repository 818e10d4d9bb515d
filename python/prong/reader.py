"""Copies one rank's rows of each step out of the segments, and keeps its cursor true."""

import threading

import numpy as np

from .batch import Array, ArrayT, Batch
from .cursor import Consumer, Cursor
from .delivery import Delivery, HostBatch
from .erasing import DRAW_WORDS
from .errors import DamagedOutputError, ProngError, is_missing
from .manifest import Manifest, SegmentPlace
from .pace import Pace
from .segment import COLUMNS, Segment, ViewFormat
from .steps import Step, Steps
from .waiting import Wait


class Stopped(Exception):
    """Ends a wait that nobody is interested in any more."""


class Reader:
    """Reads on from one step, across epochs. It belongs to one thread, which `stop` interrupts."""

    def __init__(
        self,
        manifest: Manifest,
        steps: Steps,
        first: Step,
        *,
        consumer: Consumer | None,
        delivery: Delivery[ArrayT],
        pace: Pace,
        timeout: float | None,
        verify: bool,
    ) -> None:
        self.stop = threading.Event()
        self._manifest, self._steps, self._step = manifest, steps, first
        self._consumer, self._delivery, self._pace = consumer, delivery, pace
        self._timeout, self._verify = timeout, verify
        start = manifest.stream_position(first.epoch, first.rows.start)
        self._cursor = Cursor(consumer, steps, start, pace)
        self._place: SegmentPlace | None = None
        self._segment: Segment | None = None
        self._move_to(first.first_source)

    @property
    def has_more(self) -> bool:
        return self._manifest.has_epoch(self._step.epoch)

    def read(self) -> HostBatch:
        step = self._step
        if step.real_rows == len(step.share):
            host = self._read_rows(step.share)
        else:
            host = self._read_padded(step)
        self._step = self._steps.starting_at(step.end)
        if not self.has_more:
            self._manifest = self._manifest.read_again()
        self._move_to(self._step.first_source)
        self._delivery.prepare(host)
        return host

    def close(self) -> None:
        if self._segment:
            self._segment.close()
        self._segment = None

    def _read_padded(self, step: Step) -> HostBatch:
        # The cursor only moves forward, so the rows are read in order and repeated from memory.
        rows, order = np.unique(step.sources(), return_inverse=True)
        runs = np.split(rows, np.flatnonzero(np.diff(rows) > 1) + 1)
        host = self._read_rows(*(range(int(run[0]), int(run[-1]) + 1) for run in runs))
        batch = host.batch
        for array in (*batch.views, *batch.erasures, *(getattr(batch, name) for name in COLUMNS)):
            array[:] = array[order]
        batch.valid[step.real_rows :] = False
        return host

    def _read_rows(self, *runs: range) -> HostBatch:
        """Puts the runs at the head of a new batch."""
        host, filled = None, 0
        for run in runs:
            rest = run
            while rest:
                self._move_to(rest.start)
                segment = self._segment or self._open_segment()
                host = host or self._allocate(segment.formats)
                count = min(rest.stop, segment.place.rows.stop) - rest.start
                try:
                    _copy_rows(segment, rest[:count], host, filled)
                except OSError as error:
                    if not is_missing(error):
                        raise OSError(error.errno, error.strerror, segment.place.path) from error
                    # The runtime deleted it just before it saw our cursor, and will make it again.
                    self.close()
                    continue
                rest, filled = rest[count:], filled + count
        assert host is not None
        return host

    def _allocate(self, formats: list[ViewFormat]) -> HostBatch:
        step, allocate = self._step, self._delivery.allocate
        size = len(step.share)

        def column(dtype: type) -> Array:
            return allocate((size,), np.dtype(dtype))

        batch = Batch(
            views=tuple(allocate((size, *view.shape), view.storage) for view in formats),
            labels=column(np.int64),
            ids=column(np.int64),
            positions=column(np.int64),
            valid=column(np.bool_),
            layout=formats[0].layout,
            epoch=step.epoch,
            first_row=step.share.start,
            repeats=self._manifest.order["repeats"],
        )
        counts = [view.erasing_steps for view in formats]
        if any(counts):
            batch.erasures = tuple(np.empty((size, k, DRAW_WORDS), np.int64) for k in counts)
        return HostBatch(batch, formats)

    def _move_to(self, row: int) -> None:
        """Makes this row of the current step the first that is still needed."""
        if self.stop.is_set():
            raise Stopped
        manifest, step = self._manifest, self._step
        self._cursor.move(
            manifest.stream_position(step.epoch, row), manifest.stream_position(*step.end)
        )
        place = manifest.locate(step.epoch, row)
        if place == self._place:
            self._cursor.write_if_due()
            return
        # First, since a deleted file keeps its disk space for as long as it is open.
        self.close()
        self._place = place
        self._cursor.write()

    def _open_segment(self) -> Segment:
        assert self._place is not None
        self._segment = self._try_to_open(self._place) or self._wait_for(self._place)
        return self._segment

    def _try_to_open(self, place: SegmentPlace) -> Segment | None:
        try:
            if not place.path.exists():
                return None
            self._manifest = self._manifest.read_again()
            return Segment(place, self._manifest.views, self._verify)
        except OSError as error:
            if not is_missing(error):
                raise
            return None

    def _wait_for(self, place: SegmentPlace) -> Segment:
        wait = Wait(self._manifest.folder, place.path, self._timeout)
        self._pace.set_lacks_segment(True)
        try:
            self._cursor.write()
            while not self.stop.wait(wait.nap()):
                verdict = wait.verdict(self._pace.blocked_since) or self._refusal(place)
                if segment := self._try_to_open(place):
                    return segment
                if verdict:
                    raise verdict
                self._cursor.write_if_due()
            raise Stopped
        finally:
            self._pace.set_lacks_segment(False)

    def _refusal(self, place: SegmentPlace) -> ProngError | None:
        """A live runtime makes nothing for a consumer that it has been told to forget."""
        if self._pace.blocked_since is None or not (self._consumer and self._consumer.is_released):
            return None
        return ProngError(
            f"{place.path} is missing, and consumer {self._consumer.name} has been released; "
            "iterate over the Loader again to rejoin"
        )


def _copy_rows(segment: Segment, rows: range, host: HostBatch, at: int) -> None:
    if segment.formats != host.formats:
        raise DamagedOutputError(
            f"the images of {segment.place.path} differ in shape or type from those of the segment "
            "before it; remove the one that is another job's, and run the job again"
        )
    first, count = rows.start - segment.place.rows.start, len(rows)
    segment.read_images(first, [view[at : at + count] for view in host.batch.views])
    for number, draws in enumerate(host.batch.erasures):
        draws[at : at + count] = segment.erasures[number][first : first + count]
    for name, column in segment.columns.items():
        getattr(host.batch, name)[at : at + count] = column[first : first + count]

"""Finds one rank's rows of each global step in the segments, and updates its cursor."""

import threading
import time

import numpy as np

from .batch import ArrayT
from .builder import BatchBuilder, ReadOptions
from .cursor import Consumer, Cursor
from .delivery import Delivery, HostBatch
from .epoch_order import check_order, read_order
from .errors import ProngError, is_missing
from .manifest import Manifest, SegmentLocation
from .processes import Process
from .read_methods import ReadMethods
from .segment import Segment
from .source import Stopped
from .steps import GlobalStep, GlobalSteps, Place
from .throughput import ThroughputMeter
from .waiting import FileWait

# A runtime that is run again may change the epochs, the window and the consumers.
RELOAD_SECONDS = 1.0


class Reader:
    """The `BatchReader` of a staged output."""

    def __init__(
        self,
        manifest: Manifest,
        global_steps: GlobalSteps,
        place: Place,
        *,
        consumer: Consumer | None,
        process: Process,
        delivery: Delivery[ArrayT],
        meter: ThroughputMeter,
        timeout: float | None,
        options: ReadOptions,
    ) -> None:
        self.stop = threading.Event()
        first = global_steps.starting_at(place)
        self._manifest, self._global_steps, self._global_step = manifest, global_steps, first
        self._read_up_to, self._meter = place, meter
        self._timeout = timeout
        self._methods = ReadMethods(manifest.folder, options.direct, options.verify, delivery)
        self._builder = BatchBuilder(
            delivery, options, self._methods, manifest.views, manifest.order["repeats"]
        )
        start = manifest.stream_position(first.epoch, first.rows.start)
        self._cursor = Cursor(process, global_steps, start, meter, self.stop)
        self._cursor.join(consumer)
        self._location: SegmentLocation | None = None
        self._segment: Segment | None = None
        self._segment_order: str | None = None
        self._move_to(first.first_source_row)

    @property
    def has_more(self) -> bool:
        return self._manifest.has_epoch(self._global_step.epoch)

    def read(self) -> HostBatch:
        global_step = self._global_step
        if global_step.unpadded_count == len(global_step.rank_rows):
            host = self._read_rows(global_step.rank_rows)
        else:
            host = self._read_padded(global_step)
        self._builder.finish(host)
        host.order, host.read_method = self._segment_order, self._methods.end_batch()
        self._read_up_to = global_step.end._replace(order=host.order)
        self._global_step = self._global_steps.starting_at(global_step.end)
        if not self.has_more:
            self._manifest = self._manifest.reload()
        self._move_to(self._global_step.first_source_row)
        return host

    def keep_alive(self) -> None:
        self._cursor.renew()

    def close(self) -> None:
        self._cursor.close()
        self._close_segment()
        self._builder.close()
        self._methods.close()

    def _close_segment(self) -> None:
        if self._segment:
            self._segment.close()
        self._segment = None

    def _read_padded(self, global_step: GlobalStep) -> HostBatch:
        # The cursor only moves forward, so the rows are read in order and repeated from memory.
        rows, order = np.unique(global_step.source_rows(), return_inverse=True)
        ranges = np.split(rows, np.flatnonzero(np.diff(rows) > 1) + 1)
        host = self._read_rows(*(range(int(part[0]), int(part[-1]) + 1) for part in ranges))
        self._builder.reorder(host, order)
        host.batch.valid[global_step.unpadded_count :] = False
        return host

    def _read_rows(self, *ranges: range) -> HostBatch:
        """Copies the ranges of rows, one after another, to the start of a new batch."""
        host, filled = None, 0
        for part in ranges:
            rest = part
            while rest:
                self._move_to(rest.start)
                segment = self._segment or self._open_segment()
                host = host or self._builder.begin(self._global_step, segment)
                count = min(rest.stop, segment.location.rows.stop) - rest.start
                try:
                    self._builder.fill(host, filled, segment, rest[:count])
                except OSError as error:
                    if not is_missing(error):
                        raise OSError(error.errno, error.strerror, segment.location.path) from error
                    # The runtime deleted it just before it saw our cursor, and will make it again.
                    self._close_segment()
                    continue
                rest, filled = rest[count:], filled + count
        assert host is not None
        return host

    def _move_to(self, row: int) -> None:
        """Moves the cursor to this row of the current global step's epoch."""
        if self.stop.is_set():
            raise Stopped
        manifest, global_step = self._manifest, self._global_step
        self._cursor.move(
            manifest.stream_position(global_step.epoch, row),
            manifest.stream_position(global_step.epoch, global_step.rows.stop),
        )
        location = manifest.locate(global_step.epoch, row)
        if location == self._location:
            self._cursor.write_if_due()
            return
        # Close before the cursor lets the runtime delete it: an open file keeps its disk space.
        self._close_segment()
        self._location = location
        self._cursor.write()

    def _open_segment(self) -> Segment:
        assert self._location is not None
        self._segment = self._try_to_open(self._location) or self._wait_for(self._location)
        self._segment_order = read_order(self._location)
        if self._read_up_to.epoch == self._global_step.epoch and self._read_up_to.row:
            check_order(self._read_up_to, self._segment_order, self._location.path)
        return self._segment

    def _try_to_open(self, location: SegmentLocation) -> Segment | None:
        try:
            if not location.path.exists():
                return None
            self._manifest = self._manifest.reload()
            return self._methods.open_segment(location, self._manifest.views)
        except OSError as error:
            if not is_missing(error):
                raise
            return None

    def _wait_for(self, location: SegmentLocation) -> Segment:
        wait = FileWait(self._manifest.folder, location.path, self._timeout)
        self._meter.set_segment_missing(True)
        try:
            self._cursor.write()
            reloaded_at = time.monotonic()
            while not self.stop.wait(wait.poll_interval()):
                is_needed = self._meter.blocked_since is not None
                if is_needed and time.monotonic() - reloaded_at >= RELOAD_SECONDS:
                    self._follow_job()
                    self._cursor.remove_abandoned()
                    reloaded_at = time.monotonic()
                error = wait.pending_error(self._meter.blocked_since)
                error = (is_needed and self._error_if_never_made(location)) or error
                if segment := self._try_to_open(location):
                    return segment
                if error:
                    raise error
                self._cursor.write_if_due(is_idle=not is_needed)
            raise Stopped
        finally:
            self._meter.set_segment_missing(False)

    def _follow_job(self) -> None:
        self._manifest, consumer = self._manifest.reload(), self._cursor.consumer
        self._cursor.join(Consumer.choose(self._manifest, consumer.name if consumer else None))

    def _error_if_never_made(self, location: SegmentLocation) -> ProngError | None:
        if not self.has_more:
            return self._manifest.missing_epoch_error(self._global_step.epoch)
        if (consumer := self._cursor.consumer) and consumer.is_released:
            return ProngError(
                f"{location.path} is missing, and consumer {consumer.name} has been released; "
                "iterate over the Loader again to rejoin"
            )
        return None

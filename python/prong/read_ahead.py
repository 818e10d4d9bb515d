"""Runs a Reader in a thread, a few batches ahead of the trainer."""

import atexit
import os
import threading
import weakref
from collections import deque

from .delivery import HostBatch
from .pace import Pace
from .reader import Reader, Stopped

# At exit, a thread that is stuck on a dead file server is left behind.
EXIT_PATIENCE_SECONDS = 5.0

_running: "weakref.WeakSet[ReadAhead]" = weakref.WeakSet()


class ReadAhead:
    def __init__(self, reader: Reader, depth: int, pace: Pace) -> None:
        self._reader, self._depth, self._pace = reader, depth, pace
        self._ready: deque[HostBatch] = deque()
        self._changed = threading.Condition()
        self._has_ended = False
        self._error: BaseException | None = None
        self._process = os.getpid()
        self._thread = threading.Thread(target=self._run, name="prong-reader", daemon=True)
        _running.add(self)
        self._thread.start()

    @property
    def is_inherited(self) -> bool:
        """A forked child has no such thread, and must not touch locks that it may have held."""
        return self._process != os.getpid()

    def take(self) -> HostBatch | None:
        """The next batch, or None after the last epoch that the reader knew of."""
        with self._changed:
            try:
                if not self._ready:
                    self._pace.set_trainer_blocked(True)
                self._changed.wait_for(lambda: self._ready or self._has_ended)
            finally:
                self._pace.set_trainer_blocked(False)
            if self._ready:
                self._changed.notify_all()
                return self._ready.popleft()
        if self._error:
            raise self._error
        return None

    def stop(self) -> None:
        """Does not wait, so the garbage collector may call it from any thread."""
        if not self.is_inherited:
            self._reader.stop.set()
            with self._changed:
                self._changed.notify_all()

    def close(self, timeout: float | None = None) -> None:
        self.stop()
        if not self.is_inherited:
            self._thread.join(timeout)

    def _run(self) -> None:
        reader = self._reader
        try:
            while reader.has_more and self._wait_for_room():
                self._put(reader.read())
        except Stopped:
            pass
        except BaseException as error:
            self._error = error
        finally:
            with self._changed:
                self._has_ended = True
                self._changed.notify_all()
            reader.close()

    def _wait_for_room(self) -> bool:
        stop = self._reader.stop
        with self._changed:
            self._changed.wait_for(lambda: len(self._ready) < self._depth or stop.is_set())
        return not stop.is_set()

    def _put(self, host: HostBatch) -> None:
        with self._changed:
            self._ready.append(host)
            # Now, or the next wait might pass for the trainer's before the trainer has woken.
            self._pace.set_trainer_blocked(False)
            self._changed.notify_all()


@atexit.register
def _close_all() -> None:
    """The interpreter would freeze each thread wherever it is, perhaps holding HDF5's lock."""
    for read_ahead in list(_running):
        read_ahead.close(EXIT_PATIENCE_SECONDS)

"""Measures the trainer's throughput and how long it waits for segments, for `prong status`."""

import threading
import time
from typing import NamedTuple


class ThroughputReport(NamedTuple):
    """The field names are keys of the cursor file."""

    samples: int
    seconds: float
    waited: float
    waiting: bool


class ThroughputMeter:
    """Time counts as waiting only while the trainer is blocked and a segment is missing."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._started_at = self._updated_at = time.monotonic()
        self._samples = 0
        self._waited = 0.0
        self._segment_is_missing = False
        self.blocked_since: float | None = None

    def add_samples(self, samples: int) -> None:
        self._samples += samples

    def set_trainer_blocked(self, is_blocked: bool) -> None:
        with self._lock:
            self._update_totals()
            self.blocked_since = self._updated_at if is_blocked else None

    def set_segment_missing(self, is_missing: bool) -> None:
        with self._lock:
            self._update_totals()
            self._segment_is_missing = is_missing

    def report(self) -> ThroughputReport:
        with self._lock:
            self._update_totals()
            seconds = self._updated_at - self._started_at
            return ThroughputReport(
                self._samples, round(seconds, 6), round(self._waited, 6), self._is_waiting
            )

    @property
    def _is_waiting(self) -> bool:
        return self._segment_is_missing and self.blocked_since is not None

    def _update_totals(self) -> None:
        now = time.monotonic()
        if self._is_waiting:
            self._waited += now - self._updated_at
        self._updated_at = now

"""Measures how fast the trainer eats and how long it starves, for `prong status`."""

import threading
import time
from typing import NamedTuple


class PaceReport(NamedTuple):
    samples: int
    seconds: float
    waited: float
    waiting: bool


class Pace:
    """The trainer starves while it is blocked and the reading thread lacks a segment."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._began = self._counted_to = time.monotonic()
        self._samples = 0
        self._waited = 0.0
        self._lacks_segment = False
        self.blocked_since: float | None = None

    def count(self, samples: int) -> None:
        self._samples += samples

    def set_trainer_blocked(self, is_blocked: bool) -> None:
        with self._lock:
            self._catch_up()
            self.blocked_since = self._counted_to if is_blocked else None

    def set_lacks_segment(self, lacks_segment: bool) -> None:
        with self._lock:
            self._catch_up()
            self._lacks_segment = lacks_segment

    def report(self) -> PaceReport:
        with self._lock:
            self._catch_up()
            seconds = self._counted_to - self._began
            return PaceReport(
                self._samples, round(seconds, 6), round(self._waited, 6), self._is_starving
            )

    @property
    def _is_starving(self) -> bool:
        return self._lacks_segment and self.blocked_since is not None

    def _catch_up(self) -> None:
        now = time.monotonic()
        if self._is_starving:
            self._waited += now - self._counted_to
        self._counted_to = now

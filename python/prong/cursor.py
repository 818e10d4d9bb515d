"""OUT/consumers/NAME: tells the runtime what each rank of a consumer still needs."""

import contextlib
import json
import math
import os
import re
import threading
import time
from collections.abc import Iterator

from .errors import ProngError
from .manifest import Manifest
from .steps import GlobalSteps
from .throughput import ThroughputMeter

CURSOR_VERSION = 1
REPORT_SECONDS = 1.0


def check_consumer_name(name: str | None) -> str | None:
    if name is not None and not re.fullmatch(r"[A-Za-z0-9_-]+", name):
        raise ValueError(f"consumer must be a name of letters, digits, - and _, not {name!r}")
    return name


class Consumer:
    """OUT/consumers/NAME: the folder that the ranks of one trainer share."""

    def __init__(self, manifest: Manifest, name: str) -> None:
        self.name = name
        self._folder = manifest.folder / "consumers" / name
        self._has_window = manifest.window is not None

    @classmethod
    def choose(cls, manifest: Manifest, name: str | None) -> "Consumer | None":
        if name is None and len(manifest.consumers) == 1:
            name = manifest.consumers[0]
        if manifest.window is not None and name not in manifest.consumers:
            problem = "has several consumers" if name is None else f"has no consumer {name!r}"
            raise ProngError(
                f"{manifest.folder} {problem}; give the Loader consumer= one of "
                f"{', '.join(manifest.consumers)}, or add a name to the job's output.consumers"
            )
        return None if name is None else cls(manifest, name)

    @property
    def is_released(self) -> bool:
        return self._has_window and (self._folder / "released").exists()

    def release(self) -> None:
        self.write("released", "")

    def rejoin(self) -> None:
        with self._handling_write_errors():
            (self._folder / "released").unlink(missing_ok=True)

    def write(self, name: str, text: str) -> None:
        temporary = self._folder / f".{name}.{os.getpid()}.{threading.get_native_id()}"
        with self._handling_write_errors():
            if not self._folder.is_dir():
                # Do not create OUT too: the runtime would refuse a folder that holds only this.
                self._folder.parent.mkdir(exist_ok=True)
                self._folder.mkdir(exist_ok=True)
            try:
                temporary.write_text(text)
                temporary.replace(self._folder / name)
            except OSError:
                temporary.unlink(missing_ok=True)
                raise

    @contextlib.contextmanager
    def _handling_write_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            # With no window these files only inform prong status, and the output may be read-only.
            if self._has_window:
                raise ProngError(
                    f"cannot write in {self._folder} ({error.strerror}); the runtime's window "
                    "moves only if the trainers can write there"
                ) from error


class Cursor:
    """One rank's cursor file. A jump makes a new Cursor. All positions are stream positions."""

    def __init__(
        self,
        consumer: Consumer | None,
        global_steps: GlobalSteps,
        start: int,
        meter: ThroughputMeter,
    ) -> None:
        self._consumer, self._global_steps = consumer, global_steps
        self._start, self._meter = start, meter
        self._position = self._until = start
        self._written_at = -math.inf
        self._reported_waiting = False

    def move(self, position: int, until: int) -> None:
        self._position, self._until = position, until

    def write(self) -> None:
        if self._consumer is None:
            return
        report, world = self._meter.report(), self._global_steps.world
        tree = {
            "format_version": CURSOR_VERSION,
            "rank": world.rank,
            "world_size": world.size,
            "step": self._global_steps.global_batch,
            "start": self._start,
            "position": self._position,
            "until": self._until,
            **report._asdict(),
        }
        self._consumer.write(f"rank-{world.rank:05}.json", json.dumps(tree) + "\n")
        self._written_at, self._reported_waiting = time.monotonic(), report.waiting

    def write_if_due(self) -> None:
        wait_is_over = self._reported_waiting and not self._meter.report().waiting
        if wait_is_over or time.monotonic() - self._written_at >= REPORT_SECONDS:
            self.write()

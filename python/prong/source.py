"""Where a loader's batches come from: a staged output, or the engine in this process."""

import threading
from dataclasses import dataclass
from typing import Any, Protocol

from .delivery import Delivery, HostBatch
from .errors import ProngError
from .steps import GlobalSteps, Place
from .throughput import ThroughputMeter
from .world import World


class Stopped(Exception):
    """Raised in the reading thread once `BatchReader.stop` is set."""


class Stream(Protocol):
    @property
    def samples(self) -> int:
        """The length of an epoch."""

    @property
    def images(self) -> int:
        """The length of the dataset, which only a sampler makes differ from that."""

    @property
    def bucket_run(self) -> int | None:
        """With buckets, so many consecutive rows have one size."""

    @property
    def job_epochs(self) -> int: ...

    @property
    def classes(self) -> list[str]: ...

    @property
    def has_labels(self) -> bool:
        """Whether any image has one. Labels that are numbers have no classes."""

    @property
    def order(self) -> dict[str, Any]:
        """The settings that decide the order of samples. A checkpoint must match them."""

    @property
    def repeatable(self) -> bool:
        """Whether every epoch is the same, so that there are any number."""

    def has_epoch(self, epoch: int) -> bool: ...

    def missing_epoch_error(self, epoch: int) -> ProngError: ...


class BatchReader(Protocol):
    """Gives consecutive global steps, across epochs, to one thread. `stop` interrupts it."""

    stop: threading.Event

    @property
    def has_more(self) -> bool: ...

    def read(self) -> HostBatch: ...

    def keep_alive(self) -> None:
        """Call it at least once a second between reads."""

    def close(self) -> None: ...


@dataclass(frozen=True)
class ReadRequest:
    global_steps: GlobalSteps
    place: Place
    given_world: World | None
    delivery: Delivery[Any]
    meter: ThroughputMeter
    prefetch: int


class Source(Protocol):
    """It can be pickled, and works again after `close` and in a forked child."""

    @property
    def name(self) -> str: ...

    def stream(self, reload: bool = False) -> Stream: ...

    def paths(self) -> list[str]: ...

    def labels(self) -> list[int]: ...

    def open_reader(self, request: ReadRequest) -> BatchReader: ...

    def rejoin(self) -> None: ...

    def release(self) -> None: ...

    def close(self) -> None: ...

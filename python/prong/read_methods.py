"""A loader's `direct`: chooses how images are read, checks that choice, and falls back."""

import contextlib
import functools
import logging
import random
from pathlib import Path
from typing import Any, Literal

import numpy as np

from .batch import Array
from .delivery import Delivery, GpuStorage
from .direct_file import Unavailable
from .errors import ProngError
from .log import log
from .manifest import SegmentLocation
from .segment import Segment

Direct = bool | Literal["host", "gpu"]

DESCRIPTIONS = {
    "buffered": "through the page cache",
    "o_direct": "with O_DIRECT",
    "cufile": "into GPU memory, with GPUDirect Storage",
    "hipfile": "into GPU memory, with hipFile",
}


def check_direct(direct: Direct) -> Direct:
    if not isinstance(direct, bool) and direct not in ("host", "gpu"):
        raise ValueError(f'direct must be False, True, "host" or "gpu", not {direct!r}')
    return direct


class ReadMethods:
    """Made in the trainer's thread, and then used by the reading thread only.

    It only ever steps down: from the GPU to O_DIRECT, and from that to the page cache.
    """

    def __init__(self, folder: Path, direct: Direct, verify: bool, delivery: Delivery[Any]) -> None:
        self._folder, self._direct, self._verify = folder, direct, verify
        self.is_direct = bool(direct)
        self.gpu: GpuStorage | None = None
        """It remains after a fall back, for the batch that is being filled."""
        self.uses_gpu = False
        self._reason: str | None = None
        self._batches = 0
        self._checked: Segment | None = None
        self._random = random.Random()
        # Checksums are computed on the host, so reading into the GPU would save nothing.
        if direct == "gpu" or (direct is True and not verify):
            self._open_gpu(delivery)

    def close(self) -> None:
        if self.gpu:
            self.gpu.close()

    def open_segment(self, location: SegmentLocation, views: int) -> Segment:
        segment = Segment(location, views, self._verify, self.is_direct)
        with contextlib.ExitStack() as on_error:
            on_error.callback(segment.close)
            if self.uses_gpu and segment.formats[0].varies:
                self._fall_back("images whose sizes vary are padded on the host")
            try:
                if self.is_direct:
                    segment.open_direct()
            except Unavailable as error:
                self._fall_back(str(error))
                self.is_direct = False
            on_error.pop_all()
        return segment

    def end_batch(self) -> str:
        """Returns the name of the method in use."""
        self._batches += 1
        name = "o_direct" if self.is_direct else "buffered"
        if self.gpu and self.uses_gpu:
            name = self.gpu.name
        if self._direct:
            _log_once(self._folder, name, self._reason)
        return name

    def read_into_gpu(self, segment: Segment, first: int, views: list[Any]) -> None:
        """Fills each view's rows, on the GPU, from row `first` of the segment."""
        gpu = self.gpu
        assert gpu is not None
        fault = self._try_gpu(gpu, segment, first, views) if self.uses_gpu else None
        if self.uses_gpu and not fault:
            return
        # If the file is at fault, this raises the usual error.
        stored = _read_ordinarily(segment, first, len(views[0]))
        if fault:
            self._fall_back(fault)
        for into, images in zip(views, stored, strict=True):
            gpu.copy(images, into)

    def _open_gpu(self, delivery: Delivery[Any]) -> None:
        if memory := delivery.gpu_memory():
            try:
                self.gpu, self.uses_gpu = memory.open_storage(), True
            except Unavailable as error:
                self._fall_back(str(error))
        elif self._direct == "gpu":
            self._fall_back('it needs a prong.torch.Loader with device="cuda" and no transform=')

    def _try_gpu(
        self, gpu: GpuStorage, segment: Segment, first: int, views: list[Any]
    ) -> str | None:
        """Returns what went wrong, if anything did."""
        try:
            for number, into in enumerate(views):
                gpu.read(segment, segment.offset(number, first), into)
        except Unavailable as error:
            return str(error)

        count, checks_all = len(views[0]), self._verify or not self._batches
        if not checks_all and segment is self._checked:
            return None
        self._checked = segment
        at, count = (0, count) if checks_all else (self._random.randrange(count), 1)
        expected = _read_ordinarily(segment, first + at, count)
        found = (view[at : at + count] for view in views)
        if all(map(gpu.equals, expected, found)):
            return None
        fault = f"{gpu.name} gave other bytes of {segment.location.path} than an ordinary read"
        gpu.disable(fault)
        if checks_all:
            return fault
        raise ProngError(
            f"{fault}, so the images of earlier batches may be wrong too; go back to a checkpoint "
            'from before this Loader began to read, and give it direct="host"'
        )

    def _fall_back(self, reason: str) -> None:
        if self._direct is not True:
            raise ProngError(
                f'{self._folder} cannot be read with direct="{self._direct}": {reason}; pass '
                "direct=True, which uses the best method that works"
            )
        self.uses_gpu, self._reason = False, reason


def _read_ordinarily(segment: Segment, first: int, count: int) -> list[Array]:
    stored = [np.empty((count, *view.shape), view.storage) for view in segment.formats]
    segment.read_images(first, dict(enumerate(stored)), is_buffered=True)
    return stored


@functools.cache
def _log_once(folder: Path, name: str, reason: str | None) -> None:
    level, why = (logging.WARNING, f", since {reason}") if reason else (logging.INFO, "")
    log.log(level, "prong: reading %s %s%s", folder, DESCRIPTIONS[name], why)

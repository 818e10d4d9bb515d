"""The loader for NumPy, and so for JAX."""

import os
from dataclasses import dataclass
from typing import Any

import numpy as np

from .batch import Array, Batch
from .delivery import UINT8_TO_UNIT, HostBatch, parse_deferred_steps, views_with_draws
from .erasing import erase
from .loader import DEFAULT_PREFETCH, DEFAULT_TIMEOUT, BaseLoader
from .segment import ViewFormat


class Loader(BaseLoader[Array]):
    """Yields one rank's batches of an output, as NumPy arrays. One pass is one epoch.

    Making one touches no file, so the runtime need not have started.

    Args:
        path: The job's `output.path`.
        batch_size: The batch size of each rank. It need not be the job's.
        consumer: A name from `output.consumers`, needed if there are several.
        rank: Give it together with `world_size`. By default both come from torch.distributed,
            torchrun, mpirun or srun.
        drop_last: Drop an epoch's last global step if it is short. Otherwise it is padded, with
            `valid` false.
        raw: Yield the images as stored, and leave the deferred steps to the caller, who finds
            their draws in `batch.erasures`.
        verify: Check everything that is read against the stored checksums.
        prefetch: How many batches to read ahead.
        timeout: Seconds to wait for a missing file while no runtime is alive, or None for no limit.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        batch_size: int,
        *,
        consumer: str | None = None,
        rank: int | None = None,
        world_size: int | None = None,
        drop_last: bool = False,
        raw: bool = False,
        verify: bool = False,
        prefetch: int = DEFAULT_PREFETCH,
        timeout: float | None = DEFAULT_TIMEOUT,
    ) -> None:
        super().__init__(
            path,
            batch_size,
            _NumpyDelivery(raw),
            consumer=consumer,
            rank=rank,
            world_size=world_size,
            drop_last=drop_last,
            verify=verify,
            prefetch=prefetch,
            timeout=timeout,
        )


@dataclass(frozen=True)
class _NumpyDelivery:
    raw: bool

    def allocate(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
        return np.empty(shape, dtype)

    def prepare(self, host: HostBatch) -> None:
        if not self.raw:
            host.batch.views = tuple(_to_output(*view) for view in views_with_draws(host))
            host.batch.erasures = ()

    def deliver(self, host: HostBatch) -> Batch[Array]:
        return host.batch


def _to_output(stored: Array, view: ViewFormat, draws: Array) -> Array:
    if view.dtype == "bfloat16":
        # NumPy has no bfloat16, which is the upper half of a float32.
        return (stored.astype(np.uint32) << 16).view(np.float32)
    steps = parse_deferred_steps(view)
    if not steps.normalizations:
        return stored
    images = _normalize(stored, view, steps.normalizations)
    planes = images if view.layout == "nchw" else images.transpose(0, 3, 1, 2)
    for number, value in enumerate(steps.erasing_values):
        erase(planes, draws[:, number], value)
    return images


def _normalize(stored: Array, view: ViewFormat, steps: list[tuple[Array, Array]]) -> Array:
    # Repeated along a row of pixels, because NumPy is slow over an innermost axis of three.
    steps = [(_tile_along_row(mean, view), _tile_along_row(std, view)) for mean, std in steps]
    images = np.empty(stored.shape, np.float32)
    # A few rows at a time, so that the later operations find them in the cache.
    rows = max(1, 2**17 // stored[0].size)
    for first in range(0, len(stored), rows):
        part = images[first : first + rows]
        np.multiply(stored[first : first + rows], np.float32(UINT8_TO_UNIT), out=part)
        for mean, std in steps:
            part -= mean
            part /= std
    return images


def _tile_along_row(channels: Array, view: ViewFormat) -> Array:
    return channels if view.layout == "nchw" else np.tile(channels, (view.shape[1], 1))

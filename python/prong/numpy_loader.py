"""The loader for NumPy, and so for JAX."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .batch import Array, Batch
from .collate import Collate
from .conversion import Bfloat16Widening, Conversion, Normalization
from .delivery import HostBatch
from .loader import DEFAULT_PREFETCH, DEFAULT_TIMEOUT, BaseLoader, Last
from .read_methods import Direct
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
        threads: The most threads that read, verify and normalise a batch. The default is this
            rank's share of the CPUs, up to 4.
        copy: If false, images that need no conversion are copy-on-write views of the mapped
            segment, where that is possible. The file must not be changed while they are in use.
        steps_per_epoch: End each pass after this many steps, and skip the rest of its epoch.
        last: What becomes of an epoch's last step if it is short: "pad" (the default), "short"
            or "drop".
        collate: A function of each batch, whose result is yielded, or a dict such as
            `{"pixel_values": "images", "labels": "labels"}`.
        transform: A function of each uint8 image, before it is normalised. Python's, NumPy's and
            PyTorch's global generators are seeded by the sample's position.
        direct: If true, images bypass the page cache, by the best method that works. "host"
            insists on O_DIRECT, and "gpu" on GPUDirect Storage or hipFile. See `read_method`.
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
        threads: int | None = None,
        copy: bool = True,
        steps_per_epoch: int | None = None,
        last: Last | None = None,
        collate: Collate | None = None,
        transform: Callable[[Any], Any] | None = None,
        direct: Direct = False,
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
            threads=threads,
            copy=copy,
            steps_per_epoch=steps_per_epoch,
            last=last,
            collate=collate,
            transform=transform,
            direct=direct,
        )


@dataclass(frozen=True)
class _NumpyDelivery:
    raw: bool

    @property
    def is_on_cpu(self) -> bool:
        return True

    def gpu_memory(self) -> None:
        return None

    def sample(self, image: Array) -> Array:
        return image

    def allocate(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
        return np.empty(shape, dtype)

    def conversion(self, view: ViewFormat) -> Conversion | None:
        if self.raw:
            return None
        if view.dtype == "bfloat16":
            return Bfloat16Widening()
        return Normalization(view) if view.deferred else None

    def deliver(self, host: HostBatch) -> Batch[Array]:
        masks = host.batch.masks
        if masks is not None and not self.raw:
            masks = masks.astype(np.int64, copy=False)
        return replace(host.batch, masks=masks, **host.send_extras(lambda array: array))

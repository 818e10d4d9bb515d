"""The loader for PyTorch."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from ..batch import COLUMNS, Array, Batch
from ..collate import Collate
from ..conversion import Conversion, Normalization
from ..deferred import UINT8_TO_UNIT, parse_deferred_steps
from ..delivery import HostBatch
from ..loader import DEFAULT_PREFETCH, DEFAULT_TIMEOUT, BaseLoader, Last
from ..read_methods import Direct
from ..segment import ViewFormat
from .erasing import erase
from .gpu_memory import TorchGpuMemory, hand_over
from .gpu_storage import torch_dtype


class Loader(BaseLoader[torch.Tensor]):
    """`prong.Loader`, yielding tensors on `device`.

    For a GPU, rows are read straight into pinned memory and copied without blocking, on the current
    stream. They are copied in their stored type, and the deferred steps run on the device. So
    `copy=False` has no effect there. With `direct`, the drive may write them into the GPU's memory
    instead.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        batch_size: int,
        *,
        device: torch.device | str | int = "cpu",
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
            TorchDelivery.to(device, raw),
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


def _with_device_index(device: torch.device) -> torch.device:
    if device.type != "cuda":
        return device
    if not torch.cuda.is_available():
        raise ValueError(f'device is "{device}", but PyTorch finds no GPU; pass device="cpu"')
    # Each thread has its own current device, so the reading thread needs the index.
    return device if device.index is not None else torch.device("cuda", torch.cuda.current_device())


def _zero_padding(images: torch.Tensor, layout: str, sizes: torch.Tensor) -> None:
    planes = images if layout == "nchw" else images.permute(0, 3, 1, 2)
    rows, columns = (
        torch.arange(length, device=images.device) >= sizes[:, axis, None]
        for axis, length in enumerate(planes.shape[2:])
    )
    planes.masked_fill_(rows[:, None, :, None] | columns[:, None, None, :], 0)


@dataclass(frozen=True)
class TorchDelivery:
    device: torch.device
    raw: bool

    @classmethod
    def to(cls, device: torch.device | str | int, raw: bool) -> "TorchDelivery":
        return cls(_with_device_index(torch.device(device)), raw)

    @property
    def is_on_cpu(self) -> bool:
        return bool(self.device.type == "cpu")

    def gpu_memory(self) -> TorchGpuMemory | None:
        return TorchGpuMemory(self.device) if self.device.type == "cuda" else None

    def sample(self, image: Array) -> torch.Tensor:
        return torch.from_numpy(image)

    def allocate(
        self, shape: tuple[int, ...], dtype: np.dtype[Any], is_pinned: bool = False
    ) -> Array:
        kind = torch_dtype(dtype)
        if self.device.type == "cuda":
            # Pinning under another current device would start a context on that GPU.
            with torch.cuda.device(self.device):
                tensor = torch.empty(shape, dtype=kind, device="cpu", pin_memory=True)
        else:
            tensor = torch.empty(shape, dtype=kind, device="cpu", pin_memory=is_pinned)
        array: Array = tensor.numpy()
        return array

    def conversion(self, view: ViewFormat) -> Conversion | None:
        # On any other device, `deliver` applies the deferred steps.
        return Normalization(view) if self.is_on_cpu and view.deferred and not self.raw else None

    def deliver(self, host: HostBatch) -> Batch[torch.Tensor]:
        batch = host.batch
        columns = {name: self.send(getattr(batch, name)) for name in COLUMNS}
        draws = batch.erasures or [np.empty(0)] * len(batch.views)
        views = tuple(map(self._to_output, batch.views, host.formats, draws))
        erasures = tuple(map(self._send_copy, batch.erasures)) if self.raw else ()
        extras = host.send_extras(self.send)
        if batch.sizes is not None and self._normalizes(host.formats[0]):
            _zero_padding(views[0], batch.layout, extras["sizes"])
        masks = None if batch.masks is None else self._send_masks(batch.masks)
        return replace(batch, views=views, erasures=erasures, masks=masks, **columns, **extras)

    def send(self, array: Array | torch.Tensor) -> torch.Tensor:
        if isinstance(array, torch.Tensor):
            return hand_over(array)
        if self.is_on_cpu:
            if isinstance(array.base, torch.Tensor) and array.base.is_pinned():
                return array.base  # for the same reason as below
            return torch.from_numpy(array.view(np.int16) if array.dtype == np.uint16 else array)
        # Use the tensor that `allocate` made, and not a new one over its memory. Otherwise PyTorch
        # could reuse the pinned memory before the copy has ended.
        tensor: torch.Tensor = array.base
        return tensor.to(self.device, non_blocking=self.device.type == "cuda")

    def _normalizes(self, view: ViewFormat) -> bool:
        return bool(view.deferred) and not self.raw and not self.is_on_cpu

    def _send_masks(self, stored: Array) -> torch.Tensor:
        masks = self.send(stored)
        if masks.dtype == torch.int64:
            return masks
        # They travel as int16, which is all that PyTorch had before 2.3.
        if self.raw:
            return masks.view(getattr(torch, "uint16", torch.int16))
        return masks.to(torch.int64).bitwise_and_(0xFFFF)

    def _to_output(self, stored: Array, view: ViewFormat, draws: Array) -> torch.Tensor:
        images = self.send(stored)
        if view.dtype == "bfloat16":
            return images.view(torch.bfloat16)
        if not self._normalizes(view):
            return images
        steps = parse_deferred_steps(view)
        images = images.to(torch.float32).mul_(UINT8_TO_UNIT)
        for mean, std in steps.normalizations:
            images.sub_(self._send_copy(mean)).div_(self._send_copy(std))
        planes = images if view.layout == "nchw" else images.permute(0, 3, 1, 2)
        for number, value in enumerate(steps.erasing_values):
            erase(planes, draws[:, number], value, self._send_copy)
        return images

    def _send_copy(self, values: Array) -> torch.Tensor:
        """Goes through pinned memory, since a copy from pageable memory would wait for the GPU."""
        array = self.allocate(values.shape, values.dtype)
        array[:] = values
        return self.send(array)


CPU_DELIVERY = TorchDelivery(torch.device("cpu"), raw=False)
# Earlier versions' pickles know it by this name.
_TorchDelivery = TorchDelivery

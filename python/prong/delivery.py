"""What differs between array libraries: where a batch is read to, and how it is finished."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from .batch import Array, ArrayT, Batch
from .errors import ProngError
from .segment import ViewFormat

# torchvision multiplies by this, and dividing by 255 rounds differently.
UINT8_TO_UNIT = 1 / 255


@dataclass
class HostBatch:
    batch: Batch[Array]
    formats: list[ViewFormat]


class Delivery(Protocol[ArrayT]):
    """It must not refer to its loader, which the reading thread would then keep alive."""

    def allocate(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
        """Memory for a batch. Called in the reading thread."""

    def prepare(self, host: HostBatch) -> None:
        """Called in the reading thread."""

    def deliver(self, host: HostBatch) -> Batch[ArrayT]:
        """Called in the trainer's thread."""


def normalizations(view: ViewFormat) -> list[tuple[Array, Array]]:
    """The mean and std of each deferred step, shaped to broadcast over a batch."""
    shape = (-1, 1, 1) if view.layout == "nchw" else (-1,)
    pairs = []
    for step in view.deferred:
        if step["fn"] != "normalize":
            raise ProngError(
                f"the job leaves {step['fn']} to the reader, and this one cannot apply it; "
                "install the prong package that came with the runtime, or pass raw=True"
            )
        mean, std = (np.array(step["args"][key], np.float32) for key in ("mean", "std"))
        pairs.append((mean.reshape(shape), std.reshape(shape)))
    return pairs

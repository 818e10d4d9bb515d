"""What a loader yields."""

from dataclasses import dataclass
from typing import Any, Generic, TypeAlias, TypeVar

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
ArrayT = TypeVar("ArrayT")


@dataclass(eq=False)
class Batch(Generic[ArrayT]):
    """One rank's rows of one global step. The trainer may keep or change its arrays."""

    views: tuple[ArrayT, ...]
    """Every view of the samples. Most recipes make one."""
    labels: ArrayT
    ids: ArrayT
    """Each sample's number in the dataset, which indexes `loader.paths`."""
    positions: ArrayT
    """Each sample's line in `prong explain`."""
    valid: ArrayT
    """Booleans: false for padding, and for a sample that replaces a bad file."""
    layout: str
    """Either "nchw" or "nhwc"."""
    epoch: int
    first_row: int
    """Where in the epoch this rank's rows of the global step begin."""
    erasures: tuple[ArrayT, ...] = ()
    """With `raw=True`, the erasing that is left to the caller. For each view,
    [rows, erasing steps, 5]: top, left, height, width and seed. It is empty if no view has any."""
    repeats: int = 1
    """How many neighbouring rows are made from one image."""

    @property
    def images(self) -> ArrayT:
        return self.views[0]

    def __len__(self) -> int:
        return len(self.labels)  # type: ignore[arg-type]

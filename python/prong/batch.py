"""What a loader yields."""

import functools
import itertools
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Generic, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from .log import log

Array: TypeAlias = NDArray[Any]
ArrayT = TypeVar("ArrayT")

# In the order in which a checksum covers them.
COLUMNS = ("labels", "ids", "positions", "valid")
# Each of these is a list with an array for each row, or None.
OBJECT_LISTS = ("boxes", "box_labels", "keypoints", "instance_masks", "crowds")


@dataclass(eq=False)
class Batch(Generic[ArrayT]):
    """One rank's rows of one global step. The trainer may keep or change its arrays."""

    views: tuple[ArrayT, ...]
    """Every view of the samples. Most recipes make one. An array's second is its target."""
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
    padding: int = 0
    """How many rows at the end only repeat others, to fill an epoch's last step."""
    fields: dict[str, Any] = field(default_factory=dict)
    """Each of `dataset.fields`: a list of str, or numbers as [rows] or [rows, columns]."""
    boxes: list[ArrayT] | None = None
    """For each row, float32 [n, 4]: XYXY in the image's pixels."""
    box_labels: list[ArrayT] | None = None
    """For each row, int64 [n]."""
    keypoints: list[ArrayT] | None = None
    """For each row, float32 [n, keypoints, 3]: x, y and visibility."""
    instance_masks: list[ArrayT] | None = None
    """For each row, uint8 [n, height, width] of 0 and 1, as large as `images`."""
    crowds: list[ArrayT] | None = None
    """For each row, booleans [n]: COCO's `iscrowd`."""
    masks: ArrayT | None = None
    """Class numbers: int64 [rows, height, width], or uint16 with `raw=True`. Those of volumes have
    a depth before the height."""
    sizes: ArrayT | None = None
    """Where sizes vary, each image's own height and width: [rows, 2]. The rest is padding."""
    target_name: str = "labels"
    """The member that `targets` gives: "labels", "views", "masks" or "fields"."""

    @property
    def images(self) -> ArrayT:
        return self.views[0]

    @property
    def targets(self) -> Any:
        """The labels, unless an array's target is its second view. A dataset with no labels gives
        its masks, or else its field "label", if it has them."""
        if self.target_name == "views":
            return self.views[1]
        if self.target_name == "fields":
            return self.fields["label"]
        return getattr(self, self.target_name)

    def __len__(self) -> int:
        return len(self.labels)  # type: ignore[arg-type]

    def __iter__(self) -> Iterator[Any]:
        """For `images, targets = batch`. With several views of images, the first is a list."""
        # Lightning iterates over a batch to find its size.
        if self.padding and sys._getframe(1).f_code.co_name != "_extract_batch_size":
            warn_of_padding("`images, labels = batch`")
        is_single = len(self.views) == 1 or self.target_name == "views"
        yield self.images if is_single else list(self.views)
        yield self.targets

    def to(self, device: Any, non_blocking: bool = False) -> "Batch[Any]":
        """The batch on a device of PyTorch or JAX. On "cpu", NumPy arrays stay as they are."""
        if type(device).__name__ == "dtype":
            raise TypeError(f"a batch goes to a device, and not to {device}; cast batch.images")

        def move(array: Any) -> Any:
            if (jax := sys.modules.get("jax")) and isinstance(device, jax.Device):
                return jax.device_put(array, device)
            if isinstance(array, np.ndarray):
                if str(device) == "cpu":
                    return array
                import torch

                array = torch.from_numpy(array)
            return array.to(device, non_blocking=non_blocking)

        return _map_members(self, move, lambda rows: list(map(move, rows)), list)

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update({"fields": {}, **state})  # an earlier version's pickle has none


def select_rows(batch: Batch[Any], rows: Any) -> Batch[Any]:
    """`rows` is a slice, or an array with a boolean for each row."""

    def pick(values: list[Any]) -> list[Any]:
        if isinstance(rows, slice):
            return values[rows]
        return list(itertools.compress(values, rows.tolist()))

    return _map_members(batch, lambda array: array[rows], pick, pick)


def _map_members(
    batch: Batch[Any],
    on_array: Callable[[Any], Any],
    on_arrays: Callable[[list[Any]], Any],
    on_texts: Callable[[list[str]], Any],
) -> Batch[Any]:
    members = {
        name: function(value)
        for names, function in (((*COLUMNS, "masks", "sizes"), on_array), (OBJECT_LISTS, on_arrays))
        for name in names
        if (value := getattr(batch, name)) is not None
    }
    fields = {
        name: on_texts(values) if isinstance(values, list) else on_array(values)
        for name, values in batch.fields.items()
    }
    views, erasures = tuple(map(on_array, batch.views)), tuple(map(on_array, batch.erasures))
    return replace(batch, views=views, erasures=erasures, fields=fields, **members)


@functools.cache
def warn_of_padding(what: str) -> None:
    log.warning(
        "prong: %s includes the rows that pad an epoch's last step, so some samples count twice; "
        'give the Loader last="short" or drop_last=True, or use batch.valid',
        what,
    )

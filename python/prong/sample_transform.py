"""A loader's `transform`: the user's own op on each sample, before it is normalised."""

import contextlib
import functools
import hashlib
import random
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from .batch import Array, Batch
from .conversion import Conversion
from .delivery import Delivery, HostBatch
from .errors import ProngError
from .normalize import FLOAT32
from .padding import pad_images, top_left
from .segment import ViewFormat


@dataclass(frozen=True)
class Unconverted:
    """Has the reading thread leave images as they are stored, in memory that may be changed."""

    final: Delivery[Any]
    is_on_cpu = False
    raw = True

    def allocate(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
        return self.final.allocate(shape, dtype)

    def gpu_memory(self) -> None:
        return None

    def conversion(self, view: ViewFormat) -> None:
        return None

    def sample(self, image: Array) -> Array:
        return image

    def deliver(self, host: HostBatch) -> Batch[Array]:
        return host.batch


class SampleTransform:
    """It runs in the trainer's thread, since the random generators that it may use are global."""

    def __init__(self, function: Callable[[Any], Any], delivery: Delivery[Any]) -> None:
        self._function, self._delivery = function, delivery
        self._formats: list[ViewFormat] = []
        self._conversions: list[Conversion | None] = []

    def apply(self, host: HostBatch, seed: int, epoch: int) -> None:
        """Then does what the reading thread would have done."""
        batch = host.batch
        view = host.formats[0]
        if view.is_array and view.dtype == "bfloat16":
            raise ProngError("transform= cannot take bfloat16; set output.dtype to float32")
        if not view.is_array and view.dtype != "uint8":
            raise ProngError(
                f"transform= needs pixels, and the job stores {view.dtype}; set output.dtype to "
                "uint8"
            )
        with _keeping_random_state():
            for number, images in enumerate(batch.views[:1] if view.is_array else batch.views):
                own = _without_padding(images, batch)
                for image, position in zip(own, batch.positions.tolist(), strict=True):
                    _seed(f"{seed} {epoch} {position} {number}")
                    image[...] = _checked(self._function(self._delivery.sample(image)), image)
        if host.formats != self._formats:
            self._formats = host.formats
            self._conversions = [self._delivery.conversion(view) for view in host.formats]
        if any(self._conversions):
            draws = batch.erasures or [np.empty(0)] * len(batch.views)
            convert = functools.partial(_convert, batch)
            batch.views = tuple(map(convert, self._conversions, batch.views, draws))
            batch.erasures = ()


def _checked(result: Any, image: Array) -> Array:
    array = np.asarray(result)
    if (array.shape, array.dtype) != (image.shape, image.dtype):
        raise ValueError(
            f"transform= must return what it is given, {image.dtype} of shape {image.shape}, and "
            f"not {array.dtype} of shape {array.shape}; crop, resize and normalise in the recipe"
        )
    return array


def _without_padding(images: Array, batch: Batch[Array]) -> list[Array]:
    if batch.sizes is None:
        return list(images)
    sizes = batch.sizes.tolist()
    return [top_left(image, batch.layout, *sizes[row]) for row, image in enumerate(images)]


def _convert(
    batch: Batch[Array], conversion: Conversion | None, stored: Array, draws: Array
) -> Array:
    if conversion is None:
        return stored
    converted = np.empty(stored.shape, FLOAT32)
    if batch.sizes is None:
        conversion.convert(stored, draws, converted, conversion.make_scratch())
    else:
        pad_images(_without_padding(stored, batch), batch.layout, conversion, draws, converted)
    return converted


def _seed(key: str) -> None:
    # Both Python's and NumPy's generators are Mersenne Twisters, so each gets a seed of its own.
    seeds = np.frombuffer(hashlib.blake2b(key.encode(), digest_size=12).digest(), "<u4").tolist()
    random.seed(seeds[0])
    np.random.seed(seeds[1])
    if torch := sys.modules.get("torch"):
        torch.default_generator.manual_seed(seeds[2])


@contextlib.contextmanager
def _keeping_random_state() -> Iterator[None]:
    torch = sys.modules.get("torch")
    python_state, numpy_state = random.getstate(), np.random.get_state()
    with torch.random.fork_rng(devices=[]) if torch else contextlib.nullcontext():
        try:
            yield
        finally:
            random.setstate(python_state)
            np.random.set_state(numpy_state)

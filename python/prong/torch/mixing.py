"""torchvision's MixUp and CutMix, with draws that depend only on the seed and the batch's position.

Each takes a batch and returns a new one, whose labels are probabilities: [batch, num_classes].
The fields named in `fields`, such as multi-label targets, are mixed by the same weight, as float32.
By default those are all that hold a vector. With no `num_classes`, only fields are mixed.
Every sample is mixed with the one before it in the batch, skipping repeats of its own image.
Erasing comes first, as it does in torchvision's and timm's recipes.
"""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch

from ..batch import OBJECT_LISTS, Batch
from ..errors import check_integer
from ..log import log

TensorBatch = Batch[torch.Tensor]


@dataclass(frozen=True, kw_only=True)
class _Mixer:
    num_classes: int | None = None
    fields: Sequence[str] | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        if self.num_classes is not None:
            check_integer("num_classes", self.num_classes, 1)
        if self.fields is not None:
            names = (self.fields,) if isinstance(self.fields, str) else tuple(self.fields)
            object.__setattr__(self, "fields", names)
        check_integer("seed", self.seed, 0)
        for name, value in vars(self).items():
            if name.endswith("alpha") and not 0 < value < math.inf:
                raise ValueError(f"{name} must be more than 0, not {value}")

    def __call__(self, batch: TensorBatch) -> TensorBatch:
        if len(batch.views) > 1:
            raise ValueError(f"a batch of {len(batch.views)} views cannot be mixed; pick one first")
        if batch.labels.ndim != 1:
            raise ValueError("this batch is mixed already; use MixUpOrCutMix to have both")
        if batch.erasures:
            raise ValueError("this batch must be erased before it is mixed; leave out raw=True")
        if any(getattr(batch, name) is not None for name in (*OBJECT_LISTS, "masks")):
            raise ValueError("a batch with boxes or masks cannot be mixed; leave those targets out")
        if batch.sizes is not None and (batch.sizes != batch.sizes[:1]).any():
            raise ValueError("images of several sizes cannot be mixed; end the recipe with a crop")
        names = self._choose_fields(batch)
        # No state, so a resumed run makes the same draws. Ranks differ in first_row.
        random = np.random.default_rng([self.seed, batch.epoch, batch.first_row])
        images, weight = self._mix(batch, random)
        labels, shift = batch.labels, _shift(batch)
        if self.num_classes is not None:
            one_hot = torch.nn.functional.one_hot(labels, self.num_classes)
            labels = _blend(one_hot.float(), weight, shift)
        mixed = {name: _blend(batch.fields[name].float(), weight, shift) for name in names}
        return replace(batch, views=(images,), labels=labels, fields={**batch.fields, **mixed})

    def _choose_fields(self, batch: TensorBatch) -> Sequence[str]:
        numbers = [name for name, rows in batch.fields.items() if not isinstance(rows, list)]
        names = self.fields
        if names is None:
            names = tuple(name for name in numbers if batch.fields[name].ndim > 1)
            if names:
                _warn_of_default_fields(type(self).__name__, names)
        for name in names:
            if name not in numbers:
                raise ValueError(f"the batch has no field of numbers called {name!r}: {numbers}")
        if self.num_classes is None and not names:
            raise ValueError("there is no target to mix; give num_classes, or name some in fields=")
        return names

    def _mix(self, batch: TensorBatch, random: np.random.Generator) -> tuple[torch.Tensor, float]:
        """Returns the mixed images, and the weight of each row's own image in them."""
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True)
class MixUp(_Mixer):
    """Blends pairs of images, by a weight drawn from Beta(alpha, alpha)."""

    alpha: float = 1.0

    def _mix(self, batch: TensorBatch, random: np.random.Generator) -> tuple[torch.Tensor, float]:
        return _mix_up(batch, random, self.alpha)


@dataclass(frozen=True, kw_only=True)
class CutMix(_Mixer):
    """Pastes in a box from another image, its area drawn from Beta(alpha, alpha).

    In a volume, the box goes through the whole depth.
    """

    alpha: float = 1.0

    def _mix(self, batch: TensorBatch, random: np.random.Generator) -> tuple[torch.Tensor, float]:
        return _cut_mix(batch, random, self.alpha)


@dataclass(frozen=True, kw_only=True)
class MixUpOrCutMix(_Mixer):
    """Gives each batch one or the other, with even odds."""

    mixup_alpha: float = 1.0
    cutmix_alpha: float = 1.0

    def _mix(self, batch: TensorBatch, random: np.random.Generator) -> tuple[torch.Tensor, float]:
        if random.random() < 0.5:
            return _mix_up(batch, random, self.mixup_alpha)
        return _cut_mix(batch, random, self.cutmix_alpha)


@functools.cache
def _warn_of_default_fields(mixer: str, names: tuple[str, ...]) -> None:
    log.warning(
        "prong: %s takes the fields that hold vectors for targets, and mixes them; give it "
        "fields=%s to agree, or the list that you want",
        mixer,
        list(names),
    )


def _shift(batch: TensorBatch) -> int:
    """How far back each row's partner is."""
    return max(1, min(batch.repeats, len(batch) // 2))


def _blend(rows: torch.Tensor, weight: float, shift: int) -> torch.Tensor:
    return rows.roll(shift, 0).mul_(1 - weight).add_(rows.mul(weight))


def _mix_up(
    batch: TensorBatch, random: np.random.Generator, alpha: float
) -> tuple[torch.Tensor, float]:
    if not batch.images.is_floating_point():
        raise ValueError(
            f"MixUp needs floating-point images, not {batch.images.dtype}; end the recipe with "
            "normalize, and leave out raw=True"
        )
    weight = random.beta(alpha, alpha)
    return _blend(batch.images, weight, _shift(batch)), weight


def _cut_mix(
    batch: TensorBatch, random: np.random.Generator, alpha: float
) -> tuple[torch.Tensor, float]:
    images = batch.images.clone()
    planes = images if batch.layout == "nchw" else images.movedim(-1, 1)
    height, width = planes.shape[-2:]
    side = math.sqrt(1 - random.beta(alpha, alpha))
    top, bottom = _random_interval(random, height, side)
    left, right = _random_interval(random, width, side)
    box = planes[..., top:bottom, left:right]
    box.copy_(box.roll(_shift(batch), 0))
    return images, 1 - (bottom - top) * (right - left) / (height * width)


def _random_interval(random: np.random.Generator, length: int, fraction: float) -> tuple[int, int]:
    centre, half = int(random.integers(length)), int(0.5 * fraction * length)
    return max(centre - half, 0), min(centre + half, length)

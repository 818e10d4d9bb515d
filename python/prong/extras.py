"""What a source has for some rows besides their columns and any images of one size."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .batch import Array
from .fields import Field, join_field
from .objects import Objects


@dataclass
class Extras:
    fields: dict[str, Field] = field(default_factory=dict)
    objects: Objects | None = None
    masks: Any = None
    """For each row, uint16 that begin with its semantic mask."""
    mask_fill: int = 0
    sizes: Array | None = None
    """[rows, 2]. It and the next two are given only where sizes vary."""
    images: Any = None
    """For each row, values of the stored type that begin with its image."""
    draws: Array | None = None
    """[rows, erasing steps, 5]."""
    padded_sizes: Array | None = None
    """[rows, 2]: with buckets, the size that each row is padded to."""

    @classmethod
    def join(cls, parts: Sequence["Extras"]) -> "Extras":
        if len(parts) == 1:
            return parts[0]

        def join(name: str, function: Any) -> Any:
            values = [getattr(part, name) for part in parts]
            return None if values[0] is None else function(values)

        def chain(slots: list[Any]) -> list[Array]:
            return [*itertools.chain(*slots)]

        return cls(
            {name: join_field([part.fields[name] for part in parts]) for name in parts[0].fields},
            join("objects", Objects.join),
            join("masks", chain),
            parts[0].mask_fill,
            join("sizes", np.concatenate),
            join("images", chain),
            join("draws", np.concatenate),
            join("padded_sizes", np.concatenate),
        )

    def row(self, number: int) -> "Extras":
        def cut(values: Any) -> Any:
            return None if values is None else values[number : number + 1]

        return Extras(
            {name: cut(values) for name, values in self.fields.items()},
            self.objects and self.objects.row(number),
            cut(self.masks),
            self.mask_fill,
            cut(self.sizes),
            cut(self.images),
            cut(self.draws),
            cut(self.padded_sizes),
        )

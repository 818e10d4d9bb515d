"""Cuts the stream into global steps, and gives each rank its rows of them."""

from dataclasses import dataclass
from typing import NamedTuple

from .world import World


class Place(NamedTuple):
    """A point in the stream. Rows count in file order, and mean the same at any world size."""

    epoch: int
    row: int


@dataclass(frozen=True)
class Step:
    epoch: int
    rows: range
    """Those of all ranks."""
    share: range
    """This rank's. In an epoch's last step it may reach past `rows`, or lie wholly beyond them."""

    @property
    def end(self) -> Place:
        return Place(self.epoch, self.rows.stop)

    @property
    def real_rows(self) -> int:
        return max(0, min(self.share.stop, self.rows.stop) - self.share.start)

    def sources(self) -> list[int]:
        """The row that fills each place of the batch.

        Padding goes round the rows of this same step. So it is real images, which batch norm
        needs, it is the same after a resume, and no earlier segment has to be kept for it.
        """
        return [self.rows[(row - self.rows.start) % len(self.rows)] for row in self.share]

    @property
    def first_source(self) -> int:
        return self.share.start if self.share.stop <= self.rows.stop else min(self.sources())


@dataclass(frozen=True)
class Steps:
    samples: int
    batch_size: int
    world: World
    drop_last: bool

    def __post_init__(self) -> None:
        if self.drop_last and self.samples < self.global_batch:
            raise ValueError(
                f"drop_last leaves no step: an epoch has {self.samples} samples, and a step takes "
                f"{self.batch_size} for each of {self.world.size} ranks; lower batch_size"
            )

    @property
    def global_batch(self) -> int:
        return self.batch_size * self.world.size

    @property
    def per_epoch(self) -> int:
        whole, rest = divmod(self.samples, self.global_batch)
        return whole + (rest > 0 and not self.drop_last)

    def starting_at(self, place: Place) -> Step:
        """The next step, which is the following epoch's first if this epoch has no more."""
        epoch, row = place
        if self.samples - row < (self.global_batch if self.drop_last else 1):
            epoch, row = epoch + 1, 0
        first = row + self.world.rank * self.batch_size
        return Step(
            epoch,
            range(row, min(row + self.global_batch, self.samples)),
            range(first, first + self.batch_size),
        )

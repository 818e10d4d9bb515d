"""Cuts the stream into global steps, and gives each rank its rows of them.

A global step is one batch on every rank.
"""

from dataclasses import dataclass
from typing import NamedTuple

from .world import World


class Place(NamedTuple):
    """A point in the stream. Rows count in file order, and mean the same at any world size."""

    epoch: int
    row: int
    order: str | None = None
    """The order of the rows before it, as epoch_order.py names it."""


@dataclass(frozen=True)
class GlobalStep:
    epoch: int
    rows: range
    """The rows of all ranks."""
    rank_rows: range
    """This rank's rows. At the end of an epoch, some or all may lie past `rows`, as padding."""

    @property
    def end(self) -> Place:
        return Place(self.epoch, self.rows.stop)

    @property
    def unpadded_count(self) -> int:
        return max(0, min(self.rank_rows.stop, self.rows.stop) - self.rank_rows.start)

    @property
    def padding(self) -> int:
        return len(self.rank_rows) - self.unpadded_count

    def source_ranges(self) -> list[range]:
        """`source_rows`, as runs of consecutive rows."""
        ranges, left = [], len(self.rank_rows)
        first = (self.rank_rows.start - self.rows.start) % len(self.rows)
        while left:
            ranges.append(self.rows[first : first + left])
            first, left = 0, left - len(ranges[-1])
        return ranges

    def source_rows(self) -> list[int]:
        """The row of the epoch that each row of the batch is copied from.

        Padding cycles through the rows of this same global step. So it is made of real images,
        which batch norm needs, it is the same after a resume, and it needs no earlier segment.
        """
        return [self.rows[(row - self.rows.start) % len(self.rows)] for row in self.rank_rows]

    @property
    def first_source_row(self) -> int:
        return (
            self.rank_rows.start
            if self.rank_rows.stop <= self.rows.stop
            else min(self.source_rows())
        )


@dataclass(frozen=True)
class GlobalSteps:
    samples: int
    batch_size: int
    world: World
    drop_last: bool
    limit: int | None = None
    """The most steps in an epoch."""
    short_last: bool = False
    """Share an epoch's last rows evenly among the ranks, and pad only a rank that gets none."""
    bucket_run: int | None = None

    def __post_init__(self) -> None:
        if self.bucket_run and self.bucket_run % self.global_batch:
            raise ValueError(
                f"a step takes {self.batch_size} samples for each of {self.world.size} ranks, and "
                f"the job's buckets.run is {self.bucket_run}, so steps would mix sizes; set "
                f"buckets.run to a multiple of {self.global_batch}, or change batch_size"
            )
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
        steps = whole + (rest > 0 and not self.drop_last)
        return min(steps, self.limit or steps)

    def starting_at(self, place: Place) -> GlobalStep:
        """The global step at `place`, or the next epoch's first if this epoch has no more."""
        epoch, row = place.epoch, place.row
        # After a resume at another batch size, a short step brings the steps in line with the runs.
        to_align = -row % self.global_batch if self.bucket_run else 0
        if self.drop_last:
            row, to_align = row + to_align, 0
        is_at_limit = self.limit is not None and row >= self.limit * self.global_batch
        if is_at_limit or self.samples - row < (self.global_batch if self.drop_last else 1):
            epoch, row, to_align = epoch + 1, 0, 0
        rows = range(row, min(row + (to_align or self.global_batch), self.samples))
        each, larger = (
            divmod(len(rows), self.world.size) if self.short_last else (self.batch_size, 0)
        )
        rank = self.world.rank
        first = row + rank * each + min(rank, larger)
        return GlobalStep(epoch, rows, range(first, first + max(each + (rank < larger), 1)))

"""Deferred erasing on any device, in a number of operations that does not grow with the batch."""

from collections.abc import Callable

import numpy as np
import torch

from ..batch import Array
from ..erasing import noise


def erase(
    planes: torch.Tensor, draws: Array, value: Array | None, send: Callable[[Array], torch.Tensor]
) -> None:
    """As `prong.erasing.erase`. `send` copies an array to the device.

    It indexes the pixels of all boxes at once, and touches no others. The draws are on the host,
    so every size is known there, and nothing waits for the device.
    """
    rows = np.flatnonzero(draws[:, 2])
    if not len(rows):
        return
    tops, lefts, heights, widths, seeds = draws[rows].T
    areas = heights * widths
    total = int(areas.sum())
    boxes = send(np.stack([areas, areas.cumsum() - areas, rows, tops, lefts, widths, seeds]))
    area, start, row, top, left, width, seed = boxes.repeat_interleave(
        boxes[0], dim=1, output_size=total
    )
    pixel = torch.arange(total, device=planes.device) - start
    if value is None:
        channel = torch.arange(planes.shape[1], device=planes.device)
        index = pixel[:, None] + area[:, None] * channel
        values = noise(seed.int()[:, None], index.int(), torch)
    else:
        values = send(value)
    planes[row, :, top + pixel // width, left + pixel % width] = values

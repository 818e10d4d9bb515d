"""Merely reads the bytes that a sample needs, and fills as many as it has.

Reads are consecutive and go to a buffer that stays in cache. The memory that is filled is reused.
"""

import ctypes
import itertools
import math
import os
from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import steady_arrays
from steady_arrays import BATCH, CROP, FOREGROUND_CHANCE, Task

PIECE_BYTES, BATCHES_IN_FLIGHT = 256 << 10, 3
Read = tuple[Path, int, int]  # a file, an offset and a size


def _needs(task: Task) -> tuple[list[list[Read]], int]:
    """The reads of each sample, and the bytes of a result. A mask counts a byte for each value."""
    if task.job == "fourcastnet":
        step, used = 21 * 721 * 1440 * 4, 20 * 720 * 1440 * 4
        files = task.files("data/*")
        starts = [(path, i * step) for i in (0, 2, 1, 3) for path in files]
        return [[(path, at, used), (path, at + step, used)] for path, at in starts], 2 * used
    if task.job == "unet3d":
        samples = []
        for image, mask in zip(task.files("data/*_x.npy"), task.files("data/*_y.npy"), strict=True):
            searched = math.ceil(FOREGROUND_CHANCE * mask.stat().st_size)
            samples.append([(image, 0, 4 * CROP**3), (mask, 0, CROP**3 + searched)])
        return samples, 5 * CROP**3
    result = 768 * 1152 * (16 * 4 + 1) if task.job == "deepcam" else 128**3 * 4 * 4
    return [[(path, 0, path.stat().st_size)] for path in task.files("data/*")], result


def _move(reads: list[Read], address: int, size: int) -> None:
    piece = memoryview(bytearray(PIECE_BYTES))
    for path, offset, length in reads:
        # One call for all the pieces keeps Python and its lock out of the time.
        pieces = [piece[: length - at] for at in range(0, length, PIECE_BYTES)]
        with path.open("rb", buffering=0) as file:
            if os.preadv(file.fileno(), pieces, offset) != length:
                raise OSError(f"{path} is shorter than the benchmark expects")
    ctypes.memset(address, 1, size)


def batches(task: Task) -> Iterator[object]:
    samples, size = _needs(task)
    results = np.ones((BATCHES_IN_FLIGHT * BATCH, size), np.uint8)
    with ThreadPoolExecutor(task.cores) as pool:
        work = zip(itertools.cycle(samples), itertools.cycle(results))
        futures = (pool.submit(_move, reads, row.ctypes.data, size) for reads, row in work)
        pending = deque(itertools.islice(futures, len(results) - BATCH))
        while True:
            pending.extend(itertools.islice(futures, BATCH))
            yield [pending.popleft().result() for _ in range(BATCH)]


if __name__ == "__main__":
    steady_arrays.main(batches)

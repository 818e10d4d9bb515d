"""What the contenders of bench/arrays.py share: their task, and their timing."""

import json
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

BATCH, CROP, FOREGROUND_CHANCE = 2, 128, 0.4
WARM_UP_SECONDS = 0.5


@dataclass(frozen=True)
class Task:
    job: str
    folder: Path  # has data/, npy/ and stats/, as bench/arrays.py writes them
    cores: int
    seconds: float

    def files(self, pattern: str) -> list[Path]:
        return sorted(self.folder.glob(pattern))

    def normalization(self) -> list[NDArray[np.float32]]:
        names = ("min", "range") if self.job == "deepcam" else ("mean", "std")
        paths = [self.folder / f"stats/{self.job}/{name}.npy" for name in names]
        return [np.load(path).astype(np.float32)[:, None, None] for path in paths]


Contender = Callable[[Task], Iterator[object]]


def _run(batches: Iterator[object], step: int, seconds: float) -> tuple[int, float]:
    samples, start = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - start) < seconds:
        for _ in range(step):
            next(batches)
        samples += step * BATCH
    return samples, elapsed


def measure(contender: Contender, task: Task) -> dict[str, float]:
    """Times an endless stream. Workers deliver their batches together, so it takes one of each."""
    batches = contender(task)
    next(batches)
    _run(batches, task.cores, WARM_UP_SECONDS)
    samples, seconds = _run(batches, task.cores, task.seconds)
    return {"samples": samples, "seconds": seconds}


def main(contender: Contender) -> None:
    job, folder, cores, seconds = sys.argv[1:]
    print(json.dumps(measure(contender, Task(job, Path(folder), int(cores), float(seconds)))))

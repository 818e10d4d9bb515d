"""Prong's loader in this process, for bench/arrays.py."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

import steady_arrays
from steady_arrays import BATCH, Task

REPOSITORY = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(REPOSITORY / "python"))

import prong  # noqa: E402


def batches(task: Task) -> Iterator[object]:
    os.chdir(task.folder)
    keys = {"dataset.path": "data", "epochs": "unlimited"}
    job = REPOSITORY / f"jobs/{task.job}.yaml"
    loader = prong.Loader.from_job(job, BATCH, set=keys, threads=task.cores)
    while True:
        yield from map(tuple, loader)


if __name__ == "__main__":
    steady_arrays.main(batches)

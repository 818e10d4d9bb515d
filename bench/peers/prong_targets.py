"""Prong's loader in this process, for bench/detection.py. Its batches are padded and stacked, and
have a whole uint8 mask for each instance."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import steady_targets
from steady_targets import BATCH, Task

REPOSITORY = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(REPOSITORY / "python"))

import prong  # noqa: E402


def open_loader(task: Task, **keys: Any) -> Any:
    targets = ["instance_masks" if task.has_instance_masks else "boxes"]
    targets = ["masks"] if task.job == "segmentation" else targets
    dataset = {"path": str(task.folder / "pack"), "targets": targets}
    keys |= {"dataset": dataset, "epochs": "unlimited"}
    job = REPOSITORY / f"jobs/{task.job}.yaml"
    return prong.Loader.from_job(job, BATCH, set=keys, raw=True, drop_last=True)


def batches(task: Task) -> Iterator[object]:
    loader = open_loader(task)
    while True:
        yield from loader


if __name__ == "__main__":
    steady_targets.main(batches, f"Prong {prong.__version__}")

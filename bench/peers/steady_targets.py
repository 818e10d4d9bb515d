"""What the contenders of bench/detection.py share: their command line, and their timing."""

import argparse
import json
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

BATCH, WARM_UP_BATCHES = 16, 4
MEAN_COLOR = (123, 117, 104)
SHORT_SIDES = list(range(480, 801, 32))


@dataclass(frozen=True)
class Task:
    folder: Path  # as coco_data.py writes it
    job: str
    has_instance_masks: bool


def main(make_batches: Callable[[Task], Iterator[object]], version: str) -> None:
    """Times an endless stream of batches, and prints one line of JSON."""
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("job")
    parser.add_argument("--instance-masks", action="store_true")
    parser.add_argument("--seconds", type=float, required=True)
    args = parser.parse_args()
    batches = make_batches(Task(args.folder, args.job, args.instance_masks))
    for _ in range(WARM_UP_BATCHES):
        next(batches)
    samples, start = 0, time.perf_counter()
    while (seconds := time.perf_counter() - start) < args.seconds:
        next(batches)
        samples += BATCH
    print(json.dumps({"samples": samples, "seconds": seconds, "version": version}), flush=True)

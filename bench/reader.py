"""Measures the Python reader on one core, with the segments in the page cache.

PYTHONPATH=python python bench/reader.py CLASS_FOLDERS

It needs PyTorch and xxhash.
"""

import argparse
import os
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import h5py
import machine
import prong
import prong.torch
import torch
import trainer_jobs

SAMPLES = 4096
SECONDS = 0.5

Pass = Callable[[], Iterator[int]]


def stage(binary: Path, photos: Path, folder: Path) -> Path:
    """The evaluation job, whose one epoch can be read without end."""
    files = sorted(path.resolve() for path in photos.glob("*/*"))
    if not files:
        raise machine.BenchError(f"{photos} holds no class folders of images")
    links = folder / "images/all"
    links.mkdir(parents=True)
    for number in range(SAMPLES):
        file = files[number % len(files)]
        (links / f"{number}{file.suffix}").symlink_to(file)
    return trainer_jobs.stage_evaluation(binary, links.parent, folder / "out")


def through(loader: Any) -> Pass:
    return lambda: map(len, loader)


def through_h5py(output: Path, batch_size: int) -> Iterator[int]:
    for path in sorted(output.glob("epoch-00000/*.h5")):
        with h5py.File(path, locking=False) as segment:
            images = segment["images"]
            for first in range(0, len(images), batch_size):
                yield len(images[first : first + batch_size])


def rate(one_pass: Pass) -> float:
    """Over whole passes, less the first batches, which may have been read before the clock ran."""
    began, samples, read_ahead = time.perf_counter(), 0, 0
    while (seconds := time.perf_counter() - began) < SECONDS:
        sizes = list(one_pass())
        samples += sum(sizes)
        read_ahead = sum(sizes[:2])
    return (samples - read_ahead) / seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("photos", type=Path, help="class folders of any images")
    parser.add_argument("--prong", type=Path, default=trainer_jobs.DEFAULT_BINARY)
    parser.add_argument("--batch-size", type=int, default=64)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        output, size = stage(options.prong, options.photos, Path(folder)), options.batch_size
        machine.warm(output)
        os.sched_setaffinity(0, machine.pick_cpus(1))
        torch.set_num_threads(1)
        ways = {
            "NumPy, uint8": through(prong.Loader(output, size, raw=True)),
            "NumPy, uint8, verified": through(prong.Loader(output, size, raw=True, verify=True)),
            "NumPy, normalised": through(prong.Loader(output, size)),
            "PyTorch, uint8": through(prong.torch.Loader(output, size, raw=True)),
            "PyTorch, normalised on the CPU": through(prong.torch.Loader(output, size)),
            "plain h5py, uint8": lambda: through_h5py(output, size),
        }
        rates: dict[str, list[float]] = {name: [] for name in ways}
        for _ in range(options.rounds):
            for name, one_pass in ways.items():
                rates[name].append(rate(one_pass))

    print(f"224x224 images/s in batches of {size}, on one core of {machine.cpu_model()}")
    for name, found in rates.items():
        spread = f"{min(found):,.0f} to {max(found):,.0f}"
        print(f"{name:32} {statistics.median(found):8,.0f}  ({spread})")


if __name__ == "__main__":
    machine.exit_on_error(main)

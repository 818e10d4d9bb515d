"""Trains on Fashion-MNIST twice: fed live by Prong through a window, and by torchvision.

PYTHONPATH=python python bench/fashion.py

It needs Debian's dataset-fashion-mnist, or a folder with the same four files.
"""

import argparse
import gzip
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

import machine
import numpy as np
import trainer_jobs
from PIL import Image

BATCH_SIZE, PADDING = 64, 2
MEAN, STD = [0.286] * 3, [0.353] * 3
RANKS, WINDOW, SEGMENT_SAMPLES = 2, 2, 4096
ALLOWED_POINTS = 1.0


def write_class_folders(source: Path, folder: Path) -> None:
    for split, prefix in [("train", "train"), ("test", "t10k")]:
        pixels = gzip.decompress((source / f"{prefix}-images-idx3-ubyte.gz").read_bytes())
        labels = gzip.decompress((source / f"{prefix}-labels-idx1-ubyte.gz").read_bytes())[8:]
        images = np.frombuffer(pixels, np.uint8, offset=16).reshape(-1, 28, 28)
        for label in set(labels):
            (folder / split / str(label)).mkdir(parents=True)
        for number, (image, label) in enumerate(zip(images, labels, strict=True)):
            Image.fromarray(image).save(folder / split / str(label) / f"{number:05}.png")


def write_job(folder: Path, split: str, epochs: int, seed: int) -> Path:
    normalize = {"normalize": {"mean": MEAN, "std": STD}}
    output: dict[str, object] = {"path": str(folder / f"out-{split}"), "dtype": "uint8"}
    job: dict[str, object] = {"dataset": {"path": str(folder / "images" / split)}, "output": output}
    if split == "train":
        crop = {"random_crop": {"size": 28, "padding": PADDING}}
        job |= {"seed": seed, "epochs": epochs, "threads": 1}
        job["recipe"] = [crop, "random_horizontal_flip", normalize]
        output |= {"window": WINDOW, "segment_samples": SEGMENT_SAMPLES}
    else:
        job |= {"shuffle": False, "recipe": [{"center_crop": {"size": 28}}, normalize]}
    path = folder / f"{split}.yaml"
    path.write_text(json.dumps(job))
    return path


def train(source: str, folder: Path, epochs: int, seed: int) -> float:
    """Returns the test accuracy in percent."""
    torchrun = ["-m", "torch.distributed.run", "--nproc-per-node", RANKS, "--standalone"]
    script = Path(__file__).with_name("fashion_trainer.py")
    command = [sys.executable, *torchrun, "--local-addr=127.0.0.1", script]
    cores = min(RANKS, len(os.sched_getaffinity(0)))
    output = machine.run_pinned([*command, source, folder, epochs, seed], cores)
    right, count = map(int, output.splitlines()[-1].split())
    machine.log(f"seed {seed}, {source}: {right} of {count} right")
    return 100 * right / count


def segments_on_disk(output: Path) -> set[tuple[str, str]]:
    files = ((folder, name) for folder, _, names in os.walk(output) for name in names)
    return {(folder, name.split(".")[0]) for folder, name in files if name.startswith("segment-")}


def watch_disk(output: Path, stop: threading.Event, counts: set[int]) -> None:
    while not stop.wait(0.02):
        # A walk is no snapshot, but what two walks both see was there at one moment.
        counts.add(len(segments_on_disk(output) & segments_on_disk(output)))


def train_live(binary: Path, folder: Path, epochs: int, seed: int) -> float:
    job, output = write_job(folder, "train", epochs, seed), folder / "out-train"
    command = ["mpirun", "--oversubscribe", "--bind-to", "none", "-np", str(RANKS)]
    stop, counts = threading.Event(), {0}
    threading.Thread(target=watch_disk, args=(output, stop, counts), daemon=True).start()
    with subprocess.Popen([*command, binary, "run", job], stdin=subprocess.DEVNULL) as runtime:
        try:
            accuracy = train("prong", folder, epochs, seed)
            if runtime.wait(60) != 0:
                raise machine.BenchError("the runtime failed")
        finally:
            stop.set()
            runtime.terminate()
    machine.log(f"most segments on disk, whole or open: {max(counts)}")
    if max(counts) > WINDOW:
        raise machine.BenchError(f"{output} passed its window of {WINDOW}")
    shutil.rmtree(output)
    return accuracy


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, default=Path("/usr/share/datasets/fashion-mnist"))
    parser.add_argument("--prong", type=Path, default=trainer_jobs.DEFAULT_BINARY)
    parser.add_argument("--epochs", type=int, default=2)
    parser.add_argument("--seeds", type=int, default=1, help="how many pairs of runs")
    options = parser.parse_args()

    ours, theirs = [], []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_class_folders(options.data, folder / "images")
        trainer_jobs.stage(options.prong, write_job(folder, "test", 1, 0))
        for seed in range(options.seeds):
            ours.append(train_live(options.prong, folder, options.epochs, seed))
            theirs.append(train("torchvision", folder, options.epochs, seed))

    for source, found in [("Prong", ours), ("torchvision", theirs)]:
        each = ", ".join(f"{accuracy:.2f}" for accuracy in found)
        print(f"{source:12} {statistics.mean(found):.2f}%  ({each})")
    if abs(statistics.mean(ours) - statistics.mean(theirs)) > ALLOWED_POINTS:
        raise machine.BenchError(f"the accuracies are more than {ALLOWED_POINTS:g} point apart")


if __name__ == "__main__":
    machine.exit_on_error(main)

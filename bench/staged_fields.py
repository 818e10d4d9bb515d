"""Measures what fields cost the training job: a live stream and its loader, on one core.

PYTHONPATH=python python bench/staged_fields.py CLASS_FOLDERS

The streams with and without fields run at the same time on that core, and their CPU times are
compared. A shared machine's speed varies by more than fields cost, and so it slows both alike.
"""

import argparse
import csv
import os
import subprocess
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import machine
import prong
import trainer_jobs

ROWS, EPOCHS, BATCH_SIZE = 2048, 12, 256
# A seventh of the usual length, so that the cost of closing a segment is not understated.
SEGMENT_SAMPLES = 1024
FINDINGS = [f"finding{number}" for number in range(14)]
FIELDS = f"dataset.fields={{caption: caption, age: age, findings: [{', '.join(FINDINGS)}]}}"


def write_list(photos: Path, path: Path) -> None:
    files = sorted(file.resolve() for file in photos.glob("*/*"))
    if not files:
        raise machine.BenchError(f"{photos} holds no class folders of images")
    with path.open("w", newline="") as file:
        rows = csv.writer(file)
        rows.writerow(["path", "label", "caption", "age", *FINDINGS])
        for row in range(ROWS):
            caption = (
                f"photograph number {row}, with a caption of about eighty bytes, as on the web"
            )
            findings = [row >> bit & 1 for bit in range(len(FINDINGS))]
            rows.writerow([files[row % len(files)], row % 10, caption, row % 90, *findings])


def as_options(*assignments: str) -> list[str]:
    return [word for assignment in assignments for word in ("--set", assignment)]


def read_stream(output: str, has_fields: bool) -> None:
    with prong.Loader(output, BATCH_SIZE, raw=True, timeout=30) as loader:
        for _ in range(EPOCHS):
            if {bool(batch.fields) for batch in loader} != {has_fields}:
                raise machine.BenchError("a pack gives other fields than it was made with")


def stream_cost(binary: Path, pack: Path, has_fields: bool) -> float:
    """The microseconds of CPU time that the runtime and the loader take for an image."""
    before = sum(os.times()[:4])
    with tempfile.TemporaryDirectory(dir="/dev/shm") as output:
        keys = as_options(
            f"dataset.path={pack}",
            f"output.path={output}",
            f"epochs={EPOCHS}",
            "output.window=2",
            f"output.segment_samples={SEGMENT_SAMPLES}",
        )
        command = [str(binary), "run", str(trainer_jobs.ROOT / "jobs/imagenet-train.yaml"), *keys]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as runtime:
            try:
                read_stream(output, has_fields)
            finally:
                runtime.terminate()
    return (sum(os.times()[:4]) - before) / (ROWS * EPOCHS) * 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--prong", type=Path, default=trainer_jobs.ROOT / "build/prong")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_list(options.photos, folder / "list.csv")
        for has_fields in (False, True):
            keys = as_options("dataset.label_field=label", *([FIELDS] if has_fields else []))
            command = [options.prong, "pack", folder / "list.csv", folder / str(has_fields), *keys]
            subprocess.run(command, check=True, capture_output=True)
        os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
        print(f"CPU time for an image, on one core of {machine.cpu_model()}")
        for _ in range(options.rounds):
            with ProcessPoolExecutor(2) as pool:
                runs = [
                    pool.submit(stream_cost, options.prong, folder / str(has_fields), has_fields)
                    for has_fields in (False, True)
                ]
            plain, ours = (run.result() for run in runs)
            print(f"{plain:.0f} µs without fields, {ours:.0f} µs with: {ours / plain - 1:+.1%}")


if __name__ == "__main__":
    main()

"""Stages the training job with several layouts of ranks and threads, and prints a table.

    python bench/scaling.py build/prong PACK /dev/shm 1x1 1x2 2x1 8x1

The layouts take turns, so that a machine whose speed drifts treats them alike.
"""

import argparse
import json
import statistics
import subprocess
import tempfile
from pathlib import Path
from typing import Any

JOB = Path(__file__).resolve().parents[1] / "jobs/imagenet-train.yaml"


def stage(options: argparse.Namespace, layout: str) -> Any:
    ranks, _, threads = layout.partition("x")
    with tempfile.TemporaryDirectory(dir=options.scratch) as folder:
        keys = {
            "dataset.path": options.dataset,
            "output.path": folder,
            "output.window": "null",
            "epochs": options.epochs,
            "threads": threads,
            "accelerator": "none",
        }
        words = [word for key, value in keys.items() for word in ("--set", f"{key}={value}")]
        launch = ["mpirun", "--oversubscribe", "--bind-to", "none", "-np", ranks]
        subprocess.run([*launch, options.prong, "run", JOB, *words], check=True)
        return json.loads(Path(folder, "report.json").read_bytes())


def main() -> None:
    parser = argparse.ArgumentParser(description=(__doc__ or "").partition("\n")[0])
    parser.add_argument("prong", type=Path)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("scratch", type=Path, help="a folder on the file system to stage to")
    parser.add_argument("layouts", nargs="+", metavar="RANKSxTHREADS")
    parser.add_argument("--epochs", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    rounds = [[stage(options, layout) for layout in options.layouts] for _ in range(options.rounds)]
    print("| ranks x threads | samples/s | range | write | open and close |\n|---|---|---|---|---|")
    for layout, reports in zip(options.layouts, zip(*rounds, strict=True), strict=True):
        rates = [report["samples_per_second"] for report in reports]
        write, close = (
            statistics.median(report["summary"]["writers"][key] for report in reports)
            for key in ("write", "open_and_close")
        )
        print(
            f"| {layout} | {statistics.median(rates):,.0f} "
            f"| {min(rates):,.0f} to {max(rates):,.0f} | {write:.0%} | {close:.0%} |"
        )


if __name__ == "__main__":
    main()

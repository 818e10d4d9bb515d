"""How soon a job on a very long list makes its first sample, and the memory of its node.

    python3 bench/large_list.py FOLDER [--samples 14197122] [--ranks 1 2 8] [--source list]

The list is the size and shape of ImageNet-21k's. Each class folder is a link to the same tiny
images, so the dataset takes little more disk than the list. It stays in FOLDER for the next run.
"""

import argparse
import contextlib
import json
import math
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

CLASSES = 21841
IMAGE = b"P5 8 8 255\n" + bytes(range(64))
PRONG = Path(__file__).resolve().parents[1] / "build/prong"


def write_list(folder: Path, samples: int) -> Path:
    """Rows such as "train/n00001234/image_00000000567.JPEG 1234"."""
    path = folder / f"list-{samples}.txt"
    if path.exists():
        return path
    names = [f"image_{number:011}.JPEG" for number in range(math.ceil(samples / CLASSES))]
    for part in ("images", "train"):
        (folder / part).mkdir(parents=True, exist_ok=True)
    for name in names:
        (folder / "images" / name).write_bytes(IMAGE)
    partial = path.with_suffix(".partial")
    with partial.open("w") as file:
        for label in range(CLASSES):
            own = f"train/n{label:08}"
            with contextlib.suppress(FileExistsError):
                (folder / own).symlink_to("../images")
            count = samples * (label + 1) // CLASSES - samples * label // CLASSES
            file.write("".join(f"{own}/{name} {label}\n" for name in names[:count]))
    return partial.rename(path)


def family_of(process: int) -> list[int]:
    family = [process]
    for member in family:
        with contextlib.suppress(OSError):
            for children in Path(f"/proc/{member}/task").glob("*/children"):
                family += map(int, children.read_text().split())
    return family


def memory_of(family: list[int]) -> int:
    """The sum of the proportional set sizes, which counts a shared page once, in bytes."""
    total = 0
    for member in family:
        with contextlib.suppress(OSError):
            lines = Path(f"/proc/{member}/smaps_rollup").read_text().splitlines()
            total += sum(1024 * int(line.split()[1]) for line in lines if line.startswith("Pss:"))
    return total


def measure(prong: Path, dataset: Path, out: Path, ranks: int) -> tuple[float, int]:
    """The seconds from the launch to the first segment, and the peak memory until then."""
    job = {
        "dataset": {"path": str(dataset), "scans": str(out.with_name("scans"))},
        "threads": 1,
        "accelerator": "none",
        "recipe": [{"center_crop": {"size": 8}}],
        "output": {"path": str(out), "segment_samples": 2048, "window": 2, "consumers": ["train"]},
    }
    out.with_suffix(".yaml").write_text(json.dumps(job))
    shutil.rmtree(out, ignore_errors=True)
    launcher = ["mpirun", "--oversubscribe", "--bind-to", "none", "-np", str(ranks)]
    start, peak = time.monotonic(), 0
    with subprocess.Popen([*launcher, prong, "run", out.with_suffix(".yaml")]) as process:
        while not (out / "epoch-00000/segment-00000.h5").exists():
            if process.poll() is not None:
                raise SystemExit("the job ended before its first segment")
            peak = max(peak, memory_of(family_of(process.pid)))
            time.sleep(0.1)
        seconds = time.monotonic() - start
        peak = max(peak, memory_of(family_of(process.pid)))
        os.kill(process.pid, signal.SIGTERM)
    shutil.rmtree(out)
    return seconds, peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--samples", type=int, default=14_197_122)
    parser.add_argument("--ranks", type=int, nargs="*", default=[1, 2, 8])
    parser.add_argument("--source", choices=["list", "folders", "pack"], default="list")
    parser.add_argument("--prong", type=Path, default=PRONG)
    options = parser.parse_args()
    dataset = write_list(options.folder, options.samples)
    if options.source == "folders":
        dataset = options.folder / "train"
    elif options.source == "pack":
        if not (dataset.with_suffix(".pack") / "index.prong").exists():
            subprocess.run(
                [options.prong, "pack", dataset, dataset.with_suffix(".pack")], check=True
            )
        dataset = dataset.with_suffix(".pack")
    for ranks in options.ranks:
        seconds, peak = measure(options.prong, dataset, options.folder / "out", ranks)
        print(f"{ranks} ranks: first segment after {seconds:.1f} s, {peak / 2**30:.2f} GiB")


if __name__ == "__main__":
    main()

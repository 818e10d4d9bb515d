"""How soon a job on a very long list makes its first sample, and the memory of its node.

    python3 bench/large_list.py FOLDER [--samples 14197122] [--ranks 1 2 8] [--source list]
        [--captions]

The list is the size and shape of ImageNet-21k's. Each class folder is a link to the same tiny
images, so the dataset takes little more disk than the list. It stays in FOLDER for the next run.
With --captions, each row has a caption of about 70 bytes, which the job reads as a field.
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


def caption(label: int, name: str) -> str:
    return f"a photo, taken on a dull day, of item {name[6:17]} in class {label} (\u00e9t\u00e9)"


def csv_row(path: str, label: int, text: str) -> str:
    return f'{path},{label},"{text}"\n'


def json_row(path: str, label: int, text: str) -> str:
    return f'{{"file_name": "{path}", "label": {label}, "text": "{text}"}}\n'


def write_list(folder: Path, samples: int, extension: str) -> Path:
    """Rows such as "train/n00001234/image_00000000567.JPEG 1234", or else with a caption too."""
    path = folder / f"list-{samples}.{extension}"
    if path.exists():
        return path
    names = [f"image_{number:011}.JPEG" for number in range(math.ceil(samples / CLASSES))]
    for part in ("images", "train"):
        (folder / part).mkdir(parents=True, exist_ok=True)
    for name in names:
        (folder / "images" / name).write_bytes(IMAGE)
    partial = path.with_suffix(".partial")
    row = {"csv": csv_row, "jsonl": json_row}.get(extension)
    with partial.open("w", encoding="utf-8") as file:
        if extension == "csv":
            file.write("file_name,label,text\n")
        for label in range(CLASSES):
            own = f"train/n{label:08}"
            with contextlib.suppress(FileExistsError):
                (folder / own).symlink_to("../images")
            count = samples * (label + 1) // CLASSES - samples * label // CLASSES
            rows = (
                row(f"{own}/{name}", label, caption(label, name))
                if row
                else f"{own}/{name} {label}\n"
                for name in names[:count]
            )
            file.write("".join(rows))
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


def measure(prong: Path, dataset: dict[str, object], out: Path, ranks: int) -> tuple[float, int]:
    """The seconds from the launch to the first segment, and the peak memory until then."""
    job = {
        "dataset": {**dataset, "scans": str(out.with_name("scans"))},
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
    parser.add_argument("--source", choices=["list", "jsonl", "folders", "pack"], default="list")
    parser.add_argument("--captions", action="store_true")
    parser.add_argument("--prong", type=Path, default=PRONG)
    options = parser.parse_args()
    if options.captions and options.source == "folders":
        parser.error("folders have no captions")
    extension = "jsonl" if options.source == "jsonl" else "csv" if options.captions else "txt"
    dataset = write_list(options.folder, options.samples, extension)
    if options.source == "folders":
        dataset = options.folder / "train"
    elif options.source == "pack":
        pack = dataset.with_suffix(f".{extension}.pack")
        if not (pack / "index.prong").exists():
            fields = ["--set=dataset.fields=[text]"] if options.captions else []
            subprocess.run([options.prong, "pack", dataset, pack, *fields], check=True)
        dataset = pack
    keys: dict[str, object] = {"path": str(dataset)}
    if options.captions:
        keys["fields"] = ["text"]
    for ranks in options.ranks:
        seconds, peak = measure(options.prong, keys, options.folder / "out", ranks)
        print(f"{ranks} ranks: first segment after {seconds:.1f} s, {peak / 2**30:.2f} GiB")


if __name__ == "__main__":
    main()

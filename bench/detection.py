"""Times the detection and segmentation jobs on one core, beside torchvision and DALI. It also
measures the padding that buckets save, and the start of a job on annotations of COCO's size."""

import argparse
import dataclasses
import hashlib
import json
import math
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

import large_list
import machine
import options
import tables
from contenders import PEERS_FOLDER
from measurement import Measurement, alternate, median_rate, median_ratio
from prong_runs import REPOSITORY, Prong

PARTS = ["speed", "padding", "start"]
SCRIPTS = {
    "torchvision": ("torch", "torchvision_targets.py"),
    "DALI": ("dali", "dali_targets.py"),
    "in process": ("reader", "prong_targets.py"),
}
STAGED = "staged"
# A staged run must be much longer than its window, whose files are all new at first.
STAGED_SAMPLES_PER_SECOND, SEGMENT_SAMPLES = 1000, 32


@dataclass(frozen=True)
class Case:
    job: str
    target: str  # for dataset.targets

    @property
    def contenders(self) -> list[str]:
        peers = ["torchvision"] if self.target == "instance_masks" else ["DALI", "torchvision"]
        return [*peers, "in process", STAGED]


CASES = {
    "coco-lsj": Case("coco-lsj", "instance_masks"),
    "coco-multiscale": Case("coco-multiscale", "instance_masks"),
    "ssd": Case("ssd", "boxes"),
    "segmentation": Case("segmentation", "masks"),
    "coco-lsj-boxes": Case("coco-lsj", "boxes"),
    "coco-multiscale-boxes": Case("coco-multiscale", "boxes"),
}

Results = dict[str, list[Measurement]]


def _parse() -> argparse.Namespace:
    parser = options.make_parser("bench/run detection", __doc__)
    parser.set_defaults(samples=1600)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--jobs", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--seconds", type=options.positive, default=8, help="of a run (default: 8)")
    return parser.parse_args()


def _python(environment: str) -> Path:
    return machine.cache_folder() / f"bench-{environment}/bin/python"


def _prepare(folder: Path, prong: Prong, repack: bool, kind: str, *arguments: object) -> Path:
    cores = len(machine.all_cpus())
    if not (folder / "objects.json").exists():
        machine.log(f"writing {folder}")
        script = REPOSITORY / "bench/coco_data.py"
        machine.run_pinned([_python("torch"), script, kind, folder, *arguments], 1)
    if repack or not (folder / "pack/index.prong").exists():
        machine.log(f"packing {folder}")
        shutil.rmtree(folder / "pack", ignore_errors=True)
        command = [prong.program, "pack", folder / "images", folder / "pack", "--threads", cores]
        command += ["--set", f"dataset.annotations={folder}/objects.json"]
        command += ["--set", f"dataset.masks={folder}/masks"] if kind == "photos" else []
        machine.run_pinned(command, cores)
    return folder


def _measure(
    name: str, case: Case, folder: Path, prong: Prong, args: argparse.Namespace
) -> Measurement:
    if name == STAGED:
        dataset = json.dumps({"path": str(folder / "pack"), "targets": [case.target]})
        settings = [f"dataset={dataset}", f"output.segment_samples={SEGMENT_SAMPLES}"]
        live = dataclasses.replace(prong, settings=[*settings, *prong.settings], consumer="follow")
        epochs = math.ceil(args.seconds * STAGED_SAMPLES_PER_SECOND / args.samples)
        return live.stage(case.job, folder / "pack", args.samples, 1, 1, epochs)
    environment, script = SCRIPTS[name]
    command = [_python(environment), PEERS_FOLDER / script, folder, case.job]
    command += [
        "--seconds",
        args.seconds,
        *["--instance-masks"] * (case.target == "instance_masks"),
    ]
    library = {"PRONG_LIBRARY": str(prong.program.with_name("libprong.so"))}
    return Measurement(**json.loads(machine.run_pinned(command, 1, library).splitlines()[-1]))


def _speed_row(title: str, results: Results) -> list[str]:
    rates = [f"{median_rate(results[n]):,.0f}" if n in results else "" for n in [*SCRIPTS, STAGED]]
    pairs = [("in process", "torchvision"), (STAGED, "torchvision"), ("in process", "DALI")]
    ratios = [
        f"{median_ratio(results[a], results[b]):.1f}" if b in results else "" for a, b in pairs
    ]
    return [title, *rates, *ratios]


def _speed(folder: Path, prong: Prong, args: argparse.Namespace) -> dict[str, Results]:
    machine.warm(folder)
    results: dict[str, Results] = {}
    for title in args.jobs:
        results[title] = {name: [] for name in CASES[title].contenders}
        for number, name in alternate(list(results[title]), args.rounds):
            run = _measure(name, CASES[title], folder, prong, args)
            results[title][name].append(run)
            machine.log(f"round {number}/{args.rounds}, {title}, {name}: {run.rate:,.0f} samples/s")
    ratios = ["in process / torchvision", "staged / torchvision", "in process / DALI"]
    print(f"Samples a second on one core of {machine.cpu_model()}.", end=" ")
    print(f"Medians of {tables.count(args.rounds, 'round')}.\n")
    rows = [_speed_row(title, runs) for title, runs in results.items()]
    print(tables.markdown(["job", *SCRIPTS, STAGED, *ratios], rows), end="\n\n")
    return results


def _padding(folder: Path, prong: Prong) -> object:
    command = [_python("reader"), PEERS_FOLDER / "bucket_padding.py", folder]
    library = {"PRONG_LIBRARY": str(prong.program.with_name("libprong.so"))}
    shares = json.loads(machine.run_pinned(command, len(machine.all_cpus()), library))
    rows = [[side, *(f"{share:.0%}" for share in own.values())] for side, own in shares.items()]
    print("The share of a batch's pixels that is padding.\n")
    print(tables.markdown(["short side", *next(iter(shares.values()))], rows), end="\n\n")
    return shares


def _start(folder: Path, prong: Prong) -> object:
    annotations = folder / "objects.json"
    machine.warm(annotations)
    sources: dict[str, dict[str, object]] = {
        "the file": {"path": str(folder / "images"), "annotations": str(annotations)},
        "a pack": {"path": str(folder / "pack")},
    }
    rows = []
    for name, dataset in sources.items():
        for ranks in (1, 4):
            shutil.rmtree(folder / "scans", ignore_errors=True)
            seconds, peak = large_list.measure(prong.program, dataset, folder / "out", ranks)
            rows.append([name, str(ranks), f"{seconds:.1f}", f"{peak / 2**30:.2f}"])
    print(
        f"From the launch to the first segment, with {annotations.stat().st_size / 1e6:.0f} MB.\n"
    )
    print(tables.markdown(["annotations from", "ranks", "seconds", "GiB for the node"], rows))
    return rows


def main() -> None:
    args = _parse()
    prong = options.prong_from(args)
    prong.version()
    results: dict[str, object] = {}
    if "speed" in args.parts or "padding" in args.parts:
        digest = hashlib.sha256(bytes(args.photos.resolve())).hexdigest()[:8]
        folder = args.work.resolve() / f"coco-{digest}-{args.samples}"
        _prepare(folder, prong, args.repack, "photos", args.photos, args.samples)
    if "speed" in args.parts:
        results["speed"] = _speed(folder, prong, args)
    if "padding" in args.parts:
        results["padding"] = _padding(folder, prong)
    sys.stdout.flush()
    if "start" in args.parts:
        large = _prepare(args.work.resolve() / "coco-large", prong, args.repack, "large")
        results["start"] = _start(large, prong)
    if args.json:
        args.json.write_text(json.dumps(results, default=dataclasses.asdict, indent=2) + "\n")


if __name__ == "__main__":
    machine.exit_on_error(main)

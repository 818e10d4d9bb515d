"""Runs the training job from Parquet and zip beside loose files, and with fields beside without."""

import argparse
import csv
import dataclasses
import functools
import json
import os
import sys
import tempfile
import time
import zipfile
from collections.abc import Callable
from pathlib import Path

import machine
import options
import pyarrow as pa
import pyarrow.parquet as pq
import tables
import workload
from consumer import BATCH_SIZE
from machine import BenchError
from measurement import Measurement, alternate, median_rate, median_ratio
from prong_runs import REPOSITORY, Prong

sys.path.insert(0, str(REPOSITORY / "python"))
import prong

FINDINGS = [f"finding{number}" for number in range(14)]
FIELDS = f"dataset.fields={{caption: caption, id: id, findings: [{', '.join(FINDINGS)}]}}"
CAPTION = "A photograph of a small brown dog that runs along the beach, with a ball, number {}"

Heats = dict[str, Callable[[], Measurement]]


def _write_sources(files: list[Path], folder: Path) -> dict[str, Path]:
    """Each holds its own copy of each sample, so that all take as much of the caches."""
    names = [f"{file.parent.name}/{file.name}" for file in files]
    contents = [file.read_bytes() for file in files]
    sources = {
        "Loose files": folder / "loose",
        "Parquet, plain": folder / "plain.parquet",
        "Zip, stored": folder / "stored.zip",
        "Zip, deflated": folder / "deflated.zip",
        "Parquet, Snappy, packed by the job": folder / "snappy.parquet",
    }
    for name, content in zip(names, contents, strict=True):
        (folder / "loose" / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / "loose" / name).write_bytes(content)
    for stem, method in (("stored", zipfile.ZIP_STORED), ("deflated", zipfile.ZIP_DEFLATED)):
        with zipfile.ZipFile(folder / f"{stem}.zip", "w", method) as archive:
            for name, content in zip(names, contents, strict=True):
                archive.writestr(name, content)
    images = pa.StructArray.from_arrays([contents, names], ["bytes", "path"])
    table = pa.table({"image": images, "label": [int(file.parent.name) for file in files]})
    pq.write_table(
        table,
        folder / "plain.parquet",
        row_group_size=100,
        compression="none",
        use_dictionary=False,
    )
    pq.write_table(table, folder / "snappy.parquet", row_group_size=100)
    return sources


def _stage(runner: Prong, source: Path, samples: int, args: argparse.Namespace) -> Measurement:
    machine.warm(source)
    return runner.stage("train", source, samples, 1, args.cores, args.epochs)


def _source_heats(files: list[Path], folder: Path, args: argparse.Namespace) -> Heats:
    runner = dataclasses.replace(options.prong_from(args), consumer="follow")
    return {
        name: functools.partial(_stage, runner, source, len(files), args)
        for name, source in _write_sources(files, folder).items()
    }


def _write_packs(files: list[Path], folder: Path, args: argparse.Namespace) -> dict[str, Path]:
    listing = folder / "train.csv"
    with listing.open("w", newline="") as stream:
        table = csv.writer(stream)
        table.writerow(["path", "label", "caption", "id", *FINDINGS])
        for row, file in enumerate(files):
            findings = [row >> bit & 1 for bit in range(len(FINDINGS))]
            table.writerow([file, int(file.parent.name), CAPTION.format(row), row, *findings])
    packs = {"no fields": folder / "plain.pack", "fields": folder / "fields.pack"}
    for name, pack in packs.items():
        settings = ["--set", FIELDS] if name == "fields" else []
        machine.run_pinned([args.prong, "pack", listing, pack, *settings], len(machine.all_cpus()))
    return packs


def _in_process(pack: Path, has_fields: bool, args: argparse.Namespace) -> Measurement:
    machine.warm(pack)
    settings = {"dataset.path": str(pack), "epochs": args.epochs + 1, "threads": args.cores}
    job, cpus = REPOSITORY / "jobs/imagenet-train.yaml", os.sched_getaffinity(0)
    os.sched_setaffinity(0, machine.pick_cpus(args.cores))
    with prong.Loader.from_job(job, BATCH_SIZE, set=settings, raw=True, last="short") as loader:
        if any(len(batch.fields) != 3 * has_fields for batch in list(loader)):
            raise BenchError(f"{pack} does not give the fields that it was made with")
        start = time.perf_counter()
        samples = sum(len(batch) for _ in range(args.epochs) for batch in loader)
        seconds = time.perf_counter() - start
    os.sched_setaffinity(0, cpus)
    return Measurement(samples, seconds)


def _parse() -> argparse.Namespace:
    parser = options.make_parser("bench/run sources", __doc__)
    parser.set_defaults(samples=2000)
    add = parser.add_argument
    add("--cores", type=options.positive, default=1, help="threads of one rank (default: 1)")
    add("--epochs", type=options.positive, default=2, help="of each run (default: 2)")
    add("--only", choices=("sources", "fields"), help="default: both")
    return parser.parse_args()


def _races(files: list[Path], folder: Path, args: argparse.Namespace) -> list[Heats]:
    """The first heat of each race is the one that the others are compared with."""
    races = [] if args.only == "fields" else [_source_heats(files, folder, args)]
    if args.only == "sources":
        return races
    packs = _write_packs(files, folder, args)
    reader = dataclasses.replace(options.prong_from(args), consumer="read", python=sys.executable)
    staged: Heats = {}
    in_process: Heats = {}
    for name, pack in packs.items():
        staged[f"Pack, staged, {name}"] = functools.partial(_stage, reader, pack, len(files), args)
        in_process[f"Pack, in process, {name}"] = functools.partial(
            _in_process, pack, name == "fields", args
        )
    return [*races, staged, in_process]


def main() -> None:
    args = _parse()
    version = options.prong_from(args).version()
    data = workload.prepare(args.photos, args.work, args.samples)
    files = sorted(machine.files_under(data.loose))
    runs: dict[str, list[Measurement]] = {}
    rows = []
    with tempfile.TemporaryDirectory(dir=data.folder) as folder:
        os.environ["XDG_CACHE_HOME"] = folder
        os.environ["PRONG_LIBRARY"] = str(args.prong.resolve().with_name("libprong.so"))
        for heats in _races(files, Path(folder), args):
            for number, name in alternate(list(heats), args.rounds):
                runs.setdefault(name, []).append(heats[name]())
                machine.log(f"round {number}, {name}: {runs[name][-1].rate:,.0f} images/s")
            base = runs[next(iter(heats))]
            rows += [
                [name, f"{median_rate(runs[name]):,.0f}", f"{median_ratio(runs[name], base):.2f}"]
                for name in heats
            ]
    print(
        f"Job: train. {data.photographs} photographs as {data.samples:,} samples."
        f" Medians of {tables.count(args.rounds, 'round')}.\n"
        f"CPU: {machine.cpu_model()}, {tables.count(args.cores, 'core')}. Version: {version}.\n\n"
        f"{tables.markdown(['', 'images/s', 'against its base'], rows)}"
    )
    if args.json:
        record = {name: list(map(dataclasses.asdict, rounds)) for name, rounds in runs.items()}
        args.json.write_text(json.dumps(record, indent=2) + "\n")


if __name__ == "__main__":
    machine.exit_on_error(main)

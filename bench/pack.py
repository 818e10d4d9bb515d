"""Measures the pack on the training job: its size, its cost, a cold page cache, and scaling."""

import argparse
import dataclasses
import json
from collections.abc import Callable
from dataclasses import dataclass

import machine
import options
import tables
import workload
from measurement import Measurement, alternate, median_rate, median_ratio, peak_mib
from prong_runs import Prong
from workload import Workload

GROWTH = 10

Runs = dict[str, list[Measurement]]
Rows = list[list[str]]


@dataclass(frozen=True)
class Bench:
    prong: Prong
    cores: int
    rounds: int

    def loose(self, data: Workload) -> Measurement:
        machine.warm(data.loose)
        return self.prong.stage("train", data.loose, data.samples, 1, self.cores)

    def packing(self, data: Workload) -> Measurement:
        machine.warm(data.loose)
        return Measurement(data.samples, self.prong.pack(data, self.cores))

    def packed(self, data: Workload, cold: bool = False, epochs: int = 1) -> Measurement:
        (machine.evict if cold else machine.warm)(data.pack)
        return self.prong.stage("train", data.pack, data.samples, 1, self.cores, epochs)

    def race(self, heats: dict[str, Callable[[], Measurement]]) -> Runs:
        runs: Runs = {name: [] for name in heats}
        for number, name in alternate(list(heats), self.rounds):
            run = heats[name]()
            runs[name].append(run)
            machine.log(f"round {number}/{self.rounds}, {name}: {run.rate:,.0f} images/s")
        return runs


def _pack_bytes(data: Workload) -> int:
    return sum(file.stat().st_size for file in machine.files_under(data.pack))


def _size(data: Workload) -> Rows:
    size = _pack_bytes(data)
    return [
        ["Source, MB", f"{data.source_bytes / 1e6:,.1f}"],
        ["Pack, MB", f"{size / 1e6:,.1f}"],
        ["Pack against source", f"{size / data.source_bytes:.3f}"],
    ]


def _cost(bench: Bench, data: Workload) -> tuple[Runs, Rows]:
    runs = bench.race({"packing": lambda: bench.packing(data), "loose": lambda: bench.loose(data)})
    epochs = median_ratio(runs["loose"], runs["packing"])
    return runs, [
        ["Packing, images/s", f"{median_rate(runs['packing']):,.0f}"],
        ["Loose files, images/s", f"{median_rate(runs['loose']):,.0f}"],
        ["Cost of packing, in epochs of loose files", f"{epochs:.2f}"],
    ]


def _cold(bench: Bench, data: Workload) -> tuple[Runs, Rows]:
    runs = bench.race(
        {"warm": lambda: bench.packed(data), "cold": lambda: bench.packed(data, cold=True)}
    )
    return runs, [
        ["Warm page cache, images/s", f"{median_rate(runs['warm']):,.0f}"],
        ["Cold page cache, images/s", f"{median_rate(runs['cold']):,.0f}"],
        ["Cold against warm", f"{median_ratio(runs['cold'], runs['warm']):.2f}"],
    ]


def _scaling(bench: Bench, small: Workload, large: Workload) -> tuple[Runs, Rows]:
    # Both runs stage as many samples, so that a run's fixed costs do not hide a slowdown.
    runs = bench.race(
        {"small": lambda: bench.packed(small, epochs=GROWTH), "large": lambda: bench.packed(large)}
    )
    rows = []
    for name, data in (("small", small), ("large", large)):
        title = f"Pack of {data.samples:,}"
        rows.append([f"{title}: µs for a sample", f"{1e6 / median_rate(runs[name]):,.1f}"])
        rows.append([f"{title}: peak RSS, MiB", f"{peak_mib(runs[name]):,.1f}"])
    ratio = median_ratio(runs["small"], runs["large"])
    return runs, [*rows, [f"Time for a sample with {GROWTH} times the samples", f"{ratio:.3f}"]]


def _parts(text: str) -> list[str]:
    for part in text.split(","):
        if part not in ("size", "cost", "cold", "scaling"):
            raise argparse.ArgumentTypeError(f"{part!r} is not one of size, cost, cold, scaling")
    return text.split(",")


def _parse() -> argparse.Namespace:
    parser = options.make_parser("bench/run pack", __doc__)
    add = parser.add_argument
    add("--cores", type=options.positive, default=2, help="threads of one rank (default: 2)")
    add(
        "--only",
        type=_parts,
        default="size,cost,cold,scaling",
        metavar="PART,PART",
        help=f"default: %(default)s. Scaling compares --samples with 1/{GROWTH} as many",
    )
    return parser.parse_args()


def main() -> None:
    args = _parse()
    bench = Bench(options.prong_from(args), args.cores, args.rounds)
    version = bench.prong.version()
    small = workload.prepare(args.photos, args.work, -(-args.samples // GROWTH))
    data = workload.prepare(args.photos, args.work, small.samples * GROWTH)
    disk = machine.file_system(data.folder)
    if "cold" in args.only and disk in ("tmpfs", "ramfs"):
        raise machine.BenchError(f"a cold cache needs --work on a disk, and {args.work} is {disk}")

    parts = []
    if "cost" in args.only:
        parts.append(_cost(bench, data))
    else:
        bench.prong.ensure_pack(data, args.cores, args.repack)
    if "cold" in args.only:
        parts.append(_cold(bench, data))
    if "scaling" in args.only:
        # After packing for the cost, a kept small pack could be from an older build.
        bench.prong.ensure_pack(small, args.cores, args.repack or "cost" in args.only)
        parts.append(_scaling(bench, small, data))

    rows = _size(data) + [row for _, part_rows in parts for row in part_rows]
    print(
        f"Job: train. {data.photographs} photographs linked to {data.samples:,} samples, on {disk}."
        f" Medians of {tables.count(args.rounds, 'round')}.\n"
        f"CPU: {machine.cpu_model()}, {tables.count(args.cores, 'core')}. Version: {version}.\n\n"
        f"{tables.markdown(['', 'measured'], rows)}"
    )
    if args.json:
        record = {
            "cpu": machine.cpu_model(),
            "cores": args.cores,
            "version": version,
            "source_bytes": data.source_bytes,
            "pack_bytes": _pack_bytes(data),
            "runs": {
                name: [dataclasses.asdict(run) for run in rounds]
                for runs, _ in parts
                for name, rounds in runs.items()
            },
        }
        args.json.write_text(json.dumps(record, indent=2) + "\n")


if __name__ == "__main__":
    machine.exit_on_error(main)

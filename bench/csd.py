"""Measures the strategies, with the host on one core and an emulated CSD on another."""

import argparse
import dataclasses
import json
import statistics
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import machine
import options
import tables
import workload
from machine import BenchError
from measurement import alternate
from prong_runs import REPOSITORY, Prong
from workload import Workload

HOST_ALONE, CSD_ALONE = "host alone", "CSD alone"
# Assumptions, for one core's share of a server and for a drive's processor. --set changes them.
WATTS = "watts={node: 5, core: 5, csd: 2}"
# Below this, a CSD alone would need minutes for a shard.
MIN_RATIO_ALONE = 0.03


@dataclass(frozen=True)
class Run:
    samples: int
    seconds: float
    cpu_seconds: float
    joules: float
    csd_samples: int
    csd_seconds: float

    @property
    def rate(self) -> float:
        return self.samples / self.seconds

    @property
    def csd_rate(self) -> float:
        """While it was busy."""
        return self.csd_samples / self.csd_seconds if self.csd_seconds else 0


Runs = dict[str, list[Run]]


@dataclass(frozen=True)
class Bench:
    prong: Prong
    scratch: Path
    from_pack: bool

    def stage(
        self, data: Workload, strategy: str | None, slowdown: float = 1, verify: bool = False
    ) -> Run:
        csd = {
            "partition": str(self.scratch / "partition"),
            "strategy": strategy,
            "slowdown": slowdown,
            "cpus": str(machine.pick_cpus(2)[0]),
        }
        with tempfile.TemporaryDirectory(dir=self.scratch) as folder:
            out = Path(folder) / "out"
            settings = [f"dataset.path={data.pack if self.from_pack else data.loose}"]
            settings += [f"output.path={out}", "threads=1", "accelerator=none", WATTS]
            settings += [f"csd={json.dumps(csd)}"] if strategy else []
            command = [self.prong.program, "run", REPOSITORY / "jobs/imagenet-train.yaml"]
            flags = [word for each in [*settings, *self.prong.settings] for word in ("--set", each)]
            machine.run_pinned([*command, *flags], 1)
            if verify:
                machine.run_pinned([self.prong.program, "verify", out], 1)
            return _read_report(out, data.samples)


def _read_report(out: Path, expected: int) -> Run:
    report = json.loads((out / "report.json").read_text())
    rank, csd = report["ranks"][0], report["devices"]["csd"]
    if report["samples"] != expected:
        raise BenchError(f"Prong reports {report['samples']} samples, not {expected}")
    if rank["cpus"] != str(machine.pick_cpus(1)[0]):
        raise BenchError(f"the host ran on CPUs {rank['cpus']}, and not on its one core")
    if rank["csd"] and rank["csd"]["dropped"]:
        raise BenchError(f"the CSD was dropped: {rank['csd']['dropped']}")
    joules = sum(part["joules"] for part in report["energy"].values() if part)
    seconds, cpu_seconds = report["seconds"]["staging"], report["host"]["cpu_seconds"]
    return Run(expected, seconds, cpu_seconds, joules, csd["samples"], csd["busy_seconds"])


def _smaller(args: argparse.Namespace, bench: Bench, samples: int) -> Workload:
    """Evenly spaced photographs, for trials and for a slow CSD to stage alone."""
    photos = sorted(p for p in args.photos.rglob("*") if p.suffix.lower() in (".jpg", ".jpeg"))
    with tempfile.TemporaryDirectory(dir=bench.scratch) as folder:
        for index, photo in enumerate(photos[:: max(len(photos) // samples, 1)]):
            Path(folder, f"{index:06}.jpg").symlink_to(photo.resolve())
        data = workload.prepare(Path(folder), args.work, samples)
    bench.prong.ensure_pack(data, 2, args.repack)
    return data


def _slowdowns(bench: Bench, data: Workload, ratios: Sequence[float]) -> dict[float, float]:
    """An agent that sleeps wakes to cold caches, so each first guess is corrected by a trial."""
    host = statistics.median(bench.stage(data, None).rate for _ in range(3))
    unslowed = bench.stage(data, "meet").csd_rate
    slowdowns = {}
    for ratio in ratios:
        guess = max(unslowed / (ratio * host), 1)
        trial = bench.stage(data, "meet", guess).csd_rate or ratio * host
        slowdowns[ratio] = max(guess * trial / (ratio * host), 1)
    return slowdowns


def _race(
    args: argparse.Namespace, bench: Bench, data: Workload, ratio: float, slowdown: float
) -> Runs:
    # meet runs between the two rates that it is held against.
    heats: dict[str, tuple[Workload, str | None]] = {
        HOST_ALONE: (data, None),
        "meet": (data, "meet"),
    }
    if ratio >= MIN_RATIO_ALONE:
        heats[CSD_ALONE] = _smaller(args, bench, round(data.samples * ratio / 2)), "csd_only"
        heats |= {name: (data, name) for name in args.others}
    runs: Runs = {name: [] for name in heats}
    for number, name in alternate(list(heats), args.rounds):
        run = bench.stage(*heats[name], slowdown, verify=number == 1)
        runs[name].append(run)
        machine.log(f"CSD at {ratio}, round {number}/{args.rounds}, {name}: {run.rate:,.0f}/s")
    return runs


def _rows(ratio: float, runs: Runs, samples: int) -> list[list[str]]:
    median = statistics.median
    host = [run.rate for run in runs[HOST_ALONE]]
    # The faster of its two measures, so that a slow spell alone cannot flatter a strategy.
    csd = [run.csd_rate for run in runs["meet"]]
    if CSD_ALONE in runs:
        csd = [max(rate, run.rate) for rate, run in zip(csd, runs[CSD_ALONE], strict=True)]
    measured = median(s / c for s, c in zip(csd, host, strict=True))

    def scaled(rounds: Sequence[Run], value: Callable[[Run], float]) -> float:
        return median(value(run) * samples / run.samples for run in rounds)

    rows = []
    for name in sorted(runs, key=lambda name: (name != HOST_ALONE, name != CSD_ALONE)):
        rounds = runs[name]
        row = [f"{ratio:g} ({measured:.3f})" if name == HOST_ALONE else "", name]
        row.append(f"{scaled(rounds, lambda run: run.seconds):.2f}")
        row.append(f"{scaled(rounds, lambda run: run.cpu_seconds):.2f}")
        row.append(f"{scaled(rounds, lambda run: run.joules):.1f}")
        if name in (HOST_ALONE, CSD_ALONE):
            rows.append([*row, "", "", ""])
            continue
        rates = list(zip((run.rate for run in rounds), host, csd, strict=True))
        of_sum = [rate / (c + s) for rate, c, s in rates]
        row.append(f"{median(run.csd_samples / run.samples for run in rounds):.1%}")
        row.append(f"{median(1 - c / rate for rate, c, _ in rates):.1%}")
        rows.append([*row, f"{median(of_sum):.1%} ({min(of_sum):.0%} to {max(of_sum):.0%})"])
    return rows


def _ratios(text: str) -> list[float]:
    ratios = [float(word) for word in text.split(",")]
    if not all(0 < ratio <= 1 for ratio in ratios):
        raise argparse.ArgumentTypeError("each must be above 0, and at most 1")
    return ratios


def _parse() -> argparse.Namespace:
    parser = options.make_parser("bench/run csd", __doc__)
    add = parser.add_argument
    add(
        "--ratios",
        type=_ratios,
        default="0.01,0.05,0.31,1",
        metavar="R,R",
        help="the CSD's rates, against the host's (default: %(default)s)",
    )
    add("--loose", action="store_true", help="the host reads the JPEG files, and not a pack")
    add(
        "--only-meet",
        dest="others",
        action="store_const",
        const=(),
        default=("mte", "wrr"),
        help="leave out mte and wrr",
    )
    return parser.parse_args()


def main() -> None:
    args = _parse()
    prong = options.prong_from(args)
    version = prong.version()
    data = workload.prepare(args.photos, args.work, args.samples)
    prong.ensure_pack(data, 2, args.repack)
    machine.warm(data.loose if args.loose else data.pack)
    with tempfile.TemporaryDirectory(prefix="prong-bench-", dir=args.output) as scratch:
        bench = Bench(prong, Path(scratch), not args.loose)
        slowdowns = _slowdowns(bench, _smaller(args, bench, data.samples // 4), args.ratios)
        results = {r: _race(args, bench, data, r, slowdowns[r]) for r in args.ratios}

    header = ["CSD rate (measured)", "run", "seconds", "host CPU seconds", "joules, modelled"]
    header += ["made by the CSD", "time saved", "of the sum of the rates (range)"]
    rows = [row for ratio, runs in results.items() for row in _rows(ratio, runs, data.samples)]
    print(
        f"Job: train. {data.photographs} photographs linked to {data.samples:,} samples, which the"
        f" host reads from {'files' if args.loose else 'a pack'}. The CSD is emulated."
        f" Medians of {tables.count(args.rounds, 'round')}.\n"
        f"The CSD alone stages fewer samples, and its figures are scaled to as many.\n"
        f"CPU: {machine.cpu_model()}. Version: {version}.\n\n{tables.markdown(header, rows)}"
    )
    if args.json:
        runs = {
            str(ratio): {name: list(map(dataclasses.asdict, each)) for name, each in heats.items()}
            for ratio, heats in results.items()
        }
        record = {"cpu": machine.cpu_model(), "version": version, "runs": runs}
        args.json.write_text(json.dumps(record, indent=2) + "\n")


if __name__ == "__main__":
    machine.exit_on_error(main)

"""Times Prong on a whole node: by threads and by ranks, live and with no window.

It needs no Python package, so it also runs on a node that has only a copy of Prong and its MPI.
"""

import argparse
import dataclasses
import json
import math
import re
import statistics
from pathlib import Path
from typing import NamedTuple

import machine
import options
import tables
import workload
from measurement import Measurement, alternate, median_rate, median_ratio
from prong_runs import WINDOW, WRITE_PATH, Prong, live_segment_samples


class Layout(NamedTuple):
    ranks: int
    threads: int


class Case(NamedTuple):
    title: str
    job: str
    is_live: bool
    samples_per_core_second: int  # a rough figure, to size the runs


CASES = {
    "write-live": Case("Write path, live", WRITE_PATH, True, 25000),
    "write": Case("Write path, no window", WRITE_PATH, False, 0),
    "train-live": Case("Training job, live", "train", True, 6000),
    "train": Case("Training job, no window", "train", False, 0),
}
Results = dict[tuple[Case, Layout, Path], list[Measurement]]


def _layouts(text: str) -> list[Layout]:
    if not re.fullmatch(r"([1-9]\d*x[1-9]\d*,)+", text + ","):
        raise argparse.ArgumentTypeError(f"{text!r} is not a list such as 1x1,1x8,4x2")
    return [Layout(*map(int, word.split("x"))) for word in text.split(",")]


def _cases(text: str) -> list[Case]:
    if unknown := set(text.split(",")) - CASES.keys():
        raise argparse.ArgumentTypeError(f"{min(unknown)!r} is not one of {', '.join(CASES)}")
    return [CASES[name] for name in text.split(",")]


def _default_layouts() -> list[Layout]:
    """One rank on more and more cores, and then all the cores as more and more ranks."""
    cores = len(machine.all_cpus())
    counts = sorted({2**power for power in range(cores.bit_length())} | {cores})
    by_ranks = [Layout(ranks, cores // ranks) for ranks in counts[1:]]
    return [Layout(1, threads) for threads in counts] + by_ranks


def _parse() -> argparse.Namespace:
    parser = options.make_parser("bench/run node", __doc__)
    add = parser.add_argument
    add("--layouts", type=_layouts, default=_default_layouts(), metavar="RANKSxTHREADS,...")
    add("--only", type=_cases, default=list(CASES.values()), help=f"any of {', '.join(CASES)}")
    add("--seconds", type=options.positive, default=5, help="of a live run, roughly (default: 5)")
    add("--against", type=Path, metavar="FILE", help="another build of prong, to take turns with")
    return parser.parse_args()


def _measure(
    prong: Prong, dataset: workload.Workload, case: Case, layout: Layout, seconds: int
) -> Measurement:
    cores = min(layout.ranks * layout.threads, len(machine.all_cpus()))
    # With no window all of it must fit in memory, so those runs are short.
    live_samples = case.samples_per_core_second * cores * seconds
    epochs = math.ceil(live_samples / dataset.samples if case.is_live else cores / 4)
    prong = dataclasses.replace(prong, consumer="follow" if case.is_live else "")
    return prong.stage(case.job, dataset.pack, dataset.samples, *layout, epochs)


def _table(results: Results, case: Case, layouts: list[Layout], programs: list[Path]) -> str:
    first = results[case, layouts[0], programs[0]]
    header = ["ranks x threads", "samples/s", "range", "x first row", "MPI thread, of a core"]
    header += ["other build", "x other build"] * (len(programs) - 1)
    rows = []
    for layout in layouts:
        runs, *others = (results[case, layout, program] for program in programs)
        rates = sorted(run.rate for run in runs)
        row = [
            f"{layout.ranks}x{layout.threads}",
            f"{median_rate(runs):,.0f}",
            f"{rates[0]:,.0f} to {rates[-1]:,.0f}",
            f"{median_ratio(runs, first):.2f}",
            f"{statistics.median(run.writer_load for run in runs):.1%}",
        ]
        for other in others:
            row += [f"{median_rate(other):,.0f}", f"{median_ratio(runs, other):.2f}"]
        rows.append(row)
    return f"### {case.title}\n\n{tables.markdown(header, rows)}"


def main() -> None:
    args = _parse()
    prong = options.prong_from(args)
    programs = [prong.program, *([args.against.resolve()] if args.against else [])]
    builds = {program: dataclasses.replace(prong, program=program) for program in programs}
    versions = [build.version() for build in builds.values()]
    dataset = workload.prepare(args.photos, args.work, args.samples)
    prong.ensure_pack(dataset, len(machine.all_cpus()), args.repack)
    machine.warm(dataset.pack)

    results: Results = {
        (case, layout, program): []
        for case in args.only
        for layout in args.layouts
        for program in programs
    }
    for number, (case, layout, program) in alternate(list(results), args.rounds):
        run = _measure(builds[program], dataset, case, layout, args.seconds)
        results[case, layout, program].append(run)
        machine.log(
            f"round {number}/{args.rounds}, {case.title}, {layout.ranks}x{layout.threads}, "
            f"{program}: {run.rate:,.0f} samples/s"
        )

    print(
        f"{tables.count(len(machine.all_cpus()), 'core')} of {machine.cpu_model()}. A pack of "
        f"{dataset.samples:,} samples, staged to {machine.file_system(prong.output)}. Live runs "
        f"have a window of {WINDOW} segments of {live_segment_samples():,} samples, and a consumer "
        f"that only moves its cursor. Medians of {tables.count(args.rounds, 'round')}. "
        f"Versions: {'; '.join(versions)}."
    )
    for case in args.only:
        print(f"\n{_table(results, case, args.layouts, programs)}")
    if args.json:
        runs = [
            {"case": case.title, **layout._asdict(), "program": str(program), "rate": run.rate}
            | dataclasses.asdict(run)
            for (case, layout, program), rounds in results.items()
            for run in rounds
        ]
        args.json.write_text(
            json.dumps({"cpu": machine.cpu_model(), "runs": runs}, indent=2) + "\n"
        )


if __name__ == "__main__":
    machine.exit_on_error(main)

"""Times the recipes of jobs/ on one core: what a pack and fusion are worth, beside the peers."""

import argparse
import dataclasses
import json
import math
from pathlib import Path

import chart
import machine
import options
import tables
import workload
from contenders import PEERS_FOLDER
from measurement import Measurement, alternate, median_rate, median_ratio
from prong_runs import Prong

# The share of the dataset that each run stages, so that all take a similar time and space.
JOBS = {"imagenet-train": 1, "resnet-v2": 1, "deit": 1, "simclr": 2, "dino": 4}
PEERS = {"torchvision": ("torch", "torchvision_recipes.py"), "DALI": ("dali", "dali_recipes.py")}
RUNS = ["loose, unfused", "loose", "pack, unfused", "pack"]

Results = dict[str, list[Measurement]]


def _parse() -> argparse.Namespace:
    parser = options.make_parser("bench/run recipes", __doc__)
    parser.set_defaults(samples=8000)
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=list(JOBS))
    parser.add_argument(
        "--seconds",
        type=options.positive,
        default=math.inf,
        help="cap the timed window of the peers (default: a full pass)",
    )
    parser.add_argument("--chart", type=Path, metavar="FILE", help="also draw the rates as SVG")
    return parser.parse_args()


def _measure(
    name: str, job: str, dataset: workload.Workload, prong: Prong, seconds: float
) -> Measurement:
    source = dataset.pack if name.startswith(("pack", "plan")) else dataset.loose
    machine.warm(source)
    if name in PEERS:
        needs, script = PEERS[name]
        python = machine.cache_folder() / f"bench-{needs}/bin/python"
        command = [
            python,
            PEERS_FOLDER / script,
            source,
            "--job",
            job,
            "--batch",
            64,
            "--samples",
            dataset.samples,
        ]
        output = machine.run_pinned([*command, "--seconds", seconds], 1)
        return Measurement(**json.loads(output.splitlines()[-1]))
    # The peers do not repeat images, which would find them in the processor's cache.
    settings = [*prong.settings, "repeats=1", f"plan.fuse={'unfused' not in name}"]
    prong = dataclasses.replace(prong, settings=settings)
    if name == "plan":
        return prong.predict(job, source)
    return prong.stage(job, source, dataset.samples, 1, 1)


def _row(job: str, results: Results) -> list[str]:
    rates = [f"{median_rate(results[name]):,.0f}" for name in [*PEERS, *RUNS]]
    ratios = [f"{median_ratio(results['pack'], results[peer]):.1f}" for peer in PEERS]
    return [job, *rates, *ratios, f"{median_ratio(results['plan'], results['pack']) - 1:+.0%}"]


def main() -> None:
    args = _parse()
    prong = options.prong_from(args)
    prong.version()
    results: dict[str, Results] = {}
    for job in args.jobs:
        dataset = workload.prepare(args.photos, args.work, args.samples // JOBS[job])
        prong.ensure_pack(dataset, 1, args.repack)
        results[job] = {name: [] for name in [*RUNS[:-1], "DALI", "torchvision", "pack", "plan"]}
        for number, name in alternate(list(results[job]), args.rounds):
            run = _measure(name, job, dataset, prong, args.seconds)
            results[job][name].append(run)
            machine.log(f"round {number}/{args.rounds}, {job}, {name}: {run.rate:,.0f} samples/s")

    header = ["job", *PEERS, *RUNS, *(f"pack / {peer}" for peer in PEERS), "`plan` is off by"]
    print(f"Samples a second on one core of {machine.cpu_model()}.", end=" ")
    print(f"Medians of {tables.count(args.rounds, 'round')}.\n")
    print(tables.markdown(header, [_row(job, runs) for job, runs in results.items()]))
    if args.chart:
        shown = [*PEERS, "loose", "pack"]
        rates = {job: {n: median_rate(runs[n]) for n in shown} for job, runs in results.items()}
        args.chart.write_text(chart.bars("Images a second on one CPU core", rates))
    if args.json:
        args.json.write_text(json.dumps(results, default=dataclasses.asdict, indent=2) + "\n")


if __name__ == "__main__":
    machine.exit_on_error(main)

"""Times the jobs for scientific arrays at their real sample shapes, beside a PyTorch DataLoader,
DALI, and merely reading and writing the bytes. It also measures memory on files of terabytes."""

import argparse
import dataclasses
import json
import os
import shutil
import sys
from pathlib import Path

import array_memory
import h5py
import machine
import numpy as np
import options
import tables
from contenders import PEERS_FOLDER
from measurement import Measurement, alternate, median_rate, median_ratio
from prong_runs import REPOSITORY

# Each dataset is over 500 MB, so that no CPU cache holds it. Links make an epoch long.
SAMPLES = {"deepcam": 12, "cosmoflow": 32, "fourcastnet": 8, "unet3d": 5}
LINKS = 40
SCRIPTS = {
    "DataLoader": ("arrays", "torch_arrays.py"),
    "DALI": ("dali", "dali_arrays.py"),
    "Prong": ("arrays", "prong_arrays.py"),
    "read and write": ("arrays", "floor_arrays.py"),
}
PEERS = [name for name in SCRIPTS if name != "Prong"]

Results = dict[str, list[Measurement]]


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/run arrays", description=__doc__)
    add = parser.add_argument
    add("--parts", nargs="+", choices=["speed", "memory"], default=["speed", "memory"])
    add("--jobs", nargs="+", choices=SAMPLES, default=list(SAMPLES))
    add("--cores", nargs="+", type=options.positive, default=[1, 2], help="default: 1 2")
    add("--rounds", type=options.positive, default=3, help="default: 3")
    add("--seconds", type=float, default=8, help="of a run (default: 8)")
    add("--json", type=Path, metavar="FILE", help="also write every measurement to FILE")
    work = machine.cache_folder() / "bench-work"
    add("--work", type=Path, default=work, help="keeps 6 GB of data (default: %(default)s)")
    add("--prong", type=Path, default=REPOSITORY / "build/prong", help="default: build/prong")
    return parser.parse_args()


def _copy_to_npy(job: str, made: Path, folder: Path) -> None:
    names = {"deepcam": ("climate/data", "climate/labels_0"), "cosmoflow": ("full", "unitPar")}
    for path in made.glob("*.h*5"):
        with h5py.File(path) as file:
            for part, name in zip("xy", names.get(job, ()), strict=False):
                np.save(folder / f"{path.stem}_{part}.npy", file[name][...])
            steps = file.get("fields", [])
            for step in range(len(steps)):
                copy = folder / f"{step}-{path.stem}.npy"
                np.save(copy, steps[step])
                if step < len(steps) - 1:
                    os.link(copy, folder / f"{step}-{path.stem}_x.npy")
                if step > 0:
                    os.link(copy, folder / f"{step - 1}-{path.stem}_y.npy")
                copy.unlink()


def _link(source: Path, folder: Path) -> None:
    folder.mkdir()
    for number in range(LINKS):
        for path in source.iterdir():
            os.link(path, folder / f"{number:03}{path.name}")


def _prepare(job: str, folder: Path, prong: Path) -> None:
    if (folder / "stats").exists():
        return
    machine.log(f"writing {folder}")
    shutil.rmtree(folder, ignore_errors=True)
    made, copies = folder / "made", folder / "copies"
    generator = [sys.executable, REPOSITORY / "jobs/demo_arrays.py", job, made, "--real-size"]
    machine.run_pinned([*generator, "--count", SAMPLES[job]], 1)
    copies.mkdir()
    _copy_to_npy(job, made, copies)
    _link(made, folder / "data")
    _link(copies, folder / "npy")
    stats = [prong, "stats", REPOSITORY / f"jobs/{job}.yaml", "-o", folder / "stats" / job]
    machine.run_pinned([*stats, "--set", f"dataset.path={made}"], 1)


def _speed(job: str, folder: Path, cores: int, args: argparse.Namespace) -> Results:
    machine.warm(folder / "made")
    machine.warm(folder / "copies")
    results: Results = {name: [] for name in SCRIPTS}
    for number, name in alternate(list(SCRIPTS), args.rounds):
        environment, script = SCRIPTS[name]
        python = machine.cache_folder() / f"bench-{environment}/bin/python"
        command = [python, PEERS_FOLDER / script, job, folder, cores, args.seconds]
        run = Measurement(**json.loads(machine.run_pinned(command, cores).splitlines()[-1]))
        results[name].append(run)
        machine.log(f"round {number}/{args.rounds}, {job} on {cores}, {name}: {run.rate:.1f}/s")
    return results


def _all_speeds(args: argparse.Namespace) -> dict[str, Results]:
    results, rows = {}, []
    for job in args.jobs:
        folder = args.work.resolve() / "arrays" / job
        _prepare(job, folder, args.prong.resolve())
        for cores in args.cores:
            runs = results[f"{job} on {cores}"] = _speed(job, folder, cores, args)
            rates = [f"{median_rate(runs[name]):.1f}" for name in SCRIPTS]
            ratios = [f"{median_ratio(runs['Prong'], runs[name]):.2f}" for name in PEERS]
            rows.append([job, str(cores), *rates, *ratios])
    print(f"Samples a second on {machine.cpu_model()}.", end=" ")
    print(f"Medians of {tables.count(args.rounds, 'round')}.\n")
    header = ["job", "cores", *SCRIPTS, *(f"Prong / {name}" for name in PEERS)]
    print(tables.markdown(header, rows), end="\n\n", flush=True)
    return results


def main() -> None:
    args = _parse()
    os.environ["PRONG_LIBRARY"] = str(args.prong.resolve().with_name("libprong.so"))
    results: dict[str, object] = {}
    if "speed" in args.parts:
        results["speed"] = _all_speeds(args)
    if "memory" in args.parts:
        results["memory"] = array_memory.measure(args.prong.resolve(), args.work, args.cores)
    if args.json:
        args.json.write_text(json.dumps(results, default=dataclasses.asdict, indent=2) + "\n")


if __name__ == "__main__":
    machine.exit_on_error(main)

"""Runs Prong as a user would, and checks that it did the work that it reports."""

import contextlib
import json
import math
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import machine
from machine import BenchError
from measurement import Measurement
from workload import Workload

SAMPLE_BYTES = 3 * 224 * 224
_OTHER_SAMPLE_BYTES = {
    "resnet-v2": 3 * 176 * 176,
    "simclr": 2 * SAMPLE_BYTES,
    "dino": 2 * SAMPLE_BYTES + 8 * 3 * 96 * 96,
}
# With next to nothing to compute, this leaves the cost of getting samples into segments.
WRITE_PATH = "write-path"
_WRITE_PATH_RECIPE = "recipe=[{center_crop: {size: 8}}, {pad: {padding: 108}}]"
WINDOW = 4
REPOSITORY = Path(__file__).resolve().parent.parent
_ALLOW_ROOT = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}


def live_segment_samples() -> int:
    """308 MB for every four cores, so that no segment stays in the processors' caches."""
    return 2048 * math.ceil(len(machine.all_cpus()) / 4)


@dataclass(frozen=True)
class Prong:
    program: Path
    output: Path
    settings: Sequence[str]
    consumer: str = ""  # for a live run, "read" or "follow": see consumer.py
    python: str = ""  # for "read"; by default, the one of `bench/install reader`

    def version(self) -> str:
        if not os.access(self.program, os.X_OK):
            raise BenchError(f"no program at {self.program}: build it, or name one with --prong")
        return machine.run_pinned([self.program, "--version"], 1).partition("\n")[0]

    def stage(
        self, job: str, dataset: Path, samples: int, ranks: int, threads: int, epochs: int = 1
    ) -> Measurement:
        """Times a job on `ranks` x `threads` cores, from the first claim to the last rename."""
        expected = samples * epochs
        needed = expected * _OTHER_SAMPLE_BYTES.get(job, SAMPLE_BYTES)
        if self.consumer:
            needed = needed // expected * WINDOW * live_segment_samples()
        if shutil.disk_usage(self.output).free < needed:
            raise BenchError(
                f"{self.output} needs {needed / 1e9:.1f} GB free: use --output or fewer --samples"
            )
        # Left to itself, mpirun would replace the affinity that the benchmark chose.
        launcher = (
            ["mpirun", "--oversubscribe", "--bind-to", "none", "-np", ranks] if ranks > 1 else []
        )
        with tempfile.TemporaryDirectory(prefix="prong-bench-", dir=self.output) as scratch:
            out = Path(scratch) / "out"
            command = self.command("run", job, dataset, out, threads, epochs)
            cores = min(ranks * threads, len(machine.all_cpus()))
            with self.consuming(out, cores, expected):
                machine.run_pinned([*launcher, *command], cores, _ALLOW_ROOT)
            return _read_report(out, expected, 0 if self.consumer else needed, ranks)

    @contextlib.contextmanager
    def consuming(self, out: Path, cores: int, expected: int) -> Iterator[None]:
        """Runs the consumer, if any, on the cores that the runtime leaves, or else beside it."""
        if not self.consumer:
            yield
            return
        cpus = machine.all_cpus()[:-cores] or machine.all_cpus()
        python = sys.executable
        if self.consumer == "read":
            python = self.python or str(machine.cache_folder() / "bench-reader/bin/python")
        command = [python, str(REPOSITORY / "bench/consumer.py"), self.consumer, str(out)]
        with subprocess.Popen(
            command,
            stdout=subprocess.PIPE,
            text=True,
            preexec_fn=lambda: os.sched_setaffinity(0, cpus),  # noqa: PLW1509
        ) as process:
            assert process.stdout
            try:
                if process.stdout.readline() != "ready\n":
                    raise BenchError("the consumer did not start")
                yield
                if (taken := process.stdout.read().strip()) != str(expected):
                    raise BenchError(f"the consumer took {taken or 'no'} samples of {expected}")
            finally:
                process.kill()

    def predict(self, job: str, dataset: Path) -> Measurement:
        """What `prong plan` expects of one core, as the samples of one second."""
        text = machine.run_pinned(self.command("plan", job, dataset, self.output / "out", 1, 1), 1)
        found = re.search(r"^  in all +([0-9.]+)", text, re.MULTILINE)
        if not found:
            raise BenchError(f"prong plan gave no rate:\n{text}")
        return Measurement(round(float(found[1])), 1)

    def command(
        self, verb: str, job: str, dataset: Path, out: Path, threads: int, epochs: int
    ) -> list[object]:
        name = f"imagenet-{job}" if job in ("train", "eval") else job
        settings = [f"dataset.path={dataset}", f"output.path={out}", f"threads={threads}"]
        if job == WRITE_PATH:
            name = "imagenet-train"
            settings.append(_WRITE_PATH_RECIPE)
        if self.consumer:
            settings += [
                f"output.window={WINDOW}",
                f"output.segment_samples={live_segment_samples()}",
            ]
        command: list[object] = [self.program, verb, REPOSITORY / f"jobs/{name}.yaml"]
        for setting in [*settings, f"epochs={epochs}", *self.settings]:
            command += ["--set", setting]
        return command

    def pack(self, workload: Workload, cores: int) -> float:
        """Packs the workload afresh, and returns the seconds that the whole command took."""
        _pack_stamp(workload).unlink(missing_ok=True)
        shutil.rmtree(workload.pack, ignore_errors=True)
        machine.log(f"packing {workload.samples:,} samples into {workload.pack}")
        command = [self.program, "pack", workload.loose, workload.pack, "--threads", cores]
        start = time.perf_counter()
        machine.run_pinned(command, cores, _ALLOW_ROOT)
        seconds = time.perf_counter() - start
        _pack_stamp(workload).touch()
        return seconds

    def ensure_pack(self, workload: Workload, cores: int, repack: bool) -> None:
        if repack or not (workload.pack.exists() and _pack_stamp(workload).exists()):
            self.pack(workload, cores)


def _pack_stamp(workload: Workload) -> Path:
    return workload.folder / "pack.complete"


def _read_report(out: Path, expected: int, expected_bytes: int, ranks: int) -> Measurement:
    report = json.loads((out / "report.json").read_text())
    if report["samples"] != expected:
        raise BenchError(f"Prong reports {report['samples']} samples, not {expected}")
    peaks = report["peak_rss_bytes_by_rank"]
    if len(peaks) != ranks:
        raise BenchError(f"Prong reports {len(peaks)} ranks, not {ranks}: is mpirun from its MPI?")
    # Segments start sparse, so blocks show what was written where sizes would not.
    written = sum(segment.stat().st_blocks * 512 for segment in out.glob("epoch-*/segment-*.h5"))
    if written < expected_bytes:
        raise BenchError(f"Prong's segments hold {written} bytes, too few for {expected} samples")
    seconds = report["seconds"]["staging"]
    writer = max(rank.get("writer_cpu_seconds", 0) for rank in report["ranks"])
    return Measurement(expected, seconds, peaks, writer_load=writer / seconds)

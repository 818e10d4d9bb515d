"""Runs the jobs that the reader's benchmark and accuracy checks read."""

import subprocess
from pathlib import Path

import machine

ROOT = Path(__file__).resolve().parents[1]
DEFAULT_BINARY = ROOT / "build/prong"


def stage_evaluation(binary: Path, dataset: Path, output: Path) -> Path:
    paths = ["--set", f"dataset.path={dataset}", "--set", f"output.path={output}"]
    stage(binary, ROOT / "jobs/imagenet-eval.yaml", *paths)
    return output


def stage(binary: Path, job: Path, *arguments: str) -> None:
    command = [str(binary), "run", str(job), *arguments]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        raise machine.BenchError(f"{job} failed:\n{result.stderr}")

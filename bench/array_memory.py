"""The peak memory of Prong on samples of 151 MB, in sparse files of 4.5 TB."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import h5py
import numpy as np
import tables
from prong_runs import REPOSITORY

SHAPE = (30000, 36, 1024, 1024)
SAMPLES = 12
RECIPE = ["random_roll", "random_vertical_flip", {"normalize": {"mean": 1, "std": 2}}]
LOADER = "import prong, sys\nfor _ in prong.Loader.from_job(sys.argv[1], 1, threads={}): pass"


def _write_files(folder: Path) -> list[Path]:
    np.lib.format.open_memmap(folder / "stack.npy", "w+", np.float32, SHAPE)
    with h5py.File(folder / "stack.h5", "w") as file:
        file.create_dataset("x", SHAPE, np.float32)[-1, -1, -1, -1] = 1
    return [folder / "stack.npy", folder / "stack.h5"]


def _peak_mb(command: list[str], folder: Path) -> str:
    """A child's peak starts at its parent's size, so a small process starts the command."""
    environment = {**os.environ, "PYTHONPATH": str(REPOSITORY / "python")}
    script = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, stdout=2);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    words = [sys.executable, "-c", script, *command]
    result = subprocess.run(
        words, cwd=folder, env=environment, capture_output=True, text=True, check=False
    )
    if result.returncode:
        raise SystemExit(result.stderr)
    return f"{int(result.stdout) * 1024 / 1e6:.0f}"


def measure(prong: Path, work: Path, thread_counts: list[int]) -> list[list[str]]:
    work.mkdir(parents=True, exist_ok=True)
    rows = []
    with tempfile.TemporaryDirectory(dir=work.resolve()) as name:
        folder = Path(name)
        for path in _write_files(folder):
            for threads in thread_counts:
                dataset = {"path": str(path), "axes": "chw", "limit": SAMPLES}
                job = {"dataset": dataset, "recipe": RECIPE, "threads": threads, "batch_size": 1}
                (folder / "job.yaml").write_text(json.dumps(job | {"output": {"path": "out"}}))
                commands = [
                    [sys.executable, "-c", LOADER.format(threads), "job.yaml"],
                    [str(prong), "run", "job.yaml", "--fresh"],
                    [str(prong), "stats", "job.yaml"],
                ]
                rows.append([path.suffix, str(threads), *(_peak_mb(c, folder) for c in commands)])
    print(f"Peak resident MB, for samples of {np.prod(SHAPE[1:]) * 4 / 1e6:.0f} MB.\n")
    print(tables.markdown(["file", "threads", "from_job", "run", "stats"], rows))
    return rows

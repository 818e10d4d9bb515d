"""The jobs of jobs/, by what their datasets must have."""

from pathlib import Path

_JOBS = sorted((Path(__file__).resolve().parents[2] / "jobs").glob("*.yaml"))

TARGET_JOBS = [
    path for path in _JOBS if any(k in path.read_text() for k in ("annotations:", "masks:"))
]
IMAGE_JOBS = [path for path in _JOBS if path not in TARGET_JOBS]

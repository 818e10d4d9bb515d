"""The jobs of jobs/, by what their datasets must have."""

from pathlib import Path

_JOBS = sorted((Path(__file__).resolve().parents[2] / "jobs").glob("*.yaml"))


def _with_keys(*keys):
    return [path for path in _JOBS if any(key in path.read_text() for key in keys)]


ARRAY_JOBS = _with_keys("axes:")
TARGET_JOBS = [path for path in _with_keys("annotations:", "masks:") if path not in ARRAY_JOBS]
IMAGE_JOBS = [path for path in _JOBS if path not in ARRAY_JOBS + TARGET_JOBS]

"""Reads a staged output with nothing but h5py and json."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np

COLUMNS = ("images", "labels", "ids", "positions", "valid")


@dataclass
class Epoch:
    images: np.ndarray
    labels: np.ndarray
    ids: np.ndarray
    positions: np.ndarray
    valid: np.ndarray
    views: list
    erasures: list
    """For each view. One with no deferred erasing has [n, 0, 5]."""


def _read_segment(path):
    with h5py.File(path, "r") as file:
        columns = [file[name][:] for name in COLUMNS]
        suffixes = ["", *(f"_{v}" for v in range(1, sum(n.startswith("images") for n in file)))]
        views = [columns[0], *(file[f"images{suffix}"][:] for suffix in suffixes[1:])]
        none = np.zeros((len(columns[0]), 0, 5), np.uint32)
        return columns, views, [file.get(f"erasures{suffix}", none)[:] for suffix in suffixes]


def _join(segments):
    return [np.concatenate(parts) for parts in zip(*segments, strict=True)]


@dataclass
class Output:
    path: Path

    def __fspath__(self):
        return str(self.path)

    @property
    def manifest(self):
        return json.loads((self.path / "manifest.json").read_bytes())

    @property
    def report(self):
        return json.loads((self.path / "report.json").read_bytes())

    def segments(self, epoch=None):
        folder = "epoch-*" if epoch is None else f"epoch-{epoch:05}"
        return sorted(self.path.glob(f"{folder}/segment-*.h5"))

    def epoch(self, epoch=0):
        segments = self.segments(epoch)
        assert segments, f"{self.path} has no segment of epoch {epoch}"
        columns, views, erasures = map(_join, zip(*map(_read_segment, segments), strict=True))
        return Epoch(*columns, views, erasures)

    def digests(self):
        """Stands for every byte of every segment."""
        segments = self.segments()
        assert segments, f"{self.path} has no segments"
        return {str(path.relative_to(self.path)): digest(path) for path in segments}


def digest(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()[:16]


def snapshot(folder):
    """Changes when anything under the folder is added, removed, replaced or written."""

    def facts(path):
        # A refused run has a heartbeat during its scan, and then puts the same bytes back.
        if path.name == "runtime.json":
            return digest(path)
        return digest(path), path.stat().st_ino, path.stat().st_mtime_ns

    return {
        str(path.relative_to(folder)): path.is_file() and facts(path)
        for path in Path(folder).rglob("*")
    }


def flip_bit(path, offset):
    with open(path, "r+b") as file:
        file.seek(offset)
        byte = file.read(1)[0]
        file.seek(offset)
        file.write(bytes([byte ^ 0x10]))

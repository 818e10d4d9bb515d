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
        parts = []
        for path in segments:
            with h5py.File(path, "r") as file:
                parts.append([file[name][:] for name in COLUMNS])
        return Epoch(*(np.concatenate(column) for column in zip(*parts, strict=True)))

    def digests(self):
        """Stands for every byte of every segment."""
        segments = self.segments()
        assert segments, f"{self.path} has no segments"
        return {str(path.relative_to(self.path)): digest(path) for path in segments}


def digest(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()[:16]


def snapshot(folder):
    """Changes when anything under the folder is added, removed, replaced or written."""
    return {
        str(path.relative_to(folder)): path.is_file()
        and (digest(path), path.stat().st_ino, path.stat().st_mtime_ns)
        for path in Path(folder).rglob("*")
    }


def flip_bit(path, offset):
    with open(path, "r+b") as file:
        file.seek(offset)
        byte = file.read(1)[0]
        file.seek(offset)
        file.write(bytes([byte ^ 0x10]))

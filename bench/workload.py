"""The benchmark's dataset: photographs linked repeatedly into class folders, kept between runs."""

import errno
import hashlib
import math
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from machine import BenchError


@dataclass(frozen=True)
class Workload:
    folder: Path
    photographs: int
    samples: int
    source_bytes: int

    @property
    def loose(self) -> Path:
        return self.folder / "loose"

    @property
    def listing(self) -> Path:
        return self.folder / "files.txt"

    @property
    def pack(self) -> Path:
        return self.folder / "pack"

    @property
    def ffcv(self) -> Path:
        return self.folder / "dataset.ffcv"


def prepare(source: Path, work: Path, samples: int) -> Workload:
    """Makes or finds a dataset of at least `samples`, with every photograph equally often."""
    photos = sorted(p for p in source.rglob("*") if p.suffix.lower() in (".jpg", ".jpeg"))
    if not photos:
        raise BenchError(f"no JPEG files under {source}")
    repeats = math.ceil(samples / len(photos))
    sizes = [photo.stat().st_size for photo in photos]
    names = [str(photo.relative_to(source)) for photo in photos]
    digest = hashlib.sha256(repr((names, sizes)).encode()).hexdigest()[:8]
    count = repeats * len(photos)
    workload = Workload(
        work.resolve() / f"{digest}-{count}", len(photos), count, repeats * sum(sizes)
    )
    if not workload.listing.exists():
        _link(photos, repeats, workload)
    return workload


def _link(photos: list[Path], repeats: int, workload: Workload) -> None:
    shutil.rmtree(workload.loose, ignore_errors=True)
    classes = min(len(photos), 1000)
    for label in range(classes):
        (workload.loose / f"{label:04}").mkdir(parents=True)
    paths = []
    for index, photo in enumerate(photos):
        original = None
        for repeat in range(repeats):
            # A class holds different photographs, so a job in file order does not decode one file
            # many times running, and a short window sees them all.
            path = workload.loose / f"{(index + repeat) % classes:04}/{repeat:06}-{index:06}.jpg"
            original = _link_or_copy(photo, original, path)
            paths.append(path)
    # The listing comes last, so it marks a complete dataset.
    partial = workload.listing.with_suffix(".partial")
    partial.write_text("".join(f"{path}\n" for path in sorted(paths)))
    partial.rename(workload.listing)


def _link_or_copy(photo: Path, original: Path | None, path: Path) -> Path:
    """Returns the file to link to next. Hard links open as fast as plain files, unlike symlinks."""
    if original is not None:
        try:
            os.link(original, path)
            return original
        except OSError as error:
            if error.errno != errno.EMLINK:
                raise
    shutil.copyfile(photo, path)
    return path

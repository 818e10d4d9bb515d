"""OUT/manifest.json: what an output holds, and how it is cut into segments."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .errors import DamagedOutputError, ProngError, is_missing, missing_epoch_error

MAX_FORMAT_VERSION = 3
MANIFEST_FILE = "manifest.json"


def check_format_version(path: Path, version: object) -> None:
    if version not in range(1, MAX_FORMAT_VERSION + 1):
        raise ProngError(
            f"{path} has format {version}, and this reader knows formats up to "
            f"{MAX_FORMAT_VERSION}; install the prong package that came with the runtime"
        )


@dataclass(frozen=True)
class SegmentLocation:
    path: Path
    epoch: int
    rows: range
    """The rows of the epoch that the segment holds."""


@dataclass(frozen=True)
class Manifest:
    folder: Path
    samples: int
    epochs: int
    """Those that can be read, which include the whole epochs that a longer run has left."""
    segment_samples: int
    window: int | None
    consumers: list[str]
    repeatable: bool
    classes: list[str]
    views: int
    order: dict[str, Any]
    """The settings that decide the order of samples. A checkpoint must match them."""
    recipe: Any
    job_epochs: int = 0
    """Those of the latest run. The defaults are for an earlier version's pickle."""
    image_count: int = 0
    bucket_run: int | None = None
    has_labels: bool = True

    @property
    def images(self) -> int:
        return self.image_count or self.samples

    @classmethod
    def read(cls, folder: Path) -> "Manifest":
        path = folder / MANIFEST_FILE
        text = path.read_bytes()
        try:
            tree = json.loads(text)
            if tree["format"] != "prong-output":
                raise ValueError(f"its format is {tree['format']!r}")
            check_format_version(path, tree["format_version"])
            job = tree["job"]
            return cls(
                folder,
                samples=_positive_integer(tree, "samples"),
                epochs=_positive_integer(tree, "epochs"),
                segment_samples=_positive_integer(tree, "segment_samples"),
                window=tree.get("window"),
                consumers=list(tree.get("consumers", [])),
                repeatable=bool(tree.get("repeatable")),
                classes=list(tree["classes"]),
                views=1 + len(tree["images"].get("further_views", [])),
                order={
                    "dataset": tree["dataset"]["fingerprint"],
                    "seed": job["seed"],
                    "shuffle": job["shuffle"],
                    "repeats": job.get("repeats", 1),
                    **tree.get("order", {}),
                },
                recipe=job["recipe"],
                job_epochs=min(_positive_integer(job, "epochs"), _positive_integer(tree, "epochs")),
                image_count=tree["dataset"].get("images", 0),
                bucket_run=_positive_integer(job["buckets"], "run") if "buckets" in job else None,
                has_labels=bool(tree["dataset"].get("has_labels", tree["classes"])),
            )
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise DamagedOutputError(
                f"{path} is damaged or not Prong's ({error!r}); restore it, or name the job's "
                "output.path"
            ) from error

    def reload(self) -> "Manifest":
        """Reads the file again. A restarted runtime may add epochs, but not change the stream."""
        try:
            new = self.read(self.folder)
        except OSError as error:
            if not is_missing(error):
                raise
            return self
        for key in ("samples", "segment_samples", "order", "recipe"):
            if getattr(new, key) != getattr(self, key):
                raise ProngError(
                    f"another job has taken over {self.folder} (its {key} differs); "
                    "make a new Loader to read that one"
                )
        return new

    def has_epoch(self, epoch: int) -> bool:
        return self.repeatable or epoch < self.epochs

    def missing_epoch_error(self, epoch: int) -> ProngError:
        remedy = f"run the job again with --set epochs={epoch + 1} or more"
        return missing_epoch_error(self.folder, epoch, self.epochs, remedy)

    def locate(self, epoch: int, row: int) -> SegmentLocation:
        epoch = 0 if self.repeatable else epoch
        index = row // self.segment_samples
        first = index * self.segment_samples
        return SegmentLocation(
            self.folder / f"epoch-{epoch:05}" / f"segment-{index:05}.h5",
            epoch,
            range(first, min(first + self.segment_samples, self.samples)),
        )

    def stream_position(self, epoch: int, row: int) -> int:
        return min(epoch * self.samples + row, self.epochs * self.samples)


def _positive_integer(tree: dict[str, Any], key: str) -> int:
    value = tree[key]
    if not isinstance(value, int) or value < 1:
        raise ValueError(f"{key} is {value!r}")
    return value

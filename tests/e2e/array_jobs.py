"""Small jobs of the float path, one for each kind of target, and what NumPy makes of them."""

from dataclasses import dataclass

import h5py
import numpy as np
from array_replay import replay

SAMPLES = 12
FLIP = "random_horizontal_flip"
NOISE = {"gaussian_noise": {"sigma": 0.5}}


@dataclass
class ArrayJob:
    """The arrays have their channels first, whatever the file has."""

    section: dict
    recipe: list
    inputs: np.ndarray
    masks: np.ndarray | None = None
    targets: np.ndarray | None = None
    target_role: str = "target"
    vectors: np.ndarray | None = None

    def job(self, prong, **keys):
        return prong.job(self.section, self.recipe, **{"batch_size": 4, **keys})

    def expected(self, lines):
        """The datasets of a segment, from the lines of `explain`."""

        def replay_all(arrays, role):
            return np.stack([replay(arrays[line["id"]], line["steps"], role) for line in lines])

        datasets = {"images": replay_all(self.inputs, "input")}
        if self.masks is not None:
            datasets["masks"] = replay_all(self.masks[:, None], "mask")[:, 0].astype(np.uint16)
        if self.targets is not None:
            datasets["images_1"] = replay_all(self.targets, self.target_role)
        if self.vectors is not None:
            datasets["fields/label"] = self.vectors[[line["id"] for line in lines]]
        return datasets


def _write(path, **datasets):
    with h5py.File(path, "w") as file:
        file.update(datasets)
    return {"path": path, "image_field": "x"}


def write_jobs(folder):
    rng = np.random.default_rng(7)

    def floats(*shape):
        return rng.normal(5, 3, (SAMPLES, *shape)).astype(np.float32)

    np.save(folder / "mean.npy", np.arange(5, dtype=np.float32))
    normalize = {"normalize": {"mean": folder / "mean.npy", "std": 2}}
    crop = {"random_crop": {"size": [13, 17], "padding": 3, "fill": {"image": 0, "mask": 255}}}
    planes, classes = floats(5, 15, 21), rng.integers(0, 3, (SAMPLES, 15, 21))
    volumes = rng.integers(0, 900, (SAMPLES, 2, 6, 7, 9), np.int16)
    organs = rng.integers(0, 3, (SAMPLES, 6, 7, 9), np.uint8)
    vectors, fields = floats(4), floats(3, 6, 7, 9)
    target = {"label_field": "y"}
    last = {"axes": "hwc", **target}
    volume = {"axes": "cdhw", **target}
    return {
        "masks": ArrayJob(
            _write(folder / "masks.h5", x=np.moveaxis(planes, 1, -1), y=classes) | last,
            [crop, FLIP, normalize],
            planes,
            masks=classes,
        ),
        "later": ArrayJob(
            _write(folder / "later.h5", x=planes) | {"axes": "chw", "steps_ahead": 2},
            [normalize, {"select_channels": {"channels": [4, 0, 1]}}, "random_roll", NOISE],
            planes,
            targets=planes[2:],
            target_role="later",
        ),
        "vectors": ArrayJob(
            _write(folder / "vectors.h5", x=volumes, y=vectors) | volume,
            ["random_depth_flip", {"gain": {"factor": [0.5, 2]}}],
            volumes,
            vectors=vectors,
        ),
        "volumes": ArrayJob(
            _write(folder / "volumes.h5", x=volumes, y=organs) | volume,
            [{"random_foreground_crop": {"size": [3, 5, 5]}}, "random_rot90"],
            volumes,
            masks=organs,
        ),
        "fields": ArrayJob(
            _write(folder / "fields.h5", x=volumes, y=fields) | volume,
            [{"random_crop": {"size": [5, 5, 7]}}, {"clip": {"max": 500}}],
            volumes,
            targets=fields,
        ),
    }


NAMES = ("masks", "later", "vectors", "volumes", "fields")

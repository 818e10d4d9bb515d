"""The jobs for arrays with a PyTorch DataLoader on h5py or NumPy.

It avoids what makes the reference loaders slower than they need be: it reads slices and not lists
of channels, computes in place, loads the statistics once, maps a volume instead of loading it, and
labels regions only within their class's box. Batches are collated in the default way.
"""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import h5py
import numpy as np
import steady_arrays
import torch
from scipy import ndimage
from steady_arrays import BATCH, CROP, Task

Sample = Callable[[int], tuple[Any, Any]]


def _deepcam(task: Task) -> Sample:
    paths = task.files("data/*.h5")
    shift, scale = task.normalization()

    def sample(index: int) -> tuple[Any, Any]:
        with h5py.File(paths[index % len(paths)]) as file:
            data, mask = file["climate/data"][...], file["climate/labels_0"][...]
        # A row stays in cache while it is transposed. The whole would be read for each channel.
        data = np.ascontiguousarray(data.transpose(0, 2, 1)).transpose(1, 0, 2)
        data -= shift
        data /= scale
        return data, mask

    return sample


def _cosmoflow(task: Task) -> Sample:
    paths = task.files("data/*.hdf5")

    def sample(index: int) -> tuple[Any, Any]:
        with h5py.File(paths[index % len(paths)]) as file:
            data, target = file["full"][...], file["unitPar"][...]
        # NumPy's log1p is vectorised only with AVX-512.
        data = np.add(data, 1, dtype=np.float32)
        return np.log(data, out=data), target

    return sample


def _fourcastnet(task: Task) -> Sample:
    paths, (mean, std) = task.files("data/*.h5"), task.normalization()
    opened = functools.cache(lambda path: h5py.File(path)["fields"])

    def sample(index: int) -> tuple[Any, Any]:
        fields = opened(paths[index % len(paths)])
        step = index // 2 % (len(fields) - 1)
        pair = fields[step : step + 2, :20, :720]
        pair -= mean
        pair /= std
        return pair[0], pair[1]

    return sample


def _foreground_start(mask: Any, rng: np.random.Generator) -> Any:
    classes = [(label, box) for label, box in enumerate(ndimage.find_objects(mask), 1) if box]
    label, outer = classes[rng.integers(len(classes))]
    regions = ndimage.find_objects(ndimage.label(mask[outer] == label)[0])
    corner = np.array([[s.start] for s in outer])
    boxes = [corner + [(s.start, s.stop) for s in box] for box in regions]
    largest = sorted(boxes, key=lambda box: np.diff(box).prod())[-2:]
    low, high = np.sort(largest[rng.integers(len(largest))] - [0, CROP]).T
    return np.clip(rng.integers(low, high, endpoint=True), 0, np.subtract(mask.shape, CROP))


def _unet3d(task: Task) -> Sample:
    pairs = list(zip(task.files("data/*_x.npy"), task.files("data/*_y.npy"), strict=True))

    def sample(index: int) -> tuple[Any, Any]:
        rng = np.random.default_rng(index)
        image, mask = (np.load(path, mmap_mode="r")[0] for path in pairs[index % len(pairs)])
        # These take most of the time, so a short run must get its exact share of them.
        if index % 5 in (0, 2):
            start = _foreground_start(mask, rng)
        else:
            start = rng.integers(np.subtract(mask.shape, CROP), endpoint=True)
        box = tuple(slice(at, at + CROP) for at in start)
        flips = tuple(axis for axis in range(3) if rng.random() < 1 / 3)
        image, mask = (np.array(np.flip(array[box], flips)) for array in (image, mask))
        if rng.random() < 0.1:
            image *= rng.uniform(1.7, 2.3)
        if rng.random() < 0.1:
            image += rng.standard_normal(image.shape, np.float32) * rng.uniform(0, 0.1)
        return image[None], mask

    return sample


class _Samples:
    def __init__(self, sample: Sample) -> None:
        self._sample = sample

    def __len__(self) -> int:
        return 10**9

    def __getitem__(self, index: int) -> tuple[Any, Any]:
        return self._sample(index)


_JOBS = {
    "deepcam": _deepcam,
    "cosmoflow": _cosmoflow,
    "fourcastnet": _fourcastnet,
    "unet3d": _unet3d,
}


def batches(task: Task) -> Iterator[object]:
    """On one core a worker would only add a copy."""
    torch.set_num_threads(1)
    workers = task.cores if task.cores > 1 else 0
    yield from torch.utils.data.DataLoader(
        _Samples(_JOBS[task.job](task)), BATCH, num_workers=workers
    )


if __name__ == "__main__":
    steady_arrays.main(batches)

"""The jobs for arrays with DALI's NumPy reader, on the CPU. It reads no HDF5, so it gets a .npy
copy of each sample."""

from collections.abc import Iterator
from typing import Any

import steady_arrays
from nvidia import dali
from nvidia.dali import fn, types
from steady_arrays import BATCH, CROP, FOREGROUND_CHANCE, Task


def _read(task: Task, pattern: str, **options: Any) -> Any:
    return fn.readers.numpy(files=[str(path) for path in task.files(pattern)], **options)


def _normalize(task: Task, data: Any) -> Any:
    mean, std = (values.ravel().tolist() for values in task.normalization())
    return fn.crop_mirror_normalize(data, mean=mean, std=std, output_layout="CHW")


def _deepcam(task: Task) -> Any:
    data = fn.reshape(_read(task, "npy/*_x.npy"), layout="HWC")
    return _normalize(task, data), _read(task, "npy/*_y.npy")


def _cosmoflow(task: Task) -> Any:
    return dali.math.log(_read(task, "npy/*_x.npy") + 1.0), _read(task, "npy/*_y.npy")


def _fourcastnet(task: Task) -> Any:
    mean, std = task.normalization()
    box = {"roi_start": [0, 0, 0], "roi_shape": [20, 720, 1440]}
    pair = [_read(task, f"npy/*_{part}.npy", **box) for part in "xy"]
    return tuple(fn.normalize(data, mean=mean, stddev=std, axes=[1, 2]) for data in pair)


def _unet3d(task: Task) -> Any:
    image, mask = (_read(task, f"data/*_{part}.npy") for part in "xy")
    # Pipelines in use cache each mask's boxes, where the other contenders search every time.
    start, end = fn.segmentation.random_object_bbox(
        mask, format="start_end", foreground_prob=FOREGROUND_CHANCE, k_largest=2, cache_objects=True
    )
    shape = [1, CROP, CROP, CROP]
    start = fn.roi_random_crop(mask, roi_start=start, roi_end=end, crop_shape=shape)
    start = fn.cast(start, dtype=types.INT32)
    axes = ("depthwise", "vertical", "horizontal")
    flips = {axis: fn.random.coin_flip(probability=1 / 3) for axis in axes}
    crops = [fn.slice(a, start=start, shape=shape, axes=[0, 1, 2, 3]) for a in (image, mask)]
    image, mask = (fn.flip(fn.reshape(crop, layout="CDHW"), **flips) for crop in crops)
    if fn.random.coin_flip(probability=0.1, dtype=types.BOOL):
        image = image * fn.random.uniform(range=(1.7, 2.3))
    if fn.random.coin_flip(probability=0.1, dtype=types.BOOL):
        image = fn.noise.gaussian(image, stddev=fn.random.uniform(range=(0, 0.1)))
    return image, mask


_JOBS = {
    "deepcam": _deepcam,
    "cosmoflow": _cosmoflow,
    "fourcastnet": _fourcastnet,
    "unet3d": _unet3d,
}


def batches(task: Task) -> Iterator[object]:
    define = dali.pipeline_def(enable_conditionals=task.job == "unet3d")(_JOBS[task.job])
    pipeline = define(task, batch_size=BATCH, num_threads=task.cores, device_id=None, seed=0)
    while True:
        yield pipeline.run()


if __name__ == "__main__":
    steady_arrays.main(batches)

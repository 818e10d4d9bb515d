"""FFCV on the file that ffcv_write.py makes. It resizes with OpenCV's area filter."""

from collections.abc import Iterator
from importlib.metadata import version
from typing import Any

import steady
from ffcv.fields import decoders
from ffcv.loader import Loader, OrderOption
from ffcv.transforms import RandomHorizontalFlip, ToTensor


def batches(task: steady.Task) -> Iterator[Any]:
    size = (steady.SIZE, steady.SIZE)
    if task.train:
        steps = [decoders.RandomResizedCropRGBImageDecoder(size), RandomHorizontalFlip()]
    else:
        steps = [decoders.CenterCropRGBImageDecoder(size, steady.SIZE / steady.EVAL_RESIZE)]
    loader = Loader(
        str(task.dataset),
        batch_size=steady.BATCH,
        num_workers=task.setting("workers", task.cores),
        order=OrderOption[task.setting("order", "RANDOM" if task.train else "SEQUENTIAL")],
        os_cache=True,
        drop_last=True,
        pipelines={"image": [*steps, ToTensor()], "label": [decoders.IntDecoder(), ToTensor()]},
    )
    while True:
        for images, _ in loader:
            yield images


if __name__ == "__main__":
    steady.main(batches, f"FFCV {version('ffcv')}")

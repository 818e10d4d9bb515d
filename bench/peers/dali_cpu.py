"""DALI with every operator on the CPU."""

from collections.abc import Iterator
from typing import Any

import steady
from nvidia import dali
from nvidia.dali import fn, types


def _decode(task: steady.Task, jpegs: Any) -> Any:
    """Decodes only the crop."""
    common = {"device": "cpu", "use_fast_idct": task.setting("fast_idct", True)}
    if task.train:
        return fn.decoders.image_random_crop(
            jpegs, random_area=steady.SCALE, random_aspect_ratio=steady.RATIO, **common
        )
    # The centre crop of the resized image is a centred square of the original.
    shape = fn.peek_image_shape(jpegs, dtype=types.FLOAT)
    side = dali.math.min(shape[0], shape[1]) * (steady.SIZE / steady.EVAL_RESIZE)
    return fn.decoders.image_crop(jpegs, crop_h=side, crop_w=side, **common)


def _resize(task: steady.Task, images: Any) -> Any:
    common = {"interp_type": types.INTERP_LINEAR, "antialias": True, "resize_y": steady.SIZE}
    if not task.train:
        return fn.resize(images, resize_x=steady.SIZE, **common)
    # A negative size mirrors, which saves a pass over the output.
    return fn.resize(images, resize_x=(1.0 - 2.0 * fn.random.coin_flip()) * steady.SIZE, **common)


def batches(task: steady.Task) -> Iterator[Any]:
    paths, labels = steady.list_samples(task.dataset)
    pipeline = dali.Pipeline(
        batch_size=steady.BATCH,
        # With several cores, one spare thread measures faster than a thread for each core.
        num_threads=task.setting("threads", task.cores + 1 if task.cores > 1 else 1),
        device_id=None,
        prefetch_queue_depth=task.setting("prefetch", 2),
        seed=0,
    )
    with pipeline:
        jpegs, targets = fn.readers.file(
            files=paths,
            labels=labels,
            shuffle_after_epoch=task.train,
        )
        pipeline.set_outputs(_resize(task, _decode(task, jpegs)), targets)
    pipeline.build()
    while True:
        images, _ = pipeline.run()
        yield Batch(images)


class Batch:
    """Describes a TensorList as an array, without the copy that making one could take."""

    def __init__(self, images: Any) -> None:
        self.shape = (len(images), *images[0].shape())
        self.dtype = str(images.dtype).lower()


if __name__ == "__main__":
    steady.main(batches, f"DALI {dali.__version__}")

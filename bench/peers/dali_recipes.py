"""The recipes of jobs/ with DALI's nearest operators, on the CPU. The pixels are DALI's own."""

from collections.abc import Iterator
from typing import Any

import dali_cpu
import steady
from nvidia import dali
from nvidia.dali import fn, types
from nvidia.dali.auto_aug import rand_augment, trivial_augment

LINEAR, CUBIC = types.INTERP_LINEAR, types.INTERP_CUBIC


def _chance(p: float) -> Any:
    return fn.random.coin_flip(probability=p, dtype=types.BOOL)


def _around_one(reach: float) -> Any:
    return fn.random.uniform(range=(1 - reach, 1 + reach))


def _single(jpegs: Any, size: int, interpolation: Any) -> Any:
    crops = fn.decoders.image_random_crop(
        jpegs, random_area=steady.SCALE, random_aspect_ratio=steady.RATIO, use_fast_idct=True
    )
    mirror = 1.0 - 2.0 * fn.random.coin_flip()
    return fn.resize(crops, resize_x=mirror * size, resize_y=size, interp_type=interpolation)


def _view(
    images: Any, crop: dict[str, Any], jitter: tuple[float, ...], blur: float, window: int
) -> Any:
    view = fn.random_resized_crop(images, **crop)
    if _chance(0.5):
        view = fn.flip(view)
    if _chance(0.8):
        view = fn.color_twist(
            view,
            brightness=_around_one(jitter[0]),
            contrast=_around_one(jitter[1]),
            saturation=_around_one(jitter[2]),
            hue=fn.random.uniform(range=(-360 * jitter[3], 360 * jitter[3])),
        )
    if _chance(0.2):
        view = fn.saturation(view, saturation=0.0)
    if _chance(blur):
        view = fn.gaussian_blur(view, sigma=fn.random.uniform(range=(0.1, 2.0)), window_size=window)
    return view


def _dino(images: Any) -> list[Any]:
    jitter = (0.4, 0.4, 0.2, 0.1)
    large = {"size": 224, "random_area": (0.4, 1.0), "interp_type": CUBIC}
    small = {"size": 96, "random_area": (0.05, 0.4), "interp_type": CUBIC}
    views = [_view(images, large, jitter, 1.0, 0), _view(images, large, jitter, 0.1, 0)]
    second = views[1]
    if _chance(0.2):
        table = [*range(128), *range(127, -1, -1)]
        second = fn.lookup_table(second, keys=list(range(256)), values=table, dtype=types.UINT8)
    return [views[0], second, *(_view(images, small, jitter, 0.5, 0) for _ in range(8))]


def _views(job: str, jpegs: Any) -> list[Any]:
    if job == "resnet-v2":
        images = _single(jpegs, 176, LINEAR)
        return [trivial_augment.trivial_augment_wide(images, interp_type=LINEAR)]
    if job == "deit":
        # timm makes each of its two moves half of the time, and DALI has no bicubic warp.
        images = _single(jpegs, 224, CUBIC)
        return [rand_augment.rand_augment(images, n=1, m=27, shape=(224, 224), interp_type=LINEAR)]
    if job == "simclr":
        images = fn.decoders.image(jpegs, use_fast_idct=True)
        return [_view(images, {"size": 224}, (0.8, 0.8, 0.8, 0.2), 0.5, 23) for _ in range(2)]
    if job == "dino":
        return _dino(fn.decoders.image(jpegs, use_fast_idct=True))
    return [_single(jpegs, 224, LINEAR)]


def batches(task: steady.Task) -> Iterator[Any]:
    paths, labels = steady.list_samples(task.dataset)

    def outputs() -> tuple[Any, ...]:
        jpegs, targets = fn.readers.file(files=paths, labels=labels, shuffle_after_epoch=True)
        return (*_views(task.job, jpegs), targets)

    pipeline = dali.pipeline_def(outputs, enable_conditionals=True)(
        batch_size=task.batch, num_threads=task.cores, device_id=None, seed=0
    )
    pipeline.build()
    while True:
        yield dali_cpu.Batch(pipeline.run()[0])


if __name__ == "__main__":
    steady.main(batches, f"DALI {dali.__version__}")

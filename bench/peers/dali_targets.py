"""The detection and segmentation jobs with DALI's nearest operators, on the CPU.

The pixels are DALI's own. It reads instance masks only as polygons or as one mask of classes, so it
takes part where a job has none. It drops no empty boxes.
"""

from collections.abc import Iterator
from typing import Any

import steady_targets
from nvidia import dali
from nvidia.dali import fn, types
from steady_targets import BATCH, MEAN_COLOR, SHORT_SIDES, Task


def _read_boxes(task: Task) -> Any:
    """The boxes are XYXY, as fractions of the image."""
    jpegs, boxes, labels = fn.readers.coco(
        file_root=str(task.folder / "images"),
        annotations_file=str(task.folder / "objects.json"),
        include_iscrowd=False,
        ltrb=True,
        ratio=True,
        shuffle_after_epoch=True,
    )
    return jpegs, boxes, labels


def _decode(jpegs: Any) -> Any:
    return fn.decoders.image(jpegs, use_fast_idct=True)


def _size(jpegs: Any) -> Any:
    return fn.peek_image_shape(jpegs, dtype=types.FLOAT)[:2]


def _window(value: Any, start: Any, side: int, fill: Any) -> Any:
    start = fn.cast(start, dtype=types.INT32)
    shape = [side, side]
    return fn.slice(
        value, start=start, shape=shape, axes=[0, 1], out_of_bounds_policy="pad", fill_values=fill
    )


def _lsj(task: Task) -> Any:
    jpegs, boxes, labels = _read_boxes(task)
    size, flip = _size(jpegs), fn.random.coin_flip()
    size = dali.math.floor(
        size * 1024 / fn.reductions.max(size) * fn.random.uniform(range=(0.1, 2))
    )
    start = dali.math.max(size - 1024, 0.0) * fn.random.uniform(range=(0, 1))
    # It resamples only the part that the crop keeps.
    kept = dali.math.min(size, 1024.0)
    images = fn.resize(
        _decode(jpegs),
        size=kept,
        roi_start=start / size,
        roi_end=(start + kept) / size,
        roi_relative=True,
    )
    images = fn.flip(_window(images, 0 * start, 1024, MEAN_COLOR), horizontal=flip)
    scale, shift = (fn.stack(yx[1], yx[0], yx[1], yx[0]) / 1024 for yx in (size, start))
    boxes = fn.bb_flip(dali.math.clamp(boxes * scale - shift, 0.0, 1.0), horizontal=flip, ltrb=True)
    return images, boxes, labels


def _multiscale(task: Task) -> Any:
    jpegs, boxes, labels = _read_boxes(task)
    flip, side = fn.random.coin_flip(), fn.random.uniform(values=SHORT_SIDES)
    size = _size(jpegs)
    size *= dali.math.min(side / fn.reductions.min(size), 1333 / fn.reductions.max(size))
    # A negative size mirrors, which saves a pass over the output.
    images = fn.resize(_decode(jpegs), resize_y=size[0], resize_x=size[1] * (1 - 2 * flip))
    return images, fn.bb_flip(boxes, horizontal=flip, ltrb=True), labels


def _ssd(task: Task) -> Any:
    def half_the_time(reach: float) -> Any:
        return fn.random.coin_flip() * fn.random.uniform(range=(-reach, reach))

    jpegs, boxes, labels = _read_boxes(task)
    images = fn.color_twist(
        _decode(jpegs),
        brightness=1 + half_the_time(0.125),
        contrast=1 + half_the_time(0.5),
        saturation=1 + half_the_time(0.5),
        hue=half_the_time(18),
    )
    ratio = 1 + fn.random.coin_flip() * fn.random.uniform(range=(0, 3))
    place = fn.random.uniform(range=(0, 1), shape=[2])
    boxes = fn.bbox_paste(boxes, ratio=ratio, paste_x=place[0], paste_y=place[1], ltrb=True)
    anchor, shape, boxes, labels = fn.random_bbox_crop(
        boxes,
        labels,
        aspect_ratio=[0.5, 2],
        scaling=[0.3, 1],
        thresholds=[0, 0.1, 0.3, 0.5, 0.7, 0.9],
        num_attempts=40,
        bbox_layout="xyXY",
    )
    # One padded slice stands for the zooming out and the crop.
    images = fn.slice(
        images,
        rel_start=anchor * ratio - place * (ratio - 1),
        rel_shape=shape * ratio,
        axes=[1, 0],
        out_of_bounds_policy="pad",
        fill_values=MEAN_COLOR,
    )
    flip = fn.random.coin_flip()
    images = fn.resize(images, resize_y=300, resize_x=300.0 * (1 - 2 * flip))
    return images, fn.bb_flip(boxes, horizontal=flip, ltrb=True), labels


def _segmentation(task: Task) -> Any:
    """Its decoder looks a palette's indices up, which costs about what keeping them would."""
    jpegs, pngs = (
        fn.readers.file(
            files=sorted(map(str, (task.folder / name).iterdir())), shuffle_after_epoch=True
        )[0]
        for name in ("images", "masks")
    )
    size, mirror = _size(jpegs), 1 - 2 * fn.random.coin_flip()
    size = dali.math.floor(size * fn.random.uniform(range=(260, 1040)) / fn.reductions.min(size))
    start = dali.math.max(size - 480, 0.0) * fn.random.uniform(range=(0, 1), shape=[2])
    kept = dali.math.min(size, 480.0)

    def follow(value: Any, interpolation: Any, fill: int) -> Any:
        value = fn.resize(
            value,
            resize_y=kept[0],
            resize_x=kept[1] * mirror,
            roi_start=start / size,
            roi_end=(start + kept) / size,
            roi_relative=True,
            interp_type=interpolation,
            antialias=interpolation != types.INTERP_NN,
        )
        return _window(value, 0 * start, 480, fill)

    masks = fn.decoders.image(pngs, output_type=types.GRAY)
    return follow(_decode(jpegs), types.INTERP_LINEAR, 0), follow(masks, types.INTERP_NN, 255)


def batches(task: Task) -> Iterator[object]:
    jobs = {"coco-lsj": _lsj, "coco-multiscale": _multiscale, "ssd": _ssd}
    pipeline = dali.Pipeline(batch_size=BATCH, num_threads=1, device_id=None, seed=0)
    with pipeline:
        pipeline.set_outputs(*jobs.get(task.job, _segmentation)(task))
    pipeline.build()
    while True:
        yield pipeline.run()


if __name__ == "__main__":
    steady_targets.main(batches, f"DALI {dali.__version__}")

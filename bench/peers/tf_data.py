"""tf.data, decoding only the crop as TensorFlow's ResNet input pipeline does."""

from collections.abc import Iterator
from typing import Any

import steady
import tensorflow as tf


def _random_window(shape: Any) -> Any:
    begin, size, _ = tf.image.sample_distorted_bounding_box(
        shape,
        tf.zeros([1, 0, 4]),
        min_object_covered=0.0,
        aspect_ratio_range=steady.RATIO,
        area_range=steady.SCALE,
        max_attempts=10,
        use_image_if_no_bounding_boxes=True,
    )
    return tf.concat([begin[:2], size[:2]], 0)


def _centre_window(shape: Any) -> Any:
    """The square of the original that the centre crop of the resized image covers."""
    side = tf.minimum(shape[0], shape[1]) * steady.SIZE // steady.EVAL_RESIZE
    return tf.stack([(shape[0] - side) // 2, (shape[1] - side) // 2, side, side])


def batches(task: steady.Task) -> Iterator[Any]:
    def load(path: Any, label: Any) -> tuple[Any, Any]:
        jpeg = tf.io.read_file(path)
        shape = tf.io.extract_jpeg_shape(jpeg)
        image = tf.io.decode_and_crop_jpeg(
            jpeg,
            _random_window(shape) if task.train else _centre_window(shape),
            channels=3,
            dct_method=task.setting("dct", "INTEGER_FAST"),
        )
        image = tf.image.resize(image, [steady.SIZE, steady.SIZE], antialias=True)
        # Bilinear weights keep values in range, and the flip is cheaper on bytes.
        image = tf.cast(image, tf.uint8)
        return (tf.image.random_flip_left_right(image) if task.train else image), label

    options = tf.data.Options()
    options.deterministic = False
    # Images are already spread over the cores, so splitting one op as well only adds hand-offs.
    options.threading.max_intra_op_parallelism = task.setting("intra_op", 1)
    # Sizes fitted to the cores measure faster than AUTOTUNE (`--set pool=null --set calls=-1`).
    if pool := task.setting("pool", task.cores):
        options.threading.private_threadpool_size = pool
    calls = task.setting("calls", 2 * task.cores if task.cores > 1 else 1)

    paths, labels = steady.list_samples(task.dataset)
    dataset = tf.data.Dataset.from_tensor_slices((paths, labels))
    if task.train:
        dataset = dataset.shuffle(len(paths))
    dataset = (
        dataset.repeat()
        .map(load, num_parallel_calls=calls)
        .batch(steady.BATCH, drop_remainder=True)
        .prefetch(tf.data.AUTOTUNE)
        .with_options(options)
    )
    for images, _ in dataset:
        yield images


if __name__ == "__main__":
    steady.main(batches, f"TensorFlow {tf.__version__}")

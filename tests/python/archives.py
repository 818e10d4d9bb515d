"""What the tests of Parquet files and zip archives share."""

import io
import resource
import subprocess

import images
import numpy as np
import prong
import pytest
from harness import ENVIRONMENT, TIMEOUT
from PIL import Image

SIDE = 16
RECIPE = [{"center_crop": {"size": SIDE}}]


def png(seed):
    return images.encode(images.picture((SIDE, SIDE), seed), "PNG")


def pixels(image):
    """Of a file's bytes, or of a Pillow image."""
    image = Image.open(io.BytesIO(image)) if isinstance(image, bytes) else image
    return np.asarray(image.convert("RGB")).transpose(2, 0, 1)


def read(path, **keys):
    """All samples in order, as one batch that also has the dataset's `classes` and `paths`."""
    job = {
        "dataset": {"path": path, **keys},
        "recipe": RECIPE,
        "shuffle": False,
        "output": {"dtype": "uint8"},
    }
    with prong.Loader.from_job(job, 4096, last="short") as loader:
        (batch,) = loader
        batch.classes, batch.paths = loader.classes, [str(path) for path in loader.paths]
    return batch


def assert_images(batch, expected):
    assert np.array_equal(batch.images, np.stack([pixels(image) for image in expected]))


def refused(path, message, **keys):
    with pytest.raises(prong.ProngError, match=message):
        read(path, **keys)


def refused_under_a_memory_cap(runtime, path, message, *fields):
    """As after `ulimit -v 1000000; ulimit -t 10`."""

    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (1000000 << 10,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (10, 10))

    job = runtime.job({"path": path, **({"fields": fields} if fields else {})}, RECIPE)
    result = subprocess.run(
        [runtime.binary, "explain", job],
        env={**ENVIRONMENT, "HOME": runtime.folder},
        preexec_fn=limit,
        capture_output=True,
        text=True,
        timeout=TIMEOUT,
        check=False,
    )
    error = result.stderr.splitlines()[-1]
    assert result.returncode == 1 and path.name in error and message in error, result.stderr


def bytes_read():
    with open("/proc/self/io") as counts:
        return int(counts.readline().split()[1])

"""Writes class folders as an FFCV file: ffcv_write.py DATASET FILE.

The settings are those of ffcv-imagenet for ResNet-50: at most 500 pixels a side, half the images
re-encoded at quality 90 and half stored raw.
"""

import os
import sys

from ffcv.fields import IntField, RGBImageField
from ffcv.writer import DatasetWriter
from torchvision.datasets import ImageFolder


def write(dataset: str, file: str) -> None:
    image = RGBImageField(
        write_mode="proportion", max_resolution=500, compress_probability=0.5, jpeg_quality=90
    )
    fields = {"image": image, "label": IntField()}
    writer = DatasetWriter(file, fields, num_workers=len(os.sched_getaffinity(0)))
    writer.from_indexed_dataset(ImageFolder(dataset), chunksize=100)


if __name__ == "__main__":
    write(sys.argv[1], sys.argv[2])

"""torchvision on Pillow images: the usual loader, and the one whose pixels Prong reproduces."""

from collections.abc import Iterator
from typing import Any

import PIL.Image
import steady
import torch_loader
import torchvision
from torchvision.transforms import v2


def decode(path: str) -> Any:
    image = PIL.Image.open(path)
    # convert() copies an image that is already RGB.
    return image if image.mode == "RGB" else image.convert("RGB")


def batches(task: steady.Task) -> Iterator[Any]:
    return torch_loader.batches(task, decode, [*torch_loader.recipe(task), v2.PILToTensor()])


if __name__ == "__main__":
    steady.main(batches, f"torchvision {torchvision.__version__}, Pillow {PIL.__version__}")

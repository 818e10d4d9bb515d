"""torchvision as its guide advises for speed: v2 transforms on uint8 tensors."""

from collections.abc import Iterator
from typing import Any

import steady
import torch_loader
import torchvision
from torchvision import io


def _decode(path: str) -> Any:
    # The result is channels-last in memory, the layout that the vectorised resize wants.
    return io.decode_image(path, mode=io.ImageReadMode.RGB)


def batches(task: steady.Task) -> Iterator[Any]:
    return torch_loader.batches(task, _decode, torch_loader.recipe(task))


if __name__ == "__main__":
    steady.main(batches, f"torchvision {torchvision.__version__}")

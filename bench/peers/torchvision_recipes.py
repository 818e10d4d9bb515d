"""The recipes of jobs/ in torchvision on Pillow.

Each ends in uint8, as Prong's output does: normalising, and erasing after it, are left to the
trainer's device on both sides.
"""

import random
from collections.abc import Iterator
from typing import Any

import PIL.ImageFilter
import steady
import torch_loader
import torchvision
import torchvision_pillow
from timm.data.auto_augment import rand_augment_transform
from torchvision.transforms import v2

BICUBIC = v2.InterpolationMode.BICUBIC


def _pillow_blur(image: Any) -> Any:
    return image.filter(PIL.ImageFilter.GaussianBlur(random.uniform(0.1, 2.0)))


def _color(*jitter: float) -> list[Any]:
    return [v2.RandomApply([v2.ColorJitter(*jitter)], p=0.8), v2.RandomGrayscale(0.2)]


def _view(crop: Any, *steps: Any) -> Any:
    return v2.Compose([crop, v2.RandomHorizontalFlip(), *steps, v2.PILToTensor()])


def _dino() -> list[Any]:
    def view(size: int, scale: tuple[float, float], blur: float, *rest: Any) -> Any:
        crop = v2.RandomResizedCrop(size, scale, interpolation=BICUBIC)
        return _view(crop, *_color(0.4, 0.4, 0.2, 0.1), v2.RandomApply([_pillow_blur], blur), *rest)

    second = view(224, (0.4, 1.0), 0.1, v2.RandomSolarize(128, p=0.2))
    return [view(224, (0.4, 1.0), 1.0), second, *[view(96, (0.05, 0.4), 0.5)] * 8]


def _views(job: str) -> list[Any]:
    if job == "resnet-v2":
        augment = v2.TrivialAugmentWide(interpolation=v2.InterpolationMode.BILINEAR)
        return [_view(v2.RandomResizedCrop(176), augment)]
    if job == "deit":
        settings = {"img_mean": (124, 116, 104), "interpolation": PIL.Image.Resampling.BICUBIC}
        augment = rand_augment_transform("rand-m9-mstd0.5-inc1", settings)
        return [_view(v2.RandomResizedCrop(224, interpolation=BICUBIC), augment)]
    if job == "simclr":
        blur = v2.RandomApply([v2.GaussianBlur(23)], p=0.5)
        return [_view(v2.RandomResizedCrop(224), *_color(0.8, 0.8, 0.8, 0.2), blur)] * 2
    return _dino() if job == "dino" else [_view(v2.RandomResizedCrop(224))]


def batches(task: steady.Task) -> Iterator[Any]:
    views = _views(task.job)
    steps = [lambda image: [view(image) for view in views]]
    for batch in torch_loader.batches(task, torchvision_pillow.decode, steps):
        yield batch[0]


if __name__ == "__main__":
    steady.main(batches, f"torchvision {torchvision.__version__}, Pillow {PIL.__version__}")

"""The presets of torchvision's detection and segmentation references, with v2 on Pillow.

Each ends in uint8, as Prong's jobs do. The references go on to float32 and to int64 masks, which
takes longer. A detector's batch is a list, so nothing is padded or stacked for it.
"""

import itertools
from collections.abc import Iterator
from typing import Any

import PIL.Image
import steady_targets
import torch
import torchvision
import torchvision_pillow
from steady_targets import BATCH, MEAN_COLOR, SHORT_SIDES, Task
from torchvision import datasets, tv_tensors
from torchvision.transforms import v2
from torchvision.transforms.v2 import functional

FOLLOWERS = ("boxes", "masks")


def _pad(value: Any, side: int, fill: Any) -> Any:
    height, width = functional.get_size(value)
    if min(height, width) >= side:
        return value
    return functional.pad(value, [0, 0, max(side - width, 0), max(side - height, 0)], fill)


def _fixed_size_crop(image: Any, target: dict[str, Any], side: int = 1024) -> Any:
    """The reference has this op only in its own folder."""
    along = torch.rand(1).item()
    top, left = (int(max(length - side, 0) * along) for length in (image.height, image.width))
    box = (top, left, min(image.height, side), min(image.width, side))

    def apply(value: Any, fill: Any) -> Any:
        is_larger = max(functional.get_size(value)) > side
        return _pad(functional.crop(value, *box) if is_larger else value, side, fill)

    followers = {key: apply(target[key], 0) for key in FOLLOWERS if key in target}
    return apply(image, MEAN_COLOR), target | followers


def _detection(task: Task) -> Any:
    flip, sanitize = v2.RandomHorizontalFlip(), v2.SanitizeBoundingBoxes()
    distort = [v2.RandomPhotometricDistort(), v2.RandomZoomOut(fill=MEAN_COLOR)]
    presets: dict[str, list[Any]] = {
        "coco-lsj": [v2.ScaleJitter((1024, 1024)), _fixed_size_crop, flip, sanitize],
        "coco-multiscale": [v2.RandomShortestSize(SHORT_SIDES, 1333), flip, sanitize],
        "ssd": [*distort, v2.RandomIoUCrop(), flip, sanitize, v2.Resize((300, 300))],
    }
    dataset = datasets.CocoDetection(
        task.folder / "images",
        task.folder / "objects.json",
        transforms=v2.Compose([*presets[task.job], v2.PILToTensor()]),
    )
    for objects in dataset.coco.imgToAnns.values():
        objects[:] = [one for one in objects if not one["iscrowd"]]
    keys = ["boxes", "labels", *["masks"] * task.has_instance_masks]
    return datasets.wrap_dataset_for_transforms_v2(dataset, target_keys=keys)


class _Segmentation:
    def __init__(self, task: Task) -> None:
        self.paths = sorted((task.folder / "images").iterdir())
        self.masks = task.folder / "masks"
        self.steps = v2.Compose(
            [
                v2.RandomResize(260, 1040),
                v2.RandomHorizontalFlip(),
                lambda image, mask: (_pad(image, 480, 0), _pad(mask, 480, 255)),
                v2.RandomCrop(480),
                v2.PILToTensor(),
            ]
        )

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: int) -> Any:
        path = self.paths[index]
        mask = tv_tensors.Mask(PIL.Image.open(self.masks / f"{path.stem}.png"))
        return self.steps(torchvision_pillow.decode(str(path)), mask)


def batches(task: Task) -> Iterator[object]:
    torch.set_num_threads(1)
    is_detection = task.job != "segmentation"
    dataset = _detection(task) if is_detection else _Segmentation(task)
    epoch = torch.utils.data.RandomSampler(dataset)
    yield from torch.utils.data.DataLoader(
        dataset,
        batch_size=BATCH,
        sampler=itertools.chain.from_iterable(itertools.repeat(epoch)),
        collate_fn=list if is_detection else None,
    )


if __name__ == "__main__":
    steady_targets.main(batches, f"torchvision {torchvision.__version__}, Pillow {PIL.__version__}")

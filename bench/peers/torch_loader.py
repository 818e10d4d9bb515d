"""The ImageFolder and DataLoader that both torchvision peers use."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any

import steady
import torch
from torchvision.datasets import ImageFolder
from torchvision.transforms import v2


def recipe(task: steady.Task) -> list[Any]:
    if task.train:
        return [v2.RandomResizedCrop(steady.SIZE, antialias=True), v2.RandomHorizontalFlip()]
    return [v2.Resize(steady.EVAL_RESIZE, antialias=True), v2.CenterCrop(steady.SIZE)]


def batches(task: steady.Task, decode: Callable[[str], Any], steps: list[Any]) -> Iterator[Any]:
    torch.set_num_threads(1)
    dataset = ImageFolder(task.dataset, transform=v2.Compose(steps), loader=decode)
    epoch = torch.utils.data.RandomSampler(dataset) if task.train else range(len(dataset))
    # On one core a worker process only adds a copy through shared memory.
    workers = task.setting("workers", task.cores if task.cores > 1 else 0)
    loader = torch.utils.data.DataLoader(
        dataset,
        batch_size=task.batch,
        # One endless epoch spares the loader the stall at each epoch's end.
        sampler=itertools.chain.from_iterable(itertools.repeat(epoch)),
        num_workers=workers,
        in_order=workers == 0,
    )
    for images, _ in loader:
        yield images

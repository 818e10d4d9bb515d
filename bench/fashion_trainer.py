"""One DDP process of bench/fashion.py. The two loaders are all that differs between its runs."""

import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import prong.torch
import torch
import torch.distributed as dist
from fashion import BATCH_SIZE, MEAN, PADDING, STD
from torch import nn
from torch.utils.data import DataLoader, DistributedSampler
from torchvision import datasets, transforms

Epoch = Callable[[int], Iterator[tuple[torch.Tensor, torch.Tensor]]]


def prong_batches(folder: Path, split: str, seed: int) -> tuple[Epoch, int]:
    loader = prong.torch.Loader(folder / f"out-{split}", BATCH_SIZE, drop_last=split == "train")

    def epoch(number: int) -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
        loader.set_epoch(number)
        for batch in loader:
            yield batch.images[batch.valid], batch.labels[batch.valid]

    return epoch, len(loader)


def torchvision_batches(folder: Path, split: str, seed: int) -> tuple[Epoch, int]:
    is_training = split == "train"
    recipe = [transforms.ToTensor(), transforms.Normalize(MEAN, STD)]
    if is_training:
        recipe[:0] = [transforms.RandomCrop(28, PADDING), transforms.RandomHorizontalFlip()]
    dataset = datasets.ImageFolder(folder / "images" / split, transforms.Compose(recipe))
    sampler = DistributedSampler(dataset, shuffle=is_training, seed=seed)
    loader = DataLoader(dataset, BATCH_SIZE, sampler=sampler, drop_last=is_training)

    def epoch(number: int) -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
        sampler.set_epoch(number)
        yield from loader

    return epoch, len(loader)


def main(source: str, folder: Path, epochs: int, seed: int) -> None:
    dist.init_process_group("gloo")
    batches = prong_batches if source == "prong" else torchvision_batches
    train, steps = batches(folder, "train", seed)
    test, _ = batches(folder, "test", seed)

    # DDP gives every rank the first one's weights. The draws of augmentation must differ.
    torch.manual_seed(seed * dist.get_world_size() + dist.get_rank())
    network = nn.Sequential(
        *(nn.Conv2d(3, 16, 3, 2, 1), nn.BatchNorm2d(16), nn.ReLU()),
        *(nn.Conv2d(16, 32, 3, 2, 1), nn.BatchNorm2d(32), nn.ReLU()),
        *(nn.Flatten(), nn.Linear(32 * 7 * 7, 64), nn.ReLU(), nn.Linear(64, 10)),
    )
    model = nn.parallel.DistributedDataParallel(network)
    optimizer = torch.optim.AdamW(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 5e-3, total_steps=epochs * steps)
    for epoch in range(epochs):
        for images, labels in train(epoch):
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(images), labels).backward()
            optimizer.step()
            schedule.step()

    network.eval()
    counts = torch.zeros(2, dtype=torch.int64)
    with torch.no_grad():
        for images, labels in test(0):
            counts += torch.tensor([(network(images).argmax(1) == labels).sum(), len(labels)])
    dist.all_reduce(counts)
    if dist.get_rank() == 0:
        print(*counts.tolist())
    # If DDP is the last to hold the group, gloo can deadlock as it ends its threads.
    del model
    dist.barrier()
    dist.destroy_process_group()


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), int(sys.argv[3]), int(sys.argv[4]))

"""Times the GPU pipelines of torchvision and DALI on the work that gpu_bench does.

That is the ImageNet training recipe, from JPEGs in memory to uint8 batches in pinned host memory.
Each is also timed with its batches left on the device, which is how a trainer would use it.
"""

import argparse
import importlib.util
import itertools
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

BATCH = 256
SIZE = 224
WARM_UP_BATCHES = 4

Jpegs = Iterator[list[Any]]
# Makes one batch, and waits until it is in host memory (True) or on the device (False).
Step = Callable[[bool], None]


def torchvision_step(jpegs: Jpegs, device: str, threads: int) -> Step:
    import torch
    from torchvision import io
    from torchvision.transforms import v2

    torch.set_num_threads(threads)
    recipe = v2.Compose([v2.RandomResizedCrop(SIZE), v2.RandomHorizontalFlip()])
    host = torch.empty((BATCH, 3, SIZE, SIZE), dtype=torch.uint8, pin_memory=device != "cpu")

    def step(to_host: bool) -> None:
        files = [torch.from_numpy(data) for data in next(jpegs)]
        decoded = io.decode_jpeg(files, mode=io.ImageReadMode.RGB, device=device)
        batch = torch.stack([recipe(image) for image in decoded])
        if to_host:
            host.copy_(batch)
        if device != "cpu":
            torch.cuda.synchronize()

    return step


def dali_step(jpegs: Jpegs, device: str, threads: int) -> Step:
    import torch
    from nvidia import dali
    from nvidia.dali import fn
    from nvidia.dali.plugin.pytorch import feed_ndarray

    on_gpu = device != "cpu"
    pipeline = dali.Pipeline(BATCH, threads, device_id=0 if on_gpu else None, seed=0)
    with pipeline:
        crops = fn.decoders.image_random_crop(
            fn.external_source(source=jpegs, no_copy=True),
            device="mixed" if on_gpu else "cpu",
            random_area=[0.08, 1.0],
            random_aspect_ratio=[3 / 4, 4 / 3],
        )
        # A negative size mirrors, which saves a pass over the output.
        width = (1.0 - 2.0 * fn.random.coin_flip()) * SIZE
        pipeline.set_outputs(fn.resize(crops, resize_x=width, resize_y=SIZE, antialias=True))
    pipeline.build()
    batch = torch.empty((BATCH, SIZE, SIZE, 3), dtype=torch.uint8, device=device)
    host = torch.empty(batch.shape, dtype=torch.uint8, pin_memory=on_gpu)

    def step(to_host: bool) -> None:
        (images,) = pipeline.run()
        if to_host:
            host.copy_(feed_ndarray(images.as_tensor(), batch))

    return step


def rate(step: Step, to_host: bool, seconds: float) -> float:
    for _ in range(WARM_UP_BATCHES):
        step(to_host)
    start = time.perf_counter()
    batches = 0
    while batches == 0 or time.perf_counter() - start < seconds:
        step(to_host)
        batches += 1
    return batches * BATCH / (time.perf_counter() - start)


def endless_batches(folder: Path) -> Jpegs:
    import numpy as np

    files = [np.fromfile(path, np.uint8) for path in sorted(folder.glob("*/*"))]
    stream = itertools.cycle(data for data in files if bytes(data[:2]) == b"\xff\xd8")
    return (list(itertools.islice(stream, BATCH)) for _ in itertools.count())


def is_installed(module: str) -> bool:
    try:
        return importlib.util.find_spec(module) is not None
    except ModuleNotFoundError:
        return False


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jpegs", type=Path, help="class folders")
    parser.add_argument("--prong", type=float, required=True, help="Prong's images/s")
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=5)
    args = parser.parse_args()

    for name, modules, make_step in [
        ("torchvision", ["torchvision"], torchvision_step),
        ("DALI", ["nvidia.dali", "torch"], dali_step),
    ]:
        missing = [module for module in modules if not is_installed(module)]
        if missing:
            print(f"{name}: not measured, as {missing[0]} is not installed")
            continue
        try:
            step = make_step(endless_batches(args.jpegs), args.device, args.threads)
            rates = [rate(step, to_host, args.seconds) for to_host in (True, False)]
        except (RuntimeError, AssertionError) as error:  # such as a build with no GPU decoder
            print(f"{name}: not measured, as it failed: {error}")
            continue
        for place, own in zip(("to host memory", "left on the device"), rates, strict=True):
            ratio = args.prong / own
            print(
                f"{name} ({args.device}), {place}: {own:.0f} images/s; Prong is {ratio:.2f} times"
            )


if __name__ == "__main__":
    main()

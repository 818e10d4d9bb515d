"""Times the GPU pipelines of torchvision and DALI on the work that gpu_bench does.

That is the ImageNet training recipe, from JPEGs in memory to uint8 batches in host memory.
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
# Makes one batch, and waits for it.
Step = Callable[[], object]


def torchvision_step(jpegs: Jpegs, device: str, threads: int, to_host: bool) -> Step:
    import torch
    from torchvision import io
    from torchvision.transforms import v2

    torch.set_num_threads(threads)
    recipe = v2.Compose([v2.RandomResizedCrop(SIZE), v2.RandomHorizontalFlip()])
    host = torch.empty((BATCH, 3, SIZE, SIZE), dtype=torch.uint8, pin_memory=device != "cpu")

    def step() -> None:
        files = [torch.from_numpy(data) for data in next(jpegs)]
        decoded = io.decode_jpeg(files, mode=io.ImageReadMode.RGB, device=device)
        batch = torch.stack([recipe(image) for image in decoded])
        if to_host:
            host.copy_(batch)
        if device != "cpu":
            torch.cuda.synchronize()

    return step


def dali_step(jpegs: Jpegs, device: str, threads: int, to_host: bool) -> Step:
    from nvidia import dali
    from nvidia.dali import fn

    on_gpu = device != "cpu"
    # Only the dynamic executor can copy a result back to the host inside the pipeline.
    pipeline = dali.Pipeline(BATCH, threads, device_id=0 if on_gpu else None, exec_dynamic=True)
    with pipeline:
        crops = fn.decoders.image_random_crop(
            fn.external_source(source=jpegs, no_copy=True),
            device="mixed" if on_gpu else "cpu",
            random_area=[0.08, 1.0],
            random_aspect_ratio=[3 / 4, 4 / 3],
        )
        # A negative size mirrors, which saves a pass over the output.
        width = (1.0 - 2.0 * fn.random.coin_flip()) * SIZE
        images = fn.resize(crops, resize_x=width, resize_y=SIZE, antialias=True)
        pipeline.set_outputs(images.cpu() if to_host else images)
    pipeline.build()
    step: Step = pipeline.run
    return step


def rate(step: Step, seconds: float) -> float:
    for _ in range(WARM_UP_BATCHES):
        step()
    start = time.perf_counter()
    batches = 0
    while batches == 0 or time.perf_counter() - start < seconds:
        step()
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

    for name, module, make_step in [
        ("torchvision", "torchvision", torchvision_step),
        ("DALI", "nvidia.dali", dali_step),
    ]:
        if not is_installed(module):
            print(f"{name}: not measured, as it is not installed")
            continue
        for place, to_host in [("to host memory", True), ("left on the device", False)]:
            try:
                step = make_step(endless_batches(args.jpegs), args.device, args.threads, to_host)
                own = rate(step, args.seconds)
                result = f"{own:.0f} images/s; Prong makes {args.prong / own:.2f} times as many"
            except (RuntimeError, AssertionError) as error:  # such as a build with no GPU decoder
                result = f"not measured, as it failed: {error}"
            print(f"{name} ({args.device}), {place}: {result}")


if __name__ == "__main__":
    main()

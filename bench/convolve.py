"""The convolve op's kernels beside torch.nn.functional.conv2d on one core, and their errors.

The two take turns. torch gets the best of its layouts and batch sizes.
Needs torch, and a configured build.
"""

import argparse
import ctypes
import os
import statistics
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch.nn.functional import conv2d

SIDE = 224
BATCHES = (1, 16)
PRECISIONS = ("fp32", "fp16", "bf16", "int8")
MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
LARGEST_INPUT = (1 - MEAN[2]) / STD[2]
M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4


@dataclass(frozen=True)
class Shape:
    channels: int
    kernel: int
    stride: int
    padding: int

    def __str__(self) -> str:
        return f"3 to {self.channels} channels, {self.kernel}x{self.kernel}, stride {self.stride}"


SHAPES = (Shape(3, 5, 1, 2), Shape(64, 7, 2, 3), Shape(768, 16, 16, 0))


class Prong:
    def __init__(self, program: Path, folder: Path) -> None:
        self.folder = folder
        self.level = ""
        self.process = subprocess.Popen(
            [program], cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )

    def time(self, shape: Shape, precision: str, batch: int, seconds: float) -> float:
        assert self.process.stdin and self.process.stdout
        files = f"weights{shape.channels}.npy bias{shape.channels}.npy images.npy output"
        words = (files, shape.stride, shape.padding, precision, LARGEST_INPUT, batch, seconds)
        print(*words, file=self.process.stdin, flush=True)
        self.level, taken = self.process.stdout.readline().split()
        return float(taken)

    def output(self) -> torch.Tensor:
        return torch.from_numpy(np.fromfile(self.folder / "output", np.float32))


def time_torch(call: Callable[[], object], batch: int, seconds: float) -> float:
    passes: list[float] = []
    end = time.perf_counter() + seconds
    while len(passes) < 3 or time.perf_counter() < end:
        start = time.perf_counter()
        call()
        passes.append(time.perf_counter() - start)
    return statistics.median(passes) / batch


def describe_error(output: torch.Tensor, exact: torch.Tensor) -> str:
    """The root mean square and the largest error, over the root mean square of the output."""
    error = (output.flatten() - exact.flatten()) / exact.square().mean().sqrt()
    return f"{error.square().mean().sqrt():.1e} / {error.abs().max():.1e}"


def compare(prong: Prong, shape: Shape, images: torch.Tensor, rounds: int, seconds: float) -> None:
    layer = torch.nn.Conv2d(3, shape.channels, shape.kernel)
    weights, bias = layer.weight.detach(), layer.bias.detach()
    np.save(prong.folder / f"weights{shape.channels}.npy", weights.numpy())
    np.save(prong.folder / f"bias{shape.channels}.npy", bias.numpy())
    convolve = partial(conv2d, stride=shape.stride, padding=shape.padding)

    turns: dict[str, Callable[[], float]] = {}
    for batch in BATCHES:
        turns[f"Prong fp32, batch {batch}"] = partial(prong.time, shape, "fp32", batch, seconds)
        for layout in (torch.contiguous_format, torch.channels_last):
            inputs = (each.contiguous(memory_format=layout) for each in (images[:batch], weights))
            call = partial(convolve, *inputs, bias)
            turns[f"{layout}, batch {batch}"] = partial(time_torch, call, batch, seconds)
    for precision in PRECISIONS[1:]:
        turns[f"Prong {precision}, batch 1"] = partial(prong.time, shape, precision, 1, seconds)

    exact = convolve(images[:1].double(), weights.double(), bias.double())
    times: dict[str, list[float]] = defaultdict(list)
    errors: dict[str, str] = {}
    for _ in range(rounds):
        for name, turn in turns.items():
            times[name].append(turn())
            is_ours = name.startswith("Prong")
            output = prong.output() if is_ours else convolve(images[:1], weights, bias)
            errors[name] = describe_error(output, exact)

    medians = {name: statistics.median(each) for name, each in times.items()}
    best = min(each for name, each in medians.items() if name.startswith("torch"))
    print(f"\n{shape}, at level {prong.level}\n")
    print("| | ms an image | least | most | times torch's best | error: rms / largest |")
    print("|---|---|---|---|---|---|")
    for name, each in sorted(times.items()):
        spread = " | ".join(f"{1e3 * value:.3f}" for value in (medians[name], min(each), max(each)))
        print(f"| {name} | {spread} | {best / medians[name]:.2f} | {errors[name]} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path(__file__).parent.parent / "build")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=0.1, help="of each turn")
    parser.add_argument("--channels", type=int, help="only the shape with this many outputs")
    options = parser.parse_args()
    subprocess.run(
        ["cmake", "--build", options.build, "--target", "bench_convolve"],
        check=True,
        stdout=subprocess.DEVNULL,
    )

    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    torch.set_num_threads(1)
    torch.manual_seed(0)
    # Or torch would fault in the pages of each large output anew, which Prong never does.
    ctypes.CDLL(None).mallopt(M_MMAP_MAX, 0)
    ctypes.CDLL(None).mallopt(M_TRIM_THRESHOLD, 2**31 - 1)
    pixels = torch.randint(256, (max(BATCHES), 3, SIDE, SIDE)) / 255
    images = (pixels - torch.tensor(MEAN).view(3, 1, 1)) / torch.tensor(STD).view(3, 1, 1)

    print(f"torch {torch.__version__} at level {torch.backends.cpu.get_cpu_capability()}")
    with tempfile.TemporaryDirectory() as folder, torch.inference_mode():
        np.save(Path(folder) / "images.npy", images.numpy())
        prong = Prong(options.build.resolve() / "bench_convolve", Path(folder))
        with prong.process:
            for shape in SHAPES:
                if options.channels in (None, shape.channels):
                    compare(prong, shape, images, options.rounds, options.seconds)


if __name__ == "__main__":
    main()

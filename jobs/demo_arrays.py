"""Writes made-up data in the layout of the job deepcam, cosmoflow, fourcastnet or unet3d."""

import argparse
from pathlib import Path

import h5py
import numpy as np
from numpy.typing import NDArray

Shape = tuple[int, ...]
STEPS_PER_FILE = 4


def blobs(rng: np.random.Generator, shape: Shape) -> NDArray[np.uint8]:
    """A mask with two ellipsoids of class 1, one of which holds a smaller one of class 2."""
    mask = np.zeros(shape, np.uint8)
    centres = rng.uniform(0.25, 0.75, (2, len(shape)))
    grid = np.ix_(*(np.linspace(0, 1, side, dtype=np.float32) for side in shape))
    for label, centre, radius in [
        (1, centres[0], 0.15),
        (1, centres[1], 0.15),
        (2, centres[0], 0.07),
    ]:
        squares = sum((axis - float(at)) ** 2 for axis, at in zip(grid, centre, strict=True))
        mask[squares < radius**2] = label
    return mask


def weather(
    rng: np.random.Generator, channels: int, height: int, width: int
) -> NDArray[np.float32]:
    """Waves with some noise. As in real fields, the channels' scales lie far apart."""
    y, x = np.ix_(*(np.linspace(0, 2 * np.pi, side, dtype=np.float32) for side in (height, width)))
    fields = rng.random((channels, height, width), np.float32)
    for channel in range(channels):
        wave = np.sin((1 + channel % 4) * x + 6 * rng.random()) * np.sin(y / 2)
        fields[channel] += 3 * wave + channel
        fields[channel] *= 10.0 ** (channel % 7 - 3)
    return fields


def deepcam(folder: Path, rng: np.random.Generator, count: int, is_real_size: bool) -> None:
    size = (768, 1152) if is_real_size else (48, 72)
    for number in range(count):
        with h5py.File(folder / f"data-{number:05}.h5", "w") as file:
            file["climate/data"] = np.moveaxis(weather(rng, 16, *size), 0, -1)
            file["climate/labels_0"] = blobs(rng, size).astype(np.int64)


def cosmoflow(folder: Path, rng: np.random.Generator, count: int, is_real_size: bool) -> None:
    side = 128 if is_real_size else 16
    for number in range(count):
        counts = rng.standard_exponential((side, side, side, 4), np.float32) ** 3
        with h5py.File(folder / f"universe-{number:05}.hdf5", "w") as file:
            file["full"] = counts.astype(np.int16)
            file["unitPar"] = rng.uniform(-1, 1, 4).astype(np.float32)


def fourcastnet(folder: Path, rng: np.random.Generator, count: int, is_real_size: bool) -> None:
    shape = (21, 721, 1440) if is_real_size else (21, 33, 64)
    for year, first in enumerate(range(0, count, STEPS_PER_FILE), 1979):
        steps = min(STEPS_PER_FILE, count - first) + 1
        with h5py.File(folder / f"{year}.h5", "w") as file:
            fields = file.create_dataset("fields", (steps, *shape), np.float32)
            for step in range(steps):
                fields[step] = weather(rng, *shape)


def unet3d(folder: Path, rng: np.random.Generator, count: int, is_real_size: bool) -> None:
    """Even a small volume must hold the job's crop."""
    depth, side = (182, 392) if is_real_size else (128, 136)
    for number in range(count):
        mask = blobs(rng, (depth + int(rng.integers(16)), side, side))[None]
        np.save(folder / f"case_{number:05}_x.npy", rng.random(mask.shape, np.float32) + mask)
        np.save(folder / f"case_{number:05}_y.npy", mask)


WRITERS = {writer.__name__: writer for writer in (deepcam, cosmoflow, fourcastnet, unet3d)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=WRITERS)
    parser.add_argument("folder", type=Path, help="a new or empty folder")
    parser.add_argument("--count", type=int, default=8, help="of samples (default: 8)")
    parser.add_argument("--real-size", action="store_true", help="17 to 150 MB for each sample")
    args = parser.parse_args()
    if args.count < 1:
        parser.error("--count must be at least 1")
    if args.folder.exists() and (args.folder.is_file() or any(args.folder.iterdir())):
        parser.error(f"{args.folder} is not an empty folder")
    args.folder.mkdir(parents=True, exist_ok=True)
    WRITERS[args.job](args.folder, np.random.default_rng(0), args.count, args.real_size)
    print(f"wrote {args.count} samples to {args.folder}")


if __name__ == "__main__":
    main()

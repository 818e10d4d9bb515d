"""Carries out the steps that `prong explain` gives for an array sample, with NumPy and torch."""

import numpy as np
import torch
from prong.erasing import noise

GEOMETRY = {"crop", "flip", "rot90", "roll", "resize"}


def per_channel(values, array):
    return np.array(values, np.float32).reshape(-1, *[1] * (array.ndim - 1))


def crop(array, role, start, size, padding_mode=None, fill=None, mask_fill=None, target_fill=None):
    widths = [(0, 0)] + [
        (max(-first, 0), max(first + length - side, 0))
        for first, length, side in zip(start, size, array.shape[1:], strict=True)
    ]
    if padding_mode == "constant":
        value = per_channel({"mask": mask_fill, "target": target_fill}.get(role, fill), array)
        inside = np.pad(np.ones(array.shape, bool), widths)
        array = np.where(inside, np.pad(array, widths), value)
    elif padding_mode:
        array = np.pad(array, widths, padding_mode)
    box = [slice(max(at, 0), max(at, 0) + length) for at, length in zip(start, size, strict=True)]
    return array[(slice(None), *box)]


def resize(array, role, size, interpolation, antialias):
    if tuple(size) == array.shape[1:]:
        return array
    if role == "mask" and interpolation.endswith("linear"):
        interpolation, antialias = "nearest", False
    batch = torch.from_numpy(array.copy())[None]
    resized = torch.nn.functional.interpolate(batch, size, mode=interpolation, antialias=antialias)
    return resized[0].numpy()


def gaussian_noise(array, mean, sigma, clip, seed):
    index = np.arange(array.size, dtype=np.int32).reshape(array.shape)
    drawn = noise(np.uint32(seed).astype(np.int32), index, np).astype(np.float32)
    array = array + (np.float32(mean) + drawn * np.float32(sigma))
    return np.clip(array, 0, 1) if clip else array


def nan_to_num(array, nan, posinf, neginf, fill_values):
    missing = np.isnan(array) | np.isin(array, np.array(fill_values).astype(np.float32))
    array = np.where(missing, per_channel(nan, array), array)
    return np.nan_to_num(array, posinf=posinf, neginf=neginf)


def clip(array, **limits):
    low, high = (limits.get(key, sign * np.inf) for key, sign in [("min", -1), ("max", 1)])
    return np.clip(array, per_channel(low, array), per_channel(high, array))


FUNCTIONS = {
    "flip": np.flip,
    "rot90": np.rot90,
    "roll": lambda array, shifts: np.roll(array, shifts, tuple(range(1, array.ndim))),
    "select_channels": lambda array, channels: array[channels],
    "clip": clip,
    "log1p": np.log1p,
    "gain": lambda array, factor: array * np.float32(factor),
    "gaussian_noise": gaussian_noise,
    "nan_to_num": nan_to_num,
    "normalize": lambda array, mean, std: (
        (array - per_channel(mean, array)) / per_channel(std, array)
    ),
}


def replay(array, steps, role="input"):
    """Gives float32 for an array of [channels, height, width] or [channels, depth, height, width].

    `role` is "input", "later" (for steps_ahead), "target" or "mask". A mask has one channel too.
    """
    with np.errstate(all="ignore"):
        array = np.asarray(array).astype(np.float32)
        for step in steps:
            name, arguments = step["fn"], step["args"]
            if name not in GEOMETRY and role in {"target", "mask"}:
                continue
            if name in {"crop", "resize"}:
                array = {"crop": crop, "resize": resize}[name](array, role, **arguments)
            elif name != "gaussian_noise" or role == "input":
                array = FUNCTIONS[name](array, **arguments)
    return np.ascontiguousarray(array)

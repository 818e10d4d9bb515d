"""What Pillow makes of a file, and a comparison of a whole dataset with that."""

import warnings

import numpy as np
from PIL import ExifTags, Image, ImageOps


def pixels_of(path, upright=False):
    """Returns [3, height, width], or None if Pillow refuses the file."""
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path) as image:
            return _convert(image, upright).transpose(2, 0, 1)
    except Exception:  # Its plugins raise nearly every kind.
        return None


def _convert(image, upright):
    bits = 16 if image.mode.startswith("I;16") or (image.format, image.mode) == ("PPM", "I") else 8
    if bits == 16 and image.format == "TIFF":
        bits = image.tag_v2[ExifTags.Base.BitsPerSample][0]
    image.load()
    if upright:
        image = ImageOps.exif_transpose(image)
    if bits > 8:
        # The one deliberate difference: Pillow would clip these to 255, and Prong scales them.
        image = Image.fromarray((np.asarray(image) >> bits - 8).astype(np.uint8))
    return np.asarray(image.convert("RGB"))


def centre(pixels, side):
    """torchvision's center_crop, which pads with black."""
    pads = [
        ((side - n) // 2, (side - n + 1) // 2) if n < side else (0, 0) for n in pixels.shape[1:]
    ]
    pixels = np.pad(pixels, [(0, 0), *pads])
    top, left = (round((length - side) / 2) for length in pixels.shape[1:])
    return pixels[:, top : top + side, left : left + side]


def disagreements(output, paths, upright=False):
    """For an unshuffled output of centre crops. Maps paths to "refused", "accepted" or "pixels"."""
    epoch, found = output.epoch(), {}
    for path, image, valid in zip(paths, epoch.images, epoch.valid, strict=True):
        expected = pixels_of(path, upright)
        if (expected is None) == bool(valid):
            found[path] = "accepted" if valid else "refused"
        elif valid and not np.array_equal(image, centre(expected, image.shape[-1])):
            found[path] = "pixels"
    return found

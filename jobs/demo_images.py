"""Writes JPEGs in class folders, with about the dimensions and file sizes of ImageNet's."""

import argparse
import random
from pathlib import Path

from PIL import Image, ImageDraw

CORNERS_BY_CLASS = {"triangle": 3, "square": 4, "pentagon": 5, "hexagon": 6, "circle": 60}
SIZES = [(500, 375), (500, 375), (500, 333), (375, 500), (333, 500), (640, 480)]
# Most of ImageNet keeps its chroma at full resolution.
SUBSAMPLINGS = ["4:4:4", "4:4:4", "4:4:4", "4:2:0"]


def texture(rng: random.Random, size: tuple[int, int], grain: int) -> Image.Image:
    """Returns coloured noise whose blobs are about `grain` pixels wide."""
    width, height = size[0] // grain + 2, size[1] // grain + 2
    noise = Image.frombytes("RGB", (width, height), rng.randbytes(3 * width * height))
    return noise.resize(size, Image.Resampling.BILINEAR)


def draw_picture(rng: random.Random, corners: int) -> Image.Image:
    width, height = size = rng.choice(SIZES)
    picture = texture(rng, size, grain=160)
    canvas = ImageDraw.Draw(picture)
    for _ in range(rng.randint(3, 7)):
        circle = (rng.randrange(width), rng.randrange(height), rng.randint(30, 120))
        colour = (rng.randrange(256), rng.randrange(256), rng.randrange(256))
        canvas.regular_polygon(circle, corners, rotation=rng.randrange(360), fill=colour)
    # Without fine detail the files would be far smaller and quicker to decode than photographs.
    return Image.blend(picture, texture(rng, size, grain=2), 0.15)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--per-class", type=int, default=80, help="images in each class")
    arguments = parser.parse_args()

    rng = random.Random(0)
    for name, corners in CORNERS_BY_CLASS.items():
        folder = arguments.folder / name
        folder.mkdir(parents=True, exist_ok=True)
        for number in range(arguments.per_class):
            draw_picture(rng, corners).save(
                folder / f"{number:04}.jpg", quality=94, subsampling=rng.choice(SUBSAMPLINGS)
            )


if __name__ == "__main__":
    main()

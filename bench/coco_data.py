"""Writes datasets that have COCO's sizes and its density of objects. It needs NumPy and Pillow.

    python bench/coco_data.py photos FOLDER PHOTOS SAMPLES   images, masks and objects.json
    python bench/coco_data.py large FOLDER                   as large an objects.json as COCO's

The targets are random shapes, and have nothing to do with what the photographs show.
"""

import json
import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

LONG_SIDE, JPEG_QUALITY = 640, 96
# Those of instances_train2017.json.
IMAGES, OBJECTS, CATEGORIES, CROWD_SHARE = 118_287, 860_001, 80, 0.01
# The square roots of the areas of its small, medium and large objects, and their shares.
SIDES, SIDE_SHARES = [(8, 32), (32, 96), (96, 420)], [0.41, 0.34, 0.25]
MASK_CLASSES, MASK_EDGE = 21, 255  # as in VOC
LINKS_PER_FILE = 30_000

Json = dict[str, Any]


def _crowd(box: list[float], size: tuple[int, int], rng: np.random.Generator) -> Json:
    left, top, width, height = (int(value) for value in box)
    width, height = max(width, 1), max(height, 1)
    ends = np.sort(rng.integers(top, top + height + 1, (width, 4)))
    ends += size[1] * np.arange(left, left + width)[:, None]
    counts = np.diff(ends.ravel(), prepend=0, append=size[0] * size[1])
    return {"counts": counts.tolist(), "size": [size[1], size[0]]}


def _object(size: tuple[int, int], rng: np.random.Generator) -> Json:
    kind = int(np.searchsorted(np.cumsum(SIDE_SHARES[:-1]), rng.random()))
    side = np.exp(rng.uniform(*np.log(SIDES[kind])))
    ratio = np.exp(rng.normal(0, 0.35))
    radii = np.minimum(0.7 * side * np.array([ratio, 1 / ratio]), np.array(size) / 2)
    count = int(rng.integers(8, 18) + 2 * side**0.5)
    angles = (np.arange(count) + rng.random(count)) * 2 * np.pi / count
    outline = np.stack([np.cos(angles), np.sin(angles)], 1) * rng.uniform(0.65, 1, (count, 1))
    points = (radii + rng.random(2) * (size - 2 * radii) + outline * radii).round(2)
    box = [*points.min(0).tolist(), *np.ptp(points, axis=0).round(2).tolist()]
    is_crowd = rng.random() < CROWD_SHARE
    return {
        "segmentation": _crowd(box, size, rng) if is_crowd else [points.ravel().tolist()],
        "area": float(side**2),
        "iscrowd": int(is_crowd),
        "bbox": box,
        "category_id": int(rng.integers(CATEGORIES)) + 1,
    }


def _objects(size: tuple[int, int], rng: np.random.Generator) -> list[Json]:
    objects = [_object(size, rng) for _ in range(rng.geometric(IMAGES / OBJECTS))]
    while all(one["iscrowd"] for one in objects):
        objects[0] = _object(size, rng)
    return objects


def _write_json(
    path: Path, suffix: str, sizes: list[tuple[int, int]], objects: Iterator[list[str]]
) -> None:
    """`objects` gives those of each image in turn, as JSON without ids."""
    listed = [
        {"file_name": f"{number:012}{suffix}", "height": height, "width": width, "id": number}
        for number, (width, height) in enumerate(sizes)
    ]
    categories = [{"id": number + 1, "name": f"thing {number}"} for number in range(CATEGORIES)]
    partial, count = path.with_suffix(".partial"), 0
    with partial.open("w") as file:
        file.write(f'{{"images": {json.dumps(listed)}, "annotations": [')
        for number, own in enumerate(objects):
            for text in own:
                file.write(f'{"," * (count > 0)}{text[:-1]},"image_id":{number},"id":{count}}}')
                count += 1
        file.write(f'], "categories": {json.dumps(categories)}}}')
    partial.rename(path)


def _as_text(objects: list[Json]) -> list[str]:
    return [json.dumps(one, separators=(",", ":")) for one in objects]


def _write_mask(path: Path, size: tuple[int, int], objects: list[Json]) -> None:
    mask = Image.new("P", size)
    mask.putpalette(bytes(range(256)) * 3)
    for one in sorted(objects, key=lambda one: -one["area"]):
        if not one["iscrowd"]:
            label, (points,) = 1 + one["category_id"] % (MASK_CLASSES - 1), one["segmentation"]
            ImageDraw.Draw(mask).polygon(points, label)
            ImageDraw.Draw(mask).line(points + points[:2], MASK_EDGE, 4)
    mask.save(path)


def write_photos(folder: Path, source: Path, samples: int) -> None:
    """The photographs come round again, each time with other targets."""
    photos = sorted(path for path in source.rglob("*") if path.suffix.lower() in (".jpg", ".jpeg"))
    if not photos:
        sys.exit(f"no JPEG files under {source}")
    rng = np.random.default_rng(0)
    sizes: list[tuple[int, int]] = []
    texts = []
    (folder / "masks").mkdir()
    for number in range(samples):
        path = folder / f"images/{number:012}.jpg"
        if number < len(photos):
            image = Image.open(photos[number]).convert("RGB")
            width, height = (round(side * LONG_SIDE / max(image.size)) for side in image.size)
            image = image.resize((width, height), Image.Resampling.LANCZOS)
            image.save(path, quality=JPEG_QUALITY, subsampling=0)
            sizes.append((width, height))
        else:
            os.link(folder / f"images/{number % len(photos):012}.jpg", path)
            sizes.append(sizes[number % len(photos)])
        objects = _objects(sizes[-1], rng)
        _write_mask(folder / f"masks/{number:012}.png", sizes[-1], objects)
        texts.append(_as_text(objects))
    _write_json(folder / "objects.json", ".jpg", sizes, iter(texts))


def write_large(folder: Path) -> None:
    """Each image is a link to a blank one, which is quick to pack. Objects repeat, which saves the
    parser nothing."""
    size, rng = (LONG_SIDE, 480), np.random.default_rng(0)
    for number in range(IMAGES):
        path = folder / f"images/{number:012}.png"
        if number % LINKS_PER_FILE:
            os.link(folder / f"images/{number - number % LINKS_PER_FILE:012}.png", path)
        else:
            Image.new("1", size).save(path)
    pool = _as_text([_object(size, rng) for _ in range(10_000)])
    counts = 1 + rng.multinomial(OBJECTS - IMAGES, rng.dirichlet(np.ones(IMAGES)))
    objects = ([pool[i] for i in rng.integers(len(pool), size=count)] for count in counts)
    _write_json(folder / "objects.json", ".png", [size] * IMAGES, objects)


if __name__ == "__main__":
    out = Path(sys.argv[2])
    shutil.rmtree(out / "images", ignore_errors=True)
    shutil.rmtree(out / "masks", ignore_errors=True)
    (out / "images").mkdir(parents=True)
    if sys.argv[1] == "large":
        write_large(out)
    else:
        write_photos(out, Path(sys.argv[3]), int(sys.argv[4]))

"""Prints the share of a batch's pixels that is padding, with and without buckets, as JSON.

python bench/peers/bucket_padding.py FOLDER
"""

import json
import sys
from pathlib import Path

from prong_targets import open_loader
from steady_targets import BATCH, SHORT_SIDES, Task

LONG_SIDES = (1067, 1200, 1333)
BUCKETS = {
    "no buckets": [],
    "2 buckets": [[800, 1333], [1333, 800]],
    "7 buckets": [[800, 800], *([800, n] for n in LONG_SIDES), *([n, 800] for n in LONG_SIDES)],
}


def padding(folder: Path, short_sides: list[int], sizes: list[list[int]]) -> float:
    recipe = [{"random_shortest_size": {"min_size": short_sides, "max_size": 1333}}]
    keys = {"buckets": {"sizes": sizes, "run": BATCH}} if sizes else {}
    used = stored = 0
    with open_loader(Task(folder, "coco-multiscale", False), recipe=recipe, **keys) as loader:
        for batch in loader:
            used += int(batch.sizes.prod(axis=1).sum())
            stored += batch.images[:, 0].size
    return 1 - used / stored


if __name__ == "__main__":
    shares = {
        scale: {name: padding(Path(sys.argv[1]), sides, sizes) for name, sizes in BUCKETS.items()}
        for scale, sides in {"800": [800], "480 to 800": SHORT_SIDES}.items()
    }
    print(json.dumps(shares))

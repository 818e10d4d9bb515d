"""Writes released/format-3: packs and outputs with all that their third formats add.

unshare --uts
hostname node0
PYTHONPATH=tests/e2e:python python tests/e2e/released/write_format_3.py build/prong
"""

import json
import os
import shutil
import sys
from pathlib import Path

import annotated
import numpy as np
import prong
from harness import Prong
from releases import RELEASED, WRITTEN_IN, batch_digests

JOBS = {
    "targets": {
        "dataset": {"path": "targets.pack"},
        "recipe": [{"random_resize": {"min_size": 12, "max_size": 20}}, "random_horizontal_flip"],
        "sampler": {"weights": "weight", "samples": 10},
        "buckets": {"sizes": [[16, 24], [24, 16]], "run": 2},
    },
    "arrays": {
        "dataset": {"path": "arrays.pack"},
        "recipe": [{"random_crop": {"size": [4, 5, 6]}}, {"normalize": {"mean": 1, "std": 3}}],
    },
}


def pack_targets(runner):
    """Packs twice, so that the pack is an updated one."""
    data = annotated.write(Path())
    images = sorted(data.images.iterdir())
    keys = {
        "fields": "{caption: text, weight: w, pair: [w, n]}",
        "annotations": data.annotations,
        "masks": data.masks,
        "labels": "none",
    }
    settings = [f"--set=dataset.{key}={value}" for key, value in keys.items()]
    for text in ("first", "é, ü"):
        rows = [f'{path},"{text} {i}",{i + 0.5},{i}\n' for i, path in enumerate(images)]
        Path("list.csv").write_text("path,text,w,n\n" + "".join(rows))
        runner.succeed("pack", "list.csv", "targets.pack", *settings)


def pack_arrays(runner):
    rng = np.random.default_rng(0)
    np.save("x.npy", rng.integers(-999, 999, (3, 2, 5, 6, 7)).astype(">i2"))
    np.save("y.npy", rng.integers(0, 3, (3, 5, 6, 7), np.uint8))
    keys = ("axes=cdhw", "masks=y.npy", "steps_ahead=1")
    runner.succeed("pack", "x.npy", "arrays.pack", *(f"--set=dataset.{key}" for key in keys))


def main(binary):
    runner = Prong(Path(binary).resolve(), WRITTEN_IN)
    WRITTEN_IN.mkdir()
    os.chdir(WRITTEN_IN)
    pack_targets(runner)
    pack_arrays(runner)
    folder, expected = RELEASED / "format-3", {}
    folder.mkdir()
    for name, keys in JOBS.items():
        job = {**keys, "seed": 1, "batch_size": 4, "output": {"path": f"{name}-out"}}
        Path(f"{name}.yaml").write_text(json.dumps(job) + "\n")
        runner.succeed("run", f"{name}.yaml")
        loader = prong.Loader(f"{name}-out", 2, raw=True)
        next(iter(loader))
        checkpoint = loader.state_dict()
        batches = batch_digests(prong.Loader(f"{name}-out", 2, raw=True))
        expected[name] = {"batches": batches, "checkpoint": checkpoint}
        for path in list(Path().glob(f"{name}[.-]*")):
            shutil.move(path, folder)
    (folder / "expected.json").write_text(json.dumps(expected, indent=1) + "\n")
    shutil.rmtree(WRITTEN_IN)


if __name__ == "__main__":
    main(*sys.argv[1:])

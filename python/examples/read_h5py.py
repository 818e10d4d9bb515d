"""Reads a finished output with only h5py, and prints each epoch's mean stored value.

Nothing here tells the runtime how far it has read, so the job must have no output.window.

prong run job.yaml
python read_h5py.py out/train
"""

import sys
from pathlib import Path

import h5py

BATCH_SIZE = 256

for epoch in sorted(Path(sys.argv[1]).glob("epoch-*")):
    count, total = 0, 0.0
    for path in sorted(epoch.glob("segment-*.h5")):
        with h5py.File(path, locking=False) as segment:  # Lustre and NFS may refuse locks
            for first in range(0, len(segment["images"]), BATCH_SIZE):
                rows = slice(first, first + BATCH_SIZE)
                images, valid = segment["images"][rows], segment["valid"][rows] == 1
                count += valid.sum()
                total += images[valid].sum(dtype=float) / images[0].size
    print(f"{epoch.name}: {count} images, mean {total / count:.3f}")

"""A consumer for live runs, which ends with the job's last epoch.

    python bench/consumer.py read|follow OUT

`read` takes every batch through prong.Loader, as a trainer would, and needs NumPy and h5py.
`follow` reads nothing, and only moves its cursor past each segment that appears. It needs no
package, and leaves the cores to the runtime.
"""

import json
import math
import sys
import time
from pathlib import Path

BATCH_SIZE = 256


def read(out: Path) -> int:
    sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "python"))
    import prong

    print("ready", flush=True)
    with prong.Loader(out, BATCH_SIZE, rank=0, world_size=1, raw=True) as loader:
        return sum(int(batch.valid.sum()) for _ in range(loader.epochs) for batch in loader)


def _wait_for(path: Path) -> None:
    while not path.exists():
        time.sleep(0.005)


def follow(out: Path) -> int:
    print("ready", flush=True)
    _wait_for(out / "manifest.json")
    manifest = json.loads((out / "manifest.json").read_bytes())
    samples, segment_samples = manifest["samples"], manifest["segment_samples"]
    folder = out / "consumers/train"
    folder.mkdir(parents=True)
    position = 0
    for epoch in range(manifest["epochs"]):
        for index in range(math.ceil(samples / segment_samples)):
            _wait_for(out / f"epoch-{epoch:05}/segment-{index:05}.h5")
            position = epoch * samples + min((index + 1) * segment_samples, samples)
            cursor = {"format_version": 1, "rank": 0, "world_size": 1, "step": 1, "start": 0}
            cursor |= {"position": position, "until": position + 1}
            (folder / ".next").write_text(json.dumps(cursor))
            (folder / ".next").replace(folder / "rank-00000.json")
    return position


if __name__ == "__main__":
    print({"read": read, "follow": follow}[sys.argv[1]](Path(sys.argv[2])))

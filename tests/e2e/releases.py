"""Opens the folders of released/, and takes the digests that they record."""

import hashlib
import json
import os
import shutil
import tarfile
from pathlib import Path

import numpy as np
from outputs import Output

RELEASED = Path(__file__).parent / "released"
RELEASES = sorted(path.parent for path in RELEASED.glob("*/job.yaml"))
# Those that released/write.py made, which hold more than a pack and an output.
RECORDED_RELEASES = [path for path in RELEASES if (path / "expected.json").exists()]

# Where released/write.py works, and so the only path that a release's files hold.
WRITTEN_IN = Path("/tmp/prong")
NON_UTF8_CLASS = os.fsdecode(b"\xe9lan")
CORRUPT_SIZE = (48, 40)
WHOLE_CORRUPT_IMAGE = [{"center_crop": {"size": CORRUPT_SIZE[::-1]}}]


def unpack(archive, folder):
    with tarfile.open(archive) as tar:
        # Debian 12's Python has no filters, and later ones warn unless one is chosen.
        tar.extraction_filter = getattr(tarfile, "data_filter", None)
        tar.extractall(folder)


def copy_release(release, folder):
    """Returns what the release recorded. Its images are in tar files, for their names' sake."""
    shutil.copytree(release, folder, dirs_exist_ok=True)
    for archive in release.glob("*.tar"):
        unpack(archive, folder)
    expected = release / "expected.json"
    return json.loads(expected.read_bytes()) if expected.exists() else None


def array_digest(*arrays):
    """Of the values, since the bytes around them in a segment depend on HDF5's version."""
    digest = hashlib.sha256()
    for array in map(np.ascontiguousarray, arrays):
        digest.update(f"{array.dtype.str}{array.shape}".encode() + array.tobytes())
    return digest.hexdigest()[:16]


def batch_rows(batch):
    """A line for each sample of a raw batch, from any version of the reader."""
    columns = (batch.ids, batch.labels, batch.valid, batch.images)
    return [
        f"{int(number)} {int(label)} {int(valid)} {array_digest(image)}"
        for number, label, valid, image in zip(*columns, strict=True)
    ]


def batch_digests(loader):
    """For each batch of one pass, a digest of each part that it has."""

    def digests(batch):
        lists = ("views", "boxes", "box_labels", "keypoints", "instance_masks")
        parts = {name: getattr(batch, name) for name in (*lists, "ids", "masks", "sizes")}
        return {
            name: array_digest(*(part if name in lists else [part]))
            for name, part in (parts | batch.fields).items()
            if part is not None
        }

    return [digests(batch) for batch in loader]


def shipped_job_digests(prong, job, dataset):
    """Three epochs, so that a few images meet most of a recipe's random branches."""
    output = Output(prong.fresh_path("out"))
    settings = (f"dataset.path={dataset}", f"output.path={output.path}", "epochs=3")
    prong.succeed("run", job, *(word for setting in settings for word in ("--set", setting)))
    epochs = [output.epoch(epoch) for epoch in range(3) if output.segments(epoch)]
    images = output.manifest["images"]
    deferred = [view["deferred"] for view in (images, *images.get("further_views", []))]
    return {
        "views": array_digest(*(view for epoch in epochs for view in epoch.views)),
        "erasures": array_digest(*(draws for epoch in epochs for draws in epoch.erasures)),
        "deferred": hashlib.sha256(json.dumps(deferred, sort_keys=True).encode()).hexdigest()[:16],
        **{
            column: array_digest(*(getattr(epoch, column) for epoch in epochs))
            for column in ("labels", "ids", "positions", "valid")
        },
    }


def decoded_digests(prong, dataset, **keys):
    """Maps the name of each corrupt image that decodes to the digest of all its pixels."""
    output = prong.stage(prong.job(dataset, WHOLE_CORRUPT_IMAGE, shuffle=False, **keys))
    names = [json.loads(line) for line in (output.path / "paths.jsonl").read_bytes().splitlines()]
    epoch = output.epoch()
    return {
        name: array_digest(image)
        for name, image, valid in zip(names, epoch.images, epoch.valid, strict=True)
        if valid
    }

"""Writes datasets in the forms other than class folders."""

import gzip
import io
import struct
import subprocess
import tarfile

import images
import numpy as np
from harness import ROOT
from outputs import COLUMNS


def jpeg(seed):
    """Each has a size of its own, which shows in the steps of a crop."""
    return images.encode(images.picture((24 + seed, 20), seed))


def write_tar(path, members, form=tarfile.PAX_FORMAT, mode="w"):
    """`members` is pairs of a name or a TarInfo, and bytes."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tarfile.open(path, mode, format=form) as tar:
        for name, content in members:
            member = tarfile.TarInfo(name) if isinstance(name, str) else name
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    return path


def write_shards(folder, samples, count):
    """`samples` is pairs of a file and a label. Returns the shards' pattern."""
    for shard, rows in enumerate(np.array_split(np.arange(len(samples)), count)):
        members = []
        for row in rows:
            path, label = samples[row]
            members += [(f"{row:04}.cls", b"%d" % label), (f"{row:04}.jpg", path.read_bytes())]
        write_tar(folder / f"train-{shard:03}.tar", members)
    return f"{folder}/train-{{000..{count - 1:03}}}.tar"


def write_idx(path, array):
    content = struct.pack(f">4B{array.ndim}I", 0, 0, 8, array.ndim, *array.shape)
    content += array.astype(np.uint8).tobytes()
    path.write_bytes(gzip.compress(content) if path.suffix == ".gz" else content)
    return path


def build_faulty_reads(folder):
    """Gives a function from the settings of faulty_reads.c to the environment that preloads it."""
    library, source = folder / "faulty_reads.so", ROOT / "tests/e2e/faulty_reads.c"
    subprocess.run(["cc", "-D_GNU_SOURCE", "-shared", "-fPIC", source, "-o", library], check=True)
    return lambda path, kind, count, skip=0: {
        "LD_PRELOAD": str(library),
        "FAULT_PATH": path,
        "FAULT_KIND": kind,
        "FAULT_SKIP": str(skip),
        "FAULT_COUNT": str(count),
        "FAULT_LOG": "faults",
    }


def samples_of(folder):
    """The files of flat class folders, with their labels."""
    classes = sorted(folder.iterdir())
    return [(path, label) for label, own in enumerate(classes) for path in sorted(own.iterdir())]


def listed(prong, dataset, root=None):
    """The path and the label of each sample, by id."""
    prefix = f"{root or prong.folder}/"
    samples = prong.explain(prong.job(dataset, shuffle=False))
    return [(sample["path"].removeprefix(prefix), sample["label"]) for sample in samples]


def refused(prong, dataset, message):
    prong.fail("explain", prong.job(dataset), match=message)


def assert_same_columns(output, expected):
    got, wanted = output.epoch(), expected.epoch()
    for name in COLUMNS:
        assert np.array_equal(getattr(got, name), getattr(wanted, name)), name


def assert_same_every_way(prong, dataset, expected, **keys):
    """In place on two ranks, from a pack, and from a cache that also fills a CSD."""
    sets = [f"--set=dataset.{key}={value}" for key, value in dataset.items() if key != "path"]
    job = prong.job(dataset, **keys)
    assert_same_columns(prong.stage(job, ranks=2), expected)
    packed = prong.job(prong.pack(dataset["path"], *sets), **keys)
    assert prong.stage(packed).digests() == job.output.digests()
    assert packed.output.manifest["dataset"] == job.output.manifest["dataset"]
    assert prong.explain(packed) == prong.explain(job)
    cached = prong.job(dataset, cache="cache", csd={"partition": "drive"}, **keys)
    assert prong.stage(cached).digests() == job.output.digests()
    assert list(prong.folder.glob("drive/pack-*/index.prong"))
    return job.output

"""Writes the seeds of fuzz_hdf5, which are kept here since the build has no h5py."""

from pathlib import Path

import h5py
import numpy as np

FOLDER = Path(__file__).parent
DATA = np.arange(96, dtype="i2").reshape(8, 3, 4)
FILTERS = {"compression": "gzip", "shuffle": True, "fletcher32": True}


def links(file):
    file["g/x"], file["soft"], file["type"] = DATA, h5py.SoftLink("g/x"), np.dtype(">f4")
    file.create_dataset("x", (2, 2), file["type"], fillvalue=1)
    file["x"].attrs["scale_factor"] = 2.0


def dense(file):
    file["x"] = DATA > 5
    for number in range(30):
        file[f"link number {number}"] = file["x"]
    file["x"].attrs.update(dict.fromkeys(("scale_factor", *"abcdefgh"), 1))


def chunked(**options):
    return lambda file: file.create_dataset("x", data=DATA, **options)


def sparse(limit):
    def write(file):
        dataset = file.create_dataset("x", (2000, 1), "u1", chunks=(1, 1), maxshape=(limit, 1))
        dataset[:30] = dataset[1000] = dataset[-1] = 1

    return write


for libver, name, write in [
    ("earliest", "old-links", links),
    ("earliest", "btree-1", chunked(chunks=(1, 1, 1))),
    ("earliest", "old-filters", chunked(chunks=(2, 2, 3), **FILTERS)),
    ("latest", "links", links),
    ("latest", "dense", dense),
    ("latest", "single", chunked(chunks=DATA.shape, **FILTERS)),
    ("latest", "fixed", chunked(chunks=(2, 2, 3), **FILTERS)),
    ("latest", "pages", sparse(2000)),
    ("latest", "extensible", sparse(None)),
    ("latest", "btree-2", chunked(chunks=(1, 1, 1), maxshape=(None, None, 4))),
]:
    with h5py.File(FOLDER / f"{name}.seed", "w", libver=libver, meta_block_size=0) as file:
        write(file)
    with (FOLDER / f"{name}.seed").open("ab") as stream:
        stream.write(bytes(stream.tell() % 2))  # so that the fuzzer ignores checksums

"""Writes one HDF5 file with a dataset in each form: hdf5_forms.py FILE LIBVER.

It is a program too, so that a Python with another version of HDF5 can run it.
"""

import itertools
import sys

import h5py
import numpy as np

TYPES = ["u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", "f8"]
SHAPE = (7, 3, 11, 13)
ROWS = 140_000
# Under the latest format these choose a fixed array, an extensible one (twice) and a B-tree.
LIMITS = {
    "fixed": (9, 4, 20, 13),
    "growing": (None, 3, 20, 13),
    "widening": (9, 3, None, 15),
    "free": (None, 3, None, 13),
}
FILTERS = {
    "plain": {},
    "gzip": {"compression": "gzip"},
    "all": {"compression": "gzip", "shuffle": True, "fletcher32": True},
}


def values(shape, dtype="f4"):
    return np.random.default_rng(1).integers(-100, 100, shape).astype(dtype)


def create_with(group, name, data, change):
    """For what only the low-level API can ask."""
    properties = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    change(properties)
    kind, space = h5py.h5t.py_create(data.dtype), h5py.h5s.create_simple(data.shape)
    h5py.Dataset(h5py.h5d.create(group.id, name.encode(), kind, space, properties))[...] = data


def write_types(file):
    for order, kind in itertools.product("<>", TYPES):
        data = values((2, 3, 5), order + kind)
        file.create_dataset(f"types/{order}{kind}", data=data, shuffle=order == ">")
    file["types/bool"] = values((2, 3, 5)) > 0
    file["types/enum"] = (
        values((2, 3, 5)).clip(0, 1).astype(h5py.enum_dtype({"a": 0, "b": 1}, "i2"))
    )
    file["named"] = np.dtype("f4")
    file.create_dataset("types/named", data=values((2, 3, 5)), dtype=file["named"])
    file["types/scalar"] = 2.5


def write_layouts(file):
    data = values(SHAPE)
    group = file.create_group("layouts")
    group["contiguous"] = data
    group.create_dataset("unallocated", SHAPE, ">i2", fillvalue=-2)
    group.create_dataset("no chunks", SHAPE, "f8", chunks=(1, 1, 4, 4), fillvalue=np.nan)
    create_with(group, "compact", data, lambda p: p.set_layout(h5py.h5d.COMPACT))
    create_with(
        group,
        "implicit",
        data,
        lambda p: (p.set_chunk((2, 2, 4, 5)), p.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)),
    )
    for filters, options in FILTERS.items():
        group.create_dataset(f"single {filters}", data=data, chunks=SHAPE, **options)
        for index, limits in LIMITS.items():
            dataset = group.create_dataset(
                f"{index} {filters}",
                SHAPE,
                "f4",
                chunks=(2, 2, 4, 5),
                maxshape=limits,
                fillvalue=7,
                **options,
            )
            dataset[:4], dataset[6, :, :5] = data[:4], data[6, :, :5]
    masked = group.create_dataset("masked", data=data, chunks=(1, *SHAPE[1:]), **FILTERS["all"])
    masked.id.write_direct_chunk((2, 0, 0, 0), data[3].tobytes(), filter_mask=7)
    group.create_dataset(
        "odd sum", data=values(SHAPE, "u1"), chunks=(1, 3, 11, 13), fletcher32=True
    )


def large_runs(name):
    """Enough chunks for pages, secondary blocks and trees of three levels, with gaps."""
    return [(0, 600), (3000, 9000 if "free" in name else 3100), (134_000, 134_100), (139_990, ROWS)]


def large_values(name):
    data = np.full((ROWS, 1), -1, "i4")
    for first, end in large_runs(name):
        data[first:end, 0] = np.arange(first, end)
    return data


def write_large_indexes(file):
    for index, limits in [("fixed", None), ("growing", (None, 1)), ("free", (None, None))]:
        for filters in ("plain", "gzip"):
            dataset = file.create_dataset(
                f"large/{index} {filters}",
                (ROWS, 1),
                "i4",
                chunks=(1, 1),
                maxshape=limits,
                fillvalue=-1,
                **FILTERS[filters],
            )
            for first, end in large_runs(index):
                dataset[first:end, 0] = np.arange(first, end)


def write(path, libver):
    with h5py.File(path, "w", libver=libver) as file:
        write_types(file)
        write_layouts(file)
        write_large_indexes(file)


if __name__ == "__main__":
    write(*sys.argv[1:])

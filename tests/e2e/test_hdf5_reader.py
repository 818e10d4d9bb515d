"""Prong's HDF5 reader against h5py and netCDF4, through array_probe."""

import ctypes
import os
import resource
import subprocess

import h5py
import hdf5_forms
import netCDF4
import numpy as np
import pytest
from array_probe import assert_boxes, output, refusal, run
from hdf5_forms import values

LIBVERS = ["earliest", "latest"]


def assert_rows(path, name, expected, first=0):
    count = len(expected) if expected.ndim else 1
    assert output(path, "rows", name, first, count) == expected.tobytes(), name


def assert_forms(path, twin):
    """`twin` has the same content, in a version that this h5py can read."""
    listed = output(path, "list").decode()
    with h5py.File(twin) as file:
        assert (len(file["types"]), len(file["layouts"]), len(file["large"])) == (26, 22, 6)
        for name, dataset in file["types"].items():
            kind = "uint8" if name == "bool" else dataset.dtype.name
            assert f"'types/{name}' {list(dataset.shape)} {kind}" in listed
            assert_rows(path, dataset.name, dataset[...])
        for dataset in file["layouts"].values():
            assert_rows(path, dataset.name, dataset[...])
            assert_rows(path, dataset.name, dataset[3:6], first=3)
            for axes in ("nchw", "nhwc"):
                assert_boxes(path, dataset.name, dataset[...], axes)
        for name in file["large"]:
            assert_rows(path, f"large/{name}", hdf5_forms.large_values(name))


@pytest.mark.parametrize("libver", LIBVERS)
def test_every_type_layout_index_and_filter(tmp_path, libver):
    path = tmp_path / "forms.h5"
    hdf5_forms.write(path, libver)
    assert_forms(path, path)
    if libver == "latest":
        content = path.read_bytes()
        assert all(block in content for block in (b"FADB", b"EASB", b"BTIN", b"FHDB"))


@pytest.mark.slow
@pytest.mark.skipif("PRONG_JAX_PYTHON" not in os.environ, reason="needs the Python with HDF5 2")
@pytest.mark.parametrize("libver", LIBVERS)
def test_files_of_hdf5_2(tmp_path, libver):
    path, twin = tmp_path / "forms.h5", tmp_path / "twin.h5"
    subprocess.run([os.environ["PRONG_JAX_PYTHON"], hdf5_forms.__file__, path, libver], check=True)
    hdf5_forms.write(twin, libver)
    assert_forms(path, twin)


@pytest.mark.parametrize("chunks", [None, (1, 3, 7, 50, 300), (2, 5, 9, 70, 1)])
def test_large_volumes_come_in_pieces(tmp_path, chunks):
    path, data = tmp_path / "a.h5", values((2, 5, 9, 70, 300), "i2")
    with h5py.File(path, "w") as file:
        file.create_dataset("stack", data=data, chunks=chunks)
        file["one"] = data[0, 0]
    assert_boxes(path, "stack", data, "ncdhw" if chunks != (2, 5, 9, 70, 1) else "ndhwc")
    assert_boxes(path, "one", data[0, 0], "dhw")


@pytest.mark.parametrize("libver", LIBVERS)
def test_paths_links_and_large_groups(tmp_path, libver):
    path, data = tmp_path / "a.h5", values((2, 3))
    with h5py.File(path, "w", libver=libver, userblock_size=2048) as file:
        file["a/b/data"] = data
        file["a/relative"], file["absolute"] = h5py.SoftLink("b/data"), h5py.SoftLink("/a/b")
        file["loop"], file["dangling"] = h5py.SoftLink("/loop"), h5py.SoftLink("/nothing")
        file["a/b/up"], file["outside"] = file["a"], h5py.ExternalLink("other.h5", "/data")
        # Long names fill the heap until its root has indirect blocks.
        names = [f"many/{number:0400}" for number in range(1500)]
        dataset = file["a/b/data"]
        for name in names:
            file[name] = dataset
    for name in ("a/b/data", "/a//./b/up/relative", "absolute/data", *names[::149], names[-1]):
        assert_rows(path, name, data)
    assert output(path, "list").count(b"[2, 3] float32") == 1 + len(names)
    for name in ("dangling", "a", "a/b/dat", "a/b/data/more"):
        assert f"has no dataset '{name}'; it has '" in refusal(path, "rows", name, 0, 1)
    assert "loop" in refusal(path, "rows", "loop", 0, 1)
    assert "external link: give the file other.h5" in refusal(path, "rows", "outside", 0, 1)


@pytest.mark.parametrize("version", [0, 2])
def test_narrow_addresses(tmp_path, version):
    path, data = tmp_path / "a.h5", values((5, 4))
    creation, access = h5py.h5p.create(h5py.h5p.FILE_CREATE), h5py.h5p.create(h5py.h5p.FILE_ACCESS)
    creation.set_sizes(4, 4)
    access.set_libver_bounds(version, h5py.h5f.LIBVER_LATEST)
    with h5py.File(h5py.h5f.create(bytes(path), fcpl=creation, fapl=access)) as file:
        file.create_dataset("g/x", data=data, chunks=(2, 2), compression="gzip")
    assert_rows(path, "g/x", data)


@pytest.mark.parametrize("libver", ["v108", "v110", "v112"])
def test_paged_files_and_creation_order(tmp_path, libver):
    path, data = tmp_path / "a.h5", values((5, 4))
    with h5py.File(path, "w", libver=(libver, "latest"), fs_strategy="page") as file:
        group = file.create_group("g", track_order=True)
        for number in range(12):
            group.create_dataset(str(number), data=data + number, shuffle=True, track_times=True)
    assert_rows(path, "g/11", data + 11)


def call_library(function, properties, *arguments):
    """For what h5py does not wrap."""
    library = ctypes.CDLL(h5py.h5p.__file__)
    assert getattr(library, function)(ctypes.c_int64(properties.id), *arguments) == 0


def test_edge_chunks_that_are_not_filtered(tmp_path):
    path, data = tmp_path / "a.h5", values((5, 7))

    def change(properties):
        properties.set_chunk((2, 3))
        properties.set_deflate(1)
        call_library("H5Pset_chunk_opts", properties, 2)

    with h5py.File(path, "w", libver="latest") as file:
        hdf5_forms.create_with(file, "x", data, change)
    assert_rows(path, "x", data)


def test_shared_messages_are_refused(tmp_path):
    path, creation = tmp_path / "a.h5", h5py.h5p.create(h5py.h5p.FILE_CREATE)
    call_library("H5Pset_shared_mesg_nindexes", creation, 1)
    call_library("H5Pset_shared_mesg_index", creation, 0, 2 | 8, 0)  # shapes and types
    with h5py.File(h5py.h5f.create(bytes(path), fcpl=creation)) as file:
        file["x"], file["y"] = values((2, 3)), values((2, 3))
    assert "shared messages" in refusal(path, "rows", "y", 0, 1)


def test_netcdf(tmp_path):
    path, data = tmp_path / "a.nc", values((5, 20, 30), "i2")
    with netCDF4.Dataset(path, "w") as file:
        for name, size in [("time", None), ("y", 20), ("x", 30)]:
            file.createDimension(name, size)
        for number in range(12):
            variable = file.createVariable(
                f"v{number}", "i2", ("time", "y", "x"), zlib=True, fletcher32=True, fill_value=-999
            )
            variable[:] = data + number
            variable.setncatts({f"note{i}": "x" * 9 ** (i % 5) for i in range(number)})
            variable.setncatts({"scale_factor": np.float32(0.25), "add_offset": 273.15})
    for number in (0, 11):
        name = f"v{number}"
        assert_boxes(path, name, data + number, "nhw")
        for key, value in [("scale_factor", 0.25), ("add_offset", 273.15), ("_FillValue", -999)]:
            assert float(output(path, "attribute", name, key)) == value
        assert output(path, "attribute", name, "scale") == b""
    netCDF4.Dataset(path, "w", format="NETCDF3_CLASSIC").close()
    assert "classic NetCDF" in refusal(path, "list")


@pytest.mark.parametrize("setter", ["setncattr", "setncattr_string"])
def test_netcdf_marks_signed_types_as_unsigned(tmp_path, setter):
    path, cases = tmp_path / "a.nc", [("i1", "true"), ("i2", "True"), ("i4", "false")]
    with netCDF4.Dataset(path, "w") as file:
        file.createDimension("side", 9)
        for kind, word in cases:
            variable = file.createVariable(kind, kind, ("side", "side"), fill_value=-1)
            variable[:] = values((9, 9), kind)
            getattr(variable, setter)("_Unsigned", word)
    with netCDF4.Dataset(path) as file:
        file.set_auto_mask(False)
        for kind, _ in cases:
            assert_boxes(path, kind, file[kind][:], "hw")
    fills = [float(output(path, "attribute", kind, "_FillValue")) for kind, _ in cases]
    assert fills == [255, 65535, -1]


@pytest.mark.parametrize("libver", LIBVERS)
def test_a_crop_of_terabytes_reads_only_its_chunks(tmp_path, libver):
    path, shape = tmp_path / "a.h5", (300_000, 4, 1024, 1024)
    corner = np.random.default_rng(0).integers(0, 1 << 31, (4, 512, 512), "i4")
    with h5py.File(path, "w", libver=libver) as file:
        file.create_dataset("plain", shape, "i4")[-1, :, :512, :512] = corner
        file.create_dataset(
            "gzip", shape, "i4", chunks=(2, 1, 128, 128), compression=1, maxshape=(None, *shape[1:])
        )[-2:, :, :512, :512] = corner
    assert path.stat().st_size > 4 << 40

    def limit_memory():
        resource.setrlimit(resource.RLIMIT_AS, (128 << 20, 128 << 20))

    box = [0, 0, 130, 130, 4, 1, 100, 100, "0100"]
    expected = np.zeros((4, 100, 100), "i4")
    expected[1] = corner[1, 130:230, 130:230]
    # Both samples are in one chunk, which is read once.
    for name, indices, limit in [("plain", [1], 420_000), ("gzip", [2, 1], 180_000)]:
        words = [word for index in indices for word in (shape[0] - index, *box)]
        result = run(path, "boxes", name, "nchw", *words, preexec_fn=limit_memory)
        assert result.stdout == expected.tobytes() * len(indices)
        assert 40_000 < int(result.stderr.split()[0]) < limit


@pytest.mark.parametrize("libver", LIBVERS)
def test_what_cannot_be_read_is_refused_by_name(tmp_path, libver):
    path, data = tmp_path / "a.h5", values((4, 5), "i4")
    with h5py.File(path, "w", libver=libver) as file:
        file.create_dataset("filter lzf", data=data, compression="lzf")
        file.create_dataset("filter scaleoffset", data=data, scaleoffset=0)
        file.create_dataset("external storage", data=data, external=[(tmp_path / "raw", 0, 80)])
        layout = h5py.VirtualLayout(data.shape, "i4")
        layout[:] = h5py.VirtualSource("other.h5", "x", data.shape)
        file.create_virtual_dataset("virtual dataset", layout)
        file["strings"], file["varying length"] = np.array([b"ab"]), ["a", "bc"]
        file["complex"], file["unusual width"] = data.astype("c8"), data.astype(np.longdouble)
        file["no shape"], file["9 axes"] = h5py.Empty("f4"), np.zeros((1,) * 9)
        file.create_dataset(
            "held whole", (1 << 20, 256), "f4", chunks=(1 << 19, 256), compression=1
        )
        brain = h5py.h5t.IEEE_F32LE.copy()
        brain.set_fields(15, 7, 8, 0, 7)
        brain.set_precision(16)
        brain.set_size(2)
        h5py.h5d.create(file.id, b"bfloat16", brain, h5py.h5s.create_simple((2, 2)))
        names = list(file)
    for name in names:
        assert name in refusal(path, "rows", name, 0, 1).replace(f"'{name}'", "")


def test_damage_is_refused(tmp_path):
    path, bad = tmp_path / "a.h5", tmp_path / "bad.h5"
    with h5py.File(path, "w", libver="latest") as file:
        for name, options in [("gzip", {"compression": 1}), ("sum", {"fletcher32": True})]:
            file.create_dataset(name, data=values((4, 50)), chunks=(1, 50), **options)
        chunks = {name: file[name].id.get_chunk_info(1).byte_offset for name in file}
        file.flush()
        assert "open for writing" in refusal(path, "list")
    content = path.read_bytes()
    for size, message in [(0, "empty"), (5, "cut short"), (30, "cut short"), (-1, "cut short")]:
        bad.write_bytes(content[:size])
        assert message in refusal(bad, "list")
    for name, at, message in [
        ("gzip", chunks["gzip"] + 20, "cannot be inflated"),
        ("sum", chunks["sum"] + 20, "fails its checksum"),
        *(
            ("gzip", content.index(block) + 20, "fails its checksum")
            for block in (b"\x89HDF", b"OHDR", b"FAHD", b"FADB")
        ),
    ]:
        bad.write_bytes(content[:at] + bytes([content[at] ^ 4]) + content[at + 1 :])
        assert message in refusal(bad, "rows", name, 0, 4)


@pytest.mark.parametrize(("side", "message"), [(1 << 61, "exabytes"), (1 << 20, "its storage")])
def test_an_absurd_shape_is_refused(tmp_path, side, message):
    path = tmp_path / "a.h5"
    with h5py.File(path, "w", libver="earliest") as file:
        file["x"] = values((3, 12345))
    sides = [number.to_bytes(8, "little") for number in (12345, side)]
    path.write_bytes(path.read_bytes().replace(*sides))
    assert message in refusal(path, "rows", "x", 0, 1)

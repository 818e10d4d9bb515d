"""HDF5 and NetCDF-4 files as a job's dataset: which datasets are read, and what is said of them."""

import re

import h5py
import netCDF4
import numpy as np
import prong
import pytest
import yaml

SIDE = 8


def values(*shape, dtype="f4", seed=0):
    return np.random.default_rng(seed).integers(0, 100, shape).astype(dtype)


IMAGES, LABELS = values(5, 3, SIDE, SIDE), np.arange(5)[::-1]


def write(path, datasets, **options):
    path.parent.mkdir(exist_ok=True)
    with h5py.File(path, "w") as file:
        for name, data in datasets.items():
            file.create_dataset(name, data=data, **options)
    return path


def read(path, ops=(), size=SIDE, **keys):
    job = {
        "dataset": {"path": path, **keys},
        "recipe": [*ops, {"center_crop": {"size": size}}],
        "shuffle": False,
    }
    with prong.Loader.from_job(job, 64, last="short") as loader:
        (batch,) = loader
    return batch


def refused(path, message, **keys):
    with pytest.raises(prong.ProngError, match=message):
        read(path, **keys)


def test_deepcam_has_a_file_for_each_sample(tmp_path):
    data, masks = values(3, 12, 10, 16), values(3, 12, 10, dtype="i8") % 3
    for i in range(3):
        datasets = {"data": data[i], "labels_0": masks[i], "labels_1": masks[i] * 0}
        write(tmp_path / f"data-{i}.h5", {f"climate/{k}": v for k, v in datasets.items()})
    batch = read(tmp_path, label_field="climate/labels_0", axes="hwc")
    assert np.array_equal(batch.images, data[:, 2:10, 1:9].transpose(0, 3, 1, 2))
    assert np.array_equal(batch.masks, masks[:, 2:10, 1:9])


def test_cosmoflow_has_volumes_and_vectors(tmp_path):
    data, targets = values(3, SIDE, SIDE, SIDE, 4, dtype="i2"), values(3, 4) / 7
    for i in range(3):
        datasets = {"full": data[i], "unitPar": targets[i], "physPar": targets[i] * 2}
        write(tmp_path / f"u{i}.hdf5", datasets, compression="gzip")
    batch = read(tmp_path, size=[SIDE] * 3, label_field="unitPar", fields=["physPar"], axes="dhwc")
    assert np.array_equal(batch.images, data.transpose(0, 4, 1, 2, 3))
    assert np.array_equal(batch.fields["label"], targets)
    assert np.array_equal(batch.fields["physPar"], targets * 2)


def test_fourcastnet_has_a_stack_for_each_year(tmp_path):
    years = [values(count, 21, SIDE, SIDE, seed=count) for count in (4, 3)]
    paths = [write(tmp_path / f"{1979 + i}.h5", {"fields": data}) for i, data in enumerate(years)]
    for path in (tmp_path, tmp_path / "19*.h5", paths):
        assert np.array_equal(read(path, axes="chw").images, np.concatenate(years))
    batch = read(tmp_path, axes="chw", steps_ahead=1)
    assert np.array_equal(batch.views[0], np.concatenate([data[:-1] for data in years]))
    assert np.array_equal(batch.views[1], np.concatenate([data[1:] for data in years]))


@pytest.mark.parametrize(
    ("name", "others"),
    [
        ("a", {"time": np.arange(5.0)}),
        ("a", {"cloud_mask": IMAGES + 1}),
        ("g/images", {"other": IMAGES + 1}),
        ("t2m", {"x": IMAGES[0, 0], "bounds": np.zeros((5, 2))}),
    ],
)
def test_the_samples_are_found(tmp_path, name, others):
    assert np.array_equal(read(write(tmp_path / "a.h5", {name: IMAGES, **others})).images, IMAGES)


def test_a_choice_lists_the_datasets(tmp_path):
    path = write(tmp_path / "a.h5", {"train/images": IMAGES, "test/images": IMAGES[:2]})
    listed = r"'test/images' \[2, 3, 8, 8\] float32, 'train/images' \[5, 3, 8, 8\] float32"
    refused(path, f"a.h5 has several datasets; set dataset.image_field to one of {listed}")
    refused(path, f"a.h5 has no dataset 'images'; it has {listed}", image_field="images")
    assert len(read(path, image_field="/test/images").images) == 2
    refused(write(path, {"labels": LABELS}), "no dataset with two or more axes.*'labels'")


@pytest.mark.parametrize(("images", "labels"), [("g/images", "g/labels"), ("X", "y")])
def test_labels_beside_the_samples_are_read(tmp_path, images, labels):
    path = write(tmp_path / "a.h5", {images: IMAGES, labels: LABELS, "other/labels": LABELS + 1})
    assert np.array_equal(read(path).labels, LABELS)
    assert np.array_equal(read(path, label_field="other/labels").labels, LABELS + 1)


def test_targets_that_are_not_read_get_a_warning(tmp_path, caplog):
    path = write(tmp_path / "a.h5", {"data": IMAGES, "fine_labels": LABELS})
    read(path, labels="none")
    read(path, label_field="fine_labels")
    assert "also has" not in caplog.text
    read(path)
    assert "also has 'fine_labels' [5] int64" in caplog.text


def test_chunks_of_many_samples_get_a_warning(tmp_path, caplog):
    read(write(tmp_path / "a.h5", {"data": IMAGES}, chunks=(1, 3, 4, 4), compression=1))
    assert "h5repack" not in caplog.text
    path = write(tmp_path / "b.h5", {"data": IMAGES}, chunks=(5, 1, 4, 4), compression=1)
    assert np.array_equal(read(path).images, IMAGES)
    assert "h5repack -l data:CHUNK=1x3x8x8" in caplog.text


def write_packed(path, scale):
    with netCDF4.Dataset(path, "w") as file:
        for name, size in [("time", None), ("lat", SIDE), ("lon", SIDE)]:
            file.createDimension(name, size)
            file.createVariable(name, "f4", (name,))
        variable = file.createVariable("t", "i2", ("time", "lat", "lon"), zlib=True, fill_value=-9)
        variable.setncatts({"scale_factor": scale, "add_offset": 250.0})
        variable[:] = np.ma.masked_greater(IMAGES[:, 0] + 200, 290)
    return path


@pytest.mark.parametrize("scale", [0.01, -0.02])
def test_the_ops_that_a_warning_names_give_what_netcdf4_does(tmp_path, caplog, scale):
    path = write_packed(tmp_path / "a.nc", scale)
    with h5py.File(path) as file:
        assert np.array_equal(read(path).images[:, 0], file["t"])
    ops = [yaml.safe_load(op) for op in re.findall("`(.+?)`", caplog.text)]
    assert ops[0] == {"nan_to_num": {"fill_values": [-9]}}
    with netCDF4.Dataset(path) as file:
        expected = file["t"][:].filled(250)  # what a stored 0 stands for
    np.testing.assert_allclose(read(path, ops).images[:, 0], expected, rtol=1e-6)


def test_the_attributes_of_a_target_get_a_warning_too(tmp_path, caplog):
    path = write(tmp_path / "a.h5", {"data": IMAGES, "wind": LABELS.astype("i2"), "rain": IMAGES})
    with h5py.File(path, "r+") as file:
        file["wind"].attrs["scale_factor"], file["rain"].attrs["_FillValue"] = 0.5, -999.0
    read(path, label_field="rain", fields=["wind"])
    assert "'wind' has the scale_factor 0.5" in caplog.text
    assert "'rain' marks missing data with _FillValue" in caplog.text


def test_links_are_not_overlooked_in_choosing_samples_and_labels(tmp_path, caplog):
    path = write(tmp_path / "a.h5", {"masks": IMAGES})
    with h5py.File(path, "r+") as file:
        file["frames"] = h5py.ExternalLink("other.h5", "data")
    refused(path, "'frames' is an external link: give the file other.h5")
    with h5py.File(write(path, {"data": IMAGES}), "r+") as file:
        file["labels"] = h5py.ExternalLink("other.h5", "labels")
        file["other"], file["targets"] = LABELS, h5py.SoftLink("other")
    assert np.array_equal(read(path).images, IMAGES)
    assert "also has 'labels' (an external link), 'targets' (a soft link)" in caplog.text


def test_a_number_beyond_int64_is_refused(tmp_path):
    path = write(tmp_path / "a.h5", {"data": IMAGES, "key": np.full(5, 2**63, "u8")})
    refused(path, f"a.h5 has the value {2**63}", fields=["key"])


def test_a_npy_file_among_hdf5_files_is_not_its_own_target(tmp_path):
    write(tmp_path / "1.h5", {"data": IMAGES[0], "target": IMAGES[1]})
    np.save(tmp_path / "2.npy", IMAGES[2])
    refused(tmp_path, "2.npy is no HDF5 file")


def test_files_that_are_packed_differently_are_refused(tmp_path):
    write_packed(tmp_path / "1.nc", 0.01), write_packed(tmp_path / "2.nc", 0.5)
    refused(tmp_path, "2.nc has the scale_factor 0.5", axes="hw")


@pytest.mark.parametrize("is_stacked", [False, True])
@pytest.mark.parametrize("fault", ["type", "channels", "name", "cut", "filter"])
def test_a_file_that_differs_is_named(tmp_path, is_stacked, fault):
    data = IMAGES if is_stacked else IMAGES[0]
    write(tmp_path / "1.h5", {"data": data})
    data = {"type": data.astype("f8"), "channels": data[..., :2, :, :]}.get(fault, data)
    options = {"compression": "lzf"} if fault == "filter" else {}
    path = write(tmp_path / "2.h5", {"other" if fault == "name" else "data": data}, **options)
    if fault == "cut":
        path.write_bytes(path.read_bytes()[:-1])
    refused(tmp_path, "2.h5", axes="chw")

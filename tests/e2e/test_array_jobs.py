"""The float path through `prong run` and both loaders, and on the emulated GPU and CSD."""

import functools
import re

import h5py
import images
import numpy as np
import prong as reader
import prong.torch as torch_reader
import pytest
import torch
from array_jobs import FLIP, NAMES, SAMPLES, write_jobs
from harness import Rank
from libprong import READS_DETAILS, Engine, Failure
from outputs import flip_bit

MIB = 2**20
KEYS = {"epochs": 2, "segment_samples": 8, "threads": 1}
ONLY_CSD = {"partition": "drive", "strategy": "csd_only", "threads": 2}
SLOW_HOST = {"PRONG_TEST_SLOWDOWN": "2000"}


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


@pytest.fixture(scope="module")
def jobs(tmp_path_factory):
    return write_jobs(tmp_path_factory.mktemp("arrays"))


@pytest.fixture(scope="module")
def staged(module_prong, jobs):
    @functools.cache
    def stage(name):
        job = jobs[name].job(module_prong, **KEYS)
        module_prong.stage(job)
        return job

    return stage


def read_dataset(job, name, epoch=0):
    parts = []
    for path in job.output.segments(epoch):
        with h5py.File(path) as file:
            parts.append(file[name][:])
    return np.concatenate(parts)


def unpacked(loader):
    with loader:
        pairs = [tuple(map(np.asarray, batch)) for batch in loader]
    assert all(array.flags.c_contiguous for pair in pairs for array in pair)
    return [np.concatenate(arrays) for arrays in zip(*pairs, strict=True)]


@pytest.mark.parametrize("name", NAMES)
def test_segments_and_loaders_match_numpy(prong, jobs, staged, name):
    job = staged(name)
    expected = jobs[name].expected(prong.explain(job, epoch=1))
    for dataset, values in expected.items():
        # NumPy's noise differs in the last bits.
        bound = 2e-6 if (name, dataset) == ("later", "images") else 0
        expected[dataset] = read_dataset(job, dataset, 1)
        np.testing.assert_allclose(expected[dataset], values, 0, bound, err_msg=dataset)
    options = {"batch_size": 5, "last": "short", "threads": 2}
    for package in (reader, torch_reader):
        for loader in (
            package.Loader(job.output, verify=True, **options),
            package.Loader(job.output, copy=False, **options),
            package.Loader.from_job(job.path, **options),
        ):
            loader.set_epoch(1)
            for found, values in zip(unpacked(loader), expected.values(), strict=True):
                np.testing.assert_array_equal(found, values)


@pytest.mark.parametrize(
    ("name", "write"),
    [("later", "pwrite"), slow("masks", "hdf5"), slow("volumes", "mmap"), slow("fields", "hdf5")],
)
def test_ranks_and_write_methods_change_nothing(prong, jobs, staged, name, write):
    output = prong.stage(jobs[name].job(prong, write=write, **KEYS), ranks=3)
    assert output.digests() == staged(name).output.digests()


@pytest.mark.parametrize(
    ("name", "keys"),
    [
        ("masks", {}),
        ("later", {"cache": "cache"}),
        slow("vectors", {"write": "pwrite"}),
        slow("volumes", {"write": "hdf5"}),
        slow("fields", {}),
    ],
)
def test_gpu(prong, jobs, staged, name, keys):
    job = jobs[name].job(prong, accelerator="emulated", **KEYS, **keys)
    output = prong.stage(job, env=SLOW_HOST)
    assert "failed" not in output.report["ranks"][0]["accelerator"]
    assert output.report["samples_by_device"]["gpu"] > 0
    assert output.digests() == staged(name).output.digests()


@pytest.mark.parametrize("name", NAMES)
def test_gpu_in_process(staged, name, caplog):
    """The only thread feeds the GPU, whose slots are then copied apart."""

    def made(accelerator):
        keys = {"accelerator": accelerator}
        return unpacked(reader.Loader.from_job(staged(name).path, 5, set=keys, threads=1))

    with caplog.at_level("INFO"):
        for found, expected in zip(made("emulated"), made("none"), strict=True):
            np.testing.assert_array_equal(found, expected)
    assert re.search("accelerator: emulat", caplog.text) and "failed" not in caplog.text


def test_a_gpu_with_wrong_bytes_is_dropped(prong, jobs, staged):
    job = jobs["later"].job(prong, accelerator="emulated", **KEYS)
    output = prong.stage(job, env={"PRONG_TEST_GPU_FAULT": "kernel:make_array"})
    assert "self-test" in output.report["ranks"][0]["accelerator"]
    assert output.digests() == staged("later").output.digests()


@pytest.mark.parametrize(
    ("name", "route", "csd", "keys"),
    [
        ("later", "direct", {}, {}),
        ("volumes", "spliced", {"output_on_drive": "none"}, {}),
        slow("masks", "direct", {}, {}),
        slow("vectors", "direct", {}, {}),
        slow("fields", "spliced", {"output_on_drive": "none"}, {}),
        slow("fields", "read", {}, {"write": "hdf5"}),
    ],
)
def test_csd(prong, jobs, staged, name, route, csd, keys):
    output = prong.stage(jobs[name].job(prong, csd=ONLY_CSD | csd, **KEYS, **keys))
    found = output.report["ranks"][0]["csd"]
    assert found["dropped"] is None
    assert found["delivery"][route] > 0
    assert output.report["samples_by_device"]["csd"] == output.report["samples"]
    assert output.digests() == staged(name).output.digests()


def test_the_spool_is_not_measured_for_images(prong):
    """A shard of 256 images of this size would not fit."""
    np.save(prong.folder / "x.npy", np.zeros((2, 4, 4), np.float32))
    keys = {"batch_size": None, "csd": ONLY_CSD | {"spool_mib": 200}}
    job = prong.job({"path": "x.npy", "axes": "hw"}, [{"center_crop": {"size": 600}}], **keys)
    assert prong.stage(job).report["samples_by_device"]["csd"] == 2


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.parametrize("name", ["volumes", "fields"])
def test_types_and_channels_last(staged, name, dtype):
    path, keys = staged(name).path, {"output.dtype": dtype, "output.layout": "nhwc"}
    with (
        torch_reader.Loader.from_job(path, 4) as plain,
        torch_reader.Loader.from_job(path, 4, set=keys) as cast,
    ):
        for expected, found in zip(plain, cast, strict=True):
            for view, other in zip(expected.views, found.views, strict=True):
                assert torch.equal(view.movedim(1, -1).to(getattr(torch, dtype)), other)
            assert found.masks is None or torch.equal(found.masks, expected.masks)


def test_order_keys_apply(prong, jobs):
    made = jobs["vectors"]
    section = made.section | {"limit": 7}
    job = prong.job(section, made.recipe, sampler={"samples": 20}, repeats=2)
    lines = prong.explain(job)
    ids = [line["id"] for line in lines]
    assert (len(ids), ids[::2]) == (20, ids[1::2])
    inputs, vectors = unpacked(reader.Loader.from_job(job.path, 4))
    rows = [np.flatnonzero((made.vectors == vector).all(1))[0] for vector in vectors]
    assert len(set(rows)) <= 7
    lines = [line | {"id": row} for line, row in zip(lines, rows, strict=True)]
    np.testing.assert_array_equal(inputs, made.expected(lines)["images"])


def test_a_transform_gets_the_input_alone(staged):
    path = staged("later").path
    inputs, targets = unpacked(reader.Loader.from_job(path, 5))
    changed = unpacked(reader.Loader.from_job(path, 5, transform=lambda values: -values))
    np.testing.assert_array_equal(changed, [-inputs, targets])


@pytest.mark.parametrize(("name", "dataset"), [("later", "images_1"), slow("volumes", "masks")])
def test_verify_covers_targets(prong, jobs, name, dataset):
    prong.stage(job := jobs[name].job(prong))
    prong.succeed("verify", job.output)
    with h5py.File(path := job.output.segments()[0]) as file:
        offset = file[dataset].id.get_offset() + file[dataset].nbytes - 1
    flip_bit(path, offset)
    prong.fail("verify", job.output, match="damaged")
    with pytest.raises(reader.DamagedOutputError, match="checksum"):
        unpacked(reader.Loader(job.output, 4, verify=True))


def test_a_file_of_values_counts_by_its_contents(prong, jobs):
    for name, mean in [("a", 1), ("b", 1), ("c", 2)]:
        np.save(prong.folder / f"{name}.npy", np.full(5, mean, np.float32))
    job = prong.job(jobs["later"].section, [{"normalize": {"mean": "a.npy", "std": 1}}])
    prong.stage(job)
    moved = prong.succeed("run", job, "--set", "recipe.0.normalize.mean=b.npy")
    assert "already complete" in moved.stderr
    prong.fail("run", job, "--set", "recipe.0.normalize.mean=c.npy", match=r"normalize\.mean is")


def test_a_refusal_to_resume_names_the_key(prong, staged):
    change = ("--set", "dataset.axes=cwh")
    prong.fail("run", staged("later"), *change, match='dataset.axes is "chw" there and "cwh" here')


@pytest.mark.slow
def test_ranks_must_agree_on_a_default_that_the_dataset_settles(prong, jobs):
    job = prong.job(jobs["later"].section, [{"center_crop": {"size": 600}}], batch_size=None)
    ranks = [Rank(), Rank(args=("--set", "batch_size=256"))]
    prong.fail("run", job, ranks=ranks, match="its batch_size differs")


def test_bytes_take_the_float_path_only_for_its_own_ops(prong, caplog):
    pixels = np.random.default_rng(0).integers(0, 256, (4, 9, 11, 3), np.uint8)
    np.save(prong.folder / "pixels.npy", pixels)
    section = {"path": prong.folder / "pixels.npy", "axes": "hwc"}

    def made(*recipe):
        job = prong.job(section, list(recipe), shuffle=False)
        return unpacked(reader.Loader.from_job(job.path, 4))[0]

    planes = np.moveaxis(pixels, -1, 1).astype(np.float32)
    normalize = {"normalize": {"mean": [100] * 3, "std": [50] * 3}}
    np.testing.assert_array_equal(made({"gain": {"factor": 1}}, normalize), (planes - 100) / 50)
    assert "divide both by 255" not in caplog.text
    np.testing.assert_allclose(made(normalize), (planes / 255 - 100) / 50, rtol=1e-6)
    assert "divide both by 255" in caplog.text


@pytest.mark.parametrize(
    ("recipe", "keys", "message"),
    [
        (["color_jitter"], {}, ":1: recipe: color_jitter needs uint8"),
        ([{"views": [{"count": 2, "recipe": [{"center_crop": {"size": 4}}]}]}], {}, "views"),
        ([{"resize": {"size": 4}}], {"buckets": {"sizes": [[4, 4]]}}, "buckets: is for uint8"),
        (["log1p"], {"buckets": {"sizes": [[4, 4]]}}, "buckets: is for uint8"),
        ([{"center_crop": {"size": 4}}], {"size_schedule": {"1": 5}}, "size_schedule: is for"),
        (["log1p"], {"size_schedule": {"1": 5}}, "size_schedule: is for"),
        ([{"center_crop": {"size": [2, 3, 4]}}, "log1"], {}, "unknown op 'log1'"),
        ([FLIP], {"dtype": "uint8"}, "does not fit in uint8"),
        ([{"normalize": {"mean": [1, 2, 3], "std": 1}}], {}, "has 3 values"),
    ],
)
def test_refusals(prong, jobs, recipe, keys, message):
    prong.fail("explain", prong.job(jobs["later"].section, recipe, **keys), match=message)


def test_images_refuse_the_ops_of_arrays(prong):
    folder = images.write_files(prong.folder / "data", images.plain_files(2))
    prong.fail("explain", prong.job(folder, ["log1p"]), match="log1p is an op for arrays.*depth")


def test_labels_come_first_among_targets(prong):
    """Also in a batch whose rows have none."""
    np.save(prong.folder / "x.npy", np.zeros((3, 2, 4, 4), np.float32))
    np.save(prong.folder / "y.npy", np.array([-1, 0, 5]))
    np.save(prong.folder / "m.npy", np.ones((3, 4, 4), np.uint8))
    section = {"path": "x.npy", "label_field": "y.npy", "masks": "m.npy"}
    section = {key: prong.folder / name for key, name in section.items()} | {"axes": "chw"}
    prong.stage(job := prong.job(section, [], shuffle=False))
    for loader in (reader.Loader(job.output, 1), reader.Loader.from_job(job.path, 1)):
        assert unpacked(loader)[1].tolist() == [-1, 0, 5]


def test_cut_mix_takes_volumes_in_either_layout(staged):
    def mixed(layout):
        keys = {"output.layout": layout}
        with torch_reader.Loader.from_job(staged("vectors").path, 4, set=keys) as loader:
            return torch_reader.CutMix(fields=["label"])(next(iter(loader))).images

    assert torch.equal(mixed("nchw").movedim(1, -1), mixed("nhwc"))


def test_a_sample_that_ends_at_another_shape_is_named(prong):
    (folder := prong.folder / "data").mkdir()
    for name, width in [("a", 8), ("b", 9)]:
        np.save(folder / f"{name}.npy", np.zeros((2, 6, width), np.float32))
    section = {"path": folder, "axes": "chw"}
    prong.fail("explain", prong.job(section, [FLIP]), match=r"b\.npy")
    assert len(prong.explain(prong.job(section, [{"center_crop": {"size": 5}}]))) == 2


def test_rounding_to_float32_is_a_warning_until_it_is_asked_for(prong):
    np.save(prong.folder / "wide.npy", np.zeros((2, 2, 6, 6), np.int32))
    job = prong.job({"path": "wide.npy", "axes": "chw"}, [FLIP])
    assert "are int32 and are stored as float32" in prong.succeed("explain", job).stderr
    assert "float32" not in prong.succeed("explain", job, "--set", "output.dtype=float32").stderr


def test_plan_shows_the_passes(prong, jobs):
    text = prong.succeed("plan", jobs["later"].job(prong)).stdout
    first, second = text.split("Its target is")
    assert re.search(r"input is float32 \[5, 15, 21\].*gather +\[3, 15, 21\] .*noise", first, re.S)
    assert "normalize" in second and "noise" not in second


@pytest.mark.slow
def test_doctor(prong, jobs):
    assert "the first can be made" in prong.succeed("doctor", jobs["volumes"].job(prong)).stdout


def test_c_api_gives_slots_and_refuses_volumes_to_old_programs(prong, libprong, jobs, staged):
    job = staged("volumes")
    with pytest.raises(Failure, match=r"holds volumes.*PRONG_READS_DETAILS"):
        Engine(libprong, job)
    with Engine(libprong, job, "accelerator=none", flags=READS_DETAILS) as engine:
        details, made = engine.details(), engine.epoch()
    assert (details.is_array, details.depth) == (1, 3)
    for name, offset in [("images", 0), ("masks", details.mask_offset)]:
        rows = read_dataset(job, name).reshape(SAMPLES, -1).view(np.uint8)
        np.testing.assert_array_equal(made.samples[:, offset:][:, : rows.shape[1]], rows)
    np.testing.assert_array_equal(made.metadata["image_hashes"], read_dataset(job, "image_hashes"))


@pytest.mark.slow
@pytest.mark.parametrize(
    "keys",
    [{"batch_size": None}, {"write": "mmap"}, {"write": "pwrite"}, {"write": "hdf5"}],
    ids=["default", "mmap", "pwrite", "hdf5"],
)
def test_memory_is_a_few_samples(prong, keys):
    """The source is sparse, and a sample is 150 MB."""
    shape = (8, 36, 721, 1440)
    np.lib.format.open_memmap(prong.folder / "large.npy", "w+", np.float32, shape)
    keys = {"batch_size": 8, "threads": 1, **keys}
    output = prong.stage(prong.job({"path": "large.npy", "axes": "chw"}, [FLIP], **keys))
    for path in output.segments():
        path.unlink()
    assert max(output.report["peak_rss_bytes_by_rank"]) < 100 * MIB + 4 * 4 * np.prod(shape[1:])

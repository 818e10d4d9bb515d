"""Targets and sizes that vary have the same bytes on the CPU, on the GPU and on the CSD. Both
devices are emulated."""

import functools
import io
import os
import shlex
import sys

import annotated
import images
import pytest
from harness import ROOT
from outputs import Output
from PIL import Image
from shipped import TARGET_JOBS
from slot_jobs import JOBS, make_job, write_dataset

KEYS = {"epochs": 2, "threads": 1, "segment_samples": 16, "bad_budget": 1}
SLOW_HOST = {"PRONG_TEST_SLOWDOWN": "200"}
ONLY = {"partition": "drive", "strategy": "csd_only", "threads": 2}
# Every job on every route is slow. The first job has all parts, and takes each route by default.
OTHERS = [pytest.param(name, marks=pytest.mark.slow) for name in list(JOBS)[1:]]


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    """One image is bad, so that its position has the targets of another."""
    dataset = write_dataset(tmp_path_factory.mktemp("annotated"))
    (dataset.images / "0004.jpg").write_bytes(b"no image")
    return dataset


@pytest.fixture(scope="module")
def on_cpu(module_prong, dataset):
    @functools.cache
    def digests(name, **keys):
        job = make_job(module_prong, dataset, name, **{**KEYS, **keys})
        return module_prong.stage(job).digests()

    return digests


@pytest.mark.parametrize("name", ["all", *OTHERS])
@pytest.mark.parametrize(
    "keys",
    [
        {"cache": "cache", "threads": 2},
        pytest.param({"write": "hdf5"}, marks=pytest.mark.slow),
        pytest.param({"write": "pwrite", "plan": {"cut": "after_resize"}}, marks=pytest.mark.slow),
    ],
    ids=["packed", "hdf5", "resized"],
)
def test_gpu(prong, dataset, on_cpu, name, keys):
    job = make_job(prong, dataset, name, accelerator="emulated", **{**KEYS, **keys})
    output = prong.stage(job, env=SLOW_HOST)
    assert "failed" not in output.report["ranks"][0]["accelerator"]
    assert output.report["samples_by_device"]["gpu"] > 0
    assert output.digests() == on_cpu(name)


@pytest.mark.parametrize("name", ["all", *OTHERS])
@pytest.mark.parametrize(
    ("route", "csd", "keys"),
    [
        ("direct", {}, {}),
        ("spliced", {"output_on_drive": "none"}, {}),
        pytest.param("read", {}, {"write": "hdf5"}, marks=pytest.mark.slow),
    ],
    ids=["direct", "spliced", "read"],
)
def test_csd(prong, dataset, on_cpu, name, route, csd, keys):
    output = prong.stage(make_job(prong, dataset, name, csd={**ONLY, **csd}, **KEYS, **keys))
    found = output.report["ranks"][0]["csd"]
    assert found["dropped"] is None
    assert found["delivery"][route] > 0
    assert output.report["samples_by_device"]["csd"] == output.report["samples"]
    assert output.digests() == on_cpu(name)


@pytest.mark.parametrize(
    ("fault", "keys"), [("bad_objects", {"output_on_drive": "none"}), ("bad_size", {})]
)
def test_a_csd_that_damages_targets_is_dropped(prong, dataset, on_cpu, fault, keys):
    (drive := prong.folder / "drive").mkdir()
    script, agent = ROOT / "tests/csd/faulty_drive.py", prong.binary.with_name("prong-csd")
    launch = shlex.join(map(str, [sys.executable, "-S", script, fault, drive, agent]))
    csd = {**ONLY, "threads": 1, "launch": launch, **keys}
    output = prong.stage(make_job(prong, dataset, "all", csd=csd, **KEYS))
    assert "does not match its checksum" in output.report["ranks"][0]["csd"]["dropped"]
    assert output.digests() == on_cpu("all")


def png_of_one_length(size):
    Image.new("RGB", size).save(file := io.BytesIO(), "PNG")
    return file.getvalue().ljust(200, b"\0")


def test_a_csd_whose_pack_gives_another_order_is_dropped(prong):
    """One image of another shape moves many others, which would then come twice or never."""
    wide, tall = png_of_one_length((8, 4)), png_of_one_length((4, 8))
    files = {f"class/{number:03}.png": tall if number % 2 else wide for number in range(256)}
    folder = images.write_files(prong.folder / "data", files)
    keys = {"buckets": {"sizes": [[4, 8], [8, 4]]}, "csd": ONLY}
    prong.stage(prong.job(folder, **keys))
    before = (path := folder / "class/001.png").stat()
    path.write_bytes(wide)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    output = prong.stage(prong.job(folder, **keys))
    assert "other sizes than the dataset's" in str(output.report["ranks"][0]["csd"]["dropped"])
    assert sorted(output.epoch().ids) == list(range(256))


@pytest.mark.slow
@pytest.mark.parametrize("name", JOBS)
def test_all_devices_share_shards_on_two_ranks(prong, dataset, on_cpu, name):
    csd = {"partition": "drive", "threads": 1}
    job = make_job(prong, dataset, name, csd=csd, accelerator="emulated", **{**KEYS, "epochs": 20})
    output = prong.stage(job, ranks=2, env=SLOW_HOST)
    assert all(output.report["samples_by_device"][device] for device in ("gpu", "csd"))
    assert output.digests() == on_cpu(name, epochs=20)


@pytest.mark.slow
@pytest.mark.parametrize("job", TARGET_JOBS, ids=lambda path: path.stem)
def test_a_shipped_job_on_each_device(prong, tmp_path, job):
    dataset = annotated.write(tmp_path, [(160, 120), (90, 130), (111, 75)])
    key = "masks" if job.stem == "segmentation" else "annotations"
    common = [f"dataset.path={dataset.images}", f"dataset.{key}={getattr(dataset, key)}"]
    common += ["dataset.cache=cache", "threads=1"]
    devices = {
        "cpu": ["accelerator=none"],
        "gpu": ["accelerator=emulated"],
        "csd": ["csd={partition: drive, strategy: csd_only}"],
    }
    for device, own in devices.items():
        settings = [*common, *own, f"output.path={tmp_path / device}"]
        prong.succeed("run", job, *(f"--set={setting}" for setting in settings))
        output = Output(tmp_path / device)
        assert output.report["samples_by_device"][device] > 0
        assert output.digests() == Output(tmp_path / "cpu").digests()

"""Fields in the segments: their values, their checksums, and their part in an output's identity."""

import os
import shutil
import subprocess

import captioned
import pytest
from harness import Rank
from outputs import Output, flip_bit
from windowed import KEYS, Stream

slow = pytest.mark.slow


@pytest.fixture(scope="module")
def section(tmp_path_factory):
    return captioned.write(tmp_path_factory.mktemp("captioned"))


@pytest.fixture(scope="module")
def staged(module_prong, section):
    return module_prong.stage(module_prong.job(section, **KEYS, write="pwrite"))


def test_plain_h5py_finds_each_rows_fields(staged):
    for epoch in (0, 2):
        fields = captioned.stored_fields(staged, epoch)
        assert fields == captioned.expected(staged.epoch(epoch).ids)
        assert list(fields) == list(captioned.FIELDS)
    assert staged.manifest["format_version"] == 3
    assert {name: (f["type"], f["shape"]) for name, f in staged.manifest["fields"].items()} == {
        "caption": ("text", []),
        "age": ("int64", []),
        "score": ("float64", []),
        "seen": ("int64", [2]),
    }


@pytest.mark.parametrize(
    ("ranks", "keys"),
    [
        (3, {"write": "hdf5"}),
        pytest.param(2, {"write": "mmap"}, marks=slow),
        pytest.param(None, {"csd": {"partition": "drive", "strategy": "csd_only"}}, marks=slow),
    ],
    ids=["hdf5", "mmap", "csd"],
)
def test_files_are_the_same_however_they_are_made(prong, section, staged, ranks, keys):
    output = prong.stage(prong.job(section, **KEYS, **keys), ranks=ranks)
    assert output.digests() == staged.digests()


def test_a_recycled_file_keeps_nothing_of_its_last_fields(prong, section, staged, in_memory):
    stream = Stream(prong, section, 2, out=in_memory, write="mmap")
    assert stream.consume() == staged.digests()
    assert stream.job.output.report["write"]["recycled_segments"] > 0


@slow
def test_a_replacement_has_its_own_fields(prong, tmp_path):
    section = captioned.write(tmp_path / "data", bad=[7])
    output = prong.stage(prong.job(section, bad_budget=0.5))
    epoch = output.epoch()
    assert 7 not in epoch.ids and (epoch.valid == 0).sum() == 1
    assert captioned.stored_fields(output) == captioned.expected(epoch.ids)


def test_verify_finds_damage_and_a_run_repairs_it(prong, section, staged):
    output = Output(shutil.copytree(staged, prong.folder / "copy"))
    names = ["caption/bytes", "caption/offsets", "seen"]
    for path, name in zip(output.segments(), names, strict=False):
        flip_bit(path, captioned.offset_of(path, f"fields/{name}") + 8)
    os.truncate(last := output.segments()[3], last.stat().st_size - 1)
    result = prong.fail("verify", output, match="damaged segments .*: 4 of 18")
    assert "do not match their checksum" in result.stderr
    for path in output.segments()[:4]:
        path.unlink()
    assert prong.stage(prong.job(section, out=output, **KEYS)).digests() == staged.digests()


@pytest.mark.parametrize(
    ("change", "key"),
    [
        ("dataset.fields={caption: Caption}", r"dataset\.fields"),
        pytest.param("dataset.limit=40", r"dataset\.limit", marks=slow),
        pytest.param("sampler={samples: 40}", r"sampler\.samples", marks=slow),
        pytest.param("sampler={weights: score}", "sampler", marks=slow),
    ],
)
def test_another_job_is_refused(prong, section, staged, change, key):
    job = prong.job(section, out=shutil.copytree(staged, prong.folder / "copy"), **KEYS)
    prong.fail("run", job, "--set", change, match=f"with a different {key};")


@slow
def test_ranks_must_have_the_same_weights(prong, section):
    ranks = [Rank(), Rank(args=("--set", "sampler.weights=age"))]
    job = prong.job(section, sampler={"weights": "score"})
    prong.fail("run", job, ranks=ranks, match="its sampler differs from rank 0's")


@slow
@pytest.mark.parametrize("ranks", [None, 2])
@pytest.mark.parametrize("write", ["mmap", "hdf5"])
def test_no_room_for_the_fields(prong, tmp_path, small_disk, ranks, write):
    section = captioned.write(tmp_path / "data", count=8)
    text = section["path"].read_bytes()
    section["path"].write_bytes(text.replace(b"x" * 5000, b"x" * 900_000))
    (small_disk / "other").write_bytes(bytes(1_400_000))
    job = prong.job(section, out=small_disk / "out", write=write, batch_size=1, segment_samples=2)
    prong.fail("run", job, ranks=ranks, match="segment-.*No space left on device")
    subprocess.check_call(["mount", "-o", "remount,size=16m", small_disk])
    prong.succeed("verify", prong.stage(job))

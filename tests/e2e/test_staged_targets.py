"""Targets and sizes that vary, under every way of writing a segment."""

import subprocess

import annotated
import captioned
import numpy as np
import pytest
from harness import WRITE_METHODS
from test_csd_direct import OddDrive, compile_library
from windowed import KEYS, Stream

# Most samples use a small part of their slots.
SIZES = [(700, 500), *annotated.SIZES * 6][:45]
VARYING = [{"random_horizontal_flip": {"p": 0.5}}]
FIXED = [{"random_resized_crop": {"size": 37}}]
slow = pytest.mark.slow


@pytest.fixture(scope="module")
def section(tmp_path_factory):
    return annotated.write(tmp_path_factory.mktemp("annotated"), SIZES).section()


@pytest.fixture(scope="module")
def staged(module_prong, section):
    return module_prong.stage(module_prong.job(section, VARYING, **KEYS, write="mmap"), ranks=2)


def assert_sparse(output):
    statuses = [path.stat() for path in output.segments()]
    assert sum(s.st_blocks for s in statuses) * 512 < sum(s.st_size for s in statuses) / 8


def test_the_unused_rest_of_a_slot_takes_no_disk(staged):
    assert_sparse(staged)


@pytest.mark.parametrize(
    ("ranks", "keys"),
    [
        (2, {"write": "hdf5"}),
        pytest.param(None, {"write": "pwrite"}, marks=slow),
        pytest.param(None, {"accelerator": "emulated"}, marks=slow),
        pytest.param(None, {"csd": {"partition": "drive", "strategy": "csd_only"}}, marks=slow),
    ],
    ids=["hdf5", "pwrite", "gpu", "csd"],
)
def test_files_are_the_same_however_they_are_made(prong, section, staged, ranks, keys):
    output = prong.stage(prong.job(section, VARYING, **KEYS, **keys), ranks=ranks)
    assert_sparse(output)
    assert output.digests() == staged.digests()


@slow
def test_masks_of_one_size_are_the_same_under_every_method(prong, section):
    jobs = [prong.job(section, FIXED, **KEYS, write=write) for write in WRITE_METHODS]
    first, *others = (prong.stage(job, ranks=n + 1).digests() for n, job in enumerate(jobs))
    assert others == [first, first]


@slow
def test_recycled_files_hold_the_same_samples(prong, section, staged, in_memory):
    stream = Stream(prong, section, 2, recipe=VARYING, out=in_memory, write="mmap")
    for number, path in enumerate(staged.segments()):
        found = captioned.stored_samples(stream.wait_for(number))
        np.testing.assert_equal(found, captioned.stored_samples(path))
        stream.move(number + 1)
    stream.finish()
    assert stream.job.output.report["write"]["recycled_segments"] > 0


@slow
@pytest.mark.parametrize("write", WRITE_METHODS)
def test_a_full_disk_is_an_error_and_slots_need_only_their_used_room(
    prong, section, staged, small_disk, write
):
    job = prong.job(section, VARYING, out=small_disk / "out", **KEYS, write=write)
    prong.fail("run", job, mpi_may_speak=True, match="segment-.*No space left on device")
    subprocess.check_call(["mount", "-o", "remount,size=16m", small_disk])
    assert prong.stage(job).digests() == staged.digests()
    assert sum(path.stat().st_size for path in staged.segments()) > 100 << 20


@slow
@pytest.mark.parametrize(
    ("change", "key"), [("targets=[boxes]", "targets"), ("crowds=keep", "crowds")]
)
def test_other_targets_are_refused(prong, section, staged, change, key):
    job = prong.job(section, VARYING, out=staged, **KEYS)
    prong.fail("run", job, "--set", f"dataset.{change}", match=f"different dataset.{key};")


@slow
def test_a_copied_segment_keeps_its_targets_and_its_holes(prong, section, staged, tmp_path):
    drive = OddDrive(prong, compile_library("odd_drive", tmp_path))
    csd = drive.section(fault="stops_at_write", count=7) | {"timeout": 1}
    output = prong.stage(prong.job(section, VARYING, **KEYS, csd=csd))
    drive.resume()
    assert output.report["write"]["replaced_segments"] > 0
    assert_sparse(output)
    assert output.digests() == staged.digests()

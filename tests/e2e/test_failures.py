"""A job that cannot go on gives one message and a failing exit on every rank, with no hang."""

import os
import shutil
import subprocess

import images
import pytest
from harness import Rank

RANKS = [None, 3]
LARGE_SAMPLES = [{"center_crop": {"size": 224}}]


@pytest.mark.parametrize("ranks", RANKS)
@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("batchsize=4", "unknown key 'batchsize'; did you mean 'batch_size'"),
        ("recipe=[centre_crop: {size: 8}]", "unknown op 'centre_crop'; did you mean 'center_crop'"),
        ("epochs=many", "must be a whole number .*not 'many'"),
        ("recipe=[resize: {size: 8}]", "no fixed output size"),
        ("dataset.path=nowhere", "dataset.path: .*nowhere: No such file"),
        ("dataset.path=empty", "dataset.path: empty has no images"),
        ("output.path=flat/1.jpg/out", "output.path: .*flat/1.jpg/out.*: Not a directory"),
        ("dataset.cache=flat/1.jpg", "dataset.cache: .*flat/1.jpg.*: Not a directory"),
        ("recipe=[random_crop: {size: 57}]", r"\.jpg: .*57 x 57 pixels does not fit"),
    ],
)
def test_job_that_cannot_run(prong, small, ranks, assignment, message):
    (prong.folder / "empty").mkdir()
    images.write_files(prong.folder, {"flat/1.jpg": images.encode(images.picture((8, 8)))})
    job = prong.job(small)
    prong.fail("run", job, "--set", assignment, ranks=ranks, match=message)
    assert not job.output.segments()


@pytest.mark.parametrize("ranks", RANKS)
def test_missing_job_file(prong, ranks):
    prong.fail("run", "job.yaml", ranks=ranks, match="cannot open job.yaml: No such file")


def two_folders(prong):
    """Ranks that find different folders under one relative path, as on node-local disks."""
    ranks = [Rank(cwd=prong.folder / name) for name in ("node0", "node1")]
    for rank in ranks:
        (rank.cwd / "local").mkdir(parents=True)
    return ranks


def test_output_that_ranks_do_not_share(prong, small):
    message = "output.path: rank 1: local is not the folder that rank 0 sees"
    prong.fail("run", prong.job(small, out="local"), ranks=two_folders(prong), match=message)


def test_pack_folder_that_ranks_do_not_share(prong, small):
    message = "rank 1: local is not the folder that rank 0 sees"
    prong.fail("pack", small, "local", ranks=two_folders(prong), match=message)


def test_dataset_that_one_rank_cannot_see(prong, large):
    """Its files are not bad images, so none may be replaced."""
    ranks = two_folders(prong)
    (ranks[0].cwd / "data").symlink_to(large)
    prong.fail("run", prong.job("data"), ranks=ranks, match="rank 1: .*data.*No such file")


@pytest.mark.parametrize(
    ("rank", "message"),
    [
        (Rank(args=("--set", "seed=1")), "rank 1: its seed differs from rank 0's"),
        (Rank(args=("--set", "seed=x")), "rank 1: .*whole number"),
        (Rank(args=("--set", "dataset.cache=c")), "rank 1: its dataset.cache differs"),
        (Rank(env={"PRONG_SIMD": "mmx"}), "rank 1: PRONG_SIMD is 'mmx'"),
    ],
)
def test_fault_of_one_rank(prong, small, rank, message):
    prong.fail("run", prong.job(small), ranks=[Rank(), rank], match=message)


@pytest.mark.parametrize("ranks", RANKS)
def test_folder_without_write_permission(prong, small, ranks):
    wrapper = ()
    if os.geteuid() == 0:
        wrapper = ("setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override")
        if not shutil.which("setpriv") or subprocess.call([*wrapper, "true"]) != 0:
            pytest.skip("root cannot give up its right to write anywhere")
    (prong.folder / "out").mkdir(mode=0o555)
    job = prong.job(small, out="out")
    prong.fail("run", job, ranks=ranks, wrapper=wrapper, match="output.path: .*Permission denied")


@pytest.fixture
def small_disk(tmp_path):
    """Two megabytes."""
    disk = tmp_path / "disk"
    disk.mkdir()
    if subprocess.call(["mount", "-t", "tmpfs", "-o", "size=2m", "tmpfs", disk]) != 0:
        pytest.skip("mounting a tmpfs is not allowed")
    yield disk
    subprocess.check_call(["umount", "--lazy", disk])


@pytest.mark.parametrize("ranks", RANKS)
def test_full_disk_then_room(prong, small, small_disk, ranks):
    keys = {"batch_size": 2, "segment_samples": 4}
    job = prong.job(small, LARGE_SAMPLES, out=small_disk / "out", **keys)
    prong.fail(
        "run", job, ranks=ranks, mpi_may_speak=True, match="segment-.*No space left on device"
    )
    subprocess.check_call(["mount", "-o", "remount,size=16m", small_disk])
    expected = prong.stage(prong.job(small, LARGE_SAMPLES, **keys)).digests()
    assert prong.stage(job).digests() == expected
    assert not list(small_disk.rglob("*.partial"))


@pytest.mark.parametrize("ranks", RANKS)
def test_full_disk_while_packing(prong, large, small_disk, ranks):
    pack = small_disk / "pack"
    prong.fail("pack", large, pack, ranks=ranks, match="part-.*No space left on device")
    prong.fail("run", prong.job(pack), match="is unfinished")


@pytest.mark.parametrize("ranks", RANKS)
def test_file_size_limit(prong, small, ranks):
    """The limit leaves room for Open MPI's own shared memory."""
    job = prong.job(small, LARGE_SAMPLES, dtype="float32")
    wrapper = ("prlimit", f"--fsize={16 << 20}")
    prong.fail(
        "run",
        job,
        ranks=ranks,
        wrapper=wrapper,
        mpi_may_speak=True,
        match="segment-.*File too large",
    )
    assert not job.output.segments()

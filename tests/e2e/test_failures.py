"""A job that cannot go on gives one message and a failing exit on every rank, with no hang."""

import os
import re
import shutil
import subprocess

import images
import pytest
from harness import WRITE_METHODS, Rank

RANKS = [None, 3]
LARGE_SAMPLES = [{"center_crop": {"size": 224}}]


@pytest.mark.parametrize("ranks", RANKS)
@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("batchsize=4", "unknown key 'batchsize'; did you mean 'batch_size'"),
        ("recipe=[centre_crop: {size: 8}]", "unknown op 'centre_crop'; did you mean 'center_crop'"),
        ("epochs=many", "must be a whole number .*not 'many'"),
        ("recipe=[views: [recipe: [resize: {size: 8}]]]", "no fixed output size"),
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


@pytest.mark.parametrize("write", WRITE_METHODS)
@pytest.mark.parametrize("ranks", RANKS)
def test_full_disk_then_room(prong, small, small_disk, ranks, write):
    keys = {"batch_size": 2, "segment_samples": 4, "write": write}
    job = prong.job(small, LARGE_SAMPLES, out=small_disk / "out", **keys)
    prong.fail(
        "run", job, ranks=ranks, mpi_may_speak=True, match="segment-.*No space left on device"
    )
    subprocess.check_call(["mount", "-o", "remount,size=16m", small_disk])
    expected = prong.stage(prong.job(small, LARGE_SAMPLES, **keys)).digests()
    assert prong.stage(job).digests() == expected
    assert not list(small_disk.rglob("*.partial"))


@pytest.mark.parametrize(
    ("keys", "system"),
    [
        ({"window": 8}, {}),
        ({}, {"populate": "missing"}),
        ({"accelerator": "emulated"}, {}),
        ({"csd": {"partition": "drive", "strategy": "csd_only"}}, {}),
    ],
    ids=["window", "old kernel", "gpu", "csd"],
)
def test_full_disk_under_a_mapping_is_no_bus_error(
    prong, small, small_disk, odd_system, keys, system
):
    job = prong.job(
        small, LARGE_SAMPLES, out=small_disk / "out", segment_samples=8, write="mmap", **keys
    )
    prong.fail(
        "run",
        job,
        env=odd_system(**system),
        mpi_may_speak=True,
        match="segment-.*No space left on device",
    )
    assert not list(small_disk.rglob("*.partial"))


@pytest.fixture
def small_ext4(tmp_path):
    image, disk = tmp_path / "image", tmp_path / "disk"
    disk.mkdir()
    mkfs = shutil.which("mkfs.ext4", path=f"{os.environ['PATH']}:/usr/sbin")
    if (
        not mkfs
        or subprocess.call([mkfs, "-q", "-b", "4096", image, "48M"])
        or subprocess.call(["mount", "-o", "loop", image, disk])
    ):
        pytest.skip("mounting an ext4 image is not allowed")
    yield disk
    subprocess.check_call(["umount", "--lazy", disk])


@pytest.mark.parametrize("write", WRITE_METHODS)
def test_full_ext4_disk(prong, large, small_ext4, write):
    """A store there may need more room than its own page."""
    job = prong.job(large, LARGE_SAMPLES, out=small_ext4 / "out", batch_size=256, write=write)
    prong.fail("run", job, mpi_may_speak=True, match="segment-.*No space left on device")
    assert not list(small_ext4.rglob("*.partial"))


@pytest.mark.parametrize("ranks", RANKS)
def test_full_disk_while_packing(prong, large, small_disk, ranks):
    pack = small_disk / "pack"
    prong.fail("pack", large, pack, ranks=ranks, match="part-.*No space left on device")
    prong.fail("run", prong.job(pack), match="is unfinished")


@pytest.mark.parametrize("ranks", RANKS)
@pytest.mark.parametrize("write", ["mmap", "hdf5"])
def test_file_size_limit(prong, small, ranks, write):
    """The limit leaves room for Open MPI's own shared memory."""
    job = prong.job(small, LARGE_SAMPLES, dtype="float32", write=write)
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


@pytest.mark.parametrize(
    ("leak", "spare"),
    [("epoch-00001", 1), (".h5.partial", 0)],
    ids=["too few for MPI-IO", "none, inside MPI-IO"],
)
def test_one_rank_out_of_file_descriptors(prong, small, odd_system, leak, spare):
    ranks = [Rank(), Rank(env=odd_system(leak=leak, spare=spare))]
    job = prong.job(small, epochs=3, write="hdf5", hang_timeout=20)
    result = prong.attempt("run", job, ranks=ranks, wrapper=("prlimit", "--nofile=256"))
    assert result.status == 1
    assert re.search("error: rank 1.*limit of 256 open files; raise ulimit -n", result.stderr)
    assert prong.stage(job).digests() == prong.stage(prong.job(small, epochs=3)).digests()


def test_a_low_soft_limit_on_open_files_is_raised(prong, small):
    job = prong.job(small, epochs=2, segment_samples=8, write="hdf5", hang_timeout=20)
    prong.stage(job, ranks=2, wrapper=("prlimit", "--nofile=20:1024"))

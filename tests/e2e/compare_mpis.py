"""A build with another MPI and HDF5 stages what PRONG does. scripts/other-mpis runs this file.

PRONG_OTHER          that build's program
PRONG_OTHER_MPIEXEC  its launcher
"""

import os

import h5py
import numpy as np
import pytest
from harness import NORMALIZE, SMALL_RECIPE, Prong
from test_slurm import cluster, finish_soon, running_cluster, submit_endless  # noqa: F401

KEYS = {"epochs": 2, "segment_samples": 16}


@pytest.fixture
def other(tmp_path):
    runner = Prong(os.environ["PRONG_OTHER"], tmp_path)
    yield runner
    runner.kill_all()


def launched(ranks):
    env = {"PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe"}
    launcher = (os.environ["PRONG_OTHER_MPIEXEC"], "--bind-to", "none", "-n", ranks)
    return {"wrapper": launcher, "env": env}


def assert_same(output, expected):
    """HDF5's own structures may differ between its releases. All that it holds must not."""
    names = [[path.relative_to(o.path) for path in o.segments()] for o in (output, expected)]
    assert names[0] == names[1] != []
    for name in names[0]:
        with h5py.File(output.path / name) as one, h5py.File(expected.path / name) as two:
            assert list(one) == list(two)
            np.testing.assert_equal(dict(one.attrs), dict(two.attrs))
            for key in one:
                assert one[key].dtype == two[key].dtype
                assert one[key][:].tobytes() == two[key][:].tobytes()
                np.testing.assert_equal(dict(one[key].attrs), dict(two[key].attrs))


def test_doctor(other, small):
    report = other.succeed("doctor", other.job(small), **launched(2)).stdout
    assert "ranks: 2" in report
    print(report)


def test_alone(prong, other, small):
    assert_same(other.stage(prong.job(small, **KEYS)), prong.stage(prong.job(small, **KEYS)))


@pytest.mark.parametrize("dtype", ["uint8", "float16"])
def test_three_ranks(prong, other, zoo, dtype):
    jobs = [prong.job(zoo, [*SMALL_RECIPE, NORMALIZE], dtype=dtype, **KEYS) for _ in range(2)]
    output = other.stage(jobs[0], **launched(3))
    assert len(output.report["samples_by_rank"]) == 3
    assert_same(output, prong.stage(jobs[1]))
    prong.succeed("verify", output)
    other.succeed("verify", jobs[1].output, **launched(2))


def test_a_pack_and_a_csd(prong, other, zoo):
    pack = other.pack(zoo, **launched(2))
    job = prong.job(pack, csd={"partition": f"{prong.folder}/csd{{rank}}"}, **KEYS)
    assert_same(other.stage(job, **launched(2)), prong.stage(prong.job(zoo, **KEYS)))


def test_a_requeue_on_two_slurm_nodes(cluster, prong, other, small):  # noqa: F811
    mpirun = prong.folder / "mpirun"
    mpirun.write_text('#!/bin/sh\nexec "$PRONG_OTHER_MPIEXEC" "$@"\n')
    mpirun.chmod(0o755)
    env = {"PATH": f"{prong.folder}:{other.binary.parent}:{os.environ['PATH']}"}
    job, batch = submit_endless(cluster, other, small, launcher="mpirun", env=env)
    cluster.admit_jobs(False)
    batch.signal()
    batch.wait_for_requeue()
    assert "SIGUSR1" in batch.log
    epochs = finish_soon(cluster, job, batch)
    assert_same(job.output, prong.stage(prong.job(small, epochs=epochs, segment_samples=16)))

"""What the file systems of a cluster need, with odd_system.c standing in for them."""

import fcntl
import shutil
import signal

import h5py
import pytest

LUSTRE, GPFS, NFS = "0bd00bd0", "47504653", "6969"
MIB = 2**20
REFUSAL = r"another prong run is writing to \S+ \(process \d+ on node1\)"


def waiting_runtime(prong, small, env):
    job = prong.job(small, epochs=4, window=2)
    process = prong.start("run", job, env=env)
    process.wait_for(lambda: len(job.output.segments()) == 2, "a full window")
    return job, process


@pytest.mark.parametrize(
    ("flock", "host"), [("missing", "node1"), ("missing", "node2"), ("local", "node2")]
)
def test_live_output_is_refused_without_a_shared_flock(prong, small, odd_system, flock, host):
    job, first = waiting_runtime(prong, small, odd_system(flock=flock, host="node1"))
    prong.fail("run", job, env=odd_system(flock=flock, host=host), match=REFUSAL)
    prong.succeed("release", job.output, "train")
    assert first.wait().status == 0


@pytest.mark.parametrize("host", ["node1", "node2"])
def test_dead_runtimes_claim_does_not_block(prong, small, odd_system, host):
    job, first = waiting_runtime(prong, small, odd_system(flock="missing", host="node1"))
    first.kill()
    env = odd_system(flock="missing", host=host)
    result = prong.succeed("run", job, "--set", "output.window=null", env=env)
    assert ("was last claimed on node1" in result.stderr) == (host == "node2")
    assert len(job.output.segments()) == 4


def test_a_dead_nodes_flock_does_not_block_and_a_live_ones_does(prong, small, odd_system):
    job, first = waiting_runtime(prong, small, odd_system(host="node1"))
    prong.fail("run", job, env=odd_system(host="node2"), match=REFUSAL)
    first.kill()
    with (job.output.path / ".prong-lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        for epochs in (4, 5):
            prong.stage(job, "--set", "output.window=null", "--set", f"epochs={epochs}")
            assert len(job.output.segments()) == epochs


def test_a_flock_without_a_claim_is_of_a_run_that_starts(prong, small):
    job = prong.job(small)
    with (prong.stage(job).path / ".prong-lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        prong.fail("run", job, match="another prong run is writing")


def test_runtime_that_wakes_after_its_lease_touches_nothing(prong, small, odd_system):
    job, first = waiting_runtime(prong, small, odd_system(flock="local", host="node1"))
    first.send(signal.SIGSTOP)
    second = prong.start(
        "run", job, "--set", "output.window=3", env=odd_system(flock="local", host="node2")
    )
    second.wait_for(lambda: len(job.output.segments()) == 3, "the second run's segment")
    first.send(signal.SIGCONT)
    result = first.wait()
    assert result.status == 1 and "has lost its claim" in result.stderr
    prong.succeed("release", job.output, "train")
    assert second.wait().status == 0, second.stderr


def test_removed_output_ends_its_runtime(prong, small):
    job, process = waiting_runtime(prong, small, {})
    shutil.move(job.output, prong.folder / "gone")
    assert "the folder was removed" in process.wait().stderr


@pytest.mark.parametrize(
    ("kind", "keys", "count", "stripe"),
    [
        (LUSTRE, {}, 2, 4 * MIB),
        (LUSTRE, {"stripe_count": 12, "stripe_mib": 1}, 12, MIB),
        (GPFS, {}, None, 2 * MIB),
        (NFS, {}, None, None),
    ],
)
def test_striping_and_alignment(prong, small, odd_system, kind, keys, count, stripe):
    hints = prong.folder / "hints"
    output = prong.stage(prong.job(small, **keys), ranks=2, env=odd_system(type=kind, hints=hints))
    expected = {f"{name}={count}" for name in ("striping_factor", "stripe_width") if count}
    expected |= {f"{name}={stripe}" for name in ("striping_unit", "stripe_size") if stripe}
    assert set(hints.read_text().split()) == expected
    with h5py.File(output.segments()[0]) as file:
        offset = file["images"].id.get_offset()
    assert offset == stripe if stripe else offset % 4096 == 0 and offset < MIB
    assert (output.epoch().images == prong.stage(prong.job(small)).epoch().images).all()
    prong.succeed("verify", output)


@pytest.mark.parametrize(("ranks", "mib"), [(None, 1024), (6, 6 * 256)])
def test_segments_grow_with_the_ranks(prong, small, ranks, mib):
    shard_bytes = 8 * 3 * 24 * 24
    manifest = prong.stage(prong.job(small, threads=1), ranks=ranks).manifest
    assert manifest["segment_samples"] == mib * MIB // shard_bytes * 8

"""SIGUSR1 or SIGTERM, to any rank at any phase, ends all ranks with status 75 and loses nothing."""

import json
import signal

import images
import pytest

STOPPED = 75
SLOW = {"PRONG_TEST_SLOWDOWN": "10"}


@pytest.fixture(scope="module")
def many(module_prong, small):
    return images.repeat_files(module_prong.folder / "many", sorted(small.glob("*/*")), 2000)


def long_job(prong, many, **keys):
    recipe = [{"random_crop": {"size": 24}}]
    return prong.job(many, recipe, segment_samples=100, batch_size=10, threads=1, **keys)


def state_of(job):
    path = job.output.path / "runtime.json"
    return path.exists() and json.loads(path.read_bytes())["state"]


def assert_stopped(process, ranks, message):
    result = process.wait(30)
    assert process.statuses() == [STOPPED] * ranks, result.stderr
    assert result.stderr.count("prong: stopped by") == 1, result.stderr
    assert message in result.stderr
    assert "error" not in result.stderr and "warning" not in result.stderr, result.stderr


@pytest.mark.parametrize(
    ("ranks", "signalled", "number"),
    [(2, [0], signal.SIGTERM), (3, [2], signal.SIGUSR1), (2, [0, 1], signal.SIGTERM)],
)
def test_while_staging(prong, many, ranks, signalled, number):
    job = long_job(prong, many, epochs=1000)
    process = prong.start_recorded("run", job, ranks=ranks, env=SLOW)
    process.wait_for(job.output.segments, "the first segment")
    for rank in signalled:
        process.signal_rank(rank, number)
    assert_stopped(process, ranks, number.name)
    assert state_of(job) == "stopped"
    assert "stopped by" in prong.succeed("status", job.output).stdout
    assert not list(job.output.path.rglob("*.partial"))
    kept = job.output.digests()
    assert job.output.report["samples"] >= 100 * len(kept)

    prong.stage(job, "--set", "epochs=1")
    assert kept.items() <= job.output.digests().items()
    assert len(job.output.segments(0)) == 20


@pytest.mark.parametrize("ranks", [None, 2])
def test_signal_to_the_command_itself(prong, many, ranks):
    """mpirun passes USR1 on, and gives the ranks' status back."""
    job = long_job(prong, many, epochs=1000)
    process = prong.start("run", job, ranks=ranks, env=SLOW)
    process.wait_for(job.output.segments, "the first segment")
    process.signal(signal.SIGUSR1)
    assert process.wait().status == STOPPED


@pytest.mark.parametrize("window", [2, 100], ids=["within a pass", "after the last pass"])
def test_while_waiting_for_trainers(prong, small, window):
    job = prong.job(small, epochs=4, window=window)
    process = prong.start_recorded("run", job, ranks=2)
    process.wait_for(lambda: state_of(job) == "waiting", "a full window")
    process.signal_rank(1, signal.SIGTERM)
    assert_stopped(process, 2, "SIGTERM to rank 1")
    assert len(job.output.segments()) == min(window, 4)


@pytest.mark.parametrize(
    ("command", "call", "keys"),
    [
        ("run", "readdir", {}),
        ("run", "open", {"cache": "cache"}),
        ("run", "open", {"csd": {"partition": "drive{rank}"}}),
        ("pack", "readdir", {}),
        ("pack", "open", {}),
    ],
    ids=["scan", "cache", "partition", "scan to pack", "pack"],
)
def test_before_staging(prong, many, odd_system, command, call, keys):
    """Left alone, each of these phases would outlast the test's patience."""
    job = long_job(prong, many, **keys)
    words = ("run", job) if command == "run" else ("pack", many, "pack", "--threads", 1)
    mark = prong.folder / "slow"
    slow = odd_system(call=call, path=many, seconds=0.05, mark=mark)
    process = prong.start_recorded(*words, ranks=2, env=slow)
    process.wait_for(mark.exists, "the slow phase")
    if call == "open":
        process.wait_for(lambda: list(prong.folder.rglob("part-*")), "the packing")
    process.signal_rank(1, signal.SIGTERM)
    assert_stopped(process, 2, "SIGTERM to rank 1")
    assert not job.output.segments()
    if call == "open":
        prong.succeed(*words)

"""A CSD that fails costs a warning, and no agent outlives its rank."""

import os
import re
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from harness import ROOT, wait_until

KEYS = {"batch_size": 8, "segment_samples": 16, "epochs": 3, "threads": 1}
SPOOL = {"output_on_drive": "none"}
ENDLESS = {"epochs": 99999, "threads": 1}


@pytest.fixture(scope="module")
def plain(module_prong, small):
    return module_prong.stage(module_prong.job(small, **KEYS))


@pytest.fixture
def drive(tmp_path):
    (tmp_path / "drive").mkdir()
    return tmp_path / "drive"


def agent_of(prong):
    return str(prong.binary.with_name("prong-csd"))


def faulty(prong, drive, fault):
    script = ROOT / "tests/csd/faulty_drive.py"
    return shlex.join([sys.executable, "-S", str(script), fault, str(drive), agent_of(prong)])


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def assert_dropped(result, job, reason):
    warnings = [line for line in result.stderr.splitlines() if "warning" in line]
    assert len(warnings) == 1, result.stderr
    assert re.search(f"rank 0 goes on without its .*CSD: .*{reason}", warnings[0]), warnings[0]
    assert re.search(reason, job.output.report["ranks"][0]["csd"]["dropped"])


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("dies", "ended with status 3"),
        ("hangs", r"made nothing for 4 s.*csd\.timeout"),
        ("bad_pixel", "does not match its checksum"),
        ("bad_label", "does not match its checksum"),
        ("loses_file", "cannot open .*shard-0"),
        ("mount_hangs", "has hung for 4 s"),
        ("garbles", "garbled"),
        ("repeats", "not asked for"),
        ("bad_summary", "metadata of a piece does not match its checksum"),
        ("closes_early", "closed a shard that it was not asked to"),
    ],
)
def test_a_faulty_drive_is_dropped_and_its_shards_are_redone(
    prong, small, plain, drive, fault, reason
):
    """Under csd_only the run cannot end before the fault has come and been noticed."""
    csd = {"partition": drive, "launch": faulty(prong, drive, fault), "strategy": "csd_only"}
    csd |= {"threads": 1, "timeout": 4 if "hangs" in fault else 60}
    csd |= {} if fault in ("bad_summary", "closes_early") else SPOOL
    job = prong.job(small, **KEYS, csd=csd)
    result = prong.succeed("run", job)
    assert_dropped(result, job, reason)
    assert job.output.digests() == plain.digests()
    pids = (drive / "pids").read_text().split()
    wait_until(lambda: not any(map(is_alive, pids)), "the agent to end")


@pytest.mark.parametrize("fault", ["dies", "hangs", "bad_pixel"])
@pytest.mark.parametrize("strategy", ["meet", "mte", "wrr"])
def test_no_strategy_waits_for_a_faulty_drive(prong, small, plain, drive, strategy, fault):
    """The timeout is beyond the test's own, so the host must take over without it."""
    csd = {"partition": drive, "launch": faulty(prong, drive, fault), "strategy": strategy}
    csd |= SPOOL if fault == "bad_pixel" else {}
    job = prong.job(small, **KEYS, csd={**csd, "threads": 1, "timeout": 3600})
    prong.stage(job, env={"PRONG_TEST_SLOWDOWN": "10"})
    for epoch in range(KEYS["epochs"]):
        got = job.output.epoch(epoch)
        assert np.array_equal(got.images[np.argsort(got.positions)], plain.epoch(epoch).images)
    prong.succeed("verify", job.output)


@pytest.mark.parametrize(
    ("launch", "reason"),
    [
        ("no-such-agent", r"csd\.launch: cannot start no-such-agent"),
        ("false", "ended with status 1"),
        ("echo Welcome to the drive", "said 'Welcome to the drive'"),
        ("echo prong-csd 0.0.1 protocol 0", "protocol 0' and not .*of this release"),
        ("sleep 1000", r"not ready within 0\.5 s"),
        ("prlimit --fsize=10000 AGENT", "cannot write .*: File too large"),
    ],
)
def test_an_agent_that_cannot_work(prong, small, plain, drive, launch, reason):
    csd = {"partition": drive, "launch": launch.replace("AGENT", shlex.quote(agent_of(prong)))}
    csd |= {"strategy": "csd_only", "threads": 1, "timeout": 0.5 if "sleep" in launch else 60}
    job = prong.job(small, **KEYS, csd=csd)
    assert_dropped(prong.succeed("run", job), job, reason)
    assert job.output.digests() == plain.digests()
    assert not list(drive.glob("spool-*"))


@pytest.mark.parametrize("strategy", ["meet", "mte", "wrr"])
def test_the_host_does_not_wait_for_what_a_slow_link_has_yet_to_carry(
    prong, small, drive, tmp_path, strategy
):
    """The agent far outruns the host and the link, so it spools most shards."""
    library = tmp_path / "slow_link.so"
    source = ROOT / "tests/csd/slow_link.c"
    subprocess.run(["cc", "-D_GNU_SOURCE", "-shared", "-fPIC", source, "-o", library], check=True)
    keys = {"epochs": 12, "threads": 1}
    job = prong.job(small, **keys, csd={"partition": drive, "strategy": strategy} | SPOOL)
    report = prong.stage(job, env={"LD_PRELOAD": str(library), "PRONG_TEST_SLOWDOWN": "10"}).report
    assert 0 < report["samples_by_device"]["csd"] < report["samples"] / 3
    assert report["ranks"][0]["csd"]["dropped"] is None
    prong.succeed("verify", job.output)


def test_a_drive_that_is_not_mounted(prong, small, plain, tmp_path):
    job = prong.job(small, **KEYS, csd={"partition": tmp_path / "no", "launch": agent_of(prong)})
    assert_dropped(prong.succeed("run", job), job, r"csd\.partition: there is no .*mount")
    assert job.output.digests() == plain.digests()
    assert not (tmp_path / "no").exists()


@pytest.mark.parametrize(("size", "where"), [("16k", r"csd\.partition"), ("1m", "shard-0")])
def test_a_full_partition(prong, small, drive, size, where):
    """A private tmpfs that is too small for the pack, or for the spool."""
    mount = f'mount -t tmpfs -o size={size} tmpfs "$0" && exec "$@"'
    wrapper = ("unshare", "--map-root-user", "--mount", "sh", "-c", mount, drive)
    if subprocess.run([*wrapper, "true"], capture_output=True, check=False).returncode:
        pytest.skip("this user cannot mount a tmpfs")
    recipe = [{"random_resized_crop": {"size": 256}}]
    job = prong.job(small, recipe, csd={"partition": drive, "strategy": "csd_only"} | SPOOL)
    assert_dropped(prong.succeed("run", job, wrapper=wrapper), job, f"{where}.*No space left")
    assert job.output.digests() == prong.stage(prong.job(small, recipe)).digests()


def test_no_agent_starts_while_another_rank_fills_its_partition(prong, small, tmp_path, odd_system):
    """It would hear nothing meanwhile, and end."""
    for name in ("d0", "d1"):
        (tmp_path / name).mkdir()
    launch = shlex.join(["sh", "-c", 'touch started; exec "$0"', agent_of(prong)])
    job = prong.job(small, csd={"partition": "d{rank}", "launch": launch, "timeout": 600})
    slow = odd_system(call="fsync", path="d1/pack-", seconds=0.7)
    run = prong.start("run", job, ranks=2, env=slow)
    run.wait_for(lambda: "packed 45 images" in run.stderr, "the first pack")
    time.sleep(0.5)
    assert not (tmp_path / "started").exists()
    assert run.wait().status == 0 and (tmp_path / "started").exists()
    assert job.output.report["devices"]["csd"]["dropped"] == 0


def start_endless(prong, small, drive, **csd):
    job = prong.job(small, **ENDLESS, csd={"partition": drive, "slowdown": 50, **csd})
    run = prong.start("run", job)
    run.wait_for((job.output.path / "epoch-00000").exists, "the first segment")
    rank, agent = run.family()
    return run, rank, agent


@pytest.mark.parametrize("agent_is_stopped", [False, True])
def test_the_agent_ends_with_a_killed_rank(prong, small, drive, agent_is_stopped):
    _, rank, agent = start_endless(prong, small, drive, timeout=3600)
    if agent_is_stopped:
        os.kill(agent, signal.SIGSTOP)
    os.kill(rank, signal.SIGKILL)
    wait_until(lambda: not is_alive(agent), "the agent to end")
    assert not list(drive.glob("spool-*"))


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGUSR1])
def test_a_stop_that_reaches_the_agent_first_drops_no_drive(prong, small, drive, number):
    """Slurm signals every process. Under csd_only each further epoch shows that the agent lives."""
    run, rank, agent = start_endless(prong, small, drive, slowdown=1, strategy="csd_only")
    os.kill(agent, number)
    later = len(list(prong.folder.glob("out-*/epoch-*"))) + 40
    run.wait_for(lambda: list(prong.folder.glob(f"out-*/epoch-{later:05}")), "more epochs")
    assert is_alive(agent)
    os.kill(rank, number)
    assert run.wait().status == 75 and "goes on without" not in run.stderr
    wait_until(lambda: not is_alive(agent), "the agent to end")
    assert not list(drive.glob("spool-*"))


def test_the_agent_ends_when_its_rank_falls_silent(prong, small, drive):
    """As when the link is cut. The rank, once it is back, goes on alone."""
    run, rank, agent = start_endless(prong, small, drive, timeout=2, slowdown=1)
    os.kill(rank, signal.SIGSTOP)
    wait_until(lambda: not is_alive(agent), "the agent to end")
    os.kill(rank, signal.SIGCONT)
    run.wait_for(lambda: "goes on without its emulated CSD" in run.stderr, "the warning")


def test_a_later_job_removes_only_the_spools_of_dead_ones(prong, small, drive):
    run, rank, agent = start_endless(prong, small, drive, timeout=3600)
    run.send(signal.SIGSTOP)
    spools = list(drive.glob("spool-*"))
    prong.stage(prong.job(small, csd={"partition": drive}))
    assert list(drive.glob("spool-*")) == spools != []
    os.kill(agent, signal.SIGKILL)
    os.kill(rank, signal.SIGKILL)
    run.wait()
    assert list(drive.glob("spool-*")) == spools
    prong.stage(prong.job(small, csd={"partition": drive}))
    assert not list(drive.glob("spool-*"))


def test_the_agent_refuses_another_protocol(prong):
    result = subprocess.run([agent_of(prong)], input=b"hello\n", capture_output=True, check=False)
    assert result.returncode == 1
    assert re.match(rb"prong-csd \S+ protocol 4\n.*said 'hello'", result.stdout, re.DOTALL)


@pytest.mark.parametrize(("fault", "keys"), [("bad_pixel", SPOOL), ("bad_summary", {})])
def test_a_drop_under_sanitizers(sanitized_prong, small, plain, drive, fault, keys):
    launch = faulty(sanitized_prong, drive, fault)
    csd = {"partition": drive, "launch": launch, "strategy": "csd_only", "threads": 1}
    job = sanitized_prong.job(small, **KEYS, csd=csd | keys)
    assert_dropped(sanitized_prong.succeed("run", job), job, "checksum")
    assert job.output.digests() == plain.digests()

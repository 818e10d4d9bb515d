"""Many hosts and many ranks give the bytes of one rank."""

import os
import shutil
import signal
import subprocess

import images
import pytest
from harness import UNBOUND

HOSTS = 4
# These addresses exist only within the test's own namespaces, which have no way out.
SUBNET = "198.18.0"
KEYS = {"epochs": 2, "batch_size": 4, "segment_samples": 256, "threads": 1}

# Stands in for ssh. A host has its own network, name and scratch folder.
ENTER_HOST = """#!/bin/sh
host=host${1##*.}
shift
export TMPDIR="$(dirname "$0")/$host"
mkdir -p "$TMPDIR"
exec ip netns exec "PREFIX-$host" unshare --uts sh -c "hostname $host; $*"
"""


@pytest.fixture(scope="module")
def dataset(module_prong, small):
    return images.repeat_files(module_prong.folder / "data", sorted(small.glob("*/*")), 600)


@pytest.fixture(scope="module")
def alone(module_prong, dataset):
    return module_prong.stage(module_prong.job(dataset, **KEYS)).digests()


def ip(namespace, command):
    subprocess.run(["ip", "-n", namespace, *command.split()], check=True)


@pytest.fixture
def network(tmp_path):
    """The options that run a command on four hosts, from a fifth namespace with their bridge."""
    prefix = f"prong-{os.getpid()}"
    switch, *hosts = names = [f"{prefix}-switch", *(f"{prefix}-host{n + 1}" for n in range(HOSTS))]
    if not shutil.which("ip") or subprocess.call(["ip", "netns", "add", switch]) != 0:
        pytest.skip("making a network namespace is not allowed")
    try:
        ip(switch, "link add name hub type bridge")
        ip(switch, f"address add {SUBNET}.254/24 dev hub")
        ip(switch, "link set dev hub up")
        ip(switch, "link set dev lo up")
        for number, host in enumerate(hosts, 1):
            subprocess.run(["ip", "netns", "add", host], check=True)
            ip(switch, f"link add name port{number} type veth peer name eth0 netns {host}")
            ip(switch, f"link set dev port{number} master hub up")
            ip(host, f"address add {SUBNET}.{number}/24 dev eth0")
            ip(host, "link set dev eth0 up")
            ip(host, "link set dev lo up")
        agent = tmp_path / "enter-host"
        agent.write_text(ENTER_HOST.replace("PREFIX", prefix))
        agent.chmod(0o755)
        launch = ("--mca", "plm_rsh_agent", agent, "--mca", "plm_rsh_no_tree_spawn", "1")
        addresses = ",".join(f"{SUBNET}.{n + 1}" for n in range(HOSTS))
        tcp = ("--mca", "pml", "ob1", "--mca", "btl", "self,tcp")
        yield {
            "ranks": HOSTS,
            "launcher": ("ip", "netns", "exec", switch),
            "mpi": (*UNBOUND, *tcp, *launch, "--host", addresses, "--leave-session-attached"),
            "env": {f"OMPI_MCA_{part}_tcp_if_include": f"{SUBNET}.0/24" for part in ("oob", "btl")},
        }
    finally:
        for name in names:
            subprocess.call(["ip", "netns", "delete", name])


@pytest.mark.parametrize("write", ["auto", "mmap", "hdf5"])
def test_four_hosts_over_tcp(prong, dataset, alone, network, write):
    network["env"]["PRONG_TEST_SLOWDOWN"] = "30"
    output = prong.stage(prong.job(dataset, **KEYS, write=write), **network)
    assert output.report["write"]["method"] == write.replace("auto", "pwrite")
    assert output.digests() == alone
    assert [rank["host"] for rank in output.report["ranks"]] == ["host1", "host2", "host3", "host4"]
    assert all(output.report["samples_by_rank"])


@pytest.mark.parametrize(
    ("kind", "write", "message"),
    [("6969", "pwrite", "pwrite can lose data on NFS"), ("65735546", "mmap", "could overwrite")],
    ids=["nfs", "fuse"],
)
def test_a_method_that_could_lose_data_is_refused(
    prong, dataset, network, odd_system, kind, write, message
):
    wrapper = ("env", *(f"{name}={value}" for name, value in odd_system(type=kind).items()))
    result = prong.attempt("run", prong.job(dataset, write=write), wrapper=wrapper, **network)
    assert result.status == 1 and "output.write: " in result.stderr and message in result.stderr


def test_hosts_do_not_recycle(prong, small, network):
    """A lease on one host says nothing of a reader on another."""
    job = prong.job(small, window=2, write="mmap")
    assert "the window deletes its segments" in prong.attempt("doctor", job, **network).stdout


@pytest.mark.slow
def test_frozen_host_is_named_and_its_leftovers_are_removed(prong, dataset, alone, network):
    network["env"]["PRONG_TEST_SLOWDOWN"] = "30"
    job = prong.job(dataset, **KEYS, hang_timeout=3)
    process = prong.start("run", job, "--set", "epochs=1000", **network)
    process.wait_for(job.output.segments, "the first segment")
    process.signal_rank(2, signal.SIGSTOP)
    assert "error: rank 2 on host3 has shown no sign of life" in process.wait().stderr
    assert list(job.output.path.rglob("*.partial*"))
    assert prong.stage(job).digests().items() >= alone.items()
    assert not list(job.output.path.rglob("*.partial*"))


def test_32_ranks_on_few_cores(prong, dataset, alone):
    output = prong.stage(prong.job(dataset, **KEYS), ranks=32)
    assert output.digests() == alone
    assert len(output.report["samples_by_rank"]) == 32
    assert sum(samples > 0 for samples in output.report["samples_by_rank"]) > 8

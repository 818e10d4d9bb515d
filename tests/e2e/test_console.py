"""What a user sees: help, usage errors, progress and advice."""

import contextlib
import json
import os
import pty
import re
import shutil
from pathlib import Path

import pytest

SLOW = {"PRONG_TEST_SLOWDOWN": "20"}
PROGRESS = r"\d+% [1-9]\d*/2000000 samples, \d+/s, \d+:\d\d:\d\d left"


def test_help(prong):
    text = prong.succeed("--help").stdout
    assert all(f"prong {command} " in text for command in ("run", "explain", "pack", "verify"))
    text = prong.succeed("pack", "--help").stdout
    assert "prong pack SOURCE... PACK" in text
    assert "prong verify" not in text


@pytest.mark.parametrize("ranks", [None, 2])
def test_version(prong, ranks):
    assert re.fullmatch(r"prong \d+\.\d+\.\d+\n", prong.succeed("--version", ranks=ranks).stdout)


@pytest.mark.parametrize(
    ("words", "ranks", "message"),
    [
        (["rnu"], None, "unknown command 'rnu'; did you mean 'run'"),
        (["rnu"], 2, "unknown command 'rnu'"),
        (["run"], 2, "an argument is missing; usage: prong run JOB"),
        (["run", "a", "b"], None, "'b' is one argument too many"),
        (["run", "a", "--fast"], None, "unknown option --fast"),
        (["run", "a", "--set"], None, "--set needs a value"),
        (["run", "a", "--epoch", "1"], None, "run takes no --epoch"),
        (["explain", "a", "--epoch", "-1"], None, "--epoch must be a whole number"),
        (["pack", "a", "b", "--threads", "0"], None, "--threads must be a whole number"),
    ],
)
def test_usage_errors(prong, words, ranks, message):
    prong.fail(*words, ranks=ranks, status=2, match=message)


def test_explain_under_mpirun_prints_once(prong, small):
    job = prong.job(small)
    assert prong.explain(job, ranks=2) == prong.explain(job)
    assert not job.output.path.exists()


@pytest.mark.parametrize("ranks", [None, 2])
def test_bar_on_a_terminal(prong, large, ranks):
    screen, terminal = pty.openpty()
    os.set_blocking(screen, False)
    seen = bytearray()

    def bar_is_drawn():
        with contextlib.suppress(BlockingIOError):
            seen.extend(os.read(screen, 4096))
        return re.search(rf"\r\x1b\[K\[[#.]{{20}}\] +{PROGRESS}", seen.decode(errors="replace"))

    job = prong.job(large, epochs=1000)
    process = prong.start("run", job, ranks=ranks, env={**SLOW, "TERM": "xterm"}, stderr=terminal)
    try:
        process.wait_for(bar_is_drawn, "a progress bar")
    finally:
        process.kill()
        os.close(screen)
        os.close(terminal)


def test_plain_lines_in_a_log(prong, large):
    job = prong.job(large, epochs=1000)
    process = prong.start("run", job, ranks=2, env={**SLOW, "TERM": "xterm"})
    process.wait_for(lambda: "left\n" in process.stderr, "a line of progress")
    assert re.search(f"^prong: {PROGRESS}$", process.stderr, re.MULTILINE)
    assert not re.search("[\r\x1b]", process.stderr)


def test_summary(prong, small):
    result = prong.succeed("run", prong.job(small, out="out"), ranks=2)
    assert result.stdout == ""
    assert len(re.findall(r"prong: staged 45 samples to out .*ranks: 2", result.stderr)) == 1


def test_no_name_can_command_the_terminal(prong, small):
    name = "a\x1b[2J\n\x7f\u009b\xe9"
    shown = "a?[2J???\xe9"
    dataset = shutil.copytree(small, prong.folder / f"data-{name}")
    job, sets = prong.job(small), (f"--set=dataset.path={dataset}", f"--set=output.path={name}")
    assert f" to {shown} " in prong.succeed("run", job, *sets).stderr
    assert prong.succeed("verify", name).stdout.startswith(f"{shown}: every checksum matches")
    prong.fail("verify", dataset, match=re.escape(f"data-{shown}"))
    line = prong.succeed("explain", job, *sets).stdout.split("\n")[0]
    assert line.isprintable() and name in json.loads(line)["path"]


def usable_cores():
    topology = "/sys/devices/system/cpu/cpu{}/topology/thread_siblings_list"
    return len({Path(topology.format(cpu)).read_text() for cpu in os.sched_getaffinity(0)})


@pytest.mark.skipif(usable_cores() < 2, reason="no core can stay idle")
def test_advice_when_mpirun_binds_to_one_core(prong, small):
    bound = prong.succeed("run", prong.job(small), ranks=1, mpi=()).stderr
    assert re.search("note: mpirun bound each rank to one core.*--bind-to none", bound)
    assert "--bind-to" not in prong.succeed("run", prong.job(small), ranks=1).stderr


def cpus_in(text):
    ends = ([int(end) for end in part.split("-")] for part in text.split(","))
    return {cpu for pair in ends for cpu in range(pair[0], pair[-1] + 1)}


@pytest.mark.skipif(usable_cores() < 2, reason="the ranks have to share a core")
def test_unbound_ranks_share_the_cores_without_overlap(prong, small):
    report = prong.stage(prong.job(small), ranks=2).report
    first, second = (cpus_in(rank["cpus"]) for rank in report["ranks"])
    assert not first & second
    assert first | second == os.sched_getaffinity(0)

"""The closing summary and the trace put the time where it went."""

import collections
import itertools
import json

import pytest


def test_slow_reads(prong, small, odd_system):
    slow = odd_system(call="open", path=small, seconds=0.06)
    job = prong.job(small, threads=1)
    result = prong.succeed("run", job, env=slow)
    report = job.output.report
    assert report["seconds"]["read"] >= 45 * 0.06 > report["seconds"]["decode"] > 0
    assert report["seconds"]["ops"] > report["seconds"]["waiting_for_trainers"] == 0
    assert sum(report["summary"]["workers"].values()) == pytest.approx(1, abs=0.05)
    assert f"workers: read {report['summary']['workers']['read'] * 100:.0f}"[:-1] in result.stderr
    assert report["summary"]["advice"].startswith("reading is the limit; make a pack")
    assert f"prong: advice: {report['summary']['advice']}\n" in result.stderr
    assert not (job.output.path / "trace.json").exists()


def test_slow_syncs(prong, small, odd_system):
    slow = odd_system(call="fsync", path=".h5.partial", seconds=0.6)
    summary = prong.stage(prong.job(small, segment_samples=8), env=slow).report["summary"]
    assert summary["writers"]["open_and_close"] > 0.5
    assert "raise output.segment_samples" in summary["advice"]


@pytest.mark.parametrize("window", [2, 100], ids=["within a pass", "after the last pass"])
def test_slow_trainer(prong, small, window):
    job = prong.job(small, epochs=4, window=window, trace=True)
    process = prong.start("run", job, ranks=2)
    process.wait_for(lambda: len(job.output.segments()) == min(window, 4), "a full window")
    process.wait_for(lambda: "has not started" in process.stderr, "a word on the wait")
    prong.succeed("release", job.output, "train")
    assert process.wait().status == 0
    assert process.stderr.count("waiting for consumer train, which has not started") == 1
    report = job.output.report
    assert 2.5 < report["seconds"]["waiting_for_trainers"] < report["seconds"]["total"]
    assert report["summary"]["advice"].startswith("the trainers set the pace")
    events = json.loads((job.output.path / "trace.json").read_bytes())["traceEvents"]
    waited = sum(event["dur"] for event in events if event["name"] == "wait for trainers")
    assert waited / 1e6 == pytest.approx(report["seconds"]["waiting_for_trainers"], rel=0.1)


def test_trace_accounts_for_every_sample_and_segment(prong, small):
    job = prong.job(small, epochs=4, segment_samples=16, threads=2, accelerator="emulated")
    output = prong.stage(job, "--set", "trace=true", ranks=2)
    events = json.loads((output.path / "trace.json").read_bytes())["traceEvents"]
    spans = [event for event in events if event["ph"] == "X"]
    samples, counts = collections.Counter(), collections.Counter(span["name"] for span in spans)
    for span in spans:
        samples[span["name"]] += span.get("args", {}).get("samples", 0)
    by_device = output.report["samples_by_device"]
    assert samples["make"] == samples["write"] == by_device["cpu"]
    assert samples["feed accelerator"] == samples["write from gpu"] == by_device["gpu"] > 0
    assert (counts["create segment"], counts["close segment"]) == (24, 24)
    assert counts["publish segment"] == 12

    # Perfetto drops the events of a thread that overlap.
    named = {event["tid"] for event in events if event["name"] == "thread_name"}
    assert named == {span["tid"] for span in spans}
    for track in named:
        own = sorted((span["ts"], span["dur"]) for span in spans if span["tid"] == track)
        assert all(a + length <= b + 1e-4 for (a, length), (b, _) in itertools.pairwise(own))

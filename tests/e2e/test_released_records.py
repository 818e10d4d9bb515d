"""Today's runtime against what a release wrote and recorded. See test_released.py."""

import json
import os

import numpy as np
import pytest
from images import write_files
from outputs import Output, snapshot
from releases import (
    NON_UTF8_CLASS,
    RECORDED_RELEASES,
    copy_release,
    decoded_digests,
    shipped_job_digests,
)


@pytest.fixture(params=RECORDED_RELEASES, ids=lambda path: path.name)
def expected(request, prong):
    return copy_release(request.param, prong.folder)


@pytest.mark.parametrize("dataset", ["images", "pack"])
def test_shipped_jobs_give_the_recorded_bytes(prong, expected, dataset):
    jobs = sorted(prong.folder.glob("jobs/*.yaml"))
    assert {job.name: shipped_job_digests(prong, job, dataset) for job in jobs} == expected["jobs"]


@pytest.mark.parametrize("is_packed", [False, True], ids=["loose", "packed"])
def test_corrupt_scans_give_the_recorded_pixels(prong, expected, monkeypatch, is_packed):
    """libjpeg-turbo's SIMD IDCT would change each of them, so it must be off in every thread."""
    monkeypatch.delenv("JSIMD_FORCENONE", raising=False)
    dataset = prong.pack("corrupt") if is_packed else "corrupt"
    assert decoded_digests(prong, dataset, threads=3, batch_size=1) == expected["corrupt"]


def test_packing_again_keeps_the_pack_and_remakes_a_missing_part(prong, expected):
    pack = prong.folder / "pack"
    before = snapshot(pack)
    prong.succeed("pack", "images", pack)
    assert snapshot(pack) == before
    (pack / "part-00000.prong").unlink()
    prong.succeed("pack", "images", pack)
    job = "imagenet-train.yaml"
    assert shipped_job_digests(prong, f"jobs/{job}", pack) == expected["jobs"][job]


@pytest.mark.parametrize("dataset", ["images", "pack"])
def test_missing_segment_is_remade_with_its_views_and_erasures(prong, expected, dataset):
    output = Output(prong.folder / "out")
    before = output.epoch()
    assert (len(before.views), before.erasures[0].any()) == (2, True)
    prong.succeed("run", "job.yaml", "--set", f"dataset.path={dataset}", "--set", "epochs=2")
    output.segments(0)[0].unlink()
    # This run meets the manifest as today's runtime has rewritten it.
    prong.succeed("run", "job.yaml", "--set", f"dataset.path={dataset}", "--set", "epochs=2")
    np.testing.assert_equal(vars(output.epoch()), vars(before))
    paths = (output.path / "paths.jsonl").read_bytes().splitlines()
    assert [json.loads(line) for line in paths] == expected["paths"]


def test_output_is_extended_after_its_bad_file_is_fixed(prong, expected):
    """Only bad_files.jsonl excuses this change to the dataset."""
    folder = prong.folder / "images" / NON_UTF8_CLASS
    (folder / os.fsdecode(b"b\xe4d.jpg")).write_bytes((folder / "411.jpg").read_bytes())
    prong.succeed("run", "job.yaml", "--set", "epochs=2")
    output = Output(prong.folder / "out")
    assert [output.epoch(epoch).valid.all() for epoch in range(2)] == [False, True]


@pytest.mark.parametrize("classes", ["out/manifest.json", "out", "pack"])
def test_classes_that_are_not_utf8_label_another_dataset(prong, expected, classes):
    image = (prong.folder / "images/ant/grey.jpg").read_bytes()
    files = {f"{name}/1.jpg": image for name in ("caf\xe9", NON_UTF8_CLASS)}
    dataset = {"path": write_files(prong.folder / "val", files), "classes": classes}
    assert prong.stage(prong.job(dataset, shuffle=False)).epoch().labels.tolist() == [1, 2]


def test_unfinished_window_is_sound_and_has_a_status(prong, expected):
    assert "every checksum matches" in prong.succeed("verify", "window").stdout
    runtime, segments, consumer, *_ = prong.succeed("status", "window").stdout.splitlines()
    assert runtime.startswith("runtime: stopped by SIGUSR1 to rank 0")
    assert "2 on disk of 12, from epoch 1 segment 1 to epoch 1 segment 2" in segments
    assert "train: at epoch 1 sample 6 (ranks started: 2 of 2, slowest: 0)" in consumer


def test_finished_output_has_a_status(prong, expected):
    status = prong.succeed("status", "out").stdout
    assert status.startswith("runtime: finished\nsegments: 1 on disk of 1,")


def test_window_resumes_from_the_cursors(prong, expected):
    window = Output(prong.folder / "window")
    before = window.digests()
    running = prong.start("run", "window.yaml", "--set", "output.window=4", ranks=2)
    added = {"epoch-00002/segment-00000.h5", "epoch-00002/segment-00001.h5"}
    running.wait_for(lambda: len(window.segments()) >= 4, "the window to fill")
    after = window.digests()
    assert after.keys() == before.keys() | added
    assert before.items() < after.items()
    prong.succeed("release", window, "train")
    assert running.wait().status == 0

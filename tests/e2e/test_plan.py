"""prong plan, and the choices that a run makes. bench/recipes.py holds its predictions to runs."""

import re

import numpy as np
import pytest
from slot_jobs import make_job, write_dataset

CHAIN = [
    {"random_resized_crop": {"size": 96}},
    "equalize",
    {"solarize": {"threshold": 100}},
    {"pillow_gaussian_blur": {"radius": 1}},
    {"random_horizontal_flip": {"p": 1}},
    "invert",
    {"normalize": {"mean": 0.5, "std": 0.25}},
]
WATTS = {"node": 100, "core": 10, "gpu": 300}


def plan(prong, job, *settings):
    result = prong.attempt("plan", job, *(word for s in settings for word in ("--set", s)))
    assert result.status == 0, result.stderr
    return result.stdout


def stages(text):
    return re.findall(r"^  (\S.*?)  .* \d+ x \d+(?:  (.*))?$", text, re.MULTILINE)


def rate(text, device):
    return float(re.search(rf"^  {device} +([\d.]+)", text, re.MULTILINE)[1])


def test_shows_the_stages_and_their_rules(prong, small):
    job = prong.job(small, CHAIN, plan={"strip_kib": 8})
    text = plan(prong, job)
    assert stages(text) == [
        ("decode", ""),
        ("resize", "resized_crop, horizontal_flip"),
        ("equalize", "equalize, solarize"),
        ("box blur", "pillow_gaussian_blur"),
        ("store", "invert, normalize"),
    ]
    for rule in [
        "flips move into the resize",
        "cut at a statistic",
        "a run of tables becomes one table",
        "cut into strips of 24 rows",
        "the last table moves into the store",
        "normalise, cast and layout are one store",
    ]:
        assert rule in text
    assert not job.output.path.exists()
    assert not list(job.output.path.parent.glob(".prong-plan*"))

    unfused = plan(prong, job, "plan.fuse=false")
    assert len(stages(unfused)) == 9
    assert re.findall("rule: (.{3})", unfused) == ["cut"]


def test_gives_the_disk_that_the_run_takes(prong, small):
    job = prong.job(small, CHAIN, epochs=3)
    text = plan(prong, job)
    output = prong.stage(job)
    staged = sum(output.epoch(epoch).images.nbytes for epoch in range(3))
    assert re.search(r"a sample +111 kB", text)
    needed = float(re.search(r"space needed +([\d.]+) MB", text)[1])
    assert needed == pytest.approx(staged / 1e6, rel=0.01)
    assert re.search(r"space needed +1.05 MB", plan(prong, job, "output.window=1MiB"))


def test_says_how_a_window_of_segments_grows_with_the_ranks(prong, small):
    recipe = [{"resize": {"size": [2048, 2048]}}]
    job = prong.job(small, recipe, epochs=9, window=2, batch_size=1, dtype="float32")
    text = plan(prong, job)
    # A sample is 48 MiB: 21 fill one rank's segment, and all 45 fit into that of many.
    assert re.search(r"space needed +2.11 GB  for the window, on one rank", text)
    assert re.search(r"on 64 ranks +4.53 GB", text)


def test_predicts_each_device(prong, small):
    csd = {"partition": prong.fresh_path("csd"), "slowdown": 1000}
    text = plan(prong, prong.job(small, CHAIN, accelerator="emulated", csd=csd, watts=WATTS))
    assert re.findall(r"^  (\w+_\w+) +[\d.]+ +[\d.]+", text, re.MULTILINE) == [
        "before_decode",
        "after_decode",
        "after_resize",
    ]
    assert 0 < rate(text, "CSD") < rate(text, "GPU") + rate(text, "CPU")
    assert "J on the host, modelled" in text


def test_the_choice_of_a_run_changes_no_byte(prong, small):
    expected = prong.stage(prong.job(small, CHAIN, accelerator="none", plan={"fuse": False}))
    job = prong.job(small, CHAIN, accelerator="emulated", plan={"goal": "energy"}, watts=WATTS)
    output = prong.stage(job)
    assert output.report["samples_by_device"]["gpu"] > 0
    assert np.array_equal(output.epoch(0).images, expected.epoch(0).images)


def test_energy_needs_watts(prong, small):
    job = prong.job(small, CHAIN, plan={"goal": "energy"})
    prong.fail("plan", job, match=r"plan\.goal: .*set watts\.node")


def test_plan_and_doctor_count_the_bytes_that_samples_use(prong, tmp_path):
    job = make_job(prong, write_dataset(tmp_path), "all")
    text = prong.succeed("plan", job).stdout
    used, room = (
        float(re.search(rf"{name} +([\d.]+) kB", text)[1]) for name in ("a sample", "its room")
    )
    assert used < room and "its objects" in text and re.search(r"targets +\d", text)
    assert f"samples/s of {used:g} kB" in prong.succeed("doctor", job).stdout

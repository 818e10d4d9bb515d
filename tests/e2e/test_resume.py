"""A job resumes after a stop or a fault, and refuses to resume as another job."""

import json
import os
import shutil
import signal

import images
import pytest
from kills import KEYS, SAMPLES, SLOW, Witness
from outputs import snapshot


@pytest.fixture(scope="module")
def dataset(module_prong, small):
    return images.repeat_files(module_prong.folder / "data", sorted(small.glob("*/*")), SAMPLES)


@pytest.fixture(scope="module")
def undisturbed(module_prong, dataset):
    return module_prong.stage(module_prong.job(dataset, **KEYS))


def device_keys(name):
    if name in ("none", "emulated"):
        return {"accelerator": name}
    return {"csd": {"partition": "drive", "strategy": name, "threads": 1}}


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("meet", "emulated"),
        ("mte", "wrr"),
        ("wrr", "mte"),
        ("csd_only", "meet"),
        ("emulated", "csd_only"),
    ],
)
def test_other_ranks_devices_and_more_epochs(prong, dataset, undisturbed, before, after):
    job = prong.job(dataset, out="out", **{**KEYS, "epochs": 5}, **device_keys(before))
    witness = Witness(job.output, undisturbed, any_order="wrr" in (before, after))
    process = prong.start("run", job, ranks=2, env=SLOW)
    process.wait_for(lambda: witness.look() >= 2, "two segments")
    process.signal(signal.SIGUSR1)
    # A CSD alone is not slowed down, and may be done first.
    assert process.wait().status in (75, 0 if before == "csd_only" else 75)
    witness.look()
    kept = sum(len(job.output.epoch(n).ids) for n in range(5) if job.output.segments(n))
    prong.stage(prong.job(dataset, out="out", **KEYS, **device_keys(after)))
    witness.check_end()
    assert job.output.report["samples"] == KEYS["epochs"] * SAMPLES - kept


@pytest.mark.parametrize("ranks", [None, 3])
def test_vanished_dataset_then_back(prong, dataset, undisturbed, ranks):
    link = prong.folder / "mount"
    link.symlink_to(dataset)
    job = prong.job("mount", **KEYS)
    witness = Witness(job.output, undisturbed, any_order=False)
    start = prong.start if ranks is None else prong.start_recorded
    process = start("run", job, "--set", "epochs=1000", ranks=ranks, env=SLOW)
    process.wait_for(witness.output.segments, "the first segment")
    link.unlink()
    result = process.wait()
    assert (process.statuses() if ranks else [result.status]) == [1] * (ranks or 1)
    (error,) = (line for line in result.stderr.splitlines() if "error" in line)
    assert "mount/class" in error and "No such file" in error
    assert not list(job.output.path.rglob("*.partial*"))
    witness.look()
    link.symlink_to(dataset)
    prong.stage(job)
    witness.check_end()


CROP = {"random_resized_crop": {"size": 24}}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"seed": 3}, "seed; seed is 0 there and 3 here"),
        ({"repeats": 3}, "repeats; repeats is 1 there and 3 here"),
        ({"exif_orientation": True}, "dataset.exif_orientation; .* is false there and true here"),
        (
            {"recipe": [CROP, {"random_horizontal_flip": {"p": 0.25}}]},
            r"recipe; recipe.1.random_horizontal_flip.p is 0.5 there and 0.25 here",
        ),
        (
            {"recipe": [CROP, "random_vertical_flip"]},
            "recipe; recipe.1 is random_horizontal_flip there and random_vertical_flip here",
        ),
        ({"recipe": [CROP]}, "recipe; recipe.1 is random_horizontal_flip there and absent here"),
        ({"size_schedule": {"5": 32}}, "size_schedule;"),
    ],
)
def test_refusal_names_what_differs(prong, small, keys, message):
    before = snapshot(prong.stage(prong.job(small, out="out")))
    prong.fail("run", prong.job(small, out="out", **keys), match=f"with a different {message}")
    assert snapshot(prong.folder / "out") == before


def test_changed_view_is_refused(prong, small):
    def job(size):
        views = [{"recipe": [CROP]}, {"recipe": [{"center_crop": {"size": size}}]}]
        return prong.job(small, [{"views": views}], out="out")

    prong.stage(job(24))
    message = r"recipe.0.views.1.recipe.0.center_crop.size is \[24.* there and \[20.* here"
    prong.fail("run", job(20), match=message)


def test_argument_that_is_newer_than_the_output(prong, small):
    """Left at its default, it does what was done before it existed."""
    output = prong.stage(prong.job(small, out="out"))
    manifest = output.manifest
    del manifest["job"]["recipe"][0]["random_resized_crop"]["scale"]
    (output.path / "manifest.json").write_text(json.dumps(manifest))
    job = prong.job(small, out="out", epochs=2)
    prong.fail(
        "run", job, "--set", "recipe.random_resized_crop.scale=[0.5, 1]", match="scale is absent"
    )
    assert len(prong.stage(job).segments()) == 2


def replace_image(path):
    path.write_bytes(images.encode(images.picture((72, 56), seed=999)))


def flip_last_bytes(path):
    path.write_bytes(path.read_bytes()[:-8] + b"\1" * 6 + b"\xff\xd9")


@pytest.mark.parametrize("packed", [False, True], ids=["loose", "packed"])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        (os.unlink, "the number of images is 45 there and 44 here"),
        (lambda path: path.rename(path.with_stem("renamed")), "names or labels are not those"),
        (lambda path: path.parent.rename(path.parents[1] / "zebra"), "classes are not those"),
        (replace_image, "contents are not those"),
        (flip_last_bytes, "contents are not those"),
    ],
    ids=["removed", "renamed", "class", "replaced", "same size"],
)
def test_changed_dataset_is_refused(prong, small, change, message, packed):
    data = shutil.copytree(small, prong.folder / "data")
    prong.stage(prong.job(data, out="out"))
    change(sorted(data.glob("*/*"))[20])
    job = prong.job(prong.pack(data) if packed else data, out="out", epochs=2)
    prong.fail("run", job, match=f"with a different dataset; .*{message}")


def test_copy_with_new_times_is_the_same_dataset(prong, small):
    prong.stage(prong.job(prong.pack(small), out="out"))
    copy = shutil.copytree(small, prong.folder / "copy", copy_function=shutil.copyfile)
    assert len(prong.stage(prong.job(copy, out="out", epochs=2)).segments()) == 2


def test_mending_the_image_that_stopped_a_job_is_no_change(prong, dataset, undisturbed):
    data = shutil.copytree(dataset, prong.folder / "data")
    job = prong.job(data, **KEYS, on_error="fail")
    path = data / prong.explain(job)[-1]["path"]
    intact = path.read_bytes()
    path.write_bytes(b"not an image")
    prong.fail("run", job, env=SLOW, match="bad image")
    assert job.output.segments()
    path.write_bytes(intact)
    assert prong.stage(job).digests() == undisturbed.digests()
    assert "content" in job.output.manifest["dataset"]


def test_mending_an_image_that_was_warned_about_excuses_one_change(prong, small):
    data = shutil.copytree(small, prong.folder / "data")
    fixed, still_bad, other = sorted(data.glob("*/*"))[20:23]
    for path in (fixed, still_bad):
        path.write_bytes(b"not an image")
    job = prong.job(data)
    prong.stage(job)
    replace_image(fixed)
    assert len(prong.stage(job, "--set", "epochs=2", ranks=2).segments()) == 2
    replace_image(other)
    prong.fail("run", job, "--set", "epochs=3", match="contents are not those")


def test_a_changed_job_replaces_the_failure_before_its_scan(prong, small, odd_system):
    data = shutil.copytree(small, prong.folder / "data")
    (max(data.glob("*")) / "bad.jpg").write_bytes(b"not an image")
    job, mark = prong.job(data, on_error="fail"), prong.folder / "mark"
    prong.fail("run", job, match="bad image")
    env = odd_system(call="readdir", path=data, mark=mark)
    process = prong.start("run", job, "--set", "dataset.on_error=replace", env=env)
    process.wait_for(mark.exists, "the scan")
    assert json.loads((job.output.path / "runtime.json").read_bytes())["state"] == "running"


def test_a_stop_is_heard_while_listed_files_are_opened_again(prong, small, odd_system):
    data = shutil.copytree(small, prong.folder / "data")
    (max(data.glob("*")) / "bad.jpg").write_bytes(b"not an image")
    job, mark = prong.job(data), prong.folder / "mark"
    listing = prong.stage(job).path / "bad_files.jsonl"
    listing.write_text(lines := listing.read_text() * 1000)
    env = odd_system(call="open", path="bad.jpg", seconds=0.05, mark=mark)
    process = prong.start("run", job, env=env)
    # The content stamp opens it too, but only once.
    for _ in range(5):
        process.wait_for(mark.exists, "the file to be opened")
        mark.unlink()
    process.signal(signal.SIGTERM)
    assert process.wait().status == 75
    assert json.loads((job.output.path / "runtime.json").read_bytes())["state"] == "stopped"
    assert listing.read_text() == lines

"""dataset.on_error: a file that Pillow refuses is replaced, or ends the job."""

import json
import re

import images
import pytest
from PIL import Image
from replay import assert_job_replays

BAD_FILES = images.bad_files()
# Never reaches the end of a file, where some of the damage is.
CENTRE = [{"center_crop": {"size": 8}}]


@pytest.fixture
def dataset(tmp_path):
    return images.write_files(tmp_path / "data", images.plain_files(12) | BAD_FILES)


@pytest.mark.parametrize("name", BAD_FILES)
def test_fail_names_the_file(prong, tmp_path, name):
    dataset = images.write_files(
        tmp_path / "data", {**images.plain_files(3), name: BAD_FILES[name]}
    )
    with pytest.raises(OSError), Image.open(dataset / name) as image:
        image.convert("RGB")
    job = prong.job(dataset, CENTRE, on_error="fail")
    prong.fail("run", job, match=f"{re.escape(str(dataset / name))}: bad image: .*on_error")
    assert not job.output.segments()


@pytest.mark.parametrize("packed", [False, True], ids=["loose", "packed"])
def test_fail_on_several_ranks(prong, dataset, packed):
    job = prong.job(prong.pack(dataset) if packed else dataset, on_error="fail", batch_size=1)
    prong.fail("run", job, ranks=3, match="/bad/.*: bad image")


@pytest.mark.parametrize("ranks", [None, 3])
def test_replace(prong, dataset, ranks):
    job = prong.job(dataset, epochs=2, batch_size=3)
    output = assert_job_replays(prong, job, ranks=ranks)
    bad_ids = range(len(BAD_FILES))
    for number in range(2):
        epoch = output.epoch(number)
        assert sorted(epoch.ids[epoch.valid == 1]) == list(range(len(bad_ids), len(epoch.ids)))
        assert not set(epoch.ids) & set(bad_ids)
    replaced = [sample["replaces"] for sample in prong.explain(job) if "replaces" in sample]
    assert sorted(replaced) == list(bad_ids)
    listed = output.report["bad_files"]
    assert [entry["path"] for entry in listed] == [str(dataset / n) for n in sorted(BAD_FILES)]
    assert all(entry["reason"] for entry in listed)


def test_each_bad_file_is_named_once(prong, dataset):
    log = prong.succeed("run", prong.job(dataset, epochs=3, batch_size=3), ranks=2).stderr
    assert [log.count(f"{name}: bad image") for name in BAD_FILES] == [1] * len(BAD_FILES)


def test_nothing_but_bad_images(prong, tmp_path):
    job = prong.job(images.write_files(tmp_path / "data", BAD_FILES), batch_size=1)
    prong.fail("run", job, ranks=2, match="bad image: .*are bad too")


def test_corrupt_scans_are_accepted_as_in_pillow(prong, tmp_path):
    dataset = images.write_files(tmp_path / "data", images.corrupt_scan_files())
    for path in dataset.glob("*/*"):
        with Image.open(path) as image:
            image.load()
    assert prong.stage(prong.job(dataset, on_error="fail")).epoch().valid.all()


def test_crop_of_a_corrupt_scan_is_part_of_the_whole(prong, tmp_path):
    dataset = images.write_files(tmp_path / "data", images.corrupt_scan_files())
    frame = {"center_crop": {"size": [101, 133]}}
    whole = prong.stage(prong.job(dataset, [frame], shuffle=False)).epoch().images
    job = prong.job(dataset, [frame, {"random_crop": {"size": 30}}], epochs=3)
    output, wrong = prong.stage(job), set()
    for epoch in range(3):
        samples = prong.explain(job, epoch=epoch)
        for image, sample in zip(output.epoch(epoch).images, samples, strict=True):
            top, left = (sample["steps"][1]["args"][key] for key in ("top", "left"))
            if (image != whole[sample["id"], :, top : top + 30, left : left + 30]).any():
                wrong.add(sample["path"])
    assert not wrong


def test_harmless_flaws_are_accepted_as_in_pillow(prong, tmp_path):
    jpeg = images.encode(images.picture((90, 70)))
    tables = jpeg.index(b"\xff\xdb")
    files = {
        "a/trailing.jpg": jpeg + b"trailing \xff\xc0 bytes",
        "a/two-images.jpg": jpeg + images.encode(images.picture((9, 7))),
        "a/between-markers.jpg": jpeg[:tables] + b"\0\0\0" + jpeg[tables:],
        "a/before-the-end.jpg": jpeg[:-2] + bytes(20) + jpeg[-2:],
        "a/early-end.jpg": jpeg[: len(jpeg) * 3 // 4] + jpeg[-2:],
        "a/no-last-chunk.png": images.encode(images.picture((9, 7)), "PNG")[:-12],
    }
    dataset = images.write_files(tmp_path / "data", files)
    assert_job_replays(prong, prong.job(dataset, [{"center_crop": {"size": 90}}], on_error="fail"))


def with_bad_files(folder, count, bad):
    """The bad ones are spread evenly."""
    good = images.encode(images.picture((8, 8)))
    names = [f"a/{number:04}.jpg" for number in range(count)]
    bad_names = set(names[:: count // bad][:bad])
    return images.write_files(folder, {name: b"" if name in bad_names else good for name in names})


@pytest.mark.parametrize(
    ("count", "budget", "limit"), [(1500, None, 15), (40, None, 10), (100, 0.29, 29), (20, 0, 0)]
)
def test_budget(prong, tmp_path, count, budget, limit):
    args = () if budget is None else ("--set", f"dataset.bad_budget={budget}")
    if limit:
        within = with_bad_files(tmp_path / "within", count, limit)
        output = prong.stage(prong.job(within, epochs=2, batch_size=16), *args, ranks=2)
        assert len(output.report["bad_files"]) == limit
        prong.pack(within, *args)
    past = with_bad_files(tmp_path / "past", count, limit + 1)
    message = f"more than {limit} of the {count} images are bad.*dataset.bad_budget"
    job = prong.job(past, batch_size=4)
    prong.fail("run", job, *args, ranks=3, match=message)
    assert not job.output.segments()
    prong.fail("pack", past, tmp_path / "pack", *args, match=message)
    assert not (tmp_path / "pack/index.prong").exists()


def test_the_budget_holds_over_restarts_until_files_are_fixed(prong, tmp_path):
    dataset = with_bad_files(tmp_path / "data", 600, 12)
    job = prong.job(dataset, shuffle=False, threads=1, segment_samples=24)
    for _ in range(2):
        prong.fail("run", job, match="bad_budget.*bad_files.jsonl")
        assert 0 < len(job.output.segments()) <= 500 // 24
    lines = (job.output.path / "bad_files.jsonl").read_text().splitlines()
    for line in lines[-2:]:
        (dataset / json.loads(line)["path"]).write_bytes((dataset / "a/0001.jpg").read_bytes())
    listed = prong.stage(job).report["bad_files"]
    assert [entry["path"] for entry in listed] == sorted(
        str(path) for path in dataset.glob("*/*") if not path.stat().st_size
    )


def test_a_file_first_read_in_a_later_epoch_is_named(prong, tmp_path):
    dataset = images.write_files(tmp_path / "data", images.plain_files(24) | {"a/bad.jpg": b""})
    job = prong.job(dataset, shuffle=False, epochs=2, segment_samples=8)
    output = prong.stage(job)
    for path in (output.path / "bad_files.jsonl", output.segments(0)[1], output.segments(1)[0]):
        path.unlink()
    assert prong.succeed("run", job).stderr.count("a/bad.jpg: bad image") == 1


def test_a_whole_bad_class_within_the_budget_is_replaced(prong, tmp_path):
    good = next(iter(images.plain_files(1, size=(8, 8)).values()))
    files = {f"a/{i}.jpg": b"" for i in range(1100)} | {f"b/{i}.jpg": good for i in range(900)}
    pack = prong.fresh_path("pack")
    prong.succeed(
        "pack", images.write_files(tmp_path / "data", files), pack, "--set", "dataset.bad_budget=1"
    )
    job = prong.job({"path": pack, "bad_budget": 0.6}, CENTRE, shuffle=False, batch_size=500)
    epoch = prong.stage(job).epoch(0)
    assert epoch.valid.tolist() == [0] * 1100 + [1] * 900
    assert epoch.labels.tolist() == [1] * 2000

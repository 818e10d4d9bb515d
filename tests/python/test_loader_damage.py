"""Damaged, foreign and newer files are refused by name."""

import os
import re
import shutil
import sys
import threading

import h5py
import prong
import pytest
from harness import wait_until
from outputs import flip_bit
from streams import SAMPLES, SEGMENTS_PER_EPOCH, cursor, joined, start_python, within_timeout


def flip_in_row(path, name, row):
    with h5py.File(path) as file:
        dataset = file[name]
        offset = dataset.id.get_offset() + row * dataset.nbytes // len(dataset)
    flip_bit(path, offset)


def damage(path):
    return f"{re.escape(str(path))} is damaged: .*remove it and run the job again"


def test_each_rank_checks_its_own_images(fake):
    fake.begin().publish()
    flip_in_row(fake.segment(1), "images", 5)
    assert len(list(prong.Loader(fake, 4, rank=0, world_size=2, verify=True))) == 6
    assert len(list(prong.Loader(fake, 4, rank=1, world_size=2))) == 6
    batches = iter(prong.Loader(fake, 4, rank=1, world_size=2, verify=True))
    next(batches)
    with pytest.raises(prong.DamagedOutputError, match=r"segment-00001\.h5 is damaged.*row 5"):
        next(batches)


@pytest.mark.parametrize("name", ["labels", "ids", "positions", "valid", "image_hashes"])
def test_columns_are_checked(fake, name):
    fake.begin().publish()
    flip_in_row(fake.segment(5), name, 4)
    with pytest.raises(prong.DamagedOutputError, match=r"segment-00005\.h5 is damaged: shard 1"):
        list(prong.Loader(fake, 4, verify=True))


@pytest.mark.parametrize("kept", [0, 100, -1])
def test_segment_that_is_cut_short(fake, kept):
    path = fake.begin().publish().segment(2)
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(prong.DamagedOutputError, match=damage(path)):
        list(prong.Loader(fake, 4))


def test_pass_resumes_when_a_segment_is_fixed(fake):
    fake.begin().publish()
    os.replace(fake.segment(8), fake.segment(2))
    loader, seen = prong.Loader(fake, 4), []
    with pytest.raises(prong.DamagedOutputError, match="holds epoch 1 from row 16"):
        seen.extend(loader)
    fake.publish(2)
    assert len(seen) == 4
    assert joined([*seen, *loader]) == fake.source.epoch().ids.tolist()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 4}, "has format 4, and this reader knows formats up to 3"),
        ({"format": "web-app"}, "is damaged or not Prong's"),
        ({"segment_samples": 0}, "is damaged or not Prong's"),
    ],
)
def test_unreadable_manifest(fake, change, message):
    with pytest.raises(prong.ProngError, match=rf"manifest\.json {message}"):
        len(prong.Loader(fake.begin(**change), 4))


def test_newer_segment(fake):
    with h5py.File(fake.begin().publish(0).segment(0), "r+") as file:
        file.attrs["format_version"] = 4
    with pytest.raises(prong.ProngError, match=r"segment-00000\.h5 has format 4"):
        list(prong.Loader(fake, 4))


def test_path_of_a_file(staged):
    with pytest.raises(prong.ProngError, match=r"not a folder; name the job's output\.path"):
        within_timeout(lambda: len(prong.Loader(staged.path / "manifest.json", 4)))


def test_folder_taken_over_by_another_job(fake):
    loader = prong.Loader(fake.begin(), 4)
    assert len(loader) == 12
    fake.begin(job=fake.source.manifest["job"] | {"seed": 1}).publish()
    with pytest.raises(prong.ProngError, match="another job has taken over"):
        list(loader)


def test_no_hash_library(monkeypatch):
    monkeypatch.setitem(sys.modules, "xxhash", None)
    with pytest.raises(prong.ProngError, match="pip install xxhash"):
        prong.Loader("out", 4, verify=True)


READ_WITHOUT_XXHASH = """
import sys
sys.modules["xxhash"] = None
import prong
print(sum(map(len, prong.Loader(sys.argv[1], 9))))
"""


def test_only_verify_needs_the_hash_library(staged, tmp_path):
    script = ("-c", READ_WITHOUT_XXHASH, staged.path)
    result = start_python(sys.executable, *script, log=tmp_path / "log").wait()
    assert result.stdout == f"{SAMPLES}\n", result.stderr


def test_output_with_suspect_segments_is_refused_until_they_are_gone(fake):
    fake.begin_window().publish()
    note = fake.path / ".prong-suspect-0"
    note.touch()
    with pytest.raises(prong.ProngError, match=r"GPU gave wrong bytes.*suspect-0.*run the job"):
        list(prong.Loader(fake, 4, timeout=0))
    threading.Timer(0.2, note.unlink).start()
    loader = prong.Loader(fake, 4, raw=True)
    assert len(joined(loader)) == SAMPLES
    wait_until(lambda: cursor(fake)["position"] >= SAMPLES + 4, "a batch of the next epoch")
    note.touch()
    with pytest.raises(prong.ProngError, match="GPU gave wrong bytes"):
        list(loader)
    old = fake.segment(SEGMENTS_PER_EPOCH).rename(fake.path / "old")
    flip_in_row(shutil.copy(old, fake.segment(SEGMENTS_PER_EPOCH)), "images", 0)
    note.unlink()
    with h5py.File(fake.segment(SEGMENTS_PER_EPOCH)) as file:
        assert (next(iter(loader)).images == file["images"][:4]).all()

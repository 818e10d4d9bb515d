"""Files that a released version wrote must mean the same to every later one.

Each folder of released/ holds class folders, their pack, a job and its output. Never change one.
When a format changes, add a folder with released/write.py. Those that it writes hold more, which
test_released_records.py and tests/python/test_released_reader.py test.
"""

import numpy as np
import pytest
from outputs import COLUMNS, Output
from releases import RELEASES, copy_release
from replay import assert_replays


@pytest.fixture(params=RELEASES, ids=lambda p: p.name)
def released(request, prong):
    copy_release(request.param, prong.folder)
    return Output(prong.folder / "out")


def assert_same_samples(epoch, expected):
    for name in COLUMNS:
        assert np.array_equal(getattr(epoch, name), getattr(expected, name)), name


def test_output_is_sound(prong, released):
    assert "every checksum matches" in prong.succeed("verify", released).stdout


def test_explain_still_describes_the_output(prong, released, monkeypatch):
    monkeypatch.chdir(prong.folder)
    assert_replays(released.epoch(), prong.explain("job.yaml"))


@pytest.mark.parametrize("dataset", ["images", "pack"])
def test_job_gives_the_same_samples(prong, released, dataset):
    prong.succeed("run", "job.yaml", "--set", f"dataset.path={dataset}", "--set", "output.path=new")
    assert_same_samples(Output(prong.folder / "new").epoch(), released.epoch())


def test_all_of_the_pack_decodes_as_its_images_do(prong, released):
    recipe = [{"center_crop": {"size": 80}}]
    packed, loose = (prong.stage(prong.job(name, recipe)) for name in ("pack", "images"))
    assert packed.digests() == loose.digests()


def test_output_can_be_extended(prong, released):
    before = released.digests()
    prong.succeed("run", "job.yaml", "--set", "epochs=2")
    assert before.items() < released.digests().items()
    prong.succeed("verify", released)

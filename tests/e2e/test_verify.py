"""prong verify passes a sound output, and names the place of any damage."""

import os
import shutil

import h5py
import pytest
from outputs import COLUMNS, flip_bit


@pytest.fixture
def output(prong, small):
    return prong.stage(prong.job(small, epochs=2, segment_samples=16))


def assert_damage(prong, output, *places, ranks=None):
    message = f"damaged segments in .*: {len(places)} of 6"
    log = prong.fail("verify", output, ranks=ranks, match=message).stderr
    assert [log.count(place) for place in places] == [1] * len(places), log


@pytest.mark.parametrize("ranks", [None, 2])
def test_sound_output(prong, output, ranks):
    result = prong.succeed("verify", output, ranks=ranks)
    assert result.stdout == f"{output.path}: every checksum matches (segments: 6, samples: 90)\n"


@pytest.mark.parametrize("name", [*COLUMNS, "checksums"])
def test_one_flipped_bit(prong, output, name):
    path = output.segments()[-1]
    with h5py.File(path) as file:
        last_byte = file[name].id.get_offset() + file[name].nbytes - 1
    flip_bit(path, last_byte)
    assert_damage(prong, output, f"{path} is damaged: shard 1 (rows 8 to 12)")


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
def test_float_outputs(prong, small, dtype):
    output = prong.stage(prong.job(small, dtype=dtype, layout="nhwc"))
    prong.succeed("verify", output)
    path = output.segments()[0]
    flip_bit(path, path.stat().st_size - 1)
    prong.fail("verify", output, match="damaged segments")


def test_swapped_images(prong, output):
    path = output.segments()[0]
    with h5py.File(path, "r+") as file:
        file["images"][:2] = file["images"][:2][::-1]
    assert_damage(prong, output, f"{path} is damaged: shard 0")


def test_changed_description_of_the_images(prong, output):
    path = output.segments()[0]
    path.write_bytes(path.read_bytes().replace(b"nchw", b"nhwc"))
    assert_damage(prong, output, str(path))


def test_ruined_files_are_all_named_and_can_be_remade(prong, small, output):
    expected = output.digests()
    cut, empty, misplaced, first_epochs, *_ = (*output.segments(1), *output.segments(0)[::-1])
    os.truncate(cut, cut.stat().st_size - 1)
    os.truncate(empty, 0)
    shutil.copy(first_epochs, misplaced)
    assert_damage(prong, output, str(cut), str(empty), f"{misplaced} is not the segment", ranks=2)
    for path in (cut, empty, misplaced):
        path.unlink()
    prong.fail("verify", output, match=f"missing segments: 3 of 6, starting with {cut}")
    assert prong.stage(prong.job(small, out=output, epochs=2)).digests() == expected


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"samples"', "samples", r"manifest.json:\d+ is damaged"),
        ('"samples": 45', '"samples": -1', "manifest.json is damaged"),
        ('"format_version": 1', '"format_version": 99', "output format 99.*newer Prong"),
    ],
)
def test_damaged_manifest(prong, output, old, new, message):
    path = output.path / "manifest.json"
    path.write_text(path.read_text().replace(old, new))
    prong.fail("verify", output, match=message)


def test_folder_that_is_no_output(prong, small):
    prong.fail("verify", small, match="has no manifest.json")

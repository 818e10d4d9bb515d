"""A damaged pack gives an error that names the place, and never wrong pixels."""

import os
import random
import re
import shutil

import images
import pytest
from outputs import flip_bit

# Reads all of every image.
WHOLE_IMAGE = [{"resize": {"size": [16, 16]}}]


@pytest.fixture(scope="module")
def source(module_prong):
    files = images.plain_files(60) | images.assorted_files()
    return images.write_files(module_prong.folder / "data", files)


@pytest.fixture(scope="module")
def sound_pack(module_prong, source):
    return module_prong.pack(source)


@pytest.fixture(scope="module")
def expected(module_prong, source):
    return module_prong.stage(job_on(module_prong, source)).digests()


@pytest.fixture
def pack(sound_pack, tmp_path):
    return shutil.copytree(sound_pack, tmp_path / "pack")


def job_on(prong, dataset, **keys):
    return prong.job(dataset, WHOLE_IMAGE, segment_samples=32, **keys)


def halve(path):
    os.truncate(path, path.stat().st_size // 2)


def zero_second_half(path):
    size = path.stat().st_size
    halve(path)
    os.truncate(path, size)


HARMS = {
    "missing": os.unlink,
    "empty": lambda path: os.truncate(path, 0),
    "halved": halve,
    "one byte short": lambda path: os.truncate(path, path.stat().st_size - 1),
    "zeroed": zero_second_half,
}


@pytest.mark.parametrize("harm", HARMS)
@pytest.mark.parametrize("name", ["index.prong", "part-00000.prong", "part-00001.prong"])
def test_harmed_file(prong, pack, name, harm):
    HARMS[harm](pack / name)
    if harm == "missing":
        cause = ": No such file"
    elif name == "index.prong" or harm == "zeroed":
        cause = " is damaged"
    else:
        cause = r" is cut short at byte \d+"
    prong.fail("run", job_on(prong, pack), match=f"{pack}/{name}{cause}")


def test_damage_stops_every_rank(prong, pack):
    zero_second_half(pack / "part-00001.prong")
    message = r"\.(jpg|png): .*part-00001.prong is damaged"
    prong.fail("run", job_on(prong, pack), ranks=3, match=message)


def test_flipped_bits_in_the_index(prong, pack):
    index = pack / "index.prong"
    size = index.stat().st_size
    for offset in [*range(0, 48, 8), *range(48, size, size // 10), size - 1]:
        flip_bit(index, offset)
        prong.fail("explain", job_on(prong, pack), match=f"{index} is damaged")
        flip_bit(index, offset)


def test_flipped_bits_in_a_part(prong, pack, expected):
    """Only bytes that no job reads, such as padding, may change unnoticed."""
    part = pack / "part-00000.prong"
    noticed = 0
    for offset in random.Random(0).sample(range(part.stat().st_size), 24):
        flip_bit(part, offset)
        job = job_on(prong, pack)
        result = prong.attempt("run", job)
        flip_bit(part, offset)
        if result.status == 0:
            assert job.output.digests() == expected
            continue
        noticed += 1
        place = re.search(rf"{part} is damaged in the (\d+) bytes from byte (\d+)", result.stderr)
        assert result.status == 1 and place, result.stderr
        assert 0 <= offset - int(place[2]) < int(place[1])
        assert not job.output.segments() or job.output.digests().items() < expected.items()
    assert noticed >= 16


def test_part_of_another_pack(prong, pack, tmp_path):
    other = images.plain_files(64, size=(120, 100), seed=1)
    other_pack = prong.pack(images.write_files(tmp_path / "other", other))
    shutil.copy(other_pack / "part-00000.prong", pack)
    prong.fail("run", job_on(prong, pack), match="part-00000.prong is (damaged|cut short)")


def test_damage_is_not_copied(prong, pack):
    zero_second_half(pack / "part-00000.prong")
    prong.fail("pack", pack, "copy", match=f"{pack}/part-00000.prong is damaged")


@pytest.mark.parametrize("harm", ["missing", "halved"])
def test_packing_again_remakes_a_lost_part(prong, source, pack, expected, harm):
    HARMS[harm](pack / "part-00001.prong")
    assert "already holds 64 images" in prong.succeed("pack", source, pack).stderr
    assert prong.stage(job_on(prong, pack)).digests() == expected


def test_advice_for_a_damaged_part_mends_it(prong, source, pack, expected):
    part = pack / "part-00001.prong"
    zero_second_half(part)
    prong.fail("run", job_on(prong, pack), match=f"{part} is damaged.*remove")
    part.unlink()
    prong.succeed("pack", source, pack)
    assert prong.stage(job_on(prong, pack)).digests() == expected

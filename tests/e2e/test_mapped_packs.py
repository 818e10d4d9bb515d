"""A job of several epochs reads a local pack through a mapping, and is as careful as with reads."""

import os
import shutil
from pathlib import Path

import images
import pytest
from outputs import flip_bit
from windowed import Stream

MIB = 2**20


@pytest.fixture(scope="module")
def packed_zoo(module_prong, zoo):
    return module_prong.pack(zoo)


def maps_a_part(stream):
    return "part-00000.prong" in Path(f"/proc/{stream.process.family()[0]}/maps").read_text()


@pytest.mark.parametrize("keys", [{}, {"accelerator": "emulated"}], ids=["cpu", "gpu"])
def test_a_mapping_gives_the_same_bytes(prong, packed_zoo, in_memory, keys):
    pack = shutil.copytree(packed_zoo, in_memory / "pack")
    mapped, read = (
        prong.stage(prong.job(pack, epochs=2, plan={"map_pack": maps}, **keys))
        for maps in (True, False)
    )
    assert mapped.digests() == read.digests()
    assert mapped.report["host"]["bytes_read"] > read.report["host"]["bytes_read"] / 3


@pytest.mark.parametrize(
    ("kind", "maps", "expected"),
    [("ef53", True, True), ("ef53", False, False), ("6969", True, False)],
)
def test_only_a_local_pack_is_mapped(prong, small, odd_system, kind, maps, expected):
    stream = Stream(prong, prong.pack(small), env=odd_system(type=kind), plan={"map_pack": maps})
    stream.wait_for(0)
    assert maps_a_part(stream) == expected


@pytest.mark.parametrize("maps", [True, False])
def test_damage_to_a_row_of_tiles_is_found(prong, in_memory, maps):
    dataset = images.write_files(prong.folder / "data", images.plain_files(2, size=(480, 360)))
    pack = shutil.copytree(prong.pack(dataset), in_memory / "pack")
    part = pack / "part-00000.prong"
    flip_bit(part, part.stat().st_size // 4)
    job = prong.job(pack, [{"resize": {"size": [8, 8]}}], epochs=2, plan={"map_pack": maps})
    prong.fail("run", job, match="part-00000.prong is damaged in the")
    assert not job.output.segments()


def test_a_part_that_is_cut_short_while_mapped_is_named(prong, small, in_memory):
    pack = shutil.copytree(prong.pack(small), in_memory / "pack")
    stream = Stream(prong, pack)
    stream.expect(range(2))
    assert maps_a_part(stream)
    os.truncate(pack / "part-00000.prong", 0)
    stream.move(2)
    result = stream.process.wait()
    assert result.status == 1 and "part-00000.prong was cut short" in result.stderr


def test_mapped_pages_do_not_count_as_the_ranks_memory(prong, large, in_memory):
    dataset = images.repeat_files(prong.folder / "data", sorted(large.glob("*/*")), 300)
    pack = shutil.copytree(prong.pack(dataset), in_memory / "pack")
    assert sum(part.stat().st_size for part in pack.iterdir()) > 12 * MIB
    recipe = [{"resize": {"size": [8, 8]}}]
    mapped, read = (
        prong.stage(prong.job(pack, recipe, epochs=2, threads=1, plan={"map_pack": maps}))
        for maps in (True, False)
    )
    peaks = [output.report["peak_rss_bytes_by_rank"][0] for output in (mapped, read)]
    assert abs(peaks[0] - peaks[1]) < 4 * MIB

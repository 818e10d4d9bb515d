"""Datasets with the same names, sizes and times are told apart by caches, CSDs and prong pack."""

import os
import shutil
import struct

import images
import pytest
import xxhash
from outputs import snapshot
from sources import assert_same_columns

COUNT = 130
# The content stamp reads ids 0, 2, 4 and so on.
UNSAMPLED = 1
STORES = {
    "cache": {"cache": "store"},
    "csd": {"csd": {"partition": "store", "strategy": "csd_only"}},
}
CACHE_FIRST = ["cache", pytest.param("csd", marks=pytest.mark.slow)]
VERSION_AT, STAMP_AT, CONTENT_AT, HEADER_BYTES = 16, 40, 48, 56


def write_twin(folder, changed=()):
    files = {
        f"a/{i:03}.bmp": images.encode(images.picture((9, 8), i + 1000 * (i in changed)), "BMP")
        for i in range(COUNT)
    }
    for path in images.write_files(folder, files).glob("*/*"):
        os.utime(path, (10**9, 10**9))
    return folder


@pytest.fixture
def data(prong):
    return write_twin(prong.folder / "data")


def run_with(prong, dataset, store):
    """Returns the log, having checked the output against that of no store."""
    job = prong.job(dataset, **STORES[store])
    log = prong.succeed("run", job).stderr
    assert "goes on without" not in log
    assert_same_columns(job.output, prong.stage(prong.job(dataset)))
    return log


def assert_holds(prong, pack, source):
    assert_same_columns(prong.stage(prong.job(pack)), prong.stage(prong.job(source)))


def edit_index(path, edit):
    index = edit(path.read_bytes())
    checked = index[VERSION_AT:]
    path.write_bytes(index[:8] + struct.pack("<Q", xxhash.xxh3_64_intdigest(checked)) + checked)


def as_format_1(index):
    fields = index[VERSION_AT + 4 : CONTENT_AT]
    return index[:VERSION_AT] + struct.pack("<I", 1) + fields + index[HEADER_BYTES:]


def without_content_stamp(index):
    return index[:CONTENT_AT] + bytes(8) + index[HEADER_BYTES:]


def give_earlier_name(store, source):
    """That of the first release, which has neither a list's root nor the content stamp."""
    (pack,) = store.glob("pack-*")
    (stamp,) = struct.unpack_from("<Q", (pack / "index.prong").read_bytes(), STAMP_AT)
    halves = (os.fsencode(source), 0), (struct.pack("<I", 2), stamp)
    source_hash, stamp_hash = (xxhash.xxh3_64_intdigest(*half) for half in halves)
    return pack.rename(store / f"pack-{source_hash:016x}-{stamp_hash:016x}")


def write_list(prong):
    path = prong.folder / "list.txt"
    path.write_text("".join(f"a/{i:03}.bmp {i % 3}\n" for i in range(COUNT)))
    return path


@pytest.mark.parametrize("store", STORES)
def test_each_root_of_a_list_has_its_own_pack(prong, data, store):
    twin, path = write_twin(prong.folder / "twin", [UNSAMPLED]), write_list(prong)
    for root in (data, twin):
        run_with(prong, {"path": path, "root": root}, store)
    assert len(list(prong.folder.glob("store/pack-*"))) == 2


@pytest.mark.parametrize("store", CACHE_FIRST)
def test_other_bytes_in_the_same_folder_are_packed_again(prong, data, store):
    prong.stage(prong.job(data, **STORES[store]))
    write_twin(data, range(COUNT))
    assert "the dataset has changed" in run_with(prong, data, store)


def test_a_pack_that_is_replaced_is_copied_again(prong, data):
    pack = prong.pack(data)
    prong.stage(prong.job(pack, cache="store"))
    copy = prong.pack(pack)
    shutil.rmtree(pack)
    prong.pack(write_twin(data, [UNSAMPLED])).rename(pack)
    run_with(prong, pack, "cache")
    prong.fail("pack", pack, copy, match="is a pack of other files")


@pytest.mark.parametrize("store", CACHE_FIRST)
def test_an_earlier_versions_pack_serves_only_its_own_files(prong, data, store):
    twin, path = write_twin(prong.folder / "twin", [UNSAMPLED]), write_list(prong)
    dataset = {"path": path, "root": data}
    prong.stage(prong.job(dataset, **STORES[store]))
    earlier = give_earlier_name(prong.folder / "store", path)
    before = snapshot(earlier)
    run_with(prong, dataset | {"root": twin}, store)
    assert f"using the cached pack store/{earlier.name}" in run_with(prong, dataset, store)
    assert snapshot(earlier) == before
    write_twin(data, range(COUNT))
    assert f"old pack store/{earlier.name} is removed" in run_with(prong, dataset, store)


def test_a_finished_pack_is_not_taken_for_its_twins(prong, data):
    pack = prong.pack(data)
    before = snapshot(pack)
    twin = write_twin(prong.folder / "twin", [UNSAMPLED])
    assert f"warning: {pack} was made from {data}," in prong.succeed("pack", twin, pack).stderr
    other = write_twin(prong.folder / "other", range(COUNT))
    prong.fail("pack", other, pack, match="is a pack of other files")
    assert snapshot(pack) == before
    (pack / "part-00000.prong").unlink()
    for _ in range(2):
        assert f"was made from {data}," in prong.succeed("pack", twin, pack).stderr


@pytest.mark.parametrize("has_stamp", [True, False])
def test_an_unfinished_pack_keeps_no_part_of_its_twin(prong, data, has_stamp):
    pack = prong.pack(data)
    index = (pack / "index.prong").rename(pack / "unfinished.prong")
    (pack / "part-00002.prong").unlink()
    if not has_stamp:
        edit_index(index, without_content_stamp)
    log = prong.succeed("pack", write_twin(data, range(COUNT)), pack).stderr
    assert "is made from the start" in log
    assert_holds(prong, pack, data)


def test_a_pack_of_format_1_is_doubted_and_never_mixed(prong, data):
    pack = prong.pack(data)
    edit_index(pack / "index.prong", as_format_1)
    before = snapshot(pack)
    assert f"warning: {pack} has no content stamp" in prong.succeed("pack", data, pack).stderr
    assert snapshot(pack) == before
    (pack / "part-00002.prong").unlink()
    prong.succeed("pack", write_twin(data, range(COUNT)), pack)
    assert_holds(prong, pack, data)

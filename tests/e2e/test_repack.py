"""Repeated rows are packed once, and a changed source only where it has changed."""

import os
import re
import shutil
import struct

import h5py
import images
import numpy as np
import pytest
from libprong import Engine
from outputs import flip_bit, snapshot
from PIL import Image
from sources import samples_of, write_tar

WHOLE_IMAGE = [{"resize": {"size": [16, 16]}}]


@pytest.fixture
def data(tmp_path):
    """Enough images for two parts."""
    return images.write_files(tmp_path / "data", images.plain_files(70))


@pytest.fixture
def engine_of(prong, libprong):
    return lambda path, **keys: Engine(libprong, prong.job({"path": path, **keys}, WHOLE_IMAGE))


@pytest.fixture
def pixels_of(engine_of):
    def pixels_of(path, **keys):
        with engine_of(path, **keys) as engine:
            return engine.epoch().view().copy()

    return pixels_of


def add_images(root, count, seed=1):
    files = images.plain_files(count, seed=seed)
    images.write_files(root, {name.replace("/", f"/{seed}-"): data for name, data in files.items()})


def format_of(pack):
    return struct.unpack_from("<I", (pack / "index.prong").read_bytes(), 16)[0]


def part_bytes(pack):
    return sum(path.stat().st_size for path in pack.rglob("part-*"))


def parts_of(pack):
    return sorted(str(path.relative_to(pack)) for path in pack.rglob("part-*"))


def test_repeated_rows_are_stored_once(prong, data, pixels_of):
    path = data / "list.txt"
    path.write_text("".join(f"{file} {label}\n" for file, label in samples_of(data) * 3))
    plain, pack = prong.pack(data), prong.fresh_path("pack")
    log = prong.succeed("pack", path, pack, ranks=2).stderr
    assert "packed 70 images" in log and "140 more rows repeat an image" in log
    assert (format_of(plain), format_of(pack)) == (2, 3)
    assert part_bytes(pack) < part_bytes(plain) + 140 * 64
    assert np.array_equal(pixels_of(pack), pixels_of(path))
    # The first rows are left out, so the later ones must get the records.
    ids = list(range(209, 100, -1))
    copy = prong.pack(pack, "--set", f"dataset.select={ids}")
    assert np.array_equal(pixels_of(copy), pixels_of(path, select=ids))
    assert part_bytes(copy) < part_bytes(pack)


def test_an_update_reuses_only_the_records_of_unchanged_bytes(prong, data, pixels_of):
    bitmap = data / "class0/big.bmp"
    bitmap.write_bytes(images.encode(images.picture((80, 80), 1), "BMP"))
    pack = prong.pack(data)
    before = bitmap.stat()
    bitmap.write_bytes(images.encode(images.picture((80, 80), 2), "BMP"))
    os.utime(bitmap, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert bitmap.stat().st_size == before.st_size
    add_images(data, 4)
    (data / "class1/0001.jpg").unlink()
    (data / "class2/0002.jpg").rename(data / "class0/moved.jpg")
    part = pack / "part-00001.prong"
    flip_bit(part, part.stat().st_size - 70)
    log = prong.succeed("pack", data, pack, "--drop-missing", ranks=2).stderr
    # Four are new, one has changed, and the record of one is damaged.
    assert "reused 68 of the 74 images" in log and "warning" not in log
    assert np.array_equal(pixels_of(pack), pixels_of(data))
    assert parts_of(pack) == ["update-1/part-00000.prong", "update-1/part-00001.prong"]

    shutil.rmtree(data / "class2")
    log = prong.succeed("pack", data, pack, "--drop-missing").stderr
    assert re.search(r"had 74 samples and now has \d+", log)
    assert parts_of(pack) == ["update-2/part-00000.prong"]
    (pack / parts_of(pack)[0]).unlink()
    prong.succeed("pack", data, pack)
    assert np.array_equal(pixels_of(pack), pixels_of(data))


def test_masks_go_with_updated_copied_and_cached_records(prong, tmp_path):
    data = images.write_files(tmp_path / "data", images.plain_files(6))

    def write_mask(path, value):
        mask = Image.new("L", Image.open(path).size, value)
        images.write_files(tmp_path / "masks", {f"{path.stem}.png": images.encode(mask, "PNG")})

    def masks_of(**dataset):
        output = prong.stage(prong.job(dataset, WHOLE_IMAGE, shuffle=False))
        with h5py.File(output.segments()[0]) as file:
            return [int(np.unique(mask).item()) for mask in file["masks"]]

    paths = [path for path, _ in samples_of(data)]
    for value, path in enumerate(paths[:5]):
        write_mask(path, value)
    keys = {"path": data, "masks": "masks", "cache": "cache"}
    assert masks_of(**keys, select=[4, 1]) == [4, 1]
    write_mask(paths[5], 5)
    pack = prong.pack(data, "--set", "dataset.masks=masks")
    write_mask(paths[1], 9)
    log = prong.succeed("pack", data, pack, "--set", "dataset.masks=masks").stderr
    assert "reused 6 of the 6 images" in log
    assert masks_of(path=prong.pack(pack, "--set", "dataset.select=[5, 1, 0]")) == [5, 9, 0]


def test_names_in_quotes_are_another_selection_than_ids(prong, tmp_path):
    root = images.write_files(
        tmp_path / "numbered",
        {f"a/{n}.bmp": images.encode(images.picture((8, 8), n), "BMP") for n in (1, 2, 3)},
    )
    pack = prong.pack(root, "--set", "dataset.select=[2, 1]")
    prong.fail("pack", root, pack, "--set", 'dataset.select=["2", "1"]', match="other dataset keys")


def test_only_a_pack_of_the_same_source_is_updated(prong, data):
    pack = prong.pack(data)
    before = snapshot(pack)
    keys = ["--set", "dataset.limit=9", "--drop-missing"]
    prong.fail("pack", data, pack, *keys, match="with other dataset keys")
    assert snapshot(pack) == before


def test_an_update_drops_no_image_unless_asked(prong, tmp_path, pixels_of):
    data = images.write_files(tmp_path / "data", images.plain_files(6))
    (data / "class0/bad.jpg").write_bytes(b"no image")
    pack = prong.pack(data)
    before, expected = snapshot(pack), pixels_of(pack)
    # Other datasets come to lie at the same path: a larger one, and one with the same names.
    shutil.rmtree(data)
    add_images(data, 9)
    prong.fail("pack", data, pack, match="lacks the files of 6 samples .*--drop-missing")
    assert snapshot(pack) == before
    images.write_files(data, images.plain_files(6, seed=5))
    prong.fail("pack", data, pack, ranks=2, match="other images for 6 samples .*--drop-missing")
    assert np.array_equal(pixels_of(pack), expected)
    assert "going on with" in prong.succeed("pack", data, pack, "--drop-missing").stderr
    assert np.array_equal(pixels_of(pack), pixels_of(data))


def test_a_job_keeps_the_parts_that_it_started_with(prong, data, engine_of, pixels_of):
    pack, expected = prong.pack(data), pixels_of(data)
    with engine_of(pack) as engine:
        add_images(data, 3)
        assert "a job still reads the earlier parts" in prong.succeed("pack", data, pack).stderr
        assert np.array_equal(engine.epoch().view(), expected)
        assert np.array_equal(pixels_of(pack), pixels_of(data))
    assert "already complete" in prong.succeed("pack", data, pack).stderr
    assert all(name.startswith("update-1/") for name in parts_of(pack))


@pytest.mark.slow
def test_a_killed_update_loses_nothing(prong, large, tmp_path, pixels_of):
    paths = sorted(large.glob("*/*"))
    source = images.repeat_files(tmp_path / "data", paths[:1], 20)
    pack, expected = prong.pack(source), pixels_of(source)
    images.repeat_files(source / "class0", paths, 200)
    process = prong.start("pack", source, pack, "--threads", 1)
    process.kill_when(lambda: list(pack.glob("update-1/part-*.prong")), "the first part")
    assert np.array_equal(pixels_of(pack), expected)
    assert "going on with" in prong.succeed("pack", source, pack).stderr
    ids = list(range(0, 220, 7))
    assert np.array_equal(pixels_of(pack, select=ids), pixels_of(source, select=ids))


@pytest.mark.parametrize("kind", ["folders", "tar"])
def test_a_cache_takes_the_records_of_its_stale_pack(prong, data, engine_of, pixels_of, kind):
    def source():
        if kind == "folders":
            return data
        members = {path.name: path.read_bytes() for path, _ in samples_of(data)}
        write_tar(prong.folder / "all.tar", members.items())
        return prong.folder / "all.tar"

    keys = {"cache": prong.folder / "cache", "labels": "none"}
    pixels_of(source(), **keys)
    add_images(data, 5)
    with engine_of(path := source(), **keys) as engine:
        assert any("reused 70 of the 75 images" in line for _, line in engine.messages)
        assert np.array_equal(engine.epoch().view(), pixels_of(path, labels="none"))
    assert [format_of(pack) for pack in keys["cache"].glob("pack-*")] == [2]
    add_images(data, 1, seed=2)
    job = prong.job({"path": source(), **keys})
    assert "reused 75 of the 76 images" in prong.succeed("run", job).stderr
    assert len(list(keys["cache"].glob("pack-*"))) == 1

"""Zip archives give what zipfile reads, labelled as ImageFolder labels the unpacked tree."""

import io
import json
import random
import shutil
import struct
import subprocess
import zipfile
import zlib

import images
import numpy as np
import prong
import pytest
from archives import RECIPE, assert_images, png, read, refused, refused_under_a_memory_cap
from sources import assert_same_every_way
from torchvision.datasets import ImageFolder

# The order of their whole paths is not ImageFolder's.
NAMES = [
    "a/2.png",
    "a/10.PNG",
    "a/b/0.png",
    "a/b c/0.png",
    "a/b/c/0.png",
    "a/c.png",
    "a b/0.png",
    "a.b/0.png",
    "é/ü.png",
    "B/0.png",
]
FILES = {name: png(seed) for seed, name in enumerate(NAMES)}
TWO = {"cat/0.png": png(0), "dog/0.png": png(1)}


class Pipe(io.BytesIO):
    """zipfile cannot go back in it, and so puts a data descriptor after each member."""

    def seek(self, *_):
        raise OSError


def write(path, files, method=zipfile.ZIP_STORED, kind=io.BytesIO, comment=b""):
    stream = kind()
    with zipfile.ZipFile(stream, "w", method) as archive:
        archive.comment = comment
        for name, content in files.items():
            archive.writestr(name, content)
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(stream.getvalue())
    return path


def patch(path, signature, at, form, *values):
    content = bytearray(path.read_bytes())
    struct.pack_into(form, content, content.rindex(signature) + at, *values)
    path.write_bytes(content)
    return path


def under(top, files):
    return {top + name: content for name, content in files.items()}


def classes_of(batch):
    return [batch.classes[label] for label in batch.labels]


@pytest.mark.parametrize("seed", range(16))
def test_every_form_gives_the_unpacked_trees_samples(tmp_path, monkeypatch, caplog, seed):
    draw = random.Random(seed)
    top = draw.choice(["", "photos/", "data/train/"])
    extras = {"a/": b"", "a/notes.txt": b"x", "README": b"x"}
    hidden = {"__MACOSX/a/._2.png": b"x", top + "a/._2.png": b"x", top + ".git/0.png": b"x"}
    members = [*under(top, {**FILES, **extras}).items(), *hidden.items()]
    draw.shuffle(members)
    with monkeypatch.context() as limits:
        if seed & 4:
            limits.setattr(zipfile, "ZIP64_LIMIT", 100)
        comment = draw.choice([b"", b"a comment" * 5000])
        method, kind = seed % 2 * zipfile.ZIP_DEFLATED, Pipe if seed & 2 else io.BytesIO
        path = write(tmp_path / "a.zip", dict(members), method, kind, comment)
    assert (b"PK\x06\x06" in path.read_bytes()) == bool(seed & 4)
    if seed & 8:
        path.write_bytes(b"a program that unpacks it" + path.read_bytes())
    with zipfile.ZipFile(path) as archive:
        archive.extractall(tmp_path / "tree", set(archive.namelist()) - set(hidden))
    folder, batch = ImageFolder(tmp_path / "tree" / top), read(path)
    assert_images(batch, [image for image, _ in folder])
    assert batch.labels.tolist() == folder.targets and list(batch.classes) == folder.classes
    assert batch.paths == [name.replace(f"{tmp_path}/tree/", "a.zip#") for name, _ in folder.imgs]
    assert not [line for line in caplog.messages if "left out" in line or "no images" in line]


@pytest.mark.skipif(not shutil.which("zip"), reason="needs Info-ZIP")
@pytest.mark.parametrize("flags", [["-0"], ["-fz"], ["-fd"]])
def test_what_info_zip_writes(tmp_path, flags):
    root = images.write_files(tmp_path / "top", FILES)
    subprocess.run(["zip", "-qr", *flags, "a.zip", "top"], cwd=tmp_path, check=True)
    batch, folder = read(tmp_path / "a.zip"), ImageFolder(root)
    assert_images(batch, [image for image, _ in folder])
    assert list(batch.classes) == folder.classes


def test_names_in_other_encodings(tmp_path):
    path = write(tmp_path / "a.zip", {"cafX/0.png": png(0), "YY/0.png": png(1)})
    path.write_bytes(
        path.read_bytes().replace(b"cafX/", b"caf\x82/").replace(b"YY/", "ü/".encode())
    )
    assert zipfile.ZipFile(path).namelist()[0] == "café/0.png"
    assert list(read(path).classes) == ["café", "ü"]

    member, name = zipfile.ZipInfo("?/0.png"), "猫/0.png".encode()
    member.extra = struct.pack("<HHBI", 0x7075, 5 + len(name), 1, zlib.crc32(b"?/0.png")) + name
    write(path, {member: png(0), "dog\\0.png": png(1), "./ant/0.png": png(2)})
    assert list(read(path).classes) == ["ant", "dog", "猫"]


def test_several_archives_are_one_tree(tmp_path, caplog):
    write(tmp_path / "a/1.zip", {"top/dog/0.png": png(0)})
    write(tmp_path / "a/2.zip", {"top/dog/0.png": png(2), "top/cat/0.png": png(1)})
    batch = read(tmp_path / "a/*.zip")
    assert_images(batch, map(png, range(3)))
    assert classes_of(batch) == ["dog", "cat", "dog"]

    for name in ("cat", "dog"):
        write(tmp_path / f"b/{name}.zip", {"0.png": png(0)})
        write(tmp_path / f"c/{name}.zip", {f"{name}/0.png": png(0)})
    assert classes_of(read(tmp_path / "b/*.zip", label_field="folder")) == ["cat", "dog"]
    assert classes_of(read(tmp_path / "c/*.zip")) == ["cat", "dog"]

    for part in (1, 2):
        write(tmp_path / f"d/{part}.zip", under(f"part{part}/", TWO))
    assert "top folders" not in caplog.text
    read(tmp_path / "d")
    assert "top folders, such as part1" in caplog.text
    assert classes_of(read(tmp_path / "d", label_field="folder")) == ["cat", "dog"] * 2


@pytest.mark.parametrize(
    ("files", "warning", "keys", "labels"),
    [
        (
            {**under("x/train/", TWO), **under("x/test/", TWO)},
            "set dataset.root to one, such as x/train",
            {"root": "x/train"},
            [0, 1],
        ),
        (
            {**TWO, "cover.png": png(2)},
            "left out: 1, such as cover.png",
            {"labels": "none"},
            [-1] * 3,
        ),
        (
            {**TWO, "dog/1.jfif": png(2)},
            "left out: 1, such as dog/1.jfif",
            {"image_field": "all"},
            [0, 1, 1],
        ),
        (
            {**TWO, "emu.zip": b"", "dog/1.HEIC": b""},
            "cannot decode, are left out: 2",
            {"format": "zip"},
            [0, 1],
        ),
        (
            {**TWO, "cat/0.txt": b"7", "dog/0.txt": b"5"},
            "2 members beside the images",
            {"label_field": "txt"},
            [7, 5],
        ),
        ({**TWO, "docs/": b""}, "#docs has no images", {"label_field": "folder"}, [0, 1]),
        (
            {**TWO, "cat/0.cls": b"7", "dog/0.cls": b"5"},
            "members such as cat/0.cls",
            {"label_field": "cls"},
            [7, 5],
        ),
        (
            {**TWO, "labels.csv": b""},
            "holds labels.csv, which is not read",
            {"labels": "names"},
            [0, 1],
        ),
    ],
)
def test_a_doubt_gets_a_warning_that_a_key_settles(tmp_path, caplog, files, warning, keys, labels):
    path = write(tmp_path / "a.zip", files)
    assert read(path, **keys).labels.tolist() == labels and warning not in caplog.text
    read(path)
    assert warning in caplog.text and f"dataset.{next(iter(keys))}" in caplog.text


def test_members_beside_an_image_give_fields_and_labels(tmp_path):
    captions = ["a cat\r\n", "", " é\0", "12"]
    files = {}
    for row, caption in enumerate(captions):
        meta = {"tags": [row, 1], "about": {"kind": "xy"[row % 2]}, **({"age": row} if row else {})}
        files |= {f"v1.{row}.png": png(row), f"v1.{row}.cls": b"\xef\xbb\xbf%d\r\n" % (9 - row)}
        files |= {
            f"v1.{row}.json": json.dumps(meta),
            **({f"v1.{row}.TXT": caption} if caption else {}),
        }
    path = write(tmp_path / "a.zip", files, zipfile.ZIP_DEFLATED)
    batch = read(path, fields={"caption": "txt", "tags": "tags", "age": "age"})
    assert batch.labels.tolist() == [9, 8, 7, 6] and batch.fields["caption"] == captions
    assert batch.fields["tags"].tolist() == [[row, 1] for row in range(4)]
    assert np.array_equal(batch.fields["age"], [np.nan, 1, 2, 3], equal_nan=True)
    assert classes_of(read(path, label_field="about.kind")) == list("xyxy")
    refused(path, "has the member or JSON key 'text'", fields=["text"])
    refused(path, r"#v1\.0\.png: no member beside it ends in 'age'", label_field="age")


def test_annotations_find_their_images_in_an_archive(tmp_path):
    path = write(tmp_path / "a.zip", under("train/", TWO))
    coco = {
        "images": [
            {"id": row, "file_name": name, "width": 16, "height": 16}
            for row, name in enumerate(TWO)
        ],
        "annotations": [
            {"id": row, "image_id": row, "category_id": 3, "bbox": [row, 2, 5, 6]} for row in (0, 1)
        ],
        "categories": [{"id": 3, "name": "animal"}],
    }
    (tmp_path / "coco.json").write_text(json.dumps(coco))
    batch = read(path, annotations=tmp_path / "coco.json")
    assert_images(batch, TWO.values())
    assert [boxes.tolist() for boxes in batch.boxes] == [[[0, 2, 5, 8]], [[1, 2, 6, 8]]]
    assert batch.labels.tolist() == [-1, -1]


def test_every_way_of_running_gives_the_samples_of_loose_files(runtime, tmp_path):
    files = sorted(images.plain_files(24).items())
    write(tmp_path / "0.zip", dict(files[:9]))
    write(tmp_path / "1.zip", dict(files[9:]), zipfile.ZIP_DEFLATED)
    expected = runtime.stage(runtime.job(images.write_files(tmp_path / "loose", dict(files))))
    assert_same_every_way(runtime, {"path": f"{tmp_path}/{{0,1}}.zip"}, expected)


def test_an_archive_must_not_change(tmp_path):
    path = write(tmp_path / "a.zip", TWO)
    with prong.Loader.from_job({"dataset": {"path": path}, "recipe": RECIPE}, 2) as loader:
        write(path, {"ant/0.png": png(2), **TWO})
        with pytest.raises(prong.ProngError, match=r"a\.zip has changed since the job started"):
            list(loader)


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_a_damaged_member_stops_the_job(tmp_path, method):
    path = patch(write(tmp_path / "a.zip", TWO, method), b"PK\x03\x04", 300, "<I", 0)
    with pytest.raises((zipfile.BadZipFile, zlib.error)):
        zipfile.ZipFile(path).read("dog/0.png")
    refused(path, r"a\.zip#dog/0\.png: it is damaged", bad_budget=1)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({}, "holds no files"),
        ({"[Content_Types].xml": b"", "xl/media/0.png": png(0)}, "spreadsheet"),
        ({"x.npy": b""}, "NumPy archive"),
        ({"0.tar": b""}, r"no images, but files such as 0\.tar"),
        ({**TWO, "./cat/0.png": png(2)}, r"holds cat/0\.png twice"),
    ],
)
def test_an_archive_of_something_else_is_named(tmp_path, files, message):
    refused(write(tmp_path / "a.zip", files), message)


ENTRY, END = b"PK\x01\x02", b"PK\x05\x06"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ((ENTRY, 8, "<H", 1), "#dog/0.png: it is encrypted"),
        ((ENTRY, 10, "<H", 9), "Deflate64"),
        ((ENTRY, 10, "<H", zipfile.ZIP_BZIP2), "bzip2"),
        ((ENTRY, 10, "<H", zipfile.ZIP_LZMA), "LZMA"),
        ((ENTRY, 40, "<H", 0o120777), "it is a link"),
        ((ENTRY, 24, "<I", 2**31 - 1), "decompression bomb"),
        ((ENTRY, 24, "<I", 2**32 - 1), "larger than the limit"),
        ((ENTRY, 20, "<I", 2**31), "members overlap"),
        ((ENTRY, 42, "<I", 0), "members overlap"),
        ((ENTRY, 42, "<I", 2**31), "a member does not lie within it"),
        ((ENTRY, 28, "<H", 65535), "directory cannot be read"),
        ((END, 12, "<I", 2**32 - 2), "directory does not lie within it"),
        ((END, 4, "<H", 1), "split archive"),
        ((END, 0, "<I", 0), "cut short"),
    ],
)
def test_what_cannot_be_read_is_refused(runtime, tmp_path, change, message):
    path = patch(write(tmp_path / "a.zip", TWO, zipfile.ZIP_DEFLATED), *change)
    refused_under_a_memory_cap(runtime, path, message)


def test_bombs_are_refused(runtime, tmp_path):
    path = write(tmp_path / "a.zip", {**TWO, "dog/0.txt": bytes(17 << 20)}, zipfile.ZIP_DEFLATED)
    refused_under_a_memory_cap(runtime, path, "dog/0.txt: it is larger than the limit", "txt")
    with path.open("wb") as file:
        file.seek(3 << 30)
        file.write(END + struct.pack("<4H2IH", 0, 0, 65535, 65535, 3 << 30, 0, 0))
    refused_under_a_memory_cap(runtime, path, "directory cannot be read")


@pytest.mark.slow
def test_an_archive_of_over_4_gib_and_65536_members(tmp_path):
    path, count = tmp_path / "a.zip", 70000
    with path.open("wb") as file:
        file.seek(5 << 30)
        with zipfile.ZipFile(file, "w") as archive:
            for row in range(count):
                archive.writestr(f"{row % 2}/{row:060}.png", FILES[NAMES[row % 10]])
    batch = read(path, select=[0, count - 1])
    assert_images(batch, [FILES[NAMES[0]], FILES[NAMES[9]]])

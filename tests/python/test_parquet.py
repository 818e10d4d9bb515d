"""Parquet files give what pyarrow and Hugging Face's datasets read from them."""

import json
import math
import os
import random
import struct

import images
import numpy as np
import prong
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from archives import (
    RECIPE,
    SIDE,
    assert_images,
    bytes_read,
    png,
    read,
    refused,
    refused_under_a_memory_cap,
)
from PIL import Image
from sources import assert_same_every_way

ROWS = 60
IMAGES = [png(seed % 50) for seed in range(ROWS)]  # a dictionary holds the repeats once
CLASSES = ["zebra", "äffchen", 'say "cheese"']
OLD_LAYOUT = {"row_group_size": 25}
PLAIN = {"compression": "none", "use_dictionary": False}


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "home"))
    return tmp_path / "home/prong/packs"


def hub_table(files=IMAGES, classes=CLASSES, **columns):
    """As `datasets` writes it."""
    features = {"image": {"_type": "Image"}, "label": {"names": classes, "_type": "ClassLabel"}}
    image = [{"bytes": file, "path": f"{row}.png"} for row, file in enumerate(files)]
    columns = {"image": image, "label": [row % 3 for row in range(len(files))], **columns}
    return pa.table(columns, metadata={"huggingface": json.dumps({"info": {"features": features}})})


def write(path, table, **options):
    path.parent.mkdir(exist_ok=True)
    pq.write_table(table, path, **options)
    return path


def random_table(draw):
    """Returns the table, and the width of each of its columns of lists."""
    rate = draw.choice([0, 0.3])

    def column(make, kind):
        return pa.array([None if draw.random() < rate else make() for _ in range(ROWS)], kind)

    def element():
        return None if draw.random() < rate else draw.randrange(-9, 9)

    columns = {
        "text": column(lambda: draw.choice(["007", "a\0b", " é\r\n", "x" * 900]), pa.string()),
        "large": column(lambda: f"word {draw.random()}", pa.large_string()),
        "flag": column(lambda: draw.random() < 0.5, pa.bool_()),
        "small": column(lambda: draw.randrange(-128, 128), pa.int8()),
        "unsigned": column(lambda: draw.randrange(2**32), pa.uint32()),
        "long": column(lambda: draw.randrange(-(2**53), 2**53), pa.int64()),
        "half": column(lambda: np.float16(draw.choice([6e-8, -0.3, 65504])), pa.float16()),
        "single": column(draw.random, pa.float32()),
        "double": column(lambda: draw.choice([math.inf, -1e300, 0.1]), pa.float64()),
        "vector": column(lambda: [element() for _ in range(7)], pa.list_(pa.int32())),
        "bits": column(lambda: [draw.random() < 0.2 for _ in range(11)], pa.large_list(pa.bool_())),
        "fixed": pa.array([[draw.random()] * 2 for _ in range(ROWS)], pa.list_(pa.float32(), 2)),
        "meta": column(lambda: {"age": element()}, pa.struct({"age": pa.int16()})),
    }
    table = hub_table(**columns)
    if not rate and draw.random() < 0.7:
        table = table.cast(
            pa.schema([f.with_nullable(False) for f in table.schema], table.schema.metadata)
        )
    return table, {"vector": 7, "bits": 11, "fixed": 2}


@pytest.mark.parametrize("seed", range(32))
def test_every_layout_gives_what_pyarrow_wrote(tmp_path, seed):
    draw = random.Random(seed)
    table, widths = random_table(draw)
    path = write(
        tmp_path / "a.parquet",
        table,
        compression=["none", "snappy", "zstd", "gzip"][seed % 4],
        data_page_version=["1.0", "2.0"][seed // 4 % 2],
        use_dictionary=bool(seed // 8 % 2),
        version=draw.choice(["1.0", "2.6"]),
        row_group_size=draw.choice([1, 17, ROWS]),
        data_page_size=draw.choice([1, 3000, 1 << 20]),
        dictionary_pagesize_limit=draw.choice([20, 5000, 1 << 20]),
        write_batch_size=draw.choice([1, 5, 1024]),
        write_statistics=draw.random() < 0.5,
        write_page_index=draw.random() < 0.5,
        write_page_checksum=draw.random() < 0.5,
        use_compliant_nested_type=draw.random() < 0.5,
    )
    # pyarrow 25 cannot read back some of these: lists in groups of one row, with tiny pages.
    expected = table.flatten().to_pydict()
    names = [name for name in expected if name != "image.bytes"]
    batch = read(path, fields={name.replace(".", "_"): name for name in names})
    assert_images(batch, expected["image.bytes"])
    assert batch.labels.tolist() == expected["label"] and list(batch.classes) == CLASSES
    for name in names:
        got, values = batch.fields[name.replace(".", "_")], expected[name]
        if name in ("text", "large", "image.path"):
            assert got == [value or "" for value in values]
            continue
        if name in widths:
            values = [value or [None] * widths[name] for value in values]
        wanted = np.array(values, float)
        assert np.array_equal(got, wanted, equal_nan=True), name
        is_real = name in ("half", "single", "double", "fixed") or np.isnan(wanted).any()
        assert got.dtype == (np.float64 if is_real else np.int64), name


def test_what_datasets_writes_gives_what_it_reads(tmp_path, home, caplog):
    import datasets

    exif = Image.Exif()
    exif[0x0112] = 6
    files = [*IMAGES[:9], images.encode(images.picture((SIDE, SIDE), 1), exif=exif)]
    features = {
        "caption": datasets.Value("string"),
        "picture": datasets.Image(),
        "kind": datasets.ClassLabel(names=CLASSES),
        "tags": datasets.Sequence(datasets.Value("int8")),
    }
    rows = {
        "caption": [f"photo № {row}" for row in range(10)],
        "picture": [{"bytes": file, "path": None} for file in files],
        "kind": [2, 0, 1, -1, 2, 0, 1, 2, 2, 2],
        "tags": [[row % 2, 1] for row in range(10)],
    }
    path = tmp_path / "train-00000-of-00001.parquet"
    datasets.Dataset.from_dict(rows, datasets.Features(features)).to_parquet(path)
    theirs = datasets.Dataset.from_parquet(str(path), cache_dir=str(tmp_path / "hf"))[:]

    batch = read(path, fields=["caption", "tags"], exif_orientation=True)
    assert_images(batch, theirs["picture"])
    assert batch.labels.tolist() == theirs["kind"] and list(batch.classes) == CLASSES
    assert batch.fields["caption"] == theirs["caption"]
    assert batch.fields["tags"].tolist() == theirs["tags"]
    assert batch.paths[3] == f"{path.name}#3" and not home.exists()
    assert_images(read(path, exif_orientation=False), files)
    assert "EXIF" not in caplog.text
    assert_images(read(path), files)
    assert "set dataset.exif_orientation to true" in caplog.text


@pytest.mark.parametrize(
    "options", [OLD_LAYOUT, pytest.param(PLAIN, marks=pytest.mark.slow)], ids=["old", "plain"]
)
def test_every_way_of_running_gives_the_samples_of_loose_files(runtime, tmp_path, options):
    files = {
        f"{row % 3}/{row:02}.jpg": images.encode(images.picture((40, 30), row)) for row in range(24)
    }
    loose = images.write_files(tmp_path / "loose", files)
    table = hub_table(
        [files[name] for name in sorted(files)], ["0", "1", "2"], label=sorted([0, 1, 2] * 8)
    )
    write(tmp_path / "data/train-00000-of-00002-0a1b.parquet", table[:9], **options)
    write(tmp_path / "data/train-00001-of-00002-ffe2.parquet", table[9:], **options)
    expected = runtime.stage(runtime.job(loose))
    assert_same_every_way(runtime, {"path": tmp_path / "data"}, expected)


def test_of_several_paths_only_the_compressed_one_is_packed(tmp_path, home):
    table = hub_table(caption=[f"row {row}" for row in range(ROWS)])
    paths = [
        write(tmp_path / "a.parquet", table[:30], **PLAIN),
        write(tmp_path / "b.parquet", table[30:]),
    ]
    batch = read(paths, fields=["caption"], select=[4, 29, 30, 59])
    assert_images(batch, [IMAGES[row] for row in (4, 29, 30, 59)])
    assert batch.fields["caption"] == ["row 4", "row 29", "row 30", "row 59"]
    assert len(list(home.glob("pack-*"))) == 1


@pytest.mark.parametrize("use_dictionary", [True, pytest.param(False, marks=pytest.mark.slow)])
def test_compressed_pages_are_packed_and_each_is_read_once(tmp_path, home, caplog, use_dictionary):
    noise = np.random.default_rng(0)
    files = [png(row % 5) + noise.bytes(50000) for row in range(300)]
    path = write(
        tmp_path / "a.parquet", hub_table(files), row_group_size=100, use_dictionary=use_dictionary
    )
    read(write(tmp_path / "imports.parquet", hub_table(), **PLAIN))
    assert not home.exists()
    before = bytes_read()
    with prong.Loader.from_job({"dataset": {"path": path}, "recipe": RECIPE}, 1):
        # The content stamp reads 64 KiB in each of 64 places.
        assert 1 < (bytes_read() - before - (64 << 16)) / path.stat().st_size < 1.15
    assert f"{home}; set dataset.cache" in caplog.text
    (index,) = home.glob("pack-*/index.prong")
    made = index.stat().st_mtime_ns
    assert_images(read(path), files)
    assert index.stat().st_mtime_ns == made

    write(path, hub_table(files[::-1]), row_group_size=100, use_dictionary=use_dictionary)
    assert_images(read(path), files[::-1])
    read(path, cache=tmp_path / "own")
    assert len(list(tmp_path.glob("own/pack-*"))) == 1 and not index.exists()


def test_a_pack_that_does_not_fit_at_home_is_refused_at_once(runtime, tmp_path, home):
    # A dictionary holds each image once, and a pack would hold it for each row.
    files = [png(seed) + np.random.default_rng(seed).bytes(250_000) for seed in range(4)]
    column = pa.DictionaryArray.from_arrays(np.arange(40_000, dtype=np.int32) % 4, files)
    path = write(tmp_path / "large.parquet", pa.table({"image": column}))
    message = r"large\.parquet would take about 13\.\d GB.* may hold 10 GB.*set dataset\.cache"
    refused(path, message)
    runtime.fail("run", runtime.job(path), ranks=2, match=message)
    assert not list(home.glob("*pack-*"))


def test_the_other_packs_at_home_count_too(tmp_path, home):
    first, second = (write(tmp_path / f"{name}.parquet", hub_table()) for name in "ab")
    read(first)
    other = home / f"pack-{'0' * 16}-{'0' * 16}/part-00007.prong"
    other.parent.mkdir()
    other.touch()
    os.truncate(other, 10**10)
    refused(second, "of which other packs take 10 GB; set dataset.cache")
    assert_images(read(first), IMAGES)
    assert_images(read(second, cache=home), IMAGES)


def test_a_small_limit_and_explain_make_no_pack(runtime, tmp_path, home, caplog):
    path = write(tmp_path / "a.parquet", hub_table())
    batch = read(path, limit=6)
    assert_images(batch, [IMAGES[int(name.split("#")[1])] for name in batch.paths])
    assert "not packed for 6 of its 60 samples" in caplog.text
    job = runtime.job({"path": path, "limit": 6})
    assert runtime.succeed("run", job, ranks=2).stderr.count("not packed for 6") == 1
    assert len(runtime.explain(runtime.job(path))) == ROWS
    assert not home.exists()
    read(path, limit=7)
    assert len(list(home.glob("pack-*"))) == 1


def test_lists_of_classes_give_a_flag_for_each(tmp_path, caplog):
    import datasets

    def write_lists(name, lists, classes=CLASSES):
        feature = datasets.List(datasets.ClassLabel(names=classes))
        features = datasets.Features({"image": datasets.Image(), "labels": feature})
        rows = {"image": [{"bytes": file} for file in IMAGES[: len(lists)]], "labels": lists}
        datasets.Dataset.from_dict(rows, features).to_parquet(tmp_path / name)
        return tmp_path / name

    path = write_lists("0.parquet", [None, [2, 0], [], [1, 1], [-1]])
    got = read(path, fields=["labels"]).fields["labels"]
    unknown = [np.nan] * 3
    assert np.array_equal(got, [unknown, [1, 0, 1], [0, 0, 0], [0, 1, 0], unknown], equal_nan=True)
    assert "several classes" not in caplog.text
    read(path)
    assert "name it in dataset.fields" in caplog.text and "has no labels" not in caplog.text
    write_lists("1.parquet", [[0]], CLASSES[::-1])
    refused(tmp_path, r"1\.parquet: the classes of its column 'labels'", fields=["labels"])


@pytest.mark.parametrize("form", ["Sequence", "list"])
def test_lists_of_classes_as_earlier_datasets_wrote_them(tmp_path, form):
    element = {"names": CLASSES, "_type": "ClassLabel"}
    feature = [element] if form == "list" else {"feature": element, "_type": form}
    metadata = {"huggingface": json.dumps({"info": {"features": {"tags": feature}}})}
    table = pa.table({"image": IMAGES[:3], "tags": [[1], [2], [3]]}, metadata=metadata)
    got = read(write(tmp_path / "a.parquet", table[:2], **PLAIN), fields=["tags"]).fields["tags"]
    assert got.tolist() == [[0, 1, 0], [0, 0, 1]] and got.dtype == np.int64
    path = write(tmp_path / "b.parquet", table, **PLAIN)
    refused(path, "row 2: .* holds 3, and has only 3 classes", fields=["tags"])


def test_a_regression_target_is_no_label(tmp_path):
    table = pa.table({"image": IMAGES[:2], "target": [0.5, 2.0]})
    batch = read(write(tmp_path / "a.parquet", table, **PLAIN), fields=["target"])
    assert batch.fields["target"].tolist() == [0.5, 2] and batch.labels.tolist() == [-1, -1]


@pytest.mark.parametrize(
    "options",
    [PLAIN, {"compression": "none"}, {"row_group_size": 1}],
    ids=["plain", "dictionary", "single"],
)
def test_a_file_that_is_read_in_place_must_not_change(tmp_path, home, options):
    path = write(tmp_path / "a.parquet", hub_table(), **options)
    job = {"dataset": {"path": path}, "recipe": RECIPE, "epochs": 1000}
    with prong.Loader.from_job(job, ROWS) as loader:
        write(path, hub_table(IMAGES[::-1]), **options)
        with pytest.raises(prong.ProngError, match=r"a\.parquet has changed since the job started"):
            list(loader)
    assert not home.exists()


@pytest.mark.parametrize(
    "options",
    [
        PLAIN,
        OLD_LAYOUT,
        {"use_dictionary": False, "write_statistics": False},
        {"use_dictionary": False, "data_page_version": "2.0"},
    ],
)
def test_a_null_image_is_a_bad_one_that_keeps_its_row(tmp_path, options):
    cells = [None if row == 7 else {"bytes": file} for row, file in enumerate(IMAGES)]
    path = write(tmp_path / "a.parquet", hub_table(image=cells), **options)
    batch = read(path, bad_budget=0.1)
    assert np.flatnonzero(~batch.valid).tolist() == [7]
    batch.views = (batch.images[8:],)
    assert_images(batch, IMAGES[8:])
    refused(path, r"a\.parquet#7", on_error="fail")


def test_plain_binary_and_labels_of_any_type(tmp_path):
    names = [["cat", "ant", "bee"][row % 3] for row in range(ROWS)]
    columns = {
        "jpg": IMAGES,
        "Class": names,
        "n": [row * 2.0 for row in range(ROWS)],
        "hash": [b"x"] * ROWS,
    }
    path = write(
        tmp_path / "a.parquet",
        pa.table({**columns, "id": pa.array([2**64 - 1] * ROWS, pa.uint64())}),
        **PLAIN,
    )
    batch = read(path, fields=["id"])
    assert_images(batch, IMAGES)
    assert [batch.classes[label] for label in batch.labels] == names
    assert batch.fields["id"][0] == str(2**64 - 1)
    assert read(path, label_field="n").labels.tolist() == columns["n"]
    assert set(read(path, labels="none").labels) == {-1}


@pytest.mark.parametrize("form", ["struct", "typed struct", "text"])
def test_a_column_of_paths_names_loose_files(tmp_path, form):
    names = [f"{'ab'[row % 2]}/{row}.png" for row in range(8)]
    root = images.write_files(tmp_path / "root", dict(zip(names, IMAGES, strict=False)))
    kind = (
        pa.struct({"bytes": pa.binary(), "path": pa.string()}) if form == "typed struct" else None
    )
    cells = (
        names
        if form == "text"
        else pa.array([{"bytes": None, "path": name} for name in names], kind)
    )
    path = write(tmp_path / "a.parquet", hub_table(IMAGES[:8], image=cells))
    refused(path, r"only the paths.*a/0\.png, is not there; set dataset\.root")
    assert_images(read(path, root=root), IMAGES[:8])
    batch = read(path.rename(root / "a.parquet"), label_field="folder")
    assert_images(batch, IMAGES[:8])
    assert batch.labels.tolist() == [0, 1] * 4 and batch.paths[1] == "b/1.png"


MIXED = [{"bytes": None if row == 5 else file, "path": "x.png"} for row, file in enumerate(IMAGES)]


@pytest.mark.parametrize(
    ("columns", "options", "keys", "message"),
    [
        ({}, {"compression": "brotli"}, {}, "compressed with BROTLI"),
        ({}, {"compression": "lz4"}, {}, "compressed with LZ4_RAW"),
        (
            {},
            {**PLAIN, "column_encoding": {"image.bytes": "DELTA_BYTE_ARRAY"}},
            {},
            "'image.bytes': .* DELTA_BYTE_ARRAY",
        ),
        (
            {},
            {**PLAIN, "column_encoding": {"label": "DELTA_BINARY_PACKED"}},
            {},
            "'label': .* DELTA_BINARY_PACKED",
        ),
        ({}, {}, {"fields": ["lable"]}, "no column 'lable'.*image.path, label"),
        ({}, {}, {"image_field": "label"}, "no column 'label' with the bytes"),
        ({}, {}, {"root": "/"}, "dataset.root does not apply"),
        ({"label": [3] * ROWS}, {}, {}, "row 0: the label 3 is not among the file's 3 classes"),
        ({"x": [[1]] * ROWS}, {}, {"label_field": "x"}, "holds lists.*dataset.fields"),
        ({"x": [[1], [1, 2]] * 30}, {}, {"fields": ["x"]}, "row 1: .*2 values here and 1 before"),
        ({"x": [["a"]] * ROWS}, {}, {"fields": ["x"]}, "holds lists of text"),
        ({"x": [[[1]]] * ROWS}, {}, {"fields": ["x"]}, "holds lists of lists"),
        ({"x": pa.array([1] * ROWS, pa.timestamp("ns"))}, {}, {"fields": ["x"]}, "dates or times"),
        ({"x": pa.array([1] * ROWS, pa.decimal128(5))}, {}, {"fields": ["x"]}, "holds decimals"),
        ({"image": MIXED}, {}, {}, "row 5: some rows hold an image's bytes and others"),
        ({"image": ["https://example.org/a.png"] * ROWS}, {}, {}, "download the images first"),
    ],
)
def test_what_cannot_be_read_is_refused_by_name(tmp_path, columns, options, keys, message):
    path = write(tmp_path / "a.parquet", hub_table(**columns), **options)
    refused(path, rf"a\.parquet.*{message}", **keys)


def test_nothing_ambiguous_is_guessed(tmp_path):
    path = write(tmp_path / "a.parquet", pa.table({"left": IMAGES, "right": IMAGES[::-1]}))
    refused(path, "either 'left' or 'right' .* dataset.image_field")
    assert_images(read(path, image_field="right"), IMAGES[::-1])
    features = {name: {"_type": "ClassLabel", "names": ["a", "b"]} for name in ("fine", "coarse")}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    write(
        path, pa.table({"img": IMAGES, "fine": [0] * ROWS, "coarse": [1] * ROWS}, metadata=metadata)
    )
    refused(path, "either 'fine' or 'coarse' .* dataset.label_field")

    write(tmp_path / "set/0.parquet", hub_table())
    write(tmp_path / "set/1.parquet", hub_table(classes=CLASSES[::-1]))
    refused(tmp_path / "set/*.parquet", r"1\.parquet: its classes are not those of 0\.parquet")
    assert len(read(tmp_path / "set/*.parquet", labels="numbers")) == 2 * ROWS
    write(tmp_path / "set/1.parquet", hub_table().drop_columns("label"))
    refused(tmp_path / "set", r"1\.parquet: its columns are not those of 0\.parquet")
    write(tmp_path / "set/1.parquet", hub_table()[:0])
    assert len(read(tmp_path / "set")) == ROWS
    refused(tmp_path / "set/1.parquet", "has no rows")


def test_a_page_with_a_checksum_is_checked(tmp_path):
    path = write(
        tmp_path / "a.parquet", hub_table(), write_page_checksum=True, write_statistics=False
    )
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)
    refused(path, r"a\.parquet, the page at byte \d+: .* do not match their CRC")


def varint(number):
    """A Thrift integer that is not negative."""
    groups = [2 * number >> shift & 127 for shift in range(0, number.bit_length() + 1, 7)]
    return bytes([*(group | 128 for group in groups[:-1]), groups[-1]])


def with_footer(content, change):
    size = struct.unpack("<I", content[-8:-4])[0]
    footer = change(content[-8 - size : -8])
    return content[: -8 - size] + footer + struct.pack("<I", len(footer)) + b"PAR1"


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda file: file[:-100], "cut short"),
        (lambda _: b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (lambda file: file[:-4] + b"PARE", "encrypted"),
        (lambda file: file[:-8] + b"\xff\xff\xff\x7fPAR1", "footer is longer than the file"),
        (lambda file: file[:4] + b"\xff" * 40 + file[44:], "page header at byte 4"),
        (lambda file: file[:1000] + file[9000:], "footer cannot be read"),
        (
            lambda file: with_footer(file, lambda _: b"\x29\xfc" + varint(2**40)),
            "footer cannot be read",
        ),
        (lambda file: with_footer(file, lambda _: b"\xfc" * 10**6), "footer cannot be read"),
        (
            lambda file: with_footer(
                file, lambda f: f.replace(b"\x16" + varint(ROWS), b"\x16" + varint(2**40))
            ),
            "decompression bomb",
        ),
    ],
)
def test_a_damaged_file_is_refused(runtime, tmp_path, damage, message):
    path = write(tmp_path / "a.parquet", hub_table(), **PLAIN)
    path.write_bytes(damage(path.read_bytes()))
    refused_under_a_memory_cap(runtime, path, message)


def test_bombs_are_refused(runtime, tmp_path):
    path = write(tmp_path / "page.parquet", hub_table([bytes(80 << 20)]), compression="zstd")
    refused_under_a_memory_cap(runtime, path, "would unpack to 83886084")

    def repeated(value, rows):
        return pa.DictionaryArray.from_arrays(np.zeros(rows, np.int32), [value])

    table = pa.table({"image": repeated(IMAGES[0], 3 << 20)})
    path = write(tmp_path / "rows.parquet", table, max_rows_per_page=1 << 20)
    refused_under_a_memory_cap(runtime, path, "decompression bomb")
    columns = {"image": repeated(IMAGES[0], 10**4), "text": repeated("x" * 10**6, 10**4)}
    path = write(tmp_path / "text.parquet", pa.table(columns), compression="zstd")
    refused_under_a_memory_cap(runtime, path, "decompression bomb", "text")
    columns["text"] = [None] * 9999 + [[0] * 60000]
    path = write(tmp_path / "lists.parquet", pa.table(columns), compression="zstd")
    refused_under_a_memory_cap(runtime, path, "decompression bomb", "text")

    path = tmp_path / "footer.parquet"
    path.write_bytes(b"PAR1")
    os.truncate(path, 3 << 30)
    with path.open("ab") as file:
        file.write(struct.pack("<I", 2 << 30) + b"PAR1")
    refused_under_a_memory_cap(runtime, path, "footer is over the limit")

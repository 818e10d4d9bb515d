"""Fields from lists, JSON lines and tar shards equal what Python's own readers give."""

import csv
import gzip
import io
import json
import math
import random

import pytest
from opened import Opener
from sources import jpeg, write_tar

IMAGE = jpeg(0)
NAMES = ["a.jpg", "my cat/b, c.jpg", "größe.jpg"]
PIECES = [*"x ,;\t\"'\n\r#\\é🙂\ufeff", "\r\n", "see b.jpg", "007", "NA"]


@pytest.fixture
def read(prong, libprong, monkeypatch):
    monkeypatch.chdir(prong.folder)
    opener = Opener(prong, libprong)
    for name in NAMES:
        opener.write(name, IMAGE)
    return opener


def caption(rng):
    return "".join(rng.choices(PIECES, k=rng.choice([0, 1, 2, 5, 200])))


def lines_of(rows, **options):
    return "".join(json.dumps(row, **options) + "\n" for row in rows)


@pytest.mark.parametrize("seed", range(12))
def test_cells_are_those_of_pythons_csv(read, seed):
    rng, text, delimiter = random.Random(seed), io.StringIO(), ",;\t"[seed % 3]
    writer = csv.writer(text, delimiter=delimiter, quoting=seed // 3 % 3)
    writer.writerow(["file_name", "title", "n", "x", "text"])
    for i in range(300):
        writer.writerow([rng.choice(NAMES), caption(rng), i - 9, rng.random(), caption(rng)])
    rows = list(csv.DictReader(io.StringIO(text.getvalue(), newline=""), delimiter=delimiter))
    data = text.getvalue().encode("utf-16" if seed == 9 else "utf-8-sig" if seed == 10 else "utf-8")
    path = read.write("metadata.csv", gzip.compress(data) if seed == 11 else data)
    opened = read(path, fields={"title": "title", "text": 5, "n": "N", "both": ["n", "x"]})
    assert opened.paths == [row["file_name"] for row in rows]
    assert opened.fields == {
        "title": [row["title"] for row in rows],
        "text": [row["text"] for row in rows],
        "n": [int(row["n"]) for row in rows],
        "both": [[float(row["n"]), float(row["x"])] for row in rows],
    }
    assert opened.summary.endswith(
        "no labels; fields: title (text), text (text), n (int64), both (2 x float64)"
    )
    assert opened.warnings == []


def test_blanks_and_stray_quotes_stay(read):
    cells = ["  a ", " ", "'a'", ' "a"', '"a" b ', '5" disk', ""]
    path = read.write("l.csv", "path,text\n" + "".join(f"a.jpg,{cell}\n" for cell in cells))
    with path.open(newline="") as file:
        expected = [row["text"] for row in csv.DictReader(file)]
    assert read(path, fields=["text"]).fields["text"] == expected


@pytest.mark.parametrize(
    ("content", "fields", "labels", "expected"),
    [
        ("path,width,text\na.jpg,9,x\n", ["text"], [-1], {"text": ["x"]}),
        ("path,class,text\na.jpg,4,x\n", ["text"], [4], {"text": ["x"]}),
        ("path,target\na.jpg,0.5\na.jpg,\n", ["target"], [-1, -1], {"target": [0.5, None]}),
        ("a.jpg\t4\tx y\n", {"text": 3}, [4], {"text": ["x y"]}),
        ('a.jpg "x  y"\nmy cat/b, c.jpg z\n', {"t": 2}, [-1, -1], {"t": ["x  y", "z"]}),
        ("path;x\na.jpg;0,5\n", ["x"], [-1], {"x": [0.5]}),
        ("path,0,1,2\na.jpg,5,6,7\n", {"v": [1, 2]}, [-1], {"v": [[6, 7]]}),
    ],
)
def test_columns(read, content, fields, labels, expected):
    opened = read(read.write("l.txt", content), fields=fields)
    assert (opened.labels, opened.fields) == (labels, expected)


@pytest.mark.parametrize(
    ("content", "fields", "message"),
    [
        ("path,text\na.jpg,x\n", ["txet"], r"has no column 'txet'.*\(2 'text'\)"),
        ("path,x,x\na.jpg,1,2\n", ["x"], "columns 2 and 3 .* are both headed 'x'"),
        ("a.jpg a cat\na.jpg dog\n", {"t": 2, "u": 3}, ":2: this row has 2 words"),
        ("path text\na.jpg a black cat\n", ["text"], ":2: this row has 4 words"),
        ("path,text\n" + "a.jpg,x\n" * 70 + "a.jpg,x,y\n", ["text"], ":72: this row has 3 columns"),
        ("path,text\na.jpg,x\na.jpg,a cat, black\n", ["text"], ":3: this row has 3 columns"),
        ("path,a,b\na.jpg,1,no idea\n", {"v": ["a", "b"]}, ":2: the field 'v' must hold numbers"),
    ],
)
def test_refused_columns(read, content, fields, message):
    read.refuses(message, read.write("l.txt", content), fields=fields)


def json_row(rng, i):
    row = {
        "mask_file_name": "a.jpg",
        "file_name": rng.choice(NAMES),
        "junk": rng.choice([math.nan, -math.inf, 2**63, -(10**40), "\ud83d", [{"label": 9}]]),
        "label": i % 3,
        "text": caption(rng) + rng.choice(["", "\0", "\b\f/"]),
        "id": f"{i:04}",
        "meta": {"size": [i, 2**53 + 1], "tags": [{"x": rng.random() * 10 ** rng.randint(-9, 9)}]},
        "a.b": i % 2 == 0,
    }
    return dict(rng.sample(list(row.items()), len(row)))


JSON_FIELDS = {"text": "text", "id": "id", "size": "meta.size", "x": "meta.tags.0.x", "even": "a.b"}


def json_fields_of(rows):
    return {
        "text": [row["text"] for row in rows],
        "id": [row["id"] for row in rows],
        "size": [row["meta"]["size"] for row in rows],
        "x": [row["meta"]["tags"][0]["x"] for row in rows],
        "even": [int(row["a.b"]) for row in rows],
    }


@pytest.mark.parametrize("form", ["plain", "gzipped", "windows"])
def test_json_lines_are_those_of_pythons_json(read, form):
    rng = random.Random(form)
    text = lines_of(json_row(rng, i) for i in range(300))
    rows = [json.loads(line) for line in text.splitlines()]
    forms = {
        "gzipped": gzip.compress(text.encode()),
        "windows": "\ufeff" + text.replace("\n", " \r\n\r\n"),
    }
    opened = read(read.write("metadata.jsonl", forms.get(form, text)), fields=JSON_FIELDS)
    assert opened.paths == [row["file_name"] for row in rows]
    assert opened.labels == [row["label"] for row in rows]
    assert opened.fields == json_fields_of(rows)
    assert "300 samples in 3 classes (0 to 2), with labels from the key 'label'" in opened.summary


def test_missing_json_values(read):
    values = [("x", 1, [1, 2]), (None, None, None), (math.nan, math.nan, [])]
    rows = [{"image": "a.jpg", "t": t, "n": n, "v": v} for t, n, v in values] + [{"image": "a.jpg"}]
    fields = {
        "t": "t",
        "n": "n",
        "v": "v",
        "pair": ["n", "v.1"],
        "json": {"from": "v", "type": "text"},
    }
    assert read(read.write("l.jsonl", lines_of(rows)), fields=fields).fields == {
        "t": ["x", "", "", ""],
        "n": [1, None, None, None],
        "v": [[1, 2]] + [[None, None]] * 3,
        "pair": [[1, 2]] + [[None, None]] * 3,
        "json": ["[1, 2]", "", "[]", ""],
    }


def test_keys_of_json_lines(read):
    row = {"picture": {"id": "a"}, "class_name": "dog", "y": 3.0}
    path = read.write("meta/l.jsonl", lines_of([row, row | {"class_name": "cat"}]))
    keys = {"image_field": "picture.id", "suffix": ".jpg", "root": "."}
    read.refuses("more than one key could hold the labels", path, **keys)
    assert read(path, **keys, label_field="class_name").labels == [1, 0]
    assert read(path, **keys, label_field="y").labels == [3, 3]
    assert read(path, **keys, fields=["y"]).labels == [1, 0]


GOOD = '{"file_name": "a.jpg", "label": 1, "v": ["x"]}\n'


@pytest.mark.parametrize(
    ("content", "keys", "message"),
    [
        (GOOD + GOOD[:20], {}, "l.jsonl:2: it is not JSON: it is cut short"),
        (GOOD + "{'file_name': 1}", {}, ":2: it is not JSON: a key in double quotes .* column 2"),
        (GOOD.strip() + GOOD, {}, ":1: it is not JSON: more follows the value"),
        (GOOD + '{"a": ' + "[" * 100_000, {}, ":2: .*nested too deeply"),
        (GOOD + "[1]\n", {}, ":2: it is not an object"),
        (GOOD + '{"label": 1}', {}, ":2: 'file_name' is not a path in this row"),
        (GOOD + '{"file_name": "a.jpg"}', {}, ":2: the label is missing"),
        ('{"file_name": "a.jpg"}\n' + GOOD, {}, ":2: this row has a label, unlike the first"),
        (GOOD.replace("1", "[1]"), {}, ":1: its label is not one number or name.*dataset.fields"),
        (GOOD.replace("a.jpg", "z.jpg"), {}, ":1: there is no file 'z.jpg'.*dataset.root"),
        ('{"url": 1}', {}, r"no value names a file; set dataset.image_field .*\('url'\)"),
        (GOOD, {"label_field": "y"}, "dataset.label_field names no key"),
        (GOOD, {"fields": ["txet"]}, "no sample of .* has the key 'txet'"),
        (GOOD, {"fields": ["v"]}, ":1: the field 'v' is a list .*'v.0'"),
        (GOOD, {"separator": "tab"}, "is JSON lines, to which dataset.separator does not apply"),
    ],
    ids=range(15),
)
def test_refused_json_lines(read, content, keys, message):
    read.refuses(message, read.write("l.jsonl", content), **keys)


def test_huge_json_is_refused_under_a_memory_cap(prong, read):
    """Each of the first two unpacks to 4 GB."""
    filler = gzip.compress(b"0," * (1 << 21)) * 1000
    read.write("line.jsonl.gz", gzip.compress(b'{"file_name": [') + filler)
    read.write("coco.json.gz", gzip.compress(b'{"images": [{"id": [') + filler)
    read.write("classes.json", b'{"x": [' + b"{}," * (1 << 23))
    cap = ("sh", "-c", 'ulimit -d 400000 && exec "$@"', "sh")
    for dataset, message in [
        ("line.jsonl.gz", ":1: the line is longer than the limit of 1 MiB"),
        ("coco.json.gz", "holds COCO annotations"),
        ({"path": ".", "classes": "classes.json"}, "classes.json: it is not JSON: it is cut short"),
    ]:
        prong.fail("explain", prong.job(dataset), match=message, wrapper=cap)


def test_members_are_those_of_webdataset(prong, read):
    import webdataset

    rng = random.Random(1)
    for shard in range(3):
        with webdataset.TarWriter(f"s-{shard}.tar") as writer:
            for i in range(shard * 20, shard * 20 + 20):
                members = {"txt": caption(rng), "index": i, "json": json_row(rng, i)}
                writer.write({"__key__": f"{i:05}", "jpg": IMAGE, **members})
    shards = webdataset.WebDataset("s-{0..2}.tar", shardshuffle=False)
    samples = list(shards.decode(only=["txt", "index", "json"]))
    fields = JSON_FIELDS | {"caption": "txt", "index": "index", "again": "json.meta.size"}
    opened = read("s-{0..2}.tar", fields=fields, scans="scans")
    assert opened.labels == [sample["json"]["label"] for sample in samples]
    assert opened.fields == json_fields_of([sample["json"] for sample in samples]) | {
        "caption": [sample["txt"] for sample in samples],
        "index": [sample["index"] for sample in samples],
        "again": [sample["json"]["meta"]["size"] for sample in samples],
    }
    assert len(list((prong.folder / "scans").iterdir())) == 1
    assert read("s-{0..2}.tar", fields=fields, scans="scans").fields == opened.fields
    other = read("s-{0..2}.tar", fields=fields | {"caption": "id"}, scans="scans")
    assert other.fields["caption"] == opened.fields["id"]


def test_members_of_a_sample(prong, read):
    members = [("a.1.jpg", IMAGE), ("a.1.txt", b"12"), ("a.2.jpg", IMAGE), ("a.age", b"3\n")]
    members += [("a.meta.json", b'{"w": 2.5}'), ("a.npy", b"\x93NUMPY\1\0"), ("a.1.json", b"{")]
    write_tar(prong.folder / "s.tar", members)
    keys = {"image_field": "all", "labels": "none"}
    opened = read("s.tar", **keys, fields={"t": "txt", "age": "age", "w": "meta.json.w"})
    assert opened.fields == {"t": ["12", ""], "age": [3, 3], "w": [2.5, 2.5]}
    read.refuses("s.tar#a.npy: it is binary", "s.tar", **keys, fields=["npy"])
    read.refuses("s.tar#a.1.json: it is not JSON", "s.tar", **keys, fields=["w"])
    read.refuses(
        "no sample of s.tar has the member or JSON key 'meta.json.x'",
        "s.tar",
        **keys,
        fields={"x": "meta.json.x"},
    )
    read.refuses("dataset.fields does not apply", "my cat", fields=["txt"])

"""List files, as people and their programs save them."""

import csv
import gzip
import io
import os
import random

import images
import pytest
from sources import assert_same_every_way, jpeg, listed, refused, samples_of

NAMES = ["a.jpg", "my cat/b  1.JPG", "größe/c,d;e.png"]
NUMBERED = list(zip(NAMES, [3, 0, 12], strict=True))
NAMED = list(zip(NAMES, [1, 0, 1], strict=True))
UNLABELLED = [(name, -1) for name in NAMES]
A, B, C = NAMES


@pytest.fixture
def write(prong):
    """Writes a list beside the images, and gives its dataset keys."""
    images.write_files(prong.folder, {name: jpeg(i) for i, name in enumerate(NAMES)})

    def write(content, name="list.txt", **keys):
        path = prong.folder / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return {"path": path, **keys}

    return write


TABS = f"{A}\t3\n{B}\t0\n{C}\t12\n"
WITH_NUMBERS = {
    "spaces": f"{A} 3\n{B}   0\n{C} 12",
    "spaces and tabs": f"  {A}\t3 \n{B} 0\n{C} \t12\n",
    "tabs": TABS,
    "commas": f'{A},3\n{B}, 0\n"{C}",12\n',
    "semicolons": f'{A};3;\n{B};0;\n"{C}";12;\n',
    "all quoted": f'"{A}","3"\n"{B}","0"\n"{C}","12"\n',
    "quotes and spaces": f"\"{A}\" 3\n'{B}' 0\n{C} '12'\n",
    "header": "Image Path\tClass ID\n" + TABS,
    "unknown header": "bild\tklasse\n" + TABS,
    "title": "Training set, version 2\t\n\t\n\npath\tlabel\n" + TABS,
    "title and no header": "My list\n" + TABS,
    "title over spaces": f"List of my images\npath label\n{A} 3\n{B} 0\n{C} 12\n",
    "comments": f"# path label\n{A} 3\n# gone.jpg 1\n{B} 0\n#gone.jpg 1\n{C} 12\n",
    "excel's hint": f'sep=;\npath;label\n{A};3\n{B};0\n"{C}";12\n;\n',
    "mark and CRLF": "\ufeff" + TABS.replace("\n", "\r\n\r\n"),
    "CR": TABS.replace("\n", "\r"),
    "UTF-16": ("path\tlabel\r\n" + TABS).encode("utf-16"),
    "big-endian UTF-16": ("\ufeff" + TABS).encode("utf-16-be"),
    "gzipped": gzip.compress(TABS.encode()),
    "joined": f"\ufeffpath\tlabel\n{A}\t3\n\ufeffpath\tlabel\n{B}\t0\n{C}\t12\n",
    "label first": f"3 {A}\n0 {B}\n12 {C}\n",
    "label first with commas": f'3,{A}\n0,{B}\n12,"{C}"\n',
    "pandas": f',file,y\n0,{A},3.0\n1,{B},0.0\n2,"{C}",12.0\n',
    "R": f'"label","path"\n"1",3,"{A}"\n"2",0,"{B}"\n"3",12,"{C}"\n',
    "R with spaces": f'"path" "label"\n"1" "{A}" 3\n"2" "{B}" 0\n"3" "{C}" 12\n',
    "text with a hash": f"note\tpath\tlabel\n#1 fan\t{A}\t3\nx\t{B}\t0\n# 2\t{C}\t12\n",
    "decimal commas": f'{A};3,0\n{B};0,00\n"{C}";12,0\n',
    "numpy": f"{A} 3.000e+00\n{B} 0E+00\n{C} 1.200e+01\n",
    "more columns": f'id,text,path,label,w\n1,"x\n""y""",{A},3,\n2,,{B},0,1\n3,z,"{C}",12,1\n',
    "columns and spaces": f"path width label\n{A} 9 3\n{B} 9 0\n{C} 9 12\n",
    "backslashes": TABS.replace("/", "\\"),
}


@pytest.mark.parametrize("form", WITH_NUMBERS)
def test_numbers(prong, write, form):
    assert listed(prong, write(WITH_NUMBERS[form])) == NUMBERED


@pytest.mark.parametrize(
    "content",
    [
        f"{A} tabby cat\n{B} dog\n{C} tabby cat\n",
        f'path,label\n{A},"tabby, cat"\n{B},dog\n"{C}","tabby, cat"\n',
        f"tabby\t{A}\ndog\t{B}\ntabby\t{C}\n",
    ],
)
def test_names_are_numbered_in_their_order(prong, write, content):
    assert listed(prong, write(content)) == NAMED


@pytest.mark.parametrize("top", ["", "filename\n"])
def test_no_labels(prong, write, top):
    assert listed(prong, write(top + "\n".join(NAMES))) == UNLABELLED


@pytest.mark.parametrize(
    ("content", "warning"),
    [
        (f"{A},cat\n{A},Dog\n{A},dog.\n", "the labels 'Dog' and 'dog.' are two classes"),
        (f"path,width\n{A},24\n", "come from its column 'width'"),
        (f"path,label\n{A},\n", "list.txt has no labels, so all are -1"),
    ],
)
def test_likely_slips_are_named(prong, write, content, warning):
    assert warning in prong.succeed("run", prong.job(write(content))).stderr


def test_where_paths_start(prong, write):
    assert listed(prong, write(TABS, "meta/list.txt", root=prong.folder)) == NUMBERED
    assert listed(prong, write(TABS, "meta/list.txt"), root=".") == NUMBERED
    absolute = "".join(f"{prong.folder}/{name} {label}\n" for name, label in NUMBERED)
    assert listed(prong, write(absolute, "meta/list.txt")) == NUMBERED
    beside = write("b  1.JPG 5\n", "my cat/list.txt")
    assert listed(prong, beside) == [(B, 5)]


def test_keys_expand_the_home_folder(prong, write):
    write(f"{A},dog\n", "meta/list.txt")
    write("cat\ndog\n", "classes.txt")
    keys = {"path": "~/meta/list.txt", "root": "~/", "classes": "~/classes.txt"}
    home = {"HOME": str(prong.folder)}
    (sample,) = prong.explain(prong.job(keys), env=home)
    assert (sample["path"], sample["label"]) == (str(prong.folder / A), 1)
    sets = [f"--set=dataset.{key}={keys[key]}" for key in ("root", "classes")]
    assert prong.explain(prong.job(prong.pack(keys["path"], *sets, env=home))) == [sample]


def test_name_that_is_not_utf8(prong, write):
    name = os.fsdecode(b"caf\xe9.jpg")
    dataset = write(b"a.jpg 1\ncaf\xe9.jpg 2\n")
    refused(prong, dataset, "list.txt:2: there is no file .*save the list as UTF-8")
    images.write_files(prong.folder, {name: jpeg(0)})
    assert listed(prong, dataset) == [(A, 1), (name, 2)]


# What is wrong, the keys that settle it, and what they give.
AMBIGUOUS = {
    "two columns of labels": (
        f"path,coarse,fine\n{A},1,2\n",
        r":1: more than one column .*dataset.label_field .*\(2 'coarse', 3 'fine'\)",
        {"label_field": "fine"},
        [(A, 2)],
    ),
    "no header": (f"{A};1;2\n", ":1: more than one column", {"label_field": 2}, [(A, 1)]),
    "words or columns": (
        f"{A} cat\n{B} route 66\n",
        ":2: 2 words follow the path.*dataset.label_field.*dataset.labels to names",
        {"labels": "names"},
        [(A, 0), (B, 1)],
    ),
    "two columns of files": (
        f"image,mask,label\n{A},{B},1\n",
        ":2: columns 1 and 2 both name files; set dataset.image_field",
        {"image_field": "mask"},
        [(B, 1)],
    ),
    "numbers and names": (
        f"{A},1\n\n{B},NA\n",
        ":3: the label 'NA' is a name, but the first, '1', is a number.*dataset.labels",
        {"labels": "names"},
        [(A, 0), (B, 1)],
    ),
    "thousands": (
        f"{A};1.000\n",
        ":1: the label '1.000' is not one",
        {"labels": "none"},
        [(A, -1)],
    ),
    "several labels": (
        f"{A},1 2\n",
        ":1: the label '1 2' is not one",
        {"labels": "none"},
        [(A, -1)],
    ),
    "captions": (
        f"file,caption\n{B},a cat\n",
        ":1: no heading is that of labels",
        {"label_field": "folder"},
        [(B, 0)],
    ),
    "no extension": ("id,label\na,4\n", "dataset.suffix", {"suffix": ".jpg"}, [(A, 4)]),
    "row of another form": (
        f"{A},1\n{A};2\n{A};3\n",
        ":1: 'a.jpg,1' names an image, but",
        {"header": True},
        [(A, 2), (A, 3)],
    ),
}


@pytest.mark.parametrize("case", AMBIGUOUS)
def test_ambiguity_names_its_key(prong, write, case):
    content, message, keys, expected = AMBIGUOUS[case]
    refused(prong, write(content), message)
    assert listed(prong, write(content, **keys)) == expected


MANY = f"{A},1\n" * 100


@pytest.mark.parametrize(
    ("content", "keys", "message"),
    [
        ("\n \n", {}, "list.txt is empty"),
        ("path,label\nx/y.jpg,1\n", {}, ":2: there is no file 'x/y.jpg' .*set dataset.root"),
        (f"{A},1\ngone.jpg,2\n", {}, ":2: there is no file 'gone.jpg'"),
        ("gone,1\na,2\n", {"suffix": ".jpg"}, ":1: this row names no file.*dataset.header"),
        (MANY + "Total,100\n", {}, ":101: there is no file 'Total'"),
        (MANY + f"{A}\n", {}, ":101: the label is missing"),
        (MANY + f"{A},1,2\n", {}, ":101: this row has 3 columns"),
        (MANY + f'"{A},1\n{A},2\n', {}, ":101: a quote opens here and never closes"),
        (MANY + f'{A},"1\n{A},"2"\n', {}, ":101: a quote opens here and closes .* line 102"),
        (f'{A}\t1\t"Best day\n{A}\t2\tx\n{A}\t3\t12"\n', {}, ":1: a quote .* line 3, around what"),
        (f'{A},"3,0"\n', {}, ":1: the label '3,0' is not one"),
        (f"id,label\n{A},7,8\n", {}, ":1: the header has one cell fewer"),
        (f'path\tlabel\n{A}\t"big\n{A}\tcat\n{A}\t12"\n{A}\tcat\n', {}, ":2: a quote .* line 4"),
        (MANY + "\0", {}, ":101: this is not text"),
        (MANY, {"label_field": "y"}, "there is no column of labels 'y'"),
        (MANY, {"image_field": "x"}, "has no column 'x'"),
        (MANY, {"separator": "tab"}, "first rows name no file"),
        (MANY.encode("utf-16")[:-1], {}, "starts as UTF-16 but"),
        (gzip.compress(MANY.encode())[:-9], {}, "gzipped, and cut short"),
        (b"PK\x03\x04....", {}, "does not end as a zip archive does"),
    ],
    ids=range(20),
)
def test_refused(prong, write, content, keys, message):
    refused(prong, write(content, **keys), message)


@pytest.mark.parametrize("seed", range(6))
def test_what_pythons_csv_writes(prong, write, seed):
    """Long enough that rows, line ends and characters straddle the pieces that are read."""
    rng = random.Random(seed)
    rows = [(rng.choice(NAMES), rng.randrange(1000)) for _ in range(400)]
    text = io.StringIO()
    writer = csv.writer(text, delimiter=",;\t"[seed % 3], quoting=rng.choice([0, 1, 2]))
    writer.writerow(["note", "label", "path"])
    for name, label in rows:
        note = "".join(rng.choices('x ,;\t"\n🙂', k=rng.randrange(300)))
        writer.writerow([f"x{note}", label, name])
    assert listed(prong, write(text.getvalue().encode(["utf-8", "utf-16"][seed % 2]))) == rows


def test_same_samples_as_the_folders(prong, small):
    rows = "".join(f"{p.relative_to(small)},{p.parent.name}\n" for p, _ in samples_of(small))
    (prong.folder / "list.csv").write_text("path,class\n" + rows)
    expected = prong.stage(prong.job(small))
    dataset = {"path": prong.folder / "list.csv", "root": small}
    output = assert_same_every_way(prong, dataset, expected)
    assert output.manifest["classes"] == expected.manifest["classes"]
    assert (output.path / "paths.jsonl").read_text() == (expected.path / "paths.jsonl").read_text()

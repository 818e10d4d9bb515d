"""Labels that may be wrong get one warning, which the key that it names settles."""

import gzip
import pickle
import re
import zipfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from harness import ROOT
from opened import Opener
from sources import jpeg, write_tar

IMAGE = jpeg(0)
NAMES = [f"k{i % 3}/{i:02}.jpg" for i in range(12)]
CLASSES = [i % 3 for i in range(12)]


@pytest.fixture
def read(prong, libprong, monkeypatch):
    monkeypatch.chdir(prong.folder)
    opener = Opener(prong, libprong)
    for name in NAMES:
        opener.write(f"images/{name}", IMAGE)
    return opener


def rows(form, header=""):
    """A list in which {name}, {i} and {k} stand for each image, its row and its class."""
    return header + "".join(form.format(name=n, i=i, k=i % 3) + "\n" for i, n in enumerate(NAMES))


def shard(read, name, labels=(0, 1)):
    members = [
        (f"{i}.{end}", IMAGE if end == "jpg" else b"%d" % i)
        for i in labels
        for end in ("jpg", "cls")
    ]
    write_tar(read.prong.folder / name, members, mode="w:gz" if name.endswith("gz") else "w")


def files(*names):
    return dict.fromkeys(names, IMAGE)


def listing(form, header="", **keys):
    return {"l.txt": rows(form, header)}, {"path": "l.txt", "root": "images", **keys}


def folder(*names, **keys):
    return files(*(f"d/{name}" for name in names)), {"path": "d", **keys}


TWO = ("a/1.jpg", "a/2.jpg", "b/1.jpg", "b/2.jpg")
NAMED, NUMBERED, NONE = ({"labels": kind} for kind in ("names", "numbers", "none"))
FOLDERS = {"format": "folders"}

# The files and keys, what the warning says, and each set of keys that settles it.
DOUBTS = {
    "row numbers": (
        *listing("{i} {name}"),
        "a class for nearly every sample: 12 for 12, from column 1.*label_field: folder",
        [{"label_field": "folder"}, NUMBERED],
    ),
    "a class and a box": (
        *listing("{name},n{k} {i} 2 9 9", "id,Boxes\n", label_field="Boxes"),
        "only 3 first words; set dataset.label_field: Boxes:first_word",
        [{"label_field": "Boxes:first_word"}],
    ),
    "a number and a box": (
        *listing("{name},{k} {i} 2", labels="names"),
        "label_field: 2:first_word",
        [{"label_field": "2:first_word"}],
    ),
    "one number": (
        *listing("{name} 7"),
        "one class, 7, from column 2.*labels to numbers",
        [NUMBERED],
    ),
    "one folder": (*folder("x/1.jpg", "x/2.jpg"), "one class, 'x'.*labels to names", [NAMED, NONE]),
    "a folder for each": (
        *folder(*(f"c{i}/1.jpg" for i in range(10))),
        "nearly every sample: 10 for 10, from the class folders.*labels to names",
        [NAMED, {"classes": "d"}],
    ),
    "flat": (*folder("1.jpg", "2.jpg"), "has no labels.*labels to none", [NONE]),
    "all -1": (*listing("{name} -1"), "has no labels.*labels to none", [NONE]),
    "a list beside the folder": (
        files("d/1.jpg", "d_labels.csv"),
        {"path": "d"},
        "no labels.*d_labels.csv lists the labels, set dataset.path",
        [NONE],
    ),
    "a list among the images": (
        *folder("1.jpg", "metadata.jsonl"),
        "jsonl is not used.*to none",
        [NONE],
    ),
    "a list beside the classes": (
        *folder(*TWO, "labels.txt"),
        "txt is not used.*to names",
        [NAMED],
    ),
    "a list beside one folder": (
        *folder("images/1.jpg", "images/2.jpg", "val_annotations.txt"),
        "val_annotations.txt is not used",
        [NAMED],
    ),
    "sidecars": (*folder("1.jpg", "2.jpg", "1.txt", "2.txt"), "2 files beside.*to none", [NONE]),
    "case": (*folder(*TWO, "A/1.jpg"), "'A' and 'a' are two classes.*labels to names", [NAMED]),
    "two classes in one label": (
        *folder(*TWO, "a|b/1.jpg"),
        r"'a\|b' joins two classes.*dataset.fields.*labels to names",
        [NAMED],
    ),
    "accents": (*folder("Été/1.jpg", "été/1.jpg"), "'Été' and 'été'", [NAMED]),
    "a space": (*folder(*TWO, "b /1.jpg"), "'b' and 'b '", [NAMED]),
    "a no-break space": (*folder("a b/1.jpg", "a\xa0b/1.jpg"), "are two classes", [NAMED]),
    "GIFs": (
        *folder(*TWO, "a/3.gif", "b/3.HEIC"),
        "left out: 2, such as d/a/3.gif.*format",
        [FOLDERS],
    ),
    "a class still packed": (
        *folder("n1/1.jpg", "n2/1.jpg", "n2.tar", "n3.tar"),
        "archives among the images are left out: 1, such as d/n3.tar.*format to folders",
        [FOLDERS],
    ),
    "loose images": (*folder(*TWO, "0.jpg"), "left out: 1.*format to folders", [FOLDERS, NONE]),
    "an empty class": (*folder(*TWO, "c/README"), "d/c has no images.*labels to names", [NAMED]),
    "splits": (*folder("train/a/1.jpg", "train/b/1.jpg"), "look like splits", [NAMED]),
    "numbered images": (
        {**files("d/1.jpg", "d/2.jpg", "d/10.jpg"), "y.txt": "0\n1\n1\n"},
        {"path": "d", "label_field": "y.txt"},
        "line 2 of y.txt labels 10.jpg and the next labels 2.jpg.*labels to numbers",
        [NUMBERED],
    ),
}


@pytest.mark.parametrize("case", DOUBTS)
def test_one_warning_that_its_key_settles(read, case):
    contents, keys, message, remedies = DOUBTS[case]
    for name, content in contents.items():
        read.write(name, content)
    (warning,) = read(**keys).warnings
    assert re.search(message, warning), warning
    for remedy in remedies:
        assert read(**keys | remedy).warnings == []


ORDINARY = {
    "class folders": ({}, {"path": "images"}),
    "a subset": ({}, {"path": "images", "limit": 3}),
    "clutter": folder(*TWO, "README.txt", "a/a_boxes.csv", "download.zip", "a/Thumbs.db"),
    "unpacked archives": folder(*TWO, "a.tar", "b/b.tar"),
    "symbols": folder("-/1.jpg", "_/1.jpg", "1.5/1.jpg", "15/1.jpg"),
    "synonyms": folder("crane/1.jpg", "crane, bird/1.jpg"),
    "captions": listing("{name},a cat {i}", "file,text\n", fields=["text"]),
    "labels of -1 and 1": (
        {"l.txt": "".join(f"{name} {i % 2 * 2 - 1}\n" for i, name in enumerate(NAMES))},
        {"path": "l.txt", "root": "images"},
    ),
}


@pytest.mark.parametrize("case", ORDINARY)
def test_no_false_alarm(read, case):
    contents, keys = ORDINARY[case]
    for name, content in contents.items():
        read.write(name, content)
    assert read(**keys).warnings == []


def test_parquet_and_zip_are_checked_too(read):
    columns = {"image": [IMAGE] * 12, "label": range(12), "one": [5] * 12}
    columns["boxes"] = [f"n{i % 3} {i}" for i in range(12)]
    pq.write_table(pa.table(columns), "d.parquet", compression="none", use_dictionary=False)
    with zipfile.ZipFile("d.zip", "w") as archive:
        for name in (*TWO, "A/1.jpg"):
            archive.writestr(name, IMAGE)
    for path, keys, message, remedy in [
        ("d.parquet", {}, "nearly every sample: 12 for 12, from column 'label'", NUMBERED),
        ("d.parquet", {"label_field": "one"}, "one class, 5", NUMBERED),
        (
            "d.parquet",
            {"label_field": "boxes"},
            "boxes:first_word",
            {"label_field": "boxes:first_word"},
        ),
        ("d.zip", {}, "'A' and 'a' are two classes", NAMED),
    ]:
        (warning,) = read(path, **keys).warnings
        assert message in warning
        assert read(path, **keys | remedy).warnings == []


def test_joined_paths_are_judged_together(read):
    for name in (
        "cats/cat/1.jpg",
        "cats/cat/2.jpg",
        "dogs/dog/1.jpg",
        "dogs/dog/2.jpg",
        "more/Cat/1.jpg",
        "cats2/cat/3.jpg",
    ):
        read.write(name, IMAGE)
    assert not any("one class" in line for line in read(["cats", "dogs"]).warnings)
    assert sum("one class" in line for line in read(["cats", "cats2"]).warnings) == 1
    assert sum("'Cat' and 'cat'" in line for line in read(["cats", "more"]).warnings) == 1


@pytest.mark.parametrize(
    ("names", "path", "message"),
    [
        (["s-0.tar.gz", "s-1.tar", "s-1.tar.gz", "s-2.tgz"], "d", "partial are left out: 2 of 3"),
        (["s-0.tar", "s-1.tar.part", "v-1.tar.gz"], "d/s-*.tar", "1 of 2, such as d/s-1.tar.part"),
        (["s-00.tar", "s-01.tar", "s-03.tar"], "d", "missing.*: 1 of 4, such as d/s-02.tar"),
        (["s-0-of-3.tar"], "d/*.tar", "missing.*: 2 of 3, such as d/s-1-of-3.tar"),
        (["s-1-of-2.tar", "s-2-of-2.tar"], "d", None),
        (["n0144.tar", "n0290.tar"], "d", None),
        (["s-0.tar", "s-1.tar", "s-2.tar"], "d/s-[02].tar", None),
        (["s-0.tar", "s-1.tar.gz", "s-2.tar"], "d/s-{0,2}.tar", None),
    ],
)
def test_shards_that_are_left_out(read, names, path, message):
    for name in names:
        shard(read, f"d/{name}")
    warnings = read(path).warnings
    assert [bool(re.search(message, line)) for line in warnings] == [True] * bool(message), warnings


@pytest.mark.parametrize("separator", " ,;\t")
@pytest.mark.parametrize("end", ["", "separator"])
def test_short_header_is_matched_from_the_right(read, separator, end):
    end = " \r" if end else ""
    text = rows("{name} 9 {k} 8" + end, f"12\nHat Smiling Young{end}\n").replace(" ", separator)
    path = read.write("l.txt", text)
    opened = read(path, root="images", label_field="Smiling", fields=["Hat", "Young"])
    assert (opened.labels, opened.fields) == (CLASSES, {"Hat": [9] * 12, "Young": [8] * 12})


def test_one_short_row_does_not_move_a_short_header(read):
    text = rows("{name} 9 {k} 8", "Hat Smiling Young\n").replace(" 8\n", "\n", 1)
    assert read(read.write("l.txt", text), root="images", label_field="Smiling").labels == CLASSES


def test_members_that_cannot_be_decoded_are_counted(read):
    names = ["0.jpg", "1.jpg", "1.exr", "2.heic", "2.txt", "more.tar"]
    write_tar(read.prong.folder / "d.tar", [(name, IMAGE) for name in names])
    (warning,) = read("d.tar", **NONE).warnings
    assert "in no sample: 2, such as d.tar#2.heic" in warning
    assert read("d.tar", format="tar", **NONE).warnings == []


def test_short_header_and_the_heading_of_the_paths(read):
    for form, header, keys in [
        ("{name},{k},9", "path,label\n", {}),
        ("{name},{k},9", "bild,klasse,\n", {"label_field": "klasse"}),
        ("{i},{k},{name}", "label,bild\n", {}),
        ("{i},{name},{k}", "bild,klasse\n", {"image_field": "bild", "label_field": "klasse"}),
    ]:
        assert (
            read(read.write("l.csv", rows(form, header)), root="images", **keys).labels == CLASSES
        )


def test_leading_slashes(read):
    expected = [f"images/{name}" for name in NAMES]
    assert read(read.write("l.txt", rows("/{name} {k}")), root="images").paths == expected
    assert read(read.write("images/l.txt", rows("/{name} {k}"))).paths == expected
    read.refuses("no file '/k0/00.jpg' as it is or in .*dataset.root", "l.txt")


def test_first_word_in_every_source(read):
    read.write("l.jsonl", rows('{{"file_name": "images/{name}", "y": "{k} {i}"}}'))
    assert read("l.jsonl", label_field="y:first_word").labels == CLASSES
    members = [(f"{i}.jpg", IMAGE) for i in range(2)] + [("0.y", b"b 1\n"), ("1.y", b"a\t2")]
    write_tar(read.prong.folder / "s.tar", members)
    assert read("s.tar", label_field="y:first_word").labels == [1, 0]


def test_file_of_labels(read):
    labels = [7 * i % 4 for i in range(12)]
    text = "".join(f"{label}\n" for label in labels)
    for content in (
        text,
        "\ufeff" + text.replace("\n", " \r\n") + "\n",
        gzip.compress(text.encode()),
    ):
        opened = read("images", label_field=read.write("y", content), scans="scans")
        assert (opened.paths, opened.labels) == ([f"images/{n}" for n in sorted(NAMES)], labels)
    read.write("y", "".join(f"{'dcba'[label]} x\n" for label in labels))
    assert read("images", label_field="y:first_word", scans="scans").labels == [
        3 - y for y in labels
    ]
    assert read("images", label_field="y:first_word", classes=list("dcba")).labels == labels
    read.refuses("one word on each line.*dataset.label_field to this file", read.write("y", text))
    for content, message in [
        (text + "1\n", "y has 13 labels, and images has 12 images"),
        (text[2:], "y has 11 labels"),
        ("label\n" + text[2:], "y:1: 'label' looks like a heading"),
        ("1\n\n" + text[2:], "y:3: the line above is blank"),
        (rows("{name} {k}"), "y:1: it names an image, so this is a list"),
    ]:
        read.write("y", content)
        read.refuses(message, "images", label_field="y")
    read.refuses(
        "label_field does not apply unless it names a file", "images", label_field="absent"
    )


def test_array_of_labels(read):
    labels = np.array([7 * i % 4 for i in range(12)])
    for values in (labels, labels.astype(">f4"), labels.astype("u1")[:, None]):
        np.save("y.npy", values)
        assert read("images", label_field="y.npy").labels == labels.tolist()
    for values, message in [
        (labels[1:], "y.npy has 11 labels, and images has 12 images"),
        (np.eye(4)[labels], r"y.npy: it has the shape \[12, 4\].*argmax"),
        (labels / 2, "y.npy: its value at index 1 is 1.5"),
    ]:
        np.save("y.npy", values)
        read.refuses(message, "images", label_field="y.npy")
    read.refuses("y.mat cannot label.*numpy.save", "images", label_field=read.write("y.mat", "1"))


def test_keys_on_a_pack(prong, read):
    read.write("l.csv", rows("{name},{k},{i}", "path,label,row\n"))
    made = prong.succeed("pack", "l.csv", "p", "--set=dataset.root=images")
    assert (
        "dataset: 12 samples in 3 classes (0 to 2), with labels from column 'label'" in made.stderr
    )
    for keys in ({}, {"label_field": "Label"}, {"label_field": 2}, NUMBERED):
        assert read("p", **keys).warnings == []
    assert read("p").summary.endswith("labels from the pack, which took them from column 'label'")
    for field in ("row", "folder", "label:first_word"):
        read.refuses(f"labels from column 'label', not '{field}'", "p", label_field=field)
    for keys in (NONE, NAMED, {"image_field": "row"}):
        (warning,) = read("p", **keys).warnings
        assert f"dataset.{next(iter(keys))} cannot change that" in warning
    numbered = ("l.csv", "--set=dataset.root=images", "--set=dataset.label_field=row")
    (warning,) = read(prong.pack(*numbered), label_field="row").warnings
    assert "a class for nearly every sample" in warning
    assert read(prong.pack(*numbered, "--set=dataset.labels=numbers")).warnings == []


def test_label_field_on_a_pack_of_an_earlier_release(read):
    (warning,) = read(ROOT / "tests/e2e/released/d0c09e4/pack", label_field="y").warnings
    assert "does not record where its labels came from" in warning


def test_a_run_says_once_how_it_read_the_dataset(prong, read):
    read.write("l.txt", rows("{i} {name}"))
    job = prong.job({"path": "l.txt", "root": "images", "limit": 5}, cache="cache")
    log = prong.succeed("run", job, ranks=2).stderr
    assert (
        len(re.findall(r"prong: dataset: 5 samples in 5 classes .* from column 1\n", log)) == 1
    ), log
    assert log.count("dataset: ") == log.count("nearly every sample: 12 for 12") == 1, log


def test_refusals_say_what_it_is(read):
    batch = pickle.dumps({b"labels": [1]}, 2)
    read.write("cifar-10-batches-py/data_batch_1", batch)
    for name in ("train", "meta"):
        read.write(f"cifar-100-python/{name}", batch)
    write_tar(read.prong.folder / "c.tar.gz", [("cifar-10-batches-py/x", batch)], mode="w:gz")
    shard(read, "gz/s-0.tar.gz")
    coco = '{"info": {}, "images": [{"id": 1, "file_name": "k0/00.jpg"}], "annotations": []}'
    for path, message in [
        ("cifar-10-batches-py", "CIFAR-10's Python pickles; download the binary version"),
        ("cifar-10-batches-py/data_batch_1", "is a Python pickle"),
        ("cifar-100-python", "CIFAR-100's Python pickles"),
        ("c.tar.gz", "compressed tar of CIFAR's Python pickles"),
        ("gz", "s-0.tar.gz.*compressed tars.*gunzip"),
        (read.write("i.json", coco), "COCO annotations.*dataset.annotations"),
        (read.write("i.txt", coco.replace(", ", ",\n").encode("utf-16")), "COCO annotations"),
        (read.write("a.json", '[{"file_name": "k0/00.jpg"}]'), "one JSON array.*JSON lines"),
        (read.write("a.h5", b"\x89HDF\r\n"), "a.h5: it is empty or cut short"),
        (read.write("t/a.tfrecord-1-of-2", b"\1\0"), "is a TFRecord file"),
        ("t", "TFRecord files"),
        (read.write("g/a.gif", b"GIF89a").parent, "GIFs, which ImageFolder does not take"),
    ]:
        read.refuses(message, path)

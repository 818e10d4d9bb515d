"""dataset.classes: a split with a class missing keeps the labels of the whole."""

import os

import images
import pytest
from sources import assert_same_every_way, jpeg, listed, refused

ODD = os.fsdecode(b"\xe9lan")


def folders(prong, name, classes):
    files = {f"{folder}/1.jpg": jpeg(i) for i, folder in enumerate(classes)}
    return images.write_files(prong.folder / name, files)


def labels_of(prong, path, **keys):
    return [label for _, label in listed(prong, {"path": path, **keys})]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("classes.txt", b"dog, big\ncat\nant"),
        ("classes.csv", '\ufeff"dog, big"\r\n\r\n cat \r\nant\r\n'.encode()),
        ("classes.txt", "dog, big\r\ncat\r\nant\r\n".encode("utf-16")),
        ("classes.json", b'["dog, big", "cat", "ant"]'),
    ],
)
def test_from_a_file(prong, name, content):
    (prong.folder / name).write_bytes(content)
    assert labels_of(prong, folders(prong, "val", ["ant", "dog, big"]), classes=name) == [2, 0]


def test_from_another_dataset(prong):
    train = folders(prong, "train", ["ant", "cat", "dog", ODD])
    val = folders(prong, "val", ["cat", ODD])
    output = prong.stage(prong.job(train))
    for classes in (train, output.path, output.path / "manifest.json", prong.pack(train)):
        assert labels_of(prong, val, classes=classes) == [1, 3]


def test_every_way_gives_the_same_labels(prong):
    val = folders(prong, "val", ["cat", "dog"])
    (val / "empty").mkdir()
    (prong.folder / "classes").write_text("dog\nant\ncat\n")
    plain = prong.pack(val)
    prong.stage(prong.job(plain, cache="cache"))
    job = prong.job({"path": val, "classes": ["dog", "ant", "cat"]}, shuffle=False)
    assert "warning" not in prong.succeed("run", job).stderr
    assert job.output.epoch().labels.tolist() == [2, 0]
    assert job.output.manifest["classes"] == ["dog", "ant", "cat"]
    output = assert_same_every_way(
        prong, {"path": plain, "classes": "classes"}, job.output, shuffle=False
    )
    assert output.manifest["dataset"] == job.output.manifest["dataset"]


def test_numbers_get_names(prong):
    folders(prong, "d", ["x"])
    path = prong.folder / "list"
    path.write_text("d/x/1.jpg 2\nd/x/1.jpg 1\n")
    assert labels_of(prong, path, classes=["a", "b", "c"]) == [2, 1]
    refused(prong, {"path": path, "classes": ["a", "b"]}, "1.jpg has label 2, .* for 0 to 1")
    numeric = [1, 10, 2]
    refused(prong, {"path": path, "classes": numeric}, "may be the name of a class or its place")
    for source in (path, prong.pack(path)):
        assert labels_of(prong, source, classes=numeric, labels="names") == [2, 0]
        assert labels_of(prong, source, classes=numeric, labels="numbers") == [2, 1]


@pytest.mark.parametrize(
    ("classes", "message"),
    [
        (["cat", "Dog"], r"dog/1.jpg is of the class 'dog', which dataset.classes \('cat', 'Dog'"),
        (["cat", "dog", "cat"], "dataset.classes: the class 'cat' is listed twice"),
        ([], "dataset.classes: the list names no classes"),
        ({"cat": 0}, "dataset.classes: must be a list of names"),
        ("nowhere", "dataset.classes: cannot open nowhere"),
        ("headed", "headed:1: 'label' may be a heading or the first class"),
    ],
)
def test_refused(prong, classes, message):
    (prong.folder / "headed").write_text("label\ncat\ndog\n")
    refused(prong, {"path": folders(prong, "val", ["cat", "dog"]), "classes": classes}, message)


def test_numeric_names_that_sort_as_text(prong):
    path = folders(prong, "d", ["1", "2", "10"])
    log = prong.succeed("run", prong.job(path)).stderr
    assert log.count("sort as text") == 1
    assert "'10' has label 1 and '2' has label 2" in log
    assert labels_of(prong, path, labels="numbers") == [1, 10, 2]
    for quiet in ({"path": path, "labels": "names"}, folders(prong, "e", ["01", "02", "10"])):
        assert "warning" not in prong.succeed("run", prong.job(quiet)).stderr

"""Samples are numbered and labelled as ImageFolder does it, whatever they are called."""

import json
import os
import shutil

import images
import pytest
from replay import assert_job_replays
from sources import listed, refused
from torchvision.datasets import ImageFolder

ODD_NAMES = [
    "with space",
    'double"quote',
    "it's",
    "ufs:colon",
    "back\\slash",
    "100%s%n",
    "new\nline",
    "#[{*,",
    "-dash",
    "größe-图片-🙂",
    os.fsdecode(b"latin1-\xe9\xff"),
]


def dataset_of(root, names):
    files = {name: images.encode(images.picture((20, 16), i)) for i, name in enumerate(names)}
    return images.write_files(root, files)


def listed_paths(output):
    lines = (output.path / "paths.jsonl").read_bytes().splitlines()
    return [json.loads(line) for line in lines]


def assert_like_image_folder(prong, dataset):
    expected = ImageFolder(dataset)
    output = assert_job_replays(prong, prong.job(dataset, shuffle=False))
    assert [str(dataset / name) for name in listed_paths(output)] == [p for p, _ in expected.imgs]
    assert output.epoch().ids.tolist() == list(range(len(expected)))
    assert output.epoch().labels.tolist() == expected.targets
    assert output.manifest["classes"] == expected.classes


def test_order_and_labels(prong, tmp_path):
    names = ["10.jpg", "9.JPG", "B.jpeg", "a.JPEG", "_.png", "z.jpg", "notes.txt", "x.jpg.bak"]
    names += ["a/1.jpg", "a/b/1.jpg", "a-b/1.jpg", "a b/1.jpg", "a.jpg/1.jpg", "ab/1.jpg"]
    classes = ["cat", "Dog", "10", "9", "cat-2", "cat.2"]
    paths = ["loose.jpg", *(f"{folder}/{name}" for folder in classes for name in names)]
    assert_like_image_folder(prong, dataset_of(tmp_path / "data", paths))


def test_links_are_followed(prong, tmp_path, small):
    dataset = dataset_of(tmp_path / "data", ["own/1.jpg"])
    (dataset / "linked").symlink_to(small / "class0")
    (dataset / "own/folder").symlink_to(small / "class1")
    (dataset / "own/2.jpg").symlink_to(small / "class2/0002.jpg")
    assert_like_image_folder(prong, dataset)


def test_photographs(prong, photos):
    samples = prong.explain(prong.job(photos, shuffle=False))
    assert [(sample["path"], sample["label"]) for sample in samples] == ImageFolder(photos).imgs


def test_clutter_and_loops_are_left_out(prong, tmp_path):
    names = ["a/1.jpg", "a/._1.jpg", ".ipynb_checkpoints/1.jpg", "__MACOSX/a/1.jpg", "b/2.jpg"]
    dataset = dataset_of(tmp_path / "data", names)
    (dataset / "a/up").symlink_to("..")
    output = prong.stage(prong.job(dataset))
    assert listed_paths(output) == ["a/1.jpg", "b/2.jpg"]
    assert output.manifest["classes"] == ["a", "b"]


def test_flat_folder_has_no_labels(prong, tmp_path):
    names = ["B.JPG", "a.webp", "c.TIFF", "d.bmp", "e.ppm", "f.pgm", "g.tif"]
    dataset = dataset_of(tmp_path / "data", [*names, "._a.jpg", ".thumbs/1.jpg", "docs/a.txt"])
    output = assert_job_replays(prong, prong.job(dataset, shuffle=False))
    assert listed_paths(output) == names
    assert output.epoch().labels.tolist() == [-1] * len(names)
    assert output.manifest["classes"] == []
    (dataset / "all.tar").touch()
    refused(prong, dataset, "holds both images and tars; set dataset.format")
    assert len(listed(prong, {"path": dataset, "format": "folders"})) == len(names)
    refused(prong, dataset / "B.JPG", "is one image; name its folder")


def test_layouts_that_may_be_mistakes(prong, tmp_path):
    names = ["0.jpg", "train/a/1.jpg", "val/a/2.jpg"]
    dataset = dataset_of(tmp_path / "data", names)
    log = prong.succeed("run", prong.job(dataset)).stderr
    assert f"look like splits; did you mean {dataset}/train?" in log
    assert f"left out: 1, such as {dataset}/0.jpg" in log
    unlabelled = listed(prong, {"path": dataset, "labels": "none"}, root=dataset)
    assert unlabelled == [(name, -1) for name in names]


def test_empty_class_keeps_its_label(prong, tmp_path):
    dataset = dataset_of(tmp_path / "data", ["a/1.jpg", "b/notes.txt", "c/1.jpg"])
    job = prong.job(dataset, shuffle=False)
    assert f"{dataset}/b has no images" in prong.succeed("run", job).stderr
    assert job.output.epoch().labels.tolist() == [0, 2]


def test_odd_file_names(prong, tmp_path):
    dataset = dataset_of(tmp_path / "data", [f"class/{name}.jpg" for name in ODD_NAMES])
    assert_like_image_folder(prong, dataset)
    job = prong.job(dataset)
    assert prong.explain(prong.job(prong.pack(dataset))) == prong.explain(job)


def test_odd_class_names(prong, tmp_path):
    names = ODD_NAMES[:-1]
    assert_like_image_folder(prong, dataset_of(tmp_path / "data", [f"{n}/1.jpg" for n in names]))


def test_class_name_that_is_not_utf8(prong, tmp_path):
    dataset = dataset_of(tmp_path / "data", [f"{ODD_NAMES[-1]}/1.jpg"])
    output = assert_job_replays(prong, prong.job(dataset))
    assert output.manifest["classes"][0].startswith("latin1-")


@pytest.mark.parametrize(
    ("name", "ranks"), [*((name, None) for name in ODD_NAMES), ("nfs:a b'\"", 2)], ids=ascii
)
def test_odd_relative_paths(prong, small, name, ranks):
    """MPI-IO may take what precedes a colon for the name of a file system."""
    job = prong.job(small)
    expected = prong.stage(job).digests()
    (prong.folder / name).symlink_to(small)
    job.output.path = prong.folder / f"{name} out"
    paths = [f"dataset.path={name}/", f"output.path={name} out", f"dataset.cache={name} cache"]
    prong.stage(job, *(f"--set={path}" for path in paths), ranks=ranks)
    assert job.output.digests() == expected
    prong.succeed("verify", "--", f"{name} out")


def test_nothing_is_written_where_it_would_become_a_class(prong, small):
    shutil.copytree(small, prong.folder / "data")
    (prong.folder / "link").symlink_to("data")
    before = sorted((prong.folder / "data").rglob("*"))
    prong.fail("run", prong.job("data", out="link/a/b"), match="output.path: .*inside the dataset")
    prong.fail(
        "run", prong.job("link", cache="data/c"), match="dataset.cache: .*inside the dataset"
    )
    prong.fail("pack", "data/", prong.folder / "data/p", match="inside the dataset")
    assert sorted((prong.folder / "data").rglob("*")) == before
    prong.stage(prong.job("data", out="data-out", cache="data/.cache"))

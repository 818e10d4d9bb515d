"""Tar shards in the WebDataset convention."""

import json
import lzma
import os
import subprocess
import tarfile

import images
import pytest
from sources import (
    assert_same_columns,
    assert_same_every_way,
    jpeg,
    listed,
    refused,
    samples_of,
    write_shards,
    write_tar,
)

IMAGE = jpeg(0)


def shard_of(prong, members, **keys):
    """A member that is a bare name is an image."""
    pairs = [(m, IMAGE) if isinstance(m, str) else (m[0], m[1].encode()) for m in members]
    return {"path": write_tar(prong.folder / "s.tar", pairs), **keys}


def members_of(prong, dataset):
    return [(path.removeprefix("s.tar#"), label) for path, label in listed(prong, dataset)]


def test_same_samples_as_the_folders(prong, small):
    pattern = write_shards(prong.folder / "shards", samples_of(small), 4)
    output = assert_same_every_way(prong, {"path": pattern}, prong.stage(prong.job(small)))
    paths = (output.path / "paths.jsonl").read_text().splitlines()
    assert json.loads(paths[-1]) == "train-003.tar#0044.jpg"
    assert output.manifest["dataset"]["source"] == str(prong.folder / "shards")


@pytest.mark.parametrize(
    ("path", "shards"),
    [
        ("[x]/s-{08..11}.tar", [8, 9, 10, 11]),
        ("[x]/s-{11..08..2}.tar", [11, 9]),
        ("[x]/s-{1{1,0},08}.tar", [11, 10, 8]),
        ("[x]/s-*.tar", [8, 9, 10, 11]),
        ("[x]/s-{1?,0[9]}.tar", [10, 11, 9]),
        ("?x?/s-09.tar", [9]),
        ("{[x]/s-10,[x]/s-09}.tar", [10, 9]),
        ("./[x]//s-09.tar", [9]),
        ("[x]/", [8, 9, 10, 11]),
    ],
)
def test_naming_them(prong, path, shards):
    for number in range(8, 12):
        members = [("a.jpg", IMAGE), ("a.cls", b"%d" % number)]
        write_tar(prong.folder / f"[x]/s-{number:02}.tar", members)
    (prong.folder / "[x]/._s-08.tar").write_bytes(b"clutter")
    found = [(os.path.normpath(name), label) for name, label in listed(prong, path)]
    assert found == [(f"[x]/s-{number:02}.tar#a.jpg", number) for number in shards]


@pytest.mark.parametrize("form", [tarfile.PAX_FORMAT, tarfile.GNU_FORMAT, tarfile.USTAR_FORMAT])
def test_long_and_odd_names(prong, form):
    keys = ["d" * 120 + "/" + "k" * 60, "größe 🙂", os.fsdecode(b"latin1-\xe9"), "v1.2/a#b"]
    keys += ["k" * 300] * (form != tarfile.USTAR_FORMAT)
    members = [(f"{key}.jpg", jpeg(i)) for i, key in enumerate(keys)]
    members += [(f"{key}.cls", b"%d\n" % i) for i, key in reversed(list(enumerate(keys)))]
    shard = write_tar(prong.folder / "s.tar", members, form)
    assert members_of(prong, shard) == [(f"{key}.jpg", i) for i, key in enumerate(keys)]
    loose = images.write_files(
        prong.folder / "d", {f"{i}/a.jpg": jpeg(i) for i in range(len(keys))}
    )
    steps = [[s["steps"] for s in prong.explain(prong.job(d))] for d in (shard, loose)]
    assert steps[0] == steps[1]


GROUPS = {
    "a mask": (["a.seg.png", "a.jpg", ("a.cls", "4")], {}, [("a.jpg", 4)]),
    "dots in the field": (["a.input.jpg", ("a.output.cls", "4")], {}, [("a.input.jpg", 4)]),
    "dots in the key": (
        ["a.1.jpg", "a.2.jpg", ("a.2.cls", "2"), ("a.1.cls", "1")],
        {},
        [("a.1.jpg", 1), ("a.2.jpg", 2)],
    ),
    "case": (["a.JPG", "A.jpg", ("A.CLS", "1"), ("a.cls", "2")], {}, [("a.JPG", 2), ("A.jpg", 1)]),
    "clutter": (
        ["./._a.jpg", "./a.jpg", "__MACOSX/a.jpg", ".git/b.jpg", ("README", "x"), ("./a.cls", "1")],
        {},
        [("a.jpg", 1)],
    ),
    "names": (["a.jpg", ("a.cls", "z"), "b.jpg", ("b.cls", "y")], {}, [("a.jpg", 1), ("b.jpg", 0)]),
    "JSON": (["a.jpg", ("a.json", '{"w": 1, "label": 7}')], {}, [("a.jpg", 7)]),
    "a JSON key": (["a.jpg", ("a.json", '{"w": 2.0}')], {"label_field": "w"}, [("a.jpg", 2)]),
    "a member": (["a.jpg", ("a.cls", "1"), ("a.y", "2")], {"label_field": "y"}, [("a.jpg", 2)]),
    "captions": (["a.jpg", ("a.txt", "a cat"), ("a.json", '{"w": NaN}')], {}, [("a.jpg", -1)]),
    "one of two": (["a.l.jpg", "a.r.jpg"], {"image_field": "r.jpg"}, [("a.r.jpg", -1)]),
    "both": (["a.l.jpg", "a.r.jpg"], {"image_field": "all"}, [("a.l.jpg", -1), ("a.r.jpg", -1)]),
    "any ending": (["a.img", ("a.cls", "1")], {"image_field": ".img"}, [("a.img", 1)]),
    "folders": (
        ["x/dog/a.1.jpg", "x/cat/a.1.jpg", "b.jpg"],
        {"label_field": "folder"},
        [("x/dog/a.1.jpg", 1), ("x/cat/a.1.jpg", 0), ("b.jpg", 2)],
    ),
}


@pytest.mark.parametrize("case", GROUPS)
def test_members_of_a_sample(prong, case):
    members, keys, expected = GROUPS[case]
    assert members_of(prong, shard_of(prong, members, **keys)) == expected


@pytest.mark.parametrize(
    ("members", "keys", "message"),
    [
        (["a.l.jpg", "a.r.jpg"], {}, "a.l.jpg and a.r.jpg have one key.*dataset.image_field"),
        (["a.jpg", "b.jpg", "a.jpg"], {}, "s.tar: it holds a.jpg twice"),
        (["a.jpg", ("a.cls", "1"), "b.jpg"], {}, "s.tar#b.jpg: the sample has no label"),
        (["a.jpg", ("a.cls", "1.5")], {}, "s.tar#a.jpg: the label '1.5' is not one whole"),
        (["a.jpg", ("a.cls", "\3\0\0\0")], {}, "s.tar#a.cls: it is not a number or a name"),
        (["a.jpg", ("a.json", '{"label": [1]}')], {}, "s.tar#a.json: its label is not one"),
        (["a.jpg", ("a.json", '{"label"')], {}, "s.tar#a.json: it is not JSON"),
        (["a.jpg"], {"label_field": "y"}, "no member that ends in 'y'"),
        ([("a.txt", "x")], {}, "holds no images"),
        (["a.jpg"], {"root": "x"}, "dataset.root does not apply"),
    ],
)
def test_refused_members(prong, members, keys, message):
    refused(prong, shard_of(prong, members, **keys), message)


def test_refused_files(prong):
    members = [("a.jpg", IMAGE), ("b.jpg", IMAGE)]
    intact = write_tar(prong.folder / "d/s-0.tar", members).read_bytes()
    refused(prong, "d/s-{0..1}.tar", "cannot open d/s-1.tar: No such file")
    refused(prong, "d/t-*.tar", r"no file in d matches t-\*.tar")
    refused(prong, "d/{0..9999}{0..9999}.tar", "braces name more than")
    write_tar(prong.folder / "d/val-0.tar", members)
    refused(prong, "d", "s-0.tar and val-0.tar, which may be of different splits")
    write_tar(prong.folder / "s.tgz", members, mode="w:gz")
    refused(prong, "s.tgz", "s.tgz is compressed: .*gunzip")
    second = intact.index(b"b.jpg")
    for content, message in [
        (lzma.compress(intact), "is compressed: .*unxz"),
        (intact[: second + 600], "cut short in its member b.jpg"),
        (intact[:second] + bytes(2 << 20), "is only zeros after byte"),
        (intact[: second + 100], "is damaged, cut short"),
        (intact[:second] + b"x" + intact[second + 1 :], "is damaged, cut short"),
    ]:
        (prong.folder / "s.tar").write_bytes(content)
        refused(prong, "s.tar", message)


def test_what_tar_itself_writes(prong):
    folder = images.write_files(prong.folder / "d", {"x/a.jpg": jpeg(1), "x/c.jpg": jpeg(2)})
    os.link(folder / "x/a.jpg", folder / "x/b.jpg")
    command = ["tar", "--sort=name", "-cf", prong.folder / "s.tar", "-C", folder, "."]
    subprocess.run(command, check=True)
    dataset = {"path": "s.tar", "label_field": "folder"}
    assert_same_columns(prong.stage(prong.job(dataset)), prong.stage(prong.job(folder)))
    (folder / "x/d.jpg").symlink_to("a.jpg")
    subprocess.run(command, check=True)
    refused(prong, dataset, "s.tar#x/d.jpg is a link.*--dereference")


def test_joined_tars_are_read_to_the_end(prong):
    parts = [
        write_tar(prong.folder / "s.tar", [(name, IMAGE)]).read_bytes()
        for name in ("a.jpg", "b.jpg")
    ]
    (prong.folder / "s.tar").write_bytes(b"".join(parts))
    assert members_of(prong, prong.folder / "s.tar") == [("a.jpg", -1), ("b.jpg", -1)]


def test_warnings_and_bad_images(prong):
    dataset = shard_of(prong, ["a.jpg", ("lone.cls", "1"), ("b.jpg", "?"), "c.jpg"], bad_budget=1)
    content = dataset["path"].read_bytes()
    dataset["path"].write_bytes(content[: content.index(b"c.jpg")])
    log = prong.succeed("run", prong.job(dataset)).stderr
    assert "in no sample: 1, such as s.tar#lone.cls" in log
    assert "may be cut short: 1, such as s.tar" in log
    assert "has no labels, so all are -1" in log
    assert f"{prong.folder}/s.tar#b.jpg: bad image" in log


def test_short_tail_of_zeros_gets_a_warning(prong):
    dataset = shard_of(prong, [f"{i}.jpg" for i in range(20)], labels="none")
    assert "warning" not in prong.succeed("run", prong.job(dataset)).stderr
    content = dataset["path"].read_bytes()
    dataset["path"].write_bytes(content[: content.index(b"2.jpg")].ljust(len(content), b"\0"))
    assert (
        "in too many, and so may be cut short: 1" in prong.succeed("run", prong.job(dataset)).stderr
    )


def test_more_shards_than_files_may_be_open(prong, small):
    samples = samples_of(small) * 7
    pattern = write_shards(prong.folder / "shards", samples, len(samples))
    limit = ("sh", "-c", 'ulimit -n 128 && exec "$@"', "sh")
    epoch = prong.stage(prong.job(pattern, batch_size=64), wrapper=limit).epoch()
    assert sorted(epoch.ids) == list(range(len(samples))) != epoch.ids.tolist()
    assert epoch.labels.tolist() == [samples[i][1] for i in epoch.ids]
    assert epoch.valid.all()

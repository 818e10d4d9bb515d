"""dataset.select, split and limit, and several paths."""

import json
import random
import shutil
from collections import Counter, defaultdict
from fractions import Fraction
from types import SimpleNamespace

import images
import numpy as np
import pytest
import xxhash
from libprong import Engine, Failure
from sources import assert_same_columns, jpeg, samples_of, write_tar

WHOLE_IMAGE = [{"resize": {"size": [8, 8]}}]


@pytest.fixture
def load(prong, libprong):
    """The samples of a dataset by id, made in this process."""

    def load(path, pixels=False, **keys):
        job = prong.job({"path": path, **keys}, WHOLE_IMAGE, shuffle=False)
        with Engine(libprong, job) as engine:
            info = engine.describe()
            ids = range(info.samples)
            name_of = libprong.prong_image_name
            return SimpleNamespace(
                names=[name_of(engine.handle, id_).decode() for id_ in ids],
                labels=[engine.explain(0, id_)["label"] for id_ in ids] if pixels else None,
                rows=[engine.explain(0, id_) for id_ in ids] if pixels else None,
                images=engine.epoch().view().copy() if pixels else None,
                classes=[
                    libprong.prong_class_name(engine.handle, label).decode()
                    for label in range(info.classes)
                ],
                fingerprint=info.fingerprint,
                warnings="\n".join(engine.warnings),
            )

    return load


@pytest.fixture(scope="module")
def packed(module_prong, small):
    return module_prong.pack(small)


def write_list(path, rows, header="path,label"):
    path.write_text(
        "".join(f"{line}\n" for line in [header, *(",".join(map(str, r)) for r in rows)])
    )
    return path


def write_classes(root, **counts):
    seed = sum(map(ord, root.name)) % 16 * 32
    files = {
        f"{name}/{i}.jpg": jpeg(seed + 10 * c + i)
        for c, (name, count) in enumerate(counts.items())
        for i in range(count)
    }
    return images.write_files(root, files)


def empty_classes(root, counts):
    """Choosing samples reads no image."""
    files = {f"c{c:02}/{c}-{i}.jpg": b"" for c, count in enumerate(counts) for i in range(count)}
    return images.write_files(root, files)


def class_counts(names):
    return Counter(name.split("/")[0] for name in names)


def held_out_by_the_manual(names, share, fold, seed):
    """docs/selection.md's rule, for class folders."""
    classes = defaultdict(list)
    for name in names:
        key = xxhash.xxh3_64_intdigest(name.rpartition("/")[2], seed)
        classes[name.split("/")[0]].append((key, name))
    step, period = share.numerator, share.denominator
    counter, held = period // 2, set()
    for members in sorted(map(sorted, classes.values())):
        folds = [(counter := (counter + step) % period) // step for _ in members]
        held |= {name for (_, name), own in zip(members, sorted(folds), strict=True) if own == fold}
    return held


@pytest.mark.parametrize("source", ["small", "packed"])
def test_select_gives_the_listed_samples_in_their_order(load, request, source, tmp_path):
    path = request.getfixturevalue(source)
    whole, ids = load(path, pixels=True), [44, 3, 17, 0, 30]
    listing = tmp_path / "names.txt"
    listing.write_bytes(
        b"\xef\xbb\xbf" + "".join(f"{whole.names[i]} \r\n\r\n" for i in ids).encode()
    )
    (tmp_path / "ids.txt").write_text("\n".join(map(str, ids)))
    for select in [listing, ids, {"ids": tmp_path / "ids.txt"}, [whole.names[i] for i in ids]]:
        part = load(path, pixels=True, select=select)
        assert part.names == [whole.names[i] for i in ids]
        assert part.labels == [whole.labels[i] for i in ids] and part.classes == whole.classes
        assert np.array_equal(part.images, whole.images[ids])
    assert load(path, select=[2, 2]).names == [whole.names[2]] * 2


def test_two_forms_of_one_name_count_once(load, tmp_path):
    found = load(empty_classes(tmp_path / "data", [2, 2]), select=["c00/0-1.jpg", "1-0", "0-1"])
    assert found.names == ["c00/0-1.jpg", "c01/1-0.jpg"]
    assert "repeats names, first in item 3" in found.warnings


def test_a_number_in_quotes_is_a_name(load, tmp_path):
    root = images.write_files(tmp_path / "data", {f"a/{n}.jpg": jpeg(n) for n in (1, 2, 3)})
    (tmp_path / "names").write_text('"2"\n"1"\n')
    assert load(root, select=tmp_path / "names").names == ["a/2.jpg", "a/1.jpg"]
    assert load(root, select=["2", "1"]).names == ["a/2.jpg", "a/1.jpg"]
    assert load(root, select=[2, 1]).names == ["a/3.jpg", "a/2.jpg"]


def test_an_error_names_only_its_own_key(load, small):
    for key, value in {"select": ["x"], "split": {"held_out": 1e-6}, "annotations": "x"}.items():
        with pytest.raises(Failure, match=f"dataset.{key}: ") as failure:
            load(small, **{key: value})
        assert "dataset.path" not in str(failure.value)


def test_a_name_may_be_written_in_several_ways(load, tmp_path):
    root = write_classes(tmp_path / "data", cat=2, dog=3)
    images.write_files(root, {"dog/rex.jpg": jpeg(1), "dog/é b.jpg": jpeg(2)})
    lines = ["./cat/0.jpg", f"{root}/cat/1.jpg", "data/dog/0.jpg", "dog/1", "2.jpg", "rex"]
    lines.append(json.dumps("dog/é b.jpg"))
    (tmp_path / "names").write_text("\n".join(lines))
    assert load(root, select=tmp_path / "names").names == load(root).names
    assert "repeats names, first in item 2" in load(root, select=["rex", "rex"]).warnings


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "cat/0.jpg\n\ncat/9.jpg\nx\n",
            r"names:3: the dataset has no sample 'cat/9.jpg', nor 1 of",
        ),
        ("0.jpg\n", r"names:1: '0.jpg' may be .*cat/0.jpg or .*dog/0.jpg"),
        ("2\n", r"names:1: .* For a file of ids, write \{ids: FILE\}"),
        ("\n", "selects nothing"),
    ],
)
def test_a_wrong_name_is_refused_with_its_line(load, tmp_path, text, message):
    root = write_classes(tmp_path / "data", cat=2, dog=3)
    (tmp_path / "names").write_text(text)
    with pytest.raises(Failure, match=message):
        load(root, select=tmp_path / "names")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"select": [1, 45]}, "item 2: there is no sample 45"),
        ({"select": [-1]}, "'-1' is not an id"),
        ({"select": []}, "selects nothing"),
        ({"select": "absent.txt"}, "dataset.select: .*absent.txt"),
        ({"split": "train"}, "name its files in dataset.path"),
        ({"split": {"take": "rest"}}, "needs either held_out"),
        ({"split": {"held_out": 0.1, "folds": 3}}, "not both"),
        ({"split": {"held_out": 0.3, "fold": 3}}, "fold must be from 0 to 2"),
        ({"split": {"held_out": 0.001}}, "holds out none of the 45"),
        ({"split": {"held_out": 50, "take": "held_out"}}, "holds out all of the 45"),
        ({"split": {"held_out": 2.5}}, "a whole number"),
    ],
)
def test_an_impossible_selection_is_refused(load, small, keys, message):
    with pytest.raises(Failure, match=message):
        load(small, **keys)


@pytest.mark.parametrize("seed", range(4))
def test_folds_are_stratified_disjoint_and_as_documented(load, tmp_path, seed):
    rng = random.Random(seed)
    root = empty_classes(tmp_path / "data", [rng.choice([1, 2, 7, 30, 61]) for _ in range(9)])
    names = load(root).names
    keys, share = [
        ({"folds": 5}, Fraction(1, 5)),
        ({"held_out": 0.2}, Fraction(1, 5)),
        ({"held_out": 0.3}, Fraction(3, 10)),
        ({"held_out": 33}, Fraction(33, len(names))),
    ][seed]
    seen = []
    for fold in range(int(1 / share)):
        split = {**keys, "fold": fold, "seed": seed}
        held = load(root, split={**split, "take": "held_out"}).names
        assert load(root, split=split).names == [name for name in names if name not in held]
        assert set(held) == held_out_by_the_manual(names, share, fold, seed)
        assert abs(len(held) - share * len(names)) < 1
        for name, count in class_counts(names).items():
            assert abs(class_counts(held)[name] - share * count) < 1
        seen += held
    assert len(set(seen)) == len(seen)
    assert share.numerator > 1 or sorted(seen) == names


def test_a_split_outlasts_packing_moving_and_relabelling(load, small, packed, tmp_path):
    split = {"held_out": 0.3, "take": "held_out"}
    held = load(small, split=split)
    assert load(packed, split=split).fingerprint == held.fingerprint
    assert load(small, split=split, classes=held.classes[::-1]).names == held.names
    rows = [(path, label) for path, label in samples_of(small)]
    listed = load(write_list(tmp_path / "list.csv", rows), split=split)
    assert listed.names == [f"{small}/{name}" for name in held.names]
    assert load(small, split={**split, "seed": 1}).names != held.names


def test_adding_an_image_moves_few_others(load, tmp_path):
    root, split = empty_classes(tmp_path / "data", [200, 200]), {"held_out": 0.25}
    before = set(load(root, split=split).names)
    images.write_files(root, {"c00/0-0a.jpg": b""})
    assert len(before ^ set(load(root, split=split).names)) <= 3


def test_files_of_one_name_do_not_go_together(load, tmp_path):
    files = {f"c{v % 2}/video{v}/{frame}.jpg": b"" for v in range(40) for frame in range(4)}
    root = images.write_files(tmp_path / "data", files)
    held = load(root, split={"held_out": 0.25, "take": "held_out"}).names
    assert len({name[-5] for name in held if name.startswith("c0")}) == 4


def test_rows_of_one_image_stay_on_one_side(prong, load, tmp_path):
    root = write_classes(tmp_path / "data", cat=9, dog=9)
    names = load(root).names
    rows = [(f"{way}{name}", name[:3]) for way in ("", "./", f"{root}/") for name in names]
    path = write_list(root / "list.csv", rows)
    for source in (path, prong.pack(path)):
        held = load(source, split={"folds": 3, "take": "held_out"}).names
        assert sorted(Counter(name[-9:] for name in held).values()) == [3] * 6


def test_a_class_that_is_held_out_whole_gets_a_warning(load, tmp_path):
    root = empty_classes(tmp_path / "data", [1, 1, 1, 1, 20])
    assert "holds out every image of the class 'c0" in load(root, split={"folds": 2}).warnings


def test_a_limit_takes_from_every_class(load, tmp_path):
    root = empty_classes(tmp_path / "data", [100, 50, 50])
    whole, part = load(root), load(root, limit=20)
    assert class_counts(part.names) == {"c00": 10, "c01": 5, "c02": 5}
    assert part.names == [name for name in whole.names if name in part.names]
    assert load(root, limit=1000).names == whole.names
    held = {"held_out": 0.5, "take": "held_out"}
    assert set(load(root, split=held, limit=7).names) < set(load(root, split=held).names)


def test_paths_of_any_kind_are_joined_by_class_name(prong, load, tmp_path):
    a = write_classes(tmp_path / "data/a", cat=2, owl=2)
    b = write_classes(tmp_path / "data/b", dog=2, owl=1)
    members = {"0.jpg": jpeg(7), "0.cls": b"ant", "1.jpg": jpeg(8), "1.cls": b"owl"}
    write_tar(tar := tmp_path / "data/c.tar", members.items())
    joined = load([a, prong.pack(b), tar], pixels=True)
    parts = [load(path, pixels=True) for path in (a, b, tar)]
    assert joined.classes == ["ant", "cat", "dog", "owl"]
    assert joined.labels == [1, 1, 3, 3, 2, 2, 3, 0, 3]
    assert np.array_equal(joined.images, np.concatenate([part.images for part in parts]))
    assert [row["path"] for row in joined.rows] == [f"{tmp_path}/data/{n}" for n in joined.names]
    assert "merged by name: 'cat' has label 0" in joined.warnings
    both = load(prong.pack(a, "--set", f"dataset.path=[{a}, {b}, {tar}]"), pixels=True)
    assert both.fingerprint == joined.fingerprint and np.array_equal(both.images, joined.images)


def test_paths_that_do_not_fit_are_never_joined_in_silence(load, tmp_path):
    a = write_classes(tmp_path / "a", cat=3, dog=3)
    b = write_classes(tmp_path / "b", x=4)
    rows = [(f"{b}/x/{i}.jpg", i % 2) for i in range(4)]
    numbers = write_list(tmp_path / "numbers.csv", rows)
    with pytest.raises(Failure, match=r"are numbers; set dataset.classes"):
        load([a, numbers])
    assert load([a, numbers], True, classes=["dog", "cat"]).labels == [1, 1, 1, 0, 0, 0, 0, 1, 0, 1]
    bare = write_list(tmp_path / "bare.txt", [row[:1] for row in rows], "path")
    assert "bare.txt has none, so its samples get the label -1" in load([a, bare]).warnings
    assert "6 samples are images of an earlier path too" in load([a, a]).warnings


def test_fields_follow_their_samples(prong, load, small, tmp_path):
    rows = [(path, label, f"text {i}", i) for i, (path, label) in enumerate(samples_of(small))]
    header, fields = "path,label,txt,Age", {"caption": "txt", "age": "Age"}
    a = write_list(tmp_path / "a.csv", rows[:30], header)
    b = write_list(tmp_path / "b.csv", rows[30:], header)
    pack = prong.pack(a, "--set", f"dataset.fields={json.dumps(fields)}")
    assert (pack / "index.prong").read_bytes()[16] == 3
    part = load([pack, b], pixels=True, fields=fields, select=[40, 2])
    assert [row["fields"] for row in part.rows] == [
        {"caption": f"text {i}", "age": i} for i in (40, 2)
    ]
    assert load(pack).fingerprint == load(a, fields=fields).fingerprint
    for picked in [{"years": "Age"}, {"age": "Age", "caption": "txt"}, {}]:
        assert load(pack, fields=picked).fingerprint == load(a, fields=picked).fingerprint
    assert load(pack, pixels=True, fields=["age"]).rows[5]["fields"] == {"age": 5}
    with pytest.raises(Failure, match=r"no field from Sex, .* \{caption: txt, age: Age\}; make a"):
        load(pack, fields={"sex": "Sex"})
    with pytest.raises(Failure, match=r"has the field 'caption', which .*b.csv lacks"):
        load([pack, b])
    text = write_list(tmp_path / "c.csv", [(*row[:3], "old") for row in rows[30:]], header)
    with pytest.raises(Failure, match=r"'age' holds text in .*c.csv and numbers in .*a.csv"):
        load([a, text], fields=fields)


def test_nothing_of_prongs_may_lie_in_a_joined_folder(prong, load, small, packed, tmp_path):
    second = write_classes(tmp_path / "second", class0=1)
    inside = "is inside the dataset"
    with pytest.raises(Failure, match=inside):
        load([small, second], cache=second / "cache")
    prong.fail("run", prong.job({"path": [small, second]}, out=second / "out"), match=inside)
    prong.fail("pack", small, second, second / "pack", match=inside)
    with pytest.raises(Failure, match=inside):
        load([second, shutil.copytree(packed, second / "pack")])


def test_five_folds_share_one_cached_pack(load, small, tmp_path):
    cache = tmp_path / "cache"
    for fold in range(5):
        split = {"folds": 5, "fold": fold, "take": "held_out"}
        cached = load(small, pixels=True, split=split, cache=cache)
        assert np.array_equal(cached.images, load(small, pixels=True, split=split).images)
    load(small, cache=cache)
    assert len(list(cache.glob("pack-*"))) == 1


def test_every_host_gives_the_same_stream(prong, small, packed, tmp_path):
    more = write_classes(tmp_path / "more", class0=4, class1=4)
    selection = {"split": {"held_out": 0.2}, "limit": 33}
    job = prong.job({"path": [small, more], **selection})
    output = prong.stage(job, ranks=2)
    names = [json.loads(line) for line in (output.path / "paths.jsonl").read_text().splitlines()]
    root = output.manifest["dataset"]["source"]
    assert sorted(f"{root}/{name}" for name in names) == sorted(
        row["path"] for row in prong.explain(job)
    )
    csd = {"partition": "drive", "strategy": "csd_only"}
    on_csd = prong.job({"path": [packed, more], **selection}, cache="cache", csd=csd)
    assert prong.stage(on_csd).digests() == output.digests()
    assert on_csd.output.report["samples_by_device"]["csd"] == 33
    assert on_csd.output.manifest["dataset"] == output.manifest["dataset"]
    assert len(list(prong.folder.glob("cache/pack-*"))) == 2
    other = ("--set", "dataset.split.seed=1")
    prong.fail("run", job, *other, match="another job, with a different dataset")


@pytest.mark.parametrize("plan", [{}, {"resident_mib": 0}], ids=["resident", "streamed"])
def test_a_gpu_keeps_a_selection_of_packs(prong, in_memory, tmp_path, plan):
    root = images.write_files(tmp_path / "data", images.plain_files(40, size=(120, 90)))
    path = write_list(tmp_path / "list.csv", samples_of(root) * 2)
    prong.succeed("pack", path, in_memory / "a")
    shutil.copytree(in_memory / "a", in_memory / "b")
    dataset = {"path": [in_memory / "a", in_memory / "b"], "select": list(range(159, 0, -3))}
    keys = {"epochs": 2, "threads": 1, "batch_size": 64}
    on_gpu = prong.stage(prong.job(dataset, accelerator="emulated", plan=plan, **keys))
    loose = prong.job({**dataset, "path": [path, path]}, accelerator="none", **keys)
    assert_same_columns(on_gpu, prong.stage(loose))
    usage = on_gpu.report["ranks"][0]["accelerator"]
    assert ("resident (0 samples" in usage, "streamed (0 samples" in usage) == (
        bool(plan),
        not plan,
    )

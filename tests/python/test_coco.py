"""dataset.annotations, against pycocotools and the rules of torchvision's detection reference."""

import gzip
import json
import random
import shutil
import tarfile
import zipfile

import images
import numpy as np
import prong
import pytest
import torch
from PIL import Image
from pycocotools import mask as coco_mask
from pycocotools.coco import COCO

AS_IT_IS = [{"random_horizontal_flip": {"p": 0}}]
SIZES = [(61, 47), (40, 72), (33, 33), (128, 9)]
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:pycocotools")


def rows(recipe=AS_IT_IS, **dataset):
    """Each sample's name, and its batch of one."""
    job = {"dataset": dataset, "recipe": recipe, "shuffle": False, "accelerator": "none"}
    with prong.Loader.from_job(job, 1, threads=1) as loader:
        return [(str(loader.paths[batch.ids[0]]), batch) for batch in loader]


def random_polygon(rng, width, height):
    """Often crosses itself and the image's edges, and has level, upright and repeated points."""
    points, digits = [], rng.choice([0, 1, 2, 17])
    for _ in range(rng.randint(3, 9)):
        point = [round(rng.uniform(-0.2, 1.2) * side, digits) for side in (width, height)]
        for axis in range(2):
            if points and rng.random() < 0.15:
                point[axis] = points[axis - 2]
        points += point
    return points


def random_segmentation(rng, width, height):
    polygons = [random_polygon(rng, width, height) for _ in range(rng.choice([1, 1, 3]))]
    if rng.random() < 0.8:
        return polygons
    code = coco_mask.merge(coco_mask.frPyObjects(polygons, height, width))
    if rng.random() < 0.5:
        return {"size": [height, width], "counts": code["counts"].decode()}
    flat = coco_mask.decode(code).flatten("F")
    changes = np.flatnonzero(np.diff(flat, prepend=0))
    return {"counts": np.diff([0, *changes, flat.size]).tolist(), "size": [height, width]}


def random_object(rng, image, number):
    width, height = image["width"], image["height"]
    x, y = rng.uniform(-0.5, width - 2), rng.uniform(-0.5, height - 2)
    box = [x, y, rng.uniform(0, width - x + 0.5), rng.uniform(0, height - y + 0.5)]
    box[2] *= rng.random() > 0.1
    return {
        "id": number,
        "image_id": image["id"],
        "category_id": rng.choice([1, 2, 5]),
        "bbox": [round(value, 2) for value in box],
        "iscrowd": int(rng.random() < 0.1),
        "segmentation": random_segmentation(rng, width, height),
        "keypoints": [value for _ in range(3) for value in (x + 1, y + 0.25, rng.randrange(3))],
    }


@pytest.fixture(scope="module")
def coco(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("coco"), random.Random(0)
    listed, objects = [], []
    for number, key in enumerate(rng.sample(range(1000), 24)):
        width, height = SIZES[number % len(SIZES)]
        image = {"id": key, "file_name": f"{number}.jpg", "width": width, "height": height}
        content = images.encode(images.picture((width, height), number))
        images.write_files(folder / "train", {image["file_name"]: content})
        listed.append(image)
        for _ in range([0, 1, 40, 30, 60][number % 5]):
            objects.append(random_object(rng, image, len(objects)))
    rng.shuffle(objects)
    categories = [{"id": 5, "name": "bus"}, {"id": 1, "name": "é"}, {"id": 2, "name": "car"}]
    tree = {"info": [{"a": None}], "annotations": objects, "images": listed}
    (folder / "all.json").write_text(json.dumps(tree | {"categories": categories}))
    return {"path": folder / "train", "annotations": folder / "all.json"}


def reference(path, keeps_crowds=False, keeps_empty=False):
    coco = COCO(path)
    for key, image in sorted(coco.imgs.items()):
        objects = coco.loadAnns(coco.getAnnIds(key))
        visible = sum(value > 0 for one in objects for value in one["keypoints"][2::3])
        if not keeps_empty and (visible < 10 or all(min(one["bbox"][2:]) <= 1 for one in objects)):
            continue
        objects = [one for one in objects if keeps_crowds or not one["iscrowd"]]
        boxes = torch.tensor([one["bbox"] for one in objects], dtype=torch.float32).reshape(-1, 4)
        boxes[:, 2:] += boxes[:, :2]
        boxes = boxes.numpy().clip(0, np.float32([image["width"], image["height"]] * 2))
        is_kept = (boxes[:, 2:] > boxes[:, :2]).all(1)
        objects = [one for one, keeps in zip(objects, is_kept, strict=True) if keeps]
        yield image["file_name"], boxes[is_kept], objects, list(map(coco.annToMask, objects))


def assert_like_reference(found, expected, crop=(slice(None), slice(None))):
    expected = list(expected)
    assert len(found) == len(expected) > 10
    for (name, batch), (file_name, boxes, objects, masks) in zip(found, expected, strict=True):
        assert name.replace("#", "/").split("/")[-1] == file_name
        assert batch.box_labels[0].tolist() == [one["category_id"] for one in objects]
        assert batch.crowds[0].tolist() == [bool(one["iscrowd"]) for one in objects]
        for ours, theirs in zip(batch.instance_masks[0], masks, strict=True):
            assert np.array_equal(ours, theirs[crop])
        if crop[0] == slice(None):
            assert np.array_equal(batch.boxes[0], boxes)
            keypoints = np.float32([one["keypoints"] for one in objects]).reshape(-1, 3, 3)
            assert np.array_equal(batch.keypoints[0], keypoints)


@pytest.mark.parametrize("keeps", [False, True])
def test_objects_are_the_references(coco, keeps):
    keys = {"crowds": "keep", "empty_images": "keep"} if keeps else {}
    assert_like_reference(rows(**coco, **keys), reference(coco["annotations"], keeps, keeps))


def test_masks_under_a_crop(coco):
    found = rows([{"pad": {"padding": [-7, -2, -5, -3]}}], **coco)
    assert_like_reference(found, reference(coco["annotations"]), (slice(2, -3), slice(7, -5)))


def test_categories_are_the_classes(coco):
    with prong.Loader.from_job({"dataset": coco, "recipe": AS_IT_IS}, 1) as loader:
        assert list(loader.classes) == ["N/A", "é", "car", "N/A", "N/A", "bus"]


def test_packs(runtime, coco, tmp_path):
    expected = list(reference(coco["annotations"]))
    whole = runtime.pack(coco["path"], "--set", f"dataset.annotations={coco['annotations']}")
    assert_like_reference(rows(path=whole), expected)
    assert_like_reference(rows(path=whole, crowds="keep"), reference(coco["annotations"], True))
    assert_like_reference(rows(path=whole, annotations=coco["annotations"]), expected)
    with pytest.raises(prong.ProngError, match=r"was made with dataset\.empty_images: drop"):
        rows(path=whole, empty_images="keep")
    (tmp_path / "classes.txt").write_text("car\nbus\né\nN/A\n")
    with pytest.raises(prong.ProngError, match=r"dataset\.classes cannot renumber"):
        rows(path=whole, classes=tmp_path / "classes.txt")
    key = f"dataset.classes={tmp_path}/classes.txt"
    runtime.fail("pack", whole, tmp_path / "again", "--set", key, match="cannot renumber")


def test_a_pack_of_images_alone_and_a_cache(runtime, coco, tmp_path):
    expected = list(reference(coco["annotations"]))
    assert_like_reference(rows(**coco | {"path": runtime.pack(coco["path"])}), expected)
    assert_like_reference(rows(**coco, cache=tmp_path / "cache"), expected)


def test_a_pack_shows_a_wrong_size_at_the_start(coco, tmp_path):
    tree = json.loads(coco["annotations"].read_text())
    tree["annotations"] = []
    tree["images"][5]["width"] += 1
    (tmp_path / "a.json").write_text(json.dumps(tree))
    keys = {"annotations": tmp_path / "a.json", "empty_images": "keep", "cache": tmp_path / "cache"}
    with pytest.raises(prong.ProngError, match=r"5\.jpg: it is 40 x 72 pixels, .* says 41 x 72"):
        len(prong.Loader.from_job({"dataset": coco | keys, "recipe": AS_IT_IS}, 1))


def test_archives_and_a_folder_above(coco, tmp_path):
    with (
        tarfile.open(tmp_path / "a.tar", "w") as tar,
        zipfile.ZipFile(tmp_path / "a.zip", "w") as z,
    ):
        for file in coco["path"].iterdir():
            tar.add(file, f"train/{file.name}")
            z.write(file, f"train/{file.name}")
    expected = list(reference(coco["annotations"]))
    for path in (tmp_path / "a.tar", tmp_path / "a.zip", coco["path"].parent):
        assert_like_reference(rows(**coco | {"path": path}), expected)


def test_a_file_as_people_save_it(coco, tmp_path):
    """Its indentation also puts every kind of token across the ends of the parser's window."""
    tree = json.loads(coco["annotations"].read_text())
    for image in tree["images"]:
        image |= {"file_name": ".\\" + image["file_name"], "score": float("nan")}
    text = json.dumps(tree, indent=9).replace("\n", "\r\n") + "\r\n"
    (tmp_path / "a.json.gz").write_bytes(gzip.compress(text.encode("utf-8-sig"), 1))
    found = rows(**coco | {"annotations": tmp_path / "a.json.gz"})
    assert_like_reference(found, reference(coco["annotations"]))


def test_only_the_wanted_targets(coco):
    _, batch = rows(**coco, targets=["keypoints"])[0]
    assert batch.instance_masks is None and batch.masks is None
    assert len(batch.keypoints[0]) == len(batch.boxes[0]) > 0
    assert rows(**coco, targets=[])[0][1].boxes is None
    with pytest.raises(prong.ProngError, match="the dataset has no masks"):
        rows(**coco, targets=["masks"])
    with pytest.raises(prong.ProngError, match=r"dataset\.crowds does not apply"):
        rows(path=coco["path"], crowds="keep")


IMAGE = {"id": 7, "file_name": "0.jpg", "width": 61, "height": 47}
OBJECT = {"image_id": 7, "category_id": 1, "bbox": [1, 2, 30, 20]}


@pytest.fixture
def read(coco, tmp_path):
    def read(objects=({},), listed=({},), text=None, **keys):
        tree = {"images": [IMAGE | one for one in listed]}
        tree["annotations"] = [OBJECT | one for one in objects]
        (tmp_path / "a.json").write_bytes(json.dumps(tree).encode() if text is None else text)
        return rows(**{"path": coco["path"], "annotations": tmp_path / "a.json", **keys})

    return read


def code(counts, size=(47, 61)):
    return {"segmentation": {"size": size, "counts": counts}}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"bbox": [1, 2, 3]}, r"a\.json:1:\d+: annotations\[1\], of 0\.jpg: bbox: it is not \[x,"),
        ({"bbox": [1, 2, 3, float("nan")]}, "bbox: nan is no coordinate"),
        ({"bbox": ["1,5", 2, 3, 4]}, "bbox: expected a number, but found ','"),
        ({"bbox": ["", 2, 3, 4]}, "bbox: expected a number, but found '\"'"),
        ({"bbox": None}, 'it has no "bbox"'),
        ({"bbox": None, "caption": "A cat."}, "a file of captions"),
        ({"bbox": None, "segments_info": []}, "panoptic"),
        ({"category_id": 1.5}, "1.5 is not a whole number"),
        ({"keypoints": [1, 2]}, "not triples"),
        ({"segmentation": [1, 2, 3, 4, 5, 6]}, "put each polygon in a list of its own"),
        ({"segmentation": [[1, 2, 3, 4, 5]]}, "not pairs"),
        ({"segmentation": [[1, 2, 3, 4, 5, 1e30]]}, "no coordinate"),
        ({"segmentation": "[[1, 2]]"}, "it is a string"),
        ({"segmentation": {"size": [47, 61]}}, "needs its"),
        (code([5, 6]), "add up to 11 pixels"),
        (code("~"), "not a run-length code"),
        (code("o"), "not a run-length code"),
        (code([61 * 47], (61, 47)), r"47 x 61 pixels, but its image 0\.jpg is 61 x 47"),
    ],
)
def test_bad_objects(read, change, message):
    with pytest.raises(prong.ProngError, match=message):
        read([{}, change])


@pytest.mark.parametrize(
    ("listed", "message"),
    [
        ([{"width": 60}], r"0\.jpg: it is 61 x 47 pixels, but the annotation file says 60 x 47"),
        ([{"file_name": "gone.jpg"}], r"gone\.jpg is not in .*train \(images that are not: 1 of"),
        ([{}, {"file_name": "1.jpg"}], r"1\.jpg has the id of 0\.jpg"),
        ([{"height": None}], r'0\.jpg has no "height"'),
        ([{"id": 8}, {"width": None}], r'0\.jpg has no "width"'),
        ([{"width": 10**6, "height": 10**6}], "more than the limit"),
        ([{"id": 8}], "every image has no box"),
    ],
)
def test_bad_images(read, listed, message):
    with pytest.raises(prong.ProngError, match=message):
        read(listed=listed)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (b"", "not a JSON object"),
        (b"[{}]", "a detector's results"),
        (b"{}", 'lists no "images"'),
        (b'{"images": [\n{"id": 1, "file_na', r"a\.json:2:\d+: images\[0\]: the file is cut short"),
        (b'{"a": [1,]}', "expected a JSON value"),
        (b'{"a": ' + b"[" * 10**5, "nested over"),
        (b'{"a": ' + b"1" * 10**6, "over 511 digits"),
        ("{}".encode("utf-16"), "UTF-16"),
        (json.dumps({"images": [IMAGE]}).encode() * 2, "expected the end of the file"),
        (gzip.compress(b"{" + b" " * 10**5)[:-30], "cut short or damaged"),
        (gzip.compress(b'{"a": "') + gzip.compress(b"a" * 2**20) * 400, "unpacks to over 200"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_files(read, text, message):
    with pytest.raises(prong.ProngError, match=message):
        read(text=text)


def test_boxes_outside_their_image(read, caplog):
    ((_, batch),) = read([{"bbox": [-0.5, 0, 62, 47.9]}, {"bbox": [3, 3, 0, 5]}])
    assert batch.boxes[0].tolist() == [[0, 0, 61, 47]]
    assert not [record for record in caplog.records if record.levelname == "WARNING"]
    outside = [{}, {"bbox": [30, 20, 60, 40]}, {"bbox": [70, 0, 5, 5]}]
    message = "outside their image: 2, such as annotations[1], [30, 20, 60, 40] in 0.jpg"
    assert read(outside)[0][1].boxes[0].tolist() == [[1, 2, 31, 22], [30, 20, 61, 47]]
    assert message in caplog.text
    with pytest.raises(prong.ProngError, match=r"outside their image: 2, .* in 0\.jpg"):
        read(outside, on_error="fail")


def test_what_is_left_out_gets_a_warning(read, caplog):
    listed = [{}, {"id": 8, "file_name": "4.jpg"}, {"id": 9, "file_name": "8.jpg"}]
    read([{}, {"image_id": "7"}, {"segmentation": [[0, 0, 9, 0, 9, 9]]}], listed)
    assert "is no image's are left out: 1, such as annotations[1]" in caplog.text
    assert "no segmentation get empty masks: 1, such as annotations[0] in 0.jpg" in caplog.text
    assert "most images have no box" in caplog.text


def test_every_spelling_of_no_segmentation(read):
    ((_, batch),) = read([{"segmentation": value} for value in (None, [], [[]], {}, "")])
    assert len(batch.boxes[0]) == 5 and batch.instance_masks is None


def test_numbers_in_quotes(read):
    objects = [{"bbox": [1, "2", "30.50", "2e1"], "category_id": "3", "iscrowd": "0"}]
    ((_, batch),) = read(objects, [{"width": "61", "height": 47.0}])
    assert batch.boxes[0].tolist() == [[1, 2, 31.5, 22]] and batch.box_labels[0].tolist() == [3]


def test_an_image_that_is_left_out_needs_no_size(read):
    listed = [{}, {"id": 8, "file_name": "4.jpg", "width": None, "height": None}]
    assert [name for name, _ in read(listed=listed)] == ["0.jpg"]
    with pytest.raises(prong.ProngError, match=r'4\.jpg has no "width"'):
        read(listed=listed, empty_images="keep")


def test_mostly_crowds_get_a_warning(read, caplog):
    crowd = {"iscrowd": 1}
    read([{}, crowd])
    read([{}, crowd, crowd], crowds="drop")
    assert "iscrowd" not in caplog.text
    read([{}, crowd, crowd])
    assert "2 of 3 objects have iscrowd" in caplog.text


def test_an_unknown_category_gets_a_warning(read, caplog):
    def read_ids(*ids):
        tree = {"images": [IMAGE], "annotations": [OBJECT | {"category_id": key} for key in ids]}
        tree["categories"] = [{"id": key, "name": f"c{key}"} for key in (9, 1, 4)]
        return read(text=json.dumps(tree).encode())[0][1].box_labels[0].tolist()

    assert read_ids(1, 4, 9) == [1, 4, 9] and read() and "category_id" not in caplog.text
    assert read_ids(1, 0, 10) == [1, 0, 10]
    assert "no name: 2, such as annotations[1] in 0.jpg, with 0" in caplog.text


def test_joined_packs_keep_their_category_ids(coco, tmp_path, caplog):
    def pack(name, file_name, categories):
        tree = {"images": [IMAGE | {"file_name": file_name}]}
        tree["annotations"] = [OBJECT | {"category_id": key} for key in categories]
        tree["categories"] = [{"id": key, "name": text} for key, text in categories.items()]
        (tmp_path / "a.json").write_text(json.dumps(tree))
        rows(path=coco["path"], annotations=tmp_path / "a.json", cache=tmp_path / name)
        return next((tmp_path / name).glob("**/index.prong")).parent

    first = pack("a", "0.jpg", {1: "zebra", 2: "cat"})
    job = {"recipe": AS_IT_IS, "shuffle": False, "accelerator": "none"}
    job["dataset"] = {"path": [first, pack("b", "4.jpg", {2: "cat", 4: "ant"})]}
    with prong.Loader.from_job(job, 1, threads=1) as loader:
        names = [[loader.classes[key] for key in batch.box_labels[0]] for batch in loader]
    assert names == [["zebra", "cat"], ["cat", "ant"]] and "two labels" not in caplog.text
    rows(path=[first, pack("d", "4.jpg", {3: "cat"})])
    assert "'cat' has the id 3 in one path and another in" in caplog.text
    with pytest.raises(prong.ProngError, match=r"category 1 is 'zebra' in .*, but 'cat' in"):
        rows(path=[first, pack("c", "4.jpg", {1: "cat", 2: "zebra"})])


def test_ids_of_any_kind_and_lvis_names(read):
    ids = ["b", 2**62 + 1, "a", 2**62]
    listed = [
        {"id": key, "file_name": None, "coco_url": f"http://host/train/{4 * number}.jpg"}
        for number, key in enumerate(ids)
    ]
    found = read([{"image_id": key} for key in ids], listed)
    assert [name for name, _ in found] == ["12.jpg", "4.jpg", "8.jpg", "0.jpg"]


def test_a_name_that_two_files_have(read, coco, tmp_path):
    for split in ("train", "val"):
        shutil.copytree(coco["path"], tmp_path / "both" / split)
    with pytest.raises(prong.ProngError, match=r"0\.jpg could be train/0\.jpg or val/0\.jpg"):
        read(path=tmp_path / "both")
    assert read(listed=[{"file_name": "val/0.jpg"}], path=tmp_path / "both")[0][0] == "val/0.jpg"


def test_exif_orientation(read, tmp_path):
    exif = Image.Exif()
    exif[274] = 6
    content = images.encode(images.picture((47, 61)), exif=exif)
    folder = images.write_files(tmp_path / "turned", {"0.jpg": content})
    with pytest.raises(prong.ProngError, match=r"0\.jpg: .*or set dataset\.exif_orientation"):
        read(path=folder)
    ((_, batch),) = read(path=folder, exif_orientation=True)
    assert batch.images.shape == (1, 3, 47, 61) and batch.boxes[0].tolist() == [[1, 2, 31, 22]]
    with pytest.raises(prong.ProngError, match=r"turn dataset\.exif_orientation off"):
        read(listed=[{"width": 47, "height": 61}], path=folder, exif_orientation=True)

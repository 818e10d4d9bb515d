"""The examples for detection and segmentation learn to find coloured shapes."""

import json
import random
import re
import sys

import pytest
from harness import NORMALIZE, ROOT
from PIL import Image, ImageDraw
from streams import start_python

pytestmark = pytest.mark.slow
COLOURS = {1: "red", 2: "blue"}


@pytest.fixture(scope="module")
def shapes(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("shapes"), random.Random(0)
    (folder / "images").mkdir()
    (folder / "masks").mkdir()
    listed, objects = [], []
    for number in range(32):
        width, height = rng.choice([(96, 64), (64, 80)])
        image, mask = Image.new("RGB", (width, height), "grey"), Image.new("L", (width, height))
        label, x, y = rng.choice([1, 2]), rng.randrange(width - 36), rng.randrange(height - 36)
        corners = [x, y, x + 36, y + 4, x + 36, y + 36, x + 4, y + 30]
        ImageDraw.Draw(image).polygon(corners, COLOURS[label])
        ImageDraw.Draw(mask).polygon(corners, label)
        image.save(folder / f"images/{number}.jpg")
        mask.save(folder / f"masks/{number}.png")
        listed.append(
            {"id": number, "file_name": f"{number}.jpg", "width": width, "height": height}
        )
        shape = {"bbox": [x, y, 36, 36], "segmentation": [corners]}
        objects.append({"image_id": number, "category_id": label, **shape})
    categories = [{"id": label, "name": name} for label, name in COLOURS.items()]
    tree = {"images": listed, "annotations": objects, "categories": categories}
    (folder / "objects.json").write_text(json.dumps(tree))
    return folder


def losses(folder, example, job, *arguments):
    (folder / "job.yaml").write_text(json.dumps(job, default=str))
    script = ROOT / f"python/examples/train_{example}.py"
    variables = {"CUDA_VISIBLE_DEVICES": "-1", "OMP_NUM_THREADS": 1}
    command = (sys.executable, script, folder / "job.yaml", *arguments)
    result = start_python(*command, log=folder / "log", **variables).wait()
    assert result.status == 0, result.stderr
    found = [float(loss) for loss in re.findall(r"loss (\S+)", result.stdout)]
    print(found)
    assert len(found) == job["epochs"]
    return found


def test_a_detector(shapes, tmp_path):
    dataset = {"path": shapes / "images", "annotations": shapes / "objects.json", "limit": 8}
    recipe = [{"random_shortest_size": {"min_size": [48, 64], "max_size": 96}}]
    recipe += ["random_horizontal_flip", "sanitize_bounding_boxes"]
    recipe += [{"normalize": {"mean": 0, "std": 1}}]
    found = losses(tmp_path, "detector", {"dataset": dataset, "recipe": recipe, "epochs": 3})
    assert found[-1] < 0.6 * found[0]


def test_a_segmentation_network(shapes, tmp_path):
    dataset = {"path": shapes / "images", "masks": shapes / "masks"}
    recipe = [{"random_resize": {"min_size": 48, "max_size": 96}}, "random_horizontal_flip"]
    recipe += [{"pad_if_smaller": {"size": 64, "fill": {"image": 0, "mask": 255}}}]
    recipe += [{"random_crop": {"size": 64}}, NORMALIZE]
    job = {"dataset": dataset, "recipe": recipe, "epochs": 8}
    found = losses(tmp_path, "segmentation", job, 3)
    # With masks that did not follow their images, it could learn only how common each class is.
    assert found[-1] < min(0.25, 0.5 * found[0])

"""A preview shows targets where the recipe has put them, over images of their own sizes."""

import json

import numpy as np
from PIL import Image

GREY, GAP = 100, 8


def test_targets_over_images_of_two_sizes(prong, tmp_path):
    for name in ("images", "masks"):
        (tmp_path / name).mkdir()
    listed, objects = [], []
    for number, (width, height) in enumerate([(40, 30), (32, 44)]):
        Image.new("RGB", (width, height), (GREY,) * 3).save(tmp_path / f"images/{number}.png")
        mask = Image.new("L", (width, height))
        mask.paste(3, (0, 25, 10, 28))
        mask.save(tmp_path / f"masks/{number}.png")
        listed.append(
            {"id": number, "file_name": f"{number}.png", "width": width, "height": height}
        )
        shape = {"bbox": [2, 3, 20, 15], "segmentation": [[5, 6, 14, 6, 14, 12, 5, 12]]}
        shape["keypoints"] = [26, 20, 2, 26, 10, 0]
        objects.append({"image_id": number, "category_id": number + 1, **shape})
    (tmp_path / "objects.json").write_text(json.dumps({"images": listed, "annotations": objects}))
    keys = {"path": "images", "masks": "masks", "annotations": "objects.json"}
    recipe = [{"random_horizontal_flip": {"p": 1}}]
    job = prong.job(keys | {"empty_images": "keep"}, recipe, shuffle=False)
    prong.succeed("preview", job, "--columns", 2)

    sheet = np.array(Image.open(tmp_path / "preview.png"))
    assert sheet.shape == (44, 2 * 40 + GAP, 3)
    colours = []
    for number, image in enumerate(listed):
        cell = sheet[: image["height"], number * (40 + GAP) :][:, : image["width"]][:, ::-1]
        expected = np.zeros(cell.shape[:2], bool)
        expected[3:18, 2:22] = True
        expected[4:17, 3:21] = False
        expected[6:12, 5:14] = expected[19:22, 25:28] = expected[25:28, :10] = True
        assert np.array_equal((cell != GREY).any(axis=2), expected)
        assert np.array_equal(cell[8, 8], (cell[3, 2].astype(int) + GREY) // 2)
        colours.append(cell[3, 2].tolist())
        cell[:] = 255
    assert (sheet == 255).all()
    assert colours[0] != colours[1]

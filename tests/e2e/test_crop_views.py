"""five_crop and ten_crop, whose crops are views."""

import images
import numpy as np
import pytest
from replay import apply_steps, assert_job_replays, open_image, steps_of
from torchvision.transforms import v2


@pytest.fixture(scope="module")
def pictures(tmp_path_factory):
    sizes = [(12, 9), (41, 30), (27, 40), (23, 22)]
    files = {f"a/{i}.jpg": images.encode(images.picture(size, i)) for i, size in enumerate(sizes)}
    return images.write_files(tmp_path_factory.mktemp("pictures"), files)


@pytest.mark.parametrize(
    ("op", "transform"),
    [
        ({"five_crop": {"size": [9, 12]}}, v2.FiveCrop((9, 12))),
        ({"ten_crop": {"size": 8}}, v2.TenCrop(8)),
        ({"ten_crop": {"size": [8, 3], "vertical_flip": True}}, v2.TenCrop((8, 3), True)),
    ],
    ids=["five", "ten", "vertical"],
)
def test_the_views_are_torchvisions_crops(prong, pictures, op, transform):
    for sample in prong.explain(prong.job(pictures, [op])):
        image = open_image(sample["path"])
        crops = transform(image)
        assert sum(key.startswith("steps") for key in sample) == len(crops)
        for view, crop in enumerate(crops):
            assert np.array_equal(apply_steps(image, steps_of(sample, view)), apply_steps(crop, []))


def test_all_crops_share_the_draws_before_and_after_them(prong, pictures):
    turn = {"random_rotation": {"degrees": 90}}
    job = prong.job(pictures, [turn, {"ten_crop": {"size": 8}}, turn])
    assert len(assert_job_replays(prong, job).epoch().views) == 10
    for sample in prong.explain(job):
        views = [steps_of(sample, view) for view in range(10)]
        assert all((steps[0], steps[-1]) == (views[0][0], views[0][-1]) for steps in views)


FIVE = {"five_crop": {"size": 5}}


@pytest.mark.parametrize(
    ("recipe", "message"),
    [
        ([{"five_crop": {"size": 10}}], "10 x 10 pixels does not fit in an image of 12 x 9"),
        ([FIVE, FIVE], "only one of views, five_crop and ten_crop"),
        ([{"views": [{"recipe": [FIVE]}]}], "only one of views, five_crop and ten_crop"),
        ([{"random_apply": {"transforms": [FIVE]}}], "the same views; move this out"),
        ([FIVE, {"random_rotation": {"degrees": 9, "expand": True}}], "must end at one size"),
    ],
    ids=["too large", "twice", "in views", "sometimes", "of varying size"],
)
def test_refusal(prong, pictures, recipe, message):
    prong.fail("explain", prong.job(pictures, recipe), match=message)

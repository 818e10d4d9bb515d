"""Progressive resizing: from each epoch of size_schedule on, the job has another size."""

import numpy as np
import pytest
from replay import assert_replays

SCHEDULE = {"3": [10, 14], "1": 16}
SHAPES = [(24, 24), (16, 16), (16, 16), (10, 14)]


@pytest.mark.parametrize("keys", [{}, {"accelerator": "emulated"}, {"csd": {"partition": "."}}])
def test_each_epoch_has_its_size(prong, small, keys):
    job = prong.job(small, epochs=4, segment_samples=16, size_schedule=SCHEDULE, **keys)
    output = prong.stage(job, ranks=2)
    for number, shape in enumerate(SHAPES):
        epoch = output.epoch(number)
        assert epoch.images.shape == (45, 3, *shape)
        assert_replays(epoch, prong.explain(job, epoch=number))
    assert output.report["samples"] == 4 * 45
    assert output.manifest["images"]["shapes_from_epoch"]["3"] == [3, 10, 14]
    prong.succeed("verify", output)


def test_an_epoch_is_that_of_the_job_with_its_size(prong, small):
    scheduled = prong.stage(prong.job(small, epochs=2, size_schedule={"0": 8, "1": 16}))
    fixed = prong.stage(prong.job(small, epochs=2), "--set", "recipe.random_resized_crop.size=16")
    assert np.array_equal(scheduled.epoch(1).images, fixed.epoch(1).images)
    assert scheduled.epoch(0).images.shape[2:] == (8, 8)


def test_a_resize_by_the_short_side_keeps_each_shape(prong, small):
    def sizes(side, epoch=0, **keys):
        job = prong.job(small, [{"resize": {"size": side}}], epochs=2, shuffle=False, **keys)
        prong.stage(job)
        return [tuple(s["steps"][0]["args"]["size"]) for s in prong.explain(job, epoch=epoch)]

    assert sizes(24, epoch=1, size_schedule={"1": 16}) == sizes(16)


def test_another_schedule_is_another_job(prong, small):
    job = prong.job(small, epochs=2, size_schedule={"1": 16})
    prong.stage(job)
    prong.fail("run", job, "--set", "size_schedule.1=20", match="different size_schedule")


@pytest.mark.parametrize(
    ("schedule", "message"),
    [
        ([128, 160], "size_schedule: must be up to"),
        ({"late": 16}, "'late' is not an epoch"),
        ({"1": 0}, "size_schedule.1: must be a whole number"),
        ({"1": 8, "01": 9}, "given twice"),
        ({"2": 30}, "size_schedule, at epoch 2: .*does not fit"),
    ],
)
def test_bad_schedules(prong, small, schedule, message):
    recipe = [{"resize": {"size": [24, 24]}}, {"random_crop": {"size": 20}}]
    prong.fail("run", prong.job(small, recipe, size_schedule=schedule), match=message)

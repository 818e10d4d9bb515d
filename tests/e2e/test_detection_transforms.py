"""prong.recipe on the transforms for detection and segmentation."""

import annotated
import PIL.Image
import pytest
import torch
import yaml
from harness import NORMALIZE, ROOT
from libprong import Engine
from prong import recipe
from prong.recipes import split_transform
from torchvision import tv_tensors
from torchvision.transforms import v2

MEAN = (123.0, 117.0, 104.0)
FLIP = v2.RandomHorizontalFlip()
TO_FLOATS = [v2.ToImage(), v2.ToDtype(torch.float, scale=True)]
END = [*TO_FLOATS, v2.ConvertBoundingBoxFormat("XYXY"), v2.SanitizeBoundingBoxes()]


class FixedSizeCrop(torch.nn.Module):
    """This and the next have the attributes of the references' classes."""

    def __init__(self, size, fill):
        super().__init__()
        self.crop_height, self.crop_width = size
        self.fill, self.padding_mode = fill, "constant"


class PadIfSmaller(v2.Transform):
    def __init__(self, size, fill):
        super().__init__()
        self.size, self.fill = size, fill


PRESETS = {
    "coco-lsj": [v2.ScaleJitter((1024, 1024)), FixedSizeCrop((1024, 1024), MEAN), FLIP, *END],
    "coco-multiscale": [v2.RandomShortestSize(tuple(range(480, 801, 32)), 1333), FLIP, *END],
    "ssd": [
        v2.RandomPhotometricDistort(),
        v2.RandomZoomOut(fill=MEAN),
        v2.RandomIoUCrop(),
        FLIP,
        v2.SanitizeBoundingBoxes(),
        v2.Resize((300, 300)),
        *TO_FLOATS,
    ],
    "segmentation": [
        v2.RandomResize(260, 1040),
        FLIP,
        PadIfSmaller(480, {tv_tensors.Mask: 255, "others": 0}),
        v2.RandomCrop(480),
        v2.PILToTensor(),
        v2.ToDtype({torch.Tensor: torch.float32, tv_tensors.Mask: torch.int64}, scale=True),
        v2.Normalize(**NORMALIZE["normalize"]),
    ],
}


@pytest.fixture(scope="module")
def steps_of(module_prong, libprong):
    dataset = annotated.write(module_prong.folder)

    def steps_of(ops):
        job = module_prong.job(dataset.section("keypoints"), ops, dtype="uint8")
        with Engine(libprong, job, flags=annotated.READS_DETAILS) as engine:
            return [engine.explain(0, at)["steps"] for at in range(len(dataset.truth))]

    return steps_of


@pytest.mark.parametrize("name", PRESETS)
def test_a_preset_draws_the_steps_of_its_shipped_job(steps_of, name):
    shipped = yaml.safe_load((ROOT / f"jobs/{name}.yaml").read_text())["recipe"]
    assert steps_of(recipe(v2.Compose(PRESETS[name]))) == steps_of(shipped)


@pytest.mark.parametrize(
    ("transforms", "expected"),
    [
        (
            [v2.ScaleJitter((30, 50), (0.5, 1))],
            "scale_jitter: {target_size: [30, 50], scale_range: [0.5, 1]}",
        ),
        ([v2.RandomShortestSize(30)], "random_shortest_size: {min_size: 30}"),
        (
            [v2.RandomIoUCrop(0.4, 0.9, 0.2, 3, [0.1, 1], 7)],
            "random_iou_crop: {min_scale: 0.4, max_scale: 0.9, min_aspect_ratio: 0.2, "
            "max_aspect_ratio: 3, sampler_options: [0.1, 1], trials: 7}",
        ),
        (
            [v2.ToImage(), v2.RandomZoomOut({tv_tensors.Image: MEAN, "others": 7}, (1, 2), 0.9)],
            "random_zoom_out: {fill: {image: [123, 117, 104], mask: 7}, "
            "side_range: [1, 2], p: 0.9}",
        ),
        (
            [v2.Pad(2, {tv_tensors.Image: 1, PIL.Image.Image: 5, tv_tensors.Mask: 255})],
            "pad: {padding: 2, fill: {image: 5, mask: 255}}",
        ),
        (
            [v2.SetClampingMode(None), v2.ClampBoundingBoxes("hard"), v2.ClampKeyPoints()],
            "set_clamping_mode: {clamping_mode: none}, "
            "clamp_bounding_boxes: {clamping_mode: hard}, clamp_keypoints",
        ),
        (
            [
                *TO_FLOATS,
                v2.Normalize([0.5], [2]),
                v2.SanitizeKeyPoints(),
                v2.SanitizeBoundingBoxes(2, 9),
            ],
            "sanitize_keypoints, sanitize_bounding_boxes: {min_size: 2, min_area: 9}, "
            "normalize: {mean: 0.5, std: 2}",
        ),
    ],
)
def test_arguments(steps_of, transforms, expected):
    assert steps_of(recipe(transforms)) == steps_of(yaml.safe_load(f"[{expected}]"))


@pytest.mark.parametrize(
    ("transforms", "message"),
    [
        ([v2.ConvertBoundingBoxFormat("CXCYWH")], "Prong's are XYXY"),
        ([v2.RandomResize(9, 9)], "RandomResize has max_size=9"),
        ([v2.PILToTensor(), v2.Pad(1, {tv_tensors.Image: 9})], "another type of image"),
        ([*TO_FLOATS, v2.ScaleJitter((9, 9))], "other pixels on floats"),
        ([*TO_FLOATS, v2.Normalize([0.5], [2]), v2.RandomZoomOut()], "follows Normalize"),
    ],
)
def test_refusals(transforms, message):
    with pytest.raises(ValueError, match=message):
        recipe(transforms)


def test_a_reference_class_is_taken_with_a_warning_and_never_in_place_of_running_it(caplog):
    transform = PadIfSmaller(9, 0)
    assert recipe(transform) == [{"pad_if_smaller": {"size": 9}}]
    assert "PadIfSmaller is taken for the class of torchvision's reference" in caplog.text
    assert split_transform(transform).rest == [transform]

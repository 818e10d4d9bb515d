"""The draws and defaults of the detection and segmentation ops are torchvision's."""

import annotated
import pytest
import torch
from libprong import Engine
from PIL import Image
from test_op_draws import assert_alike, assert_odds, transform_of
from torchvision import tv_tensors
from torchvision.transforms import v2

SIZE, DRAWS = (83, 61), 1000
BLANK = Image.new("RGB", SIZE)


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    return annotated.write(tmp_path_factory.mktemp("one"), [SIZE], seed=3)


@pytest.fixture
def draw(prong, libprong, dataset):
    def draw(*recipe, count=DRAWS):
        with Engine(
            libprong, prong.job(dataset.section("boxes"), recipe), flags=annotated.READS_DETAILS
        ) as engine:
            return [engine.explain(epoch, 0) for epoch in range(count)]

    return draw


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("scale_jitter", {"target_size": [100, 300]}),
        ("scale_jitter", {"target_size": [300, 100], "scale_range": [0.9, 1.1]}),
        ("random_resize", {"min_size": 30, "max_size": 34}),
        ("random_shortest_size", {"min_size": [30, 40, 40, 77, 90], "max_size": 110}),
        ("random_shortest_size", {"min_size": 47}),
    ],
    ids=str,
)
def test_resizes(draw, name, arguments):
    transform, mask = transform_of(name, arguments), tv_tensors.Mask(torch.zeros(SIZE[::-1]))
    ours = [tuple(sample["sizes"]) for sample in draw({name: arguments})]
    theirs = [transform(mask).shape for _ in range(DRAWS)]
    assert_alike(ours, theirs)
    assert name == "scale_jitter" or set(ours) == set(theirs)


@pytest.mark.parametrize("arguments", [{}, {"side_range": [1, 1.05], "p": 0.8}], ids=str)
def test_random_zoom_out(draw, arguments):
    transform = transform_of("random_zoom_out", arguments)
    drawn = [sample["steps"] for sample in draw({"random_zoom_out": arguments})]
    assert_odds([len(steps) for steps in drawn], {1: transform.p, 0: 1 - transform.p})
    ours = [steps[0]["args"]["padding"] for steps in drawn if steps]
    assert_alike(ours, [transform.make_params([BLANK])["padding"] for _ in range(DRAWS)])


@pytest.mark.parametrize(
    "arguments",
    [
        {"trials": 3},
        pytest.param(
            {
                "min_scale": 0.1,
                "max_scale": 0.7,
                "max_aspect_ratio": 1,
                "sampler_options": [0, 0.1],
            },
            marks=pytest.mark.slow,
        ),
        pytest.param({}, marks=pytest.mark.slow),
    ],
    ids=str,
)
def test_random_iou_crop_looks_at_the_boxes_as_they_are_by_then(draw, dataset, arguments):
    (truth,) = dataset.truth.values()
    boxes = tv_tensors.BoundingBoxes(truth.boxes, format="XYXY", canvas_size=SIZE[::-1])
    inputs = list(v2.Pad([30, 0, 0, 9])(BLANK, boxes))
    torch.manual_seed(0)
    transform, keys = v2.RandomIoUCrop(**arguments), ("top", "left", "height", "width")
    theirs = [
        [
            *(params.get(key, -1) for key in keys),
            sum(params.get("is_within_crop_area", [1] * len(boxes))),
        ]
        for params in (transform.make_params(inputs) for _ in range(DRAWS))
    ]
    ours = [
        [
            *(sample["steps"][-1]["args"].get(key, -1) for key in keys),
            sum(map(any, sample["boxes"])),
        ]
        for sample in draw({"pad": {"padding": [30, 0, 0, 9]}}, {"random_iou_crop": arguments})
    ]
    assert_alike(ours, theirs)


def test_fixed_size_crop_lies_on_the_diagonal(draw):
    """The reference is not part of the package torchvision. It draws one number for both axes."""
    torch.manual_seed(0)
    theirs = [[int((SIZE[1] - 50) * r), int((SIZE[0] - 40) * r)] for r in torch.rand(DRAWS)]
    crops = [sample["steps"][0]["args"] for sample in draw({"fixed_size_crop": {"size": [50, 40]}})]
    assert_alike([[crop["top"], crop["left"]] for crop in crops], theirs)


@pytest.mark.parametrize("name", ["fixed_size_crop", "pad_if_smaller"])
def test_the_references_pad_at_the_end(draw, name):
    (sample,) = draw({name: {"size": [70, 40]}}, count=1)
    assert sample["steps"][-1]["args"]["padding"] == [0, 0, 0, 9]
    assert sample["sizes"] == [70, 40 if name == "fixed_size_crop" else SIZE[0]]

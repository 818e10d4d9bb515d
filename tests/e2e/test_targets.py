"""Boxes, keypoints and masks follow the steps as torchvision's tv_tensors do."""

import dataclasses
import json
import random

import annotated
import numpy as np
import prong as package
import pytest
from harness import NORMALIZE
from libprong import Engine, Failure
from replay import replay
from replay_targets import KINDS, assert_targets_replay, explained_targets
from shipped import TARGET_JOBS

CROP = {"center_crop": {"size": 20}}


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    return annotated.write(tmp_path_factory.mktemp("annotated"))


@pytest.fixture(autouse=True)
def library_of_the_package(libprong, monkeypatch):
    monkeypatch.setenv("PRONG_LIBRARY", libprong._name)


def explain(libprong, job, *settings, epochs=1):
    with Engine(libprong, job, *settings, flags=annotated.READS_DETAILS) as engine:
        positions = range(engine.describe().samples)
        return [engine.explain(epoch, at) for epoch in range(epochs) for at in positions]


def assert_explained_replay(dataset, samples, kinds=KINDS):
    for sample in samples:
        shown = explained_targets(sample)
        assert set(shown) == set(kinds)
        assert_targets_replay(shown, dataset.of(sample), sample)


def assert_batches_replay(batches, dataset, samples):
    """Each row of each batch, against torchvision and against explain."""
    rows = [(batch, row) for batch in batches for row in range(len(batch.images))]
    for (batch, row), sample in zip(rows, samples, strict=True):
        height, width = sample["sizes"]
        error = batch.images[row][:, :height, :width].astype(int) - replay(sample).numpy()
        if any(step["fn"] == "elastic" for step in sample["steps"]):
            assert np.abs(error).max() <= 1 and np.mean(error != 0) < 0.01, sample
        else:
            assert not error.any(), sample
        shown = explained_targets(sample)
        ours = {
            k: np.asarray(getattr(batch, k)[row]) for k in KINDS if getattr(batch, k) is not None
        }
        for kind in {"masks", "instance_masks"} & ours.keys():
            ours[kind] = ours[kind][..., :height, :width]
        assert ours.keys() == shown.keys()
        assert all(np.array_equal(ours[kind].ravel(), shown[kind].ravel()) for kind in ours)
        assert_targets_replay(ours, dataset.of(sample), sample)


@pytest.mark.parametrize("job", TARGET_JOBS, ids=lambda path: path.stem)
def test_shipped_job(prong, libprong, tmp_path, job):
    dataset = annotated.write(tmp_path, [(160, 120), (90, 130), (111, 75), (200, 61)])
    key = "masks" if job.stem == "segmentation" else "annotations"
    settings = [f"dataset.path={dataset.images}", f"dataset.{key}={getattr(dataset, key)}"]
    settings.append(f"output.path={tmp_path / 'out'}")
    prong.succeed("run", job, *(f"--set={setting}" for setting in settings))
    samples = explain(libprong, job, *settings)
    assert ("masks" if key == "masks" else "boxes") in samples[0]
    batches = package.Loader(tmp_path / "out", 1, raw=True)
    assert_batches_replay(batches, dataset, samples)


def random_op(rng, has_boxes):
    def size():
        return [rng.randint(8, 90), rng.randint(8, 90)]

    def four(low, high):
        return [rng.randint(low, high) for _ in range(4)]

    fill = {"fill": {"image": rng.choice([0, [9, 99, 199]]), "mask": rng.choice([0, 255, 65535])}}
    resample = {"interpolation": rng.choice(["nearest", "nearest-exact", "bilinear", "bicubic"])}
    center = rng.choice([{}, {}, {"center": [rng.uniform(0, 40), 11]}])
    degrees = {"degrees": rng.choice([0, [90, 90], [-180, -180], 30, 180])}
    mode = {"clamping_mode": rng.choice(["soft", "hard", "none"])}
    ops = [
        {"resize": {"size": rng.choice([size(), rng.randint(10, 70)]), **resample}},
        {"random_resized_crop": {"size": size(), **resample}},
        {"center_crop": {"size": size()}},
        {"random_crop": {"size": size(), "padding": four(0, 5), "pad_if_needed": True, **fill}},
        {"pad": {"padding": four(0, 9), **fill}},
        {"compose": {"transforms": [CROP, {"pad": {"padding": four(-6, 6), **fill}}]}},
        "random_horizontal_flip",
        "random_vertical_flip",
        {"random_rotation": {**degrees, **fill, **rng.choice([center, {"expand": True}])}},
        {"random_affine": {**degrees, "translate": [0.2, 0.3], **center, **fill}},
        {"random_affine": {**degrees, "scale": [0.5, 2], "shear": [-20, 20, -9, 9], **fill}},
        {"compose": {"transforms": [CROP, {"random_perspective": {"p": 1, **fill}}]}},
        {"compose": {"transforms": [CROP, {"elastic_transform": {"sigma": 2, **fill}}]}},
        {"scale_jitter": {"target_size": size(), "scale_range": [0.4, 2], **resample}},
        {"random_resize": {"min_size": 10, "max_size": 60, **resample}},
        {"random_shortest_size": {"min_size": size(), "max_size": 80, **resample}},
        {"random_zoom_out": {"side_range": [1, 2], **fill}},
        {"fixed_size_crop": {"size": size(), **fill}},
        {"pad_if_smaller": {"size": size(), **fill}},
        {"color_jitter": {"brightness": 0.5, "hue": 0.2}},
    ]
    if rng.random() < 0.15:
        container = rng.choice(["random_apply", "random_choice", "random_order"])
        return {container: {"transforms": [random_op(rng, has_boxes) for _ in range(2)]}}
    if has_boxes:
        return rng.choice(
            [
                *ops,
                {"random_horizontal_flip": {"swap_keypoints": [[0, 3], [4, 1]]}},
                {"random_iou_crop": {"sampler_options": [0, 0.3, 1]}},
                "random_iou_crop",
                {"sanitize_bounding_boxes": {"min_size": 2.7183, "min_area": 31.416}},
                "sanitize_keypoints",
                "clamp_keypoints",
                {"clamp_bounding_boxes": rng.choice([mode, {}])},
                {"set_clamping_mode": mode},
                {"set_clamping_mode": {"clamping_mode": "none"}},
            ]
        )
    border = {"padding": four(-3, 9), "padding_mode": rng.choice(["edge", "reflect", "symmetric"])}
    return rng.choice([*ops, *[{"compose": {"transforms": [CROP, {"pad": border}]}}] * 5])


def replay_random_recipes(prong, libprong, dataset, seeds):
    for seed in seeds:
        rng, has_boxes = random.Random(seed), seed % 4 > 0
        recipe = [random_op(rng, has_boxes) for _ in range(rng.randint(1, 5))]
        section = dataset.section() if has_boxes else dataset.section("masks")
        job = prong.job(section, recipe, seed=seed, dtype="uint8")
        samples = explain(libprong, job)
        if seed % 10 == 1:
            batches = package.Loader.from_job(job.path, 4, raw=True)
            assert_batches_replay(batches, dataset, samples)
        else:
            assert_explained_replay(dataset, samples, KINDS if has_boxes else ["masks"])


def test_random_recipes(prong, libprong, dataset):
    replay_random_recipes(prong, libprong, dataset, range(60))


@pytest.mark.slow
def test_many_random_recipes(prong, libprong, dataset):
    replay_random_recipes(prong, libprong, dataset, range(60, 700))


def test_the_oracle_notices_each_wrong_target(prong, libprong, dataset):
    job = prong.job(dataset.section(), [{"random_horizontal_flip": {"p": 1}}], shuffle=False)
    sample = explain(libprong, job)[0]
    truth = dataset.of(sample)
    for kind in KINDS:
        wrong = getattr(truth, kind).copy()
        wrong.flat[0] += 1
        with pytest.raises(AssertionError, match=kind):
            changed = dataclasses.replace(truth, **{kind: wrong})
            assert_targets_replay(explained_targets(sample), changed, sample)


def test_the_command_explains_as_the_library_does(prong, libprong, dataset):
    job = prong.job(dataset.section(), ["random_iou_crop", "sanitize_bounding_boxes"])
    assert prong.explain(job) == explain(libprong, job)


def test_objects_may_be_sanitized_after_a_deferred_normalize(prong, libprong, dataset):
    last = {"random_apply": {"p": 1, "transforms": ["sanitize_bounding_boxes"]}}
    job = prong.job(dataset.section(), [CROP, "to_tensor", NORMALIZE, last], dtype="uint8")
    samples = explain(libprong, job)
    assert any(len(s["boxes"]) < len(dataset.of(s).boxes) for s in samples)
    assert_batches_replay(package.Loader.from_job(job.path, 4, raw=True), dataset, samples)


def test_a_crop_that_no_box_can_meet_leaves_the_image_whole(prong, libprong, dataset):
    crop = {"min_aspect_ratio": 50, "max_aspect_ratio": 60, "sampler_options": [0], "trials": 2}
    job = prong.job(dataset.section("boxes"), [{"random_iou_crop": crop}])
    assert [sample["steps"] for sample in explain(libprong, job)] == [[]] * len(dataset.truth)


@pytest.mark.parametrize(
    ("targets", "op", "message"),
    [
        ("boxes", "rand_augment", "rand_augment cannot carry the dataset's boxes"),
        ("masks", "trivial_augment_wide", "cannot carry the dataset's masks"),
        ("boxes", "aug_mix", "aug_mix cannot carry"),
        ("boxes", "random_apply: {transforms: [auto_augment]}", "auto_augment cannot carry"),
        ("boxes", "pad: {padding: 2, padding_mode: reflect}", "reflect repeats objects"),
        ("boxes", "random_rotation: {degrees: 9, expand: true, center: [0, 0]}", "remove center"),
        ("masks", "pad: {padding: 2, fill: 114}", r"fill: \{image: 114, mask: 255\}"),
        ("masks", "random_rotation: {degrees: 9, fill: {image: 9}}", "no class for the dataset's"),
        ("masks", "pad: {padding: 2, fill: {masks: 9}}", "unknown key 'masks'.*mask"),
        ("masks", "pad: {padding: 2, fill: {mask: 65536}}", "65535"),
        ("masks", "random_iou_crop", "needs boxes"),
        ("masks", "sanitize_bounding_boxes", "needs boxes"),
        ("boxes", "sanitize_keypoints", "needs keypoints"),
        ("keypoints", "random_horizontal_flip: {swap_keypoints: [[1, 5]]}", "have 5 keypoints"),
        ("keypoints", "random_vertical_flip: {swap_keypoints: [[1, 2], [2, 3]]}", "2 again"),
        ("boxes", "views: [{count: 2, recipe: []}]", "cannot have several views"),
        ("masks", "five_crop: {size: 4}", "cannot have several views"),
        ("boxes", "random_resize: {min_size: 9, max_size: 9}", "never drawn"),
        ("boxes", "random_shortest_size: {min_size: []}", "list of 1 to 256"),
        ("boxes", "random_iou_crop: {min_scale: 0.9, max_scale: 0.5}", "swap them"),
        ("boxes", "convolve: {weights: WEIGHTS, stride: 2}", "changes the image's size"),
    ],
)
def test_an_op_that_cannot_carry_a_target_is_refused_with_its_line(
    libprong, dataset, tmp_path, targets, op, message
):
    np.save(tmp_path / "weights.npy", np.ones((1, 3, 1, 1), np.float32))
    section = json.dumps(dataset.section(targets), default=str)
    op, job = op.replace("WEIGHTS", str(tmp_path / "weights.npy")), tmp_path / "job.yaml"
    lines = [f"dataset: {section}", "output: {path: out, dtype: float32}", "recipe:"]
    job.write_text("\n".join([*lines, "- center_crop: {size: 20}", f"- {op}"]))
    with pytest.raises(Failure, match=rf"job\.yaml:5: .*{message}") as failure:
        Engine(libprong, job, flags=annotated.READS_DETAILS)
    assert str(failure.value).count("job.yaml") == 1


def test_an_op_that_needs_boxes_is_refused_on_plain_images(prong, small):
    job = prong.job(small, ["random_iou_crop", CROP])
    prong.fail("run", job, match="random_iou_crop needs boxes.*dataset.annotations", ranks=2)


@pytest.mark.parametrize(
    "op",
    [
        {"random_apply": {"transforms": [{"resize": {"size": [70, 90]}}]}},
        {"random_choice": {"transforms": ["invert", {"center_crop": {"size": 7}}]}},
        {"random_apply": {"transforms": [{"shrink_to_fit": {"size": 9}}]}},
        {"random_apply": {"transforms": [{"pad_if_smaller": {"size": 33}}]}},
        {"random_iou_crop": {"sampler_options": [0]}},
    ],
    ids=["resize", "crop", "shrink", "pad", "iou"],
)
def test_random_order_knows_of_an_op_that_only_sometimes_resizes(prong, libprong, dataset, op):
    order = {"random_order": {"transforms": [op, "random_horizontal_flip"]}}
    job = prong.job(dataset.section(), [CROP, order], dtype="uint8")
    samples = explain(libprong, job)
    assert len({tuple(sample["sizes"]) for sample in samples}) > 1
    assert_batches_replay(package.Loader.from_job(job.path, 4, raw=True), dataset, samples)


@pytest.mark.parametrize(
    ("name", "key"),
    [("resize", "size"), ("random_shortest_size", "min_size"), ("resize_to_cover", "size")],
)
def test_a_random_interpolation_makes_epochs_differ(prong, libprong, dataset, name, key):
    for interpolation in ("bicubic", "random"):
        op = {name: {key: 30, "interpolation": interpolation}}
        with Engine(libprong, prong.job(dataset.images, [op, CROP], shuffle=False)) as engine:
            assert engine.describe().is_repeatable == (interpolation != "random")

"""Every op gives torchvision's bytes, at the corners of its arguments.

Each corner is a view of its own, so that one job tries many on every image.
"""

import itertools
import re

import images
import numpy as np
import pytest
from harness import ROOT
from outputs import Output
from PIL import Image
from recipes import INTERPOLATIONS, PADDING_MODES
from replay import apply_steps, assert_job_replays, assert_replays, replay, steps_of
from shipped import IMAGE_JOBS

MAX_VIEWS = 32
FILL = [9, 200, 77]
SPECIAL_ANGLES = [0, 30, 45, 90, 180, 270, -90, 360, 1e-9, -1e-15]


def with_each(name, *arguments):
    return [{name: each} for each in arguments]


def _warps(interpolation):
    def rotations(*arguments):
        return with_each("random_rotation", *({**shared, **each} for each in arguments))

    def affines(*arguments):
        return with_each("random_affine", *({"degrees": 0, **shared, **each} for each in arguments))

    shared = {"interpolation": interpolation, "fill": FILL}
    angles = [{"degrees": [angle, angle]} for angle in SPECIAL_ANGLES]
    return {
        f"{interpolation} rotation": rotations(
            *angles,
            *({**angle, "expand": True} for angle in angles),
            {"degrees": 180, "fill": 0},
            {"degrees": [300, 1000], "expand": True},
            {"degrees": 40, "center": [0, 0]},
            {"degrees": 180, "center": [7.25, -3]},
            {"degrees": 180, "center": [11, 5], "expand": True},
            {"degrees": [90, 90], "center": [4, 9], "expand": True},
            {"degrees": [180, 180], "center": [12.5, 9]},
            {"degrees": 0.02, "center": [90000, -70000]},  # beyond Pillow's fixed point
        ),
        f"{interpolation} affine": affines(
            *angles,
            {"translate": [0.3, 0.2]},
            {"translate": [1, 1]},
            {"scale": [0.3, 3]},
            *({"scale": [scale, scale]} for scale in (0.001, 0.5, 2, 3, 1000)),
            {"shear": 40},
            {"shear": [45, 45]},
            {"shear": [0, 0, 45, 45]},
            {"shear": [89, 89.9, -20, 20]},
            {"degrees": 180, "translate": [0.2, 0.4], "scale": [0.5, 2], "shear": [-30, 5, -9, 40]},
            {"degrees": 50, "scale": [0.8, 1.2], "center": [3, 17.5], "fill": 255},
            {"degrees": 180, "scale": [0.001, 0.002]},
        ),
    }


def _policies(interpolation):
    shared = {"interpolation": interpolation, "fill": FILL}
    return [
        *with_each("rand_augment", *({"magnitude": m, "num_ops": 3, **shared} for m in (0, 9, 30))),
        *with_each("trivial_augment_wide", shared, {"num_magnitude_bins": 2, **shared}),
        *with_each("auto_augment", *({"policy": p, **shared} for p in ("cifar10", "svhn"))),
        {"timm_rand_augment": {"p": 1, "magnitude_std": 101, "increasing": True, **shared}},
    ]


TIMM_CONFIGS = [
    *(
        "rand-m9-mstd0.5-inc1",
        "rand-m14-mmax20-n4-p1-t3aw",
        "rand-n3-p0.9-tweights",
        "rand-mstd101-t3a",
    ),
    *("original", "originalr-mstd2", "v0-mstd0.5", "v0r", "3a-mstd4"),
]

CORNERS = {
    "pad": [
        {"pad": {"padding": padding, "padding_mode": mode, "fill": FILL}}
        for mode in PADDING_MODES
        for padding in (0, 3, [2, 40], [0, 70, 9, 1])
    ],
    **_warps("nearest"),
    **_warps("bilinear"),
    **_warps("bicubic"),
    "perspective, filters and negative padding": [
        *(
            {
                "random_perspective": {
                    "distortion_scale": scale,
                    "p": 1,
                    "interpolation": name,
                    "fill": FILL,
                }
            }
            for name in INTERPOLATIONS
            for scale in (0, 0.5, 1)
        ),
        *(
            {"resize": {"size": size, "interpolation": name}}
            for name in ("box", "hamming", "lanczos")
            for size in ([7, 100], [115, 9], [30, 35])
        ),
        {"resize": {"size": [33, 50], "interpolation": "nearest-exact"}},
        {"random_resized_crop": {"size": 40, "interpolation": "random"}},
        *(
            {"compose": {"transforms": [{"resize": {"size": [21, 30]}}, op]}}
            for mode in PADDING_MODES
            for op in (
                {"pad": {"padding": [-7, 30, 40, -2], "fill": FILL, "padding_mode": mode}},
                {
                    "random_crop": {
                        "size": 20,
                        "padding": [-2, -4, 2, 0],
                        "pad_if_needed": True,
                        "padding_mode": mode,
                    }
                },
            )
        ),
        {"pad": {"padding": [-200, 0, 230, 0], "fill": FILL}},
    ],
    "colour": [
        *(
            {"color_jitter": {name: factors}}
            for name in ("brightness", "contrast", "saturation")
            for factors in ([0, 0], [0, 1], [0.5, 0.5], [1, 2], [2, 50])
        ),
        *with_each("color_jitter", *({"hue": h} for h in (0.5, 0.003, [-0.5, -0.5], [0.5, 0.5]))),
        {"color_jitter": {"brightness": 0.8, "contrast": 0.8, "saturation": 0.8, "hue": 0.2}},
        *with_each("grayscale", {}, {"num_output_channels": 3}),
        {"random_grayscale": {"p": 0.5}},
        *with_each(
            "random_photometric_distort", {}, {"p": 1, "hue": [-0.5, 0.5], "contrast": [0, 3]}
        ),
        "random_channel_permutation",
    ],
    "levels": [
        *with_each("solarize", *({"threshold": t} for t in (0, 0.5, 127.5, 128, 255))),
        *with_each("posterize", *({"bits": bits} for bits in (0, 1, 4, 7, 8))),
        *with_each("sharpness", *({"sharpness_factor": f} for f in (0, 0.3, 1, 2, 30))),
        *("invert", "equalize", "autocontrast"),
        *("random_invert", "random_equalize", "random_autocontrast"),
        {"random_solarize": {"threshold": 77}},
        {"random_posterize": {"bits": 3}},
        {"random_adjust_sharpness": {"sharpness_factor": 1.7}},
        {"compose": {"transforms": [{"posterize": {"bits": 1}}, "equalize"]}},
        {"compose": {"transforms": [{"color_jitter": {"contrast": [0, 0.1]}}, "autocontrast"]}},
    ],
    "blur and paint": [
        *with_each("pillow_gaussian_blur", {}, *({"radius": r} for r in (0, 1, [2, 9], 100))),
        *with_each(
            "gaussian_noise",
            {},
            {"mean": -0.2, "sigma": 0},
            {"mean": 0.3, "sigma": 0.5, "clip": False},
            {"sigma": 10},
        ),
        *with_each(
            "random_erasing",
            {},
            *({"p": 1, "value": value} for value in (200, FILL, "random")),
            {"p": 1, "scale": [0.5, 1], "ratio": [0.1, 10]},
            {"p": 1, "scale": [0, 0.01], "value": 255},
        ),
        *with_each("cutout", {}, {"size": 1}, {"size": [3, 400], "value": FILL}),
    ],
    "policies": [
        *itertools.chain.from_iterable(map(_policies, INTERPOLATIONS)),
        *("rand_augment", "trivial_augment_wide", "auto_augment", "timm_rand_augment"),
        {"timm_rand_augment": {"magnitude": 17, "magnitude_max": 20, "num_layers": 4}},
    ],
    "containers": [
        {"random_apply": {"transforms": ["invert", {"pad": {"padding": 2}}]}},
        {"random_choice": {"transforms": ["equalize", "random_vertical_flip"], "p": [1, 3]}},
        {
            "random_order": {
                "transforms": ["equalize", {"pad": {"padding": 2}}, {"resize": {"size": [9, 20]}}]
            }
        },
        *with_each(
            "timm_auto_augment", *({"config": config, "fill": FILL} for config in TIMM_CONFIGS)
        ),
    ],
}

BLURS = with_each(
    "gaussian_blur",
    *({"kernel_size": size} for size in (1, 3, [1, 7], [9, 3], 23)),
    *({"kernel_size": 23, "sigma": sigma} for sigma in (0.1, 0.3, 2, [3, 40])),
    {"kernel_size": [63, 47], "sigma": [5, 1000]},
)


def of_one_channel(op):
    """The same op with one value where it has three."""
    if isinstance(op, list):
        return FILL[1] if op == FILL else [of_one_channel(item) for item in op]
    return {key: of_one_channel(value) for key, value in op.items()} if isinstance(op, dict) else op


def as_views(recipes):
    assert len(recipes) <= MAX_VIEWS
    return [{"views": [{"recipe": recipe} for recipe in recipes]}]


@pytest.fixture(scope="module")
def pictures(tmp_path_factory):
    random = np.random.default_rng(0)
    extremes = random.choice(np.uint8([0, 255]), (30, 30, 3))
    files = {
        "1x1.png": images.encode(images.picture((1, 1)), "PNG"),
        "2x7.png": images.encode(images.picture((2, 7)), "PNG"),
        "3x3.png": images.encode(images.picture((3, 3)), "PNG"),
        "37x22.jpg": images.encode(images.picture((37, 22))),
        "grey.jpg": images.encode(images.picture((41, 67)).convert("L")),
        "131x90.jpg": images.encode(images.picture((131, 90)), subsampling=0),
        "flat.png": images.encode(Image.new("RGB", (19, 24), (200, 31, 90)), "PNG"),
        "extremes.png": images.encode(Image.fromarray(extremes), "PNG"),
    }
    root = tmp_path_factory.mktemp("pictures")
    return images.write_files(root, {f"all/{name}": data for name, data in files.items()})


# An op that changes the size is followed by a crop that keeps all of most results.
WHOLE = {"center_crop": {"size": [120, 140]}}
PLACES = {
    "on the source": lambda op: [op, WHOLE],
    "before a crop": lambda op: [op, {"random_resized_crop": {"size": [17, 35]}}],
    "after a crop": lambda op: [
        {"random_resized_crop": {"size": [45, 70]}},
        "random_horizontal_flip",
        op,
        {"center_crop": {"size": [51, 74]}},
    ],
    "on one channel": lambda op: ["grayscale", of_one_channel(op), WHOLE],
}


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("family", CORNERS)
def test_corners(prong, pictures, family, place):
    recipe = as_views([PLACES[place](op) for op in CORNERS[family]])
    assert_job_replays(prong, prong.job(pictures, recipe, seed=list(PLACES).index(place)))


def test_no_op_is_left_out():
    table = set(re.findall(r"^OP_ROW\((\w+)\)", (ROOT / "src/recipe/op_table.h").read_text(), re.M))
    tried = set(re.findall(r"\w+", str([CORNERS, BLURS, PLACES["after a crop"](None)])))
    elsewhere = {"normalize", "convolve", "resize_to_cover", "shrink_to_fit"}
    elsewhere |= {"elastic_transform", "aug_mix", "five_crop", "ten_crop"}
    for_detection = """scale_jitter random_resize random_shortest_size random_zoom_out
        random_iou_crop fixed_size_crop pad_if_smaller sanitize_bounding_boxes sanitize_keypoints
        clamp_bounding_boxes clamp_keypoints set_clamping_mode"""
    assert table - tried == elsewhere | set(for_detection.split())


@pytest.mark.parametrize("first", [[], ["grayscale"]], ids=["colour", "one channel"])
def test_gaussian_blur_is_within_a_level_and_unbiased(prong, pictures, first):
    start = [*first, {"resize": {"size": [24, 70], "interpolation": "nearest"}}]
    job = prong.job(pictures, as_views([[*start, blur] for blur in BLURS]))
    staged, samples = assert_job_replays(prong, job).epoch(), prong.explain(job)
    for view, found in enumerate(staged.views):
        expected = np.stack([replay(sample, view=view) for sample in samples])
        assert abs(np.mean(found.astype(float) - expected)) < 0.02
        assert np.mean(found != expected) < 0.05


def test_ops_after_a_gaussian_blur_replay_from_its_bytes(prong, pictures):
    """Ops before `views` draw the same for all, so the first view shows what the others got."""
    shared = [{"random_resized_crop": {"size": [60, 50]}}, {"gaussian_blur": {"kernel_size": 9}}]
    crop = {"random_crop": {"size": 30}}
    following = [ops[-1] for ops in CORNERS.values()] + ["equalize", "random_vertical_flip"]
    job = prong.job(pictures, [*shared, *as_views([[], *([op, crop] for op in following)])])
    blurred, *others = prong.stage(job).epoch().views
    for row, sample in enumerate(prong.explain(job)):
        image = Image.fromarray(blurred[row].transpose(1, 2, 0))
        for view, found in enumerate(others, 1):
            steps = steps_of(sample, view)[len(shared) :]
            assert np.array_equal(found[row], apply_steps(image, steps)), steps


def test_hue_and_grey_of_every_colour(prong, tmp_path):
    colours = np.arange(1 << 24, dtype="<u4").view(np.uint8).reshape(4096, 4096, 4)[..., :3]
    files = {"all/colours.ppm": images.encode(Image.fromarray(colours), "PPM")}
    ops = [{"color_jitter": {"hue": [-0.3, -0.3]}}, "grayscale"]
    recipe = [{"center_crop": {"size": 4096}}, *as_views([[op] for op in ops])]
    assert_job_replays(prong, prong.job(images.write_files(tmp_path / "data", files), recipe))


SHIPPED = [path.stem for path in IMAGE_JOBS]


def assert_shipped_job_replays(prong, name, dataset):
    job, output = ROOT / f"jobs/{name}.yaml", Output(prong.folder / "out")
    settings = ("--set", f"dataset.path={dataset}", "--set", f"output.path={output.path}")
    prong.succeed("run", job, *settings)
    assert_replays(output.epoch(), prong.explain(job, *settings))


@pytest.mark.parametrize("name", SHIPPED)
def test_shipped_job(prong, small, name):
    assert_shipped_job_replays(prong, name, small)


@pytest.mark.slow
@pytest.mark.parametrize("name", SHIPPED)
def test_shipped_job_on_photographs(prong, photos, name):
    assert_shipped_job_replays(prong, name, photos)

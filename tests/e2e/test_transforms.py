"""prong.recipe, held to the real transforms of torchvision and timm, and to the real parser."""

import json
import math
import random
import re
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest
import torch
import yaml
from harness import NORMALIZE, ROOT
from images import encode, picture, repeat_files, write_files
from libprong import Engine
from PIL import Image
from prong import recipe
from prong.recipes import split_transform
from timm.data import auto_augment, create_transform
from torchvision import transforms as v1
from torchvision import tv_tensors
from torchvision.transforms import InterpolationMode, v2

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

MEAN, STD = NORMALIZE["normalize"].values()
BICUBIC = InterpolationMode.BICUBIC
TO_FLOATS = [v2.ToImage(), v2.ToDtype(torch.float32, scale=True)]
NORMALIZED = [*TO_FLOATS, v2.Normalize(MEAN, STD)]
BOTH_VERSIONS = pytest.mark.parametrize("t", [v1, v2], ids=["v1", "v2"])


@pytest.fixture(scope="module")
def pictures(tmp_path_factory):
    sizes = [(41, 30), (27, 38), (32, 32)]
    files = {f"a/{i}.png": encode(picture(size, i), "PNG") for i, size in enumerate(sizes)}
    return write_files(tmp_path_factory.mktemp("pictures"), files)


@pytest.fixture(scope="module")
def copies(tmp_path_factory, pictures):
    return repeat_files(tmp_path_factory.mktemp("copies"), [pictures / "a/0.png"], 600)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)
    random.seed(0)
    np.random.seed(0)


def originals(folder):
    return [Image.open(path).convert("RGB") for path in sorted(folder.glob("*/*"))]


def job_text(folder, ops, **output):
    job = {"dataset": {"path": str(folder)}, "shuffle": False, "recipe": ops, "output": output}
    return json.dumps({**job, "threads": 1, "accelerator": "none"}, allow_nan=False)


def render(libprong, folder, ops, **output):
    with Engine(libprong, text=job_text(folder, ops, **output)) as engine:
        made = engine.epoch()
        view = made.info.views[0]
        values = made.view().copy().view((np.uint8, np.float32)[made.info.dtype])
        return values.reshape(-1, view.channels, view.height, view.width)


def as_array(image):
    return (image if torch.is_tensor(image) else v2.functional.pil_to_tensor(image)).numpy()


def assert_same_pixels(libprong, folder, transform, tolerance=0):
    made = render(libprong, folder, recipe(transform))
    expected = np.stack([as_array(transform(image)) for image in originals(folder)])
    assert (made.dtype, made.shape) == (expected.dtype, expected.shape)
    # ToTensor divides by 255, and Prong multiplies by the reciprocal.
    assert np.abs(made.astype(float) - expected).max() <= tolerance + 1e-6


def same_on_floats(t):
    return [
        t.RandomHorizontalFlip(1),
        t.RandomVerticalFlip(1),
        t.CenterCrop((20, 45)),
        t.Pad([1, 2, 3, 4]),
        t.Pad(3, padding_mode="reflect"),
        t.Pad([2, 5], padding_mode="symmetric"),
        t.Pad([2], padding_mode="edge"),
        t.Pad(2, fill=1),
        t.Pad([-1, 2, 3, -4]),
        t.Pad([-3, 2], padding_mode="symmetric"),
    ]


def same_on_uint8(t):
    return [
        *same_on_floats(t),
        t.RandomSolarize(99.5, p=1),
        t.RandomPosterize(3, p=1),
        t.RandomInvert(1),
        t.RandomEqualize(1),
    ]


def fixed_transforms(t):
    return [
        *same_on_uint8(t),
        t.Resize(19),
        t.Resize([19], max_size=22, interpolation=BICUBIC),
        t.Resize((17, 50), interpolation=Image.NEAREST),
        t.Resize((17, 17), interpolation=InterpolationMode.NEAREST_EXACT),
        t.Resize(11, antialias=False),
        t.Resize(13, InterpolationMode.LANCZOS),
        t.Resize(50, InterpolationMode.BOX),
        t.Resize(13, Image.HAMMING),
        t.ElasticTransform(0.0, 1.0, fill=(9, 8, 7)),
        t.RandomOrder([t.RandomInvert(1), t.CenterCrop(20), t.RandomVerticalFlip(1)]),
        t.RandomResizedCrop((12, 9), scale=(9, 9), ratio=(2, 2), interpolation=BICUBIC),
        t.Pad(2, fill=(1.9, 200, 77)),
        t.RandomRotation((20, 20)),
        t.RandomRotation((-400, -400), BICUBIC, expand=True, fill=(9, 8, 7)),
        t.RandomRotation((20, 20), InterpolationMode.BILINEAR, center=(3, 9), fill=5),
        t.RandomAffine((9, 9), scale=(1.5, 1.5), shear=(5, 5), fill=200),
        t.RandomAffine(0, shear=(5, 5, -9, -9), center=(4, 7), interpolation=BICUBIC),
        t.ColorJitter(brightness=(1.25, 1.25)),
        t.ColorJitter(contrast=(0.5, 0.5)),
        t.ColorJitter(saturation=(1.5, 1.5)),
        t.ColorJitter(hue=(-0.25, -0.25)),
        t.Grayscale(),
        t.Grayscale(3),
        t.RandomGrayscale(1),
        t.RandomAdjustSharpness(3, p=1),
        t.RandomAutocontrast(1),
        t.RandomApply(torch.nn.ModuleList([t.RandomInvert(1), t.Pad(1)]), p=1),
        t.RandomChoice([t.RandomInvert(1), t.Compose([t.Pad(1), t.RandomEqualize(1)])], [0, 2]),
        torch.nn.Sequential(t.RandomInvert(1), torch.nn.Identity(), t.Pad(1)),
    ]


@BOTH_VERSIONS
def test_each_transform_gives_its_pixels(libprong, pictures, t):
    for transform in fixed_transforms(t):
        print(transform)
        assert_same_pixels(libprong, pictures, t.Compose([transform, t.CenterCrop(56)]))
    blur = t.Compose([t.CenterCrop(24), t.GaussianBlur((3, 9), 1.5)])
    assert_same_pixels(libprong, pictures, blur, tolerance=1)


@BOTH_VERSIONS
def test_what_is_allowed_on_tensors_gives_their_pixels(libprong, pictures, t):
    for conversion, allowed in (t.PILToTensor(), same_on_uint8), (t.ToTensor(), same_on_floats):
        for transform in allowed(t):
            print(conversion, transform)
            pipeline = t.Compose([conversion, transform, t.CenterCrop(56)])
            assert_same_pixels(libprong, pictures, pipeline)
    blur = t.Compose([t.PILToTensor(), t.CenterCrop(24), t.GaussianBlur((3, 9), 1.5)])
    assert_same_pixels(libprong, pictures, blur, tolerance=1)


@pytest.mark.parametrize(
    "ending",
    [
        [v1.ToTensor(), v1.Normalize(torch.tensor(MEAN), np.array(STD), inplace=True)],
        [v1.Grayscale(), v1.ToTensor(), v1.Normalize(0.5, 0.25)],
        [v1.PILToTensor(), v1.ConvertImageDtype(torch.float)],
        [v2.ToImage(), v2.ToDtype(torch.uint8, scale=True), v2.ToPureTensor()],
        [v2.ToImage(), v2.ToDtype({tv_tensors.Image: torch.float32, "others": None}, scale=True)],
        [v2.PILToTensor(), v2.ToDtype({tv_tensors.Image: torch.float32, "others": None}, True)],
        [v2.ToImage(), v2.ToPILImage(), v2.Resize(9)],
        [v2.Resize(None, max_size=9), v2.Identity()],
        [*NORMALIZED, v2.RandomHorizontalFlip(1), v2.CenterCrop(9), v2.Pad(2, padding_mode="edge")],
    ],
    ids=lambda ending: "-".join(type(item).__name__ for item in ending),
)
def test_conversions(libprong, pictures, ending):
    assert_same_pixels(libprong, pictures, v1.Compose([v1.CenterCrop((20, 24)), *ending]))


@pytest.mark.parametrize(
    "arguments",
    [
        {},
        {"interpolation": "bicubic", "crop_pct": 0.95, "mean": (0.5,) * 3, "std": (0.5,) * 3},
        {"input_size": (3, 20, 28), "crop_mode": "squash"},
        {"use_prefetcher": True},
        {"is_training": True, "no_aug": True},
    ],
    ids=str,
)
def test_timm_evaluation(libprong, pictures, arguments):
    assert_same_pixels(libprong, pictures, create_transform(**{"input_size": 24, **arguments}))


def assert_same_outcomes(libprong, copies, transform):
    """For a transform with few outcomes: both sides give the same images, about as often."""
    made = render(libprong, copies, recipe(transform))
    image = Image.open(next(copies.glob("*/*"))).convert("RGB")
    ours = Counter(sample.tobytes() for sample in made)
    theirs = Counter(as_array(transform(image)).tobytes() for _ in made)
    assert len(ours) > 1
    assert len(ours.keys() ^ theirs.keys()) == 0
    assert all(abs(n - theirs[key]) < 5 * math.sqrt(n + theirs[key]) for key, n in ours.items())


def random_transforms(t):
    return [
        t.RandomCrop((10, 12), padding=(1, 0, 2, 3), fill=(9, 8, 7)),
        t.RandomCrop((10, 17), padding=(2, 0), pad_if_needed=True, padding_mode="reflect"),
        t.RandomAffine(0, translate=(0.125, 0.25)),
        t.RandomApply([t.RandomInvert(0.8), t.RandomVerticalFlip(0.3)], p=0.7),
        t.RandomChoice([t.RandomInvert(1), torch.nn.Identity(), t.Grayscale(3)], p=[1, 6, 2]),
        t.RandomCrop((10, 12), padding=(-1, 0, -2, 1), pad_if_needed=True, padding_mode="edge"),
        t.RandomOrder([t.RandomInvert(1), torch.nn.Identity(), t.RandomSolarize(99, p=0.5)]),
        t.RandAugment(1, 3, 11, InterpolationMode.BILINEAR, fill=[9, 8, 7]),
        t.TrivialAugmentWide(2, BICUBIC, fill=99),
    ]


@BOTH_VERSIONS
@pytest.mark.parametrize("index", range(len(random_transforms(v2))))
def test_random_transforms_have_the_same_outcomes(libprong, copies, t, index):
    transform = t.Compose([t.Resize((10, 12)), random_transforms(t)[index]])
    assert_same_outcomes(libprong, copies, transform)


@pytest.mark.parametrize(
    "arguments",
    [
        {"interpolation": "random", "vflip": 0.2, "grayscale_prob": 0.3},
        {"interpolation": "nearest", "hflip": 0, "auto_augment": "rand-m7-n1-p0.9"},
        {"interpolation": "nearest", "hflip": 0, "auto_augment": "rand-m7-n1-p0.9-inc1"},
    ],
    ids=str,
)
def test_timm_training_has_the_same_outcomes(libprong, copies, arguments):
    # No crop of this scale fits, which leaves the centre.
    fixed = {"scale": (9, 9), "color_jitter": None, "normalize": False}
    assert_same_outcomes(libprong, copies, create_transform(16, True, **fixed, **arguments))


@pytest.mark.slow
def test_each_step_of_timms_original_policy(libprong, copies):
    settings = {"img_mean": (9, 8, 7)}
    policies = [auto_augment.auto_augment_policy(n, settings) for n in ("original", "originalr")]
    steps = {(s.name, s.magnitude): s for policy in policies for pair in policy for s in pair}
    steps["Desaturate", 4] = auto_augment.AugmentOp("Desaturate", 1, 4)
    image = Image.open(next(copies.glob("*/*"))).convert("RGB").resize((12, 10), Image.BILINEAR)
    for name, step in steps.items():
        step.prob = 1
        ops = recipe([v2.Resize((10, 12)), auto_augment.AutoAugment([[step]])])
        with Engine(libprong, text=job_text(copies, ops)) as engine:
            ours = {sample.tobytes() for sample in engine.submit(0, 0, 40).wait().view()}
        assert ours == {as_array(step(image)).tobytes() for _ in range(40)}, name


def test_timms_policies_keep_their_chances(libprong, pictures):
    transform = create_transform(16, True, auto_augment="original")
    ops = recipe(transform)
    assert len(render(libprong, pictures, ops)) == 3
    choices = ops[2]["random_choice"]["transforms"]
    for choice, pair in zip(choices, transform.transforms[2].policy, strict=True):
        steps = choice["compose"]["transforms"] if "compose" in choice else [choice]
        chances = [step.get("random_apply", {"p": 1})["p"] for step in steps]
        assert chances == [step.prob for step in pair if step.prob]
    assert recipe(create_transform(16, True, auto_augment="3a"))[2] == {
        "random_choice": {
            "transforms": [
                {"solarize": {"threshold": 128}},
                {"color_jitter": {"saturation": [0, 0]}},
                {"pillow_gaussian_blur": {"radius": [0.1, 2]}},
            ]
        }
    }


def simclr_view():
    jitter = v1.RandomApply([v1.ColorJitter(0.8, 0.8, 0.8, 0.2)], p=0.8)
    blur = v1.RandomApply([v1.GaussianBlur(23)])
    flip, grey = v1.RandomHorizontalFlip(), v1.RandomGrayscale(0.2)
    return v1.Compose([v1.RandomResizedCrop(224), flip, jitter, grey, blur])


SHIPPED = {
    "imagenet-train": lambda: recipe(
        v2.Compose([v2.RandomResizedCrop(224), v2.RandomHorizontalFlip(), *NORMALIZED])
    ),
    "imagenet-eval": lambda: recipe(create_transform(224)),
    "resnet-v2": lambda: recipe(
        [
            v2.RandomResizedCrop(176),
            v2.RandomHorizontalFlip(),
            v2.TrivialAugmentWide(interpolation=InterpolationMode.BILINEAR),
            *NORMALIZED,
            v2.RandomErasing(0.1),
            v2.ToPureTensor(),
        ]
    ),
    "deit": lambda: recipe(
        create_transform(
            224,
            is_training=True,
            auto_augment="rand-m9-mstd0.5-inc1",
            interpolation="bicubic",
            re_prob=0.25,
            re_mode="pixel",
        )
    ),
    "simclr": lambda: [
        {"views": [{"count": 2, "recipe": recipe(simclr_view())}]},
        *recipe(NORMALIZED),
    ],
    "cifar": lambda: [
        *recipe(
            [
                v1.RandomCrop(32, padding=4),
                v1.RandomHorizontalFlip(),
                v1.ToTensor(),
                v1.Normalize((0.4914, 0.4822, 0.4465), (0.2470, 0.2435, 0.2616)),
            ]
        ),
        "cutout",
    ],
}


@pytest.mark.parametrize("name", SHIPPED)
def test_shipped_job_is_what_its_transform_gives(libprong, copies, name):
    shipped = yaml.safe_load((ROOT / f"jobs/{name}.yaml").read_text())["recipe"]
    steps = []
    for ops in shipped, SHIPPED[name]():
        with Engine(libprong, text=job_text(copies, ops, dtype="uint8")) as engine:
            steps.append([engine.explain_text(0, position) for position in range(200)])
    assert steps[0] == steps[1]


ERASING = {"p": 0.5, "scale": [0.02, 0.33], "ratio": [0.3, 3.3]}
UNIT = {"normalize": {"mean": 0, "std": 1}}


@pytest.mark.parametrize(
    ("transform", "expected"),
    [
        (
            v2.RandomResizedCrop((9, 7), (0.2, 0.9), (0.5, 2), "nearest"),
            "random_resized_crop: {size: [9, 7], scale: [0.2, 0.9], ratio: [0.5, 2], "
            "interpolation: nearest}",
        ),
        (
            v1.ColorJitter(0.5, (0.25, 3), 2, 0.1),
            "color_jitter: {brightness: [0.5, 1.5], contrast: [0.25, 3], saturation: [0, 3], "
            "hue: [-0.1, 0.1]}",
        ),
        (
            v2.RandomAffine(9, (0.1, 0.2), (0.5, 2), 4),
            "random_affine: {degrees: [-9, 9], translate: [0.1, 0.2], scale: [0.5, 2], "
            "shear: [-4, 4], interpolation: nearest}",
        ),
        (
            v1.AutoAugment(v1.AutoAugmentPolicy.SVHN, BICUBIC, fill=3),
            "auto_augment: {policy: svhn, interpolation: bicubic, fill: 3}",
        ),
        (
            v2.RandomPhotometricDistort((1, 2), (0.5, 1), (0, 3), (-0.1, 0.2), 0.3),
            "random_photometric_distort: {brightness: [1, 2], contrast: [0.5, 1], "
            "saturation: [0, 3], hue: [-0.1, 0.2], p: 0.3}",
        ),
        (v2.RandomChannelPermutation(), "random_channel_permutation: {}"),
        (
            v1.RandomPerspective(0.25, 0.75, fill=3),
            "random_perspective: {distortion_scale: 0.25, p: 0.75, interpolation: bilinear, "
            "fill: 3}",
        ),
        (
            v2.ElasticTransform((9, 8), 2, "nearest"),
            "elastic_transform: {alpha: [9, 8], sigma: 2, interpolation: nearest, fill: 0}",
        ),
        (
            v2.AugMix(4, 2, 5, 0.5, False),
            "aug_mix: {severity: 4, mixture_width: 2, chain_depth: 5, alpha: 0.5, all_ops: false, "
            "interpolation: bilinear}",
        ),
        (v1.TenCrop((9, 7), True), "ten_crop: {size: [9, 7], vertical_flip: true}"),
        ([v2.RGB(), v2.FiveCrop(9)], "five_crop: {size: 9}"),
        (
            auto_augment.auto_augment_transform("v0r-mstd0.5", {"img_mean": (1, 2, 3)}),
            "timm_auto_augment: {config: v0r-mstd0.5, translate_pct: 0.45, interpolation: random, "
            "fill: [1, 2, 3]}",
        ),
        (
            auto_augment.rand_augment_transform("rand-m9-n3-t3aw", {"interpolation": 3}),
            "timm_auto_augment: {config: rand-t3aw-m9-n3-p0.5-mstd0-mmax10, translate_pct: 0.45, "
            "interpolation: bicubic, fill: 128}",
        ),
        (v2.AutoAugment(), "auto_augment: {policy: imagenet, interpolation: nearest}"),
        (
            [v2.ToImage(), v2.GaussianNoise(0.25, 0.5, clip=False)],
            "gaussian_noise: {mean: 0.25, sigma: 0.5, clip: false}",
        ),
        (
            v2.RandomErasing(0.2, (0.1, 0.4), (1, 2), (1, 2, 3)),
            "random_erasing: {p: 0.2, scale: [0.1, 0.4], ratio: [1, 2], value: [1, 2, 3]}",
        ),
        (
            auto_augment.rand_augment_transform("rand-m15-n3-mstd101-mmax20-p0.3", {}),
            "timm_rand_augment: {magnitude: 15, num_layers: 3, magnitude_std: 101, p: 0.3, "
            "magnitude_max: 20, increasing: false, translate_pct: 0.45, interpolation: random, "
            "fill: 128}",
        ),
    ],
    ids=lambda value: value.split(":")[0] if isinstance(value, str) else "",
)
def test_arguments(transform, expected):
    assert recipe(transform) == [yaml.safe_load(expected)]


@BOTH_VERSIONS
def test_an_erased_value_keeps_its_unit(t):
    def erasing(**value):
        return {"random_erasing": {**ERASING, **value}}

    floats, normalize = t.ToTensor(), t.Normalize(MEAN, STD)
    assert recipe([floats, t.RandomErasing(value=1), normalize]) == [erasing(value=255), NORMALIZE]
    assert recipe([floats, normalize, t.RandomErasing(value=1)]) == [NORMALIZE, erasing(value=1)]
    assert recipe([floats, t.RandomErasing()]) == [erasing(), {"normalize": {"mean": 0, "std": 1}}]
    for value in 0.5, "random":
        assert recipe([floats, t.RandomErasing(value=value)]) == [UNIT, erasing(value=value)]


def test_timm_erases_as_much_with_two_boxes(libprong, copies):
    transform = create_transform(24, True, color_jitter=None, re_prob=0.7, re_count=2)
    made = render(libprong, copies, recipe(transform))
    theirs = np.stack([transform.transforms[-1](torch.ones(3, 24, 24)) for _ in range(2000)])
    shares = [(images == 0).mean(axis=(1, 2, 3)) for images in (made, theirs)]
    assert shares[0].mean() == pytest.approx(shares[1].mean(), abs=0.015)
    assert (shares[0] > 0).mean() == pytest.approx(0.7, abs=0.07)


class Resize(v2.Resize):
    pass


def sharpen(image):
    return image


def hooked():
    transform = v1.Resize(9)
    transform.register_forward_hook(lambda module, inputs, output: output.rotate(9))
    return transform


def changed(transform, **attributes):
    vars(transform).update(attributes)
    return transform


def nested(depth):
    return v2.RandomApply([nested(depth - 1)]) if depth else v2.RandomInvert()


def timm_training(**arguments):
    return create_transform(32, is_training=True, **arguments)


REFUSALS = [
    ([v2.ToImage(), v2.Resize(9, antialias=False)], "Resize filters a tensor.*move ToImage"),
    ([v2.ToImage(), v2.RandomResizedCrop(9, interpolation=0)], "RandomResizedCrop filters"),
    ([v1.ToTensor(), v1.ColorJitter(0.1)], "ColorJitter gives other pixels on floats"),
    ([*TO_FLOATS, v2.RandomInvert()], "RandomInvert gives other pixels on floats.*before"),
    ([*TO_FLOATS, v2.GaussianNoise()], "GaussianNoise gives other pixels on floats"),
    ([*TO_FLOATS, v2.Pad(1, fill=0.5)], r"Pad has fill=\[?0.5.*multiples of 1/255"),
    ([*TO_FLOATS, v2.ToPILImage()], "ToPILImage truncates"),
    ([*NORMALIZED, v2.Pad(1)], "Pad follows Normalize"),
    ([*NORMALIZED, v2.CenterCrop(9)], "CenterCrop follows Normalize"),
    ([*NORMALIZED, v2.RandomErasing(), v2.RandomVerticalFlip()], "RandomVerticalFlip follows"),
    ([*NORMALIZED, v2.Normalize(MEAN, STD)], "Normalize follows another"),
    ([*NORMALIZED, *[v2.RandomErasing()] * 5], "RandomErasing .* beyond 4"),
    ([v2.ToImage(), v2.Normalize(MEAN, STD)], "Normalize needs floats.*scale=True"),
    ([v2.ToImage(), v2.ToDtype(torch.float32)], "ToDtype gives floats from 0 to 255.*scale=True"),
    ([v2.ToImage(), v2.ToDtype(torch.float16, True)], "ToDtype .*float16.*output.dtype"),
    (v2.ToDtype(torch.float32, True), "ToDtype converts only tensors.*ToImage"),
    (v1.RandomErasing(), "RandomErasing needs a tensor"),
    (v2.RandomErasing(value=0.5), "RandomErasing has value=0.5.*whole"),
    ([v2.Grayscale(), *NORMALIZED], "Normalize has three values of mean for one channel"),
    (v2.RandomApply([v2.Grayscale()]), "RandomApply may give one channel or three"),
    (v2.RandomApply([v2.ToImage()]), "ToImage in RandomApply must apply to every sample"),
    (v2.RandomChoice([v2.RandomApply([v2.JPEG(5)])]), "JPEG in RandomApply in RandomChoice has no"),
    (v2.Pad(1, fill={tv_tensors.Mask: -1}), "Pad has a mask's fill=-1"),
    ([v1.CenterCrop(4), v1.Pad(-2)], "Pad gives images of 0 x 0"),
    ([v1.CenterCrop(4), v1.Pad([-4, 0, 9, 0], padding_mode="edge")], "Pad leaves nothing"),
    (
        v1.RandomRotation(9, InterpolationMode.LANCZOS),
        "RandomRotation has interpolation='lanczos'.*bicubic",
    ),
    (v2.ElasticTransform(interpolation=BICUBIC), "ElasticTransform has interpolation='bicubic'"),
    ([v2.CenterCrop(20), v2.ElasticTransform()], "ElasticTransform cannot reflect"),
    ([*NORMALIZED, v2.RandomChannelPermutation()], "RandomChannelPermutation follows Normalize"),
    ([*NORMALIZED, v2.RandomOrder([v2.RandomErasing()] * 2)], "RandomOrder follows Normalize"),
    (v2.RandomOrder([v2.Grayscale(), v2.Pad(1)]), "RandomOrder changes the number of channels"),
    (v2.RandomApply([v2.FiveCrop(9)]), "FiveCrop in RandomApply must apply to every sample"),
    ([v2.TenCrop(9), v2.PILToTensor(), v2.Pad(1)], "Pad changes only the first.*ToImage"),
    (v2.AugMix(mixture_width=16), "AugMix .* beyond 64 steps"),
    (
        changed(v1.RandomResizedCrop(9), scale=(1, 0.5)),
        "RandomResizedCrop has scale=.*minimum first",
    ),
    ([v2.CenterCrop(8), v2.RandomCrop(9)], "RandomCrop does not fit.*pad_if_needed"),
    ([v2.CenterCrop((8, 4)), v2.GaussianBlur((9, 3))], "GaussianBlur cannot reflect"),
    ([v2.RandomInvert()] * 33, "RandomInvert .* beyond 32"),
    ([v2.ColorJitter(1)] * 17, "ColorJitter .* beyond 64 steps"),
    (nested(10), "RandomApply is too large or too deep"),
    (v2.UniformTemporalSubsample(2), "UniformTemporalSubsample has no op in Prong"),
    (v2.CutMix(num_classes=2), r"CutMix mixes a batch.*prong\.torch\.CutMix"),
    (v1.Lambda(sharpen), "Lambda is your own code"),
    (sharpen, "sharpen is your own code"),
    (Resize(9), "Resize is a subclass of Resize"),
    (hooked(), "Resize has a hook"),
    (changed(v2.Compose([v2.Resize(9)]), forward=sharpen), "Compose has a hook or a replaced"),
    (changed(v2.RandAugment(), _AUGMENTATION_SPACE={}), "RandAugment has a hook or a replaced"),
    (changed(v1.AutoAugment(), policies=[]), "AutoAugment has policies of its own"),
    (v2.Resize.__new__(v2.Resize), "Resize is from a version that Prong does not know"),
    (
        auto_augment.AutoAugment([[auto_augment.AugmentOp("SolarizeAdd")]]),
        "AutoAugment has .* in its policy.*rand-m9",
    ),
    (timm_training(auto_augment="augmix-m5"), "AugMixAugment has no op"),
    (
        auto_augment.rand_augment_transform("rand-m9", {}, ["Invert"]),
        "RandAugment chooses from other",
    ),
    (timm_training(auto_augment="rand-m9", mean=(0.5,)), "RandAugment has img_mean"),
    (timm_training(re_prob=0.2, re_mode="rand"), "RandomErasing has re_mode='rand'"),
    (timm_training(re_prob=0.2, re_count=3), "RandomErasing .* beyond 4"),
    (create_transform(32, crop_mode="border"), "ResizeKeepRatio .*squash"),
]


@pytest.mark.parametrize(("transform", "message"), REFUSALS, ids=[m[:40] for _, m in REFUSALS])
def test_refusal(transform, message):
    with pytest.raises(ValueError, match=f"^{message}"):
        recipe(transform)


def test_to_image_may_come_first_with_a_warning(libprong, pictures, caplog):
    transform = v2.Compose([v2.ToImage(), v2.Resize((9, 12))])
    made = render(libprong, pictures, recipe(transform), dtype="uint8")
    assert "Resize makes of a Pillow image" in caplog.text
    for sample, image in zip(made, originals(pictures), strict=True):
        assert np.abs(sample.astype(int) - transform(image).numpy()).max() <= 1


def test_what_is_no_transform():
    with pytest.raises(TypeError, match=r"must be callable.*'job\.yaml' is not"):
        recipe("job.yaml")


@pytest.mark.parametrize(
    ("before", "form"),
    [([], "pil"), ([v2.ToImage()], "uint8"), ([v1.ToTensor()], "float"), (NORMALIZED, "float")],
)
def test_the_rest_continues_from_the_cut(libprong, pictures, before, form):
    rest = [v2.Lambda(v2.functional.invert), v2.Resize(9)]
    transform = v2.Compose([v2.CenterCrop((20, 24)), v2.Compose([*before, rest[0]]), rest[1]])
    split = split_transform(transform)
    assert (split.rest, split.reason, split.form) == (rest, "Lambda is your own code", form)
    assert (split.size, split.channels) == ((20, 24), 3)
    made = render(libprong, pictures, split.recipe, dtype="float32" if form == "float" else "uint8")
    for sample, image in zip(map(torch.from_numpy, made), originals(pictures), strict=True):
        held = v2.functional.to_pil_image(sample) if form == "pil" else sample
        expected = transform(image)
        assert split.is_tv_image == isinstance(expected, tv_tensors.Image)
        assert np.allclose(as_array(v2.Compose(rest)(held)), as_array(expected), atol=1e-5)


def test_only_a_job_takes_five_crops():
    transform = v2.Compose([v2.Resize(12), v2.FiveCrop(9), *NORMALIZED])
    assert split_transform(transform).reason == "FiveCrop gives several images"
    assert recipe(transform)[1:] == [{"five_crop": {"size": 9}}, NORMALIZE]


@pytest.mark.parametrize(
    ("member", "size"),
    [(v2.RandomVerticalFlip(), (20, 20)), (v2.Resize((9, 7)), (9, 7)), (v2.Resize(10), None)],
)
def test_a_random_order_has_a_size_only_where_the_library_knows_it(member, size):
    order = v2.RandomOrder([member, v2.RandomInvert()])
    assert split_transform([v2.CenterCrop(20), order]).size == size


def test_the_docs_list_every_transform_of_torchvision():
    page = (ROOT / "docs/from-torchvision.md").read_text()
    section = page.split("## Every transform of torchvision")[1].split("\n## ")[0]
    rows = [line.split(" | ") for line in section.splitlines() if line.startswith("| `")]
    listed = [(name, ours) for theirs, ours in rows for name in re.findall(r"`(\w+)`", theirs)]
    classes = {name: value for name, value in vars(v2).items() if isinstance(value, type)}
    theirs = [name for name, value in classes.items() if issubclass(value, v2.Transform)]
    assert sorted(name for name, _ in listed) == sorted(set(theirs) - {"Transform"})

    table = (ROOT / "src/recipe/op_table.h").read_text()
    conversions = (ROOT / "src/recipe/conversion.c").read_text()
    ops = re.findall(r"^OP_ROW\((\w+)\)", table, re.M) + re.findall(
        r'{"(\w+)", \w+_fields', conversions
    )
    ops_by_class = {op.replace("_", ""): op for op in ops}
    for name, ours in listed:
        op = ops_by_class.get(name.lower())
        assert f"`{op}`" in ours if op else ours.startswith("No op"), name


def test_splits_at_either_end():
    whole, nothing = split_transform(v2.Resize(9)), split_transform(sharpen)
    assert (len(whole.recipe), whole.rest, whole.reason, whole.size) == (1, [], None, None)
    assert (nothing.recipe, nothing.rest, nothing.form) == ([], [sharpen], "pil")
    assert split_transform(None) == split_transform(v1.Compose([]))


@pytest.mark.parametrize("count", [100, pytest.param(2000, marks=pytest.mark.slow)])
def test_the_parser_takes_every_split(libprong, pictures, count):
    """The limits that Python repeats must not be wider than the parser's."""
    pool = [*fixed_transforms(v1), *random_transforms(v2), v2.GaussianBlur((41, 3)), nested(8)]
    pool += [v2.RandAugment(30), v2.Resize(None, max_size=3), v2.CenterCrop((2, 30))]
    pool += [v2.AugMix(), v2.RandomPhotometricDistort(), v2.ElasticTransform(), v2.Pad(-9)]
    endings = [v2.RandomErasing(value=value) for value in (0, 0.5, "random", (1, 0, 1))]
    endings += [v2.Normalize(MEAN, STD), v2.Normalize([0], [2]), *same_on_floats(v2)[:5]]

    def draw(items, depth=0):
        if depth == 2 or random.random() < 0.75:
            return random.choice(items)
        container = random.choice([v2.RandomApply, v2.RandomChoice, v2.RandomOrder, v2.Compose])
        return container([draw(items, depth + 1) for _ in range(random.randint(1, 3))])

    outcomes = Counter()
    for _ in range(count):
        transforms = [v2.CenterCrop(30), *(draw(pool) for _ in range(random.randint(0, 6)))]
        split = split_transform([*transforms, *TO_FLOATS, *(draw(endings) for _ in range(4))])
        outcomes[split.form, bool(split.rest)] += 1
        for dtype in ("uint8", "float32") if split.size else ():
            with Engine(libprong, text=job_text(pictures, split.recipe, dtype=dtype)) as engine:
                info = engine.describe()
                view = info.views[0]
                assert (view.channels, view.height, view.width) == (split.channels, *split.size)
                outcomes["parsed"] += 1
    assert len(outcomes) == 4
    assert min(outcomes.values()) > 5


def test_imports_no_framework():
    code = (
        "import sys, prong; assert prong.recipes.split_transform(len).rest == [len];"
        "assert not {'torch', 'torchvision', 'timm', 'PIL'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], cwd=ROOT / "python", check=True)

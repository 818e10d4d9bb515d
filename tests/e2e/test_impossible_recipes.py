"""A recipe that cannot be made is refused before any work, with its line."""

import pytest

JOB = """\
dataset: {{path: not-even-looked-at}}
output: {{path: out, dtype: {dtype}}}
recipe:
  - random_resized_crop: {{size: 24}}
"""
NORMALIZE = "normalize: {mean: 0.5, std: 0.5}"
VIEW = "{recipe: [invert]}"

# The ops that follow the crop, of which the last line is at fault, and what is said of it.
REFUSALS = [
    (["color_jitter: {brightness: [1.2, 0.8]}"], r"brightness must be \[least, most\]"),
    (["color_jitter: {contrast: -1}"], "contrast"),
    (["color_jitter: {hue: 0.6}"], "hue.*0.5"),
    (["color_jitter: {hue: -0.1}"], "must not be negative"),
    (["random_rotation"], "degrees"),
    (["random_rotation: {degrees: -5}"], "must not be negative"),
    (["random_affine: {degrees: 0, translate: [0.1, 1.5]}"], "translate"),
    (["random_affine: {degrees: 0, scale: [0, 1]}"], "scale"),
    (["random_affine: {degrees: 0, shear: [0, 1, 5, 4]}"], r"shear must be \[least, most\]"),
    (["gaussian_blur: {kernel_size: 4}"], "must be odd"),
    (["gaussian_blur: {kernel_size: 49}"], "cannot reflect within an image of 24 x 24"),
    (["gaussian_blur: {kernel_size: 3, sigma: 0}"], "sigma"),
    (["pillow_gaussian_blur: {radius: [2, 1]}"], r"radius must be \[least, most\]"),
    (["gaussian_noise: {sigma: -0.1}"], "sigma"),
    (["random_posterize: {bits: 9}"], "bits"),
    (["random_invert: {p: 1.5}"], r"\bp\b"),
    (["grayscale: {num_output_channels: 2}"], "must be 1 or 3"),
    (["rand_augment: {magnitude: 31}"], "less than num_magnitude_bins"),
    (["auto_augment: {policy: mnist}"], "imagenet"),
    (["random_erasing: {scale: [0.3, 0.1]}"], r"scale must be \[least, most\]"),
    (["random_erasing: {value: noise}"], "value must be random"),
    (["random_erasing: {value: 0.5}"], "whole levels"),
    (["grayscale", "pad: {padding: 1, fill: [1, 2, 3]}"], "one channel"),
    (["grayscale", "normalize: {mean: [1, 2, 3], std: 1}"], "one channel"),
    ([NORMALIZE, "gaussian_blur: {kernel_size: 3}"], "cannot follow a deferred normalize"),
    ([NORMALIZE, "random_horizontal_flip"], "cannot follow a deferred normalize"),
    ([NORMALIZE, "random_apply: {transforms: [invert]}"], "cannot follow"),
    (["random_apply:\n      transforms:\n        - invert\n        - posterize"], "bits"),
    ([NORMALIZE, NORMALIZE], "normalises twice"),
    ([NORMALIZE, *["cutout"] * 5], "only 4 ops may erase"),
    ([f"random_apply: {{transforms: [{{{NORMALIZE}}}]}}"], "must apply to every sample"),
    (["random_apply: {transforms: [grayscale]}"], "one channel or three"),
    (["random_choice: {transforms: [invert, equalize], p: [1]}"], "list of 2 weights"),
    (["random_choice: {transforms: [invert], p: [0]}"], "weight above 0"),
    (["convolve: {weights: w.npy}"], "do not fit in uint8"),
    (["ToTensor", "resize: {size: 9}"], "after ToTensor, .* tensor .* move ToTensor after it"),
    (["ToImage", "ToTensor", "random_apply: {transforms: [invert]}"], "move ToTensor after it"),
    (["ToTensor", "pad: {padding: 1, fill: 1}"], "counts fill from 0 to 1"),
    (["ToTensor", "random_erasing: {value: random}"], "counts value from 0 to 1"),
    (["ToTensor"], r"output.dtype is uint8.*normalize: \{mean: 0, std: 1\}"),
    (["ToTensor: {scale: true}"], "unknown key 'scale'; remove it"),
    (["ToDtype: {dtype: torch.float64, scale: true}"], "use one of: float32"),
    (["ToTensor", "ToDtype: {dtype: uint8, scale: true}"], "back into uint8"),
    (["random_apply: {transforms: [ToTensor]}"], "ToTensor must apply to every sample"),
    (["views: []"], "views must be a list"),
    (["views: [{count: 0, recipe: []}]"], "count"),
    ([f"views:\n      - {{count: 32, recipe: []}}\n      - {VIEW}"], "may have 32 views"),
    ([f"views: [{VIEW}]", f"views: [{VIEW}]"], "only once"),
    ([f"views:\n      - {VIEW}\n      - recipe: [resize: {{size: 9}}, rotate]"], "unknown op"),
    (["views: [recipe: [random_rotation: {degrees: 9, expand: true}]]"], "no fixed output size"),
]
# Arrays could take these, so the dataset is opened first.
REFUSALS_FOR_IMAGES = [
    (["pad: {padding: [1, 2, 3]}"], "padding"),
    (["random_apply: {transforms: []}"], "one or more ops"),
    (["ToDtype: {dtype: torch.float32}"], "0 to 255.*add scale: true"),
]


def assert_refused(prong, ops, message, dtype="uint8", **options):
    text = JOB.format(dtype=dtype) + "".join(f"  - {op}\n" for op in ops)
    (prong.folder / "job.yaml").write_text(text)
    prong.fail("run", "job.yaml", match=rf"job\.yaml:{text.count(chr(10))}\b.*{message}", **options)
    assert not (prong.folder / "out").exists()


@pytest.mark.parametrize(("ops", "message"), REFUSALS, ids=lambda value: repr(value)[-40:])
def test_refusal(prong, ops, message):
    assert_refused(prong, ops, message)


@pytest.mark.parametrize(("ops", "message"), REFUSALS_FOR_IMAGES)
def test_refusal_for_images(prong, small, ops, message):
    (prong.folder / "job.yaml").write_text(JOB.format(dtype="uint8") + f"  - {ops[0]}\n")
    prong.fail("run", "job.yaml", "--set", f"dataset.path={small}", match=rf"yaml:5\b.*{message}")
    assert not list(prong.folder.glob("out/epoch-*"))


def test_blur_after_a_normalize_that_is_not_deferred(prong):
    ops = [NORMALIZE, "gaussian_blur: {kernel_size: 3}"]
    assert_refused(prong, ops, "cannot follow normalize; move it before", "float32", ranks=2)

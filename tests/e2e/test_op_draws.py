"""The draws and defaults of the colour, warp, erasing and policy ops are torchvision's or timm's.

Both sides are seeded, so no verdict varies. Views draw independently, so they multiply the samples.
"""

import itertools
import math
from collections import Counter, defaultdict
from unittest import mock

import images
import numpy as np
import pytest
import torch
from PIL import Image
from replay import steps_of
from scipy import stats
from torchvision.transforms import AutoAugmentPolicy, v2
from torchvision.transforms.functional import _get_perspective_coeffs

IMAGES, SIZE = 500, (83, 61)
SIGNIFICANCE = 1e-5
CENTRE = {"center_crop": {"size": 1}}
BLANK = Image.new("RGB", SIZE)


@pytest.fixture(scope="module")
def greys(tmp_path_factory):
    root = tmp_path_factory.mktemp("greys")
    images.write_files(root, {"1.png": images.encode(Image.new("RGB", SIZE, "#808080"), "PNG")})
    return images.repeat_files(root / "data", [root / "1.png"], IMAGES)


@pytest.fixture
def draw(prong, greys):
    def draw(op, views=6):
        """The steps of each of many draws."""
        job = prong.job(greys, [{"views": [{"count": views, "recipe": [op, CENTRE]}]}])
        return [steps_of(s, view)[:-1] for s in prong.explain(job) for view in range(views)]

    return draw


def transform_of(name, arguments):
    torch.manual_seed(0)
    return getattr(v2, name.title().replace("_", ""))(**arguments)


def params_of(name, arguments, count=3000):
    transform = transform_of(name, arguments)
    return [transform.make_params([BLANK]) for _ in range(count)]


def assert_alike(ours, theirs):
    """Rows of numbers: each column, and the sum and difference of each pair for their relation."""
    ours, theirs = np.array(ours, float), np.array(theirs, float)
    # torchvision draws in float32.
    scale = np.maximum(theirs.std(0), 1e-3)
    identity = np.eye(len(scale))
    pairs = [a + sign * b for a, b in itertools.combinations(identity, 2) for sign in (1, -1)]
    for mix in [*identity, *pairs]:
        a, b = (np.round(rows / scale @ mix, 3) for rows in (ours, theirs))
        assert stats.ks_2samp(a, b, method="asymp").pvalue > SIGNIFICANCE, mix


def assert_odds(outcomes, odds):
    """Every possible outcome occurs, no other does, and each as often as it should."""
    seen, odds = Counter(outcomes), {key: p for key, p in odds.items() if p > 0}
    assert seen.keys() == odds.keys()
    if len(odds) > 1:
        expected = [len(outcomes) * p for p in odds.values()]
        assert stats.chisquare([seen[key] for key in odds], expected).pvalue > SIGNIFICANCE


def names(steps):
    return tuple(step["fn"] for step in steps)


@pytest.mark.parametrize(
    "arguments",
    [
        {"brightness": 0.4, "contrast": 1.5, "saturation": [0.2, 0.3], "hue": 0.1},
        {"contrast": 0, "saturation": 0.4, "hue": [-0.5, 0.2]},
    ],
    ids=str,
)
def test_color_jitter(draw, arguments):
    ours, theirs = draw({"color_jitter": arguments}), params_of("color_jitter", arguments)
    keys = [key for key, value in theirs[0].items() if key != "fn_idx" and value is not None]
    factors = [{k: v for step in steps for k, v in step["args"].items()} for steps in ours]
    assert_alike(*([[d[key] for key in keys] for d in side] for side in (factors, theirs)))
    orders = itertools.permutations(keys)
    assert_odds([tuple(d) for d in factors], dict.fromkeys(orders, 1 / math.factorial(len(keys))))


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("random_rotation", {"degrees": 25}),
        ("random_rotation", {"degrees": [10, 400]}),
        ("random_affine", {"degrees": 10, "translate": [0.02, 0.3], "scale": [0.5, 3], "shear": 7}),
        ("random_affine", {"degrees": 0, "shear": [-3, 20, 1, 9]}),
        ("random_affine", {"degrees": [5, 6], "shear": [2, 4]}),
        ("gaussian_blur", {"kernel_size": 5}),
        ("gaussian_blur", {"kernel_size": [3, 7], "sigma": 1.5}),
    ],
    ids=str,
)
def test_continuous_arguments(draw, name, arguments):
    ours = [step["args"] for (step,) in draw({name: arguments})]
    theirs, transform = params_of(name, arguments), transform_of(name, arguments)
    assert_alike(*([np.hstack([d[k] for k in theirs[0]]) for d in ds] for ds in (ours, theirs)))
    if name == "gaussian_blur":
        assert ours[0]["kernel_size"] == list(transform.kernel_size)
    else:
        assert ours[0]["interpolation"] == transform.interpolation == "nearest"
        assert ours[0]["fill"] == [transform.fill] * 3
        assert not {"center", "expand"} & ours[0].keys()


@pytest.mark.parametrize(
    "arguments", [{}, {"scale": [0.7, 1], "ratio": [0.1, 10]}, {"scale": [0, 0.002]}], ids=str
)
def test_random_erasing(draw, arguments):
    """Also where attempts often fail, and where the box often rounds to nothing."""
    draws = draw({"random_erasing": {**arguments, "p": 1}})
    ours = [steps[0]["args"] if steps else None for steps in draws]
    theirs = params_of("random_erasing", arguments)
    theirs = [d if d["v"] is not None and d["h"] * d["w"] else None for d in theirs]
    assert_alike(*([[d[k] if d else -1 for k in "ijhw"] for d in ds] for ds in (ours, theirs)))
    assert {d["v"] for d in ours if d} == {0}


def test_random_photometric_distort(draw):
    keys = [f"{name}_factor" for name in ("brightness", "contrast", "saturation", "hue")]
    transform, theirs = v2.RandomPhotometricDistort(), []
    for params in params_of("random_photometric_distort", {}, 6000):
        calls = []
        transform._call_kernel = lambda fn, _, calls=calls, **args: calls.append(
            {"fn": fn.__name__, "args": args}
        )
        transform.transform(BLANK, params)
        theirs.append(calls)
    ours = draw("random_photometric_distort")
    assert set(map(names, ours)) == set(map(names, theirs))

    def row(steps):
        args = {key: value for step in steps for key, value in step["args"].items()}
        place = list(args).index("contrast_factor") if "contrast_factor" in args else -1
        return [*(args.get(key, -1) for key in keys), place, *args.get("permutation", [-1] * 3)]

    assert_alike(list(map(row, ours)), list(map(row, theirs)))


def test_permutations_are_equally_likely(draw):
    orders = [tuple(step["args"]["permutation"]) for (step,) in draw("random_channel_permutation")]
    assert_odds(orders, dict.fromkeys(itertools.permutations(range(3)), 1 / 6))
    ops = ["invert", "equalize", "autocontrast"]
    orders = [names(steps) for steps in draw({"random_order": {"transforms": ops}})]
    assert_odds(orders, dict.fromkeys(itertools.permutations(ops), 1 / 6))


def test_random_interpolation(draw):
    draws = draw({"random_resized_crop": {"size": 9, "interpolation": "random"}})
    assert_odds([s["args"]["interpolation"] for (s,) in draws], {"bilinear": 0.5, "bicubic": 0.5})


def test_random_perspective(draw):
    """Also, the corners that the coefficients stand for give those coefficients in torchvision."""
    draws = draw("random_perspective")
    assert_odds([len(steps) for steps in draws], {0: 0.5, 1: 0.5})
    ours = [steps[0]["args"]["coefficients"] for steps in draws if steps]
    assert_alike(ours, [d["coefficients"] for d in params_of("random_perspective", {}, 1500)])
    start = np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * (np.array(SIZE) - 1)
    for coefficients in ours[:100]:
        end = np.linalg.solve(np.reshape([*coefficients, 1], (3, 3)), np.c_[start, np.ones(4)].T)
        corners = np.rint(end[:2] / end[2]).T.tolist()
        theirs = _get_perspective_coeffs(start.tolist(), corners)
        assert np.allclose(coefficients, theirs, rtol=2e-7, atol=1e-10)


def test_cutout_is_centred_on_any_pixel(draw):
    boxes = [step["args"] for (step,) in draw("cutout", views=8)]
    for start, length, side in (("i", "h", SIZE[1]), ("j", "w", SIZE[0])):
        spans = [(max(centre - 8, 0), min(centre + 8, side)) for centre in range(side)]
        found = [(box[start], box[start] + box[length]) for box in boxes]
        assert_odds(found, dict.fromkeys(spans, 1 / side))


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("random_grayscale", {}),
        ("random_solarize", {"threshold": 9}),
        ("random_posterize", {"bits": 3}),
        ("random_invert", {}),
        ("random_equalize", {"p": 0.9}),
        ("random_autocontrast", {}),
        ("random_adjust_sharpness", {"sharpness_factor": 2}),
        ("random_erasing", {}),
    ],
    ids=str,
)
def test_chances(draw, name, arguments):
    p = transform_of(name, arguments).p
    assert_odds([len(steps) for steps in draw({name: arguments})], {1: p, 0: 1 - p})


def test_containers(draw):
    both = {"random_apply": {"transforms": ["equalize", {"random_autocontrast": {"p": 0.2}}]}}
    choice = {"random_choice": {"transforms": ["invert", "autocontrast", both], "p": [1, 0, 3]}}
    odds = {("invert",): 0.25, (): 0.375, ("equalize",): 0.3, ("equalize", "autocontrast"): 0.075}
    assert_odds([names(steps) for steps in draw(choice)], odds)
    even = {"random_choice": {"transforms": ["invert", "equalize", "autocontrast"]}}
    odds = dict.fromkeys([("invert",), ("equalize",), ("autocontrast",)], 1 / 3)
    assert_odds([names(steps) for steps in draw(even)], odds)


@pytest.mark.parametrize(
    "arguments",
    [{}, {"mean": 0.1, "sigma": 0.4}, {"sigma": 0.5, "clip": False}, {"sigma": 0.004}],
    ids=str,
)
def test_gaussian_noise(prong, greys, arguments):
    crop = {"center_crop": {"size": 12}}
    ours = prong.stage(prong.job(greys, [crop, {"gaussian_noise": arguments}])).epoch().images
    flat = torch.full(ours.shape, 128, dtype=torch.uint8)
    theirs = transform_of("gaussian_noise", arguments)(flat).numpy()
    assert_alike(ours.reshape(-1, 1), theirs.reshape(-1, 1))
    for axis in range(4):
        neighbours = np.roll(ours, 1, axis)
        assert stats.pearsonr(ours.ravel() * 1.0, neighbours.ravel() * 1.0).pvalue > SIGNIFICANCE


def call_key(fn, args):
    """Exact, but for shears: those pass through an arctangent, whose last bit is libm's."""
    args = {**args, "fill": np.resize(args["fill"] or 0, 3)} if "fill" in args else dict(args)
    if "shear" in args:
        args["shear"] = np.round(args["shear"], 11)
    return (fn, *((key, *np.ravel(args[key]).tolist()) for key in sorted(args)))


def keys_of(steps):
    return tuple(call_key(step["fn"], step["args"]) for step in steps)


class Recorder:
    """Stands in for torchvision's functional module, and returns each call."""

    def __getattr__(self, fn):
        return lambda image, **args: (call_key(fn, args),)


def move_odds(transform, move, bins, chosen_bins):
    """What torchvision itself calls for each magnitude and sign of a move."""
    magnitudes_of, is_signed = transform._AUGMENTATION_SPACE[move]
    magnitudes = magnitudes_of(bins, SIZE[1], SIZE[0])
    values = [0.0] if magnitudes is None else [float(magnitudes[i]) for i in chosen_bins]
    values += [-value for value in values if is_signed]
    odds = Counter()
    with mock.patch("torchvision.transforms.v2._auto_augment.F", Recorder()):
        for value in values:
            calls = transform._apply_image_or_video_transform(
                (), move, value, transform.interpolation, transform._fill
            )
            odds[calls] += 1 / len(values)
    return odds


def mixture(parts):
    odds = Counter()
    for weight, part in parts:
        odds.update({calls: weight * p for calls, p in part.items()})
    return odds


def odds_of_any_move(transform, chosen_bins):
    moves, bins = transform._AUGMENTATION_SPACE, transform.num_magnitude_bins
    return mixture((1 / len(moves), move_odds(transform, m, bins, chosen_bins)) for m in moves)


def one_after_another(first, second):
    return mixture((p, {a + b: q for b, q in second.items()}) for a, p in first.items())


@pytest.mark.parametrize("arguments", [{}, {"num_magnitude_bins": 10}], ids=str)
def test_trivial_augment_wide(draw, arguments):
    transform = v2.TrivialAugmentWide(**arguments)
    ours = [keys_of(steps) for steps in draw({"trivial_augment_wide": arguments}, views=24)]
    assert_odds(ours, odds_of_any_move(transform, range(transform.num_magnitude_bins)))


def test_rand_augment(draw):
    transform = v2.RandAugment()
    one = odds_of_any_move(transform, [transform.magnitude])
    ours = [keys_of(steps) for steps in draw("rand_augment", views=24)]
    assert transform.num_ops == 2
    assert_odds(ours, one_after_another(one, one))


@pytest.mark.parametrize("bins", [2, 11, 31])
def test_rand_augment_at_every_magnitude(prong, greys, bins):
    each = [{"num_ops": 1, "magnitude": m, "num_magnitude_bins": bins} for m in range(bins)]
    views = [{"recipe": [{"rand_augment": arguments}, CENTRE]} for arguments in each]
    samples = prong.explain(prong.job(greys, [{"views": views}]))
    for view, arguments in enumerate(each):
        ours = {keys_of(steps_of(sample, view)[:-1]) for sample in samples}
        assert ours == odds_of_any_move(v2.RandAugment(**arguments), [view]).keys()


@pytest.mark.parametrize("policy", ["imagenet", "cifar10", "svhn"])
def test_auto_augment(draw, policy):
    transform = v2.AutoAugment(AutoAugmentPolicy(policy))

    def sometimes(move, p, magnitude):
        return mixture([(p, move_odds(transform, move, 10, [magnitude])), (1 - p, {(): 1})])

    pairs = [one_after_another(sometimes(*a), sometimes(*b)) for a, b in transform._policies]
    op = "auto_augment" if policy == "imagenet" else {"auto_augment": {"policy": policy}}
    ours = [keys_of(steps) for steps in draw(op, views=24)]
    assert_odds(ours, mixture((1 / len(pairs), pair) for pair in pairs))


def timm_amounts(strength, sign, increasing):
    """timm's rules, for magnitudes that are given as shares of 10."""
    factor = np.maximum(1 + sign * 0.9 * strength, 0.1) if increasing else 0.1 + 1.8 * strength
    bits, threshold = np.floor(4 * strength), np.minimum(np.floor(256 * strength), 256)
    enhancements = ("brightness", "contrast", "saturation", "sharpness")
    return {
        **dict.fromkeys(("autocontrast", "equalize", "invert"), 0 * strength),
        **dict.fromkeys((f"adjust_{name}" for name in enhancements), factor),
        "rotate": sign * 30 * strength,
        "posterize": np.clip(4 - bits if increasing else bits, 0, 8),
        "solarize": 256 - threshold if increasing else threshold,
        "solarize_add": np.minimum(np.floor(110 * strength), 128),
        **dict.fromkeys(("shear 0", "shear 1"), sign * 0.3 * strength),
        "translate 0": sign * 0.45 * strength * SIZE[0],
        "translate 1": sign * 0.45 * strength * SIZE[1],
    }


def timm_move(step):
    args = step["args"]
    if step["fn"] != "affine":
        return step["fn"], next(iter(args.values()), 0)
    kind = "shear" if "center" in args else "translate"
    axis = int(args[kind][1] != 0)
    amount = args[kind][axis]
    return f"{kind} {axis}", math.tan(math.radians(amount)) if kind == "shear" else amount


@pytest.mark.parametrize(
    ("arguments", "magnitudes"),
    [
        ({}, lambda random, count: np.full(count, 10.0)),
        (
            {"magnitude": 9, "magnitude_std": 0.5, "increasing": True},
            lambda random, count: random.normal(9, 0.5, count).clip(0, 10),
        ),
        (
            {"magnitude": 18, "magnitude_std": 101, "magnitude_max": 15, "increasing": True},
            lambda random, count: random.uniform(0, 18, count).clip(0, 15),
        ),
    ],
    ids=["defaults", "deit", "uniform"],
)
def test_timm_rand_augment(draw, arguments, magnitudes):
    draws, random = draw({"timm_rand_augment": arguments}, views=16), np.random.default_rng(0)
    assert_odds([len(steps) for steps in draws], {0: 0.25, 1: 0.5, 2: 0.25})
    steps = list(itertools.chain.from_iterable(draws))
    strength, sign = magnitudes(random, 4000) / 10, random.choice([-1, 1], 4000)
    theirs, ours = timm_amounts(strength, sign, "increasing" in arguments), defaultdict(list)
    for move, amount in map(timm_move, steps):
        ours[move].append([amount])
    assert_odds([timm_move(step)[0] for step in steps], dict.fromkeys(theirs, 1 / 15))
    for move, amounts in theirs.items():
        assert_alike(ours[move], amounts[:, None])
    warps = [(*s["args"]["fill"], s["args"]["interpolation"]) for s in steps if "fill" in s["args"]]
    assert_odds(warps, {(128, 128, 128, "bilinear"): 0.5, (128, 128, 128, "bicubic"): 0.5})


def test_pillow_gaussian_blur(draw):
    radii = [step["args"]["radius"] for (step,) in draw("pillow_gaussian_blur")]
    assert stats.kstest(radii, stats.uniform(0.1, 1.9).cdf).pvalue > SIGNIFICANCE


def test_views_share_the_draws_before_them_and_no_others(prong, greys):
    turn = {"random_rotation": {"degrees": 90}}
    views = [{"count": 2, "recipe": [turn]}, {"recipe": [turn]}]
    samples = prong.explain(prong.job(greys, [turn, {"views": views}, turn, CENTRE]))
    steps = [steps_of(sample, view)[:3] for sample in samples for view in range(3)]
    angles = np.reshape([[step["args"]["angle"] for step in each] for each in steps], (-1, 3, 3))
    assert (angles[:, :, 0] == angles[:, :1, 0]).all()
    series = [angles[:, 0, 0], *angles[:, :, 1:].reshape(IMAGES, -1).T]
    for a, b in itertools.combinations(series, 2):
        assert stats.pearsonr(a, b).pvalue > SIGNIFICANCE

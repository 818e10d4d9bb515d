"""Job files as people save them, --set, and what a mistake in either gets."""

import numpy as np
import pytest
from harness import NORMALIZE, SMALL_RECIPE
from libprong import Engine
from outputs import snapshot

JOB = """\
# A job, with a comment: größe
dataset:
  path: data
seed: 1000
shuffle: false
recipe:
  - random_resized_crop: {size: 24, ratio: [0.75, 1.25]}
  - random_horizontal_flip: {p: 0.5}
output:
  path: out
"""

SPELLINGS = {
    "crlf": JOB.replace("\n", "\r\n").encode(),
    "byte order mark": JOB.encode("utf-8-sig"),
    "utf-16": JOB.encode("utf-16"),
    "no last newline": JOB.rstrip().encode(),
    "trailing spaces": JOB.replace("\n", "  \n\n").encode(),
    "document markers": f"%YAML 1.1\n---\n{JOB}...\n".encode(),
    "list not indented": JOB.replace("  - ", "- ").encode(),
    "block arguments": JOB.replace(" {p: 0.5}", "\n      p: .5").encode(),
    "bare op": JOB.replace(": {p: 0.5}", "").encode(),
    "class names": JOB.replace("random_resized_crop", "RandomResizedCrop").encode(),
    "python values": JOB.replace("false", "False").replace("1000", "1_000").encode(),
    "quoted numbers": JOB.replace("24", '"24"').encode(),
    "fractions": JOB.replace("0.75, 1.25", "3/4, 5/4").encode(),
    "alias": JOB.replace("size: 24", "size: [&side 24, *side]").encode(),
}


@pytest.fixture
def job(prong, small):
    (prong.folder / "data").symlink_to(small)
    (prong.folder / "job.yaml").write_text(JOB, encoding="utf-8")
    return prong.folder / "job.yaml"


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_spellings(prong, job, spelling):
    expected = prong.explain(job)
    assert [sample["id"] for sample in expected] == list(range(45))
    job.write_bytes(SPELLINGS[spelling])
    assert prong.explain(job) == expected


@pytest.mark.parametrize(
    ("assignment", "old", "new"),
    [
        ("seed=5", "1000", "5"),
        ("shuffle=true", "false", "true"),
        ("recipe.random_resized_crop.size=[9, 7]", "24", "[9, 7]"),
        ("recipe.1.random_horizontal_flip.p=1", "0.5", "1"),
        ("recipe.1=random_vertical_flip", "horizontal", "vertical"),
    ],
)
def test_set_is_like_an_edit(prong, job, assignment, old, new):
    before, assigned = prong.explain(job), prong.explain(job, "--set", assignment)
    job.write_text(JOB.replace(old, new), encoding="utf-8")
    assert assigned == prong.explain(job) != before


def test_relative_paths_start_at_the_current_folder(prong, job):
    (prong.folder / "jobs").mkdir()
    prong.succeed("run", job.rename(prong.folder / "jobs/job.yaml"))
    assert (prong.folder / "out/report.json").exists()


def test_home_folder(prong, job):
    samples = prong.explain(job, "--set", "dataset.path=~/data", env={"HOME": str(prong.folder)})
    assert samples[0]["path"] == f"{prong.folder}/data/class0/0000.jpg"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("seed", "sede", r"job.yaml:4: .*unknown key 'sede'; did you mean 'seed'"),
        ("path: out", "pth: out", r":10: .*unknown key 'pth'; did you mean 'path'"),
        ("size:", "sise:", r":7: .*unknown key 'sise'; did you mean 'size'"),
        ("resized", "resize", r":7: .*unknown op .*did you mean 'random_resized_crop'"),
        ("random_horizontal_flip", "frobnicate", r"unknown op .*use one of: .*center_crop"),
        ("random_horizontal_flip", "MixUp", r":8: .*apply prong\.torch\.MixUp to each batch"),
        ("random_horizontal_flip", "cutmix", r":8: .*apply prong\.torch\.CutMix to each batch"),
        ("[0.75, 1.25]", "(0.75, 1.25)", r":7: .*ratio: YAML has no tuples.*square brackets"),
        ("24,", "(24,),", r":7: .*size: YAML has no tuples"),
        (" {size: 24, ratio: [0.75, 1.25]}", "\n      size: (24, 24)", r":8: .*size: .*no tuples"),
        ("random_horizontal_flip: {p: 0.5}", "pad: {padding: (4, 4, 4, 4)}", "padding: .*tuples"),
        ("random_horizontal_flip: {p: 0.5}", "cutout:\n      value: (1, 2, 3)", "value: .*tuples"),
        ("path: out", "path: (old\n  pth: x", r":11: .*unknown key 'pth'"),
        ("path: out", "path: out\n  window: none", r":11: .*for no window, remove the key"),
        ("1000", "-1", r":4: seed.*whole number from 0 .*not '-1'"),
        ("1000", "1,000", r":4: seed.*whole number .*not '1,000'"),
        ("1000", "99999999999999999999", r":4: seed.*whole number"),
        ("false", "maybe", r":5: shuffle.*true or false, not 'maybe'"),
        ("24", "0", r":7: .*size.*whole number from 1 .*not '0'"),
        ("24", "22.4", r":7: .*size.*whole number .*not '22.4'"),
        ("24", "[1, 2, 3]", r":7: .*size.*1 or 2 numbers"),
        ("size: 24, ", "", r":7: .*'size' is missing"),
        ("0.5", "50%", r":8: .*number from 0 to 1, not '50%'"),
        ("0.5", "nan", r":8: .*number from 0 to 1, not 'nan'"),
        ("0.5", "0,5", r":8: .*unknown key '5'"),
        ("0.75, 1.25", "1.25, 0.75", r":7: .*ratio .*swap"),
        ("shuffle: false", "seed: 1", r":5: .*given twice"),
        ("  path: data", "\tpath: data", r":3: .*not valid YAML.*not tabs"),
        ("path: data", "path:\N{NO-BREAK SPACE}data", r":2: dataset.*no-break space"),
        ("output:\n  path: out\n", "", r"'output.path' is missing"),
        ("output:", "---\noutput:", r":9: a second document"),
        pytest.param(JOB, f"```yaml\n{JOB}```\n", r":1: .*not valid YAML", id="fenced"),
        pytest.param(JOB, "", r"'dataset.path' is missing", id="empty"),
    ],
)
def test_mistakes_are_located(prong, job, old, new, message):
    job.write_text(JOB.replace(old, new), encoding="utf-8")
    prong.fail("explain", job, match=message)


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("epochs", "write it as --set dotted.key=value"),
        ("epoch=3", "--set epoch=3.*did you mean 'epochs'"),
        ("epochs=0", "whole number from 1"),
        ("batch_size=0", "whole number from 1"),
        ("threads=many", "must be auto or a whole number"),
        ("output.dtype=flaot16", "did you mean 'float16'"),
        ("output.layout=hwc", "cannot be 'hwc'"),
        ("dataset.on_error=skip", "use one of: replace, fail"),
        ("dataset.path=", "has no value"),
        ("recipe.0.scale=(0.2, 1.0)", "scale: YAML has no tuples"),
        ("recipe.resize.size=3", "no item 'resize'"),
        ("recipe.random_resized_crop.interpolation=bicubik", "did you mean 'bicubic'"),
    ],
)
def test_bad_assignments(prong, job, assignment, message):
    prong.fail("explain", job, "--set", assignment, match=message)


@pytest.mark.parametrize(
    ("recipe", "message"),
    [
        ([{"views": [{"recipe": [{"resize": {"size": 32}}]}]}], "no fixed output size"),
        ([*SMALL_RECIPE, NORMALIZE, NORMALIZE], "normalises twice"),
        ([NORMALIZE, *SMALL_RECIPE], "cannot follow normalize"),
        ([*SMALL_RECIPE, {"normalize": {"mean": 0, "std": 0}}], "std.*must be a number"),
        ([*SMALL_RECIPE, {"random_crop": {"size": 25}}], "does not fit.*pad_if_needed"),
        ([{"resize": {"size": 9, "max_size": 9}}], "max_size must be greater"),
    ],
)
def test_impossible_recipes(prong, small, recipe, message):
    prong.fail("explain", prong.job(small, recipe), match=message)


TO_FLOATS = {"ToDtype": {"dtype": "torch.float32", "scale": True}}


def test_conversions_change_no_output(prong, small):
    """The ops after one keep their random streams, also where views share them."""
    crop, flip = SMALL_RECIPE
    views = {"views": [{"count": 2, "recipe": [flip]}]}
    plain = [crop, flip, views, "random_erasing", NORMALIZE]
    converted = [crop, "ToImage", flip, views, TO_FLOATS, "random_erasing", NORMALIZE]
    output = prong.stage(prong.job(small, plain, dtype="uint8"))
    fresh = prong.stage(prong.job(small, [*converted, "to_pure_tensor"], dtype="uint8"))
    assert fresh.digests() == output.digests()
    assert fresh.manifest["job"]["recipe"] == output.manifest["job"]["recipe"]
    before = snapshot(output.path / "epoch-00000")
    prong.stage(prong.job(small, converted, out=output.path, dtype="uint8"))
    assert snapshot(output.path / "epoch-00000") == before


def test_to_tensor_gives_floats_from_0_to_1(prong, libprong, small):
    with Engine(libprong, prong.job(small)) as engine:
        pixels = engine.epoch().view()
    with Engine(libprong, prong.job(small, [*SMALL_RECIPE, "ToTensor"])) as engine:
        assert np.allclose(engine.epoch().view().view(np.float32), pixels / 255)


def test_resize_after_to_image_runs_with_a_warning(prong, libprong, small):
    with Engine(libprong, prong.job(small, ["ToImage", *SMALL_RECIPE])) as engine:
        (warning,) = engine.warnings
        assert "random_resized_crop makes of a Pillow image" in warning


def test_size_schedule_finds_its_op_after_a_conversion(prong, libprong, small):
    recipe = ["ToImage", {"center_crop": {"size": 30}}, {"center_crop": {"size": 20}}]
    with Engine(libprong, prong.job(small, recipe, epochs=2, size_schedule={"1": 8})) as engine:
        assert [engine.describe(epoch).sample_bytes for epoch in (0, 1)] == [3 * 400, 3 * 64]


def test_mean_in_pixel_values_runs_with_one_warning(prong, libprong, small):
    normalize = {"normalize": {"mean": [123.675, 116.28, 103.53], "std": 51}}
    job = prong.job(small, [*SMALL_RECIPE, normalize])
    advice = "divide both by 255: {mean: [0.485, 0.456, 0.406], std: 0.2}"
    assert prong.succeed("run", job, ranks=2).stderr.count(advice) == 1
    with Engine(libprong, job) as engine:
        (warning,) = engine.warnings
        assert f"{job.path}:1: recipe.normalize: " in warning
        assert advice in warning
    for mean, std, warnings in (0, 255, 1), (1, 2, 0):
        settings = f"recipe.normalize={{mean: {mean}, std: {std}}}"
        with Engine(libprong, job, settings) as engine:
            assert len(engine.warnings) == warnings


def test_file_that_is_not_utf8(prong, job):
    job.write_bytes(JOB.encode("cp1252"))
    prong.fail("explain", job, match=r"byte \d+: .*UTF-8")

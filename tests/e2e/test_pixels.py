"""Every byte is torchvision's, whatever the file."""

import images
import pytest
from harness import ROOT, Job
from outputs import Output
from pillow_oracle import pixels_of
from replay import assert_job_replays, assert_replays

# Wide enough for every image but the strips, so that the decoder's own pixels are seen.
WHOLE_IMAGE = [{"center_crop": {"size": 168}}]
RECIPES = {
    "whole": WHOLE_IMAGE,
    "unscaled crops": [{"random_crop": {"size": [19, 27], "pad_if_needed": True}}],
    "training": [{"random_resized_crop": {"size": 56}}, "random_horizontal_flip"],
    "small crops": [
        {"random_resized_crop": {"size": 33, "scale": [0.001, 0.1], "interpolation": "bicubic"}}
    ],
    "evaluation": [{"resize": {"size": 40}}, {"center_crop": {"size": 35}}],
    "one pixel": [{"resize": {"size": [1, 1]}}],
    **{
        f"squashed {name}": [{"resize": {"size": [13, 7], "interpolation": name}}]
        for name in ("nearest", "bilinear", "bicubic")
    },
}


@pytest.mark.parametrize("recipe", RECIPES)
def test_generated_images(prong, zoo, recipe):
    output = assert_job_replays(prong, prong.job(zoo, RECIPES[recipe], on_error="fail"))
    assert output.report["samples"] == len(list(zoo.glob("*/*")))


@pytest.mark.parametrize("name", ["imagenet-train", "imagenet-eval"])
@pytest.mark.parametrize("dataset", ["small", "photos"])
def test_shipped_jobs(prong, request, name, dataset):
    job = Job(ROOT / f"jobs/{name}.yaml", Output(prong.folder / "out"))
    path = request.getfixturevalue(dataset)
    settings = ["--set", f"dataset.path={path}", "--set", "output.path=out"]
    staged = prong.stage(job, *settings, ranks=2).epoch()
    assert staged.images.shape == (len(list(path.glob("*/*"))), 3, 224, 224)
    assert staged.valid.all()
    assert_replays(staged, prong.explain(job, *settings))


@pytest.mark.filterwarnings("ignore:Palette images with Transparency")
def test_conformance_files(prong, formats, tmp_path):
    paths = [path for path in sorted(formats.glob("*/*")) if path.suffix in (".jpg", ".png")]
    files = {f"a/{path.name}": path.read_bytes() for path in paths}
    dataset = images.write_files(tmp_path / "data", files)
    output = assert_job_replays(prong, prong.job(dataset, WHOLE_IMAGE))
    refused = {entry["path"] for entry in output.report["bad_files"]}
    assert refused == {str(path) for path in dataset.glob("*/*") if pixels_of(path) is None}
    assert refused == {str(dataset / "a/monkey12.jpg")}

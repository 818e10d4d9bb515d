"""Aspect-ratio buckets: the size of each sample, its pixels, and one shape for all ranks."""

import images
import numpy as np
import prong
import pytest
from PIL import Image
from replay import replay

SIZES = [[16, 32], [24, 24], [32, 16]]
BUCKETS = {"sizes": SIZES, "run": 4}
# Whole runs of each shape, as (width, height).
SHAPES = [(90, 40), (75, 45)] * 4 + [(50, 54)] * 4 + [(30, 70), (12, 20)] * 6
FLIP = {"random_horizontal_flip": {"p": 0.5}}


@pytest.fixture(scope="module")
def shaped(tmp_path_factory):
    files = {
        f"c{i % 2}/{i:02}.jpg": images.encode(images.picture(size, i))
        for i, size in enumerate(SHAPES)
    }
    return images.write_files(tmp_path_factory.mktemp("shaped"), files)


def nearest(path):
    width, height = Image.open(path).size
    return min(SIZES, key=lambda size: abs(np.log(size[1] * height / (size[0] * width))))


@pytest.mark.parametrize(
    ("recipe", "steps"),
    [
        ([], ["resize", "center_crop"]),
        ([{"random_resized_crop": {"size": 24}}], ["resized_crop"]),
        ([{"resize": {"size": 28}}, {"random_crop": {"size": 24}}], ["resize", "crop"]),
        ([{"Resize": {"size": 9, "max_size": 99}}, {"CenterCrop": {"size": 9}}], None),
        ([{"resize": {"size": [9, 9]}}, FLIP], None),
        (
            [{"resize": {"size": [20, 20]}}, {"center_crop": {"size": 18}}],
            ["resize", "center_crop"],
        ),
        ([{"resize": {"size": 9}}, {"pad": {"padding": 1}}, {"random_crop": {"size": 9}}], None),
        ([{"resize": {"size": 15}}, FLIP], None),
    ],
)
def test_each_image_has_its_nearest_size_and_torchvisions_pixels(runtime, shaped, recipe, steps):
    job = runtime.job(shaped, recipe, buckets=BUCKETS, accelerator="none")
    samples = runtime.explain(job)
    assert sorted(sample["id"] for sample in samples) == list(range(len(SHAPES)))
    rows = [(b, row) for b in prong.Loader.from_job(job, 4) for row in range(len(b))]
    is_padded = recipe[:1] == [{"resize": {"size": 15}}]
    for (batch, row), sample in zip(rows, samples, strict=True):
        expected = replay(sample).numpy()
        height, width = expected.shape[1:]
        assert list(batch.images.shape[2:]) == nearest(sample["path"])
        assert is_padded or [height, width] == nearest(sample["path"])
        assert batch.sizes[row].tolist() == [height, width]
        assert (batch.images[row, :, :height, :width] == expected).all()
        assert batch.images[row].sum() == expected.sum()
        assert steps is None or [step["fn"] for step in sample["steps"]] == steps
        resized = [step["args"]["size"] for step in sample["steps"] if step["fn"] == "resize"]
        assert is_padded or all(h >= height and w >= width for h, w in resized)


def test_a_crop_before_a_resize_takes_the_buckets_shape(runtime, shaped):
    recipe = [{"center_crop": {"size": 12}}, {"resize": {"size": [9, 9]}}]
    crops = {(16, 32): [6, 12], (24, 24): [12, 12], (32, 16): [12, 6]}
    for sample in runtime.explain(runtime.job(shaped, recipe, buckets=BUCKETS)):
        crop, resize = (step["args"] for step in sample["steps"])
        assert crop["output_size"] == crops[tuple(resize["size"])]


def test_sampled_buckets_of_a_selection_are_the_same_on_every_host(runtime, shaped, tmp_path):
    rows = [f"{path},{i % 2},{i % 5}\n" for i, path in enumerate(sorted(shaped.glob("*/*")))]
    paths = [tmp_path / "a.csv", tmp_path / "b.csv"]
    for path, own in zip(paths, (rows[:9] * 2, rows[9:]), strict=True):
        path.write_text("path,label,weight\n" + "".join(own))
    dataset = {"path": paths, "fields": ["weight"], "split": {"held_out": 0.2}}
    keys = {"buckets": BUCKETS, "sampler": {"weights": "weight", "samples": 40}, "batch_size": 4}
    job = runtime.job(dataset, [FLIP], accelerator="none", **keys)
    csd = {"partition": "drive", "strategy": "csd_only"}
    output = runtime.stage(runtime.job(dataset, [FLIP], cache="cache", csd=csd, **keys), ranks=2)
    for staged, direct in zip(prong.Loader(output, 4), prong.Loader.from_job(job, 4), strict=True):
        assert np.array_equal(staged.images, direct.images)
        assert staged.fields["weight"].tolist() == direct.fields["weight"].tolist()
        assert min(staged.fields["weight"].tolist()) > 0


def test_ranks_see_one_shape_from_files_and_from_a_pack(runtime, shaped, tmp_path):
    turned = Image.Exif()
    turned[0x0112] = 6
    files = {f"c/{path.name}": path.read_bytes() for path in sorted(shaped.glob("*/*"))[3:]}
    files |= {"c/bad.jpg": files["c/07.jpg"][:-200]}
    files |= {"c/turned.jpg": images.encode(images.picture((90, 40)), exif=turned)}
    source = images.write_files(tmp_path / "source", files)
    keys = {"buckets": BUCKETS, "exif_orientation": True, "bad_budget": 0.5, "batch_size": 3}
    outputs = [
        runtime.stage(runtime.job(dataset, [FLIP], segment_samples=6, **keys), ranks=ranks)
        for dataset, ranks in [
            (source, 2),
            (runtime.pack(source, "--set=dataset.bad_budget=1"), None),
        ]
    ]
    assert outputs[0].digests() == outputs[1].digests()
    ranks = [prong.Loader(outputs[0], 2, rank=rank, world_size=2) for rank in range(2)]
    shapes = [[batch.images.shape for batch in step] for step in zip(*ranks, strict=True)]
    assert all(first == second for first, second in shapes)
    assert len({first for first, _ in shapes}) == len(SIZES)
    with pytest.raises((prong.ProngError, ValueError), match=r"buckets\.run"):
        next(iter(prong.Loader(outputs[0], 3)))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"buckets": {"sizes": [224, 224]}}, "buckets.sizes: must be a list of 2 numbers"),
        ({"buckets": {"sizes": [[8, 8], [8, 8]]}}, r"\[8, 8\] is given twice"),
        ({"buckets": BUCKETS, "repeats": 3}, "multiple of repeats"),
        ({"buckets": BUCKETS, "size_schedule": {"0": 8}}, "as size_schedule does"),
        (
            {
                "buckets": BUCKETS,
                "recipe": [
                    {"random_apply": {"p": 1, "transforms": [{"resize": {"size": [20, 20]}}]}},
                    {"random_crop": {"size": 8}},
                ],
            },
            r"for the bucket \[32, 16\]: .*does not fit",
        ),
    ],
)
def test_mistakes_are_named(shaped, keys, message):
    with pytest.raises(prong.ProngError, match=message):
        prong.Loader.from_job({"dataset": {"path": shaped}, "recipe": [], **keys}, 4)

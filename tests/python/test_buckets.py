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
                "recipe": [{"resize": {"size": [20, 20]}}, {"random_crop": {"size": 8}}],
            },
            r"for the bucket \[32, 16\]: .*does not fit",
        ),
    ],
)
def test_mistakes_are_named(shaped, keys, message):
    with pytest.raises(prong.ProngError, match=message):
        prong.Loader.from_job({"dataset": {"path": shaped}, "recipe": [], **keys}, 4)

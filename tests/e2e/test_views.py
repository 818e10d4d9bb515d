"""Segments of several views and of deferred erasing, and repeated augmentation."""

import json
from pathlib import Path

import h5py
import images
import numpy as np
import pytest
from harness import NORMALIZE, SMALL_RECIPE
from outputs import flip_bit
from replay import assert_job_replays

CUTOUT = {"cutout": {"size": 5, "value": [1.5, -2, 0.25]}}
NOISE = {"random_erasing": {"value": "random"}}
GREY_NORMALIZE = {"normalize": {"mean": 0.5, "std": 0.25}}
VIEWS = [
    {
        "views": [
            # Too large to be gathered, so it is written image by image.
            {"recipe": [{"random_resized_crop": {"size": [210, 211]}}, NORMALIZE, CUTOUT, NOISE]},
            {"recipe": [{"random_crop": {"size": [7, 5]}}]},
            {"recipe": [*SMALL_RECIPE, "grayscale", GREY_NORMALIZE, NOISE]},
        ]
    }
]


def views_job(prong, dataset, **keys):
    return prong.job(dataset, VIEWS, dtype="uint8", segment_samples=16, **keys)


def test_datasets_and_their_descriptions(prong, small):
    output = assert_job_replays(prong, views_job(prong, small))
    described = [output.manifest["images"], *output.manifest["images"]["further_views"]]
    assert [view["shape"] for view in described] == [[3, 210, 211], [3, 7, 5], [1, 24, 24]]
    assert [[step["args"] for step in view["deferred"][1:]] for view in described] == [
        [{"v": [[[1.5]], [[-2]], [[0.25]]]}, {"v": "random"}],
        [],
        [{"v": "random"}],
    ]
    with h5py.File(output.segments()[-1]) as file:
        for name, view in zip(["images", "images_1", "images_2"], described, strict=True):
            attributes = {key: value.decode() for key, value in file[name].attrs.items()}
            assert json.loads(attributes.pop("deferred")) == view["deferred"]
            assert attributes == {"dtype": "uint8", "layout": "nchw"}
            assert (file[name].shape, file[name].chunks) == ((13, *view["shape"]), None)
        erasures = {name: (d.shape, d.dtype) for name, d in file.items() if "erasures" in name}
        assert erasures == {"erasures": ((13, 2, 5), "<u4"), "erasures_2": ((13, 1, 5), "<u4")}


@pytest.mark.parametrize(
    ("recipe", "dtype", "version"),
    [
        (["grayscale", GREY_NORMALIZE], "uint8", 1),
        ([NORMALIZE, NOISE], "float16", 1),
        ([NORMALIZE, NOISE], "uint8", 2),
        ([{"views": [{"count": 2, "recipe": []}]}], "float32", 2),
    ],
)
def test_format_is_the_oldest_that_holds_the_samples(prong, small, recipe, dtype, version):
    output = prong.stage(prong.job(small, [*SMALL_RECIPE, *recipe], dtype=dtype))
    with h5py.File(output.segments()[0]) as file:
        assert file.attrs["format_version"] == output.manifest["format_version"] == version
    prong.succeed("verify", output)


def test_ranks_threads_and_a_second_run_change_no_byte(prong, small):
    expected = prong.stage(views_job(prong, small, threads=1)).digests()
    job = views_job(prong, small, threads=3)
    assert prong.stage(job, ranks=3).digests() == expected
    job.output.segments()[1].unlink()
    assert prong.stage(job).digests() == expected


def test_verify_covers_every_view_and_draw(prong, small):
    output = prong.stage(views_job(prong, small, epochs=3))
    prong.succeed("verify", output)
    flipped, lost = ["images", "images_1", "images_2", "erasures", "erasures_2"], ["images_2"]
    paths = iter(output.segments())
    for name, path in zip(flipped, paths, strict=False):
        with h5py.File(path) as file:
            last_byte = file[name].id.get_offset() + file[name].nbytes - 1
        flip_bit(path, last_byte)
    for name, path in zip([*lost, "erasures", "images"], paths, strict=False):
        with h5py.File(path, "r+") as file:
            del file[name]
    prong.fail("verify", output, match="damaged segments in .*: 8 of 9")


@pytest.mark.parametrize("views", [1, 2, 32])
def test_hdf5_writes_its_own_structures_only_where_room_was_taken(prong, small, views):
    """Those are written in a collective close, where a full disk would leave ranks waiting."""
    longest = [-123456.78901234567, -1.2345678901234567e-5, -234567.89012345678]
    normalize = {"normalize": {"mean": longest, "std": [-value for value in longest]}}
    view = [{"center_crop": {"size": 40}}, normalize, *[{"cutout": {"value": longest}}] * 4]
    recipe = [{"views": [{"count": views, "recipe": view}]}]
    (path,) = prong.stage(prong.job(small, recipe, dtype="uint8", stripe_mib=1)).segments()
    rest = np.fromfile(path, np.uint8)
    with h5py.File(path) as file:
        assert len(json.loads(file["images"].attrs["deferred"])) == 5
        for dataset in file.values():
            rest[dataset.id.get_offset() :][: dataset.nbytes] = 0
    assert np.flatnonzero(rest)[-1] < 16384 + (views - 1) * 4096


def test_repeats_are_neighbours_with_draws_of_their_own(prong, small):
    """As with a RASampler, an epoch keeps its length, and so sees only a share of the images."""
    plain = prong.stage(prong.job(small, epochs=2))
    repeated = assert_job_replays(prong, prong.job(small, repeats=4, epochs=2))
    for epoch in range(2):
        staged = repeated.epoch(epoch)
        assert staged.ids.tolist() == np.repeat(plain.epoch(epoch).ids, 4)[:45].tolist()
        assert len({image.tobytes() for image in staged.images}) == 45


def test_repeats_need_a_shuffle(prong, small):
    prong.fail("run", prong.job(small, repeats=2, shuffle=False), match="repeats: needs shuffle")


def test_all_repeats_of_a_bad_image_get_one_replacement(prong, tmp_path):
    folder = images.write_files(tmp_path / "data", images.plain_files(12))
    order = prong.explain(prong.job(folder))
    Path(order[0]["path"]).write_bytes(b"no image")
    staged = prong.stage(prong.job({"path": folder, "bad_budget": 1}, repeats=3)).epoch()
    assert staged.ids.tolist() == [order[place]["id"] for place in (1, 1, 2, 3) for _ in range(3)]
    assert staged.valid.tolist() == [0] * 3 + [1] * 9

"""What a sampler and buckets mean for lengths, steps and checkpoints."""

import shutil

import captioned
import images
import prong
import pytest
from outputs import Output, flip_bit
from prong.steps import GlobalSteps, Place
from prong.world import World
from streams import SAMPLES, in_lockstep, joined, loaders, stream

SIZES, RUN = [[16, 32], [32, 16]], 12


@pytest.fixture(scope="module")
def bucketed(session_runtime, tmp_path_factory):
    wide, tall = images.plain_files(25, (60, 30)), images.plain_files(20, (30, 60))
    files = wide | {name.replace(".", "-tall."): data for name, data in tall.items()}
    folder = images.write_files(tmp_path_factory.mktemp("shapes"), files)
    # Its samples are smaller than their buckets.
    recipe = [{"random_resize": {"min_size": 8, "max_size": 14}}]
    keys = {"buckets": {"sizes": SIZES, "run": RUN}, "segment_samples": 8}
    return session_runtime.stage(session_runtime.job(folder, recipe, **keys))


def test_an_epoch_need_not_be_as_long_as_the_dataset(stage, staged):
    sampled = stage(sampler={"weights": "balanced", "samples": 70})
    loader = prong.Loader(sampled, 8)
    assert (loader.samples, len(loader)) == (70, 9)
    assert len(loader.dataset) == len(loader.paths) == len(loader.dataset.targets) == SAMPLES
    assert joined(list(loader)) == stream(sampled, epochs=1)
    assert sampled.manifest["format_version"] == 3

    plain = prong.Loader(staged, 8)
    assert "sampler" not in plain.state_dict()
    with pytest.raises(prong.ProngError, match=r"its sampler is \w{16}, and that of .* is absent"):
        plain.load_state_dict(loader.state_dict())
    with pytest.raises(prong.ProngError, match="its sampler is absent"):
        loader.load_state_dict(plain.state_dict())


def assert_one_shape_in_each_step(ranks):
    steps = list(zip(*ranks, strict=True))
    shapes = [{batch.images.shape[2:] for batch in step} for step in steps]
    assert all(len(shape) == 1 for shape in shapes)
    assert set.union(*shapes) == set(map(tuple, SIZES))
    return [batch for step in steps for batch in step]


def test_all_ranks_of_a_step_see_the_buckets_shape(bucketed):
    batches = assert_one_shape_in_each_step(loaders(bucketed, 2, 3, verify=True))
    assert sorted(joined(batches)) == list(range(45))
    assert any((batch.sizes.max(0) < batch.images.shape[2:]).all() for batch in batches)


@pytest.mark.parametrize("last", ["pad", "short"])
def test_a_resume_at_another_batch_size_loses_nothing_and_keeps_to_the_runs(bucketed, last):
    first = prong.Loader(bucketed, 2)
    before = [next(iter(first))]
    ranks = loaders(bucketed, 3, 2, last=last)
    for rank in ranks:
        rank.load_state_dict(first.state_dict())
    assert joined(before + assert_one_shape_in_each_step(ranks)) == stream(bucketed, epochs=1)


@pytest.mark.parametrize("drop_last", [False, True])
def test_no_step_crosses_a_run(drop_last):
    steps = GlobalSteps(45, 3, World(0, 2), drop_last, bucket_run=RUN)
    for row in range(46):
        step = steps.starting_at(Place(0, row))
        assert step.rows[0] // RUN == step.rows[-1] // RUN
        assert len(step.rows) == 6 if drop_last else step.rows.start == row % 45


def test_a_step_that_does_not_divide_the_run_is_refused(bucketed):
    with pytest.raises(ValueError, match=r"buckets\.run is 12.*multiple of 8"):
        next(in_lockstep(loaders(bucketed, 4, 2)))


def test_a_damaged_size_of_a_bucket_is_not_allocated(bucketed, tmp_path):
    output = Output(shutil.copytree(bucketed, tmp_path / "copy"))
    flip_bit(path := output.segments()[0], captioned.offset_of(path, "padded_sizes") + 1)
    with pytest.raises(prong.DamagedOutputError, match="sizes does not fit"):
        list(prong.Loader(output, 4))


def test_a_csds_strategy_does_not_limit_the_batch_size_in_process(runtime, dataset):
    keys = {"buckets": {"sizes": SIZES}, "csd": {"partition": "drive", "strategy": "wrr"}}
    loader = prong.Loader.from_job(runtime.job(dataset, **keys).path, 2)
    assert sorted(joined(list(loader))) == list(range(SAMPLES))

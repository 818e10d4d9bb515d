"""Several views, deferred erasing, and repeats."""

import shutil

import h5py
import numpy as np
import prong.torch
import pytest
import torch
from harness import NORMALIZE, SMALL_RECIPE
from outputs import Output, flip_bit
from prong.torch import CutMix, MixUp, erasing
from streams import SAMPLES

NO_GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="PyTorch finds no GPU")
NOISE = {"random_erasing": {"p": 0.7, "value": "random"}}
ERASING = [
    {"random_choice": {"transforms": [NOISE, {"cutout": {"size": 7, "value": 2}}]}},
    {"random_apply": {"transforms": [{"cutout": {"size": [9, 14], "value": [1.5, -2, 0.1]}}]}},
]
GREY = ["grayscale", {"normalize": {"mean": 0.4, "std": 0.3}}]
VIEWS = [
    {
        "views": [
            {"recipe": [{"random_resized_crop": {"size": [21, 30]}}, NORMALIZE, *ERASING]},
            {"recipe": [{"random_crop": {"size": [7, 5]}}, NORMALIZE]},
            {"recipe": [*SMALL_RECIPE, *GREY, NOISE], "count": 2},
        ]
    }
]
# The runtime has its own logarithm and cosine.
NOISE_ROUNDING = 4e-6


def read_numpy(output, **options):
    return list(prong.Loader(output, 10, verify=True, **options))


def read_torch(output, device="cpu", **options):
    return list(prong.torch.Loader(output, 10, device=device, verify=True, **options))


def read_gpu(output, **options):
    return read_torch(output, "cuda", **options)


def read_as_a_gpu_does(output):
    """The CPU runs the operations that any other device is given."""

    def erase(planes, draws, value):
        erasing.erase(torch.from_numpy(planes), draws, value, torch.from_numpy)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(prong.erasing, "erase", erase)
        return read_torch(output)


def gathered(batches, field):
    """For each view, all rows: the padding too."""
    each_view = zip(*(getattr(batch, field) for batch in batches), strict=True)
    return [torch.cat([torch.as_tensor(a).cpu() for a in arrays]).numpy() for arrays in each_view]


def rows_of(batches):
    return np.concatenate([batch.positions.tolist() for batch in batches])


GPU = pytest.param(read_gpu, marks=NO_GPU)


@pytest.mark.parametrize("layout", ["nchw", "nhwc"])
@pytest.mark.parametrize("read", [read_numpy, read_torch, read_as_a_gpu_does, GPU])
def test_deferred_steps_give_the_floats_that_the_runtime_stages(stage, read, layout):
    batches = read(stage(VIEWS, layout=layout, epochs=1))
    staged = stage(VIEWS, layout=layout, epochs=1, dtype="float32").epoch().views
    assert len(rows_of(batches)) > SAMPLES and batches[0].erasures == ()
    for found, expected in zip(gathered(batches, "views"), staged, strict=True):
        assert found.dtype == np.float32
        np.testing.assert_allclose(found, expected[rows_of(batches)], rtol=0, atol=NOISE_ROUNDING)


def test_erasing_asks_the_device_for_nothing(stage):
    """A meta tensor has no values, so whatever would wait for a GPU's fails."""
    batch = next(iter(prong.torch.Loader(stage(VIEWS, layout="nchw", epochs=1), 9, device="meta")))
    assert [view.shape[1] for view in batch.views if view.is_meta] == [3, 3, 1, 1]


@pytest.mark.parametrize("read", [read_numpy, read_torch, GPU])
def test_raw_batches_carry_the_draws(stage, staged, read):
    output = stage(VIEWS, layout="nchw", epochs=1)
    batches, stored = read(output, raw=True), output.epoch()
    assert [draws.shape[1] for draws in batches[0].erasures] == [3, 0, 1, 1]
    for field in ("views", "erasures"):
        for found, expected in zip(gathered(batches, field), getattr(stored, field), strict=True):
            assert np.array_equal(found, expected[rows_of(batches)])
    assert read(staged, raw=True)[0].erasures == ()


def test_view_that_is_not_normalised_stays_uint8(stage):
    recipe = [*SMALL_RECIPE, {"views": [{"recipe": []}, {"recipe": [NORMALIZE, "cutout"]}]}]
    batch = read_numpy(stage(recipe, epochs=1))[0]
    assert [view.dtype for view in batch.views] == [np.uint8, np.float32]


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_convolved_output(stage, tmp_path, dtype):
    np.save(tmp_path / "w.npy", np.random.default_rng(0).normal(size=(5, 3, 3, 3)).astype("f4"))
    recipe = [*SMALL_RECIPE, {"convolve": {"weights": tmp_path / "w.npy", "stride": 2}}]
    floats = stage(recipe, epochs=1, dtype="float32", layout="nhwc").epoch().images[:10]
    output = stage(recipe, epochs=1, dtype=dtype, layout="nhwc")
    expected = torch.from_numpy(floats).to(getattr(torch, dtype))
    assert expected.shape == (10, 11, 11, 5)
    assert torch.equal(read_torch(output)[0].images, expected)
    assert np.array_equal(read_numpy(output)[0].images, expected.float())


@pytest.fixture
def copy(stage, tmp_path):
    return Output(shutil.copytree(stage(VIEWS, layout="nchw", epochs=1), tmp_path / "copy"))


@pytest.mark.parametrize("name", ["images", "images_3", "erasures", "erasures_3"])
def test_verify_covers_every_view_and_draw(copy, name):
    with h5py.File(copy.segments()[1]) as file:
        last_byte = file[name].id.get_offset() + file[name].nbytes - 1
    flip_bit(copy.segments()[1], last_byte)
    with pytest.raises(prong.DamagedOutputError, match="row 7 does not match its checksum"):
        read_numpy(copy)


@pytest.mark.parametrize("name", ["images_3", "erasures_2"])
def test_lost_dataset_is_noticed_without_verify(copy, name):
    with h5py.File(copy.segments()[0], "r+") as file:
        del file[name]
    with pytest.raises(prong.DamagedOutputError, match=name):
        next(iter(prong.Loader(copy, 4)))


@pytest.mark.parametrize("box", [[20, 0, 2, 1], [0, 2**32 - 1, 1, 2]])
def test_box_outside_its_image(copy, box):
    with h5py.File(copy.segments()[0], "r+") as file:
        file["erasures"][3, 1, :4] = box
    with pytest.raises(prong.DamagedOutputError, match="erasures does not fit its images"):
        next(iter(prong.Loader(copy, 4)))


def test_erasing_comes_before_mixing(stage):
    output = stage([*SMALL_RECIPE, NORMALIZE, "cutout"], epochs=1)
    with pytest.raises(ValueError, match="must be erased before it is mixed"):
        CutMix(num_classes=3)(read_torch(output, raw=True)[0])
    assert (CutMix(num_classes=3)(read_torch(output)[0]).images == 0).any()


@pytest.mark.parametrize("mixer", [MixUp, CutMix])
def test_no_image_is_mixed_with_its_own_repeat(stage, mixer):
    for batch in prong.torch.Loader(stage(repeats=3), 7, drop_last=True):
        assert batch.repeats == 3 and len(batch.ids.unique()) == 3
        batch.labels = batch.ids
        batch.images[:] = batch.ids.view(-1, 1, 1, 1)
        mixed = mixer(num_classes=SAMPLES, alpha=20)(batch)
        assert (mixed.labels > 0).sum(1).tolist() == [2] * 7
        torch.testing.assert_close(
            mixed.images.mean((1, 2, 3)), mixed.labels @ torch.arange(SAMPLES).float()
        )


def test_checkpoint_knows_the_repeats(stage, staged):
    plain, repeated = prong.Loader(staged, 4), prong.Loader(stage(repeats=3), 4)
    with pytest.raises(prong.ProngError, match="its repeats is 3"):
        plain.load_state_dict(repeated.state_dict())
    older = {key: value for key, value in plain.state_dict().items() if key != "repeats"}
    plain.load_state_dict({**older, "epoch": 2})
    assert plain.epoch == 2
    with pytest.raises(prong.ProngError, match="its repeats is 1"):
        repeated.load_state_dict(older)

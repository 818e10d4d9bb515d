"""Tensors, the deferred steps, MixUp and CutMix."""

import dataclasses
import pickle

import numpy as np
import prong.torch
import pytest
import torch
from harness import NORMALIZE
from prong.torch import CutMix, MixUp, MixUpOrCutMix
from streams import SAMPLES
from torchvision.transforms import v2

NO_GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="PyTorch finds no GPU")
DEVICES = ["cpu", pytest.param("cuda", marks=NO_GPU)]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("layout", ["nchw", "nhwc"])
def test_deferred_normalize_is_torchvisions(stage, staged, device, layout):
    output = staged if layout == "nchw" else stage(layout=layout)
    batches, stored = list(prong.torch.Loader(output, 9, device=device)), staged.epoch()
    assert {tensor.device.type for b in batches for tensor in (b.images, b.valid)} == {device}
    images = torch.cat([batch.images for batch in batches]).cpu()
    normalize = v2.Compose(
        [v2.ToDtype(torch.float32, True), v2.Normalize(**NORMALIZE["normalize"])]
    )
    expected = normalize(torch.from_numpy(stored.images))
    assert torch.equal(images if layout == "nchw" else images.permute(0, 3, 1, 2), expected)
    assert torch.cat([batch.labels for batch in batches]).tolist() == stored.labels.tolist()
    assert (batches[0].labels.dtype, batches[0].valid.dtype) == (torch.int64, torch.bool)


def test_every_tensor_goes_to_the_device(staged):
    batch = next(iter(prong.torch.Loader(staged, 4, device="meta")))
    for tensor in (batch.images, batch.labels, batch.ids, batch.positions, batch.valid):
        assert tensor.is_meta
    assert batch.images.dtype == torch.float32


@pytest.mark.skipif(torch.cuda.is_available(), reason="PyTorch finds a GPU")
def test_gpu_that_is_not_there():
    with pytest.raises(ValueError, match="finds no GPU"):
        prong.torch.Loader("out", 4, device="cuda")


def test_process_group_outranks_the_environment(monkeypatch):
    for name, value in {"RANK": "2", "WORLD_SIZE": "3", "GLOO_SOCKET_IFNAME": "lo"}.items():
        monkeypatch.setenv(name, value)
    loader, group = prong.torch.Loader("out", 4), torch.distributed
    group.init_process_group("gloo", store=group.HashStore(), rank=0, world_size=1)
    try:
        assert (loader.rank, loader.world_size) == (0, 1)
    finally:
        group.destroy_process_group()
    assert (loader.rank, loader.world_size) == (2, 3)


def test_raw_and_pickled(staged):
    (batch,) = pickle.loads(pickle.dumps(prong.torch.Loader(staged, SAMPLES, raw=True)))
    assert batch.images.dtype == torch.uint8
    assert np.array_equal(batch.images, staged.epoch().images)


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
def test_floating_point_output(stage, dtype):
    (batch,) = prong.torch.Loader(stage(dtype=dtype), SAMPLES)
    expected = torch.from_numpy(stage(dtype="float32").epoch().images).to(getattr(torch, dtype))
    torch.testing.assert_close(batch.images, expected, rtol=0, atol=0)


def flat_batch(layout="nchw", epoch=0, first_row=0):
    """Image i has the value and the label i, so a mixed image's mean shows its true label."""
    numbers = torch.arange(4)
    shape = (4, 3, 12, 20) if layout == "nchw" else (4, 12, 20, 3)
    images = numbers.float().view(4, 1, 1, 1).expand(shape).clone()
    return prong.Batch((images,), numbers, numbers, numbers, numbers >= 0, layout, epoch, first_row)


@pytest.mark.parametrize("layout", ["nchw", "nhwc"])
@pytest.mark.parametrize("mixer", [MixUp, CutMix, MixUpOrCutMix])
def test_labels_are_mixed_as_the_pixels_are(mixer, layout):
    for row in range(20):
        batch = flat_batch(layout, first_row=row)
        mixed = mixer(num_classes=5)(batch)
        assert torch.equal(batch.images, flat_batch(layout).images)
        torch.testing.assert_close(mixed.labels.sum(1), torch.ones(4))
        planes = mixed.images if layout == "nchw" else mixed.images.permute(0, 3, 1, 2)
        expected = (mixed.labels @ torch.arange(5.0))[:, None].expand(4, 3)
        torch.testing.assert_close(planes.mean((2, 3)), expected)


@pytest.mark.parametrize(("ours", "theirs"), [(MixUp, v2.MixUp), (CutMix, v2.CutMix)])
def test_draws_follow_torchvisions(ours, theirs):
    torch.manual_seed(0)
    ours, theirs = ours(num_classes=4, alpha=0.4), theirs(num_classes=4, alpha=0.4)
    batches = [flat_batch(first_row=row) for row in range(1000)]
    found = torch.stack([ours(batch).labels[1] for batch in batches])
    expected = torch.stack([theirs(batch.images, batch.labels)[1][1] for batch in batches])
    # The two-sample Kolmogorov-Smirnov distance, and its limit at a level of 0.001.
    thresholds = torch.linspace(0, 1, 101).view(-1, 1, 1)
    assert ((found <= thresholds).float() - (expected <= thresholds).float()).mean(
        1
    ).abs().max() < 0.087


def test_draws_depend_only_on_seed_and_step():
    def weight(seed=0, **place):
        return MixUp(num_classes=4, seed=seed)(flat_batch(**place)).labels[0, 0].item()

    assert weight() == weight()
    assert len({weight(), weight(seed=1), weight(epoch=1), weight(first_row=1)}) == 4


def test_ranks_and_steps_are_mixed_differently(staged):
    ranks = [prong.torch.Loader(staged, 16, rank=rank, world_size=2) for rank in range(2)]
    assert [[batch.first_row for batch in loader] for loader in ranks] == [[0, 32], [16, 48]]


def test_either_mixer_is_chosen():
    mix = MixUpOrCutMix(num_classes=4)
    mixed = [mix(flat_batch(first_row=row)).images for row in range(200)]
    assert 70 < sum(torch.equal(images, images.round()) for images in mixed) < 130


def test_what_cannot_be_mixed():
    batch, mix = flat_batch(), MixUp(num_classes=4)
    with pytest.raises(ValueError, match="needs floating-point images"):
        mix(dataclasses.replace(batch, views=(batch.images.byte(),)))
    with pytest.raises(ValueError, match="2 views"):
        mix(dataclasses.replace(batch, views=batch.views * 2))
    with pytest.raises(ValueError, match="mixed already"):
        mix(mix(batch))
    with pytest.raises(ValueError, match="cutmix_alpha must be more than 0"):
        MixUpOrCutMix(num_classes=4, cutmix_alpha=0)

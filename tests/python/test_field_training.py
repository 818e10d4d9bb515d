"""Fields as targets: how MixUp and CutMix mix them, and the examples that train on them."""

import csv
import itertools
import runpy
import sys
from dataclasses import replace

import images
import numpy as np
import pytest
import torch
from harness import ROOT
from PIL import Image
from prong.batch import Batch
from prong.torch import CutMix, MixUp, MixUpOrCutMix, mixing
from sources import write_tar

ROWS = 6
COLOURS = {"red": (220, 30, 30), "green": (30, 220, 30), "blue": (30, 30, 220), "white": (230,) * 3}


def batch_of(first_row=0, **members):
    """Image i is all i, and so are its targets, so an image's mean tells how it was mixed."""
    rows = torch.arange(ROWS)
    fields = {
        "findings": torch.stack([rows, rows % 2], 1),
        "age": rows.double(),
        "id": rows + 100,
        "caption": list("abcdef"),
    }
    views = (rows.float().reshape(-1, 1, 1, 1).repeat(1, 3, 16, 20),)
    batch = Batch(views, rows % 3, rows, rows, rows >= 0, "nchw", 0, first_row, fields=fields)
    return replace(batch, **members)


@pytest.mark.parametrize("mixer", [MixUp, CutMix, MixUpOrCutMix])
def test_fields_are_mixed_by_the_weight_of_the_images(mixer):
    weights = set()
    for first_row in range(8):
        batch = batch_of(first_row)
        mixed = mixer(fields=["findings", "age"], num_classes=3)(batch)
        means = mixed.images.mean((1, 2, 3))
        torch.testing.assert_close(mixed.fields["findings"][:, 0], means)
        torch.testing.assert_close(mixed.fields["age"], means)
        torch.testing.assert_close(mixed.fields["findings"][1, 1], mixed.labels[1, 1])
        assert torch.equal(mixed.labels, mixer(num_classes=3, fields=[])(batch).labels)
        assert mixed.fields["id"].tolist() == list(range(100, 106))
        assert mixed.fields["caption"] == list("abcdef")
        assert batch.fields["age"].tolist() == list(range(ROWS))
        weights.add(float(means[1]))
    assert len(weights) > 4


def test_vectors_are_mixed_by_default_with_one_warning(caplog):
    mixing._warn_of_default_fields.cache_clear()
    batch = batch_of(labels=torch.full([ROWS], -1))
    mixed, _ = MixUp()(batch), MixUp()(batch)
    assert torch.equal(mixed.fields["findings"], MixUp(fields="findings")(batch).fields["findings"])
    assert mixed.fields["age"] is batch.fields["age"] and mixed.labels is batch.labels
    assert ["fields=['findings']" in message for message in caplog.messages] == [True]


def test_a_missing_target_is_missing_in_both_rows_that_have_its_image():
    batch = batch_of()
    batch.fields["age"][2] = torch.nan
    assert MixUp(fields=["age"])(batch).fields["age"].isnan().nonzero().tolist() == [[2], [3]]


@pytest.mark.parametrize(
    ("options", "members", "message"),
    [
        ({"fields": ["caption"]}, {}, "no field of numbers called 'caption'"),
        ({"fields": ["finding"]}, {}, "called 'finding'.*findings"),
        ({}, {"fields": {}}, "give num_classes"),
        ({"num_classes": 3}, {"boxes": [torch.zeros(0, 4)] * ROWS}, "boxes or masks"),
        ({"num_classes": 3}, {"masks": torch.zeros(ROWS, 16, 20)}, "boxes or masks"),
        ({"num_classes": 3}, {"sizes": torch.arange(2 * ROWS).reshape(-1, 2)}, "several sizes"),
    ],
)
def test_what_cannot_be_mixed_is_refused(options, members, message):
    with pytest.raises(ValueError, match=message):
        CutMix(**options)(batch_of(**members))


def scenes(count=128):
    """Each has a colour and stripes, which a small network can tell."""
    random = np.random.default_rng(0)
    kinds = itertools.cycle(itertools.product(COLOURS, ("upright", "level"), ("wide", "narrow")))
    for colour, direction, width in itertools.islice(kinds, count):
        stripes = np.arange(40) // (10 if width == "wide" else 3) % 2
        pixels = stripes[:, None, None] * np.array(COLOURS[colour]) + random.integers(
            25, size=(40, 40, 3)
        )
        pixels = pixels.swapaxes(0, 1) if direction == "upright" else pixels
        yield images.encode(Image.fromarray(pixels.astype(np.uint8))), (colour, direction, width)


def losses_of(example, arguments, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [example, *map(str, arguments)])
    with torch.random.fork_rng(devices=[]):
        runpy.run_path(ROOT / "python/examples" / example)["loader"].close()
    return [float(line.split()[-1]) for line in capsys.readouterr().out.splitlines()]


def test_the_clip_example_learns_from_captions_in_shards(tmp_path, monkeypatch, capsys):
    members = []
    for row, (jpeg, words) in enumerate(scenes()):
        members += [(f"{row}.jpg", jpeg), (f"{row}.txt", " ".join(words).encode())]
    write_tar(tmp_path / "s-0.tar", members[:100])
    write_tar(tmp_path / "s-1.tar", members[100:])
    losses = losses_of("train_clip.py", [tmp_path / "s-{0..1}.tar"], monkeypatch, capsys)
    # Captions of other images leave it above 3.
    assert losses[0] > 2 and losses[-1] < 1.5, losses


def test_the_multilabel_example_learns_from_a_csv(tmp_path, monkeypatch, capsys):
    findings = ["red", "blue", "upright", "wide"]
    with open(tmp_path / "train.csv", "w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["path", *findings])
        for row, (jpeg, words) in enumerate(scenes()):
            (tmp_path / f"{row}.jpg").write_bytes(jpeg)
            cells = [int(finding in words) for finding in findings]
            table.writerow([f"{row}.jpg", *cells[:-1], cells[-1] if row % 9 else ""])
    arguments = [tmp_path / "train.csv", *findings]
    losses = losses_of("train_multilabel.py", arguments, monkeypatch, capsys)
    # Findings of other images leave it at 0.6.
    assert losses[0] > 0.5 and max(losses[-3:]) < 0.45, losses

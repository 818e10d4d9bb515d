"""`batch.fields`, from a staged output and through every way of reading it."""

import pickle
import shutil

import captioned
import numpy as np
import prong.torch
import pytest
import torch
from captioned import as_lists, expected
from outputs import Output, flip_bit
from prong.batch import select_rows
from streams import SAMPLES, in_lockstep, loaders

RECIPE = [{"resize": {"size": [16, 16]}}]


@pytest.fixture(scope="module")
def section(tmp_path_factory):
    return captioned.write(tmp_path_factory.mktemp("captioned"))


@pytest.fixture(scope="module")
def output(session_runtime, section):
    """It is repeatable."""
    job = session_runtime.job(section, RECIPE, shuffle=False, batch_size=4, segment_samples=8)
    return session_runtime.stage(job)


@pytest.mark.parametrize(
    "options", [{}, {"verify": True}, {"direct": True}, {"copy": False}, {"last": "short"}], ids=str
)
def test_each_row_has_its_fields_across_segments_padding_and_passes(output, options):
    ranks = loaders(output, 7, 3, **options)
    for _ in range(2):
        batches = list(in_lockstep(ranks))
        assert sum(batch.valid.sum() for batch in batches) == SAMPLES
        for batch in batches:
            assert as_lists(batch.fields) == expected(batch.ids)
    fields = batches[0].fields
    assert list(fields) == list(captioned.FIELDS)
    assert (fields["age"].dtype, fields["score"].dtype) == (np.int64, np.float64)
    assert fields["seen"].shape == (7, 2)


def test_a_job_without_fields_or_targets(staged):
    batch = next(iter(prong.Loader(staged, 4)))
    assert batch.fields == {}
    assert (batch.boxes, batch.instance_masks, batch.masks, batch.sizes) == (None,) * 4
    del batch.__dict__["fields"]  # as an earlier release pickled it
    assert pickle.loads(pickle.dumps(batch)).fields == {}


def test_numbers_are_tensors_and_move_with_the_batch(output):
    batch = next(iter(prong.torch.Loader(output, 6)))
    assert isinstance(batch.fields["seen"], torch.Tensor)
    assert as_lists(batch.fields) == expected(range(6))
    for moved in (
        batch.to("meta"),
        next(iter(prong.Loader(output, 6))).to("meta"),
        next(iter(prong.torch.Loader(output, 6, device="meta"))),
    ):
        assert moved.fields["score"].is_meta
        assert moved.fields["caption"] == batch.fields["caption"]


def test_rows_are_selected_with_their_fields(output):
    batch = next(iter(prong.torch.Loader(output, 6)))
    assert as_lists(select_rows(batch, slice(2)).fields) == expected([0, 1])
    assert as_lists(select_rows(batch, batch.ids % 2 == 1).fields) == expected([1, 3, 5])


def test_collate_names_a_field(output):
    inputs = next(iter(prong.Loader(output, 3, collate={"text": "fields.caption"})))
    assert inputs == {"text": expected(range(3))["caption"]}
    with pytest.raises(ValueError, match=r"fields\.title, but the job's fields are \['caption'"):
        next(iter(prong.Loader(output, 3, collate={"text": "fields.title"})))


@pytest.mark.parametrize(
    ("name", "at", "verify", "reason"),
    [
        ("caption/bytes", 3, True, "fields or objects of row 1 do not match"),
        ("score", 17, True, "fields or objects of row 2 do not match"),
        ("caption/offsets", 15, False, "fields/caption/offsets does not fit"),
    ],
)
def test_damage(output, tmp_path, name, at, verify, reason):
    path = Output(shutil.copytree(output, tmp_path / "copy")).segments()[0]
    flip_bit(path, captioned.offset_of(path, f"fields/{name}") + at)
    with pytest.raises(prong.DamagedOutputError, match=reason):
        list(prong.Loader(tmp_path / "copy", 4, verify=verify))


@pytest.mark.slow
def test_lightning_moves_a_batch_with_its_fields(output):
    from lightning_fabric.utilities import move_data_to_device
    from pytorch_lightning.utilities.data import extract_batch_size

    batch = move_data_to_device(next(iter(prong.torch.Loader(output, 6))), "meta")
    assert batch.fields["age"].is_meta and extract_batch_size(batch) == 6


@pytest.mark.slow
def test_the_hugging_face_trainer_drops_padding_from_the_fields(output, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    transformers = pytest.importorskip("transformers")
    from prong.huggingface import Trainer

    class Model(torch.nn.Linear):
        def forward(self, text, score):
            seen.extend(zip(text, score.tolist(), strict=True))
            return {"loss": self.weight.sum()}

    seen, collate = [], {"text": "fields.caption", "score": "fields.score"}
    arguments = transformers.TrainingArguments(str(tmp_path), num_train_epochs=1, use_cpu=True)
    loader = prong.torch.Loader(output, 8, collate=collate)
    Trainer(Model(1, 1), arguments, train_dataset=loader).train()
    fields = expected(range(SAMPLES))
    assert seen == list(zip(fields["caption"], fields["score"], strict=True))

"""Fields, targets and sizes are the same in the trainer's process as in a staged stream."""

import csv
import dataclasses
import pickle

import numpy as np
import prong.torch
import pytest
import torch
from harness import SMALL_RECIPE
from slot_jobs import JOBS, make_job, write_dataset


def assert_same(ours, theirs, name):
    assert type(ours) is type(theirs), name
    if isinstance(theirs, dict):
        assert list(ours) == list(theirs), name
        ours, theirs = list(ours.values()), list(theirs.values())
    if isinstance(theirs, list | tuple):
        for a, b in zip(ours, theirs, strict=True):
            assert_same(a, b, name)
    elif isinstance(theirs, torch.Tensor):
        torch.testing.assert_close(ours, theirs, rtol=0, atol=0, equal_nan=True, msg=name)
    elif isinstance(theirs, np.ndarray):
        np.testing.assert_array_equal(ours, theirs, name, strict=True)
    else:
        assert ours == theirs, name


def compare(job, make, batch_size, **options):
    """Returns the batches."""
    ours = make.from_job(job.path, batch_size, **options)
    theirs = make(job.output.path, batch_size, **options)
    assert (len(ours), len(ours.dataset)) == (len(theirs), len(theirs.dataset))
    batches = list(ours)
    for found, expected in zip(batches, theirs, strict=True):
        for member in dataclasses.fields(expected):
            assert_same(getattr(found, member.name), getattr(expected, member.name), member.name)
    assert ours.state_dict() == theirs.state_dict()
    return batches


@pytest.fixture(scope="module")
def annotated(tmp_path_factory):
    return write_dataset(tmp_path_factory.mktemp("annotated"))


@pytest.mark.parametrize("name", JOBS)
def test_targets_and_sizes(runtime, annotated, name):
    job = make_job(runtime, annotated, name)
    runtime.stage(job)
    targets, _, keys = JOBS[name]
    # A step of 2 x 5 rows pads the last one. With buckets, a step must lie within a run.
    size = 2 if "buckets" in keys else 5
    for make in (prong.Loader, prong.torch.Loader):
        for raw in (False, True):
            batches = compare(job, make, size, raw=raw, rank=1, world_size=2)
            for target in ("boxes", "keypoints", "instance_masks", "masks"):
                assert (getattr(batches[0], target) is not None) == (target in targets)
            assert (batches[0].sizes is None) == (name in ("objects", "masks"))


def test_fields(runtime, dataset, tmp_path):
    files = sorted(dataset.glob("*/*"))[:11]
    captions = {str(path): f"naïve, {number}\n" * (number % 3) for number, path in enumerate(files)}
    with (tmp_path / "list.csv").open("w", newline="", encoding="utf-8") as file:
        rows = csv.writer(file)
        rows.writerow(["path", "label", "caption", "age", "a", "b"])
        for number, (path, caption) in enumerate(captions.items()):
            rows.writerow([path, number % 2, caption, number / 2 or "", number, -number])
    fields = {"caption": "caption", "age": "age", "pair": ["a", "b"]}
    section = {"path": tmp_path / "list.csv", "fields": fields}
    job = runtime.job(section, SMALL_RECIPE, sampler={"samples": 30})
    runtime.stage(job)
    compare(job, prong.torch.Loader, 4)
    loader = pickle.loads(pickle.dumps(prong.Loader.from_job(job.path, 4)))
    assert len(loader.paths) == len(files)
    for batch in compare(job, prong.Loader, 4):
        assert batch.fields["caption"] == [captions[loader.paths[id]] for id in batch.ids]
        assert batch.fields["pair"].tolist() == [[id, -id] for id in batch.ids]

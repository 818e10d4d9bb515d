"""Packs and outputs of format 3 must mean the same to every later version. Never change them."""

import prong
import pytest
from releases import RELEASED, batch_digests, copy_release


@pytest.mark.parametrize("name", ["targets", "arrays"])
def test_they_give_the_recorded_batches(runtime, monkeypatch, name):
    expected = copy_release(RELEASED / "format-3", runtime.folder)[name]
    monkeypatch.chdir(runtime.folder)
    runtime.succeed("run", f"{name}.yaml", "--set", "epochs=2")
    runtime.succeed("verify", f"{name}-out")
    for make in (
        lambda: prong.Loader(f"{name}-out", 2, raw=True, verify=True),
        lambda: prong.Loader.from_job(f"{name}.yaml", 2, raw=True),
    ):
        assert batch_digests(make()) == expected["batches"]
        resumed = make()
        resumed.load_state_dict(expected["checkpoint"])
        assert batch_digests(resumed) == expected["batches"][1:]


def test_the_categories_of_objects_are_no_labels(runtime, monkeypatch):
    copy_release(RELEASED / "format-3", runtime.folder)
    monkeypatch.chdir(runtime.folder)
    for loader in prong.Loader("targets-out", 2), prong.Loader.from_job("targets.yaml", 2):
        batch = next(iter(loader))
        assert loader.classes and batch.targets is batch.masks

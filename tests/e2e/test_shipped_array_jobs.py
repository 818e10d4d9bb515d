"""The jobs for arrays in jobs/, on the data that demo_arrays.py writes."""

import subprocess
import sys

import h5py
import numpy as np
import prong as reader
import pytest
from array_replay import replay
from harness import ROOT
from shipped import ARRAY_JOBS

COUNT = 6


def read(folder, name):
    arrays = []
    for path in sorted(folder.iterdir()):
        with h5py.File(path) as file:
            arrays.append(file[name][:])
    return arrays


def deepcam(folder, lines):
    data, ids = np.stack(read(folder, "climate/data")), [line["id"] for line in lines]
    scaled = (data - data.min((0, 1, 2))) / np.ptp(data, (0, 1, 2))
    return np.moveaxis(scaled, -1, 1)[ids], np.stack(read(folder, "climate/labels_0"))[ids]


def cosmoflow(folder, lines):
    ids = [line["id"] for line in lines]
    return np.log1p(np.stack(read(folder, "full")))[ids], np.stack(read(folder, "unitPar"))[ids]


def fourcastnet(folder, lines):
    years = [year[:, :20, :-1].astype(np.float64) for year in read(folder, "fields")]
    inputs, later = (np.concatenate([year[s] for year in years]) for s in np.s_[:-1, 1:])
    mean, std = (f(inputs, (0, 2, 3), keepdims=True) for f in (np.mean, np.std))
    return [((fields - mean) / std)[[line["id"] for line in lines]] for fields in (inputs, later)]


def unet3d(folder, lines):
    def replay_all(part, role):
        paths = sorted(folder.glob(f"*_{part}.npy"))
        return np.stack([replay(np.load(paths[line["id"]]), line["steps"], role) for line in lines])

    return replay_all("x", "input"), replay_all("y", "mask")[:, 0]


EXPECTED = {f.__name__: f for f in (deepcam, cosmoflow, fourcastnet, unet3d)}


@pytest.mark.parametrize("is_staged", [False, pytest.param(True, marks=pytest.mark.slow)])
@pytest.mark.parametrize("job", ARRAY_JOBS, ids=lambda path: path.stem)
def test_a_job_gives_what_numpy_does(prong, monkeypatch, job, is_staged):
    monkeypatch.chdir(prong.folder)
    generator = [sys.executable, ROOT / "jobs/demo_arrays.py", job.stem, "data"]
    subprocess.run([*generator, f"--count={COUNT}"], check=True)
    keys = ["--set", "dataset.path=data"]
    if "prong stats" in job.read_text():
        prong.succeed("stats", job, "-o", f"stats/{job.stem}", *keys)
    if is_staged:
        prong.succeed("run", job, *keys, ranks=2)
        loader = reader.Loader(f"out/{job.stem}", COUNT)
    else:
        loader = reader.Loader.from_job(job, COUNT, set={"dataset.path": "data"})
    images, targets = EXPECTED[job.stem](prong.folder / "data", prong.explain(job, *keys))
    with loader:
        [(got_images, got_targets)] = loader
        np.testing.assert_allclose(got_images, images, rtol=1e-6, atol=2e-6)
        np.testing.assert_allclose(got_targets, targets, rtol=1e-6, atol=2e-6)

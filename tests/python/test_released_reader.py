"""Today's reader on what a release wrote, and the release's reader on today's runtime."""

import json
import pickle
import sys
from pathlib import Path

import numpy as np
import prong.torch
import pytest
from harness import ROOT
from outputs import Output
from releases import RECORDED_RELEASES, WRITTEN_IN, batch_rows, copy_release
from streams import in_lockstep, start_python, within_timeout


@pytest.fixture(params=RECORDED_RELEASES, ids=lambda path: path.name)
def expected(request, tmp_path):
    return copy_release(request.param, tmp_path)


def rows_to_the_end(ranks):
    epochs = range(ranks[0].epoch, ranks[0].epochs)
    return [row for _ in epochs for batch in in_lockstep(ranks) for row in batch_rows(batch)]


def assert_resumes(runtime, ranks, expected):
    running = runtime.start("run", "window.yaml")
    rest = expected["stream"][expected["rows_before_checkpoint"] :]
    assert within_timeout(lambda: rows_to_the_end(ranks)) == rest
    assert running.wait().status == 0


def test_output_opens(runtime, expected, tmp_path):
    output = Output(tmp_path / "out")
    loader = prong.Loader(output, 12, verify=True)
    assert (loader.classes, loader.paths) == (expected["classes"], expected["paths"])
    assert all((tmp_path / "images" / path).is_file() for path in loader.paths)
    (batch,) = loader
    assert batch.ids.tolist() == output.epoch().ids.tolist()
    assert np.array_equal(batch.views[1], output.epoch().views[1])

    # The runtime applies the deferred steps itself in a float32 job.
    runtime.succeed("run", "job.yaml", "--set", "output.path=new", "--set", "output.dtype=float32")
    np.testing.assert_allclose(batch.images, Output(tmp_path / "new").epoch().images, atol=1e-5)


@pytest.mark.parametrize(
    ("make", "batch_size", "world_size"), [(prong.Loader, 3, 2), (prong.torch.Loader, 2, 3)]
)
def test_checkpoint_gives_the_rest_of_the_stream(
    runtime, expected, tmp_path, make, batch_size, world_size
):
    state = json.loads((tmp_path / "checkpoint.json").read_bytes())
    options = {"world_size": world_size, "raw": True, "verify": True}
    ranks = [make(tmp_path / "window", batch_size, rank=r, **options) for r in range(world_size)]
    for loader in ranks:
        loader.load_state_dict(state)
    assert_resumes(runtime, ranks, expected)


def test_pickled_loaders_give_the_rest_of_the_stream(runtime, expected, tmp_path):
    """A pickle holds private names too, so this fails if one of those changes."""

    class MovingUnpickler(pickle.Unpickler):
        def find_class(self, module, name):
            if name == "PosixPath":
                return lambda *parts: tmp_path / Path(*parts).relative_to(WRITTEN_IN)
            return super().find_class(module, name)

    ranks = []
    for path in sorted(tmp_path.glob("rank-*.pickle")):
        with path.open("rb") as file:
            ranks.append(MovingUnpickler(file).load())
    assert [type(loader) for loader in ranks] == [prong.Loader, prong.torch.Loader]
    assert_resumes(runtime, ranks, expected)


# With no timeout to spare, it fails at once if it cannot read the heartbeat.
FOLLOW = """
import json, sys, prong, releases
loader = prong.Loader("live", 3, raw=True, verify=True, timeout=0)
steps = [releases.batch_rows(batch) for _ in range(loader.epochs) for batch in loader]
files = [module.__file__ for name, module in sys.modules.items() if name.split(".")[0] == "prong"]
print(json.dumps({"steps": steps, "paths": loader.paths, "files": files}))
"""


def test_released_reader_follows_a_live_run(runtime, expected, tmp_path):
    (wheel,) = tmp_path.glob("*.whl")
    live = Output(tmp_path / "live")
    running = runtime.start("run", "window.yaml", "--set", "output.path=live", ranks=2)
    running.wait_for(live.segments, "the first segment")
    variables = {"PYTHONPATH": f"{wheel}:{ROOT / 'tests/e2e'}", "WORLD_SIZE": 2}
    trainers = [
        start_python(sys.executable, "-c", FOLLOW, log=tmp_path / f"{rank}", RANK=rank, **variables)
        for rank in range(2)
    ]
    try:
        results = [trainer.wait() for trainer in trainers]
    finally:
        for trainer in trainers:
            trainer.kill()
    assert [(result.status, result.stderr) for result in results] == [(0, "")] * 2
    first, second = (json.loads(result.stdout) for result in results)

    assert f"{wheel}/prong/reader.py" in first["files"]
    assert all(Path(file).is_relative_to(wheel) for file in first["files"] + second["files"])
    steps = zip(first["steps"], second["steps"], strict=True)
    assert [row for step in steps for rows in step for row in rows] == expected["stream"]
    assert first["paths"] == expected["paths"]
    # It ends only if it has understood the cursors.
    assert running.wait().status == 0

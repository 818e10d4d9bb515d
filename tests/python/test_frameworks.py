"""The examples for each framework, as two processes that die in mid-epoch and are started again."""

import importlib.util
import json
import os
import re
import sys

import images
import prong
import pytest
from harness import NORMALIZE, ROOT
from PIL import Image
from streams import start_python

EXAMPLES = ROOT / "python/examples"
# With batches of 32 and 64, the second rank has no row of its own in either last step.
TRAIN, VAL, STEPS, EPOCHS = 11 * 64 + 1, 128 + 5, 12, 2
RECIPE = [{"center_crop": {"size": 16}}, NORMALIZE]
slow = pytest.mark.slow


def python_with(package):
    """JAX has an environment of its own, since conda-forge's does not fit beside its PyTorch."""
    if package == "jax" and "PRONG_JAX_PYTHON" in os.environ:
        return os.environ["PRONG_JAX_PYTHON"]
    if not importlib.util.find_spec(package):
        pytest.skip(f"{package} is not installed; scripts/test slow installs it")
    return sys.executable


def run_ranks(folder, modules, script, *arguments, stops="0"):
    python = python_with(re.split("[.,]", modules)[0])
    command = (python, ROOT / "tests/python/ranks.py", modules, stops, script, *arguments)
    variables = {"CUDA_VISIBLE_DEVICES": "-1", "HF_HUB_OFFLINE": 1, "JAX_PLATFORMS": "cpu"}
    folders = ("python", "tests/python", "tests/e2e")
    variables["PYTHONPATH"] = os.pathsep.join(str(ROOT / name) for name in folders)
    result = start_python(*command, log=folder / "log", **variables).wait()
    assert result.status == 0, result.stderr
    return result


def steps_seen(folder, run, kind):
    """For each step, the epoch and the samples of both ranks."""
    lines = [(folder / f"seen-{run}-{rank}").read_text().splitlines() for rank in range(2)]
    ranks = [[line[1:] for line in map(json.loads, own) if line[0] == kind] for own in lines]
    return [(epoch, first + second) for (epoch, first), (_, second) in zip(*ranks, strict=True)]


@pytest.fixture(scope="module")
def jobs(tmp_path_factory):
    """Each image is a class of its own, so its label says which it is."""
    folder, image = (
        tmp_path_factory.mktemp("jobs"),
        images.encode(Image.new("RGB", (16, 16)), "PNG"),
    )
    for name, count in {"train": TRAIN, "val": VAL}.items():
        images.write_files(folder / name, {f"{n:03}/image.png": image for n in range(count)})
        dataset = {"path": str(folder / name), "labels": "names"}
        job = {"dataset": dataset, "recipe": RECIPE, "epochs": EPOCHS}
        (folder / f"{name}.yaml").write_text(json.dumps(job | {"shuffle": name == "train"}))
    return [folder / "train.yaml", folder / "val.yaml"]


# The checkpoint is the one in the second epoch. Some count ten steps from its start.
@pytest.mark.parametrize(
    ("example", "modules", "saved_at"),
    [
        ("ddp", "torch._dynamo", STEPS + 10),
        pytest.param("lightning", "pytorch_lightning,torch._dynamo", 20, marks=slow),
        pytest.param("huggingface", "transformers.trainer", 20, marks=slow),
        pytest.param("accelerate", "accelerate,torch._dynamo", STEPS + 10, marks=slow),
        pytest.param("jax_distributed", "jax", STEPS + 10, marks=slow),
    ],
    ids=["ddp", "lightning", "huggingface", "accelerate", "jax"],
)
def test_every_sample_comes_once(runtime, jobs, tmp_path, example, modules, saved_at):
    arguments = [*jobs, "checkpoint", *([2, "{rank}"] if modules == "jax" else [])]
    if example == "ddp":
        arguments[:2] = tmp_path / "train", tmp_path / "val"
        for job, output in zip(jobs, arguments, strict=False):
            runtime.succeed("run", job, f"--set=output.path={output}")
    script = EXAMPLES / f"train_{example}.py"
    ranks = run_ranks(tmp_path, modules, script, *arguments, stops=f"{saved_at + 1},0")

    def trained(kind):
        first, second = (steps_seen(tmp_path, run, kind) for run in range(2))
        assert first[saved_at:] == second[:1]  # the step after the checkpoint is taken again
        steps = first[:saved_at] + second
        assert len(steps) == EPOCHS * STEPS
        epochs = (steps[start : start + STEPS] for start in range(0, len(steps), STEPS))
        return [[n for _, ids in epoch for n in ids] for epoch in epochs]

    epochs = trained("train")
    assert [sorted(ids) for ids in epochs] == [[*range(TRAIN)]] * EPOCHS
    assert epochs[0] != epochs[1]
    if modules != "jax":
        assert trained("learnt") == epochs  # the rows that had a gradient
    for run in range(2):
        # Some examples look at the first batch, for its shape.
        assert [n for _, ids in steps_seen(tmp_path, run, "val")[-2:] for n in ids] == [*range(VAL)]
    assert re.findall(r"\d+ of (\d+) right", ranks.stdout) == [str(VAL)] * EPOCHS
    assert not re.search("prong:|missing keys", ranks.stderr)


def test_indexing_names_the_way_out(staged):
    loader = prong.Loader(staged, 4)
    for stream in (loader, loader.dataset):
        with pytest.raises(TypeError, match=r"prong\.huggingface\.Trainer"):
            stream[0]
        assert not hasattr(stream, "__getitem__")


@pytest.mark.parametrize("field", ["images", "valid"])
def test_dict_that_hides_the_padding_warns(staged, caplog, field):
    prong.batch.warn_of_padding.cache_clear()
    list(prong.Loader(staged, 4, collate={"labels": "labels", "other": field}))
    assert ('last="short"' in caplog.text) == (field != "valid")


JAX_WITHOUT_RANK = """
import sys, jax, prong
jax.distributed.initialize(None, 2, int(sys.argv[2]))
list(prong.Loader.from_job(sys.argv[1], 64))
"""


@slow
def test_jax_processes_without_a_rank_are_warned(jobs, tmp_path):
    (tmp_path / "script.py").write_text(JAX_WITHOUT_RANK)
    ranks = run_ranks(tmp_path, "jax", "script.py", jobs[1], "{rank}")
    assert len(re.findall(r"JAX has 2 processes.*rank=jax.process_index\(\)", ranks.stderr)) == 2

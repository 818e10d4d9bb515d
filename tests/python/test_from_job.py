"""The stream that is made in the trainer's process, against the staged one."""

import ctypes
import gc
import itertools
import json
import os
import pickle
import shutil
import subprocess
import sys
import threading

import prong.torch
import pytest
import torch
from harness import NORMALIZE, ROOT, SMALL_RECIPE, wait_until
from prong import threads
from prong.engine import library
from shipped import IMAGE_JOBS
from streams import (
    EPOCHS,
    SAMPLES,
    assert_same_batches,
    in_lockstep,
    joined,
    loaders,
    start_python,
    stream,
    succeed,
)


def ranks_from_job(job, batch_size, world_size, **options):
    return [
        prong.Loader.from_job(job, batch_size, rank=rank, world_size=world_size, **options)
        for rank in range(world_size)
    ]


@pytest.mark.parametrize("path", IMAGE_JOBS, ids=lambda path: path.stem)
def test_shipped_jobs_give_the_staged_bytes(runtime, dataset, tmp_path, path):
    few = tmp_path / "few"
    for image in sorted(dataset.glob("*/*"))[::5]:
        (few / image.parent.name).mkdir(parents=True, exist_ok=True)
        shutil.copy(image, few / image.parent.name)
    keys = {"dataset.path": few, "epochs": 2, "output.path": tmp_path / "out"}
    runtime.succeed("run", path, *(f"--set={key}={value}" for key, value in keys.items()))
    for make, raw in itertools.product([prong.Loader, prong.torch.Loader], [False, True]):
        ours, staged = make.from_job(path, 4, set=keys, raw=raw), make(tmp_path / "out", 4, raw=raw)
        for _ in range(2):
            assert_same_batches(ours, staged)
        assert ours.state_dict() == staged.state_dict()


@pytest.mark.parametrize(
    "options", [{}, {"last": "short"}, {"drop_last": True, "steps_per_epoch": 2}]
)
@pytest.mark.parametrize(("batch_size", "world_size"), [(4, 2), (7, 3), (11, 4)])
def test_ranks_and_padding(job, staged, batch_size, world_size, options):
    ours = ranks_from_job(job, batch_size, world_size, **options)
    theirs = loaders(staged, batch_size, world_size, **options)
    assert len(ours[0]) == len(theirs[0])
    for _ in range(EPOCHS):
        assert_same_batches(in_lockstep(ours), in_lockstep(theirs))


@pytest.mark.parametrize("make", [prong.Loader, prong.torch.Loader])
@pytest.mark.parametrize(
    "keys",
    [
        {"dtype": "bfloat16"},
        {"dtype": "float16", "layout": "nhwc"},
        {"dtype": "uint8", "size_schedule": {"1": 9}},
    ],
    ids=str,
)
def test_types_layouts_and_sizes(job, stage, make, keys):
    settings = {key if key == "size_schedule" else f"output.{key}": keys[key] for key in keys}
    ours, staged = make.from_job(job, 16, set=settings), make(stage(**keys), 16)
    for _ in range(2):
        assert_same_batches(ours, staged)


def test_checkpoint_moves_both_ways_in_mid_epoch(job, staged):
    seen, state = [], None
    for ranks, steps in [
        (ranks_from_job(job, 4, 2), 2),
        (loaders(staged, 5, 1), 3),
        (ranks_from_job(job, 2, 3), 100),
    ]:
        for loader in ranks if state else []:
            loader.load_state_dict(json.loads(json.dumps(state)))
        seen += joined(itertools.islice(in_lockstep(ranks), steps * len(ranks)), "images")
        state = ranks[0].state_dict()
    assert seen == joined(prong.Loader(staged, 9), "images")


def test_checkpoint_within_an_order_of_wrr_is_refused(job):
    loader = prong.Loader.from_job(job, 4)
    loader.load_state_dict(loader.state_dict() | {"row": 8, "wrr_order": "0123456789abcdef"})
    with pytest.raises(prong.ProngError, match="repeat some samples"):
        next(iter(loader))


def test_attributes_and_the_end_of_the_job(job, staged):
    ours, theirs = prong.Loader.from_job(job, 16), prong.Loader(staged, 16)
    for name in ("epochs", "samples", "classes", "paths"):
        assert getattr(ours, name) == getattr(theirs, name)
    ours.set_epoch(EPOCHS)
    with pytest.raises(prong.ProngError, match=r'no epoch 3.*"epochs": "unlimited"'):
        list(ours)
    endless = prong.Loader.from_job(job, 16, set={"epochs": "unlimited"})
    endless.set_epoch(10**6)
    assert sorted(joined(endless)) == [*range(SAMPLES)]


def test_shuffled_validation_job_that_is_read_twice(job, stage):
    for loader in (
        prong.Loader.from_job(job, 16, set={"epochs": 1}),
        prong.Loader(stage(epochs=1), 16),
    ):
        list(loader)
        with pytest.raises(prong.ProngError, match=r"no epoch 1.*validation.*shuffle: false"):
            list(loader)
    keys = {"epochs": 1, "shuffle": False, "recipe": [{"center_crop": {"size": 8}}]}
    loader = prong.Loader.from_job(job, 16, set=keys)
    assert [joined(loader) for _ in range(3)] == [[*range(SAMPLES)]] * 3


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_job_file_is_read_once_as_it_was_saved(job, staged, tmp_path, encoding):
    path = tmp_path / "job.yaml"
    text = json.dumps(job, default=os.fspath, indent=1) + "\n# é\n"
    path.write_bytes(text.replace("\n", "\r\n").encode(encoding))
    loader = prong.Loader.from_job(path, 16)
    loader.close()
    path.write_text("seed: 5")
    assert joined(loader) == stream(staged, epochs=1)


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"sead": 1}, prong.JobError, "did you mean 'seed'"),
        ({"dataset.path": "nowhere"}, prong.ProngError, "dataset.path.*nowhere"),
        ({"recipe": object()}, TypeError, r"pass prong\.recipe"),
    ],
)
def test_mistakes_are_reported_when_the_loader_is_made(job, change, error, message):
    with pytest.raises(error, match=message):
        prong.Loader.from_job(job, 4, set=change)


def test_missing_engine_says_what_to_install(job, monkeypatch):
    monkeypatch.setenv("PRONG_LIBRARY", "/nowhere/libprong.so")
    monkeypatch.setattr(library, "load", library.load.__wrapped__)
    with pytest.raises(prong.ProngError, match="install the wheel prong_engine"):
        prong.Loader.from_job(job, 4)


def test_engine_of_another_abi_is_refused(monkeypatch):
    monkeypatch.setattr(library, "ABI_VERSION", 99)
    with pytest.raises(prong.ProngError, match=r"\(ABI 99\); build or install both"):
        library.load.__wrapped__()


def test_structs_are_laid_out_as_in_the_header():
    checks = [f"PRONG_ABI_VERSION == {library.ABI_VERSION}"]
    for name in ("Error", "Options", "View", "Info", "Batch"):
        struct, in_c = getattr(library, name), f"struct prong_{name.lower()}"
        checks.append(f"sizeof({in_c}) == {ctypes.sizeof(struct)}")
        for member, _ in struct._fields_:
            checks.append(f"offsetof({in_c}, {member}) == {getattr(struct, member).offset}")
    source = "#include <prong.h>\n" + "".join(f'_Static_assert({check}, "");\n' for check in checks)
    command = ["cc", "-fsyntax-only", "-xc", "-I", ROOT / "include", "-"]
    subprocess.run(command, input=source, text=True, check=True)


def test_bad_image_is_replaced_or_fails_and_the_pass_resumes(
    job, dataset, staged, tmp_path, caplog
):
    copy = shutil.copytree(dataset, tmp_path / "copy")
    bad = copy / prong.Loader(staged, 4).paths[stream(staged)[30]]
    good = bad.read_bytes()
    bad.write_bytes(b"no image")
    assert len(joined(prong.Loader.from_job(job, 4, set={"dataset.path": copy}))) == SAMPLES - 1
    assert f"{bad}: bad image" in caplog.text

    keys, seen = {"dataset.path": copy, "dataset.on_error": "fail"}, []
    loader = prong.Loader.from_job(job, 4, set=keys)
    with pytest.raises(prong.ProngError, match=bad.name):
        seen.extend(loader)
    bad.write_bytes(good)
    assert joined([*seen, *loader]) == stream(staged, epochs=1)


def test_pickle_resumes_unless_the_dataset_has_changed(job, dataset, staged, tmp_path):
    copy = shutil.copytree(dataset, tmp_path / "copy")
    loader = prong.torch.Loader.from_job(job, 4, set={"dataset.path": copy})
    batches = iter(loader)
    seen = joined([next(batches), next(batches)])
    saved = pickle.dumps(loader)
    assert seen + joined(pickle.loads(saved)) == seen + joined(batches) == stream(staged, epochs=1)
    next(copy.glob("*/*")).unlink()
    with pytest.raises(prong.ProngError, match="has changed since"):
        list(pickle.loads(saved))


def test_loaders_that_are_dropped_leave_no_thread_or_file(job):
    """As when a notebook's cell is run again and again."""

    def resources():
        return len(os.listdir("/proc/self/task")), len(os.listdir("/proc/self/fd"))

    gc.collect()
    before = resources()
    for _ in range(5):
        loader = prong.Loader.from_job(job, 4, threads=3)
        batch = next(iter(loader))
    assert resources()[0] > before[0]
    kept = batch.images.copy()
    del loader
    wait_until(lambda: all(a <= b for a, b in zip(resources(), before, strict=True)), "their end")
    assert (batch.images == kept).all()


def test_threads_share_one_loader_each(job, staged):
    seen = {}

    def read(number):
        seen[number] = joined(prong.Loader.from_job(job, 3), "images")

    readers = [threading.Thread(target=read, args=(number,)) for number in range(4)]
    for step in ("start", "join"):
        for reader in readers:
            getattr(reader, step)()
    assert list(seen.values()) == [joined(prong.Loader(staged, 3), "images")] * 4


def test_ranks_of_a_node_share_its_cores(job, monkeypatch):
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64))
    monkeypatch.setattr(threads, "_cpu_quota", lambda: None)
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "4")
    for options, count in [({}, 16), ({"set": {"threads": 3}}, 3), ({"threads": 5}, 5)]:
        assert prong.Loader.from_job(job, 4, **options)._batch_source._engine.info.threads == count


FORK_AND_INTERRUPT = """
import json, os, signal, sys, prong
loader = prong.Loader.from_job(json.loads(sys.argv[1]), 4)
batches, seen = iter(loader), []
for step in range(3):
    seen += next(batches).ids.tolist()
    if os.fork() == 0:
        print(seen + [int(i) for batch in batches for i in batch.ids[batch.valid]])
        sys.exit()
    assert os.wait()[1] == 0

signal.signal(signal.SIGALRM, signal.default_int_handler)
slow = {"recipe.0.random_resized_crop.size": 1500, "epochs": "unlimited"}
endless = prong.Loader.from_job(json.loads(sys.argv[1]), 8, set=slow, raw=True)
for _ in range(3):
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.1)
        while True:
            for batch in endless:
                pass
    except KeyboardInterrupt:
        print("interrupted")
next(iter(endless))  # and exit while the workers are busy
"""


def test_fork_interrupt_and_exit(job, staged, tmp_path):
    script = ("-W", "ignore", "-c", FORK_AND_INTERRUPT, json.dumps(job, default=os.fspath))
    lines = succeed(start_python(sys.executable, *script, log=tmp_path / "log")).splitlines()
    assert lines == [str(stream(staged, epochs=1))] * 3 + ["interrupted"] * 3


def test_job_from_torchvisions_transforms(dataset, staged):
    from torchvision.transforms import v2

    steps = [v2.RandomResizedCrop(SMALL_RECIPE[0]["random_resized_crop"]["size"])]
    steps += [v2.RandomHorizontalFlip(), v2.ToImage(), v2.ToDtype(torch.float32, scale=True)]
    recipe = prong.recipe(v2.Compose([*steps, v2.Normalize(**NORMALIZE["normalize"])]))
    ours = prong.Loader.from_job({"dataset": {"path": dataset}, "recipe": recipe}, 16)
    assert_same_batches(ours, prong.Loader(staged, 16))

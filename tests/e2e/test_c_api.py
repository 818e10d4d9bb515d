"""libprong makes the bytes of prong run, in a process with no MPI, and fails as prong.h says."""

import ctypes
import json
import os
import subprocess
import threading

import numpy as np
import pytest
import xxhash
from harness import NORMALIZE, SMALL_RECIPE
from images import bad_files, plain_files, write_files
from libprong import Engine, Failure, Status
from outputs import Output
from releases import (
    CORRUPT_SIZE,
    RECORDED_RELEASES,
    WHOLE_CORRUPT_IMAGE,
    array_digest,
    copy_release,
)
from shipped import IMAGE_JOBS

ERASING = {"random_erasing": {"p": 0.7, "value": "random"}}


def rows(array):
    return np.ascontiguousarray(array).reshape(len(array), -1).view(np.uint8)


def assert_as_staged(made, staged):
    assert made.info.view_count == len(staged.views)
    for index, (view, erasures) in enumerate(zip(staged.views, staged.erasures, strict=True)):
        assert np.array_equal(made.view(index), rows(view))
        assert np.array_equal(made.erasures(index), rows(erasures))
    for name in ("labels", "ids", "positions", "valid"):
        assert np.array_equal(made.metadata[name], getattr(staged, name)), name
    hashes = [xxhash.xxh3_64_intdigest(sample) for sample in made.samples]
    assert made.metadata["image_hashes"].tolist() == hashes


def fails(status, match, function, *arguments, **options):
    with pytest.raises(Failure, match=match) as failure:
        function(*arguments, **options)
    assert failure.value.status == status


@pytest.mark.parametrize("job", IMAGE_JOBS, ids=lambda path: path.stem)
def test_shipped_job_gives_the_staged_bytes(prong, libprong, small, job):
    settings = [f"dataset.path={small}", "epochs=2", "seed=5"]
    words = [word for setting in settings for word in ("--set", setting)]
    prong.succeed("run", job, *words, "--set", "output.path=out")
    output = Output(prong.folder / "out")
    with Engine(libprong, job, *settings, "threads=3") as engine:
        for epoch in range(2 if output.segments(1) else 1):
            assert_as_staged(engine.epoch(epoch), output.epoch(epoch))
        info, images = engine.describe(), output.manifest["images"]
        view = info.views[0]
        assert [view.channels, view.height, view.width] == images["shape"]
        assert json.loads(view.deferred) == images["deferred"]
        assert engine.warnings == []


@pytest.mark.parametrize("simd", ["c", ""])
@pytest.mark.parametrize("layout", ["nchw", "nhwc"])
@pytest.mark.parametrize("dtype", ["uint8", "float32", "float16", "bfloat16"])
def test_no_byte_outside_the_destination_is_touched(
    prong, libprong, assorted, monkeypatch, dtype, layout, simd
):
    monkeypatch.setenv("PRONG_SIMD", simd)
    recipe = [{"random_resized_crop": {"size": [13, 37]}}, NORMALIZE, ERASING]
    job = prong.job(assorted, recipe, dtype=dtype, layout=layout)
    with Engine(libprong, job) as engine:
        whole, info = engine.epoch(), engine.describe()
        assert_as_staged(whole, prong.stage(job).epoch())
        for position in range(info.samples):
            one = engine.submit(0, position, 1).wait()
            assert np.array_equal(one.samples[0], whole.samples[position])
        assert ["uint8", "float32", "float16", "bfloat16"][info.dtype] == dtype
        assert ["nchw", "nhwc"][info.layout] == layout


@pytest.mark.parametrize("fault", ["", "wrong"])
def test_the_gpu_makes_the_same_bytes_from_a_pack(prong, libprong, small, monkeypatch, fault):
    job = prong.job(prong.pack(small), batch_size=4)
    staged = prong.stage(job).epoch()
    monkeypatch.setenv("PRONG_GPU_LIBRARY", str(prong.binary.with_name("libprong-emulated.so")))
    monkeypatch.setenv("PRONG_TEST_GPU_FAULT", fault)
    with Engine(libprong, job, "accelerator=gpu", "plan.cut=before_decode", "threads=1") as engine:
        assert_as_staged(engine.epoch(), staged)
        assert engine.stats.cpu_samples + engine.stats.gpu_samples == 45
        assert (engine.stats.gpu_samples > 0) == (not fault)
        assert ["the CPU redoes its batches" in line for line in engine.warnings] == [True] * bool(
            fault
        )


def test_the_callers_current_gpu_is_left_alone(prong, libprong, small, monkeypatch):
    assert threading.get_native_id() == os.getpid()
    monkeypatch.setenv("PRONG_TEST_GPU_FAULT", "main")
    with Engine(libprong, prong.job(small, accelerator="emulated")) as engine:
        engine.epoch()
        assert engine.stats.gpu_samples > 0
        assert engine.warnings == []


def test_a_gpu_that_is_required_and_missing_is_an_error(prong, libprong, small, monkeypatch):
    monkeypatch.setenv("PRONG_GPU_LIBRARY", "/missing/libprong-cuda.so")
    with Engine(libprong, prong.job(small, accelerator="gpu")) as engine:
        fails(Status.ACCELERATOR, "does not load.*set accelerator to auto", engine.epoch)
    with Engine(libprong, prong.job(small, accelerator="emulated"), gpu=7) as engine:
        fails(Status.ACCELERATOR, "the option gpu is 7", engine.epoch)
    with Engine(libprong, prong.job(small)) as engine:
        engine.epoch()
        assert any("accelerator: none, as" in line for _, line in engine.messages)


def test_batches_of_several_sizes_are_waited_for_in_any_order(prong, libprong, small):
    job = prong.job(small, epochs=3, size_schedule={1: 16, 2: 40})
    output = prong.stage(job)
    with Engine(libprong, job) as engine:
        requests = [(epoch, engine.submit(epoch, 0, 45)) for epoch in (0, 2, 2, 1, 0)]
        for epoch, request in reversed(requests):
            assert_as_staged(request.wait(), output.epoch(epoch))
        assert [engine.describe(epoch).views[0].width for epoch in (0, 1, 99)] == [24, 16, 40]


@pytest.mark.parametrize("is_packed", [False, True], ids=["loose", "packed"])
def test_ids_choose_the_image_and_positions_the_parameters(prong, libprong, damaged, is_packed):
    dataset = prong.pack(damaged) if is_packed else damaged
    keys = {"bad_budget": 1, "seed": 3}
    with (
        Engine(libprong, prong.job(dataset, **keys)) as shuffled,
        Engine(libprong, prong.job(dataset, shuffle=False, **keys)) as ordered,
    ):
        count = shuffled.describe().samples
        lines = [shuffled.explain(1, position) for position in range(count)]
        own_order = [line.get("replaces", line["id"]) for line in lines]
        by_ids = shuffled.submit(1, 0, count, own_order).wait()
        assert np.array_equal(by_ids.samples, shuffled.epoch(1).samples)

        expected, made = ordered.epoch(1), shuffled.submit(1, 0, count, range(count)).wait()
        valid = made.metadata["valid"] == 1
        assert 0 < valid.sum() < count
        assert np.array_equal(made.metadata[valid], expected.metadata[valid])
        assert np.array_equal(made.samples[valid], expected.samples[valid])

        intact = int(made.metadata["ids"][0])
        far = shuffled.submit(1, 1 << 40, 4, [intact] * 4).wait()
        assert len(set(far.metadata["image_hashes"])) == 4


def test_the_only_sound_image_replaces_a_bad_id_at_any_position(prong, libprong):
    dataset = write_files(prong.folder / "data", plain_files(1) | {"z/empty.jpg": b""})
    with Engine(libprong, prong.job(dataset)) as engine:
        made = engine.submit(0, 0, 4, [1] * 4).wait().metadata
        assert (made["ids"].tolist(), made["valid"].tolist()) == ([0] * 4, [0] * 4)


def test_each_bad_image_is_named_once(prong, libprong):
    dataset = write_files(prong.folder / "data", plain_files(12) | bad_files())
    job = prong.job(dataset, epochs=2)
    output = prong.stage(job)
    with Engine(libprong, job) as engine:
        for epoch in range(2):
            assert_as_staged(engine.epoch(epoch), output.epoch(epoch))
        named = [line.partition(": bad image: ")[0] for line in engine.warnings]
        assert sorted(named) == sorted(str(dataset / name) for name in bad_files())
        assert engine.stats.bad_images == len(named)


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("dataset.on_error=fail", r"/z/\d+\.jpg: bad image: the file is empty"),
        ("dataset.bad_budget=0.01", "more than 10 of the 23 images are bad"),
    ],
)
def test_bad_images_stop_the_engine_but_keep_whole_batches(prong, libprong, setting, message):
    empty = {f"z/{number}.jpg": b"" for number in range(11)}
    dataset = write_files(prong.folder / "data", plain_files(12) | empty)
    with Engine(libprong, prong.job(dataset, shuffle=False, threads=1), setting) as engine:
        intact, broken = engine.submit(0, 0, 12), engine.submit(0, 12, 11)
        fails(Status.BAD_IMAGE, message, broken.wait)
        assert intact.wait().metadata["valid"].all()
        fails(Status.BAD_IMAGE, message, engine.submit, 0, 0, 1)


def test_a_file_that_has_gone_is_an_error(prong, libprong):
    dataset = write_files(prong.folder / "data", plain_files(3))
    with Engine(libprong, prong.job(dataset, shuffle=False)) as engine:
        path = dataset / os.fsdecode(libprong.prong_image_name(engine.handle, ctypes.c_int64(1)))
        path.unlink()
        fails(Status.DATASET, f"cannot open {path}", engine.epoch)


def test_a_wait_times_out_and_a_batch_is_cancelled(prong, libprong, large):
    with Engine(libprong, prong.job(large, threads=1)) as engine:
        first, second = engine.submit(0, 0, 2000), engine.submit(1, 0, 2000)
        fails(Status.TIMEOUT, "still being made", second.wait, 0)
        libprong.prong_cancel(second.handle)
        assert not second.metadata["valid"].any()
        libprong.prong_cancel(first.handle)
        assert engine.submit(0, 5, 2).wait().metadata["positions"].tolist() == [5, 6]
        assert engine.stats.cpu_samples == 2
        engine.submit(0, 0, 2000)


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((-1, 0, 1), {}, "the epoch must be from 0"),
        ((0, 0, 0), {}, "count must be at least 1"),
        ((0, -1, 2), {}, "does not lie within positions 0 to 44"),
        ((0, 44, 2), {}, "does not lie within positions 0 to 44"),
        ((0, 2**63 - 1, 2, [0, 0]), {}, "does not lie within"),
        ((0, 0, 2, [0, 45]), {}, r"ids\[1\] must be from 0 to 44, not 45"),
        ((0, 0, 2), {"destination_bytes": 2 * 6912 - 1}, "must hold 2 samples of 6912"),
        ((0, 0, 2), {"destination": None}, "the destination has 0 bytes"),
        ((0, 0, 2), {"destination": 4097}, "aligned to 4 bytes"),
    ],
)
def test_a_wrong_batch_is_refused_and_changes_nothing(
    prong, libprong, small, arguments, options, message
):
    with Engine(libprong, prong.job(small, dtype="float32")) as engine:
        fails(Status.ARGUMENT, message, engine.submit, *arguments, **options)
        assert engine.submit(0, 0, 2, metadata=None).wait().samples.any()


def test_a_job_that_cannot_be_opened_says_why(prong, libprong, small):
    fails(Status.ARGUMENT, "set job_path or job_text", Engine, libprong)
    fails(Status.JOB, "cannot open absent.yaml", Engine, libprong, "absent.yaml")
    fails(Status.JOB, "the job:2: .*did you mean 'seed'", Engine, libprong, text="#\nsede: 1")
    fails(Status.JOB, "batch_size=0", Engine, libprong, prong.job(small), "batch_size=0")
    fails(Status.DATASET, "dataset.path: .*/absent", Engine, libprong, prong.job("/absent"))


@pytest.mark.parametrize("is_packed", [False, True], ids=["loose", "packed"])
def test_a_job_needs_no_file_or_output_and_keeps_its_folder(
    prong, libprong, small, monkeypatch, is_packed
):
    dataset = prong.pack(small) if is_packed else small
    monkeypatch.chdir(dataset.parent)
    text = json.dumps({"dataset": {"path": dataset.name}, "recipe": SMALL_RECIPE})
    with Engine(libprong, text=text) as engine:
        monkeypatch.chdir("/")
        assert_as_staged(engine.epoch(), prong.stage(prong.job(small)).epoch())


def test_a_cache_is_filled(prong, libprong, small):
    cache = prong.fresh_path("cache")
    with Engine(libprong, prong.job(small, cache=str(cache))) as engine:
        assert_as_staged(engine.epoch(), prong.stage(prong.job(small)).epoch())
        assert not engine.warnings
    assert any(cache.iterdir())


def test_names_and_explanations(prong, libprong, small):
    job = prong.job(small)
    output = prong.stage(job)
    paths = [json.loads(line) for line in (output.path / "paths.jsonl").read_text().splitlines()]
    with Engine(libprong, job) as engine:
        assert [engine.explain(2, at) for at in range(45)] == prong.explain(job, epoch=2)
        fails(Status.ARGUMENT, "from 0 to 44, not 45", engine.explain, 0, 45)
        for function, expected in [
            (libprong.prong_class_name, output.manifest["classes"]),
            (libprong.prong_image_name, paths),
        ]:
            names = [
                function(engine.handle, ctypes.c_int64(n)) for n in range(-1, len(expected) + 1)
            ]
            assert names == [None, *map(os.fsencode, expected), None]
    assert prong.succeed("--version").stdout.split()[1].encode() == libprong.prong_version()


@pytest.mark.parametrize("release", RECORDED_RELEASES, ids=lambda path: path.name)
def test_corrupt_scans_give_the_recorded_pixels(prong, libprong, release):
    """libjpeg-turbo's SIMD IDCT would change each of them, and here nothing switches SIMD off."""
    assert "JSIMD_FORCENONE" not in os.environ
    expected = copy_release(release, prong.folder)["corrupt"]
    job = prong.job(prong.folder / "corrupt", WHOLE_CORRUPT_IMAGE, shuffle=False)
    with Engine(libprong, job) as engine:
        images = engine.epoch().samples.reshape(-1, 3, *CORRUPT_SIZE[::-1])
        assert sorted(map(array_digest, images)) == sorted(expected.values())


@pytest.mark.parametrize("runner", ["sanitized_prong", "thread_sanitized_prong"])
@pytest.mark.parametrize(
    "setting", ["accelerator=none", "accelerator=emulated", "dataset.on_error=fail"]
)
def test_random_calls_under_the_sanitizers(prong, request, runner, setting):
    program = request.getfixturevalue(runner).binary.parent / "tests/api_stress"
    dataset = write_files(prong.folder / "data", plain_files(60) | {"z/empty.jpg": b""})
    keys = {"threads": 3, "batch_size": 4, "accelerator_memory_mib": 128}
    job = prong.job(prong.pack(dataset), size_schedule={2: 8}, **keys)
    result = subprocess.run(
        [program, job, "1", setting], capture_output=True, text=True, timeout=170, check=False
    )
    assert (result.returncode, result.stderr) == (0, "")
    compared, failed = map(int, result.stdout.split())
    assert compared > 5
    assert (failed > 0) == setting.endswith("fail")

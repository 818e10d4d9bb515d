"""The accelerator through the whole runtime. No test here has a GPU: the kernels are emulated."""

import re
import shutil
import subprocess
from pathlib import Path

import images
import numpy as np
import pytest
from harness import NORMALIZE, ROOT, SMALL_RECIPE, Rank
from outputs import Output
from shipped import IMAGE_JOBS

PADDED = {"size": [30, 41], "padding": [9, 4], "pad_if_needed": True}
RECIPES = {
    "training": [{"random_resized_crop": {"size": 56}}, "random_horizontal_flip"],
    "evaluation": [
        {"resize": {"size": 40, "interpolation": "bicubic"}},
        {"center_crop": {"size": 35}},
    ],
    "several passes": [
        {"random_crop": {**PADDED, "fill": [9, 99, 199]}},
        "random_vertical_flip",
        {"resize": {"size": [23, 50], "interpolation": "nearest"}},
        {"random_crop": {"size": 20, "padding": 3, "padding_mode": "reflect"}},
    ],
}

without_gpu = pytest.mark.skipif(
    any(Path("/dev", name).exists() for name in ("kfd", "nvidiactl", "dxg")),
    reason="this machine has a GPU driver",
)


def stage_like_the_cpu(prong, dataset, recipe=SMALL_RECIPE, *, options=None, **keys):
    """Returns the report and the messages of a run that has given the bytes of `none`."""
    reference = prong.stage(prong.job(dataset, recipe, **{**keys, "accelerator": "none"}))
    job = prong.job(dataset, recipe, **{"accelerator": "emulated", "threads": 2, **keys})
    result = prong.succeed("run", job, **(options or {}))
    assert job.output.digests() == reference.digests()
    report = job.output.report
    assert sum(report["samples_by_device"].values()) == reference.report["samples"]
    assert report["bad_files"] == reference.report["bad_files"]
    return report, result.stderr


def choices(stderr):
    return [line for line in stderr.splitlines() if line.startswith("prong: accelerator: ")]


def fault(name):
    return {"PRONG_TEST_GPU_FAULT": name}


def library(prong, name):
    path = prong.binary.with_name(f"libprong-{name}.so")
    if not path.exists():
        pytest.skip(f"{path.name} was not built")
    return {"PRONG_GPU_LIBRARY": str(path)}


@pytest.fixture(scope="module")
def packed_zoo(module_prong, zoo):
    return module_prong.pack(zoo)


@pytest.mark.parametrize("recipe", RECIPES)
@pytest.mark.parametrize("dataset", ["zoo", "packed_zoo"])
def test_emulated_gives_the_bytes_of_the_cpu(prong, request, dataset, recipe):
    # A thread's first batch always goes to the device, and this one holds every image.
    path = request.getfixturevalue(dataset)
    report, stderr = stage_like_the_cpu(prong, path, RECIPES[recipe], batch_size=256, threads=1)
    assert report["samples_by_device"]["gpu"] == report["samples"]
    assert report["ranks"][0]["accelerator"].startswith("emulated")
    assert report["ranks"][0]["accelerator_seconds"] > 0
    assert "failed" not in stderr


@pytest.mark.parametrize("dtype, layout", [("float32", "nchw"), ("bfloat16", "nhwc")])
def test_normalised_output(prong, small, dtype, layout):
    recipe = [*SMALL_RECIPE, NORMALIZE]
    report, _ = stage_like_the_cpu(prong, small, recipe, dtype=dtype, layout=layout)
    assert report["samples_by_device"]["gpu"] > 0


@pytest.fixture(scope="module")
def few(module_prong, tmp_path_factory):
    files = images.plain_files(10, size=(320, 240))
    loose = images.write_files(tmp_path_factory.mktemp("few"), files)
    return {"loose": loose, "pack": module_prong.pack(loose)}


def stage_shipped(prong, name, dataset, *settings):
    """One thread, so that all samples are in batches that it gives to the device."""
    output = Output(prong.fresh_path("out"))
    settings = [f"dataset.path={dataset}", f"output.path={output.path}", "threads=1", *settings]
    words = [word for setting in settings for word in ("--set", setting)]
    prong.succeed("run", ROOT / "jobs" / f"{name}.yaml", *words)
    return output


def assert_all_on_the_device(output, reference):
    assert output.digests() == reference.digests()
    samples = reference.report["samples"]
    assert output.report["samples_by_device"] == {"cpu": 0, "gpu": samples, "csd": 0}


@pytest.mark.parametrize("name", [path.stem for path in IMAGE_JOBS])
def test_a_shipped_job_runs_wholly_on_the_device(prong, few, name):
    reference = stage_shipped(prong, name, few["pack"], "accelerator=none")
    output = stage_shipped(prong, name, few["pack"], "accelerator=emulated")
    assert_all_on_the_device(output, reference)


@pytest.mark.parametrize("name, dtype", [("dino", "uint8"), ("deit", "float16")])
def test_no_cut_changes_a_byte(prong, few, name, dtype):
    dtype = f"output.dtype={dtype}"
    reference = stage_shipped(prong, name, few["pack"], "accelerator=none", dtype)
    for dataset, setting in [
        ("pack", "plan.cut=before_decode"),
        ("pack", "plan.cut=after_decode"),
        ("pack", "plan.cut=after_resize"),
        ("loose", "plan.cut=after_resize"),
        ("loose", "plan.fuse=false"),
    ]:
        output = stage_shipped(prong, name, few[dataset], "accelerator=emulated", dtype, setting)
        assert_all_on_the_device(output, reference)


def convolve(folder, shape, **arguments):
    path = folder / f"{'x'.join(map(str, shape))}.npy"
    np.save(path, np.random.default_rng(0).normal(0, 0.1, shape).astype(np.float32))
    return {"convolve": {"weights": path, **arguments}}


@pytest.mark.parametrize("precision", ["fp32", "fp16", "bf16", "int8"])
def test_a_chain_of_convolutions(prong, small, tmp_path, precision):
    recipe = [
        *SMALL_RECIPE,
        NORMALIZE,
        convolve(tmp_path, (3, 3, 5, 5), padding=2, precision=precision),
        convolve(tmp_path, (64, 3, 7, 7), stride=2, padding=3, precision=precision),
    ]
    report, _ = stage_like_the_cpu(prong, small, recipe, batch_size=64, threads=1)
    assert report["samples_by_device"]["gpu"] == report["samples"]


def test_weights_count_towards_the_cap(prong, small, tmp_path):
    recipe = [*SMALL_RECIPE, NORMALIZE, convolve(tmp_path, (768, 3, 16, 16))]
    job = prong.job(small, recipe, accelerator="emulated", accelerator_memory_mib=2)
    prong.fail("run", job, match="weights need more than 1024 KiB.*accelerator_memory_mib")


def test_photographs(prong, photos):
    report, _ = stage_like_the_cpu(
        prong, prong.pack(photos), RECIPES["training"], batch_size=1000, threads=1
    )
    assert report["samples_by_device"]["gpu"] >= 100


def test_ranks_share_the_work_between_cpu_and_device(prong, large):
    options = {"ranks": 2}
    report, stderr = stage_like_the_cpu(
        prong, large, RECIPES["training"], options=options, segment_samples=400
    )
    assert report["samples_by_device"]["gpu"] > 0 and report["samples_by_device"]["cpu"] > 0
    assert len(choices(stderr)) == 1 and "emulated" in choices(stderr)[0]
    # Four batches overlap on each rank, and their time counts once.
    assert all(rank["accelerator_seconds"] < report["seconds"]["total"] for rank in report["ranks"])


def test_the_device_gets_even_one_sample_among_many_threads(prong, tmp_path):
    dataset = images.write_files(tmp_path / "one", images.plain_files(1))
    report, _ = stage_like_the_cpu(prong, dataset, threads=24, accelerator_memory_mib=32)
    assert report["samples_by_device"]["gpu"] == 1


@pytest.mark.parametrize("packed", [False, True])
def test_only_images_too_large_for_the_cap_go_to_the_cpu(prong, tmp_path, packed):
    files = images.plain_files(5, classes=1)
    files["class0/0002-large.jpg"] = images.encode(images.picture((900, 700)))
    dataset = images.write_files(tmp_path / "mixed", files)
    report, _ = stage_like_the_cpu(
        prong,
        prong.pack(dataset) if packed else dataset,
        [{"resize": {"size": [16, 16]}}],
        shuffle=False,
        accelerator_memory_mib=1,
    )
    assert report["samples_by_device"] == {"cpu": 1, "gpu": 5, "csd": 0}


@pytest.mark.parametrize("name, says", [("crash:2", "device fault"), ("wrong", "bytes differ")])
def test_a_device_error_loses_nothing(prong, damaged, name, says):
    report, stderr = stage_like_the_cpu(prong, damaged, options={"env": fault(name)}, epochs=2)
    warnings = [line for line in stderr.splitlines() if "accelerator at" in line]
    assert len(warnings) == 1 and "rank 0" in warnings[0] and says in warnings[0]
    assert says in report["ranks"][0]["accelerator"]
    assert report["samples_by_device"]["gpu"] <= (0 if name == "wrong" else 16)
    assert stderr.count("another stands in") == len(report["bad_files"]) > 0


def test_one_rank_loses_its_device_and_the_other_continues(prong, large):
    ranks = [Rank(), Rank(env=fault("crash:1"))]
    report, stderr = stage_like_the_cpu(prong, large, options={"ranks": ranks})
    assert ["failed" in rank["accelerator"] for rank in report["ranks"]] == [False, True]
    assert "rank 1: the accelerator" in stderr
    assert report["samples_by_device"]["gpu"] > 0


@pytest.mark.parametrize("name", ["", "crash:2"])
@pytest.mark.parametrize("dataset", ["zoo", "packed_zoo"])
def test_under_the_sanitizers(sanitized_prong, request, dataset, name):
    recipe = [*RECIPES["several passes"], NORMALIZE]
    path, options = request.getfixturevalue(dataset), {"env": fault(name)}
    keys = {"threads": 1, "batch_size": 64, "accelerator_memory_mib": 4}
    _, stderr = stage_like_the_cpu(sanitized_prong, path, recipe, options=options, **keys)
    assert ("failed" in stderr) == bool(name)


def test_a_bad_image_stops_the_run_while_batches_are_running(sanitized_prong, damaged):
    job = sanitized_prong.job(damaged, accelerator="emulated", on_error="fail", threads=3)
    sanitized_prong.fail("run", job, "--set", "batch_size=2", match="bad image")


@without_gpu
def test_auto_says_once_why_it_has_no_accelerator(prong, small):
    job = prong.job(small)
    stderr = prong.succeed("run", job, ranks=3).stderr
    assert choices(stderr) == ["prong: accelerator: none, as this node has no GPU driver"]
    assert job.output.report["samples_by_device"]["gpu"] == 0


@without_gpu
def test_gpu_fails_without_one_before_it_stages(prong, small):
    job = prong.job(small, accelerator="gpu")
    prong.fail("run", job, match="no GPU driver.*auto or none", ranks=2)
    assert [path.name for path in job.output.path.glob("[!.]*")] == ["runtime.json"]


@without_gpu
@pytest.mark.parametrize("name", ["hip", "cuda"])
def test_a_real_back_end_loads_and_finds_no_device(prong, small, name):
    job = prong.job(small, accelerator="gpu")
    prong.fail("run", job, env=library(prong, name), match=f"{name.upper()}: cannot find a device")


def test_the_program_needs_no_gpu_runtime(prong):
    if not shutil.which("readelf"):
        pytest.skip("readelf is missing")
    needed = subprocess.check_output(["readelf", "-d", prong.binary], text=True)
    assert "libmpi" in needed and "hip" not in needed and "libcuda" not in needed


def test_a_loaded_back_end_is_used(prong, small):
    options = {"env": library(prong, "emulated")}
    report, stderr = stage_like_the_cpu(prong, small, options=options, accelerator="gpu")
    assert report["samples_by_device"]["gpu"] > 0
    assert len(choices(stderr)) == 1 and "nearest GPU" in choices(stderr)[0]


def test_auto_uses_a_loaded_back_end_or_says_that_it_does_not_pay(prong, small):
    # Which it is depends on a measurement.
    options = {"env": library(prong, "emulated")}
    report, stderr = stage_like_the_cpu(prong, small, options=options, accelerator="auto")
    [choice] = choices(stderr)
    assert ("nearest GPU" if report["samples_by_device"]["gpu"] else "measure") in choice


def test_a_full_card_stops_gpu_but_not_auto(prong, small):
    env = library(prong, "emulated") | fault("full")
    prong.fail("run", prong.job(small, accelerator="gpu"), env=env, match="accelerator_memory_mib")
    _, stderr = stage_like_the_cpu(prong, small, options={"env": env}, accelerator="auto")
    assert "none, as" in choices(stderr)[0] and "out of memory" in choices(stderr)[0]


def test_ranks_spread_over_the_devices(prong, small):
    env = library(prong, "emulated") | {"PRONG_TEST_GPU_COUNT": "2"}
    job = prong.job(small, accelerator="gpu", threads=1)
    report = prong.stage(job, ranks=3, env=env).report
    places = [rank["accelerator"].rpartition(" at ")[2] for rank in report["ranks"]]
    assert places == ["host:0", "host:1", "host:0"]


def test_the_benchmark_checks_its_bytes(prong, small):
    command = [prong.binary.with_name("gpu_bench"), "emulated", prong.pack(small), "16", "0"]
    if not command[0].exists():
        pytest.skip("gpu_bench was not built")
    result = subprocess.run(
        command, env=fault("wrong"), capture_output=True, text=True, check=False
    )
    assert result.returncode == 1 and "differs from the CPU's" in result.stderr
    output = subprocess.check_output(command, text=True)
    assert "images/s: " in output and "images/s into GPU memory: " in output


@pytest.mark.parametrize("recipe, most", [("imagenet-train", 5), ("simclr", 11), ("dino", 16)])
def test_a_batch_takes_few_launches(prong, few, recipe, most):
    command = [prong.binary.with_name("gpu_bench"), "emulated", few["pack"], "1", "0", recipe]
    if not command[0].exists():
        pytest.skip("gpu_bench was not built")
    launches = re.search(r"launches in a batch: (.*)", subprocess.check_output(command, text=True))
    assert 5 <= float(launches[1]) <= most

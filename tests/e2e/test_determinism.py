"""Ranks, threads, instruction sets and sharding change no byte."""

import itertools

import images
import numpy as np
import pytest
from harness import NORMALIZE, Rank
from recipes import random_recipe

TRAINING = [{"random_resized_crop": {"size": 75}}, "random_horizontal_flip"]
LEVELS = ["c", "avx2", "avx512", "avx512icl"]


@pytest.fixture(scope="module")
def everything(module_prong, zoo, damaged):
    root = module_prong.folder / "everything"
    root.mkdir()
    for folder in (*zoo.iterdir(), *damaged.iterdir()):
        (root / folder.name).symlink_to(folder)
    return root


def training_job(prong, dataset, **keys):
    return prong.job(dataset, TRAINING, epochs=2, segment_samples=100, **keys)


@pytest.fixture(scope="module")
def expected(module_prong, everything):
    job = training_job(module_prong, everything, threads=1)
    return module_prong.stage(job, env={"PRONG_SIMD": "c"}).digests()


@pytest.fixture(params=LEVELS[1:])
def level(request, prong, small):
    result = prong.attempt("explain", prong.job(small), env={"PRONG_SIMD": request.param})
    if "but this processor runs" in result.stderr:
        pytest.skip(f"this processor has no {request.param}")
    return request.param


@pytest.mark.parametrize(
    ("ranks", "threads"), [(None, "auto"), (None, 3), (None, 17), (1, 2), (2, 1), (2, 4), (5, 2)]
)
def test_ranks_and_threads(prong, everything, expected, ranks, threads):
    output = prong.stage(training_job(prong, everything, threads=threads), ranks=ranks)
    assert len(output.report["samples_by_rank"]) == (ranks or 1)
    assert output.digests() == expected


@pytest.mark.parametrize("packed", [False, True], ids=["loose", "packed"])
def test_instruction_sets(prong, everything, expected, level, packed):
    env = {"PRONG_SIMD": level}
    dataset = prong.pack(everything, env=env) if packed else everything
    output = prong.stage(training_job(prong, dataset), env=env)
    assert output.report["ranks"][0]["simd"] == level
    assert output.digests() == expected


def random_outputs(prong, dataset, level):
    forms = itertools.product(["uint8", "float32", "float16", "bfloat16"], ["nchw", "nhwc"])
    jobs = [
        prong.job(dataset, [*random_recipe(seed), NORMALIZE], dtype=dtype, layout=layout)
        for seed, (dtype, layout) in enumerate(forms)
    ]
    return [prong.stage(job, env={"PRONG_SIMD": level}).digests() for job in jobs]


@pytest.fixture(scope="module")
def plain_random_outputs(module_prong, assorted):
    return random_outputs(module_prong, assorted, "c")


def test_instruction_sets_on_random_recipes(prong, assorted, plain_random_outputs, level):
    assert random_outputs(prong, assorted, level) == plain_random_outputs


def test_unlike_ranks_share_an_output(prong, everything, expected):
    ranks = [Rank(env={"PRONG_SIMD": "c"}), Rank(args=("--set", "threads=3"))]
    assert prong.stage(training_job(prong, everything), ranks=ranks).digests() == expected


def test_libjpeg_turbo_without_simd(prong, everything):
    """Its plain and vector code disagree on corrupt scans, which must not show."""
    jobs = [prong.job(everything, [{"center_crop": {"size": 168}}]) for _ in range(2)]
    vector = prong.stage(jobs[0]).epoch().images
    plain = prong.stage(jobs[1], env={"JSIMD_FORCENONE": "1"}).epoch().images
    samples = zip(prong.explain(jobs[0]), vector, plain, strict=True)
    assert [sample["path"] for sample, a, b in samples if (a != b).any()] == []


def test_batch_and_segment_sizes(prong, small):
    first = prong.stage(prong.job(small, batch_size=256)).epoch()
    second = prong.stage(prong.job(small, batch_size=7, segment_samples=14)).epoch()
    assert np.array_equal(first.ids, second.ids)
    assert np.array_equal(first.images, second.images)


def test_seed_and_epoch_change_the_samples(prong, tmp_path):
    dataset = images.write_files(tmp_path / "data", images.plain_files(1))
    outputs = [prong.stage(prong.job(dataset, seed=seed, epochs=2)) for seed in (0, 1)]
    assert len({out.epoch(epoch).images.tobytes() for out in outputs for epoch in (0, 1)}) == 4

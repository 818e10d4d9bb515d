"""Run again, a job goes on where it stopped, and it never overwrites what is not its own."""

import shutil
import signal

import images
import pytest
from outputs import snapshot

SLOW = {"PRONG_TEST_SLOWDOWN": "3"}


def long_job(prong, large, **keys):
    return prong.job(
        large, [{"random_crop": {"size": 24}}], segment_samples=100, batch_size=10, **keys
    )


def segment_files(output):
    return {name: facts for name, facts in snapshot(output).items() if name.endswith(".h5")}


@pytest.fixture(scope="module")
def uninterrupted(module_prong, large):
    return module_prong.stage(long_job(module_prong, large)).digests()


@pytest.mark.parametrize(("before", "after"), [(None, 2), (2, None)])
def test_resumes_after_a_kill(prong, large, uninterrupted, before, after):
    job = long_job(prong, large)
    process = prong.start("run", job, ranks=before)
    process.kill_when(job.output.segments, "the first segment")
    kept = segment_files(job.output)
    assert job.output.digests().items() < uninterrupted.items()
    prong.fail("verify", job.output, match="missing segments")

    assert "going on with" in prong.succeed("run", job, ranks=after).stderr
    assert job.output.digests() == uninterrupted
    assert kept.items() < segment_files(job.output).items()
    assert job.output.report["samples"] == 2000 - 100 * len(kept)
    assert not list(job.output.path.rglob("*.partial"))


def test_death_of_one_rank_ends_the_job(prong, large):
    job = long_job(prong, large, epochs=1000)
    process = prong.start("run", job, ranks=2, env=SLOW)
    process.wait_for(job.output.segments, "the first segment")
    process.kill_last_rank()
    assert process.wait().status == 128 + signal.SIGKILL
    prong.fail("verify", job.output, match="missing segments.*the others are sound")


def test_more_epochs(prong, small):
    output = prong.stage(prong.job(small, out="out", epochs=2))
    kept = segment_files(output)
    prong.stage(prong.job(small, out="out", epochs=4), ranks=2)
    assert kept.items() < segment_files(output).items()
    assert output.manifest["epochs"] == 4
    assert output.digests() == prong.stage(prong.job(small, epochs=4)).digests()


@pytest.mark.parametrize("epochs", [3, 1])
def test_complete_output_is_left_alone(prong, small, epochs):
    output = prong.stage(prong.job(small, out="out", epochs=3))
    kept, report = segment_files(output), output.report
    result = prong.succeed("run", prong.job(small, out="out", epochs=epochs))
    assert "already complete" in result.stderr
    assert (segment_files(output), output.report) == (kept, report)
    assert output.manifest["epochs"] == 3


def test_only_missing_segments_are_made(prong, small):
    job = prong.job(small, epochs=2, segment_samples=8)
    expected = prong.stage(job).digests()
    for index in (1, 8):
        job.output.segments()[index].unlink()
    prong.stage(job, "--set", "output.segment_samples=auto", ranks=2)
    assert job.output.digests() == expected
    assert job.output.report["samples"] == 16


def test_resumes_from_a_moved_dataset_or_its_pack(prong, small, tmp_path):
    moved = shutil.copytree(small, tmp_path / "moved")
    for epochs, dataset in enumerate([small, moved, prong.pack(small)], 1):
        output = prong.stage(prong.job(dataset, out="out", epochs=epochs))
    assert output.digests() == prong.stage(prong.job(small, epochs=3)).digests()


@pytest.mark.parametrize(
    ("assignment", "difference"),
    [
        ("seed=1", "seed"),
        ("shuffle=false", "shuffle"),
        ("batch_size=4", "batch_size"),
        ("recipe.random_horizontal_flip.p=0.4", "recipe"),
        ("output.dtype=float16", "output.dtype"),
        ("output.layout=nhwc", "output.layout"),
        ("output.segment_samples=8", "output.segment_samples"),
        ("dataset.path=other", "dataset"),
    ],
)
def test_another_jobs_output_is_refused(prong, small, assignment, difference):
    images.write_files(prong.folder / "other", images.plain_files(44))
    job = prong.job(small)
    before = snapshot(prong.stage(job))
    prong.fail(
        "run", job, "--set", assignment, match=f"another job, with a different {difference};"
    )
    assert snapshot(job.output) == before


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("thesis.tex", "already holds other files, such as 'thesis.tex'"),
        (".hidden", "already holds other files, such as '.hidden'"),
        ("report.json", "already holds other files"),
        ("epoch-00000/segment-00000.h5", "already holds other files"),
        ("manifest.json", "manifest.json is not Prong's"),
    ],
)
def test_anyones_files_are_left_alone(prong, small, name, message):
    folder = images.write_files(prong.folder / "out", {name: b'{"mine": true}'})
    before = snapshot(folder)
    prong.fail("run", prong.job(small, out=folder), ranks=2, match=message)
    assert snapshot(folder) == before


def test_output_of_a_job_that_failed_at_once_is_reused(prong, small):
    prong.fail("run", prong.job(small, [{"random_crop": {"size": 99}}], out="out"), match="not fit")
    output = prong.stage(prong.job(small, out="out"))
    assert output.digests() == prong.stage(prong.job(small)).digests()


def test_second_writer_is_refused(prong, large):
    job = long_job(prong, large, epochs=1000)
    first = prong.start("run", job, env=SLOW)
    first.wait_for(job.output.segments, "the first segment")
    prong.fail("run", job, ranks=2, match="another prong run is writing")
    assert first.running


def test_lone_jobs_do_not_disturb_each_other(prong, small):
    """Open MPI would give them one session folder, which the first to end removes."""
    job = prong.job(small, epochs=50_000, threads=1)
    first = prong.start("run", job, env=SLOW)
    first.wait_for(job.output.segments, "the first segment")
    prong.stage(prong.job(small))
    goal = len(job.output.segments()) + 6
    first.wait_for(lambda: len(job.output.segments()) >= goal, "further segments")
    assert "mca_" not in first.stderr

"""Memory is bounded by the ranks and threads, and not by the work."""

import itertools
import re
import statistics
from pathlib import Path

import images
import pytest
from harness import NORMALIZE

MIB = 2**20
TRAINING = [{"random_resized_crop": {"size": 224}}, "random_horizontal_flip", NORMALIZE]


def peak(output):
    return max(output.report["peak_rss_bytes_by_rank"])


@pytest.fixture(scope="module")
def dataset(module_prong, large):
    return images.repeat_files(module_prong.folder / "data", sorted(large.glob("*/*")), 600)


@pytest.mark.parametrize(("ranks", "threads"), [(None, 1), (2, 2), (None, 16)])
def test_training_job_stays_within_its_allowance(prong, dataset, ranks, threads):
    job = prong.job(dataset, TRAINING, dtype="uint8", batch_size=256, threads=threads)
    assert MIB < peak(prong.stage(job, ranks=ranks)) < (256 + 32 * threads) * MIB


def test_photographs_stay_within_the_allowance(prong, photos):
    job = prong.job(photos, TRAINING, dtype="uint8", batch_size=256, threads=1)
    assert MIB < peak(prong.stage(job)) < (256 + 32) * MIB


@pytest.mark.parametrize("packed", [False, True], ids=["loose", "packed"])
def test_no_growth_with_epochs(prong, small, tmp_path, packed):
    """A leak of 200 bytes a sample, or of 100 kB a segment, would show."""
    dataset = images.repeat_files(tmp_path / "data", sorted(small.glob("*/*")), 500)
    dataset = prong.pack(dataset) if packed else dataset
    few, many = (
        peak(prong.stage(prong.job(dataset, epochs=epochs, batch_size=32, threads=1), ranks=2))
        for epochs in (5, 45)
    )
    assert many - few < 4 * MIB


def test_pack_of_ten_times_the_samples_costs_only_its_index(prong, small, tmp_path):
    def peak_with(count):
        dataset = images.repeat_files(tmp_path / str(count), sorted(small.glob("*/*")), count)
        pack = prong.pack(dataset)
        output = prong.stage(prong.job(pack, batch_size=32, threads=1))
        return peak(output) - (pack / "index.prong").stat().st_size

    assert peak_with(5000) - peak_with(500) < 4 * MIB


def private_bytes(pid):
    return int(re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) * 1024


@pytest.mark.slow
@pytest.mark.parametrize("ranks", [None, 2])
def test_flat_over_a_million_samples(prong, tmp_path, ranks):
    """A leak grows in every fifth of the run. One more segment open at once is a single step."""
    tiny = images.write_files(tmp_path / "tiny", images.plain_files(10, size=(16, 16)))
    dataset = prong.pack(images.repeat_files(tmp_path / "data", sorted(tiny.glob("*/*")), 5000))
    keys = {"epochs": 1000, "batch_size": 100, "segment_samples": 500, "threads": 1}
    job = prong.job(dataset, [{"random_crop": {"size": 4}}], **keys)
    process, sizes = prong.start("run", job, ranks=ranks), []
    for epoch in range(10, 211, 10):
        process.wait_for((job.output.path / f"epoch-{epoch:05}").exists, f"epoch {epoch}")
        sizes.append(private_bytes(process.rank_pid(0) if ranks else process.family()[0]))
    sizes = sizes[::4]
    print("private memory, every 200,000 samples and 400 segments:", sizes)
    assert statistics.median(b - a for a, b in itertools.pairwise(sizes)) < 128 * 1024
    assert sizes[-1] - sizes[0] < 4 * MIB

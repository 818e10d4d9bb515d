"""prong.h on jobs with targets, a sampler, or sizes that vary."""

import ctypes as c
import shutil

import numpy as np
import pytest
import xxhash
from harness import SMALL_RECIPE
from libprong import GPU_DESTINATIONS, READS_DETAILS, Engine, Failure, Status, call
from PIL import Image
from slot_jobs import SAMPLES, make_job, write_dataset

UNTOUCHED = 0xA5
EMULATED = "accelerator=emulated", "threads=1"


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    return write_dataset(tmp_path_factory.mktemp("annotated"))


def fails(status, match, function, *arguments, **options):
    with pytest.raises(Failure, match=match) as failure:
        function(*arguments, **options)
    assert failure.value.status == status


@pytest.mark.parametrize("settings", [("accelerator=none",), EMULATED], ids=["cpu", "gpu"])
def test_only_used_bytes_are_written_and_hashed(prong, libprong, dataset, settings):
    job = prong.job(dataset.section("masks"), [], layout="nhwc")
    with Engine(libprong, job, *settings, flags=READS_DETAILS) as engine:
        details, made = engine.details(), engine.epoch()
        assert (details.sizes_vary, details.max_height, details.max_width) == (1, 70, 81)
        assert (engine.stats.gpu_samples > 0) == (settings == EMULATED)
    for slot, metadata in zip(made.samples, made.metadata, strict=True):
        name = f"{metadata['ids']:04}"
        pixels = np.asarray(Image.open(dataset.images / f"{name}.jpg"))
        parts = {
            0: pixels.tobytes(),
            details.mask_offset: dataset.truth[name].masks.astype(np.uint16).tobytes(),
            details.size_offset: np.array(pixels.shape[:2], np.uint32).tobytes(),
        }
        expected = bytearray([UNTOUCHED]) * len(slot)
        for offset, part in parts.items():
            expected[offset : offset + len(part)] = part
        assert slot.tobytes() == expected
        hashes = np.array([xxhash.xxh3_64_intdigest(part) for part in parts.values()], np.uint64)
        assert metadata["image_hashes"] == xxhash.xxh3_64_intdigest(hashes)


@pytest.mark.parametrize(
    ("recipe", "keys", "message"),
    [
        ([{"resize": {"size": 9}}], {}, "recipe: gives no fixed output size"),
        (SMALL_RECIPE, {"buckets": {"sizes": [[8, 9]]}}, "buckets: .*PRONG_READS_DETAILS"),
        (SMALL_RECIPE, {"sampler": {"samples": 99}}, "samples: .*PRONG_READS_DETAILS"),
    ],
)
def test_a_released_caller_is_refused_what_it_would_misread(
    prong, libprong, small, recipe, keys, message
):
    fails(Status.JOB, message, Engine, libprong, prong.job(small, recipe, **keys))


def test_a_released_caller_gets_the_images_of_a_job_with_targets(prong, libprong, dataset):
    with (
        Engine(libprong, prong.job(dataset.section(), SMALL_RECIPE)) as annotated,
        Engine(libprong, prong.job(dataset.images, SMALL_RECIPE)) as plain,
    ):
        assert np.array_equal(annotated.epoch().view(), plain.epoch().view())
        assert plain.submit(0, 0, 1).wait_for_boxes() is None


def test_an_epoch_may_be_longer_than_its_dataset(prong, libprong, small):
    with Engine(libprong, prong.job(small, sampler={"samples": 99}), flags=READS_DETAILS) as engine:
        assert (engine.describe().samples, engine.details().images) == (99, 45)
        assert engine.epoch().metadata["ids"][98] == engine.explain(0, 98)["id"]
        fails(Status.ARGUMENT, "positions 0 to 98", engine.submit, 0, 99, 1)
        fails(Status.ARGUMENT, "from 0 to 44", engine.submit, 0, 0, 1, ids=[45])
        room = c.create_string_buffer(64)
        fails(Status.ARGUMENT, "no field 0", call, libprong.prong_get_field, engine.handle, 0, room)


def test_a_batch_on_the_gpu_has_its_objects_on_the_host(prong, libprong, dataset):
    job = make_job(prong, dataset, "objects")
    with (
        Engine(libprong, job, *EMULATED, flags=GPU_DESTINATIONS) as gpu,
        Engine(libprong, job, "accelerator=none") as cpu,
    ):
        assert gpu.start()
        made, expected = gpu.submit(0, 0, SAMPLES, is_on_gpu=1), cpu.submit(0, 0, SAMPLES)
        objects = made.wait_for_boxes()
        assert objects == expected.wait_for_boxes()
        assert np.array_equal(made.samples, expected.samples)
        assert gpu.stats.gpu_samples > 0 and any(boxes for boxes, _ in objects)
        for position, (boxes, labels) in enumerate(objects):
            line = cpu.explain(0, position)
            assert (boxes, labels) == (np.float32(line["boxes"]).tolist(), line["box_labels"])


@pytest.mark.parametrize("name", ["masks", "unbounded"])
def test_other_samples_need_host_memory(prong, libprong, dataset, name):
    job, flags = make_job(prong, dataset, name), GPU_DESTINATIONS | READS_DETAILS
    with Engine(libprong, job, *EMULATED, flags=flags) as engine:
        assert not engine.start()
        fails(Status.ARGUMENT, "give host memory", engine.submit, 0, 0, 1, is_on_gpu=1)
        engine.epoch()
        assert engine.stats.gpu_samples > 0


def test_an_image_that_outgrows_its_slot_is_an_error(prong, libprong, dataset, tmp_path):
    folder = shutil.copytree(dataset.images, tmp_path / "copy")
    with Engine(libprong, prong.job(folder, []), flags=READS_DETAILS) as engine:
        Image.new("RGB", (81, 70)).save(folder / "0003.jpg")
        fails(Status.DATASET, "0003.jpg: .*81 x 70 pixels.*has changed", engine.epoch)

"""Batches whose destination is on the GPU. The device is emulated, and its memory is the host's,
except in the last test, which needs a GPU that PyTorch can use."""

import ctypes as c
import threading
import time
from pathlib import Path

import images
import numpy as np
import pytest
from harness import NORMALIZE, SMALL_RECIPE
from libprong import GPU_DESTINATIONS, NO_HASHES, Engine, Failure, Status
from shipped import IMAGE_JOBS

UNTOUCHED = 0xA5
ERASING = {"random_erasing": {"p": 0.7, "value": "random"}}
DTYPES = {"uint8": 1, "float32": 4, "float16": 2, "bfloat16": 2}
SHIPPED = IMAGE_JOBS
WORK, LAUNCH = c.CFUNCTYPE(None), c.CFUNCTYPE(None, c.c_void_p)


class Stream:
    """A trainer's stream. `hold` queues a kernel that runs until `release`."""

    def __init__(self, device, is_default):
        self.device, self.released = device, threading.Event()
        self.handle = c.c_void_p(device.emulated_stream_create(is_default))
        self.argument = None if is_default else self.handle
        self.work = WORK(lambda: self.released.wait(60) and None)

    def hold(self):
        self.device.emulated_stream_queue(self.handle, self.work)

    def release(self):
        self.released.set()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.release()
        self.device.emulated_stream_destroy(self.handle)


@pytest.fixture
def device(prong, monkeypatch):
    path = str(prong.binary.with_name("libprong-emulated.so"))
    monkeypatch.setenv("PRONG_GPU_LIBRARY", path)
    device = c.CDLL(path)
    device.emulated_stream_create.restype = c.c_void_p
    device.emulated_downloaded_bytes.restype = device.emulated_allocator_calls.restype = c.c_long
    yield device
    device.emulated_set_crashed(False)
    device.emulated_call_before_launches(None)


def with_gpu(libprong, job, *settings, flags=GPU_DESTINATIONS):
    defaults = "accelerator=gpu", "plan.cut=before_decode", "threads=1"
    return Engine(libprong, job, *defaults, *settings, flags=flags)


def on_cpu(libprong, job, *settings):
    return Engine(libprong, job, *settings, "accelerator=none")


def on_gpu(engine, *arguments, stream=None, **options):
    return engine.submit(*arguments, is_on_gpu=1, gpu_stream=stream and stream.argument, **options)


def assert_same(made, expected, rows=slice(None)):
    assert np.array_equal(made.samples, expected.samples[rows])
    for name in ("labels", "ids", "positions", "valid"):
        assert np.array_equal(made.metadata[name], expected.metadata[name][rows]), name


def fails(status, match, function, *arguments, **options):
    with pytest.raises(Failure, match=match) as failure:
        function(*arguments, **options)
    assert failure.value.status == status


@pytest.fixture(scope="module")
def few(module_prong, tmp_path_factory):
    files = images.plain_files(3, size=(320, 240))
    return module_prong.pack(images.write_files(tmp_path_factory.mktemp("few"), files))


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    """Under accelerator_memory_mib=1, the image at position 3 of 6 is too large for the device."""
    files = images.plain_files(5, classes=1)
    files["class0/0002x.jpg"] = images.encode(images.picture((900, 700)))
    return images.write_files(tmp_path_factory.mktemp("mixed"), files)


@pytest.fixture
def mixed_job(prong, mixed):
    recipe = [{"resize": {"size": [16, 16]}}]
    return prong.job(mixed, recipe, shuffle=False, accelerator_memory_mib=1)


@pytest.mark.parametrize("job", SHIPPED, ids=lambda path: path.stem)
def test_a_shipped_job_gives_the_bytes_of_host_memory(libprong, few, job):
    settings = f"dataset.path={few}", "accelerator=emulated", "accelerator_memory_mib=128"
    with on_cpu(libprong, job, *settings) as cpu, with_gpu(libprong, job, *settings) as engine:
        assert engine.start()
        assert_same(on_gpu(engine, 0, 0, 3).wait(), cpu.submit(0, 0, 3).wait())
        assert (engine.stats.gpu_samples, engine.warnings) == (3, [])


@pytest.mark.parametrize("layout", ["nchw", "nhwc"])
@pytest.mark.parametrize("dtype", DTYPES)
def test_slices_of_a_tensor_at_any_alignment(prong, libprong, device, small, dtype, layout):
    recipe = [{"random_resized_crop": {"size": [5, 12]}}, NORMALIZE, ERASING]
    job = prong.job(small, recipe, dtype=dtype, layout=layout)
    with on_cpu(libprong, job) as cpu, with_gpu(libprong, job) as engine:
        expected = cpu.submit(0, 0, 9).wait()
        assert expected.erasures().any() == (dtype == "uint8")
        size = expected.info.sample_bytes
        for start in range(64, 64 + 4 * DTYPES[dtype], DTYPES[dtype]):
            tensor = np.full(9 * size + 160, UNTOUCHED, np.uint8)
            wanted = tensor.copy()
            for first, count in [(3, 1), (0, 3), (4, 5)]:
                offset = start + first * size
                on_gpu(engine, 0, first, count, destination=tensor.ctypes.data + offset).wait()
                wanted[offset:][: count * size] = expected.samples[first:][:count].ravel()
                assert np.array_equal(tensor, wanted)
        assert (engine.stats.cpu_samples, engine.warnings) == (0, [])


@pytest.mark.parametrize("flags", [0, GPU_DESTINATIONS, GPU_DESTINATIONS | NO_HASHES])
def test_ids_sizes_and_host_batches_mix(prong, libprong, device, damaged, flags):
    job = prong.job(damaged, batch_size=4, epochs=3, size_schedule={1: 8})
    with on_cpu(libprong, job) as cpu, with_gpu(libprong, job, "threads=3", flags=flags) as engine:
        ids = [5, 0, 5, 11, cpu.describe().samples - 1, 2, 7]
        batches = [(epoch, first, 7, ids) for epoch in (0, 2, 0) for first in (0, 1000)]
        made = []
        for batch in batches:
            assert engine.start(batch[0])
            made += [(batch, on_gpu(engine, *batch)), (batch, engine.submit(*batch))]
        for batch, request in reversed(made):
            assert_same(request.wait(), cpu.submit(*batch).wait())
        assert engine.stats.gpu_samples > 0
        assert not any("accelerator" in line for line in engine.warnings)


def test_only_checked_samples_are_downloaded_and_nothing_is_allocated(
    prong, libprong, device, small
):
    # Measuring the cuts must not download either. The second thread only has the CPU.
    job = prong.job(small, [{"resize": {"size": [4, 4]}}], batch_size=2, accelerator_memory_mib=8)
    downloaded = device.emulated_downloaded_bytes()
    with (
        on_cpu(libprong, job) as cpu,
        with_gpu(libprong, job, "threads=2", "plan.cut=auto") as engine,
    ):
        expected = cpu.epoch()
        assert engine.start()
        allocations = device.emulated_allocator_calls()
        while engine.stats.gpu_samples < 20 or not engine.stats.cpu_samples:
            assert_same(on_gpu(engine, 0, 0, 45).wait(), expected)
            assert engine.warnings == []
        checked = (device.emulated_downloaded_bytes() - downloaded) / expected.info.sample_bytes
        # One in the self-test, the first batch, and one in 256.
        assert 3 <= checked <= 4 + engine.stats.gpu_samples // 256
        assert device.emulated_allocator_calls() == allocations


@pytest.mark.parametrize("is_default", [False, True])
@pytest.mark.parametrize("first, maker", [(0, "gpu_samples"), (3, "cpu_samples")])
def test_nothing_is_written_before_the_trainers_work_ends(
    libprong, device, mixed_job, first, maker, is_default
):
    with on_cpu(libprong, mixed_job) as cpu, with_gpu(libprong, mixed_job) as engine:
        with Stream(device, is_default) as stream:
            stream.hold()
            request = on_gpu(engine, 0, first, 1, stream=stream)
            fails(Status.TIMEOUT, "still", request.wait, 0.25)
            assert (request.samples == UNTOUCHED).all()
        assert_same(request.wait(), cpu.epoch(), slice(first, first + 1))
        assert getattr(engine.stats, maker) == 1


@pytest.mark.parametrize("earlier, later", [(1, 3), (2, 4)], ids=["too large", "streams busy"])
def test_a_batch_does_not_wait_for_later_work(libprong, device, mixed_job, earlier, later):
    """The later sample is one that the thread would make on the CPU."""
    with on_cpu(libprong, mixed_job) as cpu, with_gpu(libprong, mixed_job) as engine:
        with Stream(device, False) as first, Stream(device, False) as second:
            first.hold()
            with Stream(device, False) as start:
                # The thread waits to upload this sample until all the others are queued.
                start.hold()
                on_gpu(engine, 0, 3, 1, stream=start)
                requests = [on_gpu(engine, 0, 0, 1, stream=first)]
                requests += [on_gpu(engine, 0, 1, 1, stream=second) for _ in range(earlier - 1)]
                second.hold()
                last = on_gpu(engine, 0, later, 1, stream=second)
            fails(Status.TIMEOUT, "still", requests[0].wait, 0.25)
            first.release()
            for position, request in enumerate(requests):
                assert_same(request.wait(10), cpu.epoch(), slice(position, position + 1))
            assert (last.samples == UNTOUCHED).all()
        assert_same(last.wait(), cpu.epoch(), slice(later, later + 1))


@pytest.mark.parametrize("ending", ["cancel", "close", "error"])
def test_nothing_is_written_after_the_end(prong, libprong, device, ending):
    files = images.plain_files(2, classes=1) | {"class0/z.jpg": b""}
    dataset = images.write_files(prong.folder / "data", files)
    job = prong.job(dataset, shuffle=False, on_error="fail", batch_size=2)
    with Stream(device, False) as stream, with_gpu(libprong, job) as engine:
        stream.hold()
        # The thread meets the bad image once it has given the first two to the device.
        request = on_gpu(engine, 0, 0, 3 if ending == "error" else 2, stream=stream)
        time.sleep(0.1)
        threading.Timer(0.15, stream.release).start()
        if ending == "error":
            fails(Status.BAD_IMAGE, "z.jpg", request.wait)
        elif ending == "cancel":
            libprong.prong_cancel(request.handle)
        else:
            libprong.prong_close(engine.handle)
            engine.handle = None
        request.samples[:] = 0
        stream.released.wait()
        time.sleep(0.1)
        assert not request.samples.any()


def test_wrong_kernels_lose_nothing(prong, libprong, device, small, monkeypatch):
    monkeypatch.setenv("PRONG_TEST_GPU_FAULT", "kernels")
    job = prong.job(small, batch_size=4)
    with on_cpu(libprong, job) as cpu, with_gpu(libprong, job, "threads=2") as engine:
        made = [on_gpu(engine, 0, 0, 45).wait() for _ in range(2)]
        [warning] = engine.warnings
        assert "bytes differ" in warning and engine.stats.gpu_samples == 0
        expected = cpu.epoch()
    for request in made:
        assert_same(request, expected)


def test_kernels_that_run_after_a_mismatch_do_not_spoil_the_redone_batch(
    prong, libprong, device, small, monkeypatch
):
    monkeypatch.setenv("PRONG_TEST_GPU_FAULT", "kernels")
    job = prong.job(small, batch_size=2)
    with on_cpu(libprong, job) as cpu, with_gpu(libprong, job) as engine:
        expected = cpu.submit(0, 0, 4).wait()
        tensor = np.zeros_like(expected.samples)
        engine.start()
        delay = LAUNCH(lambda at: time.sleep(0.01 if at == tensor.ctypes.data else 0.08))
        device.emulated_call_before_launches(delay)
        on_gpu(engine, 0, 0, 4, destination=tensor.ctypes.data).wait()
    assert np.array_equal(tensor, expected.samples)


@pytest.mark.parametrize("moment", ["before the batch", "during it"])
def test_a_dead_device_fails_the_batch(prong, libprong, device, small, moment):
    with with_gpu(libprong, prong.job(small)) as engine, Stream(device, False) as stream:
        on_gpu(engine, 0, 0, 4).wait()
        stream.hold()
        request = on_gpu(engine, 0, 0, 4, stream=stream) if moment == "during it" else None
        device.emulated_set_crashed(True)
        stream.release()
        attempt = request.wait if request else lambda: on_gpu(engine, 0, 0, 4)
        fails(Status.ACCELERATOR, "device fault.*accelerator: none", attempt)


def test_what_cannot_be_on_the_gpu_is_refused(prong, libprong, device, small, monkeypatch):
    job = prong.job(small, SMALL_RECIPE)
    with on_cpu(libprong, job) as engine:
        assert not engine.start()
        fails(Status.ARGUMENT, "epoch", engine.start, -1)
        fails(Status.ARGUMENT, "uses no GPU.*prong_start", on_gpu, engine, 0, 0, 1)
        expected = engine.epoch()
    with Engine(libprong, job, flags=1) as engine:
        fails(Status.ARGUMENT, "PRONG_JOB_ONLY", engine.start)
    with with_gpu(libprong, job) as engine:
        fails(Status.ARGUMENT, "per-thread", engine.submit, 0, 0, 1, is_on_gpu=1, gpu_stream=2)
        monkeypatch.setenv("PRONG_TEST_GPU_FAULT", "foreign")
        fails(Status.ARGUMENT, "gpu is 0.*not memory of the engine's GPU", on_gpu, engine, 0, 0, 1)
        # The caller's current device must not change either.
        monkeypatch.setenv("PRONG_TEST_GPU_FAULT", "main")
        assert_same(on_gpu(engine, 0, 0, 45).wait(), expected)
        assert engine.warnings == []


@pytest.mark.skipif(
    not any(Path("/dev", name).exists() for name in ("kfd", "nvidiactl", "dxg")),
    reason="this machine has no GPU driver",
)
@pytest.mark.parametrize("dtype, layout", [("uint8", "nchw"), ("float16", "nhwc")])
@pytest.mark.parametrize("job", SHIPPED, ids=lambda path: path.stem)
def test_a_real_gpu_writes_into_a_tensor(libprong, few, job, dtype, layout):
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available():
        pytest.skip("this PyTorch sees no GPU")
    settings = f"dataset.path={few}", f"output.dtype={dtype}", f"output.layout={layout}"
    ids = [0, 1, 2] * 20
    with on_cpu(libprong, job, *settings) as cpu:
        expected = cpu.submit(0, 0, len(ids), ids).wait().samples
    with with_gpu(libprong, job, *settings, "threads=2", "batch_size=4") as engine:
        assert engine.start()
        for stream in (torch.cuda.default_stream(), torch.cuda.Stream()):
            with torch.cuda.stream(stream):
                tensor = torch.zeros(expected.size + 4, dtype=torch.uint8, device="cuda")
                torch.cuda._sleep(200_000_000)
                seen = tensor.clone()
            place = {"destination": tensor.data_ptr() + 2, "gpu_stream": stream.cuda_stream}
            engine.submit(0, 0, len(ids), ids, is_on_gpu=1, **place).wait()
            assert np.array_equal(tensor.cpu().numpy(), np.pad(expected.ravel(), 2))
            assert not seen.any()
        assert engine.stats.gpu_samples > 0 and engine.warnings == []

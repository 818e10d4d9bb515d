"""The stream of a job, made in this process."""

import contextlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from ..delivery import Delivery
from ..epoch_order import check_order
from ..errors import JobError, ProngError, missing_epoch_error
from ..source import BatchReader, ReadRequest
from ..threads import default_threads, engine_threads
from .engine import Engine
from .job import Job, JobArgument
from .library import ACCELERATORS, Flag
from .reader import EngineReader


@dataclass(frozen=True)
class JobStream:
    name: str
    samples: int
    job_epochs: int
    classes: list[str]
    order: dict[str, Any]
    repeatable: bool
    # Released pickles of a Loader lack these three.
    images: int = 0
    bucket_run: int | None = None
    has_labels: bool = True

    @classmethod
    def of(cls, name: str, engine: Engine) -> "JobStream":
        info, details = engine.info, engine.details
        order = {"dataset": f"{info.fingerprint:016x}", "seed": info.seed}
        order |= {"shuffle": bool(info.shuffle), "repeats": info.repeats}
        hashes = {"sampler": details.sampler_hash, "buckets": details.buckets_hash}
        order |= {key: f"{value:016x}" for key, value in hashes.items() if value}
        return cls(
            name,
            info.samples,
            info.epochs,
            engine.classes(),
            order,
            bool(info.is_repeatable),
            details.images,
            details.bucket_run or None,
            engine.has_labels(),
        )

    def has_epoch(self, epoch: int) -> bool:
        return self.repeatable or epoch < self.job_epochs

    def missing_epoch_error(self, epoch: int) -> ProngError:
        return missing_epoch_error(
            self.name,
            epoch,
            self.job_epochs,
            'pass set={"epochs": "unlimited"}, or a larger number',
        )


def fit_to_devices(job: Job, outline: Engine, delivery: Delivery[Any]) -> Job:
    """Uses the GPU that the batches go to, and otherwise one only if the job requires it."""
    accelerator = ACCELERATORS[outline.info.accelerator]
    if gpu := delivery.gpu_memory():
        if accelerator in gpu.accelerators:
            return replace(job, gpu=gpu.index, flags=job.flags | Flag.GPU_DESTINATIONS)
        return job
    return job.override({"accelerator": "none"}) if accelerator == "auto" else job


def _fit_dtype(job: Job, outline: Engine, delivery: Delivery[Any], needs_pixels: bool) -> Job:
    """Normalising as a sample is stored gives the reader's result, for much less."""
    views = [view.format for view in outline.layout(0).views]
    if needs_pixels and views[0].dtype == "float32":
        as_pixels = job.override({"output.dtype": "uint8"})
        with contextlib.suppress(JobError):
            if all(
                view.format.deferred for view in Engine.without_dataset(as_pixels).layout(0).views
            ):
                return as_pixels
    # Padding copies each image, which is then the cheapest time to normalise it.
    if delivery.raw or outline.details.sizes_vary or outline.details.bucket_run:
        return job
    if not all(view.deferred for view in views):
        return job
    # The engine's noise differs from the reader's in the last bits.
    has_noise = any(step["args"].get("v") == "random" for view in views for step in view.deferred)
    return job if has_noise and delivery.is_on_cpu else job.override({"output.dtype": "float32"})


def _open_fitted(job: Job, fitted: Job) -> tuple[Job, Engine]:
    """Another dtype gives the same batches only for images, and only the dataset tells that."""
    if fitted is not job:
        with contextlib.suppress(JobError):
            engine = Engine(fitted)
            if not engine.details.is_array:
                return fitted, engine
            engine.close()
    return job, Engine(job)


class JobSource:
    def __init__(
        self,
        job: JobArgument,
        overrides: Mapping[str, Any],
        delivery: Delivery[Any],
        *,
        batch_size: int,
        threads: int | None,
        world_size: int,
        needs_pixels: bool,
    ) -> None:
        given = Job.read(job).override(overrides)
        given = replace(given, flags=given.flags | Flag.READS_DETAILS)
        outline = Engine.without_dataset(given)
        threads = threads or outline.info.threads or engine_threads(world_size)
        placed = fit_to_devices(given, outline, delivery)
        if run := outline.details.bucket_run:  # which would otherwise follow batch_size
            placed = placed.override({"buckets.run": run})
        # No CSD is used here, and its keys need not suit this batch size.
        placed = placed.override({"threads": threads, "batch_size": batch_size, "csd": None})
        self._engine: Engine | None
        self._job, self._engine = _open_fitted(
            placed, _fit_dtype(placed, outline, delivery, needs_pixels)
        )
        self.name = self._job.name
        self._stream = JobStream.of(self.name, self._engine)

    def stream(self, reload: bool = False) -> JobStream:
        return self._stream

    def paths(self) -> list[str]:
        return self._open().paths()

    def labels(self) -> list[int]:
        return self._open().labels()

    def open_reader(self, request: ReadRequest) -> BatchReader:
        if request.global_steps.starting_at(request.place).rows.start:
            check_order(request.place, None, self.name)
        engine, delivery = self._open(), request.delivery
        return EngineReader(
            engine,
            self._stream,
            request.global_steps,
            request.place,
            delivery=delivery,
            gpu=delivery.gpu_memory() if self._job.flags & Flag.GPU_DESTINATIONS else None,
            prefetch=request.prefetch,
            threads=min(engine.info.threads, default_threads(request.global_steps.world.size)),
        )

    def rejoin(self) -> None:
        pass

    def release(self) -> None:
        pass

    def close(self) -> None:
        if self._engine:
            self._engine.close()
        self._engine = None

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_engine": None}

    def _open(self) -> Engine:
        if not (self._engine and self._engine.is_usable):
            engine = Engine(self._job)
            if JobStream.of(self.name, engine).order != self._stream.order:
                raise ProngError(
                    f"the dataset of {self.name} has changed since the Loader was made, or its "
                    "relative path now leads elsewhere; make a new Loader"
                )
            self._engine = engine
        return self._engine

"""Iteration, epochs and checkpoints, which the NumPy and PyTorch loaders share.

A pass is one `for` loop over a loader. Users pickle loaders, so the names of a loader's attributes,
and of the classes that they hold, must stay readable by later versions.
"""

import functools
import os
import weakref
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Generic, Literal, TypeVar

from .attributes import Assignable, Dataset, Sampler, refuse_index
from .batch import ArrayT, Batch
from .checkpoint import check_state
from .collate import Collate, apply_collate, check_collate
from .cursor import check_consumer_name
from .delivery import Delivery, HostBatch
from .engine.job import JobArgument
from .engine.source import JobSource
from .errors import ConsumerInUseError, check_integer
from .misuse import AbandonedPasses, check_accelerate, check_dataloader_worker, check_jax
from .read_ahead import ReadAhead
from .read_methods import Direct, check_direct
from .sample_transform import SampleTransform, Unconverted
from .source import ReadRequest, Source
from .staged import StagedSource
from .steps import GlobalStep, GlobalSteps, Place
from .throughput import ThroughputMeter
from .world import FROM_ARGUMENTS, FoundWorld, World, find_world, given_world, log_world_once
from .xxh3 import import_xxh3

DEFAULT_PREFETCH = 2
DEFAULT_TIMEOUT = 600.0

LoaderT = TypeVar("LoaderT", bound="BaseLoader[Any]")
Last = Literal["pad", "short", "drop"]


@dataclass
class _Prefetcher:
    """The reading thread, and the global step that it will deliver next."""

    read_ahead: ReadAhead
    meter: ThroughputMeter
    global_steps: GlobalSteps
    next_global_step: GlobalStep
    order: str | None
    """The order of the rows before that step."""
    finalizer: "weakref.finalize[[], Any]"
    """Stops the thread, when called or when the loader is garbage collected."""

    def continues_with(self, global_steps: GlobalSteps, place: Place) -> bool:
        global_step = global_steps.starting_at(place)
        is_same = self.global_steps == global_steps and self.next_global_step == global_step
        is_same_order = global_step.rows.start == 0 or self.order == place.order
        return self.finalizer.alive and is_same and is_same_order


class BaseLoader(Generic[ArrayT]):
    # Lightning expects this of anything that has a sampler.
    batch_sampler = None
    __getitem__ = property(refuse_index)

    # Defaults, since an earlier version's pickle lacks these.
    _prefetcher: _Prefetcher | None = None
    _short_last = False
    _batch_collate: Collate | None = None
    _sample_transform: SampleTransform | None = None
    _steps_per_epoch: int | None = None
    _made_by: int | None = None
    _read_method: str | None = None
    _was_told_epoch = _was_refused = False

    def __init__(
        self,
        path: str | os.PathLike[str],
        batch_size: int,
        delivery: Delivery[ArrayT],
        *,
        consumer: str | None,
        rank: int | None,
        world_size: int | None,
        drop_last: bool,
        verify: bool,
        prefetch: int,
        timeout: float | None,
        threads: int | None,
        copy: bool,
        steps_per_epoch: int | None,
        last: Last | None,
        collate: Collate | None,
        transform: Callable[[Any], Any] | None,
        direct: Direct,
    ) -> None:
        if timeout is not None and not timeout >= 0:
            raise ValueError(f"timeout must be seconds, or None for no limit, not {timeout}")
        if verify:
            import_xxh3()
        if last not in (None, "pad", "short", "drop"):
            raise ValueError(f'last must be "pad", "short" or "drop", not {last!r}')
        if drop_last and last not in (None, "drop"):
            raise ValueError(f"drop_last=True contradicts last={last!r}; give only one of them")
        self._batch_size = check_integer("batch_size", batch_size, 1)
        self._prefetch = check_integer("prefetch", prefetch, 1)
        if steps_per_epoch is not None:
            self._steps_per_epoch = check_integer("steps_per_epoch", steps_per_epoch, 1)
        self._batch_source: Source = StagedSource(
            Path(path).expanduser().absolute(),
            check_consumer_name(consumer),
            timeout,
            verify,
            copy,
            None if threads is None else check_integer("threads", threads, 1),
            direct=check_direct(direct),
        )
        self._made_by = os.getpid()
        self._given_world = given_world(rank, world_size)
        self._drop_last, self._short_last = drop_last or last == "drop", last == "short"
        self._delivery, self._batch_collate = delivery, check_collate(collate)
        self._sample_transform = None if transform is None else SampleTransform(transform, delivery)
        self._place = Place(0, 0)  # after the last batch that was yielded
        self._pass_start = Place(0, 0)  # where the next pass begins

    @classmethod
    def from_job(
        cls: type[LoaderT],
        job: JobArgument,
        batch_size: int,
        *,
        set: Mapping[str, Any] | None = None,
        **options: Any,
    ) -> LoaderT:
        """A loader whose threads make a job's stream in this process, with nothing staged.

        Its batches and checkpoints are those of a loader of that job's output.

        Args:
            job: The path of a job file, or a dict of its keys. It needs no `output.path`.
            batch_size: The batch size of each rank.
            set: Replaces keys of the job, as `--set` does: `{"dataset.path": "photos"}`.
            options: As for the class. `threads` is the number of workers. `consumer`, `timeout`,
                `verify`, `copy` and `direct` have no effect.
        """
        loader = cls(".", batch_size, **options)
        loader._batch_source = JobSource(
            job,
            set or {},
            loader._reading_delivery,
            batch_size=loader._batch_size,
            threads=options.get("threads"),
            world_size=loader.world_size,
            needs_pixels=loader._sample_transform is not None,
        )
        return loader

    @property
    def batch_size(self) -> int:
        """The batch size of each rank."""
        return self._batch_size

    @property
    def rank(self) -> int:
        return self._world.rank

    @property
    def world_size(self) -> int:
        return self._world.size

    @property
    def epoch(self) -> int:
        """The epoch of the current pass, or else of the next one."""
        return self._place.epoch

    @property
    def epochs(self) -> int:
        """The number of epochs that the job's latest run makes."""
        return self._batch_source.stream(reload=True).job_epochs

    @property
    def read_method(self) -> str | None:
        """How the latest batch was read: "buffered", "o_direct", "cufile" or "hipfile".

        It is None before the first batch, and for `from_job`.
        """
        return self._read_method

    @Assignable
    def sampler(self) -> Sampler:
        """Has `set_epoch`, where PyTorch Lightning and DDP scripts look for it."""
        return Sampler(self)

    @functools.cached_property
    def dataset(self) -> Dataset:
        """Has a length, `classes` and `targets`."""
        return Dataset(self._batch_source)

    @property
    def samples(self) -> int:
        """The number of samples in an epoch, over all ranks."""
        return self._batch_source.stream().samples

    @property
    def classes(self) -> list[str]:
        """The class names, indexed by label."""
        return self._batch_source.stream().classes

    @functools.cached_property
    def paths(self) -> list[str]:
        """Each sample's path within the dataset, by id."""
        return self._batch_source.paths()

    def __len__(self) -> int:
        """The number of batches in a whole epoch, which is the same on every rank."""
        return self._global_steps().per_epoch

    def __iter__(self) -> Iterator[Batch[ArrayT]]:
        """Yields one epoch, or after `load_state_dict` the rest of one.

        A pass that is left early does not count: the next begins where it began. After an error
        from the loader, the next pass resumes where this one stopped.
        """
        return self._iterate(self._batch_collate)

    def _iterate(self, collate: Collate | None) -> Iterator[Batch[ArrayT]]:
        place = self._place = self._pass_start
        self._begin_pass(place)
        global_steps, next_epoch = self._global_steps(), Place(place.epoch + 1, 0)
        self._prefetch_from(global_steps, place)
        try:
            self._batch_source.rejoin()
        except BaseException:
            # What was read ahead may come from segments that are to be made again.
            self._stop_prefetching()
            raise
        stream = self._batch_source.stream()
        this_pass = self._abandoned_passes.begin(place)
        while (global_step := global_steps.starting_at(place)).epoch == place.epoch:
            host = self._take(global_steps, place)
            host.choose_target(stream.has_labels)
            if self._sample_transform:
                self._sample_transform.apply(host, stream.order["seed"], place.epoch)
            batch = apply_collate(collate, self._delivery.deliver(host))
            place = self._place = global_step.end._replace(order=host.order)
            # Every pass of a repeatable output is the same anyway.
            this_pass.batches += not stream.repeatable
            if global_steps.starting_at(place).epoch != place.epoch:
                # Before the yield, since a trainer that counts its batches never asks for more.
                self._pass_start = next_epoch
                self._abandoned_passes.forget()
            del host
            try:
                yield batch
            except GeneratorExit:
                self._abandoned_passes.abandon(this_pass)
                raise
            if self._place != place:
                raise RuntimeError(
                    "this pass is out of date: set_epoch, load_state_dict or another pass has "
                    "moved the Loader; start a new for loop"
                )
        self._place = self._pass_start = next_epoch

    def set_epoch(self, epoch: int) -> None:
        """Chooses the next pass's epoch. If that is a loaded checkpoint's, its row is kept."""
        is_same = check_integer("epoch", epoch, 0) == self._pass_start.epoch
        self._move_to(self._pass_start if is_same else Place(int(epoch), 0))

    def state_dict(self) -> dict[str, Any]:
        """A checkpoint after the last batch yielded: plain values, the same on every rank."""
        epoch, row, order = self._place
        wrr = {"wrr_order": order} if order else {}
        return {"epoch": epoch, "row": row, **self._batch_source.stream().order, **wrr}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Makes the next pass resume from a checkpoint, at any batch size and world size."""
        check_state(state, self._batch_source.stream().order, self._batch_source.name)
        epoch, row = (check_integer(f"the state's {k}", state[k], 0) for k in ("epoch", "row"))
        if row > self.samples:
            raise ValueError(f"the state's row must be at most {self.samples}, not {row}")
        self._move_to(Place(epoch, row, state.get("wrr_order") if row else None))

    def close(self) -> None:
        """Stops the threads. A runtime still keeps the segments that this consumer needs."""
        self._end_prefetching()
        self._batch_source.close()

    def release(self) -> None:
        """Closes, and lets the runtime continue without this consumer, as `prong release` does.

        It releases all ranks, so call it when all have stopped. A new pass rejoins.
        """
        self.close()
        # The name belongs to the trainer that was there first.
        if not self._was_refused:
            self._batch_source.release()

    def __enter__(self: LoaderT) -> LoaderT:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __getstate__(self) -> dict[str, Any]:
        """A copy resumes as if from a checkpoint, with a thread of its own."""
        state = {**self.__dict__, "_prefetcher": None, "_pass_start": self._place}
        state.pop("_abandoned_passes", None)
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        if "_batch_source" not in state:  # an earlier version's loader held these itself
            names = ("_folder", "_consumer_name", "_timeout", "_verify")
            folder, consumer, timeout, verify = (state[name] for name in names)
            copy, threads = state.get("_copy", True), state.get("_threads")
            source = self._batch_source = StagedSource(
                folder, consumer, timeout, verify, copy, threads
            )
            if manifest := state.get("_manifest"):
                source.manifest = replace(manifest, job_epochs=manifest.epochs)

    def __repr__(self) -> str:
        name = self._batch_source.name
        return f"<prong Loader of {name} at epoch {self.epoch}, row {self._place.row}>"

    @property
    def _reading_delivery(self) -> Delivery[Any]:
        return Unconverted(self._delivery) if self._sample_transform else self._delivery

    @functools.cached_property
    def _abandoned_passes(self) -> AbandonedPasses:
        return AbandonedPasses()

    def _find_world(self) -> FoundWorld:
        # Not cached, since a loader may be made before the process group, or sent to other ranks.
        return FoundWorld(self._given_world, FROM_ARGUMENTS) if self._given_world else find_world()

    @property
    def _world(self) -> World:
        return self._find_world().world

    def _global_steps(self) -> GlobalSteps:
        return GlobalSteps(
            self.samples,
            self._batch_size,
            self._world,
            self._drop_last,
            self._steps_per_epoch,
            self._short_last,
            self._batch_source.stream().bucket_run,
        )

    def _check_epoch(self, epoch: int, reload: bool) -> None:
        if reload or not self._batch_source.stream().has_epoch(epoch):
            stream = self._batch_source.stream(reload=True)
            if not stream.has_epoch(epoch):
                raise stream.missing_epoch_error(epoch)

    def _move_to(self, place: Place) -> None:
        self._place = self._pass_start = place
        self._was_told_epoch = True
        self._abandoned_passes.forget()

    def _begin_pass(self, place: Place) -> None:
        check_dataloader_worker(
            own_world=self._given_world if self._made_by == os.getpid() else None,
            knows_epoch=self._was_told_epoch
            or place.epoch > 0
            or self._batch_source.stream().repeatable,
        )
        found = self._find_world()
        check_accelerate(
            found.world, None if self._batch_source.stream().repeatable else place.epoch
        )
        check_jax(found)
        log_world_once(found)
        self._check_epoch(place.epoch, reload=False)

    def _take(self, global_steps: GlobalSteps, place: Place) -> HostBatch:
        try:
            # The thread ends after the last epoch that it knows of, but the job may have more now.
            while True:
                prefetcher = self._prefetch_from(global_steps, place)
                if host := prefetcher.read_ahead.take():
                    break
                self._stop_prefetching()
                self._check_epoch(place.epoch, reload=True)
            # The file may have been cut short while the batch waited.
            for rows in host.mapped.values():
                rows.check()
        except BaseException as error:
            self._pass_start = self._place
            self._was_refused = isinstance(error, ConsumerInUseError)
            self._abandoned_passes.forget()
            self._stop_prefetching()
            raise
        global_step = prefetcher.next_global_step
        prefetcher.next_global_step = global_steps.starting_at(global_step.end)
        prefetcher.order, self._read_method = host.order, host.read_method
        prefetcher.meter.add_samples(len(global_step.rows))
        return host

    def _end_prefetching(self) -> None:
        if self._prefetcher:
            self._prefetcher.finalizer.detach()
            self._prefetcher.read_ahead.close()
        self._prefetcher = None

    def _stop_prefetching(self) -> None:
        """Keeps the meter, and does not join the thread, which would delay an interrupt."""
        if self._prefetcher:
            self._prefetcher.finalizer()

    def _prefetch_from(self, global_steps: GlobalSteps, place: Place) -> _Prefetcher:
        """Keeps the reading thread if it goes on from this place, and otherwise starts one."""
        prefetcher = self._prefetcher
        if prefetcher is None or prefetcher.read_ahead.in_forked_child:
            meter = ThroughputMeter()
        elif prefetcher.continues_with(global_steps, place):
            return prefetcher
        else:
            meter = prefetcher.meter
        self._end_prefetching()
        request = ReadRequest(
            global_steps, place, self._given_world, self._reading_delivery, meter, self._prefetch
        )
        try:
            reader = self._batch_source.open_reader(request)
        except ConsumerInUseError:
            self._was_refused = True
            raise
        self._was_refused = False
        read_ahead = ReadAhead(reader, self._prefetch, meter)
        finalizer = weakref.finalize(self, read_ahead.stop)
        self._prefetcher = _Prefetcher(
            read_ahead, meter, global_steps, global_steps.starting_at(place), place.order, finalizer
        )
        return self._prefetcher

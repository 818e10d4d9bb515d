"""Passes, epochs and checkpoints: all that the NumPy and PyTorch loaders share."""

import functools
import json
import os
import weakref
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

from .batch import ArrayT, Batch
from .cursor import Consumer, check_consumer_name
from .delivery import Delivery, HostBatch
from .errors import ProngError, whole_number
from .manifest import MANIFEST_FILE, Manifest
from .pace import Pace
from .read_ahead import ReadAhead
from .reader import Reader
from .steps import Place, Step, Steps
from .waiting import wait_for
from .world import World, find_world, given_world
from .xxh3 import import_xxh3

DEFAULT_PREFETCH = 2
DEFAULT_TIMEOUT = 600.0

LoaderT = TypeVar("LoaderT", bound="BaseLoader[Any]")


@dataclass
class _Feed:
    """The reading thread, and the step that it will hand over next."""

    read_ahead: ReadAhead
    pace: Pace
    steps: Steps
    next_step: Step
    stop_with_loader: "weakref.finalize[[], Any]"


class BaseLoader(Generic[ArrayT]):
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
    ) -> None:
        if timeout is not None and not timeout >= 0:
            raise ValueError(f"timeout must be seconds, or None for no limit, not {timeout}")
        if verify:
            import_xxh3()
        self._folder = Path(path).expanduser().absolute()
        self._batch_size = whole_number("batch_size", batch_size, 1)
        self._prefetch = whole_number("prefetch", prefetch, 1)
        self._consumer_name = check_consumer_name(consumer)
        self._given_world = given_world(rank, world_size)
        self._delivery, self._drop_last = delivery, drop_last
        self._verify, self._timeout = verify, timeout
        self._place = Place(0, 0)  # after the last batch that was handed over
        self._pass_start = Place(0, 0)  # where the next pass begins
        self._feed: _Feed | None = None

    @property
    def batch_size(self) -> int:
        """Of each rank."""
        return self._batch_size

    @property
    def rank(self) -> int:
        return self._world.rank

    @property
    def world_size(self) -> int:
        return self._world.size

    @property
    def epoch(self) -> int:
        """That of the pass under way, or else of the next one."""
        return self._place.epoch

    @property
    def epochs(self) -> int:
        """How many the job makes."""
        self._manifest = self._manifest.read_again()
        return self._manifest.epochs

    @property
    def samples(self) -> int:
        """In an epoch, over all ranks."""
        return self._manifest.samples

    @property
    def classes(self) -> list[str]:
        """The names, by label."""
        return self._manifest.classes

    @functools.cached_property
    def paths(self) -> list[str]:
        """Each sample's path within the dataset, by id."""
        path = self._folder / "paths.jsonl"
        lines = wait_for(self._folder, path.name, self._timeout, path.read_bytes).splitlines()
        return [json.loads(line) for line in lines]

    def __len__(self) -> int:
        """The steps of a whole epoch, which are the same on every rank."""
        return self._steps().per_epoch

    def __iter__(self) -> Iterator[Batch[ArrayT]]:
        """Yields one epoch, or after `load_state_dict` the rest of one.

        A pass that is left early does not count, as with a DataLoader: the next begins where it
        began. One that a loader's error ends is taken up where it stopped.
        """
        place = self._place = self._pass_start
        self._check_epoch(place.epoch)
        steps, next_epoch = self._steps(), Place(place.epoch + 1, 0)
        step = steps.starting_at(place)
        self._feed_from(steps, step)
        if consumer := self._consumer():
            consumer.rejoin()
        while step.epoch == place.epoch:
            batch = self._delivery.deliver(self._take(steps, step))
            place = self._place = step.end
            step = steps.starting_at(place)
            if step.epoch != place.epoch:
                # Already now, since a trainer that counts its steps never asks for one more.
                self._pass_start = next_epoch
            yield batch
            if self._place != place:
                raise RuntimeError(
                    "this pass is out of date: set_epoch, load_state_dict or another pass has "
                    "moved the Loader; start a new for loop"
                )
        self._place = self._pass_start = next_epoch

    def set_epoch(self, epoch: int) -> None:
        """Chooses the next pass's epoch. Naming that of a loaded checkpoint keeps its place."""
        if whole_number("epoch", epoch, 0) != self._pass_start.epoch:
            self._pass_start = Place(int(epoch), 0)
        self._place = self._pass_start

    def state_dict(self) -> dict[str, Any]:
        """The place after the last batch handed over: plain values, the same on every rank."""
        return {**self._place._asdict(), **self._manifest.order}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Makes the next pass go on from there, at any batch size and world size."""
        order = self._manifest.order
        state = {"repeats": 1, **state}  # which the checkpoints of version 0.1 lack
        if missing := [key for key in (*Place._fields, *order) if key not in state]:
            raise ValueError(f"the state lacks {', '.join(missing)}; pass what state_dict returned")
        for key, value in order.items():
            if state[key] != value:
                raise ProngError(
                    f"the checkpoint is of another stream: its {key} is {state[key]}, and that of "
                    f"{self._folder} is {value}; read the first job's output, or use set_epoch"
                )
        place = Place(*(whole_number(f"the state's {key}", state[key], 0) for key in Place._fields))
        if place.row > self.samples:
            raise ValueError(f"the state's row must be at most {self.samples}, not {place.row}")
        self._place = self._pass_start = place

    def close(self) -> None:
        """Stops reading ahead. The runtime still keeps this consumer's place."""
        if self._feed:
            self._feed.stop_with_loader.detach()
            self._feed.read_ahead.close()
        self._feed = None

    def release(self) -> None:
        """Closes, and lets the runtime go on without this consumer, as `prong release` does.

        It speaks for all ranks, so call it when all have stopped. A new pass rejoins.
        """
        self.close()
        if consumer := self._consumer():
            consumer.release()

    def __enter__(self: LoaderT) -> LoaderT:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __getstate__(self) -> dict[str, Any]:
        """A copy goes on as if from a checkpoint, with a thread of its own."""
        return {**self.__dict__, "_feed": None, "_pass_start": self._place}

    def __repr__(self) -> str:
        return f"<prong Loader of {self._folder} at epoch {self.epoch}, row {self._place.row}>"

    @functools.cached_property
    def _manifest(self) -> Manifest:
        read = functools.partial(Manifest.read, self._folder)
        return wait_for(self._folder, MANIFEST_FILE, self._timeout, read)

    @property
    def _world(self) -> World:
        # Found anew, since a loader may be made before the process group, or sent to its ranks.
        return self._given_world or find_world()

    def _steps(self) -> Steps:
        return Steps(self.samples, self._batch_size, self._world, self._drop_last)

    def _consumer(self) -> Consumer | None:
        return Consumer.choose(self._manifest, self._consumer_name)

    def _check_epoch(self, epoch: int) -> None:
        if not self._manifest.has_epoch(epoch) and epoch >= (epochs := self.epochs):
            raise ProngError(
                f"{self._folder} has no epoch {epoch}: its job makes {epochs}, counted from 0; "
                f"run the job again with --set epochs={epoch + 1} or more"
            )

    def _take(self, steps: Steps, step: Step) -> HostBatch:
        try:
            # A thread ends with the last epoch that it knows of, and the job may since have grown.
            while not (host := (feed := self._feed_from(steps, step)).read_ahead.take()):
                self._stop_feed()
        except BaseException:
            self._pass_start = self._place
            self._stop_feed()
            raise
        feed.next_step = steps.starting_at(step.end)
        feed.pace.count(len(step.rows))
        return host

    def _stop_feed(self) -> None:
        """Unlike `close`, keeps the pace, and does not hold up an interrupt."""
        if self._feed:
            self._feed.stop_with_loader()

    def _feed_from(self, steps: Steps, step: Step) -> _Feed:
        """Keeps what has been read ahead if it begins with this step, and otherwise jumps."""
        feed = self._feed
        if feed is None or feed.read_ahead.is_inherited:
            pace = Pace()
        elif feed.stop_with_loader.alive and (feed.steps, feed.next_step) == (steps, step):
            return feed
        else:
            pace = feed.pace
        self.close()
        reader = Reader(
            self._manifest,
            steps,
            step,
            consumer=self._consumer(),
            delivery=self._delivery,
            pace=pace,
            timeout=self._timeout,
            verify=self._verify,
        )
        read_ahead = ReadAhead(reader, self._prefetch, pace)
        self._feed = _Feed(read_ahead, pace, steps, step, weakref.finalize(self, read_ahead.stop))
        return self._feed

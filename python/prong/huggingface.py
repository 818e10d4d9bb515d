"""Hugging Face's Trainer, with Prong's loaders as its datasets."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import torch
import transformers
from accelerate.utils import recursively_apply

from .accelerate import PreparedLoader
from .batch import Batch, select_rows
from .collate import apply_collate
from .errors import ProngError
from .loader import BaseLoader
from .torch import DataLoader, Loader

__all__ = ["Trainer"]

DEFAULT_COLLATE = {"pixel_values": "images", "labels": "labels"}
# Where the loader's checkpoint lies among the `stateful_callbacks` of trainer_state.json.
STATE_KEY = "prong"
IGNORED_LABEL = -100


class Trainer(transformers.Trainer):  # type: ignore[misc]
    """Takes a `prong.torch.Loader` wherever `transformers.Trainer` takes a dataset.

    The Loader's batch size and `collate` replace the Trainer's. Its place is saved in the Trainer's
    checkpoints, and its padding reaches neither the gradients nor the metrics.
    """

    def get_train_dataloader(self) -> Any:
        self.remove_callback(_Checkpoints)
        if not _is_prongs(self.train_dataset):
            return super().get_train_dataloader()
        batches = _TrainingBatches(self._prepare_loader(self.train_dataset))
        # The Trainer reports these, and saves them in its checkpoints.
        self._train_batch_size = self.train_dataset.batch_size
        self.args.per_device_train_batch_size = self._train_batch_size // max(self.args.n_gpu, 1)
        self.add_callback(_Checkpoints(self.train_dataset))
        return batches

    def get_eval_dataloader(self, eval_dataset: Any = None) -> Any:
        given = self.eval_dataset if eval_dataset is None else eval_dataset
        loader = self.eval_dataset[given] if isinstance(given, str) else given
        if not _is_prongs(loader):
            return super().get_eval_dataloader(eval_dataset)
        return _EvaluationBatches(self._prepare_loader(loader), self.accelerator)

    def get_test_dataloader(self, test_dataset: Any) -> Any:
        if not _is_prongs(test_dataset):
            return super().get_test_dataloader(test_dataset)
        return self.get_eval_dataloader(test_dataset)

    def training_step(self, model: Any, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        if not isinstance(inputs, _OnlyPadding):
            return super().training_step(model, inputs, *args, **kwargs)
        # The other ranks wait for this one's gradients, so it must take the step, and add nothing.
        # Replacing the method on the instance also covers a subclass that has its own.
        compute_loss = self.compute_loss  # type: ignore[has-type]
        self.compute_loss = lambda *args, **kwargs: compute_loss(*args, **kwargs) * 0
        try:
            return super().training_step(model, inputs, *args, **kwargs)
        finally:
            self.compute_loss = compute_loss

    def _get_num_items_in_batch(self, batch_samples: list[Any], *args: Any, **kwargs: Any) -> Any:
        # The other ranks divide their loss by this count. Alone, a rank would divide by zero.
        if self.args.average_tokens_across_devices:
            batch_samples = list(map(_without_padded_labels, batch_samples))
        return super()._get_num_items_in_batch(batch_samples, *args, **kwargs)

    def evaluation_loop(self, dataloader: Any, *args: Any, **kwargs: Any) -> Any:
        if not isinstance(dataloader, _EvaluationBatches):
            return super().evaluation_loop(dataloader, *args, **kwargs)
        before = self.gather_function, self.args.average_tokens_across_devices  # type: ignore[has-type]
        # Each rank's loss is weighted by its rows, so it must be the mean of only those.
        self.gather_function, self.args.average_tokens_across_devices = dataloader.gather, False
        try:
            return super().evaluation_loop(dataloader, *args, **kwargs)
        finally:
            self.gather_function, self.args.average_tokens_across_devices = before

    def _prepare_loader(self, loader: Loader) -> PreparedLoader:
        each_rank = self._train_batch_size * self.args.gradient_accumulation_steps
        ranks = self.get_total_train_batch_size(self.args) // each_rank
        return PreparedLoader(loader, self.args.device, ranks)


def _is_prongs(dataset: Any) -> bool:
    """PreparedLoader refuses, by name, those of these that will not do."""
    return isinstance(dataset, BaseLoader | DataLoader)


class _OnlyPadding(dict[str, Any]):
    """The inputs of a rank that has no row of its own in this step."""


def _without_padded_labels(inputs: Any) -> Any:
    if isinstance(inputs, _OnlyPadding) and "labels" in inputs:
        return {**inputs, "labels": torch.full_like(inputs["labels"], IGNORED_LABEL)}
    return inputs


def _inputs(loader: Loader, batch: Batch[Any], rows: Any) -> Any:
    """What the model is given for these rows of a batch."""
    batch = replace(select_rows(batch, rows), padding=0)
    return apply_collate(loader._batch_collate or DEFAULT_COLLATE, batch)


class _TrainingBatches:
    """To resume, the Trainer makes a DataLoader from these attributes, and drops the sampler's
    first steps. The Loader is already past them, so each step that is left takes its next batch."""

    sampler = prefetch_factor = None

    def __init__(self, prepared: PreparedLoader) -> None:
        self.dataset = _NextBatch(prepared)
        self.batch_sampler = _Steps(len(prepared), self.dataset)
        self.set_epoch = self.dataset.set_epoch

    @staticmethod
    def collate_fn(batches: list[Any]) -> Any:
        return batches[0]

    def __len__(self) -> int:
        return len(self.batch_sampler)

    def __iter__(self) -> Iterator[Any]:
        return (self.dataset[step] for (step,) in self.batch_sampler)


class _NextBatch:
    def __init__(self, prepared: PreparedLoader) -> None:
        self._prepared = prepared
        self._pass = prepared.batches()

    def set_epoch(self, epoch: int) -> None:
        self._pass = self._prepared.batches()
        self._prepared.loader.set_epoch(epoch)

    def __len__(self) -> int:
        """The Trainer reports this as the number of examples."""
        return self._prepared.loader.samples

    def __getitem__(self, step: int) -> Any:
        batch = next(self._pass)
        rows = len(batch) - batch.padding
        inputs = _inputs(self._prepared.loader, batch, slice(rows or None))
        return inputs if rows else _OnlyPadding(inputs)


class _Steps:
    def __init__(self, count: int, dataset: _NextBatch) -> None:
        self._count, self.set_epoch = count, dataset.set_epoch

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[list[int]]:
        return ([step] for step in range(self._count))


class _Checkpoints(transformers.TrainerCallback):  # type: ignore[misc]
    def __init__(self, loader: Loader) -> None:
        self._loader = loader

    def on_train_begin(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        loader, saved = self._loader, state.stateful_callbacks.get(STATE_KEY)
        if not state.global_step or args.ignore_data_skip:
            # An earlier run with this Loader may have left it in the middle of an epoch.
            loader.load_state_dict({**loader.state_dict(), "row": 0})
            return
        way_out = "or set ignore_data_skip=True to resume at the start of an epoch"
        if saved is None:
            raise ProngError(
                "the checkpoint does not hold a Loader's place; resume from one that "
                f"prong.huggingface.Trainer saved, {way_out}"
            )
        # The Trainer works out its epoch and its place from the number of steps that it has taken.
        if saved["steps"] != (steps := self._steps(args)):
            raise ProngError(
                "the checkpoint's epochs have {} steps of {} samples, and this run's have {} of {}"
                "; keep the product of batch_size, world size and gradient_accumulation_steps, "
                "{}".format(*saved["steps"], *steps, way_out)
            )
        place = saved["loader"]
        taken = place["epoch"] * steps[0] + math.ceil(place["row"] / steps[1])
        if taken != state.global_step:
            raise ProngError(
                f"the checkpoint is of step {state.global_step}, but its Loader is at step {taken}"
                ", as after a resume with ignore_data_skip=True, so the Trainer would skip the "
                f"wrong samples; resume from an earlier checkpoint, {way_out}"
            )
        loader.load_state_dict(place)

    def on_step_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        saved = {"loader": self._loader.state_dict(), "steps": self._steps(args)}
        state.stateful_callbacks[STATE_KEY] = saved

    def _steps(self, args: Any) -> list[int]:
        """The optimizer's steps in an epoch, and the samples in each."""
        loader, batches = self._loader, args.gradient_accumulation_steps
        return [math.ceil(len(loader) / batches), loader.batch_size * loader.world_size * batches]


class _EvaluationBatches:
    """Gives the model only valid rows, and gathers only their results."""

    def __init__(self, prepared: PreparedLoader, accelerator: Any) -> None:
        self._prepared, self._accelerator = prepared, accelerator
        self.dataset = prepared.loader.dataset
        self._counts: list[int] = []  # each rank's valid rows in this step

    def __len__(self) -> int:
        return len(self._prepared)

    def __iter__(self) -> Iterator[Any]:
        for batch in self._prepared.batches():
            count = batch.valid.sum().reshape(1)
            self._counts = self._accelerator.gather(count).tolist()
            yield _inputs(self._prepared.loader, batch, batch.valid if count else slice(None))

    def gather(self, results: Any) -> Any:
        return recursively_apply(self._gather_rows, results)

    def _gather_rows(self, tensor: torch.Tensor) -> torch.Tensor:
        # All ranks must send the same number of rows. Cycling also serves the loss, which the
        # Trainer has repeated for a batch size of its own.
        tensor, most = torch.atleast_1d(tensor), max(*self._counts, 1)
        rows = tensor[torch.arange(most, device=tensor.device) % len(tensor)]
        ranks = zip(self._accelerator.gather(rows).split(most), self._counts, strict=True)
        return torch.cat([part[:count] for part, count in ranks])

"""What scripts written for a DataLoader expect of a loader: `sampler` and `dataset`."""

import functools
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Generic, NoReturn, TypeVar

from .log import log
from .misuse import check_rebuilt_by_accelerate, check_skipped_by_accelerate
from .source import Source

if TYPE_CHECKING:
    from .loader import BaseLoader

T = TypeVar("T")


class Assignable(Generic[T]):
    """A property that a program or a subclass may replace with a value of its own."""

    def __init__(self, get: Callable[[Any], T]) -> None:
        self._get, self.__doc__ = get, get.__doc__

    def __get__(self, loader: object, owner: object = None) -> T:
        return self if loader is None else self._get(loader)  # type: ignore[return-value]


class WatchedDataset:
    """A DataLoader's `dataset`. It stays in the instance's `__dict__`, where Lightning reads it."""

    def __get__(self, loader: object, owner: object = None) -> Any:
        if loader is None:
            return self
        check_rebuilt_by_accelerate()
        return vars(loader)["dataset"]

    def __set__(self, loader: object, dataset: Any) -> None:
        vars(loader)["dataset"] = dataset


class _NotIndexableError(TypeError, AttributeError):
    """As an AttributeError, it keeps `hasattr(loader, "__getitem__")` false."""


def refuse_index(self: object) -> NoReturn:
    """As a property, the `__getitem__` of a loader and of its dataset."""
    raise _NotIndexableError(
        "a Prong Loader is a stream of batches, and neither it nor its dataset can be indexed; "
        "loop over the Loader, or give it to prong.huggingface.Trainer in place of a dataset"
    )


class Dataset:
    """Describes a loader's dataset. It cannot be indexed."""

    __getitem__ = property(refuse_index)

    def __init__(self, source: Source) -> None:
        self._source = source

    def __len__(self) -> int:
        stream = self._source.stream()
        return stream.images or stream.samples

    @property
    def classes(self) -> list[str]:
        return self._source.stream().classes

    @property
    def class_to_idx(self) -> dict[str, int]:
        return {name: label for label, name in enumerate(self.classes)}

    @functools.cached_property
    def targets(self) -> list[int]:
        """Each image's label, by id."""
        return self._source.labels()


class Sampler:
    def __init__(self, loader: "BaseLoader[Any]") -> None:
        check_skipped_by_accelerate()
        self._loader = loader

    def set_epoch(self, epoch: int) -> None:
        """As `Loader.set_epoch`, except during evaluation, when the loader goes on counting.

        Lightning passes the training epoch to validation and test loaders too, with gradients off.
        Their jobs need not have that epoch.
        """
        loader, torch = self._loader, sys.modules.get("torch")
        if torch and not torch.is_grad_enabled():
            loader._abandoned_passes.forget()
            return
        if epoch < loader._pass_start.epoch:
            log.warning(
                "prong: the sampler goes back from epoch %d to epoch %d, so its samples come again "
                "with the same augmentation; for a second Trainer to go on from where the first "
                "stopped, set loader.sampler = None",
                loader._pass_start.epoch,
                epoch,
            )
        loader.set_epoch(epoch)

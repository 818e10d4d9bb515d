"""A loader's `collate`: turns each batch into what a model or a trainer takes."""

from collections.abc import Callable, Mapping
from dataclasses import fields
from typing import Any

from .batch import Batch, warn_of_padding

Collate = Callable[[Batch[Any]], Any] | Mapping[str, str]
"""A function of the batch, or the keys of a dict with the batch's member for each."""

# "fields.caption" stands for `batch.fields["caption"]`.
FIELD_PREFIX = "fields."


def check_collate(collate: Collate | None) -> Collate | None:
    if collate is None or callable(collate):
        return collate
    names = ["images", *(field.name for field in fields(Batch)), "targets"]
    if not isinstance(collate, Mapping) or not all(
        name in names or str(name).startswith(FIELD_PREFIX) for name in collate.values()
    ):
        raise ValueError(
            'collate must be a function of a batch, or a dict such as {"pixel_values": "images"} '
            f"whose values are among {', '.join(names)} and fields.NAME; it is {collate!r}"
        )
    return dict(collate)


def apply_collate(collate: Collate | None, batch: Batch[Any], warns: bool = True) -> Any:
    if collate is None:
        return batch
    if callable(collate):
        return collate(batch)
    if warns and batch.padding and not {"valid", "padding"} & {*collate.values()}:
        warn_of_padding("the dict that collate makes")
    return {key: _member(batch, name) for key, name in collate.items()}


def _member(batch: Batch[Any], name: str) -> Any:
    if not name.startswith(FIELD_PREFIX):
        return getattr(batch, name)
    if (field := name.removeprefix(FIELD_PREFIX)) not in batch.fields:
        raise ValueError(
            f"collate names {name}, but the job's fields are {list(batch.fields)}; name one of "
            "those, or add it to dataset.fields"
        )
    return batch.fields[field]

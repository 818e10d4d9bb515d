"""The fields of a batch's rows: a list of texts, or an array of numbers, under each name."""

import itertools
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from .batch import Array

Field: TypeAlias = list[str] | Array


def decode_texts(data: bytes, offsets: Sequence[int]) -> list[str]:
    """A byte that is not UTF-8 becomes a lone surrogate, so `encode` can give it back."""
    return [data[a:b].decode("utf-8", "surrogateescape") for a, b in itertools.pairwise(offsets)]


def join_field(parts: Sequence[Field]) -> Field:
    return [*itertools.chain(*parts)] if isinstance(parts[0], list) else np.concatenate(parts)

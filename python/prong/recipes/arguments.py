"""A transform's arguments as plain JSON values, within the ranges that a job file allows."""

import math
from collections.abc import Container, Sequence
from typing import Any, Literal

import numpy as np

Op = dict[str, dict[str, Any]]
Form = Literal["pil", "uint8", "float"]

MAX_SIDE = 16384
MAX_FACTOR = 1_000_000

# By Pillow's constants.
_FILTERS = {0: "nearest", 2: "bilinear", 3: "bicubic", 4: "box", 5: "hamming", 1: "lanczos"}
RESIZE_FILTERS = (*_FILTERS.values(), "nearest-exact")
WARP_FILTERS = RESIZE_FILTERS[:3]
GRID_FILTERS = RESIZE_FILTERS[:2]


class Unsupported(Exception):
    """`problem` continues a sentence that starts with the transform's name."""

    def __init__(self, problem: str, remedy: str) -> None:
        super().__init__(problem, remedy)
        self.problem, self.remedy = problem, remedy
        self.names: list[str] = []
        """The transform at fault, and then the containers around it."""


def op(name: str, **arguments: Any) -> Op:
    """An argument that is None is left out."""
    return {name: {key: value for key, value in arguments.items() if value is not None}}


def refuse_argument(name: str, value: Any, allowed: str) -> Unsupported:
    return Unsupported(f"has {name}={value!r}, which Prong cannot reproduce", f"use {allowed}")


def plain(value: Any) -> Any:
    """Tensors, arrays and tuples become lists and Python's numbers."""
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, Sequence) and not isinstance(value, str):
        return [plain(item) for item in value]
    return value


def number(name: str, value: Any, low: float, high: float) -> float:
    value = plain(value)
    if not isinstance(value, int | float) or not low <= value <= high:
        raise refuse_argument(name, value, f"a number from {low:g} to {high:g}")
    return float(value)


def integer(name: str, value: Any, low: int, high: int) -> int:
    value = plain(value)
    if not isinstance(value, int | float) or not low <= value <= high or value != int(value):
        raise refuse_argument(name, value, f"a whole number from {low} to {high}")
    return int(value)


def chance(value: Any) -> float:
    return number("p", value, 0, 1)


def _items(name: str, value: Any, counts: Sequence[int]) -> list[Any]:
    value = plain(value)
    items = value if isinstance(value, list) else [value]
    if len(items) not in counts:
        raise refuse_argument(name, value, f"{' or '.join(map(str, counts))} numbers")
    return items


def numbers(name: str, value: Any, low: float, high: float, *counts: int) -> list[float]:
    return [number(name, item, low, high) for item in _items(name, value, counts)]


def integers(name: str, value: Any, low: int, high: int, *counts: int) -> list[int]:
    return [integer(name, item, low, high) for item in _items(name, value, counts)]


def bounds(
    name: str, value: Any, low: float, high: float, counts: Sequence[int] = (2,)
) -> list[float]:
    """One or more pairs of a minimum and a maximum."""
    values = numbers(name, value, low, high, *counts)
    if any(first > last for first, last in zip(values[::2], values[1::2], strict=True)):
        raise refuse_argument(name, values, "the minimum first, and then the maximum")
    return values


def shortest(values: list[Any]) -> Any:
    """One number where all are equal. The manifest then matches that of a job written by hand."""
    return values[0] if len(set(values)) == 1 else values


def sides(name: str, value: Any, high: int = MAX_SIDE) -> Any:
    return shortest(integers(name, value, 1, high, 1, 2))


def word(name: str, value: Any, words: Container[str], allowed: str) -> str:
    if not isinstance(value, str) or value not in words:
        raise refuse_argument(name, value, allowed)
    return value


def interpolation(value: Any, names: Sequence[str] = RESIZE_FILTERS) -> str:
    value = getattr(value, "value", value)
    name = _FILTERS.get(value, value) if isinstance(value, int) else value
    if name == "nearest-exact" and names == WARP_FILTERS:
        name = "nearest"  # Pillow has one filter for both
    return word("interpolation", name, names, f"{', '.join(names[:-1])} or {names[-1]}")


def pixel_values(name: str, value: Any, form: Form) -> Any:
    """A colour for an image of this form, as pixel values. None for black, the default."""
    if value is None:
        return None
    full = 1 if form == "float" else 255
    values = [item * (255 / full) for item in numbers(name, value, 0, full, 1, 3)]
    if any(not math.isclose(item, round(item), abs_tol=1e-5) for item in values):
        allowed = "multiples of 1/255" if form == "float" else "whole numbers"
        raise refuse_argument(name, plain(value), allowed)
    return shortest([round(item) for item in values]) or None


def as_written(value: float) -> float:
    """0.485 for the 0.48500001430511475 of a float32 tensor. Both give the same float32."""
    single = np.float32(value)
    return float(str(single)) if float(single) == value else value

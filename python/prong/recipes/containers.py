"""Ops that hold other ops."""

from collections.abc import Iterator

from .arguments import Op, op
from .chain import unpack


def sometimes(ops: list[Op], p: float) -> list[Op]:
    return [op("random_apply", p=p, transforms=ops)] if ops and p < 1 else ops


def _as_one(ops: list[Op]) -> Op:
    if not ops:
        # There is no op that does nothing, and a list of choices cannot hold an empty one.
        return op("random_horizontal_flip", p=0.0)
    return ops[0] if len(ops) == 1 else op("compose", transforms=ops)


def one_of(choices: list[list[Op]], weights: list[float] | None = None) -> list[Op]:
    if len(choices) == 1:
        return choices[0]
    if weights and len(set(weights)) == 1:
        weights = None
    return [op("random_choice", p=weights, transforms=list(map(_as_one, choices)))]


def in_any_order(members: list[list[Op]]) -> list[Op]:
    members = [ops for ops in members if ops]
    if len(members) < 2:
        return members[0] if members else []
    return [op("random_order", transforms=list(map(_as_one, members)))]


def leaves(ops: list[Op]) -> Iterator[Op]:
    for item in ops:
        _, arguments = unpack(item)
        yield from leaves(arguments["transforms"]) if "transforms" in arguments else [item]

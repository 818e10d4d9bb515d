"""Checks that a checkpoint is of the stream that is to resume from it."""

from collections.abc import Mapping
from typing import Any

from .errors import ProngError

# A stream's order has these keys only if its job has.
OPTIONAL_KEYS = ("sampler", "buckets")


def check_state(state: Mapping[str, Any], order: Mapping[str, Any], name: str) -> None:
    absent = dict.fromkeys(OPTIONAL_KEYS, "absent")
    # Checkpoints of version 0.1 lack `repeats`.
    state, order = {"repeats": 1, **absent, **state}, {**order, **absent, **order}
    if missing := [key for key in ("epoch", "row", *order) if key not in state]:
        raise ValueError(f"the state lacks {', '.join(missing)}; pass what state_dict returned")
    for key, value in order.items():
        if state[key] != value:
            raise ProngError(
                f"the checkpoint is of another stream: its {key} is {state[key]}, and that of "
                f"{name} is {value}; read the first job's stream, or use set_epoch"
            )

"""The steps that a job leaves to the reader."""

from dataclasses import dataclass

import numpy as np

from .batch import Array
from .errors import ProngError
from .segment import ViewFormat

# torchvision multiplies by this, and dividing by 255 rounds differently.
UINT8_TO_UNIT = 1 / 255


@dataclass(frozen=True)
class DeferredSteps:
    """A view's deferred steps, in the order in which they apply."""

    normalizations: list[tuple[Array, Array]]
    """The mean and std of each normalize step, shaped to broadcast over a batch."""
    erasing_values: list[Array | None]
    """The fill of each erase step: one value, one for each channel, or None for noise."""


def parse_deferred_steps(view: ViewFormat) -> DeferredSteps:
    shape = (-1, 1, 1) if view.layout == "nchw" else (-1,)
    steps = DeferredSteps([], [])
    for step in view.deferred:
        if step["fn"] == "normalize" and not steps.erasing_values:
            mean, std = (np.array(step["args"][key], np.float32) for key in ("mean", "std"))
            steps.normalizations.append((mean.reshape(shape), std.reshape(shape)))
        elif step["fn"] == "erase" and steps.normalizations:
            value = step["args"]["v"]
            steps.erasing_values.append(
                None if value == "random" else np.array(value, np.float32).reshape(-1)
            )
        else:
            raise ProngError(
                f"the job leaves {step['fn']} to the reader, and this one cannot apply it; "
                "install the prong package that came with the runtime, or pass raw=True"
            )
    return steps

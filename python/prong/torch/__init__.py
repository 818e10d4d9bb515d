"""Batches as PyTorch tensors on a device, and MixUp and CutMix for them."""

from .loader import Loader
from .mixing import CutMix, MixUp, MixUpOrCutMix

__all__ = ["CutMix", "Loader", "MixUp", "MixUpOrCutMix"]

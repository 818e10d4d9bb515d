"""Recognises a transform by its exact class. A subclass may do anything, so it does not count."""

import sys
from collections.abc import Iterator
from typing import Any

_PACKAGES = {"torchvision.transforms.": "torchvision", "timm.data.": "timm", "torch.nn.": "torch"}
_SEQUENCES = {("torchvision", "Compose"), ("torch", "Sequential")}
RGB = ("torchvision", "RGB")
PRESET = ("torchvision", "ImageClassification")


def _package(cls: type) -> str | None:
    starts = (name for prefix, name in _PACKAGES.items() if cls.__module__.startswith(prefix))
    return next(starts, None)


def is_patched(transform: Any) -> bool:
    """Whether this one object has a hook, or a method or table that replaces its class's."""
    own = getattr(transform, "__dict__", {})
    if own.get("_forward_hooks") or own.get("_forward_pre_hooks"):
        return True
    inherited = (getattr(type(transform), name, None) for name in own)
    return any(callable(value) or isinstance(value, dict) for value in inherited)


def kind_of(transform: Any) -> tuple[str | None, str]:
    """The package and the name of its class. The package is None for the user's own."""
    cls = type(transform)
    return None if is_patched(transform) else _package(cls), cls.__name__


def library_base(transform: Any) -> str | None:
    """The name of the nearest class that it inherits from torchvision or timm."""
    bases = (cls for cls in type(transform).__mro__ if _package(cls) in ("torchvision", "timm"))
    return next((cls.__name__ for cls in bases), None)


def name_of(transform: Any) -> str:
    """A function has a name of its own."""
    return str(getattr(transform, "__name__", type(transform).__name__))


def steps_of_preset(preset: Any) -> list[Any]:
    """What the `transforms()` of torchvision's pretrained weights do to a Pillow image."""
    v1 = sys.modules["torchvision.transforms"]
    return [
        v1.Resize(preset.resize_size, preset.interpolation, antialias=preset.antialias),
        v1.CenterCrop(preset.crop_size),
        v1.PILToTensor(),
        v1.ConvertImageDtype(sys.modules["torch"].float32),
        v1.Normalize(preset.mean, preset.std),
    ]


def flatten(transform: Any) -> Iterator[Any]:
    """The transforms that run one after the other, out of any nested sequences."""
    kind = kind_of(transform)
    if kind in _SEQUENCES or type(transform) in (list, tuple):
        for item in transform.transforms if kind[1] == "Compose" else transform:
            yield from flatten(item)
    elif callable(transform):
        yield transform
    else:
        raise TypeError(
            f"a transform must be callable, as a torchvision Compose is, and {transform!r} is not"
        )

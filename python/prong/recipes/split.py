"""Follows a pipeline of transforms for as long as Prong can reproduce it."""

import copy
import functools
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from ..log import log
from .arguments import Form, Op, Unsupported, op, pixel_values
from .chain import OBJECT_OPS, Chain, Size, check_recipe, fits, pair, unpack
from .classes import PRESET, RGB, flatten, kind_of, name_of, steps_of_preset
from .containers import leaves
from .conversions import CONVERSIONS, Held
from .detection_ops import reference_op
from .fills import check_tensor_fills
from .torchvision_ops import normalize
from .translation import CROPS, NORMALIZE, blaming, differs_on, translate


@dataclass(frozen=True)
class Split:
    """A pipeline, cut before the first transform that Prong cannot reproduce."""

    recipe: list[Op]
    """The ops before the cut. They are valid with any `output.dtype`, but for needing a `size`.
    Conversions such as ToTensor are not among them: `form` gives their result."""
    rest: list[Callable[..., Any]]
    """The transforms from the cut on, out of any nested Compose."""
    reason: str | None
    """Names the first of `rest`, and says why Prong cannot do it. It has no full stop."""
    form: Form
    """What torch's pipeline holds at the cut: a Pillow image, or a CHW tensor of uint8 or float32.
    Floats are scaled to [0, 1], and normalised if the recipe says so."""
    remedy: str | None = None
    """What the user can change so that Prong does that transform too."""
    is_tv_image: bool = False
    """Whether the tensor is a `tv_tensors.Image`, as after ToImage."""
    size: Size | None = None
    """Height and width at the cut, if they are the same for every sample."""
    channels: int = 3
    warning: str | None = None
    """Says so if the recipe's pixels are only close to the transform's."""


@dataclass(frozen=True)
class _Progress:
    ops: list[Op] = field(default_factory=list)
    held: Held = field(default_factory=Held)
    chain: Chain = field(default_factory=Chain)
    warning: str | None = None


def _only_erases(ops: list[Op]) -> bool:
    return all("random_erasing" in leaf for leaf in leaves(ops))


def _only_moves(ops: list[Op], size: Size | None) -> bool:
    """Whether every value comes from the image, so that normalising commutes with the ops."""
    every = list(map(unpack, leaves(ops)))
    for name, arguments in every:
        if name == "center_crop":
            pads = not (len(every) == 1 and size and fits(pair(arguments["size"]), size))
        elif name in ("random_zoom_out", "fixed_size_crop", "pad_if_smaller"):
            pads = True
        else:
            pads = bool(arguments.get("padding") or arguments.get("pad_if_needed"))
        if name in ("random_erasing", "random_channel_permutation") or (
            pads and "padding_mode" not in arguments
        ):
            return False
    return True


def _after_normalize(done: _Progress, ops: list[Op]) -> list[Op]:
    if _only_erases(ops):
        return done.ops + ops
    # Only erasing may follow a normalize that is left to the reader.
    if "normalize" in done.ops[-1] and _only_moves(ops, done.chain.size):
        return [*done.ops[:-1], *ops, done.ops[-1]]
    if all(unpack(leaf)[0] in OBJECT_OPS for leaf in leaves(ops)):
        return done.ops + ops
    raise Unsupported(
        "follows Normalize or the erasing of floats, where Prong can only erase",
        "move it before ToTensor or ToDtype",
    )


def _in_pixel_values(ops: list[Op], form: Form) -> list[Op]:
    ops = copy.deepcopy(ops)
    for _, arguments in map(unpack, leaves(ops)):
        value = arguments.pop("value", None)
        if value != "random" or form == "float":
            value = pixel_values("value", value, form)
        if value is not None:
            arguments["value"] = value
    return ops


def _before_normalize(done: _Progress, ops: list[Op]) -> list[Op]:
    try:
        return done.ops + _in_pixel_values(ops, done.held.form)
    except Unsupported:
        if done.held.form != "float" or not _only_erases(ops):
            raise
    # Noise, or a value between two pixel values, can be written only into floats.
    return [*done.ops, op("normalize", mean=0.0, std=1.0), *ops]


def _with_normalize(done: _Progress, transform: Any) -> list[Op]:
    if done.held.form != "float":
        raise Unsupported(
            "needs floats from 0 to 1",
            "put ToTensor(), or ToImage() and ToDtype(torch.float32, scale=True), before it",
        )
    if done.chain.normalizes:
        raise Unsupported(
            "follows another Normalize or the erasing of floats",
            "normalise once, and erase after that",
        )
    return [*done.ops, normalize(transform)]


def _with_three_channels(done: _Progress) -> _Progress:
    if done.held.form == "float":
        raise Unsupported("adds channels to floats", "move it before the conversion to floats")
    ops = [*done.ops, op("grayscale", num_output_channels=3)]
    return replace(done, ops=ops, chain=check_recipe(ops))


def _advance(done: _Progress, transform: Any, is_for_job: bool = False) -> _Progress:
    kind = kind_of(transform)
    if kind in CROPS and not is_for_job:
        raise Unsupported("gives several images", "write its op in a job, where they are views")
    if kind in CONVERSIONS:
        return replace(done, held=CONVERSIONS[kind](transform, done.held))
    if kind == RGB:
        return done if done.chain.channels == 3 else _with_three_channels(done)
    if done.chain.views > 1 and done.held.form != "pil" and not done.held.is_tv_image:
        raise Unsupported(
            "changes only the first of several plain tensors", "convert them with ToImage"
        )
    if kind == PRESET:
        if done.held.form != "pil":
            raise Unsupported("gets a tensor", "remove the conversion to a tensor before it")
        return functools.reduce(_advance, steps_of_preset(transform), done)
    warning = done.warning
    if kind == NORMALIZE:
        ops = _with_normalize(done, transform)
    else:
        place = _after_normalize if done.chain.normalizes else _before_normalize
        reference = reference_op(transform, done.held.form) if is_for_job else None
        added = [reference] if reference else translate(transform, done.held.form)
        if done.held.form != "pil":
            check_tensor_fills(transform, done.held.is_tv_image)
        if reference:
            log.warning(
                "prong: %s is taken for the class of torchvision's reference scripts; if you have "
                "changed its code, write its op in the job",
                name_of(transform),
            )
        ops = place(done, added)
        if not warning and differs_on(done.held.form, added):
            warning = (
                f"Prong gives the pixels that {name_of(transform)} makes of a Pillow image, and "
                "torchvision's on a tensor differ slightly; move ToImage or PILToTensor to just "
                "before ToDtype to make them equal"
            )
    return _Progress(ops, done.held, check_recipe(ops), warning)


def split_transform(transform: Any, is_for_job: bool = False) -> Split:
    """Divides a transform into the longest leading part that Prong can do exactly, and the rest.

    The transform is one that would get `PIL.Image.open(path).convert("RGB")`. None does nothing.
    With `is_for_job`, the classes of torchvision's reference scripts count too, and so do the
    transforms that give several views.
    """
    transforms = [] if transform is None else list(flatten(transform))
    done, rest, reason, remedy = _Progress(), [], None, None
    for index, item in enumerate(transforms):
        try:
            with blaming(item):
                done = _advance(done, item, is_for_job)
        except Unsupported as refusal:
            rest, remedy = transforms[index:], refusal.remedy
            reason = f"{' in '.join(refusal.names)} {refusal.problem}"
            break
    held, chain = done.held, done.chain
    return Split(
        done.ops,
        rest,
        reason,
        held.form,
        remedy,
        held.is_tv_image,
        chain.size,
        chain.channels,
        done.warning,
    )


def recipe(transform: Any) -> list[Op]:
    """Returns the recipe of a transform from torchvision (v1 or v2) or timm, as a job's list.

    Raises ValueError, with the transform's name and what to change, where Prong's result would
    differ from the transform's on a Pillow image.
    """
    split = split_transform(transform, is_for_job=True)
    if split.rest:
        raise ValueError(f"{split.reason}; {split.remedy}")
    if split.warning:
        log.warning("prong: %s", split.warning)
    if split.form == "float" and not any("normalize" in item for item in split.recipe):
        # Unlike to_tensor, this can be left to the reader of a uint8 job.
        return [*split.recipe, op("normalize", mean=0.0, std=1.0)]
    return split.recipe

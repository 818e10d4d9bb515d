"""What the job parser knows after each op, and the combinations of ops that it refuses.

This repeats the checks of src/recipe, because the reader can be installed without the library.
"""

import re
from dataclasses import dataclass, replace
from typing import Any

from .arguments import MAX_SIDE, Op, Unsupported

MAX_OPS = 32
MAX_STEPS = 64
MAX_SAMPLE_STEPS = 512
MAX_ERASURES = 4
MAX_LIST_NUMBERS = 256
# A job may hold 10,000 values, nested 32 deep. These leave room for the rest of it.
MAX_VALUES = 9000
MAX_DEPTH = 30

Size = tuple[int, int]

RANDOM_RESIZES = ("scale_jitter", "random_resize", "random_shortest_size")
# These leave the image as it is, so they may stand anywhere.
OBJECT_OPS = (
    "sanitize_bounding_boxes",
    "sanitize_keypoints",
    "clamp_bounding_boxes",
    "clamp_keypoints",
    "set_clamping_mode",
)

_STEPS = {
    "fixed_size_crop": 2,
    "random_crop": 2,
    "color_jitter": 4,
    "auto_augment": 2,
    "ten_crop": 2,
    "random_photometric_distort": 5,
}
_CROPS = {"five_crop": 5, "ten_crop": 10}


@dataclass(frozen=True)
class Chain:
    size: Size | None = None
    """Height and width, if they are the same for every sample."""
    channels: int = 3
    steps: int = 0
    normalizes: bool = False
    erasures: int = 0
    """Those after normalize."""
    views: int = 1


def unpack(op: Op) -> tuple[str, dict[str, Any]]:
    return next(iter(op.items()))


def pair(value: Any) -> Size:
    return (value[0], value[1]) if isinstance(value, list) else (value, value)


def fits(inner: Size, outer: Size) -> bool:
    return inner[0] <= outer[0] and inner[1] <= outer[1]


def _sides(arguments: dict[str, Any]) -> list[int]:
    padding = arguments.get("padding", 0)
    return ((padding if isinstance(padding, list) else [padding]) * 4)[:4]


def _crops_first(arguments: dict[str, Any]) -> bool:
    return "padding_mode" in arguments and min(_sides(arguments)) < 0


def _padded(size: Size, arguments: dict[str, Any]) -> Size:
    left, top, right, bottom = _sides(arguments)
    kept = size[0] + min(top, 0) + min(bottom, 0), size[1] + min(left, 0) + min(right, 0)
    if _crops_first(arguments) and min(kept) < 1:
        raise Unsupported(f"leaves nothing of an image of {size[0]} x {size[1]}", "cut less off")
    return size[0] + top + bottom, size[1] + left + right


def _resized(size: Size | None, target: Any, limit: int | None) -> Size | None:
    if isinstance(target, list):
        return pair(target)
    if size is None:
        return None
    short, long = sorted(size)
    if target:
        short, long = target, int(target * long / short)
    if limit and (not target or long > limit):
        short, long = int(limit * short / long), limit
    return (long, short) if size[1] <= size[0] else (short, long)


def _size_after(name: str, arguments: dict[str, Any], size: Size | None) -> Size | None:
    if name == "resize":
        return _resized(size, arguments.get("size"), arguments.get("max_size"))
    if size and name in _CROPS and not fits(pair(arguments["size"]), size):
        raise Unsupported(f"does not fit in an image of {size[0]} x {size[1]}", "resize first")
    if size and name == "elastic_transform":
        radius = int(8 * max(pair(arguments["sigma"])) + 1) // 2
        if radius >= min(size):
            raise Unsupported(
                f"cannot reflect within an image of {size[0]} x {size[1]}", "use a smaller sigma"
            )
    if size and name == "random_crop":
        padded = _padded(size, arguments)
        if not arguments["pad_if_needed"] and not fits(pair(arguments["size"]), padded):
            raise Unsupported(
                f"does not fit in an image of {padded[0]} x {padded[1]}", "pass pad_if_needed=True"
            )
    if size and name == "gaussian_blur":
        width, height = pair(arguments["kernel_size"])
        if not fits((height // 2 + 1, width // 2 + 1), size):
            raise Unsupported(
                f"cannot reflect within an image of {size[0]} x {size[1]}",
                "use a smaller kernel_size",
            )
    if size and name == "pad":
        return _padded(size, arguments)
    if name == "pad_if_smaller":
        height, width = pair(arguments["size"])
        return (max(size[0], height), max(size[1], width)) if size else None
    if arguments.get("expand") or name in (*RANDOM_RESIZES, "random_zoom_out", "random_iou_crop"):
        return None
    return pair(arguments["size"]) if "size" in arguments else size


def _either(first: Chain, second: Chain) -> Chain:
    if first.channels != second.channels:
        raise Unsupported(
            "may give one channel or three, and a batch needs one shape",
            "use Grayscale(num_output_channels=3)",
        )
    size = first.size if first.size == second.size else None
    return replace(second, size=size, steps=max(first.steps, second.steps))


def _after_any_order(chain: Chain, ops: list[Op]) -> Chain:
    if chain.normalizes:
        raise Unsupported("follows Normalize, after which the order is fixed", "move it before")
    # As in the library, a member sets the size only if it does so whatever its input.
    unsized, sizes = chain, set()
    for member in ops:
        unsized = after(replace(unsized, size=None), [member])
        if unsized.channels != chain.channels:
            raise Unsupported("changes the number of channels midway", "move Grayscale out of it")
        if _may_resize(member):
            sizes.add(unsized.size)
    sizes = sizes or {chain.size}
    return replace(unsized, size=sizes.pop() if len(sizes) == 1 else None)


def _may_resize(op: Op) -> bool:
    name, arguments = unpack(op)
    if "transforms" in arguments:
        return any(map(_may_resize, arguments["transforms"]))
    is_random = name in (*RANDOM_RESIZES, "random_zoom_out", "random_iou_crop")
    return is_random or any(arguments.get(k) for k in ("size", "max_size", "padding", "expand"))


def _steps(name: str, arguments: dict[str, Any]) -> int:
    if name == "aug_mix":
        depth: int = arguments["chain_depth"] if arguments["chain_depth"] > 0 else 3
        return 1 + int(arguments["mixture_width"]) * (depth + 1)
    if name == "timm_auto_augment":
        layers = re.search(r"-n(\d+)", arguments["config"])
        return int(layers[1]) if layers else 2
    steps: int = arguments.get("num_ops", arguments.get("num_layers", _STEPS.get(name, 1)))
    return steps + _crops_first(arguments)


def _after_container(chain: Chain, name: str, arguments: dict[str, Any]) -> Chain:
    ops = arguments["transforms"]
    _check_count(ops)
    if name == "random_order":
        return _after_any_order(chain, ops)
    if name != "random_choice":
        applied = after(chain, ops)
        return _either(chain, applied) if arguments.get("p", 1) < 1 else applied
    joined = after(chain, ops[:1])
    for choice in ops[1:]:
        # Each op that erases after normalize has its own entry, whether or not it is chosen.
        joined = _either(joined, after(replace(chain, erasures=joined.erasures), [choice]))
    return joined


def _after_op(chain: Chain, name: str, arguments: dict[str, Any]) -> Chain:
    for key in ("fill", "value", "mean", "std"):
        value = arguments.get(key)
        value = value["image"] if isinstance(value, dict) else value
        if chain.channels == 1 and isinstance(value, list):
            raise Unsupported(f"has three values of {key} for one channel", "give one")
    size = _size_after(name, arguments, chain.size)
    if size and not 1 <= min(size) <= max(size) <= MAX_SIDE:
        raise Unsupported(
            f"gives images of {size[0]} x {size[1]}", f"keep each side from 1 to {MAX_SIDE}"
        )
    if chain.views > 1 and name in _CROPS:
        raise Unsupported("follows other crops, and a recipe has one set of views", "remove it")
    chain = Chain(
        size=size,
        channels=arguments.get("num_output_channels", chain.channels),
        steps=chain.steps + _steps(name, arguments),
        views=_CROPS.get(name, chain.views),
        normalizes=chain.normalizes or name == "normalize",
        erasures=chain.erasures + (chain.normalizes and name == "random_erasing"),
    )
    max_steps = min(MAX_STEPS, MAX_SAMPLE_STEPS // chain.views)
    if chain.steps > max_steps:
        raise Unsupported(f"takes the recipe beyond {max_steps} steps", "use fewer transforms")
    if chain.erasures > MAX_ERASURES:
        raise Unsupported(
            f"takes the recipe beyond {MAX_ERASURES} erasing ops after Normalize",
            "erase less often",
        )
    return chain


def after(chain: Chain, ops: list[Op]) -> Chain:
    for name, arguments in map(unpack, ops):
        advance = _after_container if "transforms" in arguments else _after_op
        chain = advance(chain, name, arguments)
    return chain


def _check_count(ops: list[Op]) -> None:
    if len(ops) > MAX_OPS:
        raise Unsupported(f"takes a list of ops beyond {MAX_OPS}", "use fewer transforms")


def _values_and_depth(value: Any) -> tuple[int, int]:
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    measures = [(0, 0), *map(_values_and_depth, items)]
    return 1 + sum(count for count, _ in measures), 1 + max(depth for _, depth in measures)


def check_recipe(ops: list[Op]) -> Chain:
    _check_count(ops)
    values, depth = _values_and_depth(ops)
    if values > MAX_VALUES or depth > MAX_DEPTH:
        raise Unsupported("is too large or too deep for a job", "use fewer transforms")
    return after(Chain(), ops)

"""The `fill` of a v2 transform, which may be a dict by the type of the input."""

from typing import Any

from .arguments import Form, Unsupported, integer, numbers, pixel_values, plain

_PILLOW = "PIL.Image.Image"
_TENSOR = "torch.Tensor"
_TV_IMAGE = "torchvision.tv_tensors._image.Image"
_MASK = "torchvision.tv_tensors._mask.Mask"


def by_type_name(table: dict[Any, Any]) -> dict[str, Any]:
    return {
        f"{key.__module__}.{key.__name__}" if isinstance(key, type) else key: value
        for key, value in table.items()
    }


def _look_up(fills: dict[str, Any], *names: str) -> Any:
    """As in torchvision, a defaultdict's default does not count."""
    return next((fills[name] for name in (*names, "others") if name in fills), None)


def colour(fill: Any, form: Form) -> Any:
    if form == "pil" and fill is not None:
        fill = [int(value) for value in numbers("fill", fill, 0, 255, 1, 3)]
    return pixel_values("fill", fill, form)


def fill_by_type(table: dict[Any, Any], form: Form) -> Any:
    fills = by_type_name(table)
    names = (_PILLOW,) if form == "pil" else (_TV_IMAGE, _TENSOR)
    image, mask = colour(_look_up(fills, *names), form), _look_up(fills, _MASK)
    if fills.keys() == {"others"} or (_MASK not in fills and isinstance(mask, list)):
        return image
    return {"image": image or 0, "mask": integer("a mask's fill", mask or 0, 0, 65535)}


def check_tensor_fills(transform: Any, is_tv_image: bool) -> None:
    """`fill_by_type` cannot tell the two types of tensor apart, so this checks its choice."""
    for inner in getattr(transform, "transforms", ()):
        check_tensor_fills(inner, is_tv_image)
    fills = by_type_name(getattr(transform, "_fill", {}))
    wanted = _look_up(fills, _TV_IMAGE if is_tv_image else _TENSOR)
    if plain(wanted) != plain(_look_up(fills, _TV_IMAGE, _TENSOR)):
        own = "tv_tensors.Image" if is_tv_image else "torch.Tensor"
        raise Unsupported(
            "has a fill for another type of image than it gets", f"give it only for {own}"
        )

"""ToTensor, ToDtype and the like, which change what torch's pipeline holds and make no op."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from .arguments import Form, Unsupported
from .fills import by_type_name
from .torchvision_ops import is_v2


@dataclass(frozen=True)
class Held:
    form: Form = "pil"
    is_tv_image: bool = False


def _from_pillow(form: Form, skips_tensors: bool = False) -> Callable[[Any, Held], Held]:
    def convert(transform: Any, held: Held) -> Held:
        if held.form == "pil":
            return Held(form)
        if skips_tensors or is_v2(transform):
            return held
        raise Unsupported("needs a Pillow image, and gets a tensor", "remove it")

    return convert


def _to_pillow(transform: Any, held: Held) -> Held:
    if held.form == "pil" and not is_v2(transform):
        raise Unsupported("needs a tensor, and gets a Pillow image", "remove it")
    if held.form == "float":
        raise Unsupported("truncates floats", "remove it, and convert to floats only at the end")
    if transform.mode is not None:
        raise Unsupported(f"has mode={transform.mode!r}", "leave the mode out")
    return Held()


def _cast(held: Held, dtype: Any, scales: bool) -> Held:
    if held.form == "pil":
        raise Unsupported(
            "converts only tensors, and gets a Pillow image", "put ToImage() before it"
        )
    if dtype is None or str(dtype) == ("torch.uint8" if held.form == "uint8" else "torch.float32"):
        return held
    if str(dtype) != "torch.float32":
        raise Unsupported(
            f"converts to {dtype}", "convert to torch.float32, and set the job's output.dtype"
        )
    if not scales:
        raise Unsupported(
            "gives floats from 0 to 255, and Prong's run from 0 to 1",
            "pass scale=True, and divide the mean and std of Normalize by 255",
        )
    return Held("float", held.is_tv_image)


def _to_dtype(transform: Any, held: Held) -> Held:
    dtype = transform.dtype
    if isinstance(dtype, dict):
        wanted = "torchvision.tv_tensors._image.Image" if held.is_tv_image else "torch.Tensor"
        named = by_type_name(dtype)
        if wanted not in named and "others" not in named:
            raise Unsupported("has no dtype for the image", "pass one dtype, and not a dict")
        dtype = named.get(wanted, named.get("others"))
    return _cast(held, dtype, transform.scale)


CONVERSIONS: dict[tuple[str | None, str], Callable[[Any, Held], Held]] = {
    ("torchvision", "ToTensor"): _from_pillow("float"),
    ("torchvision", "PILToTensor"): _from_pillow("uint8"),
    ("torchvision", "ToImage"): lambda _, held: Held(
        "uint8" if held.form == "pil" else held.form, is_tv_image=True
    ),
    ("torchvision", "ToPureTensor"): lambda _, held: Held(held.form),
    ("torchvision", "ToPILImage"): _to_pillow,
    ("torchvision", "ToDtype"): _to_dtype,
    ("torchvision", "ConvertImageDtype"): lambda transform, held: _cast(
        held, transform.dtype, True
    ),
    ("timm", "MaybeToTensor"): _from_pillow("float", skips_tensors=True),
    ("timm", "MaybePILToTensor"): _from_pillow("uint8", skips_tensors=True),
}

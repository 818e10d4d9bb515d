"""The oracle: explain's steps, replayed by torchvision on Pillow."""

from unittest import mock

import numpy as np
import torch
from noise import normal_noise
from PIL import Image, ImageFilter, ImageOps
from replay_tensor_ops import AugMix, displacement
from torchvision.transforms import InterpolationMode
from torchvision.transforms.v2 import functional

torch.set_num_threads(1)


def open_image(path, exif_transpose=False):
    with Image.open(path) as image:
        is_deep = image.mode in ("I;16", "I;16B") or (image.mode, image.format) == ("I", "PPM")
        if exif_transpose:
            ImageOps.exif_transpose(image, in_place=True)
        if is_deep:
            # The one deliberate difference: Pillow would clip these to 255, and Prong scales them.
            return Image.fromarray((np.asarray(image) >> 8).astype(np.uint8)).convert("RGB")
        return image.convert("RGB")


def _tensor(image):
    return image if isinstance(image, torch.Tensor) else functional.pil_to_tensor(image)


def as_floats(image):
    return functional.to_dtype(_tensor(image), torch.float32, scale=True)


def _erase(image, i, j, h, w, v, seed):
    if v == "random":
        v = normal_noise(seed, (functional.get_num_channels(image), h, w))
    return functional.erase(image, i, j, h, w, torch.as_tensor(v, dtype=torch.float32))


def _gaussian_noise(image, seed, **args):
    """torchvision's own arithmetic, which takes only tensors, on Prong's normal numbers."""
    levels = _tensor(image)
    noise = torch.from_numpy(normal_noise(seed, levels.shape))
    with mock.patch("torch.randn_like", return_value=noise):
        return functional.to_pil_image(functional.gaussian_noise(levels, **args))


def _elastic(image, alpha, sigma, seed, **args):
    field = displacement(functional.get_size(image), alpha, sigma, seed)
    return functional.elastic(image, field, **args)


def _convolve(image, weights, padding, precision, bias=None, **args):
    """Exact, whatever the precision."""
    left, top, right, bottom = padding
    padded = torch.nn.functional.pad(as_floats(image).double(), (left, right, top, bottom))
    weights, bias = (path and torch.from_numpy(np.load(path)).double() for path in (weights, bias))
    return torch.nn.functional.conv2d(padded, weights, bias, **args).float()


OBJECT_STEPS = (
    "sanitize_bounding_boxes",
    "sanitize_keypoints",
    "clamp_bounding_boxes",
    "clamp_keypoints",
    "set_clamping_mode",
)

# What torchvision lacks, or takes in another form.
FUNCTIONS = {
    **dict.fromkeys(OBJECT_STEPS, lambda image, **args: image),
    "normalize": lambda image, **args: functional.normalize(as_floats(image), **args),
    "pillow_gaussian_blur": lambda image, radius: image.filter(ImageFilter.GaussianBlur(radius)),
    "solarize_add": lambda image, add: image.point(lambda v: min(v + add, 255) if v < 128 else v),
    "erase": _erase,
    "gaussian_noise": _gaussian_noise,
    "elastic": _elastic,
    "convolve": _convolve,
}


def apply_steps(image, steps):
    mix = AugMix()
    functions = {**FUNCTIONS, "aug_mix": mix.begin, "aug_mix_add": mix.add}
    for step in steps:
        args = dict(step["args"])
        if "interpolation" in args:
            args["interpolation"] = InterpolationMode(args["interpolation"])
        if step["fn"] in ("erase", "gaussian_noise", "elastic"):
            args["seed"] = step.get("seed")
        image = (functions.get(step["fn"]) or getattr(functional, step["fn"]))(image, **args)
    return _tensor(image)


def steps_of(sample, view=0):
    return sample[f"steps_{view}" if view else "steps"]


def replay(sample, deferred=False, view=0):
    """Returns a tensor [channels, height, width]: float32 once normalised, and uint8 until then."""
    steps = [step for step in steps_of(sample, view) if deferred or not step.get("deferred")]
    return apply_steps(open_image(sample["path"], sample.get("exif_transpose")), steps)


def _allowed_error(steps):
    """torchvision blurs in floating point. Later ops would magnify the level that may differ."""
    names = [step["fn"] for step in steps if not step.get("deferred")]
    assert "gaussian_blur" not in names[:-1], "only a last gaussian_blur can be replayed"
    return int("gaussian_blur" in names)


def _stored_erasures(draws):
    return [draw for draw in draws.tolist() if any(draw)]


def assert_replays(staged, samples):
    """Holds all views of an epoch of uint8 nchw images to the oracle, byte for byte."""
    assert staged.images.dtype == np.uint8
    assert staged.positions.tolist() == [sample["position"] for sample in samples]
    assert staged.ids.tolist() == [sample["id"] for sample in samples]
    assert staged.labels.tolist() == [sample["label"] for sample in samples]
    assert staged.valid.tolist() == [sample.get("valid", True) for sample in samples]
    assert len(staged.views) == sum(key.startswith("steps") for key in samples[0])
    wrong = []
    for view, (images, erasures) in enumerate(zip(staged.views, staged.erasures, strict=True)):
        for image, draws, sample in zip(images, erasures, samples, strict=True):
            steps, expected = steps_of(sample, view), replay(sample, view=view).numpy()
            assert image.shape == expected.shape, sample
            boxes = [s["args"] for s in steps if s["fn"] == "erase" and s.get("deferred")]
            assert [draw[:4] for draw in _stored_erasures(draws)] == [
                [box[key] for key in "ijhw"] for box in boxes
            ], sample
            error = np.abs(image.astype(np.int16) - expected)
            if error.max() > _allowed_error(steps):
                wrong.append(
                    f"{np.count_nonzero(error)} bytes, by up to {error.max()}: view {view} of "
                    f"{sample['path']} at position {sample['position']}: {steps}"
                )
    assert not wrong, f"{len(wrong)} images differ:\n" + "\n".join(wrong[:8])


def assert_job_replays(prong, job, **options):
    """Stages the job, and replays all its epochs."""
    output = prong.stage(job, **options)
    for epoch in range(output.manifest["epochs"]):
        assert_replays(output.epoch(epoch), prong.explain(job, epoch=epoch))
    return output

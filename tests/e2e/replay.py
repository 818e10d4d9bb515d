"""The oracle: explain's steps, replayed by torchvision on Pillow."""

import numpy as np
import torch
from PIL import Image
from torchvision.transforms import InterpolationMode
from torchvision.transforms.v2 import functional

torch.set_num_threads(1)


def open_image(path):
    with Image.open(path) as image:
        if image.mode == "I;16":
            # The one deliberate difference: Pillow would clip these to 255, and Prong scales them.
            return Image.fromarray((np.asarray(image) >> 8).astype(np.uint8)).convert("RGB")
        return image.convert("RGB")


def replay(sample, deferred=False):
    """Returns a tensor [3, height, width]: float32 once normalised, and uint8 until then."""
    image = open_image(sample["path"])
    for step in sample["steps"]:
        if step.get("deferred") and not deferred:
            continue
        args = dict(step["args"])
        if "interpolation" in args:
            args["interpolation"] = InterpolationMode(args["interpolation"])
        if step["fn"] == "normalize":
            image = functional.to_dtype(functional.pil_to_tensor(image), torch.float32, scale=True)
        image = getattr(functional, step["fn"])(image, **args)
    return image if isinstance(image, torch.Tensor) else functional.pil_to_tensor(image)


def assert_replays(staged, samples):
    """Holds an epoch of uint8 nchw images to the oracle, byte for byte."""
    assert staged.images.dtype == np.uint8
    assert staged.positions.tolist() == [sample["position"] for sample in samples]
    assert staged.ids.tolist() == [sample["id"] for sample in samples]
    assert staged.labels.tolist() == [sample["label"] for sample in samples]
    assert staged.valid.tolist() == [sample.get("valid", True) for sample in samples]
    wrong = []
    for image, sample in zip(staged.images, samples, strict=True):
        expected = replay(sample).numpy()
        assert image.shape == expected.shape, sample
        if not np.array_equal(image, expected):
            error = np.abs(image.astype(int) - expected)
            wrong.append(f"{np.count_nonzero(error)} bytes, by up to {error.max()}: {sample}")
    assert not wrong, f"{len(wrong)} of {len(samples)} samples differ:\n" + "\n".join(wrong[:8])


def assert_job_replays(prong, job, **options):
    """Stages the job, and replays all its epochs."""
    output = prong.stage(job, **options)
    for epoch in range(output.manifest["epochs"]):
        assert_replays(output.epoch(epoch), prong.explain(job, epoch=epoch))
    return output

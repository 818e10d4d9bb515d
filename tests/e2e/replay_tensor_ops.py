"""What the replay needs for the two transforms that torchvision carries out on a tensor."""

from unittest import mock

import torch
from noise import uniform_noise
from torchvision.transforms import v2


def displacement(size, alpha, sigma, seed):
    """torchvision's own field for an image of [height, width], from Prong's uniform numbers."""
    noise = torch.from_numpy(uniform_noise(seed, (2, 1, 1, *size)))
    transform = v2.ElasticTransform(alpha=alpha, sigma=sigma)
    with mock.patch("torch.rand", side_effect=list(noise)):
        return transform.make_params([torch.empty(1, *size)])["displacement"]


class AugMix:
    """The steps between `begin` and the last `add` get tensors."""

    def begin(self, image, weight):
        self.saved = v2.functional.pil_to_tensor(image)
        self.sum = torch.tensor(float(weight)) * self.saved
        return self.saved

    def add(self, image, weight, last=False):
        self.sum.add_(torch.tensor(float(weight)) * image)
        return v2.functional.to_pil_image(self.sum.to(torch.uint8)) if last else self.saved

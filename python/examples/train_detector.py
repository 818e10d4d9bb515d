"""Trains torchvision's Mask R-CNN, on a ResNet-18, from a job with boxes and instance masks.

python train_detector.py ../../jobs/coco-multiscale.yaml
"""

import sys
from collections.abc import Iterator

import prong.torch
import torch
from torchvision.models import detection
from torchvision.models.detection.backbone_utils import resnet_fpn_backbone
from torchvision.models.detection.transform import GeneralizedRCNNTransform

Target = dict[str, torch.Tensor]


class NoResize(GeneralizedRCNNTransform):  # type: ignore[misc]
    """The job has chosen each image's size, so the model need only normalise and pad."""

    def resize(self, image: torch.Tensor, target: Target) -> tuple[torch.Tensor, Target]:
        return image, target


def samples(batch: prong.Batch[torch.Tensor]) -> Iterator[tuple[torch.Tensor, Target]]:
    """torchvision's detectors take each image at its own size, with a dict of its targets."""
    assert batch.boxes is not None and batch.box_labels is not None
    assert batch.instance_masks is not None
    for row, image in enumerate(batch.images):
        height, width = image.shape[1:] if batch.sizes is None else batch.sizes[row].tolist()
        # A box's label is its category's id, which may be 0, and the model's 0 is the background.
        target = {"boxes": batch.boxes[row], "labels": batch.box_labels[row] + 1}
        target["masks"] = batch.instance_masks[row][:, :height, :width]
        yield image[:, :height, :width], target


device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
loader = prong.torch.Loader.from_job(sys.argv[1], batch_size=2, device=device, drop_last=True)

torch.manual_seed(0)
backbone = resnet_fpn_backbone(
    backbone_name="resnet18", weights=None, norm_layer=torch.nn.BatchNorm2d, trainable_layers=5
)
model = detection.MaskRCNN(backbone, len(loader.classes) + 1, box_batch_size_per_image=16)
model.transform = NoResize(0, 0, model.transform.image_mean, model.transform.image_std)
model.to(device).train()
optimizer = torch.optim.AdamW(model.parameters(), lr=2e-4)

for epoch in range(loader.epochs):
    total = 0.0
    for batch in loader:
        images, targets = zip(*samples(batch), strict=True)
        loss = sum(model(images, targets).values())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        total += loss.item()
    print(f"epoch {epoch}: loss {total / len(loader):.4f}", flush=True)

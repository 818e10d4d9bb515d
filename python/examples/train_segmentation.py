"""Trains torchvision's LR-ASPP on semantic masks. The second argument is the number of classes.

python train_segmentation.py ../../jobs/segmentation.yaml 21
"""

import sys

import prong.torch
import torch
from torchvision.models.segmentation import lraspp_mobilenet_v3_large

IGNORED = 255  # the job's fill for masks, and VOC's class for the edges of objects

device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
loader = prong.torch.Loader.from_job(sys.argv[1], batch_size=8, device=device, drop_last=True)

torch.manual_seed(0)
model = lraspp_mobilenet_v3_large(weights_backbone=None, num_classes=int(sys.argv[2])).to(device)
optimizer = torch.optim.AdamW(model.parameters(), lr=2e-3)

for epoch in range(loader.epochs):
    total = 0.0
    for batch in loader:
        assert batch.masks is not None
        scores = model(batch.images)["out"]
        loss = torch.nn.functional.cross_entropy(scores, batch.masks, ignore_index=IGNORED)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        total += loss.item()
    print(f"epoch {epoch}: loss {total / len(loader):.4f}", flush=True)

"""Trains a multi-label classifier with MixUp, from a CSV with a column of 0 and 1 for each finding.

python train_multilabel.py train.csv Edema Mass Nodule

An empty cell is a target that nobody knows. It arrives as NaN, and is left out of the loss.
"""

import sys

import prong.torch
import torch
from torch import nn

EPOCHS = 8

path, *findings = sys.argv[1:]
device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
job = {
    "dataset": {"path": path, "labels": "none", "fields": {"findings": findings}},
    "epochs": EPOCHS,
    "recipe": [
        {"random_resized_crop": {"size": 32, "scale": [0.8, 1.0]}},
        {"normalize": {"mean": [0.5, 0.5, 0.5], "std": [0.25, 0.25, 0.25]}},
    ],
}
loader = prong.torch.Loader.from_job(job, batch_size=32, device=device, drop_last=True)
mix = prong.torch.MixUp(fields=["findings"], alpha=0.2)

torch.manual_seed(0)
network = nn.Sequential(
    *(nn.Conv2d(3, 16, 3, stride=2), nn.BatchNorm2d(16), nn.ReLU()),
    *(nn.Conv2d(16, 32, 3, stride=2), nn.BatchNorm2d(32), nn.ReLU()),
    *(nn.AdaptiveAvgPool2d(3), nn.Flatten(), nn.Linear(32 * 9, len(findings))),
).to(device)
optimizer = torch.optim.AdamW(network.parameters(), lr=3e-3)

for epoch in range(EPOCHS):
    total = torch.zeros((), device=device)
    for batch in map(mix, loader):
        targets = batch.fields["findings"]
        is_known = ~targets.isnan()
        loss = nn.functional.binary_cross_entropy_with_logits(
            network(batch.images)[is_known], targets[is_known]
        )
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        total += loss.detach()
    print(f"epoch {epoch}: loss {total / len(loader):.4f}", flush=True)

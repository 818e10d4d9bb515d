"""Trains a small CLIP-style model from tar shards, with a .txt caption beside each image.

python train_clip.py 'shards/train-{000..127}.tar'
"""

import sys
import zlib

import prong.torch
import torch
from torch import nn

EPOCHS, WIDTH, VOCABULARY, TEMPERATURE = 8, 32, 4096, 0.1

device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
job = {
    "dataset": {"path": sys.argv[1], "labels": "none", "fields": {"caption": "txt"}},
    "epochs": EPOCHS,
    "recipe": [
        {"random_resized_crop": {"size": 32, "scale": [0.8, 1.0]}},
        {"normalize": {"mean": [0.5, 0.5, 0.5], "std": [0.25, 0.25, 0.25]}},
    ],
}
loader = prong.torch.Loader.from_job(job, batch_size=32, device=device, drop_last=True)

torch.manual_seed(0)
image_encoder = nn.Sequential(
    *(nn.Conv2d(3, 16, 3, stride=2), nn.BatchNorm2d(16), nn.ReLU()),
    *(nn.Conv2d(16, 32, 3, stride=2), nn.BatchNorm2d(32), nn.ReLU()),
    *(nn.AdaptiveAvgPool2d(3), nn.Flatten(), nn.Linear(32 * 9, WIDTH)),
).to(device)
word_vectors = nn.EmbeddingBag(VOCABULARY, WIDTH).to(device)
optimizer = torch.optim.AdamW([*image_encoder.parameters(), *word_vectors.parameters()], lr=3e-3)


def encode_captions(captions: list[str]) -> torch.Tensor:
    """The mean of the words' vectors. A hash of each word stands in for a tokenizer."""
    words: list[int] = []
    starts = []
    for caption in captions:
        starts.append(len(words))
        words += [zlib.crc32(word) % VOCABULARY for word in caption.lower().encode().split()]
    indices = (torch.tensor(each, dtype=torch.int64, device=device) for each in (words, starts))
    vectors: torch.Tensor = word_vectors(*indices)
    return vectors


for epoch in range(EPOCHS):
    total = torch.zeros((), device=device)
    for batch in loader:
        images = nn.functional.normalize(image_encoder(batch.images))
        texts = nn.functional.normalize(encode_captions(batch.fields["caption"]))
        logits, own = images @ texts.T / TEMPERATURE, torch.arange(len(batch), device=device)
        loss = (
            nn.functional.cross_entropy(logits, own) + nn.functional.cross_entropy(logits.T, own)
        ) / 2
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        total += loss.detach()
    print(f"epoch {epoch}: loss {total / len(loader):.4f}", flush=True)

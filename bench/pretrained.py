"""Checks that a pretrained ResNet predicts the same through Prong as through torchvision.

PYTHONPATH=python python bench/pretrained.py CLASS_FOLDERS

It needs huggingface_hub, safetensors and xxhash, and downloads the weights.
"""

import argparse
import tempfile
from pathlib import Path

import machine
import prong.torch
import torch
import trainer_jobs
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torchvision import datasets, models, transforms

WEIGHTS = "timm/resnet18.a1_in1k"
BATCH_SIZE = 25


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("photos", type=Path, help="class folders of photographs")
    parser.add_argument("--prong", type=Path, default=trainer_jobs.DEFAULT_BINARY)
    options = parser.parse_args()

    torch.set_grad_enabled(False)
    model = models.resnet18().eval()
    model.load_state_dict(load_file(hf_hub_download(WEIGHTS, "model.safetensors")))

    with tempfile.TemporaryDirectory() as folder:
        output = trainer_jobs.stage_evaluation(options.prong, options.photos, Path(folder, "out"))
        with prong.torch.Loader(output, BATCH_SIZE, verify=True) as loader:
            ours = torch.cat([model(batch.images)[batch.valid] for batch in loader])

    recipe = [
        transforms.Resize(256),
        transforms.CenterCrop(224),
        transforms.ToTensor(),
        transforms.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225]),
    ]
    dataset = datasets.ImageFolder(options.photos, transforms.Compose(recipe))
    batches = torch.utils.data.DataLoader(dataset, BATCH_SIZE)
    theirs = torch.cat([model(images) for images, _ in batches])

    same = int((ours.argmax(1) == theirs.argmax(1)).sum())
    print(f"{WEIGHTS}: the same class for {same} of {len(dataset)} images")
    print(f"classes predicted: {len(ours.argmax(1).unique())}")
    print(f"largest difference in a logit: {(ours - theirs).abs().max():.1e}")
    if same != len(dataset):
        raise machine.BenchError("the predictions differ")


if __name__ == "__main__":
    machine.exit_on_error(main)

"""A small dataset with every kind of target, and what each image's targets truly are."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

READS_DETAILS = 32  # of prong.h
KEYPOINTS = 5
SIZES = [(64, 48), (37, 53), (50, 50), (81, 33), (45, 70), (9, 7), (72, 61), (58, 41)]


@dataclass
class Targets:
    boxes: np.ndarray
    box_labels: np.ndarray
    keypoints: np.ndarray
    instance_masks: np.ndarray
    masks: np.ndarray


@dataclass
class Annotated:
    images: Path
    annotations: Path
    masks: Path
    truth: dict

    def section(self, *targets):
        """The `dataset` of a job, by default with all targets."""
        keys = {"path": self.images, "annotations": self.annotations, "masks": self.masks}
        return {**keys, "empty_images": "keep", **({"targets": targets} if targets else {})}

    def of(self, sample):
        return self.truth[Path(sample["path"]).stem]


def _run_lengths(mask):
    """COCO's uncompressed code: by columns, and starting with zeros."""
    edges = np.flatnonzero(np.diff(mask.T.ravel(), prepend=0))
    return {"size": mask.shape, "counts": np.diff([0, *edges, mask.size]).tolist()}


def _object(rng, size):
    """Corners are quarters of a pixel, which float32 adds exactly. A mask has holes and specks."""
    low = rng.integers(0, 4 * np.array(size) - 12)
    box = np.concatenate([low, rng.integers(low + 6, 4 * np.array(size) + 1)]) / 4
    shape = Image.new("L", size)
    ImageDraw.Draw(shape).ellipse(box.tolist(), 1)
    mask = np.array(shape) & (rng.random(size[::-1]) < 0.9)
    mask[tuple(rng.integers(size[::-1]))] |= rng.random() < 0.3
    points = rng.uniform(box[:2], box[2:], (KEYPOINTS, 2)).round(1)
    return box, np.column_stack([points, rng.integers(1, 3, KEYPOINTS)]), mask


def write(root, sizes=SIZES, seed=0):
    """The second image has no objects. Every other mask has classes above 255."""
    rng = np.random.default_rng(seed)
    dataset = Annotated(root / "images", root / "objects.json", root / "masks", {})
    dataset.images.mkdir()
    dataset.masks.mkdir()
    listed, annotations = [], []
    for index, (width, height) in enumerate(sizes):
        stem = f"{index:04}"
        noise = Image.fromarray(rng.integers(0, 256, (6, 6, 3), np.uint8))
        noise.resize((width, height)).save(dataset.images / f"{stem}.jpg", quality=90)
        classes = rng.integers(1, 200, (height, width), np.uint8)
        classes = classes * np.uint16(300) if index % 2 else classes
        Image.fromarray(classes).save(dataset.masks / f"{stem}.png")
        count = 0 if index == 1 else rng.integers(1, 6)
        objects = [_object(rng, (width, height)) for _ in range(count)]
        labels = rng.integers(1, 10, count)
        listed.append({"id": index, "file_name": f"{stem}.jpg", "width": width, "height": height})
        for (box, points, mask), label in zip(objects, labels.tolist(), strict=True):
            annotation = {"id": len(annotations), "image_id": index, "category_id": label}
            annotation |= {"bbox": [*box[:2], *(box[2:] - box[:2])], "iscrowd": 0}
            annotation |= {"keypoints": points.ravel().tolist(), "segmentation": _run_lengths(mask)}
            annotations.append(annotation)
        dataset.truth[stem] = Targets(
            np.array([o[0] for o in objects], np.float32).reshape(count, 4),
            labels,
            np.array([o[1] for o in objects], np.float32).reshape(count, KEYPOINTS, 3),
            np.array([o[2] for o in objects], np.uint8).reshape(count, height, width),
            classes.astype(np.int64),
        )
    categories = [{"id": label, "name": f"kind {label}"} for label in range(1, 10)]
    tree = {"images": listed, "annotations": annotations, "categories": categories}
    dataset.annotations.write_text(json.dumps(tree))
    return dataset

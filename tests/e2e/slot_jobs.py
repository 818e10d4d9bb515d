"""Jobs that between them use every part of a sample's slot, on the dataset of annotated.py."""

import annotated
from harness import NORMALIZE

SAMPLES = 3 * len(annotated.SIZES)
FLIP, SANITIZE = "random_horizontal_flip", "sanitize_bounding_boxes"
ERASING = {"random_erasing": {"p": 0.7, "value": 0.5}}
MULTISCALE = {"random_shortest_size": {"min_size": [21, 32, 47], "max_size": 70}}
CROP = {"random_resized_crop": {"size": [23, 31]}}
BUCKETS = {"sizes": [[24, 40], [32, 32], [40, 24]], "run": 8}
ALL = ("boxes", "keypoints", "instance_masks", "masks")

# The targets, the recipe, and further keys.
JOBS = {
    "all": (ALL, [MULTISCALE, FLIP, SANITIZE, NORMALIZE, ERASING], {"dtype": "uint8"}),
    "objects": (
        ("boxes", "instance_masks"),
        ["random_zoom_out", "random_iou_crop", SANITIZE, {"resize": {"size": [30, 30]}}],
        {},
    ),
    "masks": (("masks",), [CROP, FLIP, NORMALIZE], {"dtype": "float32"}),
    "unbounded": ((), [FLIP, NORMALIZE, ERASING], {"dtype": "float16", "layout": "nhwc"}),
    "buckets": (
        ("boxes", "masks"),
        [MULTISCALE, FLIP, NORMALIZE],
        {"dtype": "bfloat16", "buckets": BUCKETS, "sampler": {"samples": 2 * SAMPLES - 8}},
    ),
}


def write_dataset(root):
    return annotated.write(root, annotated.SIZES * 3)


def make_job(prong, dataset, name, **keys):
    targets, recipe, own = JOBS[name]
    section = dataset.section(*targets) if targets else {"path": dataset.images}
    return prong.job(section, recipe, **{**own, **keys})

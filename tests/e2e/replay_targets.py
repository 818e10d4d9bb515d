"""The oracle for targets: explain's steps, replayed by torchvision on tv_tensors."""

import numpy as np
import torch
from replay_tensor_ops import displacement
from torchvision import tv_tensors
from torchvision.transforms import v2
from torchvision.transforms.v2 import functional

KINDS = ("boxes", "box_labels", "keypoints", "instance_masks", "masks")

# The calls that round in the same way whatever library multiplies torch's matrices.
_EXACT = {
    "resize",
    "crop",
    "pad",
    "resized_crop",
    "center_crop",
    "horizontal_flip",
    "vertical_flip",
}
_WARPS = {"affine", "rotate", "perspective", "elastic"}


def _keep(held, kept):
    for key in ("boxes", "points", "instance_masks"):
        held[key] = tv_tensors.wrap(held[key][kept], like=held[key])
    for key in ("box_labels", "visibility"):
        held[key] = held[key][kept]


def _move(held, step):
    name, args, size = step["fn"], dict(step["args"]), held["masks"].shape
    if "interpolation" in args:
        args["interpolation"] = v2.InterpolationMode(args["interpolation"])
    if name == "elastic":
        args["displacement"] = displacement(
            size, args.pop("alpha"), args.pop("sigma"), step["seed"]
        )
    mode = held["boxes"].clamping_mode
    if args.get("expand"):
        held["boxes"].clamping_mode = None
    for key in ("masks", "instance_masks", "boxes", "points"):
        if key != "masks" and args.get("padding_mode", "constant") != "constant":
            continue
        if "fill" in args:
            args["fill"] = step.get("mask_fill", 0) if key == "masks" else 0
        held[key] = getattr(functional, name)(held[key], **args)
    if args.get("expand"):
        # A deliberate difference: torchvision's canvas for points may be a pixel off the image's.
        held["boxes"].canvas_size = held["points"].canvas_size = tuple(held["masks"].shape)
        held["boxes"].clamping_mode = mode
        held["boxes"] = functional.clamp_bounding_boxes(held["boxes"])


def _follow(held, step):
    name, args, before = step["fn"], step["args"], held["boxes"]
    if name in _EXACT | _WARPS:
        _move(held, step)
    elif name == "sanitize_bounding_boxes":
        _keep(held, functional.sanitize_bounding_boxes(before, **args)[1])
    elif name == "sanitize_keypoints":
        _keep(held, functional.sanitize_keypoints(held["points"])[1])
    elif name == "clamp_bounding_boxes":
        held["boxes"] = v2.ClampBoundingBoxes(**args)(before)
    elif name == "set_clamping_mode":
        held["boxes"] = v2.SetClampingMode(**args)(before)
    elif name == "clamp_keypoints":
        held["points"] = functional.clamp_keypoints(held["points"])
    for pair in step.get("swap_keypoints", []):
        for key in ("points", "visibility"):
            held[key][:, pair] = held[key][:, pair[::-1]]
    if step.get("zeroes_boxes_outside"):
        centers = 0.5 * (before[:, :2] + before[:, 2:])
        first = torch.tensor([args["left"], args["top"]])
        end = first + torch.tensor([args["width"], args["height"]])
        held["boxes"][~((first < centers) & (centers < end)).all(1)] = 0
    if step.get("drops_empty_boxes"):
        boxes = held["boxes"] = functional.clamp_bounding_boxes(held["boxes"], clamping_mode="hard")
        _keep(held, (boxes[:, :2] < boxes[:, 2:]).all(1))


def replay_targets(truth, steps):
    """`truth` has an array for each of KINDS. Returns a dict of them, after the steps."""
    canvas = {"canvas_size": truth.masks.shape}
    held = {
        "boxes": tv_tensors.BoundingBoxes(truth.boxes.copy(), format="XYXY", **canvas),
        "box_labels": torch.tensor(truth.box_labels),
        "points": tv_tensors.KeyPoints(truth.keypoints[..., :2].copy(), **canvas),
        "visibility": torch.tensor(truth.keypoints[..., 2:]),
        "instance_masks": tv_tensors.Mask(truth.instance_masks),
        "masks": tv_tensors.Mask(truth.masks),
    }
    for step in steps:
        _follow(held, step)
    held["keypoints"] = torch.cat([held["points"], held["visibility"]], -1)
    return {kind: held[kind].numpy() for kind in KINDS}


def _expand(runs, size):
    return np.repeat(*np.array(runs).T).reshape(size)


def explained_targets(sample):
    """The targets that a line of explain shows, as arrays."""
    shown = {kind: sample[kind] for kind in KINDS if kind in sample}
    if "masks" in shown:
        shown["masks"] = _expand(shown["masks"], sample["sizes"])
    if "instance_masks" in shown:
        shown["instance_masks"] = [_expand(m, sample["sizes"]) for m in shown["instance_masks"]]
    types = {"boxes": np.float32, "keypoints": np.float32}
    return {kind: np.array(value, types.get(kind, np.int64)) for kind, value in shown.items()}


def assert_targets_replay(ours, truth, sample):
    """Exact, unless a warp has multiplied matrices, which torch rounds by its BLAS library."""
    expected = replay_targets(truth, sample["steps"])
    warps = any(step["fn"] in _WARPS for step in sample["steps"])
    for kind, value in ours.items():
        where = f"{kind} of {sample['path']} after {sample['steps']}"
        assert len(value) == len(expected[kind]), where
        if not len(value):
            continue
        assert value.shape == expected[kind].shape, where
        if warps and kind in ("boxes", "keypoints"):
            np.testing.assert_allclose(value, expected[kind], rtol=1e-4, atol=2e-3, err_msg=where)
        else:
            wrong = np.mean(value != expected[kind])
            assert wrong <= (0.002 if warps and "masks" in kind else 0), where

"""Finds libprong, and mirrors include/prong.h for ctypes, which releases the GIL in every call."""

import ctypes as c
import enum
import functools
import importlib.util
import os
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import ProngError
from ..version import __version__

ABI_VERSION = 1
SONAME = f"libprong.so.{ABI_VERSION}"
OK, TIMEOUT, ERROR_ARGUMENT, ERROR_JOB = range(4)
DTYPES = ("uint8", "float32", "float16", "bfloat16")
LAYOUTS = ("nchw", "nhwc")
ACCELERATORS = ("auto", "gpu", "emulated", "none")
FIELD_TYPES = ("text", "int64", "float64")
METADATA = np.dtype(
    [("image_hashes", "u8"), *((name, "i8") for name in ("labels", "ids", "positions", "valid"))]
)
LogCallback = c.CFUNCTYPE(None, c.c_void_p, c.c_int, c.c_char_p)


class Flag(enum.IntFlag):
    JOB_ONLY = 1
    MAP_PACK = 2
    NO_HASHES = 4
    NO_BAD_IMAGE_WARNINGS = 8
    GPU_DESTINATIONS = 16
    READS_DETAILS = 32


def _struct(name: str, /, **members: Any) -> Any:
    return type(name, (c.Structure,), {"_fields_": list(members.items())})


Error = _struct("Error", code=c.c_int, text=c.c_char * 2048)
Options = _struct(
    "Options",
    job_path=c.c_char_p,
    job_text=c.c_char_p,
    overrides=c.POINTER(c.c_char_p),
    override_count=c.c_int,
    gpu=c.c_int,
    log=LogCallback,
    log_context=c.c_void_p,
    flags=c.c_uint,
    image_names=c.c_char_p,
    image_names_bytes=c.c_size_t,
    cancelled=c.POINTER(c.c_int),
)
View = _struct(
    "View",
    channels=c.c_int,
    height=c.c_int,
    width=c.c_int,
    offset=c.c_size_t,
    bytes=c.c_size_t,
    deferred=c.c_char_p,
    erasure_count=c.c_int,
    erasure_offset=c.c_size_t,
)
Info = _struct(
    "Info",
    samples=c.c_int64,
    classes=c.c_int64,
    epochs=c.c_int64,
    batch_size=c.c_int64,
    dtype=c.c_int,
    layout=c.c_int,
    sample_bytes=c.c_size_t,
    view_count=c.c_int,
    views=c.POINTER(View),
    labels=c.POINTER(c.c_int64),
    fingerprint=c.c_uint64,
    seed=c.c_int64,
    repeats=c.c_int64,
    shuffle=c.c_int,
    is_repeatable=c.c_int,
    threads=c.c_int,
    accelerator=c.c_int,
)
Details = _struct(
    "Details",
    images=c.c_int64,
    field_count=c.c_int,
    sampler_hash=c.c_uint64,
    buckets_hash=c.c_uint64,
    bucket_run=c.c_int64,
    sizes_vary=c.c_int,
    max_height=c.c_int,
    max_width=c.c_int,
    size_offset=c.c_size_t,
    mask_offset=c.c_size_t,
    mask_bytes=c.c_size_t,
    mask_fill=c.c_int,
    has_objects=c.c_int,
    is_array=c.c_int,
    depth=c.c_int,
)
Parts = _struct("Parts", views=c.c_void_p * 2, masks=c.c_void_p)
Field = _struct(
    "Field",
    name=c.c_char_p,
    type=c.c_int,
    columns=c.c_int,
    values=c.c_void_p,
    offsets=c.c_void_p,
)
Objects = _struct(
    "Objects",
    count=c.c_int64,
    offsets=c.c_void_p,
    labels=c.c_void_p,
    boxes=c.c_void_p,
    crowds=c.c_void_p,
    keypoint_count=c.c_int,
    keypoints=c.c_void_p,
    mask_rectangles=c.c_void_p,
    mask_bits=c.c_void_p,
    mask_offsets=c.c_void_p,
)
Batch = _struct(
    "Batch",
    epoch=c.c_int64,
    first_position=c.c_int64,
    count=c.c_int64,
    ids=c.c_void_p,
    destination=c.c_void_p,
    destination_bytes=c.c_size_t,
    metadata=c.c_void_p,
    is_on_gpu=c.c_int,
    gpu_stream=c.c_void_p,
)


def _find() -> str:
    if named := os.environ.get("PRONG_LIBRARY"):
        return named
    if (wheel := importlib.util.find_spec("prong_engine")) and wheel.origin:
        return str(Path(wheel.origin).with_name("libprong.so"))
    in_checkout = Path(__file__).parents[3] / "build/libprong.so"
    return str(in_checkout) if in_checkout.exists() else SONAME


@functools.cache
def load() -> c.CDLL:
    path = _find()
    try:
        library = c.CDLL(path)
    except OSError as error:
        raise ProngError(
            f"making samples in this process needs Prong's engine ({error}); install the wheel "
            "prong_engine that scripts/wheel builds, or set PRONG_LIBRARY to a libprong.so"
        ) from error
    for function in (library.prong_version, library.prong_class_name, library.prong_image_name):
        function.restype = c.c_char_p
    version = library.prong_version().decode()
    abi = library.prong_abi_version() if hasattr(library, "prong_abi_version") else 0
    if (version, abi) != (__version__, ABI_VERSION):
        raise ProngError(
            f"{path} is of Prong {version} (ABI {abi}), and this package of {__version__} (ABI "
            f"{ABI_VERSION}); build or install both from one commit"
        )
    return library

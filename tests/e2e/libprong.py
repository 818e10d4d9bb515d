"""prong.h through ctypes, as any language would bind it."""

import ctypes as c
import itertools
import json
import mmap
import os
from enum import IntEnum

import numpy as np

Status = IntEnum(
    "Status", "OK TIMEOUT ARGUMENT JOB DATASET BAD_IMAGE ACCELERATOR MEMORY OTHER", start=0
)
INFO, WARNING = 0, 1
NO_HASHES, GPU_DESTINATIONS, READS_DETAILS = 4, 16, 32
LOG = c.CFUNCTYPE(None, c.c_void_p, c.c_int, c.c_char_p)
METADATA = np.dtype(
    [("image_hashes", "u8"), *((name, "i8") for name in ("labels", "ids", "positions", "valid"))]
)


def struct(**fields):
    return type("Struct", (c.Structure,), {"_fields_": list(fields.items())})


Error = struct(code=c.c_int, text=c.c_char * 2048)
Options = struct(
    job_path=c.c_char_p,
    job_text=c.c_char_p,
    overrides=c.POINTER(c.c_char_p),
    override_count=c.c_int,
    gpu=c.c_int,
    log=LOG,
    log_context=c.c_void_p,
    flags=c.c_uint,
    image_names=c.c_char_p,
    image_names_bytes=c.c_size_t,
    cancelled=c.POINTER(c.c_int),
)
View = struct(
    channels=c.c_int,
    height=c.c_int,
    width=c.c_int,
    offset=c.c_size_t,
    bytes=c.c_size_t,
    deferred=c.c_char_p,
    erasure_count=c.c_int,
    erasure_offset=c.c_size_t,
)
Info = struct(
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
    **dict.fromkeys(("shuffle", "is_repeatable", "threads", "accelerator"), c.c_int),
)
Details = struct(
    images=c.c_int64,
    field_count=c.c_int,
    sampler_hash=c.c_uint64,
    buckets_hash=c.c_uint64,
    bucket_run=c.c_int64,
    **dict.fromkeys(("sizes_vary", "max_height", "max_width"), c.c_int),
    **dict.fromkeys(("size_offset", "mask_offset", "mask_bytes"), c.c_size_t),
    mask_fill=c.c_int,
    **dict.fromkeys(("has_objects", "is_array", "depth"), c.c_int),
)
Objects = struct(
    count=c.c_int64,
    offsets=c.POINTER(c.c_int64),
    labels=c.POINTER(c.c_int64),
    boxes=c.POINTER(c.c_float),
    crowds=c.c_void_p,
    keypoint_count=c.c_int,
    **dict.fromkeys(("keypoints", "mask_rectangles", "mask_bits", "mask_offsets"), c.c_void_p),
)
Batch = struct(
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
Stats = struct(cpu_samples=c.c_int64, gpu_samples=c.c_int64, bad_images=c.c_int64)


class Failure(Exception):
    def __init__(self, status, text):
        super().__init__(f"{status.name}: {text}")
        self.status = status


def load(path):
    library = c.CDLL(os.fspath(path))
    library.prong_get_stats.restype = Stats
    for function in (library.prong_version, library.prong_class_name, library.prong_image_name):
        function.restype = c.c_char_p
    return library


def call(function, *arguments):
    error = Error()
    if status := function(*arguments, c.byref(error)):
        assert error.code == status
        raise Failure(Status(status), os.fsdecode(error.text))


def guarded_bytes(count):
    """Ends at a page that cannot be touched, and follows bytes that must stay 0xA5."""
    pages = -(-count // mmap.PAGESIZE) + 1
    memory = np.frombuffer(mmap.mmap(-1, (pages + 1) * mmap.PAGESIZE), np.uint8)
    usable = memory[: pages * mmap.PAGESIZE]
    usable[:] = 0xA5
    end = c.c_void_p(usable.ctypes.data + usable.size)
    assert c.CDLL(None).mprotect(end, c.c_size_t(mmap.PAGESIZE), 0) == 0
    return usable[: usable.size - count], usable[usable.size - count :]


class Request:
    def __init__(self, engine, epoch, first, count, ids=None, **changes):
        self.library, self.info = engine.library, engine.describe(max(epoch, 0))
        rows = max(count, 1)
        self.before, memory = guarded_bytes(rows * self.info.sample_bytes)
        self.samples, self.metadata = memory.reshape(rows, -1), np.zeros(rows, METADATA)
        ids = None if ids is None else np.array(ids, np.int64)
        members = {
            "ids": None if ids is None else ids.ctypes.data,
            "destination": memory.ctypes.data,
            "destination_bytes": memory.size,
            "metadata": self.metadata.ctypes.data,
        }
        batch = Batch(epoch, first, count, **{**members, **changes})
        self.handle = c.c_void_p()
        call(self.library.prong_submit, engine.handle, c.byref(batch), c.byref(self.handle))
        if ids is not None:
            ids[:] = -1

    def wait(self, seconds=-1):
        call(self.library.prong_wait, self.handle, c.c_double(seconds))
        assert (self.before == 0xA5).all()
        return self

    def wait_for_boxes(self):
        """Returns each sample's boxes and labels, or None if the job has no objects."""
        pointer = c.POINTER(Objects)()
        call(self.library.prong_wait_objects, self.handle, c.c_double(-1), c.byref(pointer))
        if not pointer:
            return None
        objects = pointer.contents
        boxes = np.array(objects.boxes[: 4 * objects.count], np.float32).reshape(-1, 4).tolist()
        edges = itertools.pairwise(objects.offsets[: len(self.samples) + 1])
        found = [(boxes[a:b], objects.labels[a:b]) for a, b in edges]
        self.library.prong_free_objects(pointer)
        return found

    def view(self, index=0):
        view = self.info.views[index]
        return self.samples[:, view.offset : view.offset + view.bytes]

    def erasures(self, index=0):
        view = self.info.views[index]
        return self.samples[:, view.erasure_offset :][:, : 20 * view.erasure_count]


class Engine:
    def __init__(self, library, job=None, *overrides, text=None, gpu=0, flags=0):
        self.library, self.messages, self.requests = library, [], []
        self._log = LOG(lambda _, level, line: self.messages.append((level, os.fsdecode(line))))
        words = (c.c_char_p * len(overrides))(*map(os.fsencode, overrides))
        path, text = job and os.fsencode(job), text and text.encode()
        options = Options(path, text, words, len(overrides), gpu, self._log, None, flags)
        self.handle = c.c_void_p()
        call(library.prong_open, c.byref(self.handle), c.byref(options))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.library.prong_close(self.handle)

    @property
    def warnings(self):
        return [line for level, line in self.messages if level == WARNING]

    @property
    def stats(self):
        return self.library.prong_get_stats(self.handle)

    def describe(self, epoch=0):
        info = Info()
        call(self.library.prong_describe, self.handle, c.c_int64(epoch), c.byref(info))
        return info

    def details(self, epoch=0):
        details = Details()
        call(self.library.prong_describe_details, self.handle, c.c_int64(epoch), c.byref(details))
        return details

    def start(self, epoch=0):
        """Returns whether the epoch's batches may be on the GPU."""
        has_gpu = c.c_int(-1)
        call(self.library.prong_start, self.handle, c.c_int64(epoch), c.byref(has_gpu))
        return {0: False, 1: True}[has_gpu.value]

    def submit(self, *arguments, **options):
        """The engine keeps the request's memory alive, as workers may write to it until the end."""
        self.requests.append(Request(self, *arguments, **options))
        return self.requests[-1]

    def epoch(self, epoch=0):
        return self.submit(epoch, 0, self.describe(epoch).samples).wait()

    def explain_text(self, epoch, position):
        text = c.c_char_p()
        arguments = self.handle, c.c_int64(epoch), c.c_int64(position), c.byref(text)
        call(self.library.prong_explain, *arguments)
        return text.value.decode()

    def explain(self, epoch, position):
        return json.loads(self.explain_text(epoch, position))

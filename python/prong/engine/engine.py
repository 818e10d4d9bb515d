"""An open job of libprong, which any thread may use."""

import ctypes as c
import json
import logging
import os
import threading
import weakref
from concurrent.futures import Future
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..batch import Array
from ..erasing import ERASURE_FIELDS
from ..errors import JobError, ProngError
from ..fields import Field
from ..log import log
from ..objects import Objects
from ..padding import image_shape
from ..segment import ViewFormat
from . import library
from .arrays import FieldColumn, copy_objects
from .job import Job
from .library import Flag

# A wait returns this often, so that Python can handle Ctrl-C.
WAIT_SECONDS = 0.05


@library.LogCallback  # type: ignore[untyped-decorator]
def _log(_context: object, level: int, message: bytes) -> None:
    log.log(
        (logging.INFO, logging.WARNING, logging.ERROR)[level], "prong: %s", os.fsdecode(message)
    )


class RefusedError(ProngError):
    """The engine has refused a call, and goes on working."""


@dataclass(frozen=True)
class StoredView:
    """A view, and where it and its erasing lie within a sample."""

    format: ViewFormat
    images: slice
    erasures: slice


@dataclass(frozen=True)
class SampleLayout:
    size: int
    views: list[StoredView]
    mask: slice | None
    mask_fill: int
    sizes: slice | None
    """Where sizes vary: the sample's height and width, and with buckets then its bucket's."""

    @property
    def is_one_array(self) -> bool:
        return bool(self.views[0].images.stop == self.size)


@dataclass(frozen=True)
class Destination:
    """Memory for consecutive samples. `owner` keeps it allocated."""

    owner: object
    address: int
    gpu_stream: int | None = None
    """Not None for memory on the GPU, which is written only after this stream's earlier work."""
    parts: Any = None
    """In place of `address`, for arrays: a `library.Parts`."""


class Request:
    def __init__(self, rows: int, *memory: object) -> None:
        self.handle: c.c_void_p | None = None
        self.rows, self.memory = rows, memory
        self.objects: Objects | None = None
        """Set once it is done, if the job has any."""


class _Handle:
    """What must last until the workers have stopped, even if the Engine is collected first."""

    def __init__(self) -> None:
        self.pointer = c.c_void_p()
        self.requests: set[Request] = set()
        # The garbage collector may cancel a request in the middle of another call.
        self.lock = threading.RLock()
        self.process = os.getpid()

    def close(self) -> None:
        # A forked child lacks the workers, and would wait for them for ever.
        if self.process != os.getpid():
            return
        with self.lock:
            pointer, self.pointer = self.pointer, c.c_void_p()
            library.load().prong_close(pointer)
            self.requests.clear()


class Engine:
    def __init__(self, job: Job) -> None:
        self._library, self._handle = library.load(), _Handle()
        self._has_failed = False
        self._layouts: dict[int, SampleLayout] = {}
        self.close = weakref.finalize(self, self._handle.close)
        self._open(job)
        self.info, self.details = self._describe(0), self._describe_details(0)
        self._fields = dict(map(self._field, range(self.details.field_count)))

    @classmethod
    def without_dataset(cls, job: Job) -> "Engine":
        return cls(replace(job, flags=job.flags | Flag.JOB_ONLY))

    @property
    def is_usable(self) -> bool:
        """An engine stops at its first error, and does not survive a fork."""
        return self.close.alive and not self._has_failed and self._handle.process == os.getpid()

    def layout(self, epoch: int) -> SampleLayout:
        with self._handle.lock:
            info = self._describe(epoch)
            phase = c.addressof(info.views.contents)
            if phase not in self._layouts:
                self._layouts[phase] = _sample_layout(info, self._describe_details(epoch))
            return self._layouts[phase]

    def classes(self) -> list[str]:
        return self._names(self._library.prong_class_name, self.info.classes)

    def paths(self) -> list[str]:
        return self._names(self._library.prong_image_name, self.details.images)

    def labels(self) -> list[int]:
        with self._handle.lock:
            return list(self._describe(0).labels[: self.details.images])

    def has_labels(self) -> bool:
        with self._handle.lock:
            labels = np.ctypeslib.as_array(self._describe(0).labels, (self.details.images,))
            return bool((labels != -1).any())

    def fields(self, ids: Array) -> dict[str, Field]:
        with self._handle.lock:
            self._check_open()
            return {name: column.rows(ids) for name, column in self._fields.items()}

    def has_gpu(self, epoch: int) -> bool:
        """Whether this epoch's destinations may be on the GPU. Starts the workers."""
        has_gpu = c.c_int()
        self._call(self._library.prong_start, c.c_int64(epoch), c.byref(has_gpu))
        return bool(has_gpu.value)

    def submit(
        self, epoch: int, positions: range, ids: Array | None, to: Destination, metadata: Array
    ) -> Request:
        request, handle = Request(len(positions), to, metadata), c.c_void_p()
        batch = library.Batch(
            epoch=epoch,
            first_position=positions.start,
            count=len(positions),
            ids=None if ids is None else ids.ctypes.data,
            destination=to.address,
            destination_bytes=len(positions) * self.layout(epoch).size,
            metadata=metadata.ctypes.data,
            is_on_gpu=to.gpu_stream is not None,
            gpu_stream=to.gpu_stream,
        )
        self._handle.requests.add(request)
        try:
            if to.parts:
                arguments = c.byref(batch), c.byref(to.parts), c.byref(handle)
                self._call(self._library.prong_submit_parts, *arguments)
            else:
                self._call(self._library.prong_submit, c.byref(batch), c.byref(handle))
        except RefusedError:
            self._handle.requests.discard(request)
            raise
        request.handle = handle
        return request

    def wait(self, request: Request) -> bool:
        """Returns whether the request is done, after a short time at most."""
        error, objects = library.Error(), c.POINTER(library.Objects)()
        with self._handle.lock:
            self._check_open()
            # An interrupt must not leave a handle that has been freed. At worst the request's
            # memory stays allocated until the engine is closed.
            handle, request.handle = request.handle, None
            assert handle is not None
            try:
                status = self._library.prong_wait_objects(
                    handle, c.c_double(WAIT_SECONDS), c.byref(objects), c.byref(error)
                )
                if objects:
                    request.objects = copy_objects(objects.contents, request.rows)
            finally:
                self._library.prong_free_objects(objects)
                if error.code == library.TIMEOUT:
                    request.handle = handle
            if status == library.TIMEOUT:
                return False
            self._handle.requests.discard(request)
        self._check(status, error)
        return True

    def cancel(self, request: Request) -> None:
        if self._handle.process != os.getpid():
            return
        with self._handle.lock:
            handle, request.handle = request.handle, None
            if handle and self._handle.pointer:
                self._library.prong_cancel(handle)
                self._handle.requests.discard(request)

    def _open(self, job: Job) -> None:
        """In a thread, since a scan or filling a cache can take minutes, and Ctrl-C must work."""
        cancelled, error, status = c.c_int(), library.Error(), Future[int]()
        options = library.Options(
            job_path=os.fsencode(job.name),
            job_text=job.text,
            overrides=(c.c_char_p * len(job.overrides))(*job.overrides),
            override_count=len(job.overrides),
            gpu=job.gpu,
            log=_log,
            flags=job.flags,
            image_names=job.image_names,
            image_names_bytes=len(job.image_names or b""),
            cancelled=c.pointer(cancelled),
        )
        if job.flags & Flag.JOB_ONLY:
            options.log = library.LogCallback()  # or the job's warnings would come twice

        def run() -> None:
            pointer = c.c_void_p()
            result = self._library.prong_open(c.byref(pointer), c.byref(options), c.byref(error))
            self._handle.pointer = pointer
            status.set_result(result)

        threading.Thread(target=run, name="prong-open", daemon=True).start()
        try:
            self._check(status.result(), error)
        finally:
            cancelled.value = not status.done()

    def _describe(self, epoch: int) -> Any:
        info = library.Info()
        self._call(self._library.prong_describe, c.c_int64(epoch), c.byref(info))
        return info

    def _describe_details(self, epoch: int) -> Any:
        details = library.Details()
        self._call(self._library.prong_describe_details, c.c_int64(epoch), c.byref(details))
        return details

    def _field(self, index: int) -> tuple[str, FieldColumn]:
        field = library.Field()
        self._call(self._library.prong_get_field, index, c.byref(field))
        return field.name.decode(), FieldColumn(field, self.details.images)

    def _names(self, function: Any, count: int) -> list[str]:
        with self._handle.lock:
            self._check_open()
            pointer = self._handle.pointer
            return [os.fsdecode(function(pointer, c.c_int64(number))) for number in range(count)]

    def _call(self, function: Any, *arguments: object) -> None:
        error = library.Error()
        with self._handle.lock:
            self._check_open()
            status = function(self._handle.pointer, *arguments, c.byref(error))
        self._check(status, error)

    def _check_open(self) -> None:
        if not self._handle.pointer:
            raise ProngError("the loader has been closed; start a new for loop")

    def _check(self, status: int, error: Any) -> None:
        if status == library.ERROR_ARGUMENT:
            raise RefusedError(os.fsdecode(error.text))
        if status != library.OK:
            self._has_failed = True
            raise (JobError if status == library.ERROR_JOB else ProngError)(os.fsdecode(error.text))


def _sample_layout(info: Any, details: Any) -> SampleLayout:
    mask = slice(details.mask_offset, details.mask_offset + details.mask_bytes)
    return SampleLayout(
        info.sample_bytes,
        [_stored_view(info, details, view) for view in info.views[: info.view_count]],
        mask if details.mask_bytes else None,
        details.mask_fill,
        slice(details.size_offset, info.sample_bytes) if details.sizes_vary else None,
    )


def _stored_view(info: Any, details: Any, view: Any) -> StoredView:
    dtype, layout = library.DTYPES[info.dtype], library.LAYOUTS[info.layout]
    storage, varies = np.dtype("uint16" if dtype == "bfloat16" else dtype), not view.width
    depth = (details.depth,) if details.depth else ()
    view_format = ViewFormat(
        (view.bytes // storage.itemsize,)
        if varies
        else image_shape(layout, view.channels, *depth, view.height, view.width),
        storage,
        dtype,
        layout,
        json.loads(view.deferred),
        view.channels if varies else 0,
        bool(details.is_array),
    )
    erasure_bytes = view.erasure_count * ERASURE_FIELDS * np.dtype(np.uint32).itemsize
    return StoredView(
        view_format,
        slice(view.offset, view.offset + view.bytes),
        slice(view.erasure_offset, view.erasure_offset + erasure_bytes),
    )

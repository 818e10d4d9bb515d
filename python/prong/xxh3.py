"""Finds an implementation of XXH3-64, the hash of Prong's checksums."""

import ctypes
import functools
import importlib
from collections.abc import Callable

from .batch import Array
from .errors import ProngError

Hash = Callable[[Array], int]
"""Takes a C-contiguous array."""

SYSTEM_LIBRARY = "libxxhash.so.0"


def from_package() -> Hash:
    digest: Hash = importlib.import_module("xxhash").xxh3_64_intdigest
    return digest


def from_system_library() -> Hash:
    function = ctypes.CDLL(SYSTEM_LIBRARY).XXH3_64bits
    function.argtypes = [ctypes.c_void_p, ctypes.c_size_t]
    function.restype = ctypes.c_uint64
    return lambda array: int(function(array.ctypes.data, array.nbytes))


@functools.cache
def find_xxh3() -> Hash:
    for source in (from_package, from_system_library):
        try:
            return source()
        except (ImportError, OSError, AttributeError):  # the last is a release from before XXH3
            continue
    raise ProngError(
        f"verify=True needs the xxhash package or the system's {SYSTEM_LIBRARY}, and neither "
        "was found; run: pip install xxhash"
    )

"""XXH3-64, the hash of Prong's checksums."""

from collections.abc import Callable
from typing import Any

from .errors import ProngError


def import_xxh3() -> Callable[[Any], int]:
    """Returns the hash function, which takes bytes or a C-contiguous array.

    Only `verify=True` needs it, so the rest works from a source checkout without the package.
    """
    try:
        from xxhash import xxh3_64_intdigest
    except ImportError as error:
        raise ProngError("verify=True needs the xxhash package; run: pip install xxhash") from error
    return xxh3_64_intdigest

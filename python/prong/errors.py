"""What can go wrong. A wrong argument is a plain ValueError or TypeError."""

import errno
import operator


class ProngError(Exception):
    """The output cannot be read as asked."""


class DamagedOutputError(ProngError):
    """A file of the output is unreadable, or does not match its checksums."""


class StagingFailedError(ProngError):
    """The runtime stopped with an error before it made a file that is needed."""


class StagingTimeoutError(ProngError, TimeoutError):
    """A file is needed, and no runtime was there to make it."""


def is_missing(error: OSError) -> bool:
    # NFS says ESTALE of a file that another node has deleted or replaced.
    return error.errno in (errno.ENOENT, errno.ESTALE)


def whole_number(name: str, value: int, least: int) -> int:
    """Checks an argument, which may be any library's integer."""
    try:
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be a whole number, not {value!r}") from None
    if number < least:
        raise ValueError(f"{name} must be at least {least}, not {number}")
    return number

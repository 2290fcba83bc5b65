"""Files in memory. conda-forge builds Python for a C library too old to have `os.memfd_create`."""

import ctypes
import os

_CLOSE_ON_EXEC = 1
_libc = ctypes.CDLL(None, use_errno=True)


def memfd_create(name: str) -> int:
    """The descriptor of a new, empty file that child processes do not inherit."""
    descriptor: int = _libc.memfd_create(name.encode(), _CLOSE_ON_EXEC)
    if descriptor < 0:
        raise OSError(code := ctypes.get_errno(), os.strerror(code))
    return descriptor

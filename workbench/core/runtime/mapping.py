"""Memory mappings as byte arrays. Python's `mmap` can neither fence one nor let its descriptor go."""

import ctypes
import mmap
import os
import weakref
from functools import partial

import numpy as np
from numpy.typing import NDArray

from .interrupts import when_freed

Bytes = NDArray[np.uint8]

# A wild 32-bit index into 8-byte elements reaches 32 GiB. Address space holds only a few thousand
# such fences, so mappings beyond the first few hundred get a narrow one, as do all under `ulimit -v`.
WIDE_FENCE = 32 << 30
NARROW_FENCE = 16 << 20
MOST_WIDE_FENCES = 256

_PROT_NONE = 0
_MAP_FIXED = 0x10
_MAP_FAILED = ctypes.c_void_p(-1).value

libc = ctypes.CDLL(None, use_errno=True)
libc.mmap.restype = ctypes.c_void_p
libc.mmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t, *[ctypes.c_int] * 3, ctypes.c_long]
libc.munmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t]
libc.madvise.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int]
libc.memcmp.argtypes = [ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t]


class Pages:
    """The base of a NumPy array over raw memory. It keeps `owner` alive while any view lives."""

    def __init__(self, address: int, size: int, owner: object = None) -> None:
        self.owner = owner
        self.__array_interface__ = {
            "data": (address, False),
            "shape": (size,),
            "typestr": "|u1",
            "version": 3,
        }


_fenced: "weakref.WeakSet[Pages]" = weakref.WeakSet()


def _map(address: int | None, size: int, protection: int, flags: int, fd: int = -1) -> int:
    mapped: int = libc.mmap(address, size, protection, flags, fd, 0)
    if mapped == _MAP_FAILED:
        raise MemoryError(f"cannot map {size:,} bytes: {os.strerror(ctypes.get_errno())}")
    return mapped


def _unmap_with(pages: Pages, address: int, size: int) -> None:
    when_freed(pages, partial(libc.munmap, address, size))


def map_file(fd: int, size: int) -> Bytes:
    """Share a file's first `size` bytes."""
    address = _map(None, size, mmap.PROT_READ | mmap.PROT_WRITE, mmap.MAP_SHARED, fd)
    pages = Pages(address, size)
    _unmap_with(pages, address, size)
    return np.asarray(pages)


def map_fenced(size: int, fd: int | None = None) -> Bytes:
    """A file's bytes, or private zeros, between two reservations that fault when touched.

    The pages are made present, so that no kernel's time includes their first touch.
    """
    private = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS
    fence = WIDE_FENCE if len(_fenced) < MOST_WIDE_FENCES else NARROW_FENCE
    try:
        start = _map(None, size + 2 * fence, _PROT_NONE, private)
    except MemoryError:
        fence = NARROW_FENCE
        start = _map(None, size + 2 * fence, _PROT_NONE, private)
    pages = Pages(start + fence, size)
    _unmap_with(pages, start, size + 2 * fence)
    _fenced.add(pages)
    access = mmap.PROT_READ | mmap.PROT_WRITE
    span: Bytes = np.asarray(pages)
    if fd is None:
        _map(start + fence, size, access, private | _MAP_FIXED)
        libc.madvise(start + fence, size, mmap.MADV_HUGEPAGE)
        span[:: mmap.PAGESIZE] = 0
    else:
        _map(start + fence, size, access, mmap.MAP_SHARED | _MAP_FIXED | mmap.MAP_POPULATE, fd)
    return span

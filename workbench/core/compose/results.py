"""New NumPy arrays that a kernel fills with no staging, no copy back and no fresh pages.

A kernel writes into shared memory, and the user gets an ordinary view of it. When the last view
is gone, the memory serves the next result.
"""

import collections
import contextlib
import mmap
import os
import weakref
from typing import cast

import numpy as np

from ..runtime import copying
from ..runtime.host import memory_limit
from ..runtime.mapping import Pages, libc
from ..runtime.segments import Array
from ..runtime.shared import segment_of, shared_zeros

# A smaller array is copied in less time than a launch takes.
SMALLEST = 256 << 10
# New shared memory costs more than a copy and holds a file open, so results that pile up are copies.
MOST_LENT = 8
MOST_IDLE = 8
IDLE_MEMORY_SHARE = 1 / 16
_MAP_FIXED = 0x10

# Finalizers append from any thread at any time, so each change is one call on the deque.
_idle: collections.deque[Array] = collections.deque(maxlen=MOST_IDLE)
_lent: "weakref.WeakKeyDictionary[Pages, weakref.finalize[[Array], Pages]]" = weakref.WeakKeyDictionary()


def take(shape: tuple[int, ...], dtype: np.dtype[np.generic]) -> Array:
    """An array with any contents, for a kernel to fill. Pass it to `hand_over` or `give_back` afterwards."""
    size = int(np.prod(shape)) * dtype.itemsize
    if size < SMALLEST:
        return np.empty(shape, dtype)
    with contextlib.suppress(IndexError):
        for _ in range(len(_idle)):
            array = _idle.pop()
            if array.nbytes == size:
                return array.reshape(-1).view(dtype).reshape(shape)
            _idle.appendleft(array)
    return shared_zeros(shape, dtype)


def give_back(array: Array) -> None:
    if segment_of(array) is not None:
        _idle.append(array)
        with contextlib.suppress(IndexError):
            while sum(idle.nbytes for idle in _idle.copy()) > memory_limit() * IDLE_MEMORY_SHARE:
                _idle.popleft()


def hand_over(array: Array) -> Array:
    """The user's array with these contents. Launches stage it like any other, so a fault cannot harm it."""
    if segment_of(array) is None:
        return array
    if len(_lent) >= MOST_LENT:
        result = np.empty_like(array)
        copying.copy(result, array)
        give_back(array)
        return result
    pages = Pages(array.ctypes.data, array.nbytes, array)
    _lent[pages] = finalizer = weakref.finalize(pages, give_back, array)
    finalizer.atexit = False
    return np.ndarray(array.shape, array.dtype, np.asarray(pages))


def _make_private() -> None:
    """After a fork, neither process may see what the other writes to a result."""
    _idle.clear()
    for pages, finalizer in list(_lent.items()):
        finalizer.detach()
        segment = segment_of(cast(Array, pages.owner))
        assert segment is not None
        access = mmap.PROT_READ | mmap.PROT_WRITE
        libc.mmap(
            segment.span.ctypes.data, segment.length, access, mmap.MAP_PRIVATE | _MAP_FIXED, segment.fd, 0
        )
    _lent.clear()


os.register_at_fork(before=_make_private)

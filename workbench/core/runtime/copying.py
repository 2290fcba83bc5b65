"""Copying and comparing arrays of one shape and element size, bit for bit, on several cores."""

import functools
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait

import numpy as np

from .host import usable_cores
from .mapping import libc
from .segments import Array

# Below this, waking a thread costs more than it saves.
BYTES_PER_THREAD = 4 << 20
# Memory bandwidth is spent by about eight threads.
MOST_THREADS = 8
# Comparisons go piece by piece, to stop early and to keep copies of strided data small.
PIECE = 1 << 20
SMALL = 32 << 10


@functools.cache
def _threads() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(MOST_THREADS - 1, thread_name_prefix="workbench-copy")


os.register_at_fork(after_in_child=_threads.cache_clear)


def _raw(array: Array) -> Array:
    """NumPy skips a structure's padding and swaps foreign byte orders; here both must be kept."""
    return array.view(f"V{array.itemsize}")


def _pieces(a: Array, b: Array, count: int) -> Iterator[tuple[Array, Array]]:
    if a.flags.c_contiguous and b.flags.c_contiguous:
        a, b = a.reshape(-1), b.reshape(-1)
    axis = next((axis for axis, length in enumerate(a.shape) if length >= count), int(np.argmax(a.shape)))
    step = -(-a.shape[axis] // count)
    for start in range(0, a.shape[axis], step):
        part = (*[slice(None)] * axis, slice(start, start + step))
        yield a[part], b[part]


def _in_parallel(work: Callable[[Array, Array], object], a: Array, b: Array) -> list[object]:
    count = min(a.nbytes // BYTES_PER_THREAD, usable_cores(), MOST_THREADS)
    if count < 2:
        return [work(a, b)]
    mine, *others = _pieces(a, b, count)
    futures = []
    try:
        for piece in others:
            futures.append(_threads().submit(work, *piece))
        first = work(*mine)
    finally:
        # Also after an interrupt: the memory may be reused as soon as this returns.
        wait(futures)
    return [first, *(future.result() for future in futures)]


def copy(target: Array, source: Array) -> None:
    """Make `target` hold the bytes of `source`, element by element."""
    if source.dtype.kind == "V" or target.dtype is not source.dtype:
        target, source = _raw(target), _raw(source)
    if source.nbytes < BYTES_PER_THREAD:
        target[...] = source
    else:
        _in_parallel(np.copyto, target, source)


def _piece_differs(a: Array, b: Array) -> bool:
    for left, right in _pieces(a, b, -(-a.nbytes // PIECE)):
        left, right = np.ascontiguousarray(left), np.ascontiguousarray(right)
        if libc.memcmp(left.ctypes.data, right.ctypes.data, left.nbytes):
            return True
    return False


def differs(a: Array, b: Array) -> bool:
    """Whether any element's bytes differ."""
    if a.dtype.kind == "V":
        a, b = _raw(a), _raw(b)
    if a.nbytes <= SMALL:
        return a.tobytes() != b.tobytes()
    # An array that a kernel wrote nearly always shows it in its first elements.
    head = SMALL // 16 // a.itemsize + 1
    return a.flat[:head].tobytes() != b.flat[:head].tobytes() or any(_in_parallel(_piece_differs, a, b))

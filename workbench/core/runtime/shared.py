"""NumPy arrays that live in shared memory, so that launches need not stage them."""

import math
import operator
import os
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ..errors import ArgumentError
from . import guards
from .activity import backlog
from .host import require_room_for
from .mapping import Pages
from .segments import Array, Segment

Shape = int | Sequence[int]


def is_foreign(value: object) -> bool:
    """Whether it is USM, a pyopencl array or another pyopencl object. It imports neither library."""
    return any(
        hasattr(value, mark) for mark in ("__sycl_usm_array_interface__", "base_data", "int_ptr", "svm_ptr")
    )


def host_array(value: Any) -> Array:
    """`value` as a NumPy array. One that offers DLPack or the buffer protocol is viewed, not copied."""
    # Asked without naming `np.ma`, whose import takes longer than a build.
    if isinstance(value, np.ndarray) and hasattr(value, "filled"):
        raise ArgumentError(
            "is a masked array, and a kernel cannot see its mask. Pass its .filled() or .data."
        )
    if is_foreign(value):
        raise ArgumentError(
            "is memory of your own pyopencl or dpctl context. Pass it to a kernel on that context's queue, "
            "or copy it to a NumPy array first."
        )
    try:
        if not isinstance(value, np.ndarray) and hasattr(value, "__dlpack__"):
            return np.from_dlpack(value)
        return np.asarray(memoryview(value) if isinstance(value, bytes) else value)
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        raise ArgumentError(f"cannot be read as an array in host memory: {error}") from None


def numbers_as(value: Any, dtype: np.dtype[Any]) -> Array | None:
    """Python numbers, perhaps in nested lists, as an array; None if the type cannot hold them."""
    try:
        if dtype.names is None and not _all_numbers(np.asarray(value)):
            return None
        with np.errstate(over="raise", invalid="raise"):
            converted: Array = np.array(value, dtype)
    except (TypeError, ValueError, ArithmeticError):
        return None
    return converted if dtype.kind not in "iub" or np.array_equal(converted, value) else None


def _all_numbers(array: Array) -> bool:
    """NumPy would turn None into NaN, and parse strings."""
    return array.dtype.kind in "biufc" or all(isinstance(item, int | float) for item in array.flat)


def layout(shape: Shape, dtype: DTypeLike) -> tuple[tuple[int, ...], np.dtype[Any]]:
    """A checked shape and native element type for a new array."""
    try:
        element = np.dtype(dtype)
        lengths = tuple(map(operator.index, shape if isinstance(shape, Sequence) else [shape]))
    except TypeError as error:
        raise ArgumentError(f"Cannot make an array of shape {shape!r} and type {dtype!r}: {error}.") from None
    if any(length < 0 for length in lengths):
        raise ArgumentError(f"An array cannot have the shape {lengths}: lengths are 0 or more.")
    if element.hasobject or not element.itemsize:
        raise ArgumentError(
            f"Kernels cannot use elements of type {element}. Use numbers, or structures of them."
        )
    return lengths + element.shape, element.base if element.base.isnative else element.base.newbyteorder("=")


def as_array(value: ArrayLike) -> Array:
    """`host_array` for the functions that take one array."""
    try:
        return host_array(value)
    except ArgumentError as error:
        raise ArgumentError(f"The {type(value).__name__} {error}") from None


def shared_zeros(shape: Shape, dtype: DTypeLike) -> Array:
    """A zeroed `ndarray` that needs no staging when passed whole."""
    lengths, element = layout(shape, dtype)
    size = math.prod(lengths) * element.itemsize
    require_room_for(size, "The shared array")
    segment = Segment(size)
    # Taken now, so that the next check of free memory counts it.
    os.posix_fallocate(segment.fd, 0, segment.length)
    segment.hold(lengths, element)
    pages = Pages(segment.span.ctypes.data + guards.GUARD, size, segment)
    return np.ndarray(lengths, element, np.asarray(pages))


def to_shared(array: ArrayLike) -> Array:
    """A copy of `array` that needs no staging when passed whole."""
    source = as_array(array)
    if settle := backlog.settle:
        settle(source, False)
    shared = shared_zeros(source.shape, source.dtype)
    shared[...] = source
    return shared


def segment_of(array: Array) -> Segment | None:
    """The segment that `array` fills in row-major order, if there is one."""
    base: object = array.base
    while isinstance(base, np.ndarray):
        base = base.base
    if type(base) is Pages and isinstance(segment := base.owner, Segment):
        return segment if array.nbytes == segment.room and array.flags.c_contiguous else None
    return None

"""Which elements of an output a kernel leaves alone, found by a second run on scrambled contents."""

from typing import Any

import numpy as np

from ..errors import KernelFault
from ..kernels.job import on_copies
from ..kernels.launch import Runnable, Sequence
from ..runtime.device_array import DeviceArray
from ..runtime.segments import Array
from .compare import Mask, wrong_elements


def scrambled_like(array: Array) -> Array:
    """Values of both signs that a kernel is unlikely to write, in random order."""
    random = np.random.default_rng(0)
    if array.dtype.kind in "fc":
        return np.asarray(
            random.uniform(101, 127, array.shape) * random.choice([-1, 1], array.shape), array.dtype
        )
    raw = np.frombuffer(random.bytes(array.nbytes), np.uint8)
    scrambled: Array = (raw % 2 if array.dtype.kind == "b" else raw.copy()).view(array.dtype)
    return scrambled.reshape(array.shape)


def _same_view(a: Any, b: Any) -> bool:
    """Whether two arguments are one array, as `rows[0]` and another `rows[0]` are."""
    if isinstance(a, np.ndarray) and isinstance(b, np.ndarray):
        return a.__array_interface__ == b.__array_interface__
    if isinstance(a, DeviceArray) and isinstance(b, DeviceArray):
        return a.allocation is b.allocation and (a.offset, a.shape) == (b.offset, b.shape)
    return a is b


def _starting_from(launch: Runnable, target: Any, contents: Array) -> Runnable:
    """The launch, with `contents` wherever it has the array `target`."""
    parts = [
        part.replace(
            **{f"{name}_": contents for name, value in part.arguments.items() if _same_view(value, target)}
        )
        for part in launch.launches
    ]
    return Sequence(tuple(parts), launch.repeat)


def same_bits(a: Array, b: Array) -> Mask:
    """Element by element, in the shape of `a`."""
    shape = a.shape
    a, b = (np.ascontiguousarray(array, array.dtype.newbyteorder("=")) for array in (a, b))
    kind = f"u{a.itemsize}" if a.itemsize in (1, 2, 4, 8) else f"V{a.itemsize}"
    same: Mask = a.view(kind).reshape(shape) == b.view(kind).reshape(shape)
    return same


def not_fresh(array: Array) -> Mask:
    """The elements other than zero. A zero may be an array's fresh contents, which sparse outputs rely on."""
    return ~same_bits(array, np.zeros_like(array))


def left_alone(
    scrambled: Array, result: Array, after: Array, rtol: float | None = None, atol: float | None = None
) -> Mask | None:
    """The elements that a run on `scrambled` contents kept, where the usual run gives `after`.

    None if others differ from `after`: the kernel reads the array, which is then an input.
    """
    rewritten = ~wrong_elements(result, after, rtol, atol)
    untouched = same_bits(result, scrambled) & ~rewritten
    return untouched if (rewritten | untouched).all() else None


def never_written(
    launch: Runnable, name: str, before: Array, after: Array, timeout: float | None
) -> Mask | None:
    """`left_alone` for an output that a launch took from `before` to `after`."""
    target = next(part.arguments[name] for part in reversed(launch.launches) if name in part.arguments)
    scrambled = scrambled_like(before)
    try:
        with on_copies(_starting_from(launch, target, scrambled)) as job:
            job.execute(timeout)
            result = job.outputs()[name]
    except KernelFault:
        return None
    untouched = left_alone(scrambled, result, after)
    return untouched if untouched is not None and same_bits(before, after)[untouched].all() else None

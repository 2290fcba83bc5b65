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
    a, b = (np.ascontiguousarray(array, array.dtype.newbyteorder("=")) for array in (a, b))
    kind = f"u{a.itemsize}" if a.itemsize in (1, 2, 4, 8) else f"V{a.itemsize}"
    same: Mask = a.view(kind) == b.view(kind)
    return same


def never_written(
    launch: Runnable, name: str, before: Array, after: Array, timeout: float | None
) -> Mask | None:
    """The elements that the kernel leaves alone; None if it reads the array, which is then an input."""
    target = next(part.arguments[name] for part in reversed(launch.launches) if name in part.arguments)
    scrambled = scrambled_like(before)
    try:
        with on_copies(_starting_from(launch, target, scrambled)) as job:
            job.execute(timeout)
            result = job.outputs()[name]
    except KernelFault:
        return None
    rewritten = ~wrong_elements(result, after)
    untouched = same_bits(result, scrambled) & same_bits(before, after) & ~rewritten
    return untouched if (rewritten | untouched).all() else None

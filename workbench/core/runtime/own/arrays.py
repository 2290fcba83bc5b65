"""The user's pyopencl and USM arrays as arguments of a launch."""

import functools
import math
import weakref
from typing import Any

import numpy as np

from ...errors import ArgumentError
from ..device_array import Allocation, DeviceArray
from ..process import LocalProcess
from ..segments import Array
from ..worker import Worker
from .memory import Memory, memory_of


class _Root(Allocation):
    """Stands for memory that is the user's. Its `worker` is None if the launch's device cannot use it."""

    def __init__(self, worker: Worker | None) -> None:
        self.worker = worker  # type: ignore[assignment]


# Arrays with one root share an allocation, which is how a launch finds those that overlap.
_roots: "weakref.WeakValueDictionary[object, _Root]" = weakref.WeakValueDictionary()


class ForeignArray(DeviceArray):
    """It lasts for one job. Without a `worker` that can use it in place, it is only read from."""

    def __init__(
        self, memory: Memory, shape: tuple[int, ...], dtype: np.dtype[Any], worker: Worker | None
    ) -> None:
        self._memory = memory
        self.allocation = _roots.setdefault((memory.root, id(worker)), _Root(worker))
        self.offset, self.shape, self.dtype = memory.offset, shape, dtype
        if worker is not None:
            self.device = worker.device
        self.ndim, self.size = len(shape), math.prod(shape)
        self.nbytes = self.size * dtype.itemsize

    def __repr__(self) -> str:
        return f"<{self._memory.kind} {self.shape} {self.dtype}>"

    @property
    def whole(self) -> bool:
        return self._memory.aligned_for(self.allocation.worker)

    @functools.cached_property
    def block(self) -> int:
        return self.allocation.worker.process().lend(self._memory, self)  # type: ignore[attr-defined,no-any-return]

    def require_intact(self, subject: str = "") -> None:
        """No fault of ours destroys it."""

    def get(self) -> Array:
        array = np.empty(self.shape, self.dtype)
        self._memory.read(array.reshape(-1).view(np.uint8))
        return array

    def set(self, array: Any) -> None:
        source = array.get() if isinstance(array, DeviceArray) else np.ascontiguousarray(array)
        self._memory.write(source.reshape(-1).view(np.uint8))

    def copy(self) -> DeviceArray:
        duplicate = DeviceArray(Allocation(self.allocation.worker, self.nbytes), self.shape, self.dtype)
        duplicate.set(self.get())
        return duplicate


def _layout(memory: Memory, pointee: np.dtype[Any] | None) -> tuple[tuple[int, ...], np.dtype[Any]]:
    """Plain bytes hold whatever the parameter points to."""
    if memory.dtype is not None or pointee is None:
        return memory.shape, memory.dtype or np.dtype(np.uint8)
    count, rest = divmod(memory.nbytes, pointee.itemsize)
    if rest:
        raise ArgumentError(
            f"has {memory.nbytes} bytes, which is no whole number of elements of {pointee.itemsize} bytes."
        )
    return (count, *pointee.shape), pointee.base


def adopted(
    value: object, pointee: np.dtype[Any] | None = None, worker: Worker | None = None, copies: bool = True
) -> Array | DeviceArray:
    """What a worker gets for a value that `is_foreign`. With `copies`, memory of any context will do."""
    memory = memory_of(value)
    shape, dtype = _layout(memory, pointee)
    if not memory.nbytes:
        return np.empty(shape, dtype)
    if (obstacle := worker and memory.obstacle(worker)) and not copies:
        raise ArgumentError(obstacle)
    memory.wait()
    if obstacle or (worker is not None and worker.start is LocalProcess):
        worker = None
    if (
        not (worker and memory.contiguous and not memory.read_only)
        and (view := memory.host_view()) is not None
    ):
        return view if memory.dtype is not None else view.view(dtype).reshape(shape)
    if not memory.contiguous:
        raise ArgumentError(
            f"is {memory.kind} that is not contiguous in row-major order, so a kernel cannot use it in place.\n"
            "Pass a contiguous copy."
        )
    array = ForeignArray(memory, shape, dtype, worker)
    if not memory.read_only:
        return array
    frozen = array.get()
    frozen.flags.writeable = False
    return frozen

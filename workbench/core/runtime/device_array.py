"""Arrays that stay on a device between launches."""

import contextlib
import math
import time
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ..devices.model import Device
from ..errors import ArgumentError, DeviceError, LaunchError
from ..units import format_bytes
from . import activity, copying, queues
from .guards import GUARD
from .host import require_room_for
from .interrupts import when_freed
from .process import Process, Stopped
from .segments import Array, block_ids
from .shared import Shape, as_array, layout, numbers_as, segment_of
from .worker import Worker


def largest_array(device: Device) -> int:
    """The bytes that one array may have on a device."""
    return device.memory("allocation") - 2 * GUARD


class Allocation:
    """A block in a worker, shared by an array and its slices."""

    def __init__(self, worker: Worker, size: int) -> None:
        if size > (limit := largest_array(worker.device)):
            raise LaunchError(
                f"An array of {format_bytes(size)} is too large for {worker.device.name}, which allows "
                f"{format_bytes(limit)} in one array. Split it, or use another device."
            )
        self.worker, self.size = worker, size
        self.renew()

    def renew(self) -> None:
        with self.worker.lock, _reporting_loss(self.worker):
            process, block = self.worker.process(), next(block_ids)
            when_freed(
                self, partial(process.device_arrays.pop, block, None), partial(process.unwanted.append, block)
            )
            process.request("allocate", block, self.size)
            process.device_arrays[block] = self.size
            self.process, self.id = process, block


@contextlib.contextmanager
def _reporting_loss(worker: Worker) -> Iterator[None]:
    try:
        yield
    except Stopped as stopped:
        raise DeviceError(
            f"A transfer on {worker.device.name} failed: {stopped}. Its device arrays are lost; .set() revives each."
        ) from None


class DeviceArray:
    """An array in a device's memory. A contiguous slice of it is a view of the same memory."""

    def __init__(
        self, allocation: Allocation, shape: tuple[int, ...], dtype: np.dtype[Any], offset: int = 0
    ) -> None:
        self.allocation, self.offset = allocation, offset
        self.shape, self.dtype = shape, dtype
        self.ndim, self.size = len(shape), math.prod(shape)
        self.nbytes = self.size * dtype.itemsize
        self.device = allocation.worker.device

    def __repr__(self) -> str:
        state = ", destroyed" if self.allocation.process.death else ""
        return f"<DeviceArray {self.shape} {self.dtype} on {self.device.name}{state}>"

    def __len__(self) -> int:
        return len(self._outline())

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        raise TypeError("a DeviceArray stays on its device. Call .get() for a NumPy copy.")

    def __float__(self) -> float:
        return float(self.get().item())

    def __int__(self) -> int:
        return int(self.get().item())

    def _outline(self) -> Array:
        """An array of this shape for NumPy to index. It has no memory behind it, and is never read."""
        strides = [math.prod(self.shape[axis + 1 :]) for axis in range(self.ndim)]
        return np.lib.stride_tricks.as_strided(np.empty(1, np.uint8), self.shape, strides, writeable=False)

    def __getitem__(self, index: Any) -> "DeviceArray":
        parts = index if isinstance(index, tuple) else (index,)
        outline = self._outline()
        if all(
            p is None or p is ... or (isinstance(p, slice | int | np.integer) and type(p) is not bool)
            for p in parts
        ):
            # With an ellipsis, NumPy returns a view even of one element.
            view = outline[parts if ... in parts else (*parts, ...)]
            if view.flags.c_contiguous:
                start = (view.ctypes.data - outline.ctypes.data) * self.dtype.itemsize if view.size else 0
                return DeviceArray(self.allocation, view.shape, self.dtype, self.offset + start)
        raise ArgumentError(
            f"[{index!r}] is not a contiguous slice of a DeviceArray of shape {self.shape}. Index .get() instead."
        )

    def __setitem__(self, index: Any, value: Any) -> None:
        part = self[index]
        (part.fill if np.isscalar(value) else part.set)(value)

    @property
    def whole(self) -> bool:
        """Whether it fills its allocation, as a slice need not."""
        return self.nbytes == self.allocation.size

    @property
    def block(self) -> int:
        """The block that a kernel gets for a `whole` array."""
        return self.allocation.id

    @property
    def extent(self) -> tuple[Allocation, int, int]:
        """Equal for arrays that a kernel would get as one buffer."""
        return self.allocation, self.offset, self.nbytes

    def overlaps(self, other: "DeviceArray") -> bool:
        return (
            self.allocation is other.allocation
            and self.offset < other.offset + other.nbytes
            and other.offset < self.offset + self.nbytes
        )

    def usable_by(self, worker: Worker) -> bool:
        return self.allocation.worker is worker and self.allocation.process.death is None

    def require_intact(self, subject: str = "This DeviceArray") -> None:
        if (death := self.allocation.process.death) is not None:
            raise DeviceError(
                f"{subject} was destroyed when work on {self.device.name} failed: {death}. "
                "Revive it by giving the whole array new contents with .set() or .fill()."
            )

    def _settle(self, array: object, *, writes: bool) -> None:
        """Wait for submitted launches, unless this is part of a job, which has waited and holds the lock."""
        if (settle := activity.backlog.settle) and not self.allocation.worker.lock._is_owned():  # type: ignore[attr-defined]
            settle(array, writes)

    @contextlib.contextmanager
    def _operation(self, name: str, *, overwrites: bool = False) -> Iterator[Process]:
        worker = self.allocation.worker
        self._settle(self, writes=overwrites)
        started = time.perf_counter()
        with worker.lock, _reporting_loss(worker):
            reviving = not self.allocation.process.alive() and overwrites and self.whole
            lost = self.allocation.process
            if reviving:
                self.allocation.renew()
            self.require_intact()
            try:
                yield self.allocation.process
            except BaseException:
                # An array whose revival failed must not come back as zeros.
                self.allocation.process = lost
                raise
        for observer in activity.observers:
            observer(
                activity.Transfer(name, self.device, self.nbytes, started, time.perf_counter() - started)
            )

    def _exchange(self, process: Process, array: Array, *, to_device: bool) -> None:
        pool, shared = self.allocation.worker.pool, segment_of(array) if array.dtype.isnative else None
        segment = shared or pool.take(self.nbytes)
        staging = array if shared else segment.hold(self.shape, self.dtype)
        ends = [(self.allocation.id, self.offset), (segment.id, 0)]
        target, source = ends if to_device else ends[::-1]
        if to_device and not shared:
            copying.copy(staging, array.astype(self.dtype, copy=False))
        process.request("copy", *target, *source, self.nbytes, segments=[segment])
        if not shared:
            if not to_device:
                copying.copy(array, staging)
            pool.give([segment])

    def get(self) -> Array:
        """A NumPy copy."""
        with self._operation("get") as process:
            require_room_for(2 * self.nbytes, "Fetching the array")
            array = np.empty(self.shape, self.dtype)
            if self.size:
                self._exchange(process, array, to_device=False)
        return array

    def set(self, array: "ArrayLike | DeviceArray") -> None:
        """Overwrite it with an array of the same shape and type. This revives a destroyed array."""
        if isinstance(array, list | tuple):
            array = self._converted(array)
        source = array if isinstance(array, DeviceArray) else as_array(array)
        if source.shape != self.shape or source.dtype.newbyteorder("=") != self.dtype:
            raise ArgumentError(
                f"Cannot set a DeviceArray of shape {self.shape} and type {self.dtype} from an array of "
                f"shape {source.shape} and type {source.dtype}. Use .reshape() or .astype() first."
            )
        self._settle(source, writes=False)
        if isinstance(source, DeviceArray) and (
            source.allocation.worker is not self.allocation.worker or source.allocation is self.allocation
        ):
            source = source.get()
        with self._operation(
            "copy" if isinstance(source, DeviceArray) else "set", overwrites=True
        ) as process:
            if isinstance(source, DeviceArray):
                source.require_intact("The source DeviceArray")
                if self.size:
                    here, there = (self.allocation.id, self.offset), (source.allocation.id, source.offset)
                    process.request("copy", *here, *there, self.nbytes)
            elif self.size:
                self._exchange(process, source, to_device=True)

    def _converted(self, value: Any) -> Array:
        converted = numbers_as(value, self.dtype)
        if converted is None:
            raise ArgumentError(f"A DeviceArray of type {self.dtype} cannot hold {value!r:.60}.")
        return converted

    def fill(self, value: Any) -> None:
        """Set every element. This revives a destroyed array."""
        element = self._converted(value)
        if element.size != 1:
            raise ArgumentError(f".fill() takes one value, and got {element.size}. Use .set() for an array.")
        with self._operation("fill", overwrites=True) as process:
            process.request("fill", self.allocation.id, self.offset, self.nbytes, element.tobytes())

    def copy(self) -> "DeviceArray":
        """A new array on the same device, with the same contents."""
        self.require_intact()
        duplicate = DeviceArray(Allocation(self.allocation.worker, self.nbytes), self.shape, self.dtype)
        duplicate.set(self)
        return duplicate

    def __copy__(self) -> "DeviceArray":
        return self.copy()

    def __deepcopy__(self, memo: dict[int, object]) -> "DeviceArray":
        return self.copy()


def device_zeros(shape: Shape, dtype: DTypeLike, device: queues.Target | None = None) -> DeviceArray:
    """A zeroed array that stays on the device."""
    lengths, element = layout(shape, dtype)
    allocation = Allocation(queues.resolve(device).worker, math.prod(lengths) * element.itemsize)
    return DeviceArray(allocation, lengths, element)


def to_device(array: ArrayLike | DeviceArray, device: queues.Target | None = None) -> DeviceArray:
    """A copy of `array` that stays on the device."""
    source = array if isinstance(array, DeviceArray) else as_array(array)
    resident = device_zeros(source.shape, source.dtype, device)
    resident.set(source)
    return resident

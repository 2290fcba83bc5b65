"""A point with its launch, and what can be told of that launch without building it."""

import hashlib
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np

from ...devices.model import Device
from ...kernels.launch import Runnable
from ...kernels.program import Program
from ...kernels.special import Image
from ...runtime.device_array import DeviceArray
from ...runtime.segments import Array
from ...runtime.shared import is_foreign
from .space import Position

# Arrays that are kept for later points may add up to this much, beyond those of the points at hand.
SPARE_BYTES = 32 << 20


def model(device: Device) -> tuple[object, ...]:
    """Equal for identical devices under the same driver, on any host."""
    properties = device.properties
    return (
        properties.text("CL_DEVICE_NAME") or device.name,
        device.platform,
        properties.text("CL_DRIVER_VERSION"),
        device.compute_units,
    )


def array_in(value: Any, pointee: np.dtype[Any] | None = None) -> Array | DeviceArray | None:
    """The array that an argument is, or that it wraps. A pyopencl buffer holds `pointee`s."""
    if type(value) is np.ndarray:
        return value
    array = value.array if isinstance(value, Image) else value
    if is_foreign(array):
        from ...runtime.own.arrays import adopted

        return adopted(array, pointee)
    is_plain = isinstance(array, np.ndarray) and not isinstance(array, np.ma.MaskedArray)
    return array if is_plain or isinstance(array, DeviceArray) else None


def memory_of(array: Array | DeviceArray) -> Hashable:
    """Equal for arrays that a kernel would get as one buffer, as long as they are alive."""
    if isinstance(array, DeviceArray):
        return array.extent
    order = None if array.flags.c_contiguous else (array.shape, array.strides)
    return array.ctypes.data, array.nbytes, order, array.dtype.isnative


def _outline(value: Any) -> object:
    """An array's shape and type, or all of any other value."""
    if (array := array_in(value)) is not None and array.ndim:
        return array.shape, str(array.dtype), getattr(value, "normalized", None)
    return value.tobytes() if isinstance(value, np.ndarray | np.void) else repr(value)


class Candidate:
    """`arrays` has the bytes of each distinct array. `losses` counts workers that vanished under it."""

    def __init__(self, position: Position, launch: Runnable) -> None:
        self.position, self.launch = position, launch
        self.losses = 0
        self._parts = {part: index for index, part in enumerate(dict.fromkeys(launch.launches))}
        self.programs: dict[str, Program] = {
            part.kernel.program.key: part.kernel.program for part in self._parts
        }
        self.arrays: dict[Hashable, int] = {}
        for part in self._parts:
            for _, value in part.as_given():
                if (array := array_in(value)) is not None:
                    self.arrays[memory_of(array)] = array.nbytes
                    if isinstance(array, DeviceArray):
                        array.require_intact(f"A DeviceArray passed to {part.name}")

    def fingerprint(self, *context: object) -> str:
        """A digest of all that its time depends on, but for the values in its arrays."""
        launch = self.launch
        parts = [
            (
                part.kernel.program.key,
                part.name,
                (part.global_size, part.local_size, part.global_offset),
                [(where, _outline(value)) for where, value in part.as_given()],
            )
            for part in self._parts
        ]
        order = [self._parts[part] for part in launch.launches]
        device = launch.queue.device
        text = repr((context, parts, order, launch.repeat, device.id, model(device)))
        return hashlib.sha256(text.encode()).hexdigest()[:32]


class Holdings:
    """Counts the arrays that some candidates keep alive, since `make_launch` may make new ones each time."""

    def __init__(self, candidates: Iterable[Candidate] = ()) -> None:
        self._seen: set[Hashable] = set()
        self._total = self._largest = 0
        for candidate in candidates:
            self.add(candidate)

    def add(self, candidate: Candidate) -> None:
        self._total += sum(size for key, size in candidate.arrays.items() if key not in self._seen)
        self._largest = max(self._largest, sum(candidate.arrays.values()))
        self._seen.update(candidate.arrays)

    @property
    def full(self) -> bool:
        return self._total > self._largest + SPARE_BYTES

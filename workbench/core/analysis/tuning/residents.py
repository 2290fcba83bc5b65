"""Copies of the points' arrays that stay in one worker from point to point."""

import contextlib
import dataclasses
from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np

from ...kernels.job import Job
from ...kernels.launch import Launch, Runnable, Sequence
from ...kernels.operands import Operand
from ...kernels.special import Image
from ...runtime.device_array import DeviceArray, device_zeros, to_device
from ...runtime.queues import Queue
from ...runtime.segments import Array
from .candidate import SPARE_BYTES, array_in, memory_of


def viewed_as(array: DeviceArray, like: Array | DeviceArray) -> DeviceArray:
    return DeviceArray(array.allocation, like.shape, like.dtype.newbyteorder("="))


@contextlib.contextmanager
def staged(launch: Runnable) -> Iterator[Job]:
    """A job that works on the device arrays themselves, and writes no host array back."""
    with launch.queue.worker.lock:
        job = Job(launch, copies=False)
        try:
            yield job
        finally:
            job.release()


class Resident:
    """`original` keeps the contents of `source`. Kernels write to `working`."""

    def __init__(self, source: Array | DeviceArray, queue: Queue) -> None:
        self.source, self._queue = source, queue
        self.original = to_device(source, queue)
        self._working: DeviceArray | None = None

    def contents(self, like: DeviceArray) -> Array:
        """The original contents, in the shape and type of a view."""
        if isinstance(self.source, DeviceArray) or self.source.dtype != like.dtype:
            return viewed_as(self.original, like).get()
        return np.asarray(self.source).reshape(like.shape)

    @property
    def working(self) -> DeviceArray:
        if self._working is None:
            self._working = device_zeros(self.original.shape, self.original.dtype, self._queue)
        return self._working


@dataclasses.dataclass(frozen=True)
class Placed:
    """A launch on residents, of which it can change those in `written`."""

    launch: Runnable
    written: tuple[Resident, ...]

    def reset(self) -> None:
        for resident in self.written:
            resident.working.set(resident.original)

    def resident_of(self, operand: Operand) -> Resident | None:
        home = operand.home
        return next(
            (r for r in self.written if home is not None and r.working.allocation is home.allocation), None
        )


class Residents:
    """They are valid while `process` lives. The least recently used go when there are too many."""

    def __init__(self, queue: Queue) -> None:
        self.queue = queue
        with queue.worker.lock:
            self.process = queue.worker.process()
        self._held: dict[Hashable, Resident] = {}

    def refresh(self) -> None:
        """Copy the user's arrays again, after a point that may have written where it should not."""
        for resident in self._held.values():
            resident.original.set(resident.source)

    def _admit(self, arrays: dict[Hashable, Array | DeviceArray]) -> None:
        others = [key for key in self._held if key not in arrays]
        spare = sum(self._held[key].original.nbytes for key in others)
        while spare > SPARE_BYTES:
            spare -= self._held.pop(others.pop(0)).original.nbytes
        for key, array in arrays.items():
            self._held[key] = self._held.pop(key) if key in self._held else Resident(array, self.queue)

    def place(self, launch: Runnable, *, host_arrays: bool = True) -> Placed:
        """The launch on this worker. Without `host_arrays`, only copies of device arrays are kept here."""
        parts = {part: part.replace(device=self.queue) for part in dict.fromkeys(launch.launches)}
        uses: dict[Launch, list[tuple[str, Any, Hashable]]] = {part: [] for part in parts}
        arrays: dict[Hashable, Array | DeviceArray] = {}
        written: dict[Hashable, None] = {}
        for part, moved in parts.items():
            signature = moved.signature
            for parameter, value in zip(signature.info.parameters, moved.values(signature), strict=True):
                array = array_in(value, parameter.dtype) if parameter.kind in ("pointer", "image") else None
                if array is not None and (host_arrays or isinstance(array, DeviceArray)):
                    arrays.setdefault(key := memory_of(array), array)
                    given = Image(array, value.normalized) if isinstance(value, Image) else array
                    uses[part].append((parameter.name, given, key))
                    if host_arrays and not parameter.const:
                        written[key] = None
        self._admit(arrays)

        def stand_in(value: Any, key: Hashable) -> Any:
            if isinstance(value, Image):
                return Image(stand_in(value.array, key), value.normalized)
            resident = self._held[key]
            return viewed_as(resident.working if key in written else resident.original, value)

        placed = {
            part: moved.replace(**{f"{name}_": stand_in(value, key) for name, value, key in uses[part]})
            for part, moved in parts.items()
        }
        steps = tuple(placed[part] for part in launch.launches)
        return Placed(
            steps[0] if isinstance(launch, Launch) else Sequence(steps, launch.repeat),
            tuple(self._held[key] for key in written),
        )

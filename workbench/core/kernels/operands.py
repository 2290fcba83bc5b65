"""A job's arrays: how each reaches the worker, and how what a kernel wrote comes back."""

import math

import numpy as np

from ..runtime import copying
from ..runtime.device_array import DeviceArray
from ..runtime.messages import BufferSpec, ImageFormat, Parameter
from ..runtime.segments import Array, Pool, Segment
from ..runtime.shared import segment_of
from .pointers import AS_IS, KEEP_FOURTH, PADDED, Lanes

# Telling exactly whether two strided views meet is NP-hard. Past this much work, they are taken to.
_OVERLAP_WORK = 100_000


class HostOperand:
    """An array in host memory. `home` is the device array that it stands in for, if any.

    `uses` lists each kernel and parameter that gets it, and `overlaps` an operand that shares
    only some of its elements.
    """

    __slots__ = (
        "array",
        "home",
        "image",
        "lanes",
        "overlaps",
        "segment",
        "size",
        "staged",
        "uses",
        "writable",
    )

    def __init__(
        self, array: Array, lanes: Lanes, image: ImageFormat | None, home: DeviceArray | None
    ) -> None:
        self.array, self.lanes, self.image, self.home = array, lanes, image, home
        self.size = array.nbytes // 3 * 4 if lanes is PADDED else array.nbytes
        self.uses: list[tuple[str, Parameter]] = []
        self.writable = False
        self.overlaps: Operand | None = None
        self.staged: Array | None = None

    @property
    def read_only(self) -> bool:
        array = self.array
        if not array.flags.writeable:
            return True
        return 0 in array.strides and any(
            n > 1 and not step for n, step in zip(array.shape, array.strides, strict=True)
        )

    def relation(self, other: "Operand") -> str | None:
        """Whether the two are the "same" buffer, "overlap", or neither."""
        if not isinstance(other, HostOperand):
            return _device_relation(self.home, other.home, alike=False)
        alike = (self.lanes is PADDED) == (other.lanes is PADDED) and self.image == other.image
        if self.home is not None or other.home is not None:
            return _device_relation(self.home, other.home, alike=alike)
        a, b = self.array, other.array
        if a is b:
            return "same" if alike else "overlap"
        if (a.base is None and b.base is None) or not np.may_share_memory(a, b):
            return None
        if (
            alike
            and a.ctypes.data == b.ctypes.data
            and a.nbytes == b.nbytes
            and a.dtype.isnative == b.dtype.isnative
        ):
            in_order = a.flags.c_contiguous and b.flags.c_contiguous
            if in_order or (a.shape, a.strides) == (b.shape, b.strides):
                return "same"
        try:
            return "overlap" if np.shares_memory(a, b, max_work=_OVERLAP_WORK) else None  # type: ignore[arg-type]
        except np.exceptions.TooHardError:
            return "overlap"

    def stage(self, pool: Pool, segments: list[Segment], borrowed: list[Segment], copies: bool) -> BufferSpec:
        array, dtype = self.array, self.array.dtype
        segment = None if array.base is None else segment_of(array)
        if (
            segment is None
            or self.lanes is not AS_IS
            or self.overlaps is not None
            or not dtype.isnative
            or (self.writable and (copies or self.read_only))
        ):
            segment = pool.take(self.size)
            borrowed.append(segment)
            if self.lanes is PADDED:
                room = segment.hold((*array.shape[:-1], 4), dtype)
                room[..., 3] = 0
                self.staged = room[..., :3]
            else:
                self.staged = segment.hold(array.shape, dtype)
            copying.copy(self.staged, array)
            if not dtype.isnative:
                self.staged.byteswap(inplace=True)
        self.segment = segment
        segments.append(segment)
        return (segment.id, self.size, self.writable, self.image)

    def _written_part(self) -> tuple[Array, Array]:
        assert self.staged is not None
        if self.lanes is KEEP_FOURTH:
            return self.array[..., :3], self.staged[..., :3]
        return self.array, self.staged

    def changed(self) -> bool | None:
        """Whether a kernel changed it; None if there is no copy to compare with. Ask once, after a run."""
        if self.staged is None:
            return None
        if not self.array.dtype.isnative:
            self.staged.byteswap(inplace=True)
        return copying.differs(*self._written_part())

    def write_back(self) -> None:
        copying.copy(*self._written_part())
        if self.home is not None:
            self.home.set(self.array)

    def values(self) -> Array:
        """A copy of what the kernels left, in the argument's own shape. It stands in for `changed`."""
        if self.staged is None or not self.writable:
            return self.array.copy()
        values = self.staged.view(self.array.dtype.newbyteorder("=")).copy()
        if self.lanes is KEEP_FOURTH:
            values[..., 3] = self.array[..., 3]
        return values


class DeviceOperand:
    """A device array. A slice, or an array that must stay as it is, is used through a copy on the device."""

    __slots__ = ("home", "overlaps", "size", "uses", "working", "writable")
    read_only = False

    def __init__(self, home: DeviceArray) -> None:
        self.home = self.working = home
        self.size = home.nbytes
        self.uses: list[tuple[str, Parameter]] = []
        self.writable = False
        self.overlaps: Operand | None = None

    def relation(self, other: "Operand") -> str | None:
        return _device_relation(self.home, other.home, alike=isinstance(other, DeviceOperand))

    def stage(self, pool: Pool, segments: list[Segment], borrowed: list[Segment], copies: bool) -> BufferSpec:
        if not self.home.whole or (self.writable and (copies or self.overlaps is not None)):
            self.working = self.home.copy()
        return (self.working.block, self.size, self.writable, None)

    def changed(self) -> bool | None:
        if self.overlaps is not None:
            return copying.differs(self.home.get(), self.working.get())
        return None

    def write_back(self) -> None:
        if self.working is not self.home:
            self.home.set(self.working)

    def values(self) -> Array:
        return self.working.get()


Operand = HostOperand | DeviceOperand


def _device_relation(a: DeviceArray | None, b: DeviceArray | None, *, alike: bool) -> str | None:
    if a is None or b is None or a.allocation is not b.allocation:
        return None
    if alike and a.extent == b.extent:
        return "same"
    return "overlap" if a.overlaps(b) else None


def label(operand: Operand) -> str:
    """The parameter that names an operand in messages: the first that can write it."""
    for _, parameter in operand.uses:
        if not parameter.const:
            return parameter.name
    return operand.uses[0][1].name


def element_count(operand: Operand) -> tuple[int, int]:
    """How many elements of its parameter's type an operand has, and their size."""
    dtype = operand.uses[0][1].dtype
    size = dtype.itemsize if dtype else 1
    return math.ceil(operand.size / size), size

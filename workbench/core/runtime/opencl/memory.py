"""Blocks of guarded memory in a worker, and moving data between them.

A block is in one of three places. On a CPU it is host memory that kernels use in place. On other
devices, a shared segment is pinned and mirrored on the device, and a device array is there alone.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyopencl as cl
from pyopencl import _cl

from ...errors import LaunchError
from ...units import format_bytes
from .. import guards
from ..guards import GUARD
from ..host import require_room_for
from ..mapping import Bytes, map_fenced
from .context import Context

_IN_HOST_MEMORY = cl.mem_flags.READ_WRITE | cl.mem_flags.USE_HOST_PTR
_FULL = (cl.status_code.MEM_OBJECT_ALLOCATION_FAILURE, cl.status_code.OUT_OF_HOST_MEMORY)
_ZERO = np.zeros(1, np.uint8)
# clEnqueueFillBuffer takes elements of these sizes only.
_FILL_SIZES = (1, 2, 4, 8, 16, 32, 64, 128)


class OutOfMemory(LaunchError):
    def __reduce__(self) -> tuple[type[LaunchError], tuple[object, ...]]:
        # The user's process must not import this module, and with it the drivers.
        return LaunchError, self.args


def device_buffer(context: Context, size: int) -> cl.Buffer:
    """Device memory. NVIDIA allocates at first use, so it is touched here, where failing is harmless."""
    if context.in_place:
        require_room_for(size, "A copy of an array")
    try:
        buffer = cl.Buffer(context.cl_context, cl.mem_flags.READ_WRITE, size)
        _cl._enqueue_fill_buffer(context.queue, buffer, _ZERO, 0, 1).wait()
    except cl.Error as error:
        if error.code not in _FULL:
            raise
        raise OutOfMemory(
            f"{context.device.name} has no room for another {format_bytes(size)}. "
            "Delete device arrays that are no longer needed, or use smaller ones."
        ) from None
    return buffer


class Block:
    """`host` and `device` both span the guards too. Either may be None."""

    def __init__(
        self, context: Context, key: int, host: Bytes | None, device: cl.Buffer | None = None
    ) -> None:
        self.context, self.id, self.host, self.device = context, key, host, device
        self.pinned: Bytes | None = None
        self._window: tuple[int, cl.Buffer] | None = None

    def operand(self, size: int, writable: bool) -> "BufferOperand":
        return BufferOperand(self, size, writable)

    def window(self, size: int) -> cl.Buffer:
        """The buffer that kernels get for the array's `size` bytes."""
        if self._window is None or self._window[0] != size:
            self._window = None
            # No driver allows an empty buffer.
            length = max(size, 1)
            if self.context.in_place:
                assert self.host is not None
                data = self.host[GUARD : GUARD + length]
                buffer = cl.Buffer(self.context.cl_context, _IN_HOST_MEMORY, hostbuf=data)
            else:
                if self.device is None:
                    assert self.host is not None
                    self.device = device_buffer(self.context, len(self.host))
                buffer = self.device.get_sub_region(GUARD, length)
            self._window = (size, buffer)
        return self._window[1]

    def evict(self) -> None:
        """Drop the device's copy of host memory."""
        if self.host is not None:
            self.device = self._window = None

    def release(self) -> None:
        if self.pinned is not None:
            self.pinned.base.release(self.context.queue)  # type: ignore[union-attr]
            self.context.finish()

    def write(self, offset: int, data: Bytes) -> None:
        assert self.device is not None
        queue = self.context.queue
        self.context.pending.append(_cl._enqueue_write_buffer(queue, self.device, data, offset, None, False))

    def read(self, offset: int, data: Bytes) -> None:
        assert self.device is not None
        queue = self.context.queue
        self.context.pending.append(_cl._enqueue_read_buffer(queue, self.device, data, offset, None, False))

    def paint_device_guards(self, size: int) -> None:
        for offset in (0, GUARD + size):
            self.write(offset, np.frombuffer(guards.pattern(self.id), np.uint8))
        self.context.finish()


def host_block(context: Context, key: int, span: Bytes) -> Block:
    block = Block(context, key, span)
    if not context.in_place:
        # Mapping a buffer over host memory pins it, and transfers from pinned memory go by DMA.
        buffer = cl.Buffer(context.cl_context, _IN_HOST_MEMORY, hostbuf=span)
        mapped: Any = cl.enqueue_map_buffer(
            context.queue, buffer, cl.map_flags.WRITE, 0, span.shape, span.dtype
        )
        block.pinned = mapped[0]
    return block


def device_block(context: Context, key: int, size: int) -> Block:
    if context.in_place:
        require_room_for(size, "The device array")
        span = map_fenced(size + 2 * GUARD)
        guards.paint(span, size, key)
        return Block(context, key, span)
    block = Block(context, key, None, device_buffer(context, size + 2 * GUARD))
    fill(block, 0, size, _ZERO)
    block.paint_device_guards(size)
    return block


def copy(target: Block, target_offset: int, source: Block, source_offset: int, size: int) -> None:
    """Copy between two blocks' arrays, wherever each one lives."""
    to, start = GUARD + target_offset, GUARD + source_offset
    if target.host is not None and source.host is not None:
        from .. import copying  # Its thread pool would slow every worker's start.

        copying.copy(target.host[to : to + size], source.host[start : start + size])
    elif source.host is not None:
        target.write(to, source.host[start : start + size])
    elif target.host is not None:
        source.read(start, target.host[to : to + size])
    else:
        assert source.device is not None and target.device is not None
        _cl._enqueue_copy_buffer(target.context.queue, source.device, target.device, size, start, to)
    target.context.finish()


def fill(block: Block, offset: int, size: int, element: Bytes) -> None:
    start = GUARD + offset
    if not size:
        return
    if block.host is not None:
        kind = f"u{len(element)}" if len(element) in (1, 2, 4, 8) else f"V{len(element)}"
        block.host[start : start + size].view(kind).fill(element.view(kind)[0])
    elif len(element) in _FILL_SIZES:
        assert block.device is not None
        _cl._enqueue_fill_buffer(block.context.queue, block.device, element, start, size)
    else:
        block.write(start, np.tile(element, size // len(element)))
    block.context.finish()


class BufferOperand:
    """A block as one job uses it. `handle` is its OpenCL buffer."""

    def __init__(self, block: Block, size: int, writable: bool) -> None:
        self.block, self.size, self.writable = block, size, writable
        self.handle = block.window(size)
        self.transfers = not block.context.in_place
        # A device array's guards are read into host memory of their own.
        self._span = np.empty(2 * GUARD, np.uint8) if block.host is None else block.host[: size + 2 * GUARD]
        self._guards = guards.around(self._span, len(self._span) - 2 * GUARD)

    @property
    def address(self) -> int | None:
        """Where the array is in host memory, if kernels use it in place."""
        return None if self.transfers else self._span.ctypes.data + GUARD

    def upload(self) -> None:
        if self.transfers and self.block.host is not None:
            self.block.write(0, self._span)

    def download(self) -> None:
        if self.block.host is None:
            self.block.read(0, self._span[:GUARD])
            self.block.read(GUARD + self.size, self._span[GUARD:])
        elif self.transfers:
            self.block.read(0, self._span)

    def snapshot(self) -> Callable[[], None]:
        """Save the contents, and return the function that puts them back."""
        context, size = self.block.context, max(self.size, 1)
        saved = device_buffer(context, size)
        _cl._enqueue_copy_buffer(context.queue, self.handle, saved, size)

        def restore() -> None:
            _cl._enqueue_copy_buffer(context.queue, saved, self.handle, size)

        return restore

    def inspect_guards(self) -> guards.Damage | None:
        damage = guards.inspect(*self._guards, self.block.id)
        if damage is not None:
            if self.block.host is None:
                self.block.paint_device_guards(self.size)
            else:
                guards.paint(self._span, self.size, self.block.id)
        return damage

"""Memory shared between the user's process and workers, and the pool that reuses it for staging."""

import functools
import itertools
import mmap
import os
import time
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import LaunchError
from ..units import format_bytes
from . import guards
from .host import has_room_for, memory_limit, require_room_for
from .interrupts import interrupts_deferred, when_freed
from .mapping import libc, map_file
from .memfd import memfd_create

Array = NDArray[Any]

# Longer than a usual pause between two runs of a cell, since fresh pages cost more than the copy.
IDLE_SECONDS = 30.0
# Each segment holds a file descriptor, of which a process may have as few as 1,024.
MOST_IDLE_SEGMENTS = 64
# The share of the machine's or container's memory that one pool may hold while idle.
IDLE_MEMORY_SHARE = 1 / 8
# Small arrays all get this much room, so that they can take turns in the same segments.
SMALLEST_ROOM = 64 << 10

block_ids = itertools.count(1)


class Segment:
    """A `memfd` with room for one guarded array. It has no name, so nothing can be left behind."""

    def __init__(self, room: int) -> None:
        self.id = next(block_ids)
        self.room = room
        self.length = room + 2 * guards.GUARD
        try:
            with interrupts_deferred():
                self.fd = memfd_create("workbench")
                when_freed(self, functools.partial(os.close, self.fd))
                os.ftruncate(self.fd, self.length)
                self.span = map_file(self.fd, self.length)
        except (OSError, MemoryError) as error:
            raise LaunchError(
                f"Cannot get {format_bytes(room)} of shared memory: {getattr(error, 'strerror', error)}.\n"
                "Each shared or staged array is one open file. Use fewer or smaller arrays, or raise `ulimit`."
            ) from None
        self.idle_since = 0.0
        self._view: Array | None = None

    def hold(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
        """Lay out an array here, between its guards."""
        view = self._view
        if view is None or view.dtype is not dtype or view.shape != shape:
            self._view = None
            view = np.ndarray(shape, dtype, self.span, guards.GUARD)
            guards.paint(self.span, view.nbytes, self.id)
            self._view = view
        return view


@functools.lru_cache(maxsize=1024)
def _room_for(size: int) -> int:
    """Round up by at most an eighth, so that arrays of nearly one size share a segment."""
    step = max(SMALLEST_ROOM, 1 << max(size.bit_length() - 4, 0))
    return max(1, -(-size // step)) * step


class Pool:
    """One worker's idle staging segments, most recently used last. Guarded by that worker's lock."""

    def __init__(self) -> None:
        self._idle: list[Segment] = []
        self._limit = memory_limit() * IDLE_MEMORY_SHARE
        self.idle_bytes = 0

    def take(self, size: int) -> Segment:
        room = _room_for(size)
        for segment in reversed(self._idle):
            if segment.room == room:
                self._idle.remove(segment)
                self.idle_bytes -= room
                return segment
        if not has_room_for(room):
            self.trim(0)
            require_room_for(room, "A copy of an array")
        return Segment(room)

    def give(self, segments: list[Segment]) -> None:
        """Take segments back, such that the same requests get the same segments next time."""
        now = time.monotonic()
        for segment in reversed(segments):
            segment.idle_since = now
            self._idle.append(segment)
            self.idle_bytes += segment.room
        while len(self._idle) > MOST_IDLE_SEGMENTS or (self.idle_bytes > self._limit and self._idle):
            self._drop_oldest()

    def trim(self, idle_seconds: float) -> None:
        """Give back the segments that have been idle for so long."""
        cutoff = time.monotonic() - idle_seconds
        while self._idle and self._idle[0].idle_since <= cutoff:
            self._drop_oldest()

    def _drop_oldest(self) -> None:
        segment = self._idle.pop(0)
        self.idle_bytes -= segment.room
        # This frees the pages now, though a worker maps them until its next request.
        libc.madvise(segment.span.ctypes.data, segment.length, mmap.MADV_REMOVE)

"""Builds, memory and launches on one device. Its methods are the requests that a worker answers."""

import importlib
import os
import time
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
import pyopencl as cl

from ..devices.model import Device
from ..errors import BuildError
from .backend import Backend, DeviceKernel
from .loaded import Loaded
from .mapping import map_fenced
from .messages import BufferSpec, BuildRequest, BuildResult, Step
from .opencl import memory
from .opencl.context import Context, code_name
from .source import Source

T = TypeVar("T")

_WARM_UP = Source("__kernel void warm_up(__global int *a) { a[get_global_id(0)] = 1; }")
# One work-item for every core of a large machine, so that the driver starts its threads.
_WARM_UP_ITEMS = 1024
_WARM_UP_BLOCK = 0


class Engine:
    def __init__(self, device: Device, in_place: bool, queue: cl.CommandQueue | None = None) -> None:
        self.context = Context(device, in_place, queue)
        self.blocks: dict[int, memory.Block] = {}
        self.programs: dict[str, dict[str, DeviceKernel]] = {}
        self._backends: dict[str, Backend] = {}
        self._last: tuple[object, object, Loaded] | None = None

    def warm_up(self) -> None:
        """Have the driver load its compiler and start its threads before the user waits for them."""
        self.build("", BuildRequest("opencl", _WARM_UP))
        self.allocate(_WARM_UP_BLOCK, 4 * _WARM_UP_ITEMS)
        buffer = (_WARM_UP_BLOCK, 4 * _WARM_UP_ITEMS, True, None)
        self.run([buffer], [("", "warm_up", (0,), (_WARM_UP_ITEMS,), None, None)], 1)
        self.update(["", _WARM_UP_BLOCK], [])

    def update(self, unwanted: list[int | str], segments: list[tuple[int, int, int]]) -> None:
        """Free blocks and programs, and map new segments, each given as id, length and descriptor."""
        self._last = None
        # A segment comes again if the request that first brought it failed.
        for key in (*unwanted, *(key for key, _, _ in segments)):
            if isinstance(key, str):
                self.programs.pop(key, None)
            elif (block := self.blocks.pop(key, None)) is not None:
                block.release()
        try:
            for key, length, fd in segments:
                self.blocks[key] = memory.host_block(self.context, key, map_fenced(length, fd))
        finally:
            for _, _, fd in segments:
                os.close(fd)

    def echo(self, value: T) -> T:
        return value

    def backend(self, lang: str) -> Backend:
        """A language's back end is the `create(context)` of the module `LANG.backend`."""
        if lang not in self._backends:
            self._backends[lang] = importlib.import_module(f".{lang}.backend", __package__).create(
                self.context
            )
        return self._backends[lang]

    def build(self, key: str, request: BuildRequest) -> BuildResult:
        try:
            result, kernels = self.backend(request.lang).build(request)
        except cl.Error as error:
            # No kernel has run, so the worker and its device arrays are sound.
            raise BuildError(
                f"The driver failed on this program with {code_name(error)} in {error.routine}."
            ) from None
        if result.kernels is not None:
            self.programs[key] = kernels
        return result

    def load(self, buffers: list[BufferSpec], steps: list[Step]) -> Loaded:
        last = self._last
        if last is not None and last[0] == buffers and last[1] == steps:
            return last[2]
        self._last = last = None
        loaded = self._making_room(lambda: Loaded(self.context, self.blocks, self.programs, buffers, steps))
        self._last = (buffers, steps, loaded)
        return loaded

    def run(
        self, buffers: list[BufferSpec], steps: list[Step], repeat: int
    ) -> tuple[list[float], float, int]:
        """Returns each step's device time, the time spent on transfers and the printf calls cut."""
        loaded = self.load(buffers, steps)
        if not loaded.moves_arrays:
            seconds, transfers = loaded.execute(repeat, loaded.download if loaded.transfers else None), 0.0
        elif len(steps) * repeat > 1:
            # The gaps between kernels are no transfers.
            transfers = loaded.timed(loaded.upload)
            seconds = loaded.execute(repeat)
            transfers += loaded.timed(loaded.download)
        else:
            start = time.perf_counter()
            loaded.upload()
            seconds = loaded.execute(repeat, then=loaded.download)
            transfers = max(time.perf_counter() - start - sum(seconds), 0.0)
        loaded.check_guards(seconds)
        return seconds, transfers, loaded.unprinted_calls()

    def call(
        self,
        buffers: list[BufferSpec],
        steps: list[Step],
        function: Callable[..., T],
        arguments: Any,
        transfers: bool = True,
    ) -> T:
        """Run `function(loaded, *arguments)` with the data on the device, then check the guards."""
        loaded = self.load(buffers, steps)
        if not transfers:
            return function(loaded, *arguments)
        loaded.upload()
        try:
            result = function(loaded, *arguments)
        finally:
            loaded.forget_snapshot()
        loaded.download()
        loaded.finish()
        loaded.check_guards()
        loaded.unprinted_calls()
        return result

    def apply(self, function: Callable[..., T], *arguments: object) -> T:
        """Run `function(engine, *arguments)`."""
        return function(self, *arguments)

    def allocate(self, block: int, size: int) -> None:
        """A zeroed device array."""
        self.blocks[block] = self._making_room(lambda: memory.device_block(self.context, block, size))

    def copy(self, target: int, target_offset: int, source: int, source_offset: int, size: int) -> None:
        memory.copy(self.blocks[target], target_offset, self.blocks[source], source_offset, size)

    def fill(self, block: int, offset: int, size: int, element: bytes) -> None:
        memory.fill(self.blocks[block], offset, size, np.frombuffer(element, np.uint8))

    def _making_room(self, allocate: Callable[[], T]) -> T:
        """Device copies of host memory are only a cache, so they go first when the device is full."""
        try:
            return allocate()
        except memory.OutOfMemory:
            self._last = None
            for block in self.blocks.values():
                block.evict()
        return allocate()

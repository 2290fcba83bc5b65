"""Unified shared memory: anything with `__sycl_usm_array_interface__`."""

import math
from typing import Any

import dpctl.memory
import numpy as np

from ...errors import ArgumentError
from ..mapping import Pages
from ..segments import Array
from ..worker import Worker
from .memory import Memory

_PLAIN = (dpctl.memory.MemoryUSMDevice, dpctl.memory.MemoryUSMShared, dpctl.memory.MemoryUSMHost)


class UsmMemory(Memory):
    """All USM has one root, the address space, so that any two arrays' overlap shows."""

    root = "usm"

    def __init__(self, value: Any) -> None:
        try:
            self._describe(value)
        except (KeyError, TypeError, ValueError) as error:
            raise ArgumentError(f"has a __sycl_usm_array_interface__ that cannot be read: {error}") from None
        if self.nbytes and self._type == "unknown":
            raise ArgumentError("has a __sycl_usm_array_interface__ whose pointer is not USM of its context.")

    def _describe(self, value: Any) -> None:
        interface = value.__sycl_usm_array_interface__
        self._value, self._element = value, np.dtype(interface["typestr"])
        self.shape, self.dtype = (
            tuple(interface["shape"]),
            None if isinstance(value, _PLAIN) else self._element,
        )
        # The interface counts its strides and its offset in elements.
        in_order = [math.prod(self.shape[axis + 1 :]) for axis in range(len(self.shape))]
        self._steps = interface.get("strides") or in_order
        self.contiguous = all(
            n <= 1 or a == b for n, a, b in zip(self.shape, self._steps, in_order, strict=True)
        )
        self.offset = self.address = (
            interface["data"][0] + interface.get("offset", 0) * self._element.itemsize
        )
        # dpctl's own classes disagree on what the flag beside the pointer means.
        self.read_only = not getattr(getattr(value, "flags", None), "writable", True)
        self._span = dpctl.memory.as_usm_memory(value) if self.nbytes else None
        self._type = self._span.get_usm_type() if self._span is not None else "empty"
        self.kind = f"{self._type} USM"

    def obstacle(self, worker: Worker) -> str:
        assert self._span is not None
        queue: Any = getattr(worker.start, "sycl", None)
        in_context = queue is not None and queue.sycl_context == self._span.sycl_context
        if self._type == "device":
            if in_context and queue.sycl_device == self._span.sycl_device:
                return ""
            where = "its own device and context"
        elif in_context or (worker.device.kind == "cpu" and not worker.remote):
            return ""
        else:
            where = "its own context and this machine's CPUs"
        return (
            f"is {self.kind} of {self._span.sycl_device.name.strip()}, which only {where} can use.\n"
            "Launch with device= its .sycl_queue, or pass a NumPy copy."
        )

    def wait(self) -> None:
        assert self._span is not None
        self._span.sycl_queue.wait()

    def read(self, target: Array) -> None:
        assert self._span is not None
        self._span.copy_to_host(target)

    def write(self, source: Array) -> None:
        assert self._span is not None
        self._span.copy_from_host(source)

    def host_view(self) -> Array | None:
        if self._span is None or self._type == "device":
            return None
        start, size = self._span._pointer, self._element.itemsize
        span = np.asarray(Pages(start, self._span.nbytes, self))
        view = np.ndarray(
            self.shape, self._element, span, self.offset - start, [size * s for s in self._steps]
        )
        view.flags.writeable = not self.read_only
        return view
